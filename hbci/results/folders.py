"""Writing a result's files so that no reader ever sees part of one."""

import os
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import pandas as pd

from hbci.errors import InputError
from hbci.results.run import Run

type Location = str | os.PathLike[str]

RUN_FILE, UNFINISHED, FINISHED_FITS = "run.json", "unfinished", "finished_fits"
_RESULT_FILES = (
    RUN_FILE, "fits.csv", "parameters.csv", "fitted_trials.csv", "posterior.nc", "recovery.csv",
    "recovered_parameters.csv",
)  # fmt: skip
# A spreadsheet would run a cell that starts with one of these. An apostrophe makes it text.
_ACTIVE = re.compile(r"[=+\-@\t\r']")


def claim(folder: Location, overwrite: bool) -> Path:
    """Make sure, before any long work, that a result can be written here and destroys nothing."""
    path = Path(folder)
    if not overwrite and (taken := [name for name in _RESULT_FILES if (path / name).exists()]):
        raise InputError(
            f"{path} already holds {taken[0]}. Choose another folder, or ask to overwrite it."
        )
    existing = next(place for place in (path, *path.absolute().parents) if place.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise InputError(f"Cannot write to {path}: {existing} is not a folder that can be written.")
    return path


def claim_again(folder: Location, run: Run, overwrite: bool) -> bool:
    """As `claim`, but a result may replace itself. Returns whether `write_result` may overwrite."""
    record = Path(folder) / RUN_FILE
    overwrite |= record.is_file() and record.read_bytes() == run.to_json().encode()
    claim(folder, overwrite)
    return overwrite


def write_result(
    folder: Location, run: Run, writers: Mapping[str, Callable[[Path], object]], overwrite: bool
) -> None:
    """`run.json` goes first and comes back last, so a folder that has it is whole."""
    path = claim(folder, overwrite)
    path.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path, prefix=".writing-") as name:
        staging = Path(name)
        for file, write in writers.items():
            write(staging / file)
        (staging / RUN_FILE).write_bytes(run.to_json().encode())
        for file in _RESULT_FILES:
            (path / file).unlink(missing_ok=True)
        for file in [*writers, RUN_FILE]:
            (staging / file).replace(path / file)


def claim_files(files: Iterable[Path], overwrite: bool) -> None:
    """As `claim`, for single files."""
    for file in files:
        if file.exists() and not overwrite:
            raise InputError(f"{file} already exists. Add --overwrite to replace it.")
        claim(file.parent, True)


def write_file(path: Path, write: Callable[[Path], object], overwrite: bool) -> None:
    """Whole or not at all."""
    claim_files([path], overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as staging:
        write(Path(staging) / path.name)
        (Path(staging) / path.name).replace(path)


def write_table(table: pd.DataFrame, path: Location) -> None:
    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _ACTIVE.match(cell) else cell

    text = table.select_dtypes(exclude="number")
    safe = table.assign(**{name: text[name].map(inert) for name in text}).rename(columns=inert)
    safe.to_csv(path, index=False, lineterminator="\n")


def read_table(path: Path, is_text: Callable[[str], bool]) -> pd.DataFrame:
    """The inverse of `write_table`. Columns that are not text are numbers."""
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    table = table.rename(columns=lambda name: name.removeprefix("'"))
    return table.apply(
        lambda column: column.str.removeprefix("'") if is_text(column.name) else _numbers(column)
    )


def _numbers(column: pd.Series) -> pd.Series:
    whole = column.str.fullmatch(r"-?\d+").all()
    return column.astype(int) if whole else column.replace("", "nan").astype(float)

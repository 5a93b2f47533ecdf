"""From a file to a table of unchecked cells."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any

import pandas as pd

from hbci.errors import InputError
from hbci.trials import cells
from hbci.trials.columns import standard_name
from hbci.trials.matlab import read_mat

MOST_BYTES, MOST_ROWS, MOST_CELLS = 200_000_000, 2_000_000, 20_000_000
_DELIMITERS = ",;\t|"
_TITLE_LINES = 200
_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".mat")
_TOOLBOX = ["s_vis", "s_aud", "response_vis", "response_aud"]

type _Rows = Iterable[tuple[int, Sequence[Any]]]


def check_size(name: str, rows: int, columns: int) -> None:
    if rows > MOST_ROWS:
        raise InputError(f"{name} has {rows:,} rows; the limit is {MOST_ROWS:,}.")
    if rows * columns > MOST_CELLS:
        raise InputError(f"{name} has {rows * columns:,} cells; the limit is {MOST_CELLS:,}.")


def _check_bytes(path: Path, count: int) -> None:
    if count > MOST_BYTES:
        raise InputError(f"{path} holds more than the limit of {MOST_BYTES // 10**6} MB.")


def files_in(folder: Path) -> list[Path]:
    """The tables in a folder. Hidden files and a spreadsheet's lock files are not the user's."""
    visible = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$")))
    tables = [path for path in visible if path.suffix.casefold() in _SUFFIXES and path.is_file()]
    if not tables:
        raise InputError(f"{folder} has no {', '.join(_SUFFIXES)} files.")
    stems = pd.Series([path.stem for path in tables])
    if stems.duplicated().any():
        raise InputError(f"{folder} has {stems[stems.duplicated()].iloc[0]} in two formats.")
    if others := [path.name for path in visible if path not in set(tables)]:
        warnings.warn(f"Not tables, so not read: {', '.join(others)}.", stacklevel=3)
    _check_bytes(folder, sum(path.stat().st_size for path in tables))
    return tables


def read_cells(path: Path, names: Iterable[str] = ()) -> tuple[pd.DataFrame, bool | None]:
    """The cells under the header, indexed by row number, and whether decimals may have commas.

    That is None for a format with typed columns. `names` are the lab's, to know the header by.
    """
    own, suffix = {name.strip().casefold() for name in names}, path.suffix.casefold()
    try:
        _check_bytes(path, path.stat().st_size)
        if suffix == ".mat":
            return read_mat(path, MOST_BYTES), False
        if suffix == ".parquet":
            return _parquet(path), None
        if suffix == ".xlsx":
            return _under_header(path, _sheet(path), own), False
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or .xlsx.") from None
    check_size(str(path), text.count("\n") - 1, 1)
    lines = [line[:100_000] for line in text.split("\n", _TITLE_LINES)[:_TITLE_LINES]]
    for above, line in enumerate(lines):  # noqa: B007
        delimiter = max(_DELIMITERS, key=line.count)
        if _is_header(line.split(delimiter), own):
            break
    else:
        # Without a header, a semicolon or a tab outranks the commas, which may be decimal.
        above, delimiter = 0, next((mark for mark in ";\t|" if mark in "".join(lines[:9])), ",")
    check_size(str(path), 1, text.count(delimiter))
    return _under_header(path, _records(text, above, delimiter), own), delimiter != ","


def _is_header(row: Sequence[Any], own: set[str]) -> bool:
    """The header is known by its names, so a title may stand above it."""
    names = {str(cell).strip("\"' ").casefold() for cell in row}
    return sum(name in own or standard_name(name) is not None for name in names) >= 2


def _records(text: str, above: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    lines = islice(io.StringIO(text), above, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            yield above + reader.line_num, row
    except csv.Error as error:
        raise InputError(f"Row {above + reader.line_num} cannot be read: {error}.") from None


def _under_header(path: Path, records: _Rows, own: set[str]) -> pd.DataFrame:
    filled = [(n, row) for n, row in records if "".join(map(str, row)).strip()]
    headers = (n for n, (_, row) in enumerate(filled[:_TITLE_LINES]) if _is_header(row, own))
    if (start := next(headers, None)) is None:
        return _toolbox(path, filled)
    header, body = list(filled[start][1]), filled[start + 1 :]
    check_size(str(path), len(body), len(header))
    for number, row in body:
        if len(row) > len(header) and "".join(map(str, row[len(header) :])).strip():
            raise InputError(
                f"Row {number} has {len(row)} cells, but the header has {len(header)}. Is there "
                "a decimal comma, or a separator in unquoted text?"
            )
    blanks = [""] * len(header)
    whole = [row if len(row) == len(header) else [*row, *blanks][: len(header)] for _, row in body]
    return pd.DataFrame(whole, [number for number, _ in body], header, object)


def _toolbox(path: Path, filled: list[tuple[int, Sequence[Any]]]) -> pd.DataFrame:
    """The BCI Toolbox's four columns, which have no header. The file names the participant."""

    def is_title(record: tuple[int, Sequence[Any]]) -> bool:
        words = [cell.strip() for cell in record[1] if cell.strip()]
        return len(words) < 3 and words[0][0].isalpha() and words[0].casefold() not in cells.BLANKS

    body, width = dict(dropwhile(is_title, filled)), len(_TOOLBOX)
    if body and all(
        len(row) >= width and not "".join(row[width:]).strip() for row in body.values()
    ):
        table = pd.DataFrame([row[:width] for row in body.values()], list(body), _TOOLBOX, object)
        seen, heard = (set(cells.labels(table[name], True).dropna()) for name in _TOOLBOX[:2])
        # Its designs cross the same few values in both senses, which other layouts will not.
        if 2 * len(seen & heard) > min(len(seen), len(heard)):
            return table.assign(participant=path.stem)
    raise InputError(
        f"{path} has no header that hbci knows. One line must name the columns (participant, task, "
        "s_V, s_A, response), or say which are yours with --column participant=YOURS. Only the "
        "BCI Toolbox's files need none: visual and auditory stimulus, then the two responses."
    )


def _sheet(path: Path) -> _Rows:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            _check_bytes(path, sum(member.file_size for member in archive.infolist()))
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            sheets: dict[str, list[list[str]]] = {}
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # Some programs state them wrongly.
                rows, count = [], 0
                for row in sheet.values:
                    check_size(str(path), 1, count := count + 1 + len(row))
                    rows.append(["" if cell is None else str(cell) for cell in row])
                sheets |= {sheet.title: rows} if any(map(any, rows)) else {}
    except InputError, OSError:
        raise
    except Exception as error:  # The library passes on whatever its zip and XML parsers raise.
        raise InputError(f"Cannot read {path} as a workbook: {error}") from None
    if len(sheets) != 1:
        raise InputError(
            f"{path} must have one sheet with content, but has {', '.join(sheets) or 'none'}."
        )
    return enumerate(sheets.popitem()[1], 1)


def _parquet(path: Path) -> pd.DataFrame:
    import pyarrow
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            about = file.metadata
            check_size(str(path), about.num_rows, about.num_columns)
            groups = map(about.row_group, range(about.num_row_groups))
            _check_bytes(path, sum(group.total_byte_size for group in groups))
            if nested := [f.name for f in file.schema_arrow if pyarrow.types.is_nested(f.type)]:
                raise InputError(f"Column {nested[0]!r} of {path} holds lists, not single values.")
            table = file.read().to_pandas(ignore_metadata=True)
    except pyarrow.ArrowException as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from None
    plain = dict.fromkeys(table.select_dtypes("category"), object)
    table = table.astype(plain).drop(columns="__index_level_0__", errors="ignore")
    return table.set_axis(range(1, len(table) + 1))

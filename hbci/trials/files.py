"""From a file to a table of unchecked cells."""

import csv
import io
from pathlib import Path

import pandas as pd

from hbci.errors import InputError
from hbci.trials.matlab import read_mat

MOST_BYTES = 200_000_000
_DELIMITERS = ",;\t|"


def read_cells(path: Path) -> tuple[pd.DataFrame, bool]:
    """The cells under the header, indexed by line number, and whether decimals may have commas."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path} is larger than the limit of {MOST_BYTES // 10**6} MB.")
        if path.suffix.casefold() == ".mat":
            return read_mat(path), False
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None

    # The header is known by its names, so a title may stand above it.
    lines = io.StringIO(text)
    for above, line in enumerate(lines):  # noqa: B007
        delimiter = max(_DELIMITERS, key=line.count)
        names = {cell.strip("\"' \n").casefold() for cell in line.split(delimiter)}
        if len(names & {"participant", "task", "response", "s_v", "s_a"}) >= 2:
            break
    else:
        raise InputError(
            f"{path} has no header. One line must name the columns (participant, task, s_V, s_A, "
            "response), separated by commas, semicolons or tabs."
        )
    reader = csv.reader([line, *lines], delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = {}
    try:
        header = next(reader)
        for cells in reader:
            if not any(cell.strip() for cell in cells):
                continue
            if any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(
                    f"Row {above + reader.line_num} has {len(cells)} cells, but the header has "
                    f"{len(header)}. Is there a decimal comma or an unquoted {delimiter!r}?"
                )
            rows[above + reader.line_num] = (cells + [""] * len(header))[: len(header)]
    except csv.Error as error:
        raise InputError(f"Row {above + reader.line_num} cannot be read: {error}.") from None
    return pd.DataFrame(list(rows.values()), list(rows), header, dtype=object), delimiter != ","

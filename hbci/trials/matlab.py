"""The layout of `alldata.mat`, the data file of Liu et al. (2026)."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pandas as pd

from hbci.errors import InputError

_TASKS = {"dataV_uni": "UV", "dataA_uni": "UA", "dataC": "BC", "dataV": "BV", "dataA": "BA"}
_COLUMNS = ["reliability", "s_A", "s_V", "response"]
_LEVELS = {1: "high", 2: "med", 3: "low"}
_JUDGEMENTS = {1: "same", 2: "different"}
_HEADER_BYTES, _COMPRESSED = 128, 15


def read_mat(path: Path, most_bytes: int) -> pd.DataFrame:
    """Rows are labelled as MATLAB would address them, for error messages."""
    from scipy.io import loadmat

    try:
        _check_inflation(path, most_bytes)
        people = loadmat(path, variable_names=["data"], simplify_cells=True)["data"]
        tables = []
        for number, person in enumerate([people] if isinstance(people, dict) else people, 1):
            if unknown := [field for field in person if field not in _TASKS]:
                raise InputError(
                    f"data{{{number}}} has {unknown[0]}, not one of {', '.join(_TASKS)}."
                )
            tables += [_table(number, field, person[field]) for field in _TASKS if field in person]
        return pd.concat(tables)
    except InputError:
        raise
    except Exception as error:  # The library raises a dozen classes for files that it cannot read.
        raise InputError(
            f"Cannot read {path} ({type(error).__name__}: {error}). It must be saved with -v7, and "
            f"hold `data`, a cell of one struct a participant with the fields {', '.join(_TASKS)}."
        ) from None


def _check_inflation(path: Path, most_bytes: int) -> None:
    """Variables are compressed one by one, and the library would inflate them without limit."""
    content, at, room = path.read_bytes(), _HEADER_BYTES, most_bytes
    tag = struct.Struct("<II" if content[at - 2 : at] == b"IM" else ">II")
    while at + tag.size <= len(content):
        kind, size = tag.unpack_from(content, at)
        at += tag.size + size
        if kind == _COMPRESSED:
            room -= len(zlib.decompressobj().decompress(content[at - size : at], room + 1))
        if room < 0:
            raise InputError(f"{path} holds more than the limit of {most_bytes // 10**6} MB.")


def _table(participant: int, field: str, values: np.ndarray) -> pd.DataFrame:
    name, matrix = f"data{{{participant}}}.{field}", np.array(values, float, ndmin=2)
    if matrix.size and matrix.shape[1:] != (len(_COLUMNS),):
        raise InputError(f"{name} must have four columns: {', '.join(_COLUMNS)}.")
    table = pd.DataFrame(matrix.reshape(-1, len(_COLUMNS)), columns=_COLUMNS, dtype=object)
    table.index = pd.Index([f"{name}({row},:)" for row in range(1, len(table) + 1)])
    codes = {"reliability": _LEVELS} | ({"response": _JUDGEMENTS} if field == "dataC" else {})
    return table.replace(codes).assign(participant=participant, task=_TASKS[field])

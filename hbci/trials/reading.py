"""From a file or a DataFrame to a checked table of trials."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from hbci.errors import InputError
from hbci.trials.files import read_cells
from hbci.trials.tasks import JUDGEMENTS, LOCALISATION, MODALITIES, TASKS, presenting

type TrialSource = str | os.PathLike[str] | pd.DataFrame

MOST_ROWS = 2_000_000
_LONG_RESPONSES = {f"response_{modality}": modality for modality in MODALITIES}
_NAMES = {
    name.casefold(): name
    for name in ("participant", "task", "reliability", "s_V", "s_A", "response", *_LONG_RESPONSES)
} | {"reliability_v": "reliability"}
BLANKS = ["", "na", "nan", "n/a", "#n/a", "null", "none"]


def read_trials(source: TrialSource, *, responses: bool = True) -> pd.DataFrame:
    """Read and check a table with one row a trial.

    The result has `participant`, `task`, `reliability`, `s_V`, `s_A` and `response`, and any other
    columns as covariates. Rows keep their order. Those of a file are labelled by line number,
    which error messages quote. A missed response stays in the table as NaN. Pass
    `responses=False` for a design that has none yet.
    """
    if isinstance(source, pd.DataFrame):
        cells, commas = source, False
    else:
        cells, commas = read_cells(Path(source))
    if len(cells) > MOST_ROWS:
        raise InputError(f"The table has {len(cells):,} rows; the limit is {MOST_ROWS:,}.")
    table = _with_standard_names(cells)
    for name in ("participant", "task"):
        _require(table, name)
    if table.empty:
        raise InputError("The table has no trials.")

    participant = _text(table["participant"], blanks=[""])
    refuse(table["participant"], participant.isna(), "every trial needs a participant")
    task = _text(table["task"]).str.upper()
    refuse(table["task"], ~task.isin(list(TASKS)), f"the task must be one of {', '.join(TASKS)}")
    checked = {"participant": _identifiers(participant.rename("participant")), "task": task}
    checked["reliability"] = _reliability(table, task.isin(presenting("V")), commas)
    for modality in MODALITIES:
        name, shown = f"s_{modality}", task.isin(presenting(modality))
        if shown.any():
            _require(table, name)
        column = _column(table, name)
        checked[name] = stimulus = _numbers(column, commas)
        refuse(column, shown & stimulus.isna(), "this task needs a stimulus location here")
        refuse(column, ~shown & stimulus.notna(), "this task has no such stimulus; leave it empty")
    if responses:
        checked["response"] = _responses(table, task, commas)
    else:
        checked["response"] = pd.Series(np.nan, table.index, dtype=object)
    for name in table.columns.difference([*checked, *_LONG_RESPONSES], sort=False):
        from_file = cells is not source
        checked[name] = _covariate(table[name], commas) if from_file else table[name]
    return pd.DataFrame({name: column.array for name, column in checked.items()}, table.index)


def refuse(column: pd.Series, wrong: pd.Series | np.ndarray, reason: str) -> None:
    """Raise an error that names the first cell of `column` that is `wrong`, if any is."""
    rows = np.flatnonzero(wrong)
    if len(rows):
        value = column.iloc[rows[0]]
        found = "is empty" if pd.isna(value) or value == "" else f"has {str(value)[:60]!r}"
        others = f" ({len(rows) - 1:,} more like it)" if len(rows) > 1 else ""
        where = f"Row {column.index[rows[0]]}, column {column.name!r}"
        raise InputError(f"{where} {found}: {reason}{others}.")


def _with_standard_names(cells: pd.DataFrame) -> pd.DataFrame:
    names = [_NAMES.get(name.casefold(), name) for name in cells.columns.map(str).str.strip()]
    table = cells.set_axis([name or f"column_{n + 1}" for n, name in enumerate(names)], axis=1)
    if table.columns.has_duplicates:
        raise InputError(f"Two columns are named {table.columns[table.columns.duplicated()][0]!r}.")
    unnamed = table.columns[[not name for name in names]]
    table = table.drop(columns=[name for name in unnamed if _text(table[name]).isna().all()])
    for name in table.columns:
        if name.casefold() == "reliability_a" and _text(table[name]).nunique() > 1:
            raise InputError(
                f"Column {name!r} varies, but only vision can have reliability levels."
            )
    return table.dropna(how="all")


def _require(table: pd.DataFrame, name: str) -> None:
    if name not in table:
        raise InputError(f"The table has no column {name!r}. It has {', '.join(table.columns)}.")


def _column(table: pd.DataFrame, name: str) -> pd.Series:
    return table[name] if name in table else pd.Series(np.nan, table.index, name=name)


def _text(column: pd.Series, blanks: list[str] = BLANKS) -> pd.Series:
    """Trimmed text, with NaN for blanks. Each distinct value is cleaned once."""
    codes, values = pd.factorize(column)
    # pandas holds a column of integers as floats as soon as one is missing.
    plain = [int(v) if isinstance(v, float) and v.is_integer() else v for v in values]
    text = pd.Series([*map(str, plain), ""], dtype="str").str.strip().str.normalize("NFC")
    return text.mask(text.str.casefold().isin(blanks)).iloc[codes].set_axis(column.index)


def _identifiers(text: pd.Series) -> pd.Series:
    """Integers if that loses nothing, so that 7 and 007 stay different people."""
    if text.str.fullmatch(r"(0|[1-9][0-9]{0,14})([.,]0+)?").all():
        return text.str.replace(r"[.,]0+", "", regex=True).astype("int64")
    refuse_respellings(text)
    return text


def refuse_respellings(labels: pd.Series) -> None:
    """Labels that differ only in letter case may be one, mistyped, or two."""
    first = labels.groupby(labels.str.casefold().to_numpy()).transform("first")
    refuse(labels, labels != first, "an earlier row spells that in another letter case")


def _parse(column: pd.Series, commas: bool) -> tuple[pd.Series, pd.Series]:
    """Numbers, and which cells hold something else."""
    if column.dtype == object and pd.api.types.infer_dtype(column) in ("floating", "empty"):
        column = column.astype(float)
    if pd.api.types.is_any_real_numeric_dtype(column):
        numbers = column.astype(float)
        return numbers, numbers.abs() == np.inf
    text = _text(column).str.replace("\N{MINUS SIGN}", "-")
    # A column with both marks has thousands separators, or typing errors.
    if commas and not text.str.contains(".", regex=False).any():
        text = text.str.replace(",", ".")
    numeric = text.str.fullmatch(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")
    numbers = text.where(numeric).astype(float)
    return numbers, text.notna() & ~(numbers.abs() < np.inf)


def _numbers(column: pd.Series, commas: bool) -> pd.Series:
    numbers, other = _parse(column, commas)
    refuse(column, other, "that is not a number")
    return numbers


def _covariate(column: pd.Series, commas: bool) -> pd.Series:
    numbers, other = _parse(column, commas)
    return _text(column, blanks=[""]) if other.any() else numbers


def _reliability(table: pd.DataFrame, visual: pd.Series, commas: bool) -> pd.Series:
    """Lower-case labels on visual trials, or none at all for a single level."""
    column = _column(table, "reliability")
    numbers, other = _parse(column, commas)
    level = _text(column if (other & visual).any() else numbers).str.casefold().where(visual)
    if level.notna().any():
        refuse(column, visual & level.isna(), "other visual trials have a reliability")
        distinct = pd.Series(level.dropna().unique())
        plain = distinct.str.normalize("NFKC").str.rstrip(".,;:")
        slips = distinct[(plain != distinct) & plain.duplicated(keep=False)]
        refuse(column, level.isin(slips), "other rows spell that level a little differently")
    return level


def _responses(table: pd.DataFrame, task: pd.Series, commas: bool) -> pd.Series:
    located = task.isin(LOCALISATION)
    if not located.all() or not table.columns.isin(list(_LONG_RESPONSES)).any():
        _require(table, "response")
    column = _column(table, "response")
    response = _numbers(column.astype(object).where(located), commas)
    for name, modality in _LONG_RESPONSES.items():
        own = _numbers(_column(table, name), commas)
        asked = task.isin([key for key, kind in TASKS.items() if kind.located == modality])
        extra = own.notna() & (~asked | response.notna())
        refuse(_column(table, name), extra, "a trial has one report, of what its task asks for")
        response = response.where(own.isna(), own)
    judgement = _text(column.astype(object).where(~located)).str.casefold()
    refuse(
        column,
        judgement.notna() & ~judgement.isin(JUDGEMENTS),
        "a BC response must be the word 'same' or 'different', since codes differ between labs",
    )
    return response.astype(object).where(located, judgement.astype(object))

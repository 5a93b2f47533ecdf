"""Cells as people type them, turned into text or numbers, or refused by row and column."""

import numpy as np
import pandas as pd

from hbci.errors import InputError

BLANKS = ["", "na", "nan", "n/a", "#n/a", "null", "none"]


def refuse(column: pd.Series, wrong: pd.Series | np.ndarray, reason: str) -> None:
    """Raise an error that names the first cell of `column` that is `wrong`, if any is."""
    rows = np.flatnonzero(wrong)
    if len(rows):
        value = column.iloc[rows[0]]
        found = "is empty" if pd.isna(value) or value == "" else f"has {str(value)[:60]!r}"
        others = f" ({len(rows) - 1:,} more like it)" if len(rows) > 1 else ""
        where = f"Row {column.index[rows[0]]}, column {column.name!r}"
        raise InputError(f"{where} {found}: {reason}{others}.")


def text(column: pd.Series, blanks: list[str] = BLANKS) -> pd.Series:
    """Trimmed text, with NaN for blanks. Each distinct value is cleaned once."""
    codes, values = pd.factorize(column)
    # pandas holds a column of integers as floats as soon as one is missing.
    plain = [int(v) if isinstance(v, float) and v.is_integer() else v for v in values]
    cleaned = pd.Series([*map(str, plain), ""], dtype="str").str.strip().str.normalize("NFC")
    return cleaned.mask(cleaned.str.casefold().isin(blanks)).iloc[codes].set_axis(column.index)


def identifiers(labels: pd.Series) -> pd.Series:
    """Integers if that loses nothing, so that 7 and 007 stay different people."""
    codes, distinct = pd.factorize(labels)
    if distinct.str.fullmatch(r"(0|[1-9][0-9]{0,14})([.,]0+)?").all():
        whole = distinct.str.replace(r"[.,]0+", "", regex=True).astype("int64")
        return pd.Series(whole[codes], labels.index)
    refuse_respellings(labels)
    return labels


def refuse_respellings(labels: pd.Series) -> None:
    """Labels that differ only in letter case may be one, mistyped, or two."""
    distinct = labels.drop_duplicates()
    later = distinct[distinct.str.casefold().duplicated().to_numpy()]
    refuse(labels, labels.isin(later), "an earlier row spells that in another letter case")


def parse(column: pd.Series, commas: bool) -> tuple[pd.Series, pd.Series]:
    """Numbers, and which cells hold something else."""
    if column.dtype == object and pd.api.types.infer_dtype(column) in ("floating", "empty"):
        column = column.astype(float)
    if pd.api.types.is_any_real_numeric_dtype(column):
        values = column.astype(float)
        return values, values.abs() == np.inf
    typed = text(column).str.replace("\N{MINUS SIGN}", "-")
    # A column with both marks has thousands separators, or typing errors.
    if commas and not typed.str.contains(".", regex=False).any():
        typed = typed.str.replace(",", ".")
    numeric = typed.str.fullmatch(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")
    values = typed.where(numeric).astype(float)
    return values, typed.notna() & ~(values.abs() < np.inf)


def numbers(column: pd.Series, commas: bool) -> pd.Series:
    values, other = parse(column, commas)
    refuse(column, other, "that is not a number")
    return values


def covariate(column: pd.Series, commas: bool) -> pd.Series:
    values, other = parse(column, commas)
    return text(column, blanks=[""]) if other.any() else values


def labels(column: pd.Series, commas: bool = False) -> pd.Series:
    """Lower-case text in which 1, 1.0 and 1,0 are the same."""
    values, other = parse(column, commas)
    return text(column).where(other, text(values)).str.casefold()

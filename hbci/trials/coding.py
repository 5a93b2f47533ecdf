"""A lab's own column names and codes, turned into the standard ones."""

from collections.abc import Mapping, Sequence

import pandas as pd

from hbci.errors import InputError, choose
from hbci.trials import cells
from hbci.trials.columns import standard_name, stimuli_among
from hbci.trials.tasks import ORDERED_LEVELS, TASKS, WORDS

type Codes = Mapping[str, str | float]

_OFFSET_NAMES = ("soa", "soa_ms")


def with_standard_names(table: pd.DataFrame, columns: Mapping[str, str]) -> pd.DataFrame:
    """`columns` gives the lab's name for each standard one."""
    names = [name.strip() for name in table.columns.map(str)]
    folded = [name.casefold() for name in names]
    for wanted, own in columns.items():
        if standard_name(wanted) is None:
            raise InputError(
                f"{wanted!r} is not a standard column. Write the standard name first and yours "
                "second, as in s_V = light_position."
            )
        # Otherwise reading a table twice would rename it twice.
        if standard_name(own) in set(map(standard_name, columns)) - {standard_name(wanted)}:
            raise InputError(
                f"{own} cannot both be renamed and be a new name. Rename it in the file."
            )
        if own.strip().casefold() in folded:
            names[folded.index(own.strip().casefold())] = wanted
        elif wanted.casefold() not in folded:
            raise InputError(f"The table has no column {own!r}. It has {', '.join(names)}.")
    standard = [standard_name(name) or name for name in names]
    senses = {"V", "A", *stimuli_among(standard).values()}
    if not stimuli_among(standard):
        standard = ["s_soa" if name.casefold() in _OFFSET_NAMES else name for name in standard]
    # A covariate such as Response_Time keeps its spelling.
    kept = [
        new if "_" not in new or new.startswith("s_") or new.split("_")[1] in senses else old
        for old, new in zip(names, standard, strict=True)
    ]
    table = table.set_axis([name or f"column_{n + 1}" for n, name in enumerate(kept)], axis=1)
    if table.columns.has_duplicates:
        raise InputError(f"Two columns are named {table.columns[table.columns.duplicated()][0]!r}.")
    unnamed = table.columns[[not name for name in kept]]
    empty = [name for name in unnamed if cells.text(table[name]).isna().all()]
    return table.drop(columns=empty).dropna(how="all")


def merged(earlier: Codes, later: Codes) -> Codes:
    for word in earlier.keys() & later.keys():
        if cells.labels(pd.Series([earlier[word], later[word]], dtype=object)).nunique() > 1:
            raise InputError(
                f"These trials were read with {word} = {earlier[word]}, not {later[word]}. Read "
                "the file again with one set of codes."
            )
    return {**earlier, **later}


def decoded(labels: pd.Series, words: Sequence[str], codes: Codes) -> pd.Series:
    """`labels` with each of the lab's codes for one of `words` replaced by that word."""
    if not codes:
        return labels
    known = [*WORDS, *TASKS, *ORDERED_LEVELS]
    given = {choose("word to code", word, known): code for word, code in codes.items()}
    own = cells.labels(pd.Series({k: v for k, v in given.items() if k in words}, dtype=object))
    if own.duplicated().any():
        raise InputError(f"{' and '.join(own.index[own.duplicated(keep=False)])} have one code.")
    # Otherwise reading a table twice would decode it twice.
    if clash := [k for k, v in own.items() if v in map(str.casefold, words) and v != k.casefold()]:
        raise InputError(f"The code for {clash[0]} is itself a standard word. Recode the file.")
    return labels.replace(dict(zip(own, own.index, strict=True)))


def judgements(column: pd.Series, words: Sequence[str], codes: Codes, commas: bool) -> pd.Series:
    """Cells that must each be one of two `words`, a stated code for one, or empty."""
    said = decoded(cells.labels(column, commas), words, codes)
    cells.refuse(
        column,
        said.notna() & ~said.isin(words),
        f"this response must be the word {words[1]!r} or {words[0]!r}, since codes differ between "
        f"labs. State yours in the model's `codes`, or as --code {words[1]}=1 --code {words[0]}=0",
    )
    return said.astype(object)

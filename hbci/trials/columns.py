"""The roles of a table's columns, which their names give."""

import re
from collections.abc import Iterable

import pandas as pd

from hbci.errors import InputError
from hbci.trials.tasks import MODALITIES, ORDERED_LEVELS, TASKS

MOST_LEVELS = 50
FIVE_TASK_COLUMNS = ["participant", "task", "reliability", "s_V", "s_A", "response"]
_STIMULUS = re.compile(r"s_([^\W\d_][^\W_]*)(_[1-9])?")
_VISION = ("V", "vis", "visual", "vision")
_ROLE = re.compile(r"(s|response|reliability)_([^\W_]+)(_[1-9])?", re.IGNORECASE)


def modality_name(name: str) -> str:
    return name.upper() if name.upper() in MODALITIES else name.casefold()


def standard_name(name: str) -> str | None:
    """The spelling of a name that may give a column a role, or None for any other."""
    if name.casefold() in ("participant", "task", "reliability", "response"):
        return name.casefold()
    match = _ROLE.fullmatch(name)
    return match and f"{match[1].casefold()}_{modality_name(match[2])}{match[3] or ''}"


def stimuli_among(names: Iterable[str]) -> dict[str, str]:
    """Each stimulus column's modality: vision first, so that the file's order does not matter."""
    found = {name: match[1] for name in names if (match := _STIMULUS.fullmatch(name))}
    return dict(sorted(found.items(), key=lambda pair: (pair[1] not in _VISION, pair[0])))


def has_five_tasks(trials: pd.DataFrame) -> bool:
    """Whether a checked table is in the short form, for the tasks UV, UA, BC, BV and BA."""
    short = trials.columns[: len(FIVE_TASK_COLUMNS)].tolist() == FIVE_TASK_COLUMNS
    return short and bool(trials["task"].isin(list(TASKS)).all())


def stimulus_columns(trials: pd.DataFrame) -> dict[str, str]:
    return stimuli_among(FIVE_TASK_COLUMNS if has_five_tasks(trials) else trials.columns)


def modalities_in(trials: pd.DataFrame) -> list[str]:
    return list(dict.fromkeys(stimulus_columns(trials).values()))


def role_columns(trials: pd.DataFrame, role: str) -> list[str]:
    """The `response` or `reliability` columns, in the short form and the long."""
    names = role, *(f"{role}_{modality}" for modality in modalities_in(trials))
    return [name for name in trials.columns if name in names]


def core_columns(trials: pd.DataFrame) -> list[str]:
    """All but the covariates."""
    roles = *role_columns(trials, "reliability"), *role_columns(trials, "response")
    core = {"participant", "task", *stimulus_columns(trials), *roles}
    return [name for name in trials.columns if name in core]


def presented(trials: pd.DataFrame, modality: str) -> pd.Series:
    own = [name for name, owner in stimuli_among(trials.columns).items() if owner == modality]
    return trials[own].notna().any(axis=1)


def reliability_levels(trials: pd.DataFrame, column: str = "reliability") -> list[str]:
    """The levels present. The first is the reference, which the noise parameters describe."""
    present = set(trials[column].dropna().unique()) if column in trials else set()
    if len(present) > MOST_LEVELS:
        raise InputError(
            f"Column {column!r} has {len(present):,} levels; the limit is {MOST_LEVELS}."
        )
    return [k for k in ORDERED_LEVELS if k in present] + sorted(present - set(ORDERED_LEVELS))

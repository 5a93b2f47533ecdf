"""The trials that an analysis uses, and their numeric form."""

import hashlib
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hbci.errors import InputError, choose
from hbci.trials.columns import has_five_tasks, role_columns, stimulus_columns
from hbci.trials.reading import TrialSource, read_trials
from hbci.trials.tasks import BISENSORY, TASKS, UNISENSORY, WORDS

type TaskChoice = str | Sequence[str] | None

_TASK_SETS = {"all": tuple(TASKS), "unisensory": UNISENSORY, "bisensory": BISENSORY}


def select_trials(source: TrialSource, tasks: TaskChoice = None) -> pd.DataFrame:
    """The answered trials of the given tasks. Missed ones are counted in a warning."""
    return answered(of_tasks(read_trials(source), tasks))


def of_tasks(trials: pd.DataFrame, tasks: TaskChoice) -> pd.DataFrame:
    if tasks is None:
        return trials
    sets = {name: (name,) for name in TASKS} | _TASK_SETS
    if not has_five_tasks(trials):
        own = tuple(trials["task"].unique())
        sets = {"all": own} | {name: (name,) for name in own}
    chosen: set[str] = set()
    for text in tasks.split(",") if isinstance(tasks, str) else tasks:
        name = choose("task", text, sets)
        if not trials["task"].isin(sets[name]).any():
            raise InputError(f"The table has no {name} trials.")
        chosen.update(sets[name])
    return trials[trials["task"].isin(chosen)]


def missed(trials: pd.DataFrame) -> pd.Series:
    return trials[role_columns(trials, "response")].isna().all(axis=1)


def answered(trials: pd.DataFrame) -> pd.DataFrame:
    blank = missed(trials)
    if blank.all():
        raise InputError("No trial has a response.")
    if blank.any():
        counts = trials["participant"][blank].value_counts(sort=False)
        listing = ", ".join(f"{count} of participant {who}" for who, count in counts.items())
        warnings.warn(f"Trials without a response are left out: {listing}.", stacklevel=4)
    # Reading again settles the type of the ids that remain, as loading a saved result will.
    kept = read_trials(trials[~blank])
    kept.attrs["missed_responses"] = int(blank.sum())
    return kept


def task_label(trials: pd.DataFrame) -> str:
    """`all` or `unisensory` for those two sets of the five tasks, and otherwise their names."""
    present = set(trials["task"].unique())
    if not has_five_tasks(trials):
        return ",".join(sorted(present))
    ordered = tuple(name for name in TASKS if name in present)
    return next((name for name, tasks in _TASK_SETS.items() if tasks == ordered), ",".join(ordered))


def coded_responses(trials: pd.DataFrame) -> NDArray[np.float64]:
    """Numbers as they are, and words as 0 and 1. Several reports make a column each."""
    if "response" not in trials:
        return trials[role_columns(trials, "response")].to_numpy(float, copy=True)
    return np.array([WORDS.get(response, response) for response in trials["response"]], float)


def data_hash(trials: pd.DataFrame) -> str:
    """A digest of the trials in order, without covariates or the file's formatting."""
    levels = [
        name
        for name in sorted(role_columns(trials, "reliability"))
        if name == "reliability" or trials[name].nunique() > 1
    ]
    labels = trials[["participant", "task", *levels]].to_csv(index=False, lineterminator="\n")
    numbers = np.column_stack([trials[list(stimulus_columns(trials))], coded_responses(trials)])
    # Only the five tasks say by their names which cells are empty.
    empty = b"" if has_five_tasks(trials) else np.isnan(numbers).tobytes()
    # Rounding forgives the last digit that parsers disagree on; adding zero removes -0.0.
    canonical = np.nan_to_num(numbers).astype("<f4") + np.float32(0)
    return hashlib.sha256(labels.encode() + canonical.tobytes() + empty).hexdigest()

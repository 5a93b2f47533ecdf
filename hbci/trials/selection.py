"""The trials that an analysis uses, and their numeric form."""

import hashlib
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hbci.errors import InputError, choose
from hbci.trials.reading import TrialSource, read_trials
from hbci.trials.tasks import BISENSORY, JUDGEMENTS, LOCALISATION, TASKS, UNISENSORY

type TaskChoice = str | Sequence[str] | None

_TASK_SETS = {"all": tuple(TASKS), "unisensory": UNISENSORY, "bisensory": BISENSORY}


def select_trials(source: TrialSource, tasks: TaskChoice = None) -> pd.DataFrame:
    """The answered trials of the given tasks. Missed ones are counted in a warning."""
    trials = read_trials(source)
    if tasks is not None:
        chosen: set[str] = set()
        for text in tasks.split(",") if isinstance(tasks, str) else tasks:
            name = choose("task", text, [*TASKS, *_TASK_SETS])
            members = _TASK_SETS.get(name, (name,))
            if not trials["task"].isin(members).any():
                raise InputError(f"The table has no {name} trials.")
            chosen.update(members)
        trials = trials[trials["task"].isin(chosen)]
    missed = trials["response"].isna()
    if missed.all():
        raise InputError("No trial has a response.")
    if missed.any():
        counts = trials["participant"][missed].value_counts(sort=False)
        listing = ", ".join(f"{count} of participant {who}" for who, count in counts.items())
        warnings.warn(f"Trials without a response are left out: {listing}.", stacklevel=3)
    # Reading again settles the type of the ids that remain, as loading a saved result will.
    answered = read_trials(trials[~missed])
    answered.attrs["missed_responses"] = int(missed.sum())
    return answered


def task_label(trials: pd.DataFrame) -> str:
    """`all` or `unisensory` for those two sets of tasks, and otherwise their names."""
    present = tuple(name for name in TASKS if name in set(trials["task"]))
    return next((name for name, tasks in _TASK_SETS.items() if tasks == present), ",".join(present))


def coded_responses(trials: pd.DataFrame) -> NDArray[np.float64]:
    """Locations as they are, and 1 for "same" and 0 for "different"."""
    codes = {word: code for code, word in enumerate(JUDGEMENTS)}
    return np.array([codes.get(response, response) for response in trials["response"]], float)


def with_responses(trials: pd.DataFrame, coded: NDArray[np.float64]) -> pd.DataFrame:
    """The inverse of `coded_responses`."""
    response = coded.astype(object)
    judged = ~trials["task"].isin(LOCALISATION).to_numpy()
    response[judged] = np.array(JUDGEMENTS, object)[coded[judged].astype(int)]
    return trials.assign(response=pd.Series(response, trials.index, object))


def data_hash(trials: pd.DataFrame) -> str:
    """A digest of the trials in order, without covariates or the file's formatting."""
    labels = trials[["participant", "task", "reliability"]].to_csv(index=False, lineterminator="\n")
    numbers = np.column_stack([trials["s_V"], trials["s_A"], coded_responses(trials)])
    # Rounding forgives the last digit that parsers disagree on; adding zero removes -0.0.
    canonical = np.nan_to_num(numbers).astype("<f4") + np.float32(0)
    return hashlib.sha256(labels.encode() + canonical.tobytes()).hexdigest()

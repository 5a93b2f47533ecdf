"""What looks wrong in a table that is valid: the slips of recording and merging."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hbci.trials.columns import has_five_tasks, modalities_in, stimulus_columns
from hbci.trials.selection import missed
from hbci.trials.tasks import SAME, SIDE, TASKS

_TELLING_TRIALS, _MOST_NAMED = 10, 8
# No observer scales responses this much, and no two common units are closer.
_OTHER_UNITS = 8.0
_AGAINST = 3.0  # standard errors, for a trend in the wrong direction


def counts(trials: pd.DataFrame) -> pd.DataFrame:
    """Trials of each participant in each task, and how many of them have no response."""
    who = trials["participant"].to_numpy()
    table = pd.crosstab(who, trials["task"].to_numpy()).reindex(pd.unique(who))
    table = table.rename_axis(index="participant", columns=None)
    return table.assign(**{"no response": missed(trials).groupby(who).sum()})


def findings(trials: pd.DataFrame) -> list[str]:
    """One sentence for each kind of problem, which names the participants."""
    found: dict[str, list[str]] = {}
    for who, problem in _problems(trials.reset_index(drop=True)):
        found.setdefault(problem, []).append(str(who))
    return [f"{problem}: {_named(list(dict.fromkeys(who)))}." for problem, who in found.items()]


def _named(people: list[str]) -> str:
    more = f" and {len(people) - _MOST_NAMED} more" * (len(people) > _MOST_NAMED)
    return f"participant {', '.join(people[:_MOST_NAMED])}{more}"


def _problems(trials: pd.DataFrame) -> Iterator[tuple[object, str]]:
    table = counts(trials)
    for task, column in table.iloc[:, :-1].items():
        yield from ((who, f"No {task} trials") for who in column.index[column == 0])
    many = table["no response"] > 0.1 * table.iloc[:, :-1].sum(axis=1)
    yield from ((who, "Over a tenth of the responses are missing") for who in table.index[many])

    stimuli = trials[list(stimulus_columns(trials))].groupby(trials["participant"], sort=False)
    spans = (stimuli.max() - stimuli.min()).replace(0, np.nan)
    unlike = abs(np.log(spans / spans.stack().quantile(0.5, interpolation="higher")))
    for name, column in unlike.items():
        problem = f"{name} spans a range unlike the other stimuli's, so units may be mixed"
        yield from ((who, problem) for who in column.index[column > np.log(_OTHER_UNITS)])

    digests = pd.util.hash_pandas_object(trials.drop(columns="participant"), index=False)
    whole = digests.groupby(trials["participant"], sort=False).agg(["sum", "size"])
    copied = whole["sum"].duplicated(keep=False) & (whole["size"] >= _TELLING_TRIALS)
    yield from ((who, "The same trials stand under two names") for who in whole.index[copied])

    for (who, task), own in trials.groupby(["participant", "task"], sort=False):
        for name, stimulus, response in _reports(own, str(task)):
            yield from ((who, f"In {task}, {text}") for text in _oddities(name, stimulus, response))


def _reports(own: pd.DataFrame, task: str) -> Iterator[tuple[str, pd.Series | None, pd.Series]]:
    """Each response column, with what it should rise with, if that is known."""
    names = [name for m in modalities_in(own) if (name := f"s_{m}") in own]
    shown = [name for name in names if own[name].notna().any()]
    for name in names:
        if (column := name.replace("s_", "response_", 1)) in own:
            yield column, own[name], own[column]
    if "response" not in own:
        return
    response = own["response"].dropna()
    if len(response) and response.isin(SAME).all() and shown:
        gap = own[shown[0]] - (own[shown[1]] if len(shown) > 1 else 0)
        yield "same/different", -gap.abs(), response == SAME[1]
    elif len(response) and response.isin(SIDE).all() and shown:
        yield "left/right", own[shown].mean(axis=1), response == SIDE[1]
    elif has_five_tasks(own) and TASKS[task].located:
        yield "response", own[f"s_{TASKS[task].located}"], response.astype(float)
    else:
        yield "response", None, response


def _oddities(name: str, stimulus: pd.Series | None, response: pd.Series) -> Iterator[str]:
    response = response.dropna()
    if len(response) < _TELLING_TRIALS:
        return
    if stimulus is not None:
        stimulus = stimulus[response.index].dropna()
        response = response[stimulus.index]
    if stimulus is not None and stimulus.nunique() < 2:
        return
    if response.nunique() == 1:
        yield f"every {name} is the same" if name.startswith("resp") else f"{name} never varies"
    elif stimulus is not None:
        if stimulus.rank().corr(response.rank()) * np.sqrt(len(response)) < -_AGAINST:
            yield f"{name} runs against the stimulus, so a sign or a code may be flipped"
        if response.dtype != bool and abs(np.log(response.std() / stimulus.std())) > np.log(
            _OTHER_UNITS
        ):
            yield f"{name} and the stimulus differ greatly in spread, so their units may differ"

"""What to plot against what, for each kind of observer."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from hbci.observer.grid import LEFT_RIGHT, UNITY, GridObserver
from hbci.observer.observer import Observer
from hbci.paradigms.intervals import Discrimination, Oddity
from hbci.paradigms.reports import Reports
from hbci.paradigms.speech import Speech
from hbci.plots.panels import unit_of
from hbci.trials.columns import role_columns
from hbci.trials.tasks import TASKS


class View(NamedTuple):
    """One panel. `y` has its trials: column 0 is observed and the others are simulated."""

    title: str
    xlabel: str
    ylabel: str
    x: pd.Series
    y: pd.DataFrame
    series: pd.Series | None = None  # by default, the reliability
    statistic: str = "mean"


def views(observer: Observer, trials: pd.DataFrame, responses: pd.DataFrame) -> list[View]:
    match observer:
        case GridObserver():
            found = _single_reports(observer, trials, responses)
        case Reports():
            found = _joint_reports(observer, trials, responses)
        case Discrimination():
            found = _discrimination(observer, trials, responses)
        case Oddity():
            found = _oddity(observer, trials, responses)
        case Speech():
            found = _speech(observer, trials, responses)
        case _:
            offsets = trials[observer.stimulus_names()[0]]
            found = iter([View("Simultaneity", "Offset", 'Proportion "same"', offsets, responses)])
    levels = trials[role_columns(trials, "reliability")].fillna("").to_numpy()
    series = pd.Series([" ".join(row).strip() for row in levels], trials.index)
    return [v._replace(series=series) if v.series is None else v for v in found if len(v.y)]


def _single_reports(
    observer: GridObserver, trials: pd.DataFrame, responses: pd.DataFrame
) -> Iterator[View]:
    stimuli, unit = pd.DataFrame(observer.stimuli(trials), trials.index), unit_of(observer)
    both, disparity = stimuli.notna().all(axis=1), stimuli[1] - stimuli[0]
    first, second = observer.modalities
    gap = (
        "Sound minus light" if (first, second) == ("V", "A") else f"{second} minus {first}"
    ) + unit
    labels = [*TASKS, *sorted(set(trials["task"]) - set(TASKS))]
    keys = [
        both,
        trials["task"].map(labels.index),
        pd.Series(observer.reports(trials), trials.index),
    ]
    for (bisensory, number, report), y in responses.groupby(keys):
        task = labels[number]
        title = f"{task}: {TASKS[task].description}" if task in TASKS else task
        if report == UNITY:
            yield View(title, gap, 'Proportion "same"', disparity, y)
        elif report >= LEFT_RIGHT:
            m = report - LEFT_RIGHT
            yield View(
                title,
                f"Stimulus, {observer.modalities[m]}{unit}",
                'Proportion "right"',
                stimuli[m],
                y,
            )
            if bisensory:
                yield View(
                    title,
                    f"Stimulus, {observer.modalities[1 - m]}{unit}",
                    'Proportion "right"',
                    stimuli[1 - m],
                    y,
                )
        else:
            errors = y.sub(stimuli[report][y.index], axis=0)
            label, x = (gap, disparity) if bisensory else (f"Stimulus{unit}", stimuli[report])
            yield View(title, label, f"Bias{unit}", x, errors)
            if not bisensory:
                yield View(title, label, f"SD of errors{unit}", x, errors, statistic="std")


def _joint_reports(
    observer: Reports, trials: pd.DataFrame, responses: pd.DataFrame
) -> Iterator[View]:
    """Each sense's report against its stimulus, with one series for each stimulus of another."""
    for m in observer.modalities:
        y = responses[f"response_{m}"][observer.present(trials, m)].dropna()
        for other in [k for k in observer.modalities if k != m] or [m]:
            stimulus = trials[f"s_{other}"].where(observer.present(trials, other) & (other != m))
            stimulus = (
                stimulus
                if stimulus.nunique() <= 7
                else pd.qcut(stimulus, 5).map(lambda i: i.mid).astype(float)
            )
            series = stimulus.map(
                lambda s, other=other: f"{other} {s:.3g}" if s == s else f"no {other}"
            )
            for statistic, label in ("mean", "Mean report"), ("std", "SD of reports"):
                yield View(
                    f"Reports of {m}",
                    f"Stimulus, {m}",
                    label,
                    trials[f"s_{m}"],
                    y,
                    series,
                    statistic,
                )


def _discrimination(
    observer: Discrimination, trials: pd.DataFrame, responses: pd.DataFrame
) -> Iterator[View]:
    rows = pd.DataFrame(observer.conditions(trials), trials.index)
    (first, second), y = observer.modalities, responses == 2
    labels = "Second interval minus first", 'Proportion "second"'
    for m, name in enumerate(observer.modalities):
        yield View(f"{name} alone", *labels, rows[m], y[rows[3 - m] == 0])
    both, conflict = rows[2] * rows[3] > 0, np.sign((rows[0] - rows[1]).round(9))
    for sign, title in (-1, f"{first} grows less"), (0, "No conflict"), (1, f"{first} grows more"):
        yield View(
            f"{title}, with {second}",
            *labels,
            (rows[0] + rows[1]) / 2,
            y[both & (conflict == sign)],
        )


def _oddity(observer: Oddity, trials: pd.DataFrame, responses: pd.DataFrame) -> Iterator[View]:
    directions = observer.directions(trials)
    errors = responses.ne(observer.conditions(trials)[:, 4], axis=0)
    for label, own in directions.groupby("condition"):
        x = directions["distance"].abs().round(6)
        yield View(
            str(label), "Distance of the odd interval", "Proportion wrong", x, errors.loc[own.index]
        )


def _speech(observer: Speech, trials: pd.DataFrame, responses: pd.DataFrame) -> Iterator[View]:
    gains = pd.DataFrame(observer.conditions(trials), trials.index)
    varied = int(gains[1].nunique() > gains[0].nunique())
    series = gains[1 - varied].map(lambda gain: f"other gain {gain:g}" if gain else "alone")
    label = f"Gain, {observer.modalities[varied]}"
    yield View("Word identification", label, "Proportion correct", gains[varied], responses, series)

"""Data against a model's predictions, task by task."""

from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hbci.observer.observer import reliability_levels
from hbci.plots.binning import observed_and_simulated
from hbci.plots.panels import literal, panels
from hbci.results.loading import Result, record
from hbci.trials.reading import TrialSource
from hbci.trials.tasks import TASKS, UNISENSORY

_BINS = 7


class _Panel(NamedTuple):
    task: str
    statistic: str
    label: str


_PANELS = (
    _Panel("UV", "mean", "Bias (°)"),
    _Panel("UV", "std", "SD of errors (°)"),
    _Panel("UA", "mean", "Bias (°)"),
    _Panel("UA", "std", "SD of errors (°)"),
    _Panel("BC", "mean", 'Proportion "same"'),
    _Panel("BV", "mean", "Visual bias (°)"),
    _Panel("BA", "mean", "Auditory bias (°)"),
)


def predictions(
    result: Result,
    participant: object = None,
    draws: int = 60,
    seed: int = 0,
    *,
    trials: TrialSource | None = None,
) -> Figure:
    """Binned responses as points, and 95% of simulated studies as bands, averaged over people.

    `result` is a fit, a posterior, or the result of `prior_predictive`.
    """
    table, responses = observed_and_simulated(result, trials, participant, draws, seed)
    shown = [panel for panel in _PANELS if (table["task"] == panel.task).any()]
    figure, axes = panels(len(shown), columns=4, size=3.2)
    for axis, panel in zip(axes, shown, strict=True):
        own = table[table["task"] == panel.task]
        _draw(axis, panel, own, responses.loc[own.index], reliability_levels(table))
    if labelled := [axis for axis in axes if axis.get_legend_handles_labels()[0]]:
        labelled[0].legend(title="Reliability", frameon=False, fontsize="small")
    figure.suptitle(
        f"{literal(record(result).model['name'])}: data (points) and predictions (bands)"
    )
    return figure


def _draw(
    axis: Axes, panel: _Panel, trials: pd.DataFrame, responses: pd.DataFrame, levels: list[str]
) -> None:
    task = TASKS[panel.task]
    if task.located:
        responses = responses.sub(trials[f"s_{task.located}"], axis=0)
    alone = panel.task in UNISENSORY
    x = trials[f"s_{task.located}"] if alone else trials["s_A"] - trials["s_V"]
    bins = x if x.nunique() <= _BINS + 2 else pd.cut(x, _BINS, labels=False)
    for level, own in trials.groupby(trials["reliability"].fillna("")):
        keys = [bins[own.index], own["participant"]]
        cells = responses.loc[own.index].groupby(keys).agg(panel.statistic).groupby(level=0).mean()
        centres = x[own.index].groupby(keys[0]).mean()
        colour = f"C{levels.index(str(level))}" if level else "0.25"
        low, high = cells.iloc[:, 1:].quantile([0.025, 0.975], axis=1).to_numpy()
        axis.fill_between(centres, low, high, color=colour, alpha=0.25, lw=0)
        axis.plot(centres, cells[0], "o", color=colour, ms=4, label=literal(level))
    xlabel = "Stimulus location (°)" if alone else "Sound minus light (°)"
    axis.set(xlabel=xlabel, ylabel=panel.label)
    axis.set_title(f"{panel.task}: {task.description}", size="medium")

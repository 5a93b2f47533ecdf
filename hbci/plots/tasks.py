"""Data against predictions, in the layouts of Liu et al. (2026).

Points with error bars are data, and ribbons are the model: both the mean and SEM over
participants. For one `participant` they are points and lines. `trials` can be any table whose
participants and tasks the result has parameters for; by default it is the result's own.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from hbci.errors import InputError
from hbci.observer.grid import on_grid
from hbci.plots import binning
from hbci.plots.panels import grid, literal
from hbci.results.loading import Result, observer_in, record, trials_in
from hbci.trials.columns import has_five_tasks, reliability_levels
from hbci.trials.reading import TrialSource
from hbci.trials.tasks import BISENSORY, TASKS, UNISENSORY

type _Part = Callable[[SubFigure, pd.DataFrame, pd.DataFrame], None]

_JUDGEMENT_BINS, _BIAS_BINS = 9, 7
_DISPARITY = "Sound minus light (°)"


def unisensory(
    result: Result, participant: object = None, trials: TrialSource | None = None, draws: int = 30
) -> Figure:
    """Response distributions, bias and SD in UV and UA (their Figures 2, 5, 8 and 10)."""
    return _figure([(UNISENSORY, _alone, 11)], result, participant, trials, draws)


def bisensory(
    result: Result, participant: object = None, trials: TrialSource | None = None, draws: int = 30
) -> Figure:
    """Judgements in BC, and biases in BV and BA, against disparity (their Figures 6 and 11)."""
    parts = [(BISENSORY[:1], _judgements, 5.5), (BISENSORY[1:], _biases, 8)]
    return _figure(parts, result, participant, trials, draws)


def all_tasks(
    result: Result, participant: object = None, trials: TrialSource | None = None, draws: int = 30
) -> Figure:
    """Every task side by side, without the distributions (their Figure 12)."""
    parts = [
        (UNISENSORY, _moments, 5.5),
        (BISENSORY[:1], _judgements, 5),
        (BISENSORY[1:], _biases, 7),
    ]
    return _figure(parts, result, participant, trials, draws)


def has_papers_layout(result: Result) -> bool:
    return has_five_tasks(trials_in(result)) and on_grid(observer_in(result)).in_degrees


def _figure(
    parts: list[Any], result: Result, participant: object, trials: TrialSource | None, draws: int
) -> Figure:
    if not has_papers_layout(result):
        raise InputError("That figure is for the tasks UV to BA in degrees. Use `predictions`.")
    table, responses = binning.observed_and_simulated(result, trials, participant, draws, 0)
    shown: list[tuple[pd.DataFrame, _Part, float]] = [
        (own, draw, width)
        for tasks, draw, width in parts
        if len(own := table[table["task"].isin(tasks)])
    ]
    if not shown:
        raise InputError(f"There are no {', '.join(t for part in parts for t in part[0])} trials.")
    rows = max(len(_levels(own)) for own, _, _ in shown)
    widths = [width for *_, width in shown]
    figure = Figure(figsize=(sum(widths), 2.2 * rows + 0.8), layout="constrained")
    places = figure.subfigures(1, len(shown), squeeze=False, width_ratios=widths)[0]
    for place, (own, draw, _) in zip(places, shown, strict=True):
        draw(place, own, responses)
    who = "" if participant is None else f", participant {participant}"
    figure.suptitle(literal(f"{record(result).model['name']}{who}: data (points) and model"))
    return figure


def _levels(trials: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The trials of each row of panels."""
    heard = trials["task"] == "UA"
    rows = {
        f"{k} reliability": trials[trials["reliability"] == k] for k in reliability_levels(trials)
    }
    rows = (rows or {"vision": trials[~heard]}) | {"sound": trials[heard]}
    return {literal(label): own for label, own in rows.items() if len(own)}


def _draw(axis: Axes, table: pd.DataFrame, colour: Any, label: str | None = None) -> None:
    data, model, x = table["data"], table["model"], table.index
    spread = model["sem"].fillna(0)
    axis.fill_between(
        x, model["mean"] - spread, model["mean"] + spread, color=colour, alpha=0.3, lw=0
    )
    axis.plot(x, model["mean"], color=colour, lw=1)
    axis.errorbar(x, data["mean"], data["sem"], fmt="o", ms=2.5, lw=1, color=colour, label=label)


def _alone(place: SubFigure, trials: pd.DataFrame, responses: pd.DataFrame) -> None:
    left, right = place.subfigures(1, 2, squeeze=False, width_ratios=[1, 1.1])[0]
    rows = _levels(trials)
    for (axis,), (label, own) in zip(
        grid(left, len(rows), 1, sharex=True), rows.items(), strict=True
    ):
        bins = binning.stimulus_bins(own["s_V"].fillna(own["s_A"]).to_numpy())
        for n, cell in own.groupby(bins.member):
            shares = binning.response_shares(cell["participant"], responses.loc[cell.index])
            colour = colormaps["turbo"]((n + 0.5) / len(bins.centres))
            _draw(axis, shares, colour, f"{bins.centres[n]:.0f}°")
        axis.set(ylabel="Share of responses", ylim=(0, None))
        axis.set_title(label, size="medium")
        axis.legend(fontsize="xx-small", frameon=False, loc="upper left", labelspacing=0.2)
    reach = np.nanmax(trials[["s_V", "s_A"]].abs()) + 15
    axis.set(xlabel="Response (°)", xlim=(-reach, reach))
    _moments(right, trials, responses)


def _moments(place: SubFigure, trials: pd.DataFrame, responses: pd.DataFrame) -> None:
    rows = _levels(trials)
    axes = grid(place, len(rows), 2, sharex=True, sharey="col")
    for (bias, spread), (label, own) in zip(axes, rows.items(), strict=True):
        stimulus, people = own["s_V"].fillna(own["s_A"]), own["participant"]
        bins, reports = binning.stimulus_bins(stimulus.to_numpy()), responses.loc[own.index]
        _draw(bias, binning.over_participants(people, reports.sub(stimulus, axis=0), bins), "0.15")
        _draw(spread, binning.over_participants(people, reports, bins, "std"), "0.15")
        bias.axhline(0, color="0.7", lw=0.6)
        for axis, name in (bias, "Bias (°)"), (spread, "SD of responses (°)"):
            axis.set_ylabel(name)
            axis.set_title(label, size="medium")
    spread.set_ylim(bottom=0)
    for axis in axes[-1]:
        axis.set_xlabel("Stimulus (°)")


def _stratified(
    place: SubFigure, trials: pd.DataFrame, strata: list[str], ylabel: str
) -> list[Any]:
    """Each panel, with its trials and the number of its stratum."""
    rows, cells = _levels(trials), []
    axes = grid(place, len(rows), len(strata), sharex=True, sharey=True)
    for row, (label, own) in zip(axes, rows.items(), strict=True):
        row[0].set_ylabel(ylabel)
        for n, (axis, stratum) in enumerate(zip(row, strata, strict=True)):
            axis.set_title(f"{label}, {stratum}", size="medium")
            cells.append((axis, own, n))
    for axis in axes[-1]:
        axis.set_xlabel(_DISPARITY)
    return cells


def _judgements(place: SubFigure, trials: pd.DataFrame, responses: pd.DataFrame) -> None:
    eccentricity, disparity = (trials["s_A"] + trials["s_V"]).abs(), trials["s_A"] - trials["s_V"]
    stratum = eccentricity > eccentricity.median()
    for axis, own, n in _stratified(place, trials, ["centre", "periphery"], 'Proportion "same"'):
        if len(cell := own[stratum[own.index] == n]):
            x = disparity[cell.index].to_numpy()
            bins = binning.quantile_bins(x, x, _JUDGEMENT_BINS)
            table = binning.over_participants(cell["participant"], responses.loc[cell.index], bins)
            _draw(axis, table, "0.15")
        axis.set_ylim(-0.02, 1.02)


def _biases(place: SubFigure, trials: pd.DataFrame, responses: pd.DataFrame) -> None:
    total, disparity = trials["s_A"] + trials["s_V"], trials["s_A"] - trials["s_V"]
    low, high = (total.groupby(trials["task"]).transform("quantile", q) for q in (0.25, 0.75))
    stratum = (total >= low).astype(int) + (total > high)
    cells = _stratified(place, trials, ["left", "centre", "right"], "Bias (°)")
    for axis, own, n in cells:
        axis.axhline(0, color="0.7", lw=0.6)
        for task, cell in own[stratum[own.index] == n].groupby("task"):
            population = disparity[trials["task"] == task].to_numpy()
            bins = binning.quantile_bins(disparity[cell.index].to_numpy(), population, _BIAS_BINS)
            errors = responses.loc[cell.index].sub(cell[f"s_{TASKS[task].located}"], axis=0)
            table = binning.over_participants(cell["participant"], errors, bins)
            _draw(axis, table, "C0" if task == "BV" else "C2", task)
    next(axis for axis, *_ in cells if axis.containers).legend(frameon=False, fontsize="small")

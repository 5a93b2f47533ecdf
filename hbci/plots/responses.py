"""Data against a model's predictions, task by task."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hbci.evaluation.joint import reporting_observer
from hbci.plots.binning import observed_and_simulated, stimulus_bins
from hbci.plots.panels import literal, panels
from hbci.plots.views import View, views
from hbci.results.loading import Result, observer_in
from hbci.trials.reading import TrialSource
from hbci.trials.tasks import ORDERED_LEVELS

_FEW_VALUES, _MOST_PANELS, _MOST_LABELS = 25, 24, 9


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
    return _figure(result, table, views(observer_in(result), table, responses))


def bias(result: Result, participant: object = None, draws: int = 60, seed: int = 0) -> Figure:
    """Figure 4 of Shams & Beierholm: how far a report is drawn to another sense's stimulus.

    Bias is the report's deviation towards that stimulus, divided by the discrepancy.
    """
    observer, shown = reporting_observer(result), []
    table, responses = observed_and_simulated(result, None, participant, draws, seed)
    for m in observer.modalities:
        for other in (k for k in observer.modalities if k != m):
            gap = table[f"s_{other}"] - table[f"s_{m}"]
            rows = observer.present(table, m) & observer.present(table, other) & (gap != 0)
            y = responses[f"response_{m}"].sub(table[f"s_{m}"], axis=0).div(gap, axis=0)[rows]
            # Positions that are evenly spaced on a screen are only nearly so in degrees.
            x = gap.abs().groupby((24 * gap.abs() / gap.abs().max()).round()).transform("mean")
            shown.append(View(f"Influence of {other} on {m}", "Discrepancy", "Bias", x, y.dropna()))
    return _figure(result, table, shown)


def _figure(result: Result, trials: pd.DataFrame, shown: list[View]) -> Figure:
    figure, axes = panels(max(1, len(shown[:_MOST_PANELS])), columns=4, size=3.4)
    labels = {label for view in shown if view.series is not None for label in view.series.unique()}
    order = [k for k in ORDERED_LEVELS if k in labels] + sorted(
        labels - set(ORDERED_LEVELS), key=_numeric
    )
    legends = []
    for axis, view in zip(axes, shown, strict=False):
        _draw(axis, view, trials["participant"], order)
        own = axis.get_legend_handles_labels()[1]
        if 1 < len(own) <= _MOST_LABELS and own not in legends:
            legends.append(own)
            axis.legend(frameon=False, fontsize="x-small")
    part = f", {_MOST_PANELS} of {len(shown)} panels" * (len(shown) > _MOST_PANELS)
    figure.suptitle(literal(f"{observer_in(result).name}: data (points), model (bands){part}"))
    return figure


def _numeric(label: str) -> tuple[float, str]:
    """Labels that end in a number sort by it, after the others."""
    return float(np.nan_to_num(pd.to_numeric(label.split(" ")[-1], "coerce"), nan=-1e300)), label


def _draw(axis: Axes, view: View, participant: pd.Series, order: list[str]) -> None:
    x = view.x[view.y.index]
    bins = pd.Series(stimulus_bins(x.to_numpy(), _FEW_VALUES).member, x.index)
    series = pd.Series("", x.index) if view.series is None else view.series[x.index]
    present = [label for label in order or [""] if (series == label).any()]
    for label in present:
        rows = x.index[series == label]
        keys = [bins[rows], participant[rows]]
        cells = (
            view.y.loc[rows].astype(float).groupby(keys).agg(view.statistic).groupby(level=0).mean()
        )
        centres = x[rows].groupby(keys[0]).mean()
        number = ORDERED_LEVELS.index(label) if label in ORDERED_LEVELS else present.index(label)
        colour = f"C{number}" if label else "0.25"
        low, high = cells.iloc[:, 1:].quantile([0.025, 0.975], axis=1).to_numpy()
        axis.fill_between(centres, low, high, color=colour, alpha=0.25, lw=0)
        axis.plot(centres, cells[0], "o", color=colour, ms=4, label=literal(label))
    axis.set(xlabel=literal(view.xlabel), ylabel=view.ylabel)
    axis.set_title(literal(view.title), size="medium")

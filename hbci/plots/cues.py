"""The figures of Prsa et al. (2012) and of Brown & Feldman."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from hbci.evaluation.oddity import contours, oddity_thresholds
from hbci.evaluation.speech import PAPERS_GAINS, speech_errors
from hbci.plots.panels import literal, panels
from hbci.trials.reading import TrialSource


def optimality(table: pd.DataFrame) -> Figure:
    """The table of `hbci.optimality`: Figure 3 of Prsa et al. (2012)."""
    quantities = table.index.unique("quantity")
    figure, axes = panels(len(quantities), size=4)
    order = table.loc["threshold"].xs("predicted", level="source")["estimate"].sort_values().index
    for axis, quantity in zip(axes, quantities, strict=True):
        for shift, source in (-0.08, "measured"), (0.08, "predicted"):
            own = table.loc[quantity].xs(source, level="source").reindex(order)
            x = np.arange(len(own)) + shift
            (line,) = axis.plot(x, own["estimate"], "o", label=source)
            axis.vlines(x, own["low"], own["high"], color=line.get_color())
        axis.set_xticks(range(len(order)), map(literal, order))
        axis.set(xlabel="Reliability", ylabel=f"Bisensory {quantity}")
    axes[0].legend(frameon=False)
    return figure


def metamers(trials: TrialSource) -> Figure:
    """Oddity thresholds in cue space, with the predicted contours (Prsa et al. 2012, Figure 6).

    Under mandatory fusion, changes inside the band cannot be told from no change.
    """
    table, angles = oddity_thresholds(trials), np.linspace(0, 2 * np.pi, 1441)
    single, pairs = table[~table["both"]], table[table["both"]]
    alone = single["threshold"].to_numpy()
    figure, (axis,) = panels(1, size=6)
    reach, (kept, fused) = 3.2 * alone.max(), contours(alone, angles)
    around = np.array([np.cos(angles), np.sin(angles)])
    axis.fill(
        *around * np.minimum(fused, 9 * reach), color="C2", alpha=0.15, label="Mandatory fusion"
    )
    axis.plot(*around * kept, color="C3", label="Single cues kept")
    for n, row in enumerate(pairs.itertuples()):
        for sign in -1, 1:
            along = sign * np.array([np.cos(row.angle), np.sin(row.angle)])
            axis.plot(*np.outer(along, [0, 2 * reach]), color="0.85", lw=0.6, zorder=0)
            # A triangle marks a threshold beyond the frame.
            shown, ends = (
                min(row.threshold, 0.97 * reach),
                row.threshold + np.array([-1, 1]) * min(row.se, reach),
            )
            axis.plot(*np.outer(along, ends.clip(0, 2 * reach)), color="C0")
            marker, label = "o" if shown == row.threshold else "^", "Measured" * (sign > n)
            axis.plot(*along * shown, marker, color="C0", label=label)
    first, second = (literal(f"Change in {name.removesuffix(' alone')}") for name in single.index)
    axis.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect=1, xlabel=first, ylabel=second)
    axis.legend(frameon=False, fontsize="small", loc="upper right")
    return figure


def speech_accuracy(gains: Sequence[float] = PAPERS_GAINS, **changes: float) -> Figure:
    """Figure 3 of Brown & Feldman, integrated exactly. Keywords change the paper's parameters."""
    figure, (axis,) = panels(1, size=5.5)
    for label, errors in speech_errors(gains, **changes).items():
        axis.plot(1 - errors, "o-", label=label)
    axis.set(xlabel="Auditory gain", ylabel="Proportion correct")
    axis.ticklabel_format(useOffset=False)
    axis.legend(frameon=False)
    return figure

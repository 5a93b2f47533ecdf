"""Figures that set models against each other."""

import numpy as np
import pandas as pd
from matplotlib.colors import SymLogNorm
from matplotlib.figure import Figure

from hbci.errors import choose
from hbci.evaluation.comparison import compare
from hbci.evaluation.scores import LOSS_SIGNS, Results
from hbci.plots.panels import grid, literal, panels
from hbci.results.recoveries import Recovery


def comparison(results: Results | pd.DataFrame, criterion: str | None = None) -> Figure:
    """How far each model falls behind the best, with 95% intervals over participants.

    These are Figures 7 and 9 of Liu et al. (2026). `criterion` is by default BIC for fits and LOO
    for posteriors. An open bar counts a lifted model's frozen shapes as parameters too.
    """
    table = compare(results)
    complete = [name for name in LOSS_SIGNS if name in table and table[name].notna().all()]
    default = "bic" if "bic" in complete else "elpd_loo"
    criterion = choose("criterion", criterion or default, complete)
    delta = f"delta_{criterion.removeprefix('elpd_')}"
    table = table.sort_values(delta)
    if f"{delta}_se" in table:
        errors = 1.96 * table[f"{delta}_se"]
    else:
        errors = abs(table[[f"{delta}_low", f"{delta}_high"]].T - table[delta])
    figure = Figure(figsize=(8, 0.35 * len(table) + 1.2), layout="constrained")
    axis, y = grid(figure, 1, 1)[0, 0], np.arange(len(table))
    axis.barh(y, table[delta], xerr=errors, color="0.65", tick_label=[*map(literal, table.index)])
    if (frozen := f"{criterion}_with_frozen") in table:
        extra = table[frozen] - table[criterion]
        axis.barh(y, extra, left=table[delta], fill=False, lw=0.8 * np.sign(extra.to_numpy()))
    axis.invert_yaxis()
    axis.set_xlabel(f"Loss in {criterion.removeprefix('elpd_').upper()} against the best model")
    return figure


def model_recovery(recovery: Recovery) -> Figure:
    """Each model's NLL, AIC and BIC minus the generator's (Figure 14 of Liu et al. 2026).

    Green is where the generator wins. There is one row of panels for each size of study.
    """
    tables = {name: recovery.differences(name) for name in ("nll", "aic", "bic")}
    sizes, names = tables["bic"].index.unique("size"), [*map(literal, tables["bic"].columns)]
    side, most = 0.62 * len(names) + 1, max(10, *(abs(t).max(axis=None) for t in tables.values()))
    figure = Figure(figsize=(3 * side + 2.5, (side + 0.2) * len(sizes) + 1.4), layout="constrained")
    axes = grid(figure, len(sizes), len(tables), sharex=True, sharey=True)
    norm = SymLogNorm(1, vmin=-most, vmax=most)
    for row, size in zip(axes, sizes, strict=True):
        for axis, (criterion, table) in zip(row, tables.items(), strict=True):
            image = axis.imshow(table.loc[size], "PiYG", norm)
            for (i, j), value in np.ndenumerate(table.loc[size].to_numpy()):
                colour = "white" if abs(norm(value) - 0.5) > 0.3 else "black"
                axis.text(j, i, round(value), ha="center", va="center", size="small", color=colour)
            axis.set_xticks(range(len(names)), names, rotation=35, ha="right", size="small")
            axis.set_yticks(range(len(names)), names, size="small")
            axis.set_title(f"{criterion.upper()}, {size:,} trials each", size="medium")
        row[0].set_ylabel("Generating model")
    figure.supxlabel("Fitted model")
    figure.colorbar(image, ax=axes, shrink=0.7, label="Fitted minus generating")
    return figure


def parameter_recovery(recovery: Recovery, generator: str | None = None) -> Figure:
    """Recovered against true values (Figure 15 of Liu et al. 2026), by default the last model's."""
    known = recovery.parameters["generator"].unique().tolist()
    generator = choose("generator", generator or next(reversed(known), None), known)
    own = recovery.parameters[recovery.parameters["generator"] == generator]
    figure, axes = panels(own["parameter"].nunique(), columns=5, size=2.7)
    for axis, (name, values) in zip(axes, own.groupby("parameter", sort=False), strict=True):
        for size, cell in values.groupby("size"):
            axis.plot(cell["true"], cell["recovered"], "o", ms=3.5, alpha=0.7, label=f"{size:,}")
        axis.axline((values["true"].iloc[0],) * 2, slope=1, color="0.6", lw=0.8)
        axis.set_title(literal(name), size="medium")
        axis.locator_params(nbins=4)
    if own["size"].nunique() > 1:
        axes[0].legend(title="Trials", frameon=False, fontsize="small")
    figure.suptitle(literal(generator))
    figure.supxlabel("True")
    figure.supylabel("Recovered")
    return figure

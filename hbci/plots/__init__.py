"""Figures of data, fits and posteriors. Each function returns a Matplotlib figure."""

from hbci.plots.checks import forest, predictive, prior_sensitivity, rank, trace
from hbci.plots.estimates import curves, shrinkage
from hbci.plots.responses import predictions

__all__ = [
    "curves",
    "forest",
    "predictions",
    "predictive",
    "prior_sensitivity",
    "rank",
    "shrinkage",
    "trace",
]

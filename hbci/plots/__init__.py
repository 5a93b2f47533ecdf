"""Figures of data, fits and posteriors. Each function returns a Matplotlib figure."""

from hbci.plots.checks import forest, predictive, prior_sensitivity, rank, trace
from hbci.plots.estimates import curves, families, shapes, shrinkage
from hbci.plots.rankings import comparison, model_recovery, parameter_recovery
from hbci.plots.responses import predictions
from hbci.plots.tasks import all_tasks, bisensory, unisensory

__all__ = [
    "all_tasks", "bisensory", "comparison", "curves", "families", "forest", "model_recovery",
    "parameter_recovery", "predictions", "predictive", "prior_sensitivity", "rank", "shapes",
    "shrinkage", "trace", "unisensory",
]  # fmt: skip

"""Figures of data, fits and posteriors. Each function returns a Matplotlib figure."""

from hbci.plots.checks import forest, predictive, prior_sensitivity, rank, trace
from hbci.plots.cues import metamers, optimality, speech_accuracy
from hbci.plots.estimates import curves, families, shapes, shrinkage
from hbci.plots.rankings import comparison, model_recovery, parameter_recovery
from hbci.plots.responses import bias, predictions
from hbci.plots.tasks import all_tasks, bisensory, unisensory

__all__ = [
    "all_tasks", "bias", "bisensory", "comparison", "curves", "families", "forest", "metamers",
    "model_recovery", "optimality", "parameter_recovery", "predictions", "predictive",
    "prior_sensitivity", "rank", "shapes", "shrinkage", "speech_accuracy", "trace", "unisensory",
]  # fmt: skip

"""Oddity thresholds as Prsa et al. (2012) measure them, and the contours that they predict."""

import numpy as np
import pandas as pd

from hbci.errors import InputError
from hbci.kernels.lanes import Floats
from hbci.model import Model
from hbci.paradigms.intervals import Oddity
from hbci.parallel import whole_number
from hbci.trials.reading import TrialSource

_CHANCE_OF_ERROR = 2 / 3
# Candidate thresholds, relative to the largest difference tested.
_CANDIDATES = np.geomspace(0.01, 20, 1500)


def oddity_thresholds(trials: TrialSource, resamples: int = 1000, seed: int = 0) -> pd.DataFrame:
    """Thresholds for each sense alone and each direction of cue space, pooled over participants.

    A threshold is the SD of a Gaussian, fitted by least squares to the proportion of errors
    against the odd interval's distance, with its peak at chance. `se` is from a bootstrap of the
    trials at each distance. `kept` and `fused` are the thresholds that the single cues predict
    with and without access to them. One past 20 times the largest distance is infinite.
    """
    model, table = Model("oddity").prepare(trials)
    observer, rng = model.observer, np.random.default_rng(seed)
    assert isinstance(observer, Oddity)
    observer.check(table)
    if any(len(observer.alphas(table, m)) > 1 for m in observer.modalities):
        raise InputError("Select the trials of one reliability level.")
    points = observer.directions(table).assign(
        wrong=table["response"] != observer.conditions(table)[:, 4]
    )
    rows, count = {}, whole_number("resamples", resamples, 20)
    for label, own in points.groupby("condition"):
        cells = own.groupby(own["distance"].round(9))["wrong"].agg(["mean", "size"])
        if cells.index.to_numpy().any():
            shares, sizes = cells["mean"].to_numpy(), cells["size"].to_numpy()
            drawn = rng.binomial(sizes, shares, (count, len(cells))) / sizes
            estimate, *others = _widths(cells.index.to_numpy(), np.vstack([shares, drawn]))
            low, high = np.quantile(others, [0.1587, 0.8413], method="nearest")
            se = (high - low) / 2 if high < np.inf else np.inf
            rows[label] = own["angle"].iloc[0], own["both"].iloc[0], estimate, se
    result = pd.DataFrame(rows.values(), list(rows), ["angle", "both", "threshold", "se"])
    alone = result["threshold"].reindex([f"{m} alone" for m in observer.modalities]).to_numpy()
    if not np.isfinite(alone).all():
        raise InputError("The contours need a finite threshold for each sense alone.")
    result["kept"], result["fused"] = contours(alone, result["angle"].to_numpy())
    result.loc[~result["both"], ["kept", "fused"]] = np.nan
    return result.sort_values(["both", "angle"]).rename_axis("condition")


def _widths(distances: Floats, shares: Floats) -> Floats:
    widths = abs(distances).max() * _CANDIDATES
    curves = _CHANCE_OF_ERROR * np.exp(-0.5 * (distances / widths[:, None]) ** 2)
    best = ((curves**2).sum(axis=1) - 2 * shares @ curves.T).argmin(axis=1)
    return np.where(best == len(widths) - 1, np.inf, widths[best])


def contours(alone: Floats, angles: Floats) -> tuple[Floats, Floats]:
    """Thresholds at `angles` from the first sense's axis: with the single cues, and fused only.

    These are the paper's equations 5 to 7, given each sense's threshold `alone`.
    """
    direction, precision = np.column_stack([np.cos(angles), np.sin(angles)]), alone**-2
    fused = abs(direction @ precision) / np.sqrt(precision.sum())
    with np.errstate(divide="ignore"):
        return 1 / np.maximum(fused, (abs(direction) / alone).max(axis=1)), 1 / fused.round(12)

"""Causal inference strategies: from the odds of a common cause to what the observer reports."""

from typing import NamedTuple

import numpy as np

from hbci.kernels.blobs import (
    GATED_ROWS,
    SOFT_ROWS,
    blur_tables,
    fill_blobs,
    fill_blobs_pullback,
)
from hbci.kernels.compilation import kernel
from hbci.kernels.lanes import (
    LOG_LIMIT,
    WIDTH,
    Floats,
    Integers,
    add_to,
    broadcast,
    clip,
    empty,
    load,
    logistic,
    maximum,
    store,
    total,
    where_above,
    zeros,
    zeros_like,
)
from hbci.kernels.layout import AVERAGING, MATCHING, SELECTION, SOUND, VISION, Settings
from hbci.kernels.thresholds import fill_gates, fill_gates_pullback, threshold, threshold_pullback

# Tables of estimates are VISION, SOUND and this. If only this is needed, it stands alone.
FUSED = 2
# Rows of `Reports.weights`, and the codes of the same/different responses.
SEPARATE, COMMON = range(2)


class Reports(NamedTuple):
    """What the observer would report at each pair of measurements."""

    blobs: Floats  # of location reports
    chances: Floats  # of "different" and "same"
    # Kept for the pullback.
    margin: Floats
    margin_moments: Floats
    weights: Floats
    estimates: Floats
    blob_moments: list[Floats]
    covariances: list[Floats]


@kernel
def branches(strategy: float, modality: int) -> Integers:
    """The tables of blobs that add up to a location report. Matching leaves one to `collapse`."""
    if strategy == MATCHING:
        return np.array([0])
    return np.array([modality]) if strategy == AVERAGING else np.array([modality, FUSED])


@kernel
def _chance_reported(weights: Floats, strategy: float) -> Floats:
    """Only matching weights its blobs."""
    return weights[COMMON, : weights.shape[1] * (strategy == MATCHING)]


@kernel
def reports(
    log_odds: Floats,
    fused: Floats,
    seen: Floats,
    heard: Floats,
    locates: bool,
    motor: float,
    reach: float,
    settings: Settings,
) -> Reports:
    """Apply the strategy to the fused mean and to each sense's own mean, `seen` and `heard`."""
    strategy, blur, floored = settings.strategy, settings.blur, settings.fixed_grid != 0
    cells, columns = len(log_odds), len(heard)
    tables = 0 if not locates else 1 if strategy == MATCHING else 2 if strategy == AVERAGING else 3
    last = 0 if locates and strategy == MATCHING else FUSED
    margin, estimates = empty(cells), empty((last + 1) * cells).reshape(-1, cells)
    weights, chances = empty(2 * cells).reshape(2, cells), empty(2 * cells).reshape(2, cells)
    for i in range(len(seen)):
        for j in range(0, columns, WIDTH):
            at = i * columns + j
            store(margin, at, clip(load(log_odds, at), LOG_LIMIT))
            common, separate = logistic(load(margin, at))
            for row, weight in (COMMON, common), (SEPARATE, separate):
                store(weights, row * cells + at, weight)
                if strategy == MATCHING:
                    store(chances, row * cells + at, weight)
            store(estimates, last * cells + at, load(fused, at))
            if not last:
                continue
            for row, own in (VISION, broadcast(seen[i])), (SOUND, load(heard, j)):
                averaged = common * load(fused, at) + separate * own
                store(estimates, row * cells + at, averaged if strategy == AVERAGING else own)

    if strategy == MATCHING:
        moments = np.empty((2, 0))
        blur_tables(chances, columns, blur)
    else:
        moments = threshold(margin, columns, blur, chances)

    fields = GATED_ROWS if strategy == SELECTION else SOFT_ROWS
    blobs = empty(tables * fields * cells).reshape(tables, fields, cells)
    weight, blob_moments, covariances = _chance_reported(weights, strategy), [], []
    for k in range(tables):
        blob_moments.append(
            fill_blobs(blobs[k], weight, estimates[k], columns, blur, motor, floored)
        )
        if strategy == SELECTION:
            sign = 1.0 if k == FUSED else -1.0
            covariances.append(
                fill_gates(blobs[k], margin, moments, sign, estimates[k], columns, blur, reach)
            )
    return Reports(blobs, chances, margin, moments, weights, estimates, blob_moments, covariances)


@kernel
def reports_pullback(
    made: Reports,
    d_blobs: Floats,
    d_chances: Floats,
    d_separate: Floats,
    d_estimates: Floats,
    alone: tuple[Floats, Floats],
    d_alone: tuple[Floats, Floats],
    motor: float,
    settings: Settings,
) -> tuple[Floats, Floats, float]:
    """The adjoints of the log odds, the fused mean and the motor SD. Adds to `d_alone`."""
    (seen, heard), (d_seen, d_heard) = alone, d_alone
    strategy, blur, floored = settings.strategy, settings.blur, settings.fixed_grid != 0
    blobs, chances, margin, moments, weights, estimates, blob_moments, covariances = made
    cells, columns = len(margin), len(heard)
    d_margin, d_moments = zeros(cells), zeros_like(moments)
    if strategy == MATCHING:
        blur_tables(d_chances, columns, blur)
    weight, d_weight, d_motor = _chance_reported(weights, strategy), d_chances[COMMON], 0.0
    for k in range(len(blobs)):
        if strategy == SELECTION:
            fill_gates_pullback(
                blobs[k], covariances[k], d_blobs[k], margin, moments, 1.0 if k == FUSED else -1.0,
                estimates[k], columns, blur, d_margin, d_moments, d_estimates[k],
            )  # fmt: skip
        d_motor += fill_blobs_pullback(
            blobs[k], blob_moments[k], d_blobs[k], weight, estimates[k], columns, blur, motor,
            floored, d_weight, d_estimates[k],
        )  # fmt: skip

    if strategy != MATCHING:
        threshold_pullback(margin, moments, chances, d_chances, d_moments, columns, blur, d_margin)

    d_fused, spread = d_estimates[-1], len(estimates) > 1
    for i in range(len(seen)):
        d_row = broadcast(0.0)
        for j in range(0, columns, WIDTH):
            at = i * columns + j
            common = load(weights, COMMON * cells + at)
            separate = load(weights, SEPARATE * cells + at)
            d_common = d_visual = d_auditory = broadcast(0.0)
            if strategy == MATCHING:
                d_common = load(d_weight, at) - load(d_chances, at) - load(d_separate, at)
            if spread:
                d_visual = load(d_estimates, VISION * cells + at)
                d_auditory = load(d_estimates, SOUND * cells + at)
            if strategy == AVERAGING:
                fused = load(estimates, FUSED * cells + at)
                d_common += d_visual * (fused - seen[i]) + d_auditory * (fused - load(heard, j))
                add_to(d_fused, at, (d_visual + d_auditory) * common)
                d_visual, d_auditory = d_visual * separate, d_auditory * separate
            d_row += d_visual
            add_to(d_heard, j, d_auditory)
            size = maximum(load(margin, at), 0.0 - load(margin, at))
            d_log_odds = load(d_margin, at) + d_common * common * separate
            store(d_margin, at, where_above(LOG_LIMIT, size, d_log_odds, 0.0))
        d_seen[i] += total(d_row)
    return d_margin, d_fused, d_motor

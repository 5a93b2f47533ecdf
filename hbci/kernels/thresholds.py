"""Hard decisions within a blob: the chance that a margin is positive, and gates on responses."""

from typing import NamedTuple

import numpy as np

from hbci.kernels.blobs import GATE, GATE_SLOPE, GATED_ROWS, LEAD, MEAN, PRECISION, blur_tables
from hbci.kernels.compilation import inlined, kernel
from hbci.kernels.lanes import (
    LOG_LIMIT,
    NEVER,
    WIDTH,
    Floats,
    Integers,
    Lanes,
    add_to,
    bounded_exp,
    chances_from,
    clip,
    empty,
    lanes_above,
    load,
    logistic,
    maximum,
    minimum,
    sqrt,
    store,
    where_above,
)
from hbci.kernels.tiles import Indices

# A gate this many SDs open lets all but 1e-9 through.
_OPEN = 5.5


class Gates(NamedTuple):
    """The gates of the tiles that one trial visits."""

    passing: Floats  # the share that each tile lets through; empty if the blobs have no gates
    ajar: Indices  # the tiles that are not wide open
    slope: Floats  # of their shares
    odds: Floats


@inlined
def _gate_logit(y: Lanes) -> tuple[Lanes, Lanes]:
    """The logit of Φ(y), and its slope. This gives Φ to 2e-4 (Bowling et al. 2009).

    It only shapes a threshold within one blob, so its error hardly reaches the likelihood.
    """
    return y * (1.5976 + 0.07056 * y * y), 1.5976 + 3 * 0.07056 * y * y


@inlined
def _margin_variance(moments: Floats, at: int, explained: Lanes) -> Lanes:
    """Less a part that is `explained`. Positive even without blur."""
    mean, square = load(moments, at), load(moments, moments.shape[1] + at)
    return maximum(square - mean * mean - explained, 1e-12 * square + 1e-60)


@kernel
def threshold(margin: Floats, columns: int, blur: float, chances: Floats) -> Floats:
    """Fill in each blob's chances of a negative and of a positive margin; return its moments."""
    cells = len(margin)
    moments = empty(2 * cells).reshape(2, cells)
    for at in range(0, cells, WIDTH):
        store(moments, at, load(margin, at))
        store(moments, cells + at, load(margin, at) * load(margin, at))
    blur_tables(moments, columns, blur)
    for at in range(0, cells, WIDTH):
        scale = 1.0 / sqrt(_margin_variance(moments, at, 0.0))
        passed, failed = logistic(_gate_logit(load(moments, at) * scale)[0])
        store(chances, at, failed)
        store(chances, cells + at, passed)
    return moments


@kernel
def threshold_pullback(
    margin: Floats,
    moments: Floats,
    chances: Floats,
    d_chances: Floats,
    d_moments: Floats,
    columns: int,
    blur: float,
    d_margin: Floats,
) -> None:
    """`d_moments` holds any other adjoint of the moments, and is used up."""
    cells = len(margin)
    for at in range(0, cells, WIDTH):
        centre, scale = load(moments, at), 1.0 / sqrt(_margin_variance(moments, at, 0.0))
        d_passed = load(d_chances, cells + at) - load(d_chances, at)
        both = load(chances, cells + at) * load(chances, at)
        d_centre = d_passed * both * _gate_logit(centre * scale)[1] * scale
        d_variance = -0.5 * d_centre * centre * scale * scale
        add_to(d_moments, at, d_centre - 2.0 * centre * d_variance)
        add_to(d_moments, cells + at, d_variance)
    blur_tables(d_moments, columns, blur)
    for at in range(0, cells, WIDTH):
        d_square = load(d_moments, cells + at)
        add_to(d_margin, at, load(d_moments, at) + 2.0 * load(margin, at) * d_square)


@kernel
def fill_gates(
    blobs: Floats,
    margin: Floats,
    moments: Floats,
    sign: float,
    estimate: Floats,
    columns: int,
    blur: float,
    reach: float,
) -> Floats:
    """Let an estimate through only where `sign * margin` is positive; return their covariance.

    Within a blob the margin and the estimate are jointly Gaussian, so the response tells which
    side of the threshold it came from. That keeps edges sharper than the grid.
    """
    cells = len(margin)
    covariance = empty(1 * cells).reshape(1, cells)
    for at in range(0, cells, WIDTH):
        store(covariance, at, load(margin, at) * load(estimate, at))
    blur_tables(covariance, columns, blur)
    for at in range(0, cells, WIDTH):
        centre = load(moments, at)
        shared = load(covariance, at) - centre * load(blobs, MEAN * cells + at)
        slope = shared * load(blobs, PRECISION * cells + at)
        scale = sign / sqrt(_margin_variance(moments, at, shared * slope))
        store(covariance, at, shared)
        store(blobs, GATE * cells + at, centre * scale)
        store(blobs, GATE_SLOPE * cells + at, slope * scale)
        # Blobs wholly on the wrong side need never be visited.
        wrong, lead = minimum(sign * centre, 0.0), load(blobs, LEAD * cells + at)
        limit = reach * reach * _margin_variance(moments, at, 0.0)
        store(blobs, LEAD * cells + at, where_above(limit, wrong * wrong, lead, NEVER))
    return covariance


@kernel
def fill_gates_pullback(
    blobs: Floats,
    covariance: Floats,
    d_blobs: Floats,
    margin: Floats,
    moments: Floats,
    sign: float,
    estimate: Floats,
    columns: int,
    blur: float,
    d_margin: Floats,
    d_moments: Floats,
    d_estimate: Floats,
) -> None:
    """Also adds to the blobs' own adjoint, so it precedes `fill_blobs_pullback`."""
    cells = len(margin)
    for at in range(0, cells, WIDTH):
        centre, shared = load(moments, at), load(covariance, at)
        mean, precision = load(blobs, MEAN * cells + at), load(blobs, PRECISION * cells + at)
        slope = shared * precision
        scale = sign / sqrt(_margin_variance(moments, at, shared * slope))
        d_gate = load(d_blobs, GATE * cells + at) * scale
        d_slope = load(d_blobs, GATE_SLOPE * cells + at) * scale
        d_variance = -0.5 * (d_gate * centre + d_slope * slope) * scale * scale
        d_shared = d_slope * precision - 2.0 * slope * d_variance
        add_to(d_moments, at, d_gate - 2.0 * centre * d_variance - d_shared * mean)
        add_to(d_moments, cells + at, d_variance)
        add_to(d_blobs, MEAN * cells + at, 0.0 - d_shared * centre)
        add_to(d_blobs, PRECISION * cells + at, shared * (d_slope - shared * d_variance))
        store(covariance, at, d_shared)
    blur_tables(covariance, columns, blur)
    for at in range(0, cells, WIDTH):
        add_to(d_margin, at, load(covariance, at) * load(estimate, at))
        add_to(d_estimate, at, load(covariance, at) * load(margin, at))


@kernel
def new_gates(tiles: int) -> Gates:
    room = empty(3 * tiles * WIDTH).reshape(3, tiles * WIDTH)
    return Gates(room[0], np.empty(tiles, np.int32), room[1], room[2])


@inlined
def pass_gates(
    gates: Gates, blobs: Floats, listed: Indices, tiles: int, response: float, found: Integers
) -> int:
    """Fill in `gates` for the first `tiles` of `listed`, and return how many are ajar."""
    passing, ajar, slope, odds = gates
    for n in range(tiles):
        at = listed[n] * GATED_ROWS * WIDTH
        error = response - load(blobs, at + MEAN * WIDTH)
        opening = load(blobs, at + GATE * WIDTH) + error * load(blobs, at + GATE_SLOPE * WIDTH)
        store(passing, n * WIDTH, 1.0)
        store(slope, n * WIDTH, opening)
        found[n] = lanes_above(_OPEN, opening) != 0
    count = 0
    for n in range(tiles):
        closing = found[n]
        ajar[np.uint64(count)] = n
        count += closing
    for k in range(count):
        logit, rise = _gate_logit(load(slope, ajar[k] * WIDTH))
        store(odds, k * WIDTH, clip(logit, LOG_LIMIT))
        store(slope, k * WIDTH, rise)
    for at in range(0, count * WIDTH, WIDTH):
        store(odds, at, bounded_exp(load(odds, at)))
    for k in range(count):
        passed, failed = chances_from(load(odds, k * WIDTH))
        store(passing, ajar[k] * WIDTH, passed)
        store(slope, k * WIDTH, passed * failed * load(slope, k * WIDTH))
    return count

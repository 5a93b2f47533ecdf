"""The distribution of responses that each node of the measurement grid stands for.

Motor noise is far narrower than sensory noise, so the measurements that explain a response form
a thin ridge, which a coarse grid would miss. Each node is therefore spread into a Gaussian blob
about one spacing wide, and the estimates within it are summarised by their mass, mean and
variance. `measurement_weights` takes the same spread out of the stimuli, which leaves an error
of fourth order in the spacing. Without blur, this is ordinary quadrature.
"""

import math

from hbci.kernels.compilation import inlined, kernel
from hbci.kernels.lanes import (
    NEVER,
    WIDTH,
    Floats,
    Lanes,
    add_to,
    broadcast,
    empty,
    load,
    logistic,
    maximum,
    permutation,
    sqrt,
    store,
    take_logs,
    total,
    where_above,
)

# Rows of a table of blobs. A response r has density exp(LEAD - PRECISION * (r - MEAN)² / 2),
# and under a hard decision also the factor Φ(GATE + GATE_SLOPE * (r - MEAN)).
LEAD, MEAN, PRECISION, GATE, GATE_SLOPE = range(5)
SOFT_ROWS, GATED_ROWS = 3, 5

_from_left, _from_right = (permutation([*range(n, n + WIDTH)]) for n in (WIDTH - 1, 1))


@kernel
def blur_tables(tables: Floats, columns: int, blur: float) -> None:
    """Blur each flat table in place. The operation is its own adjoint.

    With a variance of 1/3, the three taps also have a Gaussian's fourth moment. Cells on a border
    come out wrong but finite; no stimulus reaches them.
    """
    if blur == 0:
        return
    near, centre = blur / 2, 1 - blur
    cells = tables.shape[1]
    above = empty(columns)  # the previous row, as it was
    for start in range(0, tables.size, max(cells, 1)):
        for row in range(start, start + cells, columns):
            inner = start < row < start + cells - columns
            before = here = broadcast(0.0)
            for j in range(0, columns + WIDTH, WIDTH):
                after = load(tables, row + j) if j < columns else broadcast(0.0)
                if j < columns < cells:
                    sides = load(above, j) + load(tables, row + j + columns * inner)
                    store(above, j, after)
                    after = centre * after + near * sides if inner else after
                if j:
                    sides = _from_left(before, here) + _from_right(here, after)
                    store(tables, row + j - WIDTH, centre * here + near * sides)
                before, here = here, after


@inlined
def _motor_variance(estimate: Lanes, motor: float, floored: bool) -> Lanes:
    if not floored:
        return broadcast(motor * motor)
    size = maximum(estimate, 0.0 - estimate)
    sd = maximum(where_above(size, 15.0, 0.5, where_above(size, 5.0, 0.25, 0.1)), motor)
    return sd * sd


@kernel
def fill_blobs(
    blobs: Floats,
    weight: Floats,
    estimate: Floats,
    columns: int,
    blur: float,
    motor: float,
    floored: bool,
) -> Floats:
    """Summarise an estimate that is reported with probability `weight`; return blurred moments.

    `floored` raises the motor SD to the local spacing of the published grid.
    """
    cells = len(estimate)
    moments = empty(3 * cells).reshape(3, cells)
    for at in range(0, cells, WIDTH):
        mass, value = load(weight, at), load(estimate, at)
        store(moments, at, mass)
        store(moments, cells + at, mass * value)
        store(moments, 2 * cells + at, mass * value * value)
    blur_tables(moments, columns, blur)
    for at in range(0, cells, WIDTH):
        mass = load(moments, at)
        inverse = 1.0 / mass
        mean, square = load(moments, cells + at) * inverse, load(moments, 2 * cells + at) * inverse
        spread = maximum(square - mean * mean, 0.0)
        precision = 1.0 / (spread + _motor_variance(mean, motor, floored))
        store(blobs, LEAD * cells + at, mass * sqrt(precision * (0.5 / math.pi)))
        store(blobs, MEAN * cells + at, mean)
        store(blobs, PRECISION * cells + at, precision)
        store(moments, at, inverse)
        store(moments, 2 * cells + at, square)
    take_logs(blobs, LEAD * cells, (LEAD + 1) * cells)
    return moments


@kernel
def fill_blobs_pullback(
    blobs: Floats,
    moments: Floats,
    d_blobs: Floats,
    weight: Floats,
    estimate: Floats,
    columns: int,
    blur: float,
    motor: float,
    floored: bool,
    d_weight: Floats,
    d_estimate: Floats,
) -> float:
    """Returns the adjoint of the motor SD. `moments` is used up."""
    cells = len(estimate)
    d_motor = broadcast(0.0)
    for at in range(0, cells, WIDTH):
        inverse, square = load(moments, at), load(moments, 2 * cells + at)
        mean, precision = load(blobs, MEAN * cells + at), load(blobs, PRECISION * cells + at)
        d_lead = load(d_blobs, LEAD * cells + at)
        d_variance = precision * (-0.5 * d_lead - precision * load(d_blobs, PRECISION * cells + at))
        d_mean = load(d_blobs, MEAN * cells + at) - 2.0 * mean * d_variance
        d_motor += where_above(_motor_variance(mean, motor, floored), motor**2, 0.0, d_variance)
        store(moments, at, (d_lead - d_mean * mean - d_variance * square) * inverse)
        store(moments, cells + at, d_mean * inverse)
        store(moments, 2 * cells + at, d_variance * inverse)
    blur_tables(moments, columns, blur)
    for at in range(0, cells, WIDTH):
        value, d_first = load(estimate, at), load(moments, cells + at)
        d_second = load(moments, 2 * cells + at) * value
        add_to(d_weight, at, load(moments, at) + (d_first + d_second) * value)
        add_to(d_estimate, at, load(weight, at) * (d_first + 2.0 * d_second))
    return float(2 * motor * total(d_motor))


@kernel
def adjoints_from_tallies(blobs: Floats, d_blobs: Floats) -> float:
    """Finish the blobs' adjoints in place. Returns that of the centre, which moves every mean.

    Trials only add up their terms' adjoints times 1, r and r², for a response r, and their gates'
    adjoints times 1 and r. That spares each of them from reading the blobs again.
    """
    tables, fields, cells = d_blobs.shape
    d_centre = broadcast(0.0)
    for table in range(tables):
        for at in range(table * fields * cells, (table * fields + 1) * cells, WIDTH):
            mean, first = load(blobs, at + MEAN * cells), load(d_blobs, at + MEAN * cells)
            pull = first - mean * load(d_blobs, at)
            squares = load(d_blobs, at + PRECISION * cells) - mean * (first + pull)
            d_mean = pull * load(blobs, at + PRECISION * cells)
            if fields == GATED_ROWS:
                d_gate = load(d_blobs, at + GATE * cells)
                d_mean -= d_gate * load(blobs, at + GATE_SLOPE * cells)
                add_to(d_blobs, at + GATE_SLOPE * cells, 0.0 - d_gate * mean)
            store(d_blobs, at + MEAN * cells, d_mean)
            store(d_blobs, at + PRECISION * cells, -0.5 * squares)
            d_centre += d_mean
    return float(total(d_centre))


@inlined
def gate(y: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Φ(y) to 2e-4 (Bowling et al. 2009), its complement, and the slope of its logit.

    It only shapes a threshold within one blob, so its error hardly reaches the likelihood.
    """
    passed, failed = logistic(y * (1.5976 + 0.07056 * y * y))
    return passed, failed, 1.5976 + 3 * 0.07056 * y * y


@inlined
def inverse_margin_sd(moments: Floats, at: int, explained: Lanes) -> Lanes:
    """1 / SD of the margin, less a variance that is `explained`. Finite even without blur."""
    mean, square = load(moments, at), load(moments, moments.shape[1] + at)
    return 1.0 / sqrt(maximum(square - mean * mean - explained, 1e-12 * square + 1e-60))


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
        scale = inverse_margin_sd(moments, at, broadcast(0.0))
        passed, failed, _ = gate(load(moments, at) * scale)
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
        centre, scale = load(moments, at), inverse_margin_sd(moments, at, broadcast(0.0))
        d_passed = load(d_chances, cells + at) - load(d_chances, at)
        both = load(chances, cells + at) * load(chances, at)
        d_centre = d_passed * both * gate(centre * scale)[2] * scale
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
        scale = sign * inverse_margin_sd(moments, at, shared * slope)
        store(covariance, at, shared)
        store(blobs, GATE * cells + at, centre * scale)
        store(blobs, GATE_SLOPE * cells + at, slope * scale)
        # Blobs wholly on the wrong side need never be visited.
        opening = sign * centre * inverse_margin_sd(moments, at, broadcast(0.0))
        lead = load(blobs, LEAD * cells + at)
        store(blobs, LEAD * cells + at, where_above(opening, -reach, lead, NEVER))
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
        scale = sign * inverse_margin_sd(moments, at, shared * slope)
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

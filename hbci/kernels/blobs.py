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
    WIDTH,
    Floats,
    Lanes,
    add_to,
    broadcast,
    empty,
    load,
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

    The moments are the first, the second and, unless an empty `weight` says that the estimate is
    always reported, the mass. `floored` raises the motor SD to the published grid's spacing.
    """
    cells, weighted = len(estimate), len(weight) > 0
    moments = empty((2 + weighted) * cells).reshape(2 + weighted, cells)
    for at in range(0, cells, WIDTH):
        first = value = load(estimate, at)
        if weighted:
            first *= load(weight, at)
            store(moments, 2 * cells + at, load(weight, at))
        store(moments, at, first)
        store(moments, cells + at, first * value)
    blur_tables(moments, columns, blur)
    for at in range(0, cells, WIDTH):
        mean, square, mass = load(moments, at), load(moments, cells + at), broadcast(1.0)
        if weighted:
            mass = load(moments, 2 * cells + at)
            inverse = 1.0 / mass
            mean, square = mean * inverse, square * inverse
            store(moments, cells + at, square)
            store(moments, 2 * cells + at, inverse)
        spread = maximum(square - mean * mean, 0.0)
        precision = 1.0 / (spread + _motor_variance(mean, motor, floored))
        squared = precision * (0.5 / math.pi)
        store(blobs, LEAD * cells + at, mass * sqrt(squared) if weighted else squared)
        store(blobs, MEAN * cells + at, mean)
        store(blobs, PRECISION * cells + at, precision)
    take_logs(blobs, LEAD * cells, (LEAD + 1) * cells, 1.0 if weighted else 0.5)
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
    cells, weighted = len(estimate), len(weight) > 0
    d_motor = broadcast(0.0)
    for at in range(0, cells, WIDTH):
        mean, precision = load(blobs, MEAN * cells + at), load(blobs, PRECISION * cells + at)
        d_lead = load(d_blobs, LEAD * cells + at)
        d_variance = precision * (-0.5 * d_lead - precision * load(d_blobs, PRECISION * cells + at))
        d_mean = load(d_blobs, MEAN * cells + at) - 2.0 * mean * d_variance
        d_motor += where_above(_motor_variance(mean, motor, floored), motor**2, 0.0, d_variance)
        if weighted:
            square, inverse = load(moments, cells + at), load(moments, 2 * cells + at)
            store(moments, 2 * cells + at, (d_lead - d_mean * mean - d_variance * square) * inverse)
            d_mean, d_variance = d_mean * inverse, d_variance * inverse
        store(moments, at, d_mean)
        store(moments, cells + at, d_variance)
    blur_tables(moments, columns, blur)
    for at in range(0, cells, WIDTH):
        value, d_first = load(estimate, at), load(moments, at)
        d_second = load(moments, cells + at) * value
        d_value = d_first + 2.0 * d_second
        if weighted:
            add_to(d_weight, at, load(moments, 2 * cells + at) + (d_first + d_second) * value)
            d_value *= load(weight, at)
        add_to(d_estimate, at, d_value)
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

"""Reports from one sense alone, with the other sense's measurement summed out.

Under probability matching, the estimate for separate causes depends on one measurement, and the
other only sets how often it is used. Summing that out once for each stimulus leaves a trial with
a line of blobs in place of a ridge through the table.
"""

from typing import NamedTuple

import numpy as np

from hbci.kernels.blobs import SOFT_ROWS, blur_tables, fill_blobs, fill_blobs_pullback
from hbci.kernels.compilation import kernel
from hbci.kernels.lanes import (
    WIDTH,
    Floats,
    Integers,
    add_to,
    empty,
    exp,
    load,
    padded,
    store,
    zeros,
    zeros_like,
)
from hbci.kernels.layout import VISION, Settings
from hbci.kernels.matrices import product, transposed
from hbci.kernels.responses import Lines, Weighted

_LEAST_MASS = 1e-290


class Collapsed(NamedTuple):
    lines: Lines
    # Kept for the pullback.
    weights: Floats  # (line, node of the other sense)
    blurred: Floats
    chance: Floats  # of separate causes, (other node, own node)
    mass: Floats
    estimate: Floats
    moments: Floats


@kernel
def collapse(
    separate: Floats,
    own: Floats,
    other: Weighted,
    trials: Integers,
    motor: float,
    settings: Settings,
) -> Collapsed:
    """One line for each stimulus of the `other` sense in `trials`; `own` are the estimates."""
    log_weight, offset, first, stop = other.weights
    line, count = np.full(len(first), -1), 0
    for stimulus in trials[:, other.modality]:
        if line[stimulus] < 0:
            line[stimulus], count = count, count + 1
    length, nodes = len(own), len(separate) // len(own)
    cells = padded(count) * length
    weights = zeros(padded(count) * nodes).reshape(1, padded(count) * nodes)
    for n in range(len(line)):
        for i in range(first[n], stop[n] if line[n] >= 0 else 0, WIDTH):
            store(weights, line[n] * nodes + i, exp(load(log_weight, offset[n] + i)))
    blurred = weights.copy()
    blur_tables(blurred, blurred.size, settings.blur)

    if count == 0:
        chance = np.empty((nodes, 0))
    elif other.modality == VISION:
        chance = separate.reshape(nodes, length)
    else:
        chance = transposed(separate.reshape(length, nodes))
    mass, estimate = product(blurred, False, chance).ravel(), empty(cells)
    for at in range(0, cells, WIDTH):
        store(mass, at, load(mass, at) + _LEAST_MASS)
        store(estimate, at, load(own, at % length))
    blobs = empty(SOFT_ROWS * cells).reshape(1, SOFT_ROWS, cells)
    floored = settings.fixed_grid != 0
    moments = fill_blobs(blobs[0], mass, estimate, cells, settings.blur, motor, floored)
    lines = Lines(blobs, zeros_like(blobs), line * length)
    return Collapsed(lines, weights, blurred, chance, mass, estimate, moments)


@kernel
def collapse_pullback(
    collapsed: Collapsed,
    other: Weighted,
    motor: float,
    settings: Settings,
    d_separate: Floats,
    d_own: Floats,
) -> float:
    """Also adds to the adjoint of `other`'s weights. Returns that of the motor SD."""
    lines, weights, blurred, chance, mass, estimate, moments = collapsed
    (nodes, length), cells = chance.shape, len(mass)
    if cells == 0:
        return 0.0
    d_mass, d_estimate = zeros(cells), zeros(cells)
    d_motor = fill_blobs_pullback(
        lines.blobs[0], moments, lines.d_blobs[0], mass, estimate, cells, settings.blur, motor,
        settings.fixed_grid != 0, d_mass, d_estimate,
    )  # fmt: skip
    for at in range(0, cells, WIDTH):
        add_to(d_own, at % length, load(d_estimate, at))

    d_lines = d_mass.reshape(cells // length, length)
    d_chance = product(blurred, True, d_lines)
    d_chance = d_chance if other.modality == VISION else transposed(d_chance)
    for at in range(0, len(d_separate), WIDTH):
        add_to(d_separate, at, load(d_chance, at))
    d_weights = product(d_lines, False, transposed(chance)).reshape(weights.shape)
    blur_tables(d_weights, d_weights.size, settings.blur)
    _, offset, first, stop = other.weights
    for n in range(len(first)):
        for i in range(first[n], stop[n] if lines.start[n] >= 0 else 0, WIDTH):
            at = lines.start[n] // length * nodes + i
            add_to(other.d_log_weight, offset[n] + i, load(d_weights, at) * load(weights, at))
    return d_motor

"""Reports from one sense alone, with the other sense's measurement summed out.

Under probability matching, the estimate for separate causes depends on one measurement, and the
other only sets how often it is used. Summing that out once for each stimulus leaves a trial with
a line of blobs in place of a ridge through the table.
"""

from typing import NamedTuple

import numpy as np

from hbci.kernels.blobs import LEAD, SOFT_ROWS, blur_tables, fill_blobs, fill_blobs_pullback
from hbci.kernels.compilation import kernel
from hbci.kernels.envelopes import Lines, lines_of
from hbci.kernels.lanes import (
    NEVER,
    WIDTH,
    Floats,
    Integers,
    add_to,
    broadcast,
    copied,
    empty,
    load,
    store,
    total,
    zeros,
)
from hbci.kernels.layout import VISION, Settings
from hbci.kernels.ledger import Ledger
from hbci.kernels.matrices import transposed
from hbci.kernels.measurements import Axis
from hbci.kernels.windows import answered, response_ranges

_LEAST_MASS = 1e-290


class Collapsed(NamedTuple):
    lines: Lines
    # Kept for the pullback.
    blurred: Floats  # the other sense's weights
    chance: Floats  # of separate causes, (other node, own node)
    mass: Floats
    estimate: Floats
    moments: Floats


@kernel
def collapse(
    separate: Floats,
    estimates: Floats,
    own: Axis,
    other: Axis,
    trials: Integers,
    ledger: Ledger,
    centre: float,
    motor: float,
    least: float,
    settings: Settings,
) -> Collapsed:
    """One line for each stimulus of the `other` sense in `trials`; `estimates` are `own`'s."""
    shift, top, bottom, _ = other.windows
    ranges = response_ranges(estimates, motor, least, settings)
    count, reached = len(top) if len(trials) else 0, own.windows
    windows = answered(ranges, reached, own.modality, other.modality, count, trials, ledger, centre)
    offset, first, stop, cells = windows
    length, nodes = len(estimates), len(separate) // len(estimates)
    blurred = copied(other.weight[: len(other.weight) * (cells > 0)])
    blur_tables(blurred.reshape(1, -1), len(blurred), settings.blur)
    if other.modality == VISION or cells == 0:
        chance = separate.reshape(nodes, length)
    else:
        chance = transposed(separate.reshape(length, nodes))

    mass, estimate = empty(cells), empty(cells)
    for n in range(len(offset)):
        for j in range(first[n], stop[n], WIDTH):
            a = b = c = d = broadcast(0.0)
            for i in range(top[n], bottom[n], 4):
                at, k = i * length + j, shift[n] + i
                a += blurred[np.uint64(k)] * load(chance, at)
                b += blurred[np.uint64(k + 1)] * load(chance, at + length)
                c += blurred[np.uint64(k + 2)] * load(chance, at + 2 * length)
                d += blurred[np.uint64(k + 3)] * load(chance, at + 3 * length)
            store(mass, offset[n] + j, (a + b) + (c + d) + _LEAST_MASS)
            store(estimate, offset[n] + j, load(estimates, j))
    blobs = empty(SOFT_ROWS * cells).reshape(1, SOFT_ROWS, cells)
    floored = settings.fixed_grid != 0
    moments = fill_blobs(blobs[0], mass, estimate, cells, settings.blur, motor, floored)
    for n in range(len(offset) if settings.blur else 0):
        # Blurring mixed each line's ends with the next line's. No trial needs them.
        if first[n] < stop[n]:
            blobs[0, LEAD, offset[n] + first[n]] = blobs[0, LEAD, offset[n] + stop[n] - 1] = NEVER
    lines = lines_of(blobs, windows, len(ledger.cotangent) > 0)
    return Collapsed(lines, blurred, chance, mass, estimate, moments)


@kernel
def collapse_pullback(
    collapsed: Collapsed,
    other: Axis,
    motor: float,
    settings: Settings,
    d_separate: Floats,
    d_estimates: Floats,
) -> float:
    """Also adds to the adjoint of `other`'s weights. Returns that of the motor SD."""
    lines, blurred, chance, mass, estimate, moments = collapsed
    (nodes, length), cells = chance.shape, len(mass)
    if cells == 0:
        return 0.0
    d_mass, d_estimate = zeros(cells), zeros(cells)
    d_motor = fill_blobs_pullback(
        lines.blobs[0], moments, lines.d_blobs[0], mass, estimate, cells, settings.blur, motor,
        settings.fixed_grid != 0, d_mass, d_estimate,
    )  # fmt: skip

    (shift, top, bottom, _), (offset, first, stop, _) = other.windows, lines.windows
    d_chance = d_separate if other.modality == VISION else zeros(chance.size)
    d_blurred = zeros(len(blurred))
    for n in range(len(offset)):
        start, left, right = offset[n], first[n], stop[n]
        for j in range(left, right, WIDTH):
            add_to(d_estimates, j, load(d_estimate, start + j))
        for i in range(top[n], bottom[n] if left < right else 0, 2):
            k, upper, lower = shift[n] + i, broadcast(0.0), broadcast(0.0)
            one, two = blurred[np.uint64(k)], blurred[np.uint64(k + 1)]
            for j in range(left, right, WIDTH):
                d_line, at = load(d_mass, start + j), i * length + j
                upper += d_line * load(chance, at)
                lower += d_line * load(chance, at + length)
                add_to(d_chance, at, one * d_line)
                add_to(d_chance, at + length, two * d_line)
            d_blurred[np.uint64(k)], d_blurred[np.uint64(k + 1)] = total(upper), total(lower)
    if other.modality != VISION:
        d_chance = transposed(d_chance.reshape(nodes, length)).ravel()
        for at in range(0, len(d_separate), WIDTH):
            add_to(d_separate, at, load(d_chance, at))
    blur_tables(d_blurred.reshape(1, -1), len(blurred), settings.blur)
    for at in range(0, len(blurred), WIDTH):
        add_to(other.d_log_weight, at, load(d_blurred, at) * load(other.weight, at))
    return d_motor

"""Model averaging with discrete reports, integrated along lines of equal conflict.

On each line, the places where an estimate passes from one option to the next are found once for
all trials. Between them the integral is a normal probability.
"""

import math
from typing import NamedTuple

import numpy as np

from hbci.closed_forms.causes import Causes, sharpness
from hbci.closed_forms.duals import (
    SIZE,
    Dual,
    constant,
    get,
    larger,
    logistic,
    put,
    smaller,
    sqrt,
    value,
)
from hbci.closed_forms.layout import ASKED, MU, OPTIONS, REACH, REFINEMENT, RESPONSE
from hbci.closed_forms.linear import measured, variance
from hbci.closed_forms.normal import FAR, density, mass
from hbci.kernels.compilation import inlined, kernel
from hbci.kernels.lanes import Floats, Integers

_MOST_LINES = 200_000
_SCAN, _MOST_ITERATIONS = 12, 40
# In SDs of the conflict. The integrand has kinks where the two senses' boundaries cross.
_SPACING = 0.1


class _Line(NamedTuple):
    """One sense's estimate along a line: `own + weight * (fused - own)`, each linear in u."""

    base: float
    along: float
    own: tuple[float, float]
    fused: tuple[float, float]


@inlined
def _estimate(line: _Line, u: float) -> tuple[float, float]:
    """With its slope."""
    weight = 1 / (1 + math.exp(min(-line.base - line.along * u * u, 600.0)))
    own = line.own[0] + line.own[1] * u
    gap = line.fused[0] + line.fused[1] * u - own
    slope = line.own[1] + weight * (line.fused[1] - line.own[1])
    return own + weight * gap, slope + weight * (1 - weight) * 2 * line.along * u * gap


@kernel
def _crossing(line: _Line, edge: float, short: float, past: float) -> tuple[float, float]:
    """Where the estimate is `edge`, given places where it is lower and higher; and its slope."""
    u, slope = 0.5 * (short + past), 1.0
    for _ in range(_MOST_ITERATIONS):
        estimate, slope = _estimate(line, u)
        short, past = (u, past) if estimate < edge else (short, u)
        moved = u - (estimate - edge) / slope
        if abs(moved - u) < 1e-5 * abs(past - short):
            return moved, slope
        u = moved if min(short, past) < moved < max(short, past) else 0.5 * (short + past)
    return u, slope


@kernel
def _segments(
    c: Causes,
    m: int,
    d: Dual,
    scan: tuple[float, float],
    mu: Dual,
    options: Floats,
    ends: Floats,
    chosen: Floats,
) -> int:
    """Cut a line where a sense's option changes: segment k ends at `ends[k + 1]`."""
    halves = 0.5 / c.standard[0], 0.5 / c.standard[1]
    own = c.alone[m] * halves[m] * d * (1 - 2 * m), c.alone[m] * halves[m]
    first, second = c.fused[0] * halves[0], c.fused[1] * halves[1]
    fused, base = ((first - second) * d, first + second), c.base - c.across * d * d
    line = _Line(
        value(base), value(c.along), (value(own[0]), value(own[1])),
        (value(fused[0]), value(fused[1])),
    )  # fmt: skip
    option, count, before = 0, 0, scan[0]
    put(ends, 0, constant(-FAR))
    for n in range(_SCAN + 1):
        here = scan[0] + (scan[1] - scan[0]) * n / _SCAN
        estimate = _estimate(line, here)[0] + value(mu)
        while True:
            rises = (
                option + 1 < len(options) and 2 * estimate > options[option] + options[option + 1]
            )
            if not rises and not (option and 2 * estimate < options[option - 1] + options[option]):
                break
            other = option + 1 if rises else option - 1
            if n:
                edge = 0.5 * (options[option] + options[other]) - mu
                short, past = (before, here) if rises else (here, before)
                u, slope = _crossing(line, value(edge), short, past)
                # One more Newton step carries the derivatives of the root.
                alone, weight = own[0] + own[1] * u, logistic(base + c.along * (u * u))
                miss = alone + weight * (fused[0] + fused[1] * u - alone) - edge
                chosen[count], count = options[option], count + 1
                put(ends, count, u - miss / (slope if abs(slope) > 1e-12 else 1e-12))
            option = other
        before = here
    chosen[count] = options[option]
    put(ends, count + 1, constant(FAR))
    return count + 1


@kernel
def averaged_chances(
    p: Floats, c: Causes, rows: Floats, both: Integers, constants: Floats, out: Floats
) -> None:
    """Put the probabilities of the rows in `both` into `out`, or NaN past the size limit."""
    options = constants[OPTIONS:]
    aa = variance(p, 0) * c.standard[0] * c.standard[0]
    bb = variance(p, 1) * c.standard[1] * c.standard[1]
    gap_sd, lean, sum_sd = sqrt(aa + bb), (aa - bb) / (aa + bb), sqrt(4 * aa * bb / (aa + bb))
    # Each row's mean d, and its mean u on the line d = 0.
    gaps, sums = np.empty((len(both), SIZE)), np.empty((len(both), SIZE))
    lowest, highest, furthest = math.inf, -math.inf, 0.0
    for k, n in enumerate(both):
        a, b = measured(p, rows[n], 0) * c.standard[0], measured(p, rows[n], 1) * c.standard[1]
        put(gaps, k, a - b)
        put(sums, k, a + b - lean * (a - b))
        put(out, n, constant(0.0))
        lowest, highest = min(lowest, value(a - b)), max(highest, value(a - b))
        furthest = max(furthest, abs(value(a + b)))
    step = 1 / constants[REFINEMENT] / sqrt(1 / (aa + bb) / _SPACING**2 + 1.5 / (sum_sd * sum_sd))
    step = smaller(step, constant(0.5 / sharpness(c, furthest)))
    reach, depth = REACH * value(gap_sd), (REACH + 1) * value(sum_sd)
    if not (highest - lowest + 2 * reach) / value(step) < _MOST_LINES:
        for n in both:
            put(out, n, constant(math.nan))
        return
    most = _SCAN * len(options) + 2
    ends, chosen, counts = np.empty((2, most, SIZE)), np.empty((2, most)), np.empty(2, np.int64)
    first, last = (lowest - reach) / value(step), (highest + reach) / value(step)
    for index in range(math.floor(first), math.ceil(last)):
        d, scan = step * (index + 0.5), (math.inf, -math.inf)
        for k in range(len(both)):
            if abs(value(d) - gaps[k, 0]) < reach:
                centre = sums[k, 0] + value(lean * d)
                scan = min(scan[0], centre - depth), max(scan[1], centre + depth)
        if scan[0] > scan[1]:
            continue
        for m in range(2):
            counts[m] = _segments(c, m, d, scan, get(p, MU), options, ends[m], chosen[m])
        for k, n in enumerate(both):
            for i in range(counts[0] if abs(value(d) - gaps[k, 0]) < reach else 0):
                matches = chosen[0, i] == rows[n, RESPONSE] or not rows[n, ASKED]
                for j in range(counts[1] if matches else 0):
                    if chosen[1, j] != rows[n, RESPONSE + 1] and rows[n, ASKED + 1]:
                        continue
                    centre = sums[k, 0] + value(lean) * value(d)
                    begins, stops = (
                        max(ends[0, i, 0], ends[1, j, 0]),
                        min(ends[0, i + 1, 0], ends[1, j + 1, 0]),
                    )
                    if max(begins, centre - depth) < min(stops, centre + depth):
                        mean = get(sums, k) + lean * d
                        low = larger(get(ends[0], i), get(ends[1], j)) - mean
                        high = smaller(get(ends[0], i + 1), get(ends[1], j + 1)) - mean
                        weight = density((d - get(gaps, k)) / gap_sd) * (step / gap_sd)
                        put(out, n, get(out, n) + weight * mass(low / sum_sd, high / sum_sd))

"""Model averaging with continuous reports, integrated along lines of equal conflict.

Along such a line (u varies, d does not) the estimates are nearly linear, so a few Gauss-Hermite
nodes suffice. This is the one costly integral here, so it takes eight lines at a time, with a
written gradient.
"""

import math
from typing import NamedTuple

import numpy as np

from hbci.closed_forms.causes import Causes, sharpness
from hbci.closed_forms.duals import SIZE, Dual, constant, get, put, value, with_value
from hbci.closed_forms.layout import ASKED, MU, RESPONSE
from hbci.closed_forms.linear import measured, variance
from hbci.kernels.compilation import inlined, kernel
from hbci.kernels.lanes import (
    NEVER,
    WIDTH,
    Floats,
    Lanes,
    add_to,
    broadcast,
    exp,
    largest,
    load,
    logistic,
    maximum,
    padded,
    sqrt,
    store,
    total,
)

_MOST_LINES = 200_000
_REACH, _DEPTH, _NEWTON_STEPS = 5.5, 13.0, 3
_SPACING = 1.0  # in SDs of the narrowest feature across the lines
_HERMITE = np.zeros((8, 2, 7))
for _order in range(2, 8):
    _roots, _weights = np.polynomial.hermite_e.hermegauss(_order)
    _HERMITE[_order, :, :_order] = _roots, _weights * np.exp(_roots**2 / 2)
# What the integrand depends on. The last five have one element a sense.
_BASE, _ALONG, _ACROSS, _MU, _MOTOR, _STANDARD, _FUSED, _ALONE, _MEAN, _NOISE, _INPUTS = (
    0, 1, 2, 3, 4, 5, 7, 9, 11, 13, 15,
)  # fmt: skip


class _Trial(NamedTuple):
    """Numbers without derivatives. Pairs have one element a sense."""

    odds: tuple[float, float, float]
    marginal: tuple[float, float]
    fused: tuple[float, float]
    alone: tuple[float, float]
    mean: tuple[float, float]
    precision: tuple[float, float]
    response: tuple[float, float]
    firmness: tuple[float, float]  # the motor precision, or 0 for no report


class _Point(NamedTuple):
    x: tuple[Lanes, Lanes]
    common: Lanes
    separate: Lanes
    gap: tuple[Lanes, Lanes]  # from each sense's own estimate to the fused one
    # The derivatives of the log integrand with respect to each estimate and each mean.
    pull: tuple[Lanes, Lanes]
    push: tuple[Lanes, Lanes]
    height: Lanes


@inlined
def _pair(duals: tuple[Dual, Dual]) -> tuple[float, float]:
    return value(duals[0]), value(duals[1])


@inlined
def _at(t: _Trial, u: Lanes, d: Lanes) -> _Point:
    x = (u + d) * (0.5 * t.marginal[0]), (u - d) * (0.5 * t.marginal[1])
    common, separate = logistic(t.odds[0] + t.odds[1] * u * u - t.odds[2] * d * d)
    fused = t.fused[0] * x[0] + t.fused[1] * x[1]
    gap = fused - t.alone[0] * x[0], fused - t.alone[1] * x[1]
    error = t.response[0] - fused + separate * gap[0], t.response[1] - fused + separate * gap[1]
    pull = error[0] * t.firmness[0], error[1] * t.firmness[1]
    push = (x[0] - t.mean[0]) * t.precision[0], (x[1] - t.mean[1]) * t.precision[1]
    squares = pull[0] * error[0] + push[0] * (x[0] - t.mean[0])
    squares += pull[1] * error[1] + push[1] * (x[1] - t.mean[1])
    return _Point(x, common, separate, gap, pull, push, -0.5 * squares)


@kernel
def _peaks(t: _Trial, lines: Floats, u_start: float) -> float:
    """Below each line's d, put its best u, the width there and its height; return the highest."""
    count, highest = lines.shape[1], broadcast(NEVER)
    fused_slope = 0.5 * (t.fused[0] * t.marginal[0] + t.fused[1] * t.marginal[1])
    for n in range(0, count, WIDTH):
        u = height = curvature = broadcast(u_start)
        for _ in range(_NEWTON_STEPS):
            at = _at(t, u, load(lines, n))
            slope = curvature = broadcast(0.0)
            for m in range(2):
                step = 0.5 * t.marginal[m]
                rise = at.common * fused_slope + at.separate * (t.alone[m] * step)
                rise += at.common * at.separate * (2 * t.odds[1]) * u * at.gap[m]
                slope += at.pull[m] * rise - at.push[m] * step
                curvature += rise * rise * t.firmness[m] + step * step * t.precision[m]
            u, height = u + slope / curvature, at.height + 0.5 * slope * slope / curvature
        store(lines, count + n, u)
        store(lines, 2 * count + n, 1.0 / sqrt(curvature))
        store(lines, 3 * count + n, height)
        highest = maximum(highest, height)
    return float(largest(highest))


@kernel
def _sums(t: _Trial, lines: Floats, peak: float, order: int) -> Floats:
    """The integrand's sum against its log's derivative by each input, and last the plain sum."""
    count, sums = lines.shape[1], np.zeros((_INPUTS + 1) * WIDTH)
    for n in range(0, count, WIDTH):
        d, width = load(lines, n), load(lines, 2 * count + n)
        for k in range(order if largest(load(lines, 3 * count + n)) > peak - _DEPTH else 0):
            u = load(lines, count + n) + width * _HERMITE[order, 0, k]
            at = _at(t, u, d)
            term = exp(at.height - peak) * width * _HERMITE[order, 1, k]
            pull = term * (at.pull[0] + at.pull[1])
            odds = term * (at.pull[0] * at.gap[0] + at.pull[1] * at.gap[1])
            odds *= at.common * at.separate
            add_to(sums, _INPUTS * WIDTH, term)
            add_to(sums, _BASE * WIDTH, odds)
            add_to(sums, _ALONG * WIDTH, odds * u * u)
            add_to(sums, _ACROSS * WIDTH, 0.0 - odds * d * d)
            add_to(sums, _MU * WIDTH, pull)
            for m in range(2):
                lean = 2 * (t.odds[1] * u + (2 * m - 1) * t.odds[2] * d)
                add_to(sums, (_STANDARD + m) * WIDTH, odds * lean * at.x[m])
                add_to(sums, (_FUSED + m) * WIDTH, pull * at.common * at.x[m])
                add_to(sums, (_ALONE + m) * WIDTH, term * at.pull[m] * at.separate * at.x[m])
                add_to(sums, (_MEAN + m) * WIDTH, term * at.push[m])
                squares = at.push[m] * at.push[m] - t.precision[m]
                add_to(sums, (_NOISE + m) * WIDTH, 0.5 * term * squares)
                add_to(sums, _MOTOR * WIDTH, 0.5 * term * (at.pull[m] * at.pull[m] - t.firmness[m]))
    return sums


@kernel
def averaged_density(p: Floats, c: Causes, row: Floats, motor: Dual, refinement: float) -> Dual:
    """The log density of continuous reports, or NaN past the size limit. `motor` is a variance."""
    inputs, mu = np.empty((_INPUTS, SIZE)), value(get(p, MU))
    for k, own in enumerate((c.base, c.along, c.across, get(p, MU), motor)):
        put(inputs, k, own)
    for m in range(2):
        pairs = c.standard[m], c.fused[m], c.alone[m], measured(p, row, m), variance(p, m)
        for k, own in enumerate(pairs):
            put(inputs, _STANDARD + 2 * k + m, own)
    v, standard = inputs[:, 0], _pair(c.standard)
    t = _Trial(
        (v[_BASE], v[_ALONG], v[_ACROSS]), (1 / standard[0], 1 / standard[1]), _pair(c.fused),
        _pair(c.alone), (v[_MEAN], v[_MEAN + 1]), (1 / v[_NOISE], 1 / v[_NOISE + 1]),
        (row[RESPONSE] - mu, row[RESPONSE + 1] - mu),
        (row[ASKED] / v[_MOTOR], row[ASKED + 1] / v[_MOTOR]),
    )  # fmt: skip
    # The lines cover the stimuli's conflict, and the one that the reports imply for two causes.
    u = d = implied_u = implied_d = spread = speed = 0.0
    log_scale = 0.0
    for m in range(2):
        heard = t.alone[m] * t.firmness[m]
        implied = t.mean[m] * t.precision[m] + heard * t.response[m]
        implied *= standard[m] / (t.precision[m] + heard * t.alone[m])
        u, d = u + t.mean[m] * standard[m], d + t.mean[m] * standard[m] * (1 - 2 * m)
        implied_u, implied_d = implied_u + implied, implied_d + implied * (1 - 2 * m)
        spread += standard[m] ** 2 / t.precision[m]
        speed += (0.5 * t.alone[m] * t.marginal[m]) ** 2 * t.firmness[m]
        log_scale += math.log(t.marginal[m] * math.sqrt(t.precision[m] / (2 * math.pi)))
        log_scale += 0.5 * math.log(t.firmness[m] / (2 * math.pi)) if t.firmness[m] else 0.0
    sharp = sharpness(c, max(abs(u), abs(implied_u)))
    # Where the observer lets go of a common cause, the estimates part faster than the measurements.
    parting = 0.75 + sharp**2 / (8 * t.odds[2])
    step = _SPACING / refinement / math.sqrt(1 / spread + speed * parting**2 + sharp**2)
    first = min(d, implied_d) - _REACH * math.sqrt(spread)
    needed = (abs(d - implied_d) + 2 * _REACH * math.sqrt(spread)) / step
    if not needed < _MOST_LINES:
        return constant(math.nan)
    lines = np.empty((4, padded(math.ceil(needed))))
    for n in range(lines.shape[1]):
        lines[0, n] = first + step * n
    peak = _peaks(t, lines, implied_u)
    sums = _sums(t, lines, peak, max(2, min(int(4 * refinement), 7)))
    whole, slopes = total(load(sums, _INPUTS * WIDTH)), constant(0.0)
    if not whole > 0:
        return constant(NEVER)
    for k in range(_INPUTS):
        slopes += get(inputs, k) * (total(load(sums, k * WIDTH)) / whole)
    return with_value(slopes, math.log(0.5 * step * whole) + peak + log_scale)

"""Model selection and probability matching: the reports come from one causal structure.

Within a structure they are linear, which leaves the mean of its weight over two normal variables.
"""

import math

from hbci.closed_forms.causes import Causes, sharpness
from hbci.closed_forms.duals import (
    Dual,
    constant,
    get,
    larger,
    log,
    log_sum,
    logistic,
    smaller,
    sqrt,
    value,
)
from hbci.closed_forms.layout import (
    ASKED,
    MU,
    NOISE,
    REACH,
    REFINEMENT,
    RESPONSE,
    SELECTION,
    STRATEGY,
)
from hbci.closed_forms.linear import limits, measured, variance
from hbci.closed_forms.normal import FAR, LOG_ROOT_TAU, mass, node, rule
from hbci.kernels.compilation import inlined, kernel
from hbci.kernels.lanes import NEVER, Floats

type _Affine = tuple[Dual, Dual, Dual]  # a constant, and the slopes on an outer and an inner z
type _Limits = tuple[Dual, Dual]

# A hard boundary leaves kinks in the outer integrand.
_KINKED = 4.0


@kernel
def _signed_mass(q0: Dual, q1: Dual, q2: Dual, positive: bool, inner: _Limits) -> Dual:
    """The probability that z is within limits and that q0 + q1 z + q2 z² has a given sign."""
    (low, high), discriminant = inner, q1 * q1 - 4 * q0 * q2
    if value(discriminant) <= 0:
        return mass(low, high) if positive == (value(q0) > 0) else constant(0.0)
    half = -0.5 * (q1 + sqrt(discriminant) * math.copysign(1.0, value(q1)))
    roots = q0 / half, half / (q2 if abs(value(q2)) > 1e-100 else constant(1e-100))
    first, last = smaller(roots[0], roots[1]), larger(roots[0], roots[1])
    if positive == (value(q2) < -1e-100):
        return mass(larger(low, first), smaller(high, last))
    return mass(low, smaller(high, first)) + mass(larger(low, last), high)


@kernel
def _weighted_mass(
    c: Causes,
    common: bool,
    u: _Affine,
    d: _Affine,
    outer: _Limits,
    inner: _Limits,
    constants: Floats,
) -> Dual:
    """The integral, within limits, of the chance that the observer adopts one structure."""
    hard, refinement = constants[STRATEGY] == SELECTION, constants[REFINEMENT]
    sharp, drift = sharpness(c, value(u[0])), 2 * value(c.along) * abs(value(u[0]))
    steepness = [0.6 * (sharp * abs(value(d[k])) + drift * abs(value(u[k]))) for k in range(1, 3)]
    rows = rule(outer[0], outer[1], _KINKED if hard else steepness[0], refinement, REACH)
    columns = rule(inner[0], inner[1], steepness[1], refinement, REACH)
    q2, total = c.along * u[2] * u[2] - c.across * d[2] * d[2], constant(0.0)
    for i in range(rows.nodes):
        z, weight = node(rows, i)
        sum_here, gap_here = u[0] + u[1] * z, d[0] + d[1] * z
        q0 = c.base + c.along * sum_here * sum_here - c.across * gap_here * gap_here
        q1 = 2 * (c.along * sum_here * u[2] - c.across * gap_here * d[2])
        if hard:
            total += weight * _signed_mass(q0, q1, q2, common, inner)
        for j in range(0 if hard else columns.nodes):
            y, share = node(columns, j)
            total += weight * share * logistic((q0 + (q1 + q2 * y) * y) * (2 * common - 1))
    return total


@kernel
def branch_density(
    p: Floats, c: Causes, row: Floats, motor: Dual, constants: Floats, negligible: float
) -> Dual:
    """The log density of continuous reports. `motor` is a variance."""
    zero, line, result = constant(0.0), (constant(-FAR), constant(FAR)), constant(NEVER)
    for structure in range(2):
        # The measurements given the reports, by one Kalman step a report.
        x, y, log_density = measured(p, row, 0), measured(p, row, 1), zero
        xx, xy, yy = variance(p, 0), zero, variance(p, 1)
        for m in range(2):
            if row[ASKED + m]:
                on_x, on_y = c.fused if structure else (c.alone[0] * (1 - m), c.alone[1] * m)
                with_x, with_y = xx * on_x + xy * on_y, xy * on_x + yy * on_y
                precision = 1 / (on_x * with_x + on_y * with_y + motor)
                error = row[RESPONSE + m] - get(p, MU) - on_x * x - on_y * y
                log_density += 0.5 * (log(precision) - error * error * precision) - LOG_ROOT_TAU
                x, y = x + with_x * precision * error, y + with_y * precision * error
                xx, yy = xx - with_x * with_x * precision, yy - with_y * with_y * precision
                xy -= with_x * with_y * precision
        if value(log_density) > negligible:
            a, b = c.standard
            aa, ab, bb = xx * a * a, xy * a * b, yy * b * b
            gap_sd = sqrt(aa - 2 * ab + bb)
            shared = (aa - bb) / gap_sd
            u = x * a + y * b, sqrt(aa + 2 * ab + bb - shared * shared), shared
            d = x * a - y * b, zero, gap_sd
            weight = _weighted_mass(c, structure == 1, u, d, line, line, constants)
            result = log_sum(result, log_density + log(weight))
    return result


@inlined
def _standardised(ends: _Limits, mean: Dual, sd: Dual) -> _Limits:
    return (ends[0] - mean) / sd, (ends[1] - mean) / sd


@kernel
def branch_chance(p: Floats, c: Causes, row: Floats, constants: Floats) -> Dual:
    """The probability of discrete reports."""
    mean = measured(p, row, 0), measured(p, row, 1)
    sd = get(p, NOISE), get(p, NOISE + 1)
    ends = limits(p, row, 0, constants), limits(p, row, 1, constants)
    a, b = c.standard[0] * sd[0], c.standard[1] * sd[1]
    first, second = c.standard[0] * mean[0], c.standard[1] * mean[1]
    # Under separate causes each measurement has its own limits. The noisier one goes inside.
    inside = int(value(b) > value(a))
    z = (
        _standardised(ends[0], c.alone[0] * mean[0], c.alone[0] * sd[0]),
        _standardised(ends[1], c.alone[1] * mean[1], c.alone[1] * sd[1]),
    )
    sums, gaps = (a, b), (a, 0 - b)
    u = first + second, sums[1 - inside], sums[inside]
    d = first - second, gaps[1 - inside], gaps[inside]
    chance = _weighted_mass(c, inside < 0, u, d, z[1 - inside], z[inside], constants)
    # Under a common cause only the fused estimate has limits.
    low, high = larger(ends[0][0], ends[1][0]), smaller(ends[0][1], ends[1][1])
    if value(low) < value(high):
        x, y = c.fused[0] * sd[0], c.fused[1] * sd[1]
        centre, spread = c.fused[0] * mean[0] + c.fused[1] * mean[1], sqrt(x * x + y * y)
        u = first + second, (a * x + b * y) / spread, (a * y - b * x) / spread
        d = first - second, (a * x - b * y) / spread, (a * y + b * x) / spread
        strip = _standardised((low, high), centre, spread)
        line = constant(-FAR), constant(FAR)
        chance += _weighted_mass(c, inside >= 0, u, d, strip, line, constants)
    return chance

"""Reports that are linear in the measurements: a Gaussian prior with one correlation.

A correlation of 1 is forced fusion and one of 0 is segregation. A sense alone is either.
"""

import math

import numpy as np

from hbci.closed_forms.duals import (
    SIZE,
    Dual,
    constant,
    get,
    larger,
    log,
    put,
    smaller,
    sqrt,
    value,
)
from hbci.closed_forms.layout import (
    ASKED,
    BIAS,
    COUPLING,
    MU,
    NOISE,
    OPTIONS,
    PRESENT,
    REACH,
    REFINEMENT,
    RESPONSE,
    SENSES,
    STIMULUS,
    WIDTH_OF_PRIOR,
)
from hbci.closed_forms.normal import FAR, LOG_ROOT_TAU, mass, node, rule
from hbci.kernels.compilation import inlined, kernel
from hbci.kernels.lanes import Floats, Integers


@inlined
def measured(p: Floats, row: Floats, m: int) -> Dual:
    """The mean of a sense's measurement, counted from the prior's."""
    return get(p, BIAS + m) - get(p, MU) + row[STIMULUS + m]


@inlined
def variance(p: Floats, m: int) -> Dual:
    return get(p, NOISE + m) * get(p, NOISE + m)


@kernel
def limits(p: Floats, row: Floats, m: int, constants: Floats) -> tuple[Dual, Dual]:
    """The estimates, counted from the prior's mean, that give a sense's discrete response."""
    low, high = constant(-FAR), constant(FAR)
    for k in range(OPTIONS, len(constants) - 1 if row[ASKED + m] * row[PRESENT + m] else 0):
        edge = 0.5 * (constants[k] + constants[k + 1])
        if edge > row[RESPONSE + m]:
            return low, edge - get(p, MU)
        low = edge - get(p, MU)
    return low, high


@kernel
def _moments(p: Floats, row: Floats, extra: Dual) -> tuple[Integers, Floats, Floats]:
    """The reported senses, their mean estimates, and a Cholesky factor of the covariance."""
    prior = get(p, WIDTH_OF_PRIOR) * get(p, WIDTH_OF_PRIOR)
    shared, own = prior * get(p, COUPLING), prior * (1 - get(p, COUPLING))
    # An estimate is keep * x + (1 - keep) * y, where y estimates what the sources share.
    keep, link = np.zeros((SENSES, SIZE)), np.zeros((SENSES, SIZE))
    total = pooled = spread = constant(0.0)
    senses, count = np.empty(SENSES, np.int64), 0
    for m in range(SENSES):
        if row[PRESENT + m]:
            precision = 1 / (variance(p, m) + own)
            total, pooled = total + precision, pooled + precision * measured(p, row, m)
            spread += precision * precision * variance(p, m)
            put(keep, m, own * precision)
            put(link, m, own * precision * precision * variance(p, m))
            senses[count] = m
            count += row[ASKED + m] != 0
    gain = shared / (1 + shared * total)
    mean, root = np.zeros((SENSES, SIZE)), np.zeros((SENSES * SENSES, SIZE))
    for i in range(count):
        a = senses[i]
        rest = (1 - get(keep, a)) * gain
        put(mean, i, get(keep, a) * measured(p, row, a) + rest * pooled)
        for j in range(i + 1):
            b = senses[j]
            other = (1 - get(keep, b)) * gain
            entry = get(link, a) * other + get(link, b) * rest + rest * other * spread
            if i == j:
                entry += get(keep, a) * get(keep, a) * variance(p, a) + extra
            for k in range(j):
                entry -= get(root, i * SENSES + k) * get(root, j * SENSES + k)
            put(root, i * SENSES + j, sqrt(entry) if i == j else entry / get(root, j * SENSES + j))
    return senses[:count], mean, root


@kernel
def linear_density(p: Floats, row: Floats, motor: Dual) -> Dual:
    """The log density of continuous reports. `motor` is a variance."""
    senses, errors, root = _moments(p, row, motor)
    log_density = constant(0.0)
    for i in range(len(senses)):
        z = row[RESPONSE + senses[i]] - get(p, MU) - get(errors, i)
        for k in range(i):
            z -= get(root, i * SENSES + k) * get(errors, k)
        z /= get(root, i * SENSES + i)
        put(errors, i, z)
        log_density -= 0.5 * z * z + log(get(root, i * SENSES + i)) + LOG_ROOT_TAU
    return log_density


@kernel
def linear_chance(p: Floats, row: Floats, constants: Floats) -> Dual:
    """The probability of discrete reports, by conditioning on one after another (Genz 1992)."""
    senses, mean, root = _moments(p, row, constant(0.0))
    count, ends = len(senses), np.empty((2 * SENSES, SIZE))
    if count == 0:
        return constant(1.0)
    fused = value(get(p, COUPLING)) >= 1
    for i in range(count):
        low, high = limits(p, row, senses[i], constants)
        sd = get(root, 0 if fused else i * SENSES + i)
        put(ends, 2 * i, (low - get(mean, i)) / sd)
        put(ends, 2 * i + 1, (high - get(mean, i)) / sd)
        for k in range(i):
            put(root, i * SENSES + k, get(root, i * SENSES + k) / sd)
    low, high = get(ends, 0), get(ends, 1)
    if fused or count == 1:
        for i in range(1, count):
            low, high = larger(low, get(ends, 2 * i)), smaller(high, get(ends, 2 * i + 1))
        return mass(low, high)
    second_on_first, third_on_first = get(root, SENSES), get(root, 2 * SENSES)
    third_on_second, refinement = get(root, 2 * SENSES + 1), constants[REFINEMENT]
    steepness = math.hypot(value(second_on_first), value(third_on_first))
    chance, outer = constant(0.0), rule(low, high, steepness, refinement, REACH)
    for i in range(outer.nodes):
        first, weight = node(outer, i)
        low, high = get(ends, 2) - second_on_first * first, get(ends, 3) - second_on_first * first
        if count == 2:
            chance += weight * mass(low, high)
        elif value(low) < REACH + 2 and value(high) > -REACH - 2:
            inner = rule(low, high, abs(value(third_on_second)), refinement, REACH)
            for j in range(inner.nodes):
                second, share = node(inner, j)
                pull = third_on_first * first + third_on_second * second
                chance += weight * share * mass(get(ends, 4) - pull, get(ends, 5) - pull)
    return chance

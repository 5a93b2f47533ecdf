"""Quadrature over source locations, and the tabulated functions at its nodes."""

import math
from typing import NamedTuple

import numpy as np

from hbci.kernels.compilation import kernel
from hbci.kernels.lanes import NEVER, Floats, Integers, padded

# Nodes crowd cubically towards the kink at zero over this share of each half-line's nodes...
_CENTRE_SHARE = 0.25
# ...and towards the prior's cut at the edge over this many nodes.
_EDGE_NODES = 2.5
# Spare nodes cost little for one sense, but for two they multiply every pair of measurements.
_FEWEST, _FEWEST_FOR_PAIRS, _MOST = 32, 25, 4096
_PUBLISHED_COUNT = 201


class Sources(NamedTuple):
    """Nodes, and the cubic interpolation that carries a table at the knots over to them."""

    location: Floats
    log_weight: Floats
    # Rows to sum a posterior against: the first gives the evidence, and the last over the one
    # before it gives the mean.
    moments: Floats
    first_knot: Integers
    basis: Floats


@kernel
def _with_interpolation(
    location: Floats, log_weight: Floats, moments: Floats, knots: Floats
) -> Sources:
    first_knot = np.empty(len(location), np.int64)
    basis = np.empty((len(location), 4))
    k = 0
    for n in range(len(location)):
        s = abs(location[n])
        while k > 0 and knots[k + 1] > s:
            k -= 1
        while k < len(knots) - 4 and knots[k + 2] < s:
            k += 1
        first_knot[n] = k
        for a in range(4):
            above, below = 1.0, 1.0
            for b in range(4):
                if b != a:
                    above *= s - knots[k + b]
                    below *= knots[k + a] - knots[k + b]
            basis[n, a] = above / below
    return Sources(location, log_weight, moments, first_knot, basis)


@kernel
def interpolate(sources: Sources, table: Floats) -> Floats:
    """A function of eccentricity at the source nodes, from its values at the knots."""
    first_knot, basis = sources.first_knot, sources.basis
    values = np.zeros(len(first_knot))
    for n in range(len(first_knot)):
        for a in range(4):
            values[n] += basis[n, a] * table[first_knot[n] + a]
    return values


@kernel
def interpolate_pullback(sources: Sources, d_values: Floats, d_table: Floats) -> None:
    first_knot, basis = sources.first_knot, sources.basis
    for n in range(len(first_knot)):
        for a in range(4):
            d_table[first_knot[n] + a] += basis[n, a] * d_values[n]


@kernel
def published_sources(bisensory: bool, flexible: bool, edge: float, knots: Floats) -> Sources:
    """Midpoints. Some means, but no evidences, give the two end nodes half weight."""
    count = _PUBLISHED_COUNT - (bisensory and not flexible)
    location = np.zeros(padded(count))
    log_weight = np.full(len(location), NEVER)
    moments = np.ones((3, len(location)))
    for n in range(count):
        location[n] = (n + 0.5) * 2 * edge / count - edge
        log_weight[n] = math.log(2 * edge / count)
        moments[1, n] = 0.5 if (bisensory or flexible) and n in (0, count - 1) else 1.0
        moments[2, n] = moments[1, n] * location[n]
    return _with_interpolation(location, log_weight, moments, knots)


@kernel
def graded_sources(half_count: int, edge: float, knots: Floats) -> Sources:
    """The midpoint rule after a change of variable that is flat at zero and at the edge.

    The integrand then vanishes smoothly at both ends, where it would otherwise have a kink and
    a cut, so the error falls faster than any low power of the spacing.
    """
    location, log_weight = np.empty(2 * half_count), np.empty(2 * half_count)
    moments = np.ones((2, 2 * half_count))
    a, b = _CENTRE_SHARE, _EDGE_NODES / half_count
    scale = edge / (1 - b - a * math.tanh((1 - b) / a))
    for n in range(half_count):
        t = (n + 0.5) / half_count
        outer = math.tanh((1 - t) / b)
        u = t - b * (1 - outer)
        inner = math.tanh(u / a)
        s = scale * (u - a * inner)
        weight = math.log(scale * (inner * outer) ** 2 / half_count)
        for index, sign in (half_count + n, 1.0), (half_count - 1 - n, -1.0):
            location[index] = moments[1, index] = sign * s
            log_weight[index] = weight
    return _with_interpolation(location, log_weight, moments, knots)


@kernel
def signed_sources(sources: Sources) -> Sources:
    """The same nodes, for which a posterior's mean is P(right) - P(left)."""
    location, log_weight, moments, first_knot, basis = sources
    moments = moments.copy()
    for n in range(len(location)):
        moments[-1, n] = math.copysign(moments[-2, n], location[n])
    return Sources(location, log_weight, moments, first_knot, basis)


@kernel
def prior_geometry(knots: Floats, log_prior: Floats, edge: float) -> Floats:
    """At each knot: the log prior's fall and concavity, and the node spacing times the count."""
    geometry = np.zeros((3, len(knots)))
    widest = edge / (1 - _CENTRE_SHARE)
    for k in range(1, len(knots) - 1):
        before = (log_prior[k - 1] - log_prior[k]) / (knots[k] - knots[k - 1])
        after = (log_prior[k] - log_prior[k + 1]) / (knots[k + 1] - knots[k])
        geometry[0, k] = before
        geometry[1, k] = max(0.0, 2 * (after - before) / (knots[k + 1] - knots[k - 1]))
        geometry[2, k] = widest * min(1.0, np.cbrt(3 * knots[k] / (widest * _CENTRE_SHARE))) ** 2
    return geometry


@kernel
def source_count(
    geometry: Floats,
    precision: Floats,
    log_prior: Floats,
    reach: float,
    density: float,
    bisensory: bool,
) -> int:
    """Nodes for each half-line, given the measurements' precision at the knots.

    The count moves in steps, unlike the measurement grid. That is harmless because this rule's
    error, and so each step in the likelihood, is far smaller.
    """
    needed = 0.0
    for k in range(1, len(precision) - 1):
        fall, concavity = geometry[0, k], geometry[1, k]
        curvature = precision[k] + concavity
        # No measurement within reach can pull the posterior up a steeper prior than this.
        if fall > reach * precision[k] + 6 * math.sqrt(curvature):
            continue
        if log_prior[k] > log_prior[0] - 8:
            curvature = max(curvature, 0.25 * fall**2)
        needed = max(needed, geometry[2, k] ** 2 * curvature)
    count = 4 * math.ceil((_FEWEST_FOR_PAIRS if bisensory else _FEWEST) * density / 4)
    while count < min(_MOST, density * math.sqrt(needed) + _EDGE_NODES):
        count += 4 * max(1, count // 32)
    return count

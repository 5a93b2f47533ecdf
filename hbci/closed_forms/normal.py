"""Probabilities of a standard normal variable, and quadrature over one."""

import math
from typing import NamedTuple

import numpy as np

from hbci.closed_forms.duals import Dual, constant, exp, larger, smaller, value, with_value
from hbci.kernels.compilation import inlined, kernel
from hbci.kernels.normal import between, height

# Stands for an infinite limit, whose derivatives would be NaN.
FAR = 1e9
LOG_ROOT_TAU = 0.5 * math.log(2 * math.pi)
_ORDER = 6
_ROOTS, _WEIGHTS = np.polynomial.legendre.leggauss(_ORDER)
_PANEL, _SPACING, _STEEPEST = 4.0, 1.25, 60.0


@inlined
def density(z: Dual) -> Dual:
    return exp(-0.5 * z * z - LOG_ROOT_TAU)


@kernel
def mass(low: Dual, high: Dual) -> Dual:
    """P(low < z < high), with full relative precision in either tail."""
    a, b = value(low), value(high)
    if not a < b:
        return constant(0.0)
    return with_value(high * height(b) - low * height(a), between(a, b))


@inlined
def below(z: Dual) -> Dual:
    return mass(constant(-FAR), z)


class Rule(NamedTuple):
    start: Dual
    width: Dual  # of a panel
    nodes: int
    even: bool  # each panel has its midpoint, and not Gauss-Legendre nodes


@kernel
def rule(low: Dual, high: Dual, steepness: float, refinement: float, reach: float) -> Rule:
    """Nodes for the mean of a function that changes over 1 / `steepness`, between two limits.

    They stop `reach` SDs out. On the whole line, even spacing converges fastest.
    """
    nearest = max(value(low), min(value(high), 0.0))
    rate = refinement * math.sqrt(1 + min(steepness, _STEEPEST) ** 2 + min(nearest**2, 100) / 4)
    end = math.hypot(reach, nearest)
    if value(low) < -end and value(high) > end:
        half = math.ceil(end * rate / _SPACING)
        width = constant(_SPACING / rate)
        return Rule(width * (-0.5 - half), width, 2 * half + 1, True)
    start, stop = larger(low, constant(-end)), smaller(high, constant(end))
    panels = math.ceil(max(value(stop - start), 0.0) * rate / _PANEL)
    return Rule(start, (stop - start) / max(panels, 1), panels * _ORDER, False)


@inlined
def whole_line(steepness: float, refinement: float, reach: float) -> Rule:
    return rule(constant(-FAR), constant(FAR), steepness, refinement, reach)


@inlined
def node(nodes: Rule, n: int) -> tuple[Dual, Dual]:
    """A node, and its weight with the normal density."""
    panel, k = divmod(n, _ORDER)
    place, weight = (n + 0.5, 1.0) if nodes.even else (panel + (_ROOTS[k] + 1) / 2, _WEIGHTS[k] / 2)
    z = nodes.start + nodes.width * place
    return z, nodes.width * weight * density(z)

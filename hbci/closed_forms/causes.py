"""Inference about a common cause under a Gaussian prior (Körding et al. 2007).

With a and b the two measurements in marginal SDs, u = a + b and d = a - b, the log odds of a
common cause are `base + along * u² - across * d²`.
"""

import math
from typing import NamedTuple

from hbci.closed_forms.duals import Dual, get, log, logit, sqrt, value
from hbci.closed_forms.layout import COUPLING, WIDTH_OF_PRIOR
from hbci.closed_forms.linear import variance
from hbci.kernels.compilation import inlined, kernel
from hbci.kernels.lanes import Floats


class Causes(NamedTuple):
    """Pairs have one element a sense."""

    base: Dual
    along: Dual
    across: Dual
    standard: tuple[Dual, Dual]  # 1 / the measurement's marginal SD
    fused: tuple[Dual, Dual]  # its weight in the estimate of a common source
    alone: tuple[Dual, Dual]  # and in that of its own source


@kernel
def causes(p: Floats) -> Causes:
    first, second = variance(p, 0), variance(p, 1)
    prior = get(p, WIDTH_OF_PRIOR) * get(p, WIDTH_OF_PRIOR)
    marginal = 1 / (first + prior), 1 / (second + prior)
    standard = sqrt(marginal[0]), sqrt(marginal[1])
    determinant = first * second + prior * (first + second)
    correlation = prior * standard[0] * standard[1]
    unexplained = determinant * marginal[0] * marginal[1]  # 1 - correlation², without cancellation
    return Causes(
        logit(get(p, COUPLING)) - 0.5 * log(unexplained),
        0.25 * correlation / (1 + correlation),
        0.25 * correlation * (1 + correlation) / unexplained,
        standard,
        (prior * second / determinant, prior * first / determinant),
        (prior * marginal[0], prior * marginal[1]),
    )


@inlined
def sharpness(c: Causes, u: float) -> float:
    """The slope of the log odds along d, where they cross zero near this u."""
    height = value(c.base) + value(c.along) * u * u
    return 2 * math.sqrt(value(c.across) * (1.0 if abs(height) > 1e5 else max(height, 1.0)))

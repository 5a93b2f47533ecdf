"""The standard normal distribution, with full relative precision in either tail."""

import math

from hbci.kernels.compilation import inlined


@inlined
def height(z: float) -> float:
    return math.exp(-0.5 * z * z) / math.sqrt(2 * math.pi)


@inlined
def tail(z: float) -> float:
    return 0.5 * math.erfc(z / math.sqrt(2))


@inlined
def between(low: float, high: float) -> float:
    return tail(low) - tail(high) if low + high > 0 else tail(-high) - tail(-low)

"""Semiparametric noise and prior: monotone curves through values at pivots (Liu et al. 2026)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pytensor.tensor as pt
from numpy.typing import NDArray

from hbci.errors import InputError
from hbci.observer.families import Family, Tensor
from hbci.observer.parameters import EDGE, Parameter, Prior

SEMIPARAMETRIC = "Semiparametric"
PIVOTS = (0.0, 0.1, 0.3, 1.0, 2.0, 4.0, 6.0, 8.0, 10.0, 15.0, 20.0, 45.0)
MOST_PIVOTS = 30
_LEAST_GAP = 0.05

type _Shape = Callable[[NDArray[np.float64]], NDArray[np.float64]]


def _pchip(pivots: tuple[float, ...], values: Tensor, s: Tensor) -> Tensor:
    """Each row of `values`, mirrored about zero and interpolated (Fritsch & Butland 1984)."""
    width = np.diff(pivots)
    secant = (values[:, 1:] - values[:, :-1]) / width
    before, after = secant[:, :-1], secant[:, 1:]
    near, far = 2 * width[1:] + width[:-1], width[1:] + 2 * width[:-1]
    below = near * after + far * before
    # In this form the harmonic mean has the right one-sided slope where a step is zero.
    mean = (near + far) * before * after / pt.switch(pt.eq(below, 0), 1, below)
    last, lean = secant[:, -1:], width[-1] / (width[-1] + width[-2])
    end = last + lean * (last - secant[:, -2:-1])
    end = pt.clip(end, pt.minimum(3 * last, 0), pt.maximum(3 * last, 0))
    slope = pt.concatenate([0 * last, pt.switch(before * after >= 0, mean, 0), end], axis=1)

    size = abs(s)
    interval = sum((size >= pivot).astype("int64") for pivot in pivots[1:-1])
    step = pt.constant(width)[interval]
    t = (size - pt.constant(np.array(pivots))[interval]) / step
    at = interval + len(pivots) * pt.arange(values.shape[0])[:, None]
    start, stop, leaving, arriving = (
        table.ravel()[(at + n).ravel()].reshape(at.shape)
        for table in (values, slope)
        for n in (0, 1)
    )
    bend = step * t * (1 - t) * ((1 - t) * leaving - t * arriving)
    return start + (stop - start) * t * t * (3 - 2 * t) + bend


@dataclass(frozen=True)
class _Noise:
    pivots: tuple[float, ...]

    def __call__(self, s: Tensor, *steps: Tensor) -> Tensor:
        values = pt.exp(pt.concatenate(steps, axis=1).cumsum(axis=1))
        return pt.minimum(_pchip(self.pivots, values, s), self.pivots[-1])


@dataclass(frozen=True)
class _LogPrior:
    pivots: tuple[float, ...]

    def __call__(self, s: Tensor, *steps: Tensor) -> Tensor:
        values = pt.concatenate([0 * steps[0], *steps], axis=1).cumsum(axis=1)
        return _pchip(self.pivots, values, s)


def checked_pivots(pivots: tuple[float, ...], edge: float) -> tuple[float, ...]:
    gap = _LEAST_GAP * edge / EDGE
    spaced = 3 <= len(pivots) <= MOST_PIVOTS and np.diff(pivots).min() >= gap * (1 - 1e-7)
    if not (spaced and pivots[0] == 0 and math.isclose(pivots[-1], edge)):
        raise InputError(
            f"pivots must be 3 to {MOST_PIVOTS} numbers that rise from 0 to {edge:g}, at least "
            f"{gap:g} apart."
        )
    return pivots


def _in_degrees(places: tuple[float, ...]) -> tuple[float, ...]:
    """The pivots as if the range were the usual one, for which priors and modes are stated."""
    return tuple(place * (EDGE / places[-1]) for place in places)


def _steps(name: str, pivots: tuple[float, ...], shape: _Shape, within: float) -> dict[str, float]:
    """The steps that trace `shape`, for the intervals that start within a distance of zero."""
    steps = enumerate(np.diff(shape(np.array(pivots))).tolist(), 1)
    return {f"{name}[{j}]": step for j, step in steps if pivots[j - 1] < within}


def _chained(name: str, ranges: list[tuple[float, float, Prior]]) -> tuple[Parameter, ...]:
    """Steps, each of which is expected to resemble the one before: the smoothness prior."""
    return tuple(
        Parameter(f"{name}[{j}]", *bounds, (-1e3, 1e3), True, f"{name}[{j - 1}]" if j > 1 else None)
        for j, bounds in enumerate(ranges, 1)
    )


@cache
def spline_noise(places: tuple[float, ...]) -> Family:
    """The SD at pivot j is exp(dlog_sigma[0] + ... + dlog_sigma[j]), capped at the edge."""
    name, pivots = "dlog_sigma", _in_degrees(places)
    centre = Parameter(f"{name}[0]", -5, 4, Prior(math.log(0.3), math.log(7), 0.3), (-15, 15), True)
    centre = centre.scaled(1.0, math.log(places[-1] / EDGE))
    spans = np.diff(np.arcsinh(pivots))
    rises = _chained(name, [(0, 5, Prior(0.02 * span, 0.8 * span)) for span in spans])
    central = (
        _steps(name, pivots, lambda s: 0.02 * s, 2),
        _steps(name, pivots, lambda s: np.log(1.3 - np.exp(-s)), 2),
        _steps(name, pivots, lambda s: np.log(1.3 - np.exp(-12 * s)), 2),
        _steps(name, pivots, lambda s: np.log(1.02 - np.exp(-4 * s)), 2),
    )
    # Beyond the stimuli, noise acts only through the observer's beliefs, and can do anything.
    outer = tuple({rises[-1].name: rise} for rise in (0.05, 1.5, 4.0))
    parameters, modes = (centre, *rises), central + outer
    return Family(SEMIPARAMETRIC, _Noise(places), parameters, modes, pivots=places, intricate=True)


@cache
def spline_prior(places: tuple[float, ...]) -> Family:
    """The log density at pivot j is dlog_prior[1] + ... + dlog_prior[j], up to a constant."""
    name, pivots = "dlog_prior", _in_degrees(places)
    widths = np.diff(pivots)
    typical = 0.15 * widths + 0.3 * np.diff(np.arcsinh(pivots))
    ranges = [
        (-max(15.0, round(2.8 * width, 9)), 0.0, Prior(-5 * fall, -fall / 8))
        for width, fall in zip(widths, typical, strict=True)
    ]
    falls = _chained(name, ranges)
    central = (
        _steps(name, pivots, lambda s: np.log(1 + 6 * np.exp(-5 * s)) - 0.1 * s, 2),
        _steps(name, pivots, lambda s: -0.1 * s, 2),
        _steps(name, pivots, lambda s: np.log(1 + 50 * np.exp(-3 * s)) - 0.1 * s, 2),
        _steps(name, pivots, lambda s: np.log(1 + 20 * np.exp(-30 * s)) - 0.1 * s, 2),
    )
    outer = tuple({falls[-1].name: -slope * widths[-1]} for slope in (0.02, 1.0))
    modes = central + outer
    return Family(SEMIPARAMETRIC, _LogPrior(places), falls, modes, True, places, intricate=True)

"""From parameter values to the tables of numbers that the kernels read."""

import math
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from numpy.typing import NDArray

from hbci.kernels import layout
from hbci.likelihood.design import Design
from hbci.observer.families import Tensor
from hbci.observer.observer import Observer, reliability_levels

# Each family's expression and number of parameters: all that a compiled graph depends on.
type Shapes = tuple[tuple[Callable[..., Tensor], int], ...]

# In the order of `layout`'s scalar columns. None stands for a constant 1.
_SCALARS = ("lapse", "sigma_motor", "p_same", None, "rho_A", "beta_V", "beta_A", None)
_EDGE = layout.Settings._fields.index("edge")


class Slots:
    """The columns of the parameter matrix `theta`, which has one row a unit.

    Every parameter has a column even if it is fixed or the trials say nothing about it, and the
    alphas come last, so that one compiled graph serves every data set.
    """

    def __init__(self, observer: Observer, trials: pd.DataFrame) -> None:
        self.observer = observer
        self.levels = reliability_levels(trials)
        self.free, self.frozen = (
            observer.free_parameters(trials),
            observer.frozen_parameters(trials),
        )
        shapes = {p.name: p.typical for family in observer.families for p in family.parameters}
        self.names = [*shapes, *_SCALARS, *(f"alpha_{level}" for level in self.levels)]
        values = {**shapes, **observer.fixed}
        self.defaults = np.array([values.get(name or "", 1.0) for name in self.names], float)
        self.free_columns = np.array([self.names.index(p.name) for p in self.free], int)

    def from_free(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """`theta` from a (unit, free parameter) matrix."""
        theta = np.repeat(self.defaults[None], len(values), axis=0)
        theta[:, self.free_columns] = values
        return theta

    def from_mapping(self, params: Mapping[str, float]) -> NDArray[np.float64]:
        """One row of `theta`. Values beyond the free ones are used too, if the model has them."""
        params = dict(params.items())
        self.observer.check_values(params, self.frozen + self.free)
        pairs = zip(self.names, self.defaults, strict=True)
        return np.array([[params.get(name or "", default) for name, default in pairs]], float)


def shapes_of(observer: Observer) -> Shapes:
    return tuple((family.expression, len(family.parameters)) for family in observer.families)


def split_theta(shapes: Shapes, theta: Tensor) -> tuple[list[list[Tensor]], Tensor]:
    """Each family's columns, and the scalars as one matrix."""
    parts, start = [], 0
    for _, count in shapes:
        parts.append([theta[:, start + n, None] for n in range(count)])
        start += count
    return parts, theta[:, start:]


def tabulate(shapes: Shapes, theta: Tensor, response: Tensor, design: Design) -> list[Tensor]:
    """Scalars, visual and auditory noise, log prior, and each response's log density on a lapse."""
    (visual, auditory, prior, guess), scalars = split_theta(shapes, theta)
    visual_noise, auditory_noise, log_prior, log_guess = (function for function, _ in shapes)
    guessed = log_guess(response, design.settings[_EDGE], *(p[design.unit, 0] for p in guess))
    return [
        scalars,
        visual_noise(design.visual_points, *visual),
        auditory_noise(design.auditory_points, *auditory),
        log_prior(design.knots[None, :], *prior),
        pt.switch(design.located, guessed, -math.log(2)),
    ]

"""From parameter values to the tables of numbers that the kernels read."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from numpy.typing import NDArray

from hbci.kernels import layout
from hbci.likelihood.design import Design
from hbci.observer.families import Family, Tensor
from hbci.observer.observer import Observer, reliability_levels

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
        self.free = observer.free_parameters(trials)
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
        self.observer.check_values(params, self.free)
        pairs = zip(self.names, self.defaults, strict=True)
        return np.array([[params.get(name or "", default) for name, default in pairs]], float)


def split_theta(noise: Family, prior: Family, lapse: Family, theta: Tensor) -> list[list[Tensor]]:
    """The columns for visual noise, auditory noise, prior and lapse, then the scalars as one."""
    parts, start = [], 0
    for family in noise, noise, prior, lapse:
        parts.append([theta[:, start + n, None] for n in range(len(family.parameters))])
        start += len(family.parameters)
    return [*parts, [theta[:, start:]]]


def tabulate(
    noise: Family, prior: Family, lapse: Family, theta: Tensor, response: Tensor, design: Design
) -> list[Tensor]:
    """Scalars, visual and auditory noise, log prior, and each response's log density on a lapse."""
    visual, auditory, shape, guess, (scalars,) = split_theta(noise, prior, lapse, theta)
    guessed = lapse.expression(response, design.settings[_EDGE], *(p[design.unit, 0] for p in guess))
    return [
        scalars,
        noise.expression(design.visual_points, *visual),
        noise.expression(design.auditory_points, *auditory),
        prior.expression(design.knots[None, :], *shape),
        pt.switch(design.located, guessed, -math.log(2)),
    ]

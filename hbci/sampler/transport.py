"""Moves of the group's coefficients and SDs that carry the participants along."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from hbci.hierarchy.structure import Population
from hbci.kernels.lanes import Floats
from hbci.sampler.mixture import Normal
from hbci.sampler.population import Position, direct_coefficients

# From a position, a normal step and a uniform number, to a position and the log Jacobian.
type Move = Callable[[Position, float, float], tuple[Position, float]]


class Transport:
    """Symmetric proposals, in `moves`.

    The centred update crawls where the data say little about a parameter, and cannot move a shared
    one at all. Here each participant follows as far as a Gaussian approximation of the likelihood
    allows, and their other parameters compensate.
    """

    def __init__(
        self,
        population: Population,
        information: Floats,
        centre: Floats,
        reference: Normal,
        ridges: Sequence[tuple[Floats, Floats]] = (),
    ) -> None:
        """`centre` is each participant's posterior mean under `reference`.

        Each of `ridges` is two directions of beta that may trade off, such as `k1` and `k2`.
        """
        self._population, free = population, population.free
        people, size = centre.shape
        prior = reference.tau[:free] ** -2
        covariance = np.linalg.inv(information[:, :free, :free] + np.diag(prior))
        variance = np.diagonal(covariance, axis1=1, axis2=2)
        # (coordinate that leads, participant, coordinate that follows)
        self._follow = np.tile(np.eye(size)[:, None, :], (1, people, 1))
        self._follow[:free, :, :free] = (covariance / variance[:, :, None]).swapaxes(0, 1)
        compensation = information[:, free:, :free] @ covariance
        self._follow[free:, :, :free] = -compensation.swapaxes(0, 1)
        self._precision, self._shift = np.zeros((2, people, size))
        self._precision[:, :free] = np.maximum(1 / variance - prior, 0)
        self._shift[:, :free] = centre[:, :free] / variance - prior * reference.mean[:, :free]

        # Shared coefficients are correlated, so they move along their principal axes.
        direct = direct_coefficients(population)
        joint = (information[:, free:, free:] - compensation @ information[:, :free, free:]).sum(0)
        values, vectors = np.linalg.eigh(joint + np.diag(population.beta_sd[direct] ** -2))
        axes = np.diag(population.beta_sd / np.sqrt(people))
        axes[np.ix_(direct, direct)] = (vectors / np.sqrt(values)).T

        # Well-informed participants hardly follow, which the centred update does for nothing.
        loose = (1 / (1 + self._precision * (reference.tau / 3) ** 2)).mean(axis=0) > 0.15
        leads = np.flatnonzero(abs(population.design).sum(axis=0).T @ loose > 0)
        self.moves: list[Move] = [
            *(
                partial(self._translate, axes[k], 0 * axes[k], True)
                for k in [*leads, *direct, *direct]
            ),
            *(partial(self._scale, d, True) for d in population.pooled if loose[d]),
        ]
        # No Gaussian describes a curved ridge, so its moves also try with nobody held back.
        for pair in ridges:
            on_ridge = np.flatnonzero(population.design[0] @ sum(pair)).tolist()
            self.moves += [partial(self._translate, *pair, held) for held in (True, False)]
            self.moves += [
                partial(self._scale, d, False) for d in on_ridge if d in population.pooled
            ]

    def _translate(
        self, axis: Floats, against: Floats, held: bool, at: Position, step: float, slant: float
    ) -> tuple[Position, float]:
        change = step * (axis - (0.2 + slant) * against)
        followed = self._population.design @ change
        if held:
            lead = followed / (1 + self._precision * at.tau**2)
            followed = np.einsum("id,dic->ic", lead, self._follow)
        return Position(at.beta + change, at.tau, at.w + followed), 0.0

    def _scale(
        self, index: int, held: bool, at: Position, step: float, coin: float
    ) -> tuple[Position, float]:
        # Steps in the SD itself leave the funnel near zero at once, where steps in its log crawl.
        tau, adds = at.tau.copy(), coin < 0.6
        added = abs(tau[index] + 0.15 * step * self._population.tau_scale[index])
        tau[index] = added if adds else tau[index] * np.exp(0.3 * step)
        mean = self._population.design[:, index] @ at.beta
        precision, shift = held * self._precision[:, index], held * self._shift[:, index]
        before, after = precision + at.tau[index] ** -2, precision + tau[index] ** -2
        offset = at.w[:, index] - (shift + mean / at.tau[index] ** 2) / before
        ratio = np.sqrt(before / after)
        lead = (shift + mean / tau[index] ** 2) / after + ratio * offset
        followed = (lead - at.w[:, index])[:, None] * self._follow[index]
        jacobian = np.log(ratio).sum() + adds * np.log(at.tau[index] / tau[index])
        return Position(at.beta, tau, at.w + followed), float(jacobian)

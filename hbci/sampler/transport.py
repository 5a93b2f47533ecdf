"""Moves of the group's coefficients and SDs that carry the participants along."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, logit

from hbci.hierarchy.structure import Population
from hbci.kernels.lanes import Floats
from hbci.sampler.mixture import Normal
from hbci.sampler.population import Position, direct_coefficients

type Proposal = tuple[Position, float]  # with the log of the map's Jacobian
type Move = Callable[[Position, float, float], Proposal]  # given a normal and a uniform number


class Ridge(NamedTuple):
    """Two directions of beta that trade off: as a product, like `k1` and `k2`, or as a sum."""

    first: Floats
    second: Floats
    ratio: float | None = None  # for a sum, the first parameter's range over the second's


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
        ridges: Sequence[Ridge] = (),
    ) -> None:
        """`centre` is each participant's posterior mean under `reference`."""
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
            *(partial(self._translate, axes[k]) for k in [*leads, *direct, *direct]),
            *(partial(self._scale, d) for d in population.pooled if loose[d]),
        ]
        for ridge in ridges:
            pair = ridge.first, ridge.second
            a, b = (int(abs(population.design[0] @ axis).argmax()) for axis in pair)
            if ridge.ratio is not None:
                self.moves.append(partial(self._trade, ridge, a, b))
                continue
            self.moves.append(partial(self._slide, *pair, a))
            if a in population.pooled and b in population.pooled:
                self.moves += [partial(self._spread, a, b, d) for d in (a, b)]

    def _translate(self, axis: Floats, at: Position, step: float, _: float) -> Proposal:
        change = step * axis
        lead = self._population.design @ change / (1 + self._precision * at.tau**2)
        followed = np.einsum("id,dic->ic", lead, self._follow)
        return Position(at.beta + change, at.tau, at.w + followed), 0.0

    def _stepped(self, index: int, at: Position, step: float, adds: bool) -> tuple[Floats, float]:
        """New SDs. Steps in an SD itself leave the funnel at once, where steps in its log crawl."""
        tau = at.tau.copy()
        added = abs(tau[index] + 0.15 * step * self._population.tau_scale[index])
        tau[index] = added if adds else tau[index] * np.exp(0.3 * step)
        return tau, adds * np.log(at.tau[index] / tau[index])

    def _scale(self, index: int, at: Position, step: float, coin: float) -> Proposal:
        tau, jacobian = self._stepped(index, at, step, coin < 0.6)
        mean = self._population.design[:, index] @ at.beta
        precision, shift = self._precision[:, index], self._shift[:, index]
        before, after = precision + at.tau[index] ** -2, precision + tau[index] ** -2
        offset = at.w[:, index] - (shift + mean / at.tau[index] ** 2) / before
        ratio = np.sqrt(before / after)
        lead = (shift + mean / tau[index] ** 2) / after + ratio * offset
        followed = (lead - at.w[:, index])[:, None] * self._follow[index]
        return Position(at.beta, tau, at.w + followed), float(np.log(ratio).sum() + jacobian)

    def _trade(self, ridge: Ridge, a: int, b: int, at: Position, step: float, _: float) -> Proposal:
        """One step of a spline grows and another shrinks, so that the rest of it stays in place."""
        (first, second, ratio), design, free = ridge, self._population.design, self._population.free
        one, other = (np.append(at.w[:, k], (design[:, k] @ at.beta).mean()) for k in (a, b))
        share = expit(other) - ratio * (expit(one + 0.3 * step) - expit(one))
        if not (share * (1 - share) > 0).all():
            return at, -np.inf
        rise = logit(share) - other
        stretch = log_expit(other) + log_expit(-other) - np.log(share * (1 - share))
        change = 0.3 * step * first + rise[-1] * second
        w = at.w + design @ change
        w[:, :free] += (rise[:-1, None] - rise[-1]) * (design[:, :free] @ second)
        return Position(at.beta + change, at.tau, w), float(
            stretch[-1] + (b < free) * stretch[:-1].sum()
        )

    # No Gaussian describes a curved ridge. The next two moves keep the product of two parameters
    # roughly as it is, by shears that preserve volume.

    def _slide(
        self, first: Floats, second: Floats, a: int, at: Position, step: float, slant: float
    ) -> Proposal:
        """Everyone moves along the ridge, and the group with them."""
        design, free, step = self._population.design, self._population.free, 0.3 * step
        level = np.append(at.w[:, a], (design[:, a] @ at.beta).mean())
        fall = (0.9 + 0.4 * slant) * (log_expit(level + step) - log_expit(level))
        change = step * first - fall[-1] * second
        w = at.w + design @ change
        w[:, :free] -= (fall[:-1, None] - fall[-1]) * (design[:, :free] @ second)
        return Position(at.beta + change, at.tau, w), 0.0

    def _spread(
        self, a: int, b: int, index: int, at: Position, step: float, slant: float
    ) -> Proposal:
        """One SD changes, and participants spread along the ridge to match."""
        tau, jacobian = self._stepped(index, at, step, True)
        ratio, mean = tau[index] / at.tau[index], self._population.design @ at.beta
        w, slant = at.w.copy(), 0.9 + 0.4 * slant
        w[:, index] += (ratio - 1) * (w[:, index] - mean[:, index])
        if index == a:
            w[:, b] -= slant * (log_expit(w[:, a]) - log_expit(at.w[:, a]))
        else:
            w[:, a] -= (w[:, b] - at.w[:, b]) / (slant * expit(-mean[:, a]))
        return Position(at.beta, tau, w), float(len(w) * np.log(ratio) + jacobian)

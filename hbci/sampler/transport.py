"""Moves of the group's coefficients and SDs that carry the participants along."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import expit, log_expit, logit

from hbci.hierarchy.structure import Population
from hbci.kernels.lanes import Floats
from hbci.sampler.mixture import Normal
from hbci.sampler.population import Position, direct_coefficients

type Proposal = tuple[Position, float]  # with the log of the map's Jacobian
type Move = Callable[[Position, float, float], Proposal]  # given a normal and a uniform number


class Ridge(NamedTuple):
    """Two directions of beta that trade off: as a product, a sum, or a height and its rate."""

    first: Floats
    second: Floats
    kind: Literal["product", "sum", "rate"] = "product"
    # For a sum, the first parameter's range over the second's. For a rate, its range times a
    # typical eccentricity.
    scale: float = 1.0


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
            pooled = a in population.pooled and b in population.pooled
            plain = np.allclose(population.design @ ridge.first, np.arange(size) == a)
            if ridge.kind == "sum":
                self.moves.append(partial(self._trade, ridge, a, b))
            elif ridge.kind == "rate" and pooled and plain and people > 2:
                self.moves += [partial(self._bend, ridge, a, b, wide) for wide in (False, True)]
                self.moves.append(partial(self._spread, a, b, a))
            else:
                self.moves.append(partial(self._slide, *pair, a))
                self.moves += [partial(self._spread, a, b, d) for d in (a, b) if pooled]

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
        first, second, _kind, ratio = ridge
        design, free = self._population.design, self._population.free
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

    def _bend(
        self, ridge: Ridge, a: int, b: int, spreads: bool, at: Position, step: float, slant: float
    ) -> Proposal:
        """The rates of saturating rises shift or spread, and each height keeps its rise in place.

        The group's mean and SD of the heights follow the participants'.
        """
        design, w, beta, tau, jacobian = self._population.design, at.w.copy(), at.beta, at.tau, 0.0
        mean = design @ beta
        if spreads:
            tau, jacobian = self._stepped(b, at, step, True)
            w[:, b] += (tau[b] / at.tau[b] - 1) * (w[:, b] - mean[:, b])
            jacobian += len(w) * np.log(tau[b] / at.tau[b])
        else:
            beta, w = beta + 0.3 * step * ridge.second, w + 0.3 * step * design @ ridge.second
        span = (0.6 + 0.8 * slant) * ridge.scale
        before, after = np.expm1(-span * expit(np.maximum([at.w[:, b], w[:, b]], -100)))
        share = expit(at.w[:, a]) * before / after
        if not (share * (1 - share) > 0).all():
            return at, -np.inf
        w[:, a] = logit(share)
        jacobian += (log_expit(-at.w[:, a]) - np.log1p(-share)).sum()
        old, new = at.w[:, a] - mean[:, a], w[:, a] - mean[:, a]
        ratio = new.std() / old.std()
        tau = np.where(np.arange(len(tau)) == a, ratio * tau, tau)
        beta = beta + (new.mean() - ratio * old.mean()) * ridge.first
        return Position(beta, tau, w), float(jacobian + np.log(ratio))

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

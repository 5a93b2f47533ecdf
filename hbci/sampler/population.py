"""Updates of the group's coefficients and SDs."""

from typing import NamedTuple

import numpy as np

from hbci.inference.hierarchy import Population
from hbci.kernels.lanes import Floats
from hbci.sampler.mixture import Normal


class Position(NamedTuple):
    beta: Floats
    tau: Floats
    w: Floats  # (participant, latent coordinate)


def normal_of(population: Population, beta: Floats, tau: Floats) -> Normal:
    return Normal(population.offset + population.design @ beta, tau)


def direct_coefficients(population: Population) -> np.ndarray:
    """Which coefficients the likelihood reads directly, in the order of their latent copies."""
    return (
        population.design[0, population.free :].argmax(axis=1)
        if population.beta_sd.size
        else np.zeros(0, int)
    )


def log_prior(population: Population, at: Position) -> float:
    """Up to a constant, as a density over beta, the logs of the pooled SDs, and w."""
    free, tau = population.free, at.tau[population.pooled]
    z = (at.w - population.offset - population.design @ at.beta)[:, :free] / at.tau[:free]
    b = (at.beta - population.beta_mean) / population.beta_sd
    t = tau / population.tau_scale[population.pooled]
    return float(-0.5 * (np.vdot(z, z) + b @ b + t @ t) - (len(z) - 1) * np.log(tau).sum())


def given_participants(population: Population, at: Position, rng: np.random.Generator) -> Position:
    """The centred update, which leaves every likelihood as it is."""
    free, pooled = population.free, population.pooled
    own = np.ones(len(at.beta), bool)
    own[direct_coefficients(population)] = False
    design = population.design[:, :free][:, :, own] / at.tau[:free, None]
    design = design.reshape(len(at.w) * free, own.sum())
    scaled = ((at.w - population.offset)[:, :free] / at.tau[:free]).ravel()
    prior = population.beta_sd[own] ** -2
    precision = design.T @ design + np.diag(prior)
    noise = np.linalg.cholesky(precision) @ rng.standard_normal(len(prior))
    beta = at.beta.copy()
    beta[own] = np.linalg.solve(
        precision, scaled @ design + prior * population.beta_mean[own] + noise
    )

    squares = ((at.w - normal_of(population, beta, at.tau).mean)[:, pooled] ** 2).sum(axis=0)
    count, scale = len(at.w), population.tau_scale[pooled]

    def density(tau: Floats) -> Floats:
        return -0.5 * (squares / tau**2 + (tau / scale) ** 2) - (count - 1) * np.log(tau)

    tau, current = at.tau.copy(), density(at.tau[pooled])
    for step in rng.normal(0, 1.7 / np.sqrt(count), (6, len(pooled))):
        proposed = density(moved := tau[pooled] * np.exp(step))
        accepted = proposed - current > -rng.standard_exponential(len(pooled))
        tau[pooled[accepted]], current[accepted] = moved[accepted], proposed[accepted]
    return Position(beta, tau, at.w)


class Transport:
    """Moves of one coefficient or SD that carry the participants along with it.

    The centred update crawls where the data say little about a parameter, and cannot move a shared
    one at all. Here each participant follows as far as a Gaussian approximation of the likelihood
    allows, and their other parameters compensate.
    """

    def __init__(
        self, population: Population, information: Floats, centre: Floats, reference: Normal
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
        self._axes = np.diag(population.beta_sd / np.sqrt(people))
        self._axes[np.ix_(direct, direct)] = (vectors / np.sqrt(values)).T

        # Well-informed participants hardly follow, which the centred update does for nothing.
        loose = (1 / (1 + self._precision * (reference.tau / 3) ** 2)).mean(axis=0) > 0.15
        leads = abs(population.design).sum(axis=0).T @ loose > 0
        shifts = [*np.flatnonzero(leads), *direct, *direct]
        self.moves = [(False, k) for k in shifts] + [
            (True, d) for d in population.pooled if loose[d]
        ]

    def propose(self, at: Position, move: int, step: float) -> tuple[Position, float]:
        """The new position, and the log of the map's Jacobian."""
        scales, index = self.moves[move]
        if not scales:
            change = step * self._axes[index]
            lead = self._population.design @ change / (1 + self._precision * at.tau**2)
            followed = np.einsum("id,dic->ic", lead, self._follow)
            return Position(at.beta + change, at.tau, at.w + followed), 0.0
        tau = at.tau.copy()
        tau[index] *= np.exp(0.3 * step)
        mean = self._population.design[:, index] @ at.beta
        before, after = (self._precision[:, index] + t[index] ** -2 for t in (at.tau, tau))
        offset = at.w[:, index] - (self._shift[:, index] + mean / at.tau[index] ** 2) / before
        ratio = np.sqrt(before / after)
        lead = (self._shift[:, index] + mean / tau[index] ** 2) / after + ratio * offset
        followed = (lead - at.w[:, index])[:, None] * self._follow[index]
        return Position(at.beta, tau, at.w + followed), float(np.log(ratio).sum())

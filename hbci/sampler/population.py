"""The group's density, and its update given the participants."""

from typing import NamedTuple

import numpy as np

from hbci.hierarchy.structure import Population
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
    b = population.beta_whiten @ (at.beta - population.beta_mean)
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
    prior = population.beta_whiten[:, own].T @ population.beta_whiten
    precision = design.T @ design + prior[:, own]
    noise = np.linalg.cholesky(precision) @ rng.standard_normal(len(prior))
    beta = np.where(own, 0, at.beta)
    pull = scaled @ design + prior @ (population.beta_mean - beta)
    beta[own] = np.linalg.solve(precision, pull + noise)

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

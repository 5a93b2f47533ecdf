"""Gaussian mixtures that outline each participant's likelihood, and the moves they guide."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from hbci.kernels.lanes import Floats, Integers
from hbci.sampler.mixture_kernels import UNIFORMS, condition, propose

type LogLikelihood = Callable[[Floats], Floats]


class Normal(NamedTuple):
    """A population: a mean for each participant and coordinate, and an SD for each coordinate."""

    mean: Floats
    tau: Floats

    def log_density(self, w: Floats) -> Floats:
        """Up to a constant."""
        return -0.5 * (((w - self.mean) / self.tau) ** 2).sum(axis=-1)


class Components(NamedTuple):
    """One participant's posterior under some population, with components on the first axis."""

    weight: Floats
    centre: Floats
    covariance: Floats


class Mixture(NamedTuple):
    """Components with the population divided out, so that any other can be multiplied in.

    The first axis is the participant and the last the component.
    """

    precision: Floats
    shift: Floats
    constant: Floats

    @staticmethod
    def of(components: Components, population: Normal) -> Mixture:
        scale = np.outer(population.tau, population.tau)
        values, vectors = np.linalg.eigh(components.covariance / scale)
        # A component wider than the population would have a negative precision.
        gains = np.maximum(1 / values - 1, 0)
        precision = (vectors * gains[:, None]) @ vectors.mT / scale
        shift = np.matvec(precision, components.centre)
        shift += (components.centre - population.mean) / population.tau**2
        parts = precision, shift, np.zeros(len(shift))
        bare = Mixture(*(np.ascontiguousarray(np.moveaxis(part, 0, -1)[None]) for part in parts))
        return bare._replace(constant=np.log(components.weight) - bare.log_weights(population))

    def log_weights(self, population: Normal) -> Floats:
        return condition(*self, *population, len(population.tau))[2]

    def flattened(self, heat: float, population: Normal) -> Mixture:
        """With wider components of the same weights, which give the mixture heavy tails."""
        wide = Mixture(heat * self.precision, heat * self.shift, 0 * self.constant)
        return wide._replace(constant=self.log_weights(population) - wide.log_weights(population))

    def blend(self, other: Mixture, share: float, population: Normal) -> Mixture:
        """Both mixtures' components, with `share` of the weight on the other's."""
        parts = [
            part._replace(
                constant=part.constant + np.log(own) - logsumexp(part.log_weights(population))
            )
            for part, own in ((self, 1 - share), (other, share))
        ]
        return Mixture(*(np.concatenate(pair, axis=-1) for pair in zip(*parts, strict=True)))

    @staticmethod
    def stack(mixtures: Sequence[Mixture]) -> Mixture:
        return Mixture(*map(np.concatenate, zip(*mixtures, strict=True)))


class Walker:
    """Metropolis steps for each row of `w`, reversible under likelihood × population."""

    def __init__(self, mixture: Mixture, population: Normal, free: int, who: Integers) -> None:
        root, centre, log_weight, log_root = condition(*mixture, *population, free)
        # No component is ever dropped: the weights are rough, and a mode may be in any of them.
        weight = 0.95 * softmax(log_weight, axis=1) + 0.05 / log_weight.shape[1]
        self._tables = root, centre, weight, np.log(weight) + log_root, *population, who
        self._free = free

    def walk(
        self,
        log_likelihood: LogLikelihood,
        w: Floats,
        value: Floats,
        steps: int,
        rng: np.random.Generator,
    ) -> tuple[Floats, Floats]:
        """The rows and their log-likelihoods after `steps` steps."""
        w, value = w.copy(), value.copy()
        normal = rng.standard_normal((steps, len(w), self._free))
        uniform = rng.random((steps, len(w), UNIFORMS))
        threshold = -rng.standard_exponential((steps, len(w)))
        for step in range(steps if self._free else 0):
            moved, ratio = propose(*self._tables, w, normal[step], uniform[step])
            proposed = log_likelihood(moved)
            accepted = proposed - value + ratio > threshold[step]
            np.copyto(w, moved, where=accepted[:, None])
            np.copyto(value, proposed, where=accepted)
        return w, value


def fit_components(
    points: Floats, count: int, tau: Floats, rng: np.random.Generator, iterations: int = 8
) -> Components:
    """Expectation-maximisation, from seeds spread out on the population's scale."""
    middle = points.mean(axis=0)
    x = (points - middle) / tau
    size = x.shape[1]
    distances = np.empty((count, len(x)))
    chance = np.ones(len(x))
    for k in range(count):
        distances[k] = ((x - x[rng.choice(len(x), p=chance / chance.sum())]) ** 2).sum(axis=1)
        chance = distances[: k + 1].min(axis=0) + 1e-12
    shares = 1.0 * (distances == distances.min(axis=0))
    # With these products, each half of an iteration is one matrix multiplication.
    products = (x[:, :, None] * x[:, None, :]).reshape(len(x), -1)
    for _ in range(iterations):
        shares += 1e-9
        mass = shares.sum(axis=1)
        centre = shares @ x / mass[:, None]
        scatter = (shares @ products).reshape(count, size, size)
        scatter -= mass[:, None, None] * centre[:, :, None] * centre[:, None, :]
        # Small components borrow the average shape, so that none is singular.
        typical = scatter.sum(axis=0) / len(x) + 1e-10 * np.eye(size)
        covariance = (scatter + 0.5 * size * typical) / (mass + 0.5 * size)[:, None, None]
        precision = np.linalg.inv(covariance)
        shift = np.matvec(precision, centre)
        lead = np.log(mass) - 0.5 * (np.linalg.slogdet(covariance)[1] + np.vecdot(shift, centre))
        logs = lead[:, None] + shift @ x.T - 0.5 * precision.reshape(count, -1) @ products.T
        shares = np.exp(np.maximum(logs - logs.max(axis=0), -50))
        shares /= shares.sum(axis=0)
    return Components(mass / mass.sum(), middle + centre * tau, covariance * np.outer(tau, tau))

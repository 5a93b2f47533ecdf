"""Learning one participant's surrogate and mixture, by sampling the one and correcting it."""

from collections.abc import Sequence
from copy import deepcopy
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from hbci.errors import InputError
from hbci.estimation.objective import FAILED
from hbci.estimation.search import coarse_objective, find_optima
from hbci.estimation.starts import starts_of
from hbci.kernels.lanes import WIDTH, Floats
from hbci.sampler.mixture import Components, Mixture, Normal, Walker, fit_components
from hbci.sampler.refuges import Refuges
from hbci.sampler.surrogate import Quadratic, Surrogate, fit_quadratic
from hbci.sampler.target import Target

_PARTICLES = 400
_SNAPSHOTS, _MOST_STEPS = 6, 15
# Optima further below the best than this cannot be rescued by any population.
_HOPELESS = 30.0
# Points this far below the typical height of the posterior may still mark a mode that matters.
_PLAUSIBLE = 6.0
# The SD of the surrogate's error at which about 90% of proposals are accepted.
_GOOD_ENOUGH = 0.12


class Examples(NamedTuple):
    """Evaluations of the real likelihood, one row each. The last three are by unit."""

    w: Floats
    link: Floats
    value: Floats
    gradient: Floats

    def heights(self, reference: Normal) -> Floats:
        """The log posterior, up to a constant."""
        return np.asarray(self.value.sum(axis=1) + reference.log_density(self.w))


class Sketch(NamedTuple):
    """What has been learned about one participant, under the population `reference`."""

    reference: Normal
    quadratics: list[Quadratic]
    mixture: Mixture
    particles: Floats
    information: Floats  # the likelihood's mean curvature over the particles
    error: float  # SD of the surrogate's error at new particles
    examples: Examples
    refuges: Refuges


def first_sketch(target: Target, reference: Normal, seed: Sequence[int]) -> Sketch:
    """From the likelihood's optima outwards, hot at first so as to spill into other modes."""
    rng = np.random.default_rng(seed)
    modes = _modes(target, reference, rng)
    pick = rng.choice(len(modes.weight), _PARTICLES, p=modes.weight)
    noise = rng.standard_normal((_PARTICLES, len(reference.tau)))
    particles = modes.centre[pick] + np.matvec(np.linalg.cholesky(modes.covariance)[pick], noise)
    examples = _evaluate(target, np.vstack([modes.centre, particles[: _batch(target)]]))
    mixture, heats = Mixture.of(modes, reference), (0.7, 0.5, 0.5, 0.7, 1.0, 1.0, 1.0, 1.0)
    shapes = {
        p.name for f in target.slots.observer.families if len(f.modes) > 1 for p in f.parameters
    }
    varied = [c for c, p in enumerate(target.owner) if target.slots.free[p].name in shapes]
    refuges = Refuges(np.array(varied, np.int64), 0.75 * reference.tau)
    return _learn(target, reference, mixture, particles, examples, refuges, heats, 2 * WIDTH, rng)


def refined_sketch(
    target: Target,
    sketch: Sketch,
    reference: Normal,
    visited: Floats,
    probes: Floats,
    seed: Sequence[int],
) -> Sketch:
    """Concentrate on where the population puts this participant, and check where pilots went."""
    rng, heats = np.random.default_rng(seed), (0.6, 0.8, 1.0, 1.0)
    examples = _evaluate(target, probes, sketch.examples)
    count = WIDTH * (1 + sum(len(f.modes) > 1 for f in target.slots.observer.families))
    cloud = np.vstack([sketch.particles, visited])
    mixture = Mixture.of(fit_components(cloud, count, reference.tau, rng), reference)
    particles = rng.permutation(cloud)[:_PARTICLES]
    return _learn(
        target, reference, mixture, particles, examples, deepcopy(sketch.refuges), heats, count, rng
    )


def plausible(sketch: Sketch) -> Floats:
    """The best examples by the real likelihood, over all the modes that have been seen."""
    height = sketch.examples.heights(sketch.reference)
    return sketch.examples.w[np.resize(np.argsort(-height)[: len(height) // 2], _PARTICLES)]


def _batch(target: Target) -> int:
    return 20 + 6 * len(target.slots.free)


def _evaluate(target: Target, points: Floats, earlier: Examples | None = None) -> Examples:
    new = Examples(
        points, *map(np.array, zip(*(target.by_unit(w[None]) for w in points), strict=True))
    )
    usable = np.isfinite(new.gradient).all(axis=(1, 2)) & (new.value > -FAILED).all(axis=1)
    new = Examples(*(field[usable] for field in new))
    return (
        new if earlier is None else Examples(*map(np.concatenate, zip(earlier, new, strict=True)))
    )


def _fit(target: Target, examples: Examples, reference: Normal) -> list[Quadratic]:
    """Each unit's quadratic, with most weight on the examples that the posterior visits."""
    posterior = examples.heights(reference)
    deficit = posterior.max() - posterior - len(reference.tau) - 2
    _, link, value, gradient = examples
    return [
        fit_quadratic(target.features, link[:, unit], value[:, unit], gradient[:, unit], deficit)
        for unit in range(len(target.loading))
    ]


def _learn(
    target: Target,
    reference: Normal,
    mixture: Mixture,
    particles: Floats,
    examples: Examples,
    refuges: Refuges,
    heats: Sequence[float],
    count: int,
    rng: np.random.Generator,
) -> Sketch:
    who, size = np.zeros(_PARTICLES, np.int64), len(reference.tau)
    quadratics, error, initial = _fit(target, examples, reference), np.inf, mixture
    for number, heat in enumerate(heats):
        if error < _GOOD_ENOUGH and heat == heats[number - 1] and number < len(heats) - 1:
            continue
        tables = Quadratic.stack([quadratics])
        surrogate = Surrogate(target.features, target.owner, target.loading[None], tables)

        def tempered(w: Floats, surrogate: Surrogate = surrogate, heat: float = heat) -> Floats:
            return heat * surrogate(w, who) + refuges.bonus(w)

        # The initial components stay, so that a mode can come back after its particles have left.
        walker = Walker(mixture.blend(initial, 0.2, reference), reference, size, who)
        # Particles that a corrected surrogate has stranded restart from the others.
        height, cloud = tempered(particles) + reference.log_density(particles), []
        sound = np.flatnonzero(height >= np.quantile(height, 0.9) - 10 - size)
        kept = np.r_[sound, rng.choice(sound, _PARTICLES - len(sound))]
        particles, heights = particles[kept], examples.heights(reference)
        good = examples.w[heights > heights.max() - size / 2 - _PLAUSIBLE]
        last = number == len(heats) - 1
        for _ in range(2 + _SNAPSHOTS * (1 + last * count // WIDTH)):
            refuges.rebalance(particles, good)
            steps = min(size + 1, _MOST_STEPS)
            particles = walker.walk(tempered, particles, tempered(particles), steps, rng)[0]
            cloud.append(particles)
        components = fit_components(np.vstack(cloud[2:]), count, reference.tau, rng)
        mixture = Mixture.of(components, reference)

        known = len(examples.w)
        examples = _evaluate(target, rng.permutation(particles)[: _batch(target)], examples)
        new = Examples(*(field[known:] for field in examples))
        if len(new.w) < 2:
            raise InputError(_impossible(target))
        error = float(np.std(new.value.sum(axis=1) - surrogate(new.w, who[: len(new.w)])))
        quadratics = _fit(target, examples, reference)

    # By Stein's identity, the posterior's mean curvature is the covariance of its gradient.
    gradient = (new.gradient @ target.owned.T * target.loading).sum(axis=1) * reference.tau
    gradient -= (new.w - reference.mean) / reference.tau
    values, vectors = np.linalg.eigh(np.atleast_2d(np.cov(gradient.T)))
    information = vectors * np.maximum(values - 1, 0) @ vectors.T
    information /= np.outer(reference.tau, reference.tau)
    return Sketch(reference, quadratics, mixture, particles, information, error, examples, refuges)


def _impossible(target: Target) -> str:
    return (
        f"Participant {target.trials['participant'].iloc[0]} cannot be sampled: with these fixed "
        "values and bounds, the responses are impossible or the grid would pass its size limit."
    )


def latent_near(target: Target, values: Floats, reference: Normal) -> Floats:
    """The latent vector that gives every unit these parameters, or the nearest plausible one."""
    link = np.array([p.to_link(v) for p, v in zip(target.slots.free, values, strict=True)])
    matrix = (target.loading[:, None, :] * target.owned.T).reshape(-1, len(target.owner))
    wanted = np.tile(np.clip(link, -12, 12), len(target.loading)) - matrix @ reference.mean[0]
    deviation = np.linalg.lstsq(matrix * reference.tau, wanted)[0]
    return reference.mean[0] + reference.tau * deviation


def _modes(target: Target, reference: Normal, rng: np.random.Generator) -> Components:
    """A Gaussian at each of the posterior's modes, reached from the likelihood's optima."""
    objective = coarse_objective(target.slots, target.trials, target.numerics)
    optima = find_optima(objective, starts_of(target.slots, target.trials), rng, passes=1)
    if optima[0].nll >= FAILED:
        raise InputError(_impossible(target))
    # Optima that lie furthest from those already taken come first, so that none is crowded out.
    hopeful = np.array([o.x for o in optima if o.nll < optima[0].nll + _HOPELESS])
    distinct = hopeful[:1]
    while len(distinct) < WIDTH and (gaps := cdist(hopeful, distinct).min(axis=1)).max() > 1:
        distinct = np.vstack([distinct, hopeful[gaps.argmax()]])
    starts = (latent_near(target, objective.to_natural(x), reference) for x in distinct)
    found = [_laplace(target, w, reference) for w in starts]
    height, centre, covariance = (
        np.array(field)[np.arange(WIDTH) % len(found)] for field in zip(*found, strict=True)
    )
    return Components(softmax(np.maximum(height - height.max(), -4) / 2), centre, covariance)


def _laplace(target: Target, w: Floats, reference: Normal) -> tuple[float, Floats, Floats]:
    """Height, place and covariance of the nearby mode, by scoring with the trials' gradients."""

    def height(w: Floats) -> float:
        return float(target(w[None])[0] + reference.log_density(w)[0])

    best = height(w)
    for _ in range(4):
        base, steps = target.pointwise(w[None]), 1e-4 * np.diag(reference.tau)
        scores = np.nan_to_num([target.pointwise((w + step)[None]) - base for step in steps]) / 1e-4
        covariance = np.linalg.inv(scores @ scores.T + np.eye(len(w)))
        slope = scores.sum(axis=1) - (w - reference.mean[0]) / reference.tau
        for length in 1.0, 0.4, 0.15, 0.05:
            moved = w + length * reference.tau * (covariance @ slope)
            if (reached := height(moved)) > best:
                w, best = moved, reached
                break
    return best, w, covariance * np.outer(reference.tau, reference.tau)

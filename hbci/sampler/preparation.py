"""From a hierarchy to a plan and dispersed starting points, before any draw is kept."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hbci.inference.hierarchy import Hierarchy, Population
from hbci.kernels.lanes import Floats
from hbci.likelihood.numerics import Numerics
from hbci.parallel import run_all
from hbci.sampler.chain import Draws, Plan, State, advance, starting
from hbci.sampler.learning import Sketch, first_sketch, refined_sketch
from hbci.sampler.mixture import Mixture, Normal
from hbci.sampler.population import Position, direct_coefficients, normal_of
from hbci.sampler.surrogate import Features, Quadratic, Surrogate, padded_stack
from hbci.sampler.target import Target
from hbci.sampler.transport import Transport

_PILOT_CHAINS, _PILOT_SWEEPS = 4, 100
_MOST_STAGES, _STICKY = 5, 1.5
# The mixture learned under the wide prior stays in use, for modes that the pilot chains missed.
_WIDE_SHARE, _TAIL_SHARE = 0.1, 0.03


class Learned(NamedTuple):
    """All that preparation finds, as plain arrays with the participant on the first axis."""

    whiten: np.ndarray
    terms: np.ndarray
    limits: np.ndarray
    precision: np.ndarray
    shift: np.ndarray
    constant: np.ndarray
    information: np.ndarray
    centre: np.ndarray
    candidates: np.ndarray  # draws under the wide prior, to start chains from
    reference_mean: np.ndarray
    reference_tau: np.ndarray
    error: np.ndarray


def learn(
    hierarchy: Hierarchy, numerics: Numerics, seed: int, cores: int | None, progress: bool
) -> Learned:
    """Sketch each participant under the prior, then under what pilot chains make of the group."""
    population, people = hierarchy.population, range(len(hierarchy.participants))
    targets = [Target(hierarchy, numerics, [i]) for i in people]
    everyone = Target(hierarchy, numerics, people)
    spread = population.tau_scale**2 + (population.design**2).mean(axis=0) @ population.beta_sd**2
    wide = normal_of(population, population.beta_mean, np.sqrt(spread))
    jobs: list[tuple] = [(targets[i], _own(wide, i), (seed, 0, i)) for i in people]
    sketches = first = run_all(first_sketch, jobs, cores, "Finding modes" if progress else None)
    learned = _gathered(first, first, wide)

    starts = [
        start_in_mode(hierarchy, learned, mode_of(hierarchy, n)) for n in range(_PILOT_CHAINS)
    ]
    for stage in range(1, _MOST_STAGES + 1):
        plan = plan_of(hierarchy, learned, everyone)
        jobs = [(plan, at, (seed, stage, 0, n)) for n, at in enumerate(starts)]
        runs, errors = zip(*run_all(_pilot, jobs, cores), strict=True)
        # A chain sticks where the surrogate is too low, so the pilots dwell on its faults.
        median, high = np.quantile(np.concatenate(errors), [0.5, 0.97], axis=0)
        poor = [i for i in people if stage <= 2 or not high[i] - median[i] < _STICKY]
        if not poor:
            break
        pilots = Draws(*map(np.concatenate, zip(*runs, strict=True)))
        reference = _reference(population, pilots)
        jobs = [
            (targets[i], sketches[i], _own(reference, i), pilots.w[:, i], (seed, stage, 1, i))
            for i in poor
        ]
        label = "Learning shapes" if progress else None
        refined = dict(zip(poor, run_all(refined_sketch, jobs, cores, label), strict=True))
        sketches = [refined.get(i, sketches[i]) for i in people]
        learned = _gathered(sketches, first, reference)
        if stage > 1:
            starts = [Position(run.beta[-1], run.tau[-1], run.w[-1]) for run in runs]
    return learned


def plan_of(hierarchy: Hierarchy, learned: Learned, target: Target | None) -> Plan:
    people = range(len(hierarchy.participants))
    loading = padded_stack([hierarchy.loading[hierarchy.unit_person == i] for i in people])
    tables = Quadratic(learned.whiten, learned.terms, learned.limits)
    reference = Normal(learned.reference_mean, learned.reference_tau)
    return Plan(
        hierarchy.population,
        Mixture(learned.precision, learned.shift, learned.constant),
        Transport(
            hierarchy.population, learned.information, learned.centre, reference, _ridges(hierarchy)
        ),
        Surrogate(Features(hierarchy.slots), hierarchy.owner, loading, tables),
        target,
    )


def _ridges(hierarchy: Hierarchy) -> list[tuple[Floats, Floats]]:
    """Neighbouring parameters of one family, as the directions of beta that raise each."""
    raises = {}
    for block in hierarchy.blocks:
        if block.regression.pooling != "independent":
            raises[block.regression.parameter.name] = 0 * hierarchy.population.beta_mean
            raises[block.regression.parameter.name][block.beta] = 0.3 * block.regression.level
    return [
        (raises[first.name], raises[second.name])
        for family in hierarchy.slots.observer.families
        for first, second in pairwise(family.parameters)
        if first.name in raises and second.name in raises
    ]


def mode_of(hierarchy: Hierarchy, chain: int) -> dict[str, float]:
    """One mode of each family, in turn, so that chains start apart and R-hat can see a failure."""
    families = hierarchy.slots.observer.families
    return {k: v for f in families for k, v in f.modes[chain % len(f.modes)].items()}


def start_in_mode(hierarchy: Hierarchy, learned: Learned, mode: Mapping[str, float]) -> Position:
    """Everyone close to `mode`, and near their own estimates in the parameters that it omits."""
    population, w = hierarchy.population, learned.centre.copy()
    tau = np.where(np.arange(w.shape[1]) < population.free, population.tau_scale, 0.0)
    design = population.design.reshape(w.size, len(population.beta_mean))
    beta = np.linalg.lstsq(design, (w - population.offset).ravel())[0]
    named = np.zeros(len(tau), bool)
    for block in hierarchy.blocks:
        part, p = block.regression, block.regression.parameter
        if p.name in mode and part.pooling != "independent":
            inset = 0.003 * (p.upper - p.lower)
            link = p.to_link(np.clip(mode[p.name], p.lower + inset, p.upper - inset))
            beta[block.beta] = link * part.level
            tau[block.own] *= 0.2
            named[block.own] = True
    offsets = learned.candidates - normal_of(population, beta, tau).mean[:, None]
    nearest = (np.minimum(offsets[:, :, named] ** 2, 9)).sum(axis=2).argmin(axis=1)
    w = learned.candidates[np.arange(len(w)), nearest]
    w[:, population.free :] = beta[direct_coefficients(population)]
    return Position(beta, tau, w)


def settle(plan: Plan, at: Position, rng: np.random.Generator) -> State:
    """Bring a start within the surrogate's reach, where the real likelihood will let it move."""
    rough = plan._replace(target=None)
    state = advance(rough, starting(plan, at), 5, rng, hold_group=True)[0]
    return advance(rough, state, 10, rng, tune=True)[0]


def _pilot(plan: Plan, at: Position, seed: Sequence[int]) -> tuple[Draws, Floats]:
    """A short chain, and the surrogate's errors along it."""
    rng, who = np.random.default_rng(seed), np.arange(len(at.w))
    draws = advance(plan, settle(plan, at, rng), _PILOT_SWEEPS, rng, tune=True)[1]
    draws = Draws(*(field[_PILOT_SWEEPS // 4 :] for field in draws))
    assert plan.target is not None
    return draws, np.array([plan.target(w) - plan.surrogate(w, who) for w in draws.w[::3]])


def _reference(population: Population, pilots: Draws) -> Normal:
    """A population wide enough to hold all those that the pilot chains visited."""
    beta, tau = pilots.beta, pilots.tau
    means = population.offset + np.einsum("ick,nk->nic", population.design, beta)
    unsure = means.var(axis=0).mean(axis=0) * np.where(tau[0] > 0, 1, 9)
    return Normal(means.mean(axis=0), np.sqrt((tau**2).mean(axis=0) + unsure + 1e-4))


def _own(population: Normal, participant: int) -> Normal:
    return Normal(population.mean[[participant]], population.tau)


def _gathered(sketches: list[Sketch], first: list[Sketch], reference: Normal) -> Learned:
    mixtures = [
        sketch.mixture.blend(early.mixture, _WIDE_SHARE, sketch.reference).blend(
            early.mixture.flattened(0.2, sketch.reference), _TAIL_SHARE, sketch.reference
        )
        for sketch, early in zip(sketches, first, strict=True)
    ]
    return Learned(
        *Quadratic.stack([sketch.quadratics for sketch in sketches]),
        *Mixture.stack(mixtures),
        np.array([sketch.information for sketch in sketches]),
        np.array([sketch.particles.mean(axis=0) for sketch in sketches]),
        np.array([sketch.particles for sketch in first]),
        *reference,
        np.array([sketch.error for sketch in sketches]),
    )

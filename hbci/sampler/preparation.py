"""From a hierarchy to a plan and dispersed starting points, before any draw is kept."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hbci.hierarchy.structure import Hierarchy, Population
from hbci.kernels.lanes import Floats
from hbci.likelihood.numerics import Numerics
from hbci.parallel import run_all
from hbci.sampler.chain import Draws, Plan, State, advance, starting, wander
from hbci.sampler.features import features_of
from hbci.sampler.learning import Sketch, first_sketch, plausible, refined_sketch
from hbci.sampler.mixture import LogLikelihood, Mixture, Normal
from hbci.sampler.population import Position, direct_coefficients, normal_of
from hbci.sampler.surrogate import Quadratic, Surrogate, padded_stack
from hbci.sampler.target import Everyone, Target
from hbci.sampler.transport import Ridge, Transport

_PILOT_CHAINS, _PILOT_SWEEPS = 4, 100
_MOST_STAGES, _STICKY = 5, 1.5
# The mixture learned under the wide prior stays in use, for modes that the pilot chains missed.
_WIDE_SHARE, _TAIL_SHARE = 0.1, 0.03
_TYPICAL_SHARE = 0.25  # of the edge, for the eccentricity at which trials pin down the noise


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
    candidates: np.ndarray  # to start chains from
    reference_mean: np.ndarray
    reference_tau: np.ndarray
    error: np.ndarray


def learn(
    hierarchy: Hierarchy, numerics: Numerics, seed: int, cores: int, progress: bool
) -> Learned:
    """Sketch each participant under the prior, then under what pilot chains make of the group."""
    population, people = hierarchy.population, range(len(hierarchy.participants))
    targets = [Target(hierarchy, numerics, [i]) for i in people]
    everyone = Everyone(hierarchy, numerics, math.ceil(cores / _PILOT_CHAINS))
    wide = wide_reference(population)
    jobs: list[tuple] = [(targets[i], _own(wide, i), (seed, 0, i)) for i in people]
    sketches = first = run_all(first_sketch, jobs, cores, "Finding modes" if progress else None)
    learned = _gathered(first, first, wide)

    starts = [
        start_in_mode(hierarchy, learned, mode_of(hierarchy, n)) for n in range(_PILOT_CHAINS)
    ]
    least_stages = 1 + (bool(_ridges(hierarchy)) or population.free < len(wide.tau))
    for stage in range(1, _MOST_STAGES + 1):
        plan = plan_of(hierarchy, learned, everyone)
        jobs = [(plan, at, (seed, stage, 0, n)) for n, at in enumerate(starts)]
        runs, probes, errors = zip(*run_all(_pilot, jobs, cores), strict=True)
        # A chain sticks where the surrogate is too low, and wastes proposals where it is too high.
        low, median, high = np.quantile(np.concatenate(errors), [0.1, 0.5, 0.97], axis=0)
        sound = (high - median < _STICKY) & (median - low < 2 * _STICKY)
        poor = [i for i in people if stage <= least_stages or not sound[i]]
        if not poor:
            break
        pilots = Draws(*map(np.concatenate, zip(*runs, strict=True)))
        reference, probed = _reference(population, pilots), np.concatenate(probes)
        jobs = [
            (
                targets[i],
                sketches[i],
                _own(reference, i),
                pilots.w[:, i],
                probed[:, i],
                (seed, stage, 1, i),
            )
            for i in poor
        ]
        label = "Learning shapes" if progress else None
        refined = dict(zip(poor, run_all(refined_sketch, jobs, cores, label), strict=True))
        sketches = [refined.get(i, sketches[i]) for i in people]
        learned = _gathered(sketches, first, reference)
        if stage > 1:
            starts = [Position(run.beta[-1], run.tau[-1], run.w[-1]) for run in runs]
    return learned


def wide_reference(population: Population) -> Normal:
    """Where the priors put a participant."""
    spread = population.tau_scale**2 + (population.design**2).mean(axis=0) @ population.beta_sd**2
    return normal_of(population, population.beta_mean, np.sqrt(spread))


def plan_of(hierarchy: Hierarchy, learned: Learned, target: LogLikelihood) -> Plan:
    people = range(len(hierarchy.participants))
    loading = padded_stack([hierarchy.loading[hierarchy.unit_person == i] for i in people])
    # Steps on the surrogate are worth about as much time as the real likelihood takes.
    bisensory = np.isfinite(hierarchy.slots.observer.stimuli(hierarchy.trials)).sum(axis=1) > 1
    effort = np.clip(bisensory.sum() / (500 * len(people)), 1, 4)
    ridges = _ridges(hierarchy) * round(effort)
    tables = Quadratic(learned.whiten, learned.terms, learned.limits)
    reference = Normal(learned.reference_mean, learned.reference_tau)
    return Plan(
        hierarchy.population,
        Mixture(learned.precision, learned.shift, learned.constant),
        Transport(hierarchy.population, learned.information, learned.centre, reference, ridges),
        Surrogate(features_of(hierarchy.slots), hierarchy.owner, loading, tables),
        target,
        effort,
    )


def _ridges(hierarchy: Hierarchy) -> list[Ridge]:
    """Neighbouring parameters of one family, as the directions of beta that raise each."""
    raises = {}
    for block in hierarchy.blocks:
        if block.regression.pooling != "independent":
            raises[block.regression.parameter.name] = 0 * hierarchy.population.beta_mean
            raises[block.regression.parameter.name][block.beta] = block.regression.level
    ridges = []
    for family in hierarchy.slots.observer.families:
        own = [hierarchy.slots.observer.parameter(p.name) for p in family.parameters]
        pairs = list(pairwise(own[-2:] if family.saturates else own))
        if family.pivots:
            # Each step trades against its neighbours, and the early ones against the first.
            pairs = [
                *((second, first) for first, second in pairs),
                *((p, own[0]) for p in own[2:5]),
            ]
        for first, second in pairs:
            if first.name not in raises or second.name not in raises:
                continue
            pair, width = (raises[first.name], raises[second.name]), second.upper - second.lower
            if family.pivots:
                ridges.append(Ridge(*pair, "sum", (first.upper - first.lower) / width))
            elif family.saturates:
                span = _TYPICAL_SHARE * hierarchy.slots.observer.edge * width
                ridges.append(Ridge(*pair, "rate", span))
            else:
                ridges.append(Ridge(*pair))
    return ridges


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


def warm_up(plan: Plan, at: Position, sweeps: int, rng: np.random.Generator) -> tuple[State, Draws]:
    """The participants settle under the group that they were given, before that moves."""
    state = advance(plan, starting(plan, at), 4, rng, tune=True, hold_group=True)[0]
    return advance(plan, state, sweeps, rng, tune=True)


def _pilot(plan: Plan, at: Position, seed: Sequence[int]) -> tuple[Draws, Floats, Floats]:
    """A short chain, then some of its positions and proposals, with the surrogate's errors."""
    rng, who = np.random.default_rng(seed), np.arange(len(at.w))
    draws = Draws(*(f[_PILOT_SWEEPS // 4 :] for f in warm_up(plan, at, _PILOT_SWEEPS, rng)[1]))
    probes = []
    for position in map(Position, *(field[::5] for field in draws[:3]), strict=True):
        guess = plan.surrogate(position.w, who)
        probes += [position.w, wander(plan, position, guess, False, rng)[0]]
    errors = [plan.target(w) - plan.surrogate(w, who) for w in probes]
    return draws, np.array(probes), np.nan_to_num(errors, nan=-1e9)


def _reference(population: Population, pilots: Draws) -> Normal:
    """A population wide enough to hold all those that the pilot chains visited."""
    beta, tau = pilots.beta, pilots.tau
    means = population.offset + np.einsum("ick,nk->nic", population.design, beta)
    unsure = means.var(axis=0).mean(axis=0) * np.where(tau[0] > 0, 1, 9)
    return Normal(means.mean(axis=0), 1.3 * np.sqrt((tau**2).mean(axis=0) + unsure + 1e-4))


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
        np.array([plausible(sketch) for sketch in first]),
        *reference,
        np.array([sketch.error for sketch in sketches]),
    )

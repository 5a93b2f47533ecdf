"""One chain: sweeps of participants' moves, the centred update, and moves of the whole group."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hbci.hierarchy.structure import Population
from hbci.kernels.lanes import Floats, Integers
from hbci.sampler.mixture import LogLikelihood, Mixture, Walker
from hbci.sampler.population import Position, given_participants, log_prior, normal_of
from hbci.sampler.transport import Transport

STATISTICS = ("lp", "total_log_likelihood", "acceptance_rate", "group_acceptance_rate", "diverging")
_STEPS_PER_COORDINATE = 4
# Short walks free a participant from a spot that the surrogate underrates.
_SHORT_SHARE = 0.1
_PASSES = 2
# In warm-up, a gain in log-likelihood this large is always taken: it means that the chain began
# where the surrogate is far too low.
_ESCAPE = 15.0


class Plan(NamedTuple):
    """Everything that a chain reads."""

    population: Population
    mixture: Mixture
    transport: Transport
    surrogate: Callable[[Floats, Integers], Floats]
    target: LogLikelihood
    effort: float = 1.0  # multiplies the steps on the surrogate, where the target is dear


class State(NamedTuple):
    """A position, and the tuning of the group's moves."""

    at: Position
    step_sizes: Floats
    share: float  # of the group's moves that are made before the real likelihood is asked


class Draws(NamedTuple):
    beta: Floats
    tau: Floats
    w: Floats
    statistics: Floats


def starting(plan: Plan, at: Position) -> State:
    return State(at, np.ones(len(plan.transport.moves)), 0.5)


def advance(
    plan: Plan,
    state: State,
    sweeps: int,
    rng: np.random.Generator,
    tune: bool = False,
    hold_group: bool = False,
) -> tuple[State, Draws]:
    """Run on from `state`.

    Each kind of move first takes many reversible steps on the surrogate. The real likelihood then
    accepts or refuses the outcome by the change in the surrogate's error (Christen & Fox 2005).
    """
    population, (at, step_sizes, share) = plan.population, state
    step_sizes, who = step_sizes.copy(), np.arange(len(at.w))

    def surrogate(w: Floats) -> Floats:
        return plan.surrogate(w, who)

    guess, records = surrogate(at.w), []
    error = np.nan_to_num(plan.target(at.w) - guess, nan=-1e100)
    for _ in range(sweeps):
        w, value = wander(plan, at, guess, rng.random() < _SHORT_SHARE, rng)
        proposed = plan.target(w) - value if population.free else error
        accepted = proposed - error > -rng.standard_exponential(len(w))
        accepted |= tune & (proposed + value > error + guess + _ESCAPE)
        at = at._replace(w=np.where(accepted[:, None], w, at.w))
        guess, error = np.where(accepted, value, guess), np.where(accepted, proposed, error)
        failed, chance = np.isnan(proposed).any(), 1.0

        if not hold_group:
            at = given_participants(population, at, rng)
        if not hold_group and len(step_sizes):
            moves = rng.permutation(np.tile(np.arange(len(step_sizes)), _PASSES))
            moves = moves[: int(np.ceil(share * len(moves)))]
            moved, value = _move_group(plan, surrogate, at, guess, moves, step_sizes, tune, rng)
            proposed = error if moved is at else plan.target(moved.w) - value
            failed |= np.isnan(proposed).any()
            chance = float(np.nan_to_num(np.exp(np.minimum((proposed - error).sum(), 0))))
            if rng.random() < chance or (
                tune and (proposed + value - error - guess).sum() > _ESCAPE
            ):
                at, guess, error = moved, value, proposed
            share = float(np.clip(share * np.exp(0.04 * tune * (chance - 0.4)), 0.05, 1))
        total = (guess + error).sum()
        records.append(
            (*at, (log_prior(population, at) + total, total, accepted.mean(), chance, failed))
        )
    return State(at, step_sizes, share), Draws(*map(np.array, zip(*records, strict=True)))


def wander(
    plan: Plan, at: Position, guess: Floats, short: bool, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Where a walk on the surrogate takes each participant, and the surrogate's values there."""
    population, who = plan.population, np.arange(len(at.w))
    steps = 2 if short else round(_STEPS_PER_COORDINATE * population.free * plan.effort)
    walker = Walker(plan.mixture, normal_of(population, at.beta, at.tau), population.free, who)
    return walker.walk(lambda w: plan.surrogate(w, who), at.w, guess, steps, rng)


def _move_group(
    plan: Plan,
    surrogate: LogLikelihood,
    at: Position,
    guess: Floats,
    moves: Integers,
    step_sizes: Floats,
    tune: bool,
    rng: np.random.Generator,
) -> tuple[Position, Floats]:
    height = log_prior(plan.population, at) + guess.sum()
    steps, thresholds = rng.standard_normal(len(moves)), -rng.standard_exponential(len(moves))
    for move, step, threshold in zip(moves, steps, thresholds, strict=True):
        moved, jacobian = plan.transport.moves[move](at, step * step_sizes[move], rng.random())
        value = surrogate(moved.w)
        reached = log_prior(plan.population, moved) + value.sum()
        if accepted := reached - height + jacobian > threshold:
            at, guess, height = moved, value, reached
        if tune:
            step_sizes[move] = min(step_sizes[move] * np.exp(0.15 * (accepted - 0.45)), 20)
    return at, guess

"""One participant's estimates, with their diagnostics."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hbci.errors import InputError
from hbci.estimation.objective import FAILED, Objective
from hbci.estimation.optimizers import DERIVATIVE_FREE, Optimum, compass, lbfgs
from hbci.estimation.search import coarse_objective, find_optima
from hbci.estimation.starts import Starts, starts_of
from hbci.kernels.lanes import Floats
from hbci.likelihood.building import likelihood_of
from hbci.likelihood.numerics import Numerics
from hbci.likelihood.slots import Slots
from hbci.observer.observer import Observer
from hbci.trials.columns import reliability_levels

AGREEMENT = 0.5
_LEAST_STARTS = 8
# Optima this close to the best on the coarse grid may overtake it on the full one.
_CONTENDING, _MOST_CONTENDERS = 3.0, 3
# What polishing can gain on the full grid.
_OVERTAKING = 0.3
_TOLERATED_ERROR = 0.15
_REFINEMENT = 2.0


class Method(NamedTuple):
    optimizer: str
    numerics: Numerics
    starts: int | None


class Estimate(NamedTuple):
    row: dict[str, Any]  # of `Fit.summary`, from `n_trials` on
    values: dict[str, float]


class Job(NamedTuple):
    """The arguments of `fit_participant`, which are all that its result depends on."""

    observer: Observer
    trials: pd.DataFrame
    method: Method
    seed: Sequence[int]
    known: Sequence[Mapping[str, float]]  # further starts, such as a nested model's optimum
    frozen: Mapping[str, float]  # a lifted model's shapes


def fit_participant(*arguments: Any) -> Estimate:
    observer, trials, method, seed, known, frozen = Job(*arguments)
    rng = np.random.default_rng(seed)
    observer = replace(observer, fixed={**observer.fixed, **frozen})
    slots = Slots(observer, trials)
    objective = Objective(likelihood_of(slots, trials, method.numerics))
    free, starts = slots.free, starts_of(slots, trials)
    coarse = coarse_objective(slots, trials, method.numerics)
    if not free:
        optima = [best := Optimum(objective.value(np.empty(0)), np.empty(0))]
    elif method.optimizer in DERIVATIVE_FREE:
        optima = _restarts(objective, starts, method, rng)
        best = optima[0]
    else:
        extra = [starts.completed(values) for values in known]
        optima = find_optima(coarse, starts, rng, method.starts or _LEAST_STARTS, known=extra)
        points = [*(o.x for o in _contenders(optima)), *map(objective.to_working, extra)]
        best = _polish(objective, coarse, points)
    if best.nll >= FAILED:
        raise InputError(
            f"Participant {trials['participant'].iloc[0]} cannot be fitted: with these fixed "
            "values and bounds, the responses are impossible or the grid would pass its size limit."
        )

    # An optimiser exploits quadrature error, so the final figure comes from a finer grid.
    finer = Numerics(refinement=_REFINEMENT * max(method.numerics.refinement, 1))
    refined = Objective(likelihood_of(slots, trials, finer))
    x, checked = best.x, refined.value(best.x)
    refines = method.optimizer == "lbfgs" and not method.numerics.published and free
    if refines and abs(checked - best.nll) > _TOLERATED_ERROR and checked < FAILED:
        checked, x = lbfgs(refined, x, 0.01, most=8, scales=coarse.scales(x))
    own = objective.value(x)
    nll = own if method.numerics.published or checked >= FAILED else checked

    values, count = objective.to_natural(x), len(free)
    near = 1e-4 * (objective.upper - objective.lower)
    on_bound = (x < objective.lower + near) | (x > objective.upper - near)
    row: dict[str, Any] = {
        "n_trials": len(trials),
        "n_params": count,
        "nll": nll,
        "aic": 2 * nll + 2 * count,
        "bic": 2 * nll + count * math.log(len(trials)),
        "starts": len(optima),
        "starts_agreeing": sum(optimum.nll < optima[0].nll + AGREEMENT for optimum in optima),
        "on_bound": " ".join(p.name for p, on in zip(free, on_bound, strict=True) if on),
        "quadrature_error": abs(checked - own) if checked < FAILED else math.nan,
        "reference_level": reference_level(observer, trials),
        "evaluations": coarse.evaluations + objective.evaluations + refined.evaluations,
    }
    if confounded := objective.likelihood.confounded(slots.from_free(starts.covering()[0][None])):
        row["unidentified"] = " ".join(confounded)
    if observer.lifted:
        row["n_frozen"] = len(frozen)
        row["aic_with_frozen"] = row["aic"] + 2 * len(frozen)
        row["bic_with_frozen"] = row["bic"] + len(frozen) * math.log(len(trials))
    estimates = {p.name: float(value) for p, value in zip(free, values, strict=True)}
    return Estimate(row, {**estimates, **frozen})


def reference_level(observer: Observer, trials: pd.DataFrame) -> str:
    """The reliability level that each sense's noise parameters describe."""
    columns = filter(None, (observer.level_column(trials, m) for m in observer.modalities))
    return " ".join(level for name in columns for level in reliability_levels(trials, name)[:1])


def _contenders(optima: list[Optimum]) -> list[Optimum]:
    distinct: list[Optimum] = []
    for optimum in optima:
        repeated = any(optimum.nll - other.nll < 0.05 for other in distinct)
        if optimum.nll < optima[0].nll + _CONTENDING and not repeated:
            distinct.append(optimum)
    return distinct[:_MOST_CONTENDERS]


def _polish(objective: Objective, coarse: Objective, points: list[Floats]) -> Optimum:
    """The best of `points` after a few steps on the real grid, for those that could be best."""
    scored = sorted((Optimum(objective.value(x), x) for x in points), key=lambda o: o.nll)
    scales, best = coarse.scales(scored[0].x), scored[0]
    if objective.likelihood.numerics.fixed_grid:
        x = lbfgs(coarse, best.x, 5e-4, scales=scales).x
        best = min(best, Optimum(objective.value(x), x), key=lambda o: o.nll)
        return compass(objective, best, scales)
    close = (start.x for start in scored if start.nll < best.nll + _OVERTAKING)
    return min((lbfgs(objective, x, 0.01, scales=scales) for x in close), key=lambda o: o.nll)


def _restarts(
    objective: Objective, starts: Starts, method: Method, rng: np.random.Generator
) -> list[Optimum]:
    """One run from each covering start, and any further ones from scattered copies of them."""
    covering, optima = starts.covering(), []
    for n in range(method.starts or len(covering)):
        x = objective.to_working(covering[n % len(covering)])
        x += (n >= len(covering)) * 0.5 * rng.standard_normal(len(x))
        x = np.clip(x, objective.lower, objective.upper)
        x = DERIVATIVE_FREE[method.optimizer](objective, x, rng)
        optima.append(Optimum(objective.value(x), x))
    return sorted(optima, key=lambda optimum: optimum.nll)

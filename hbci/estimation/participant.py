"""One participant's estimates, with their diagnostics."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hbci.errors import InputError
from hbci.estimation.objective import FAILED, Objective
from hbci.estimation.optimizers import DERIVATIVE_FREE, compass, lbfgs
from hbci.estimation.search import Optimum, coarse_objective, find_optima
from hbci.estimation.starts import Starts
from hbci.likelihood.likelihood import Likelihood
from hbci.likelihood.numerics import Numerics
from hbci.observer.observer import Observer

AGREEMENT = 0.5
_LEAST_STARTS = 8
# Optima this close to the best on the coarse grid may overtake it on the full one.
_CONTENDING, _MOST_CONTENDERS = 3.0, 3
_TOLERATED_ERROR = 0.15
_REFINEMENT = 2.0


class Method(NamedTuple):
    optimizer: str
    numerics: Numerics
    starts: int | None


class Estimate(NamedTuple):
    row: dict[str, Any]  # of `Fit.summary`, from `n_trials` on
    values: dict[str, float]


def fit_participant(
    observer: Observer,
    trials: pd.DataFrame,
    method: Method,
    seed: Sequence[int],
    known: Sequence[Mapping[str, float]] = (),
) -> Estimate:
    """`known` are further starts, such as the optima of nested models."""
    rng = np.random.default_rng(seed)
    objective = Objective(Likelihood(observer, trials, method.numerics))
    free, starts = objective.slots.free, Starts(objective.slots, trials)
    coarse = coarse_objective(objective.slots, trials)
    if not free:
        optima = [best := Optimum(objective.value(np.empty(0)), np.empty(0))]
    elif method.optimizer in DERIVATIVE_FREE:
        optima = _restarts(objective, starts, method, rng)
        best = optima[0]
    else:
        extra = [np.array([values.get(p.name, p.typical) for p in free]) for values in known]
        optima = find_optima(coarse, starts, rng, method.starts or _LEAST_STARTS, known=extra)
        best = min((_polish(objective, o.x) for o in _contenders(optima)), key=lambda o: o.nll)
    if best.nll >= FAILED:
        raise InputError(
            f"Participant {trials['participant'].iloc[0]} cannot be fitted: with these fixed "
            "values and bounds, the responses are impossible or the grid would pass its size limit."
        )

    # An optimiser exploits quadrature error, so the final figure comes from a finer grid.
    finer = Numerics(refinement=_REFINEMENT * method.numerics.refinement)
    refined = Objective(Likelihood(observer, trials, finer))
    x, checked = best.x, refined.value(best.x)
    refines = method.optimizer == "lbfgs" and not method.numerics.published and free
    if refines and abs(checked - best.nll) > _TOLERATED_ERROR and checked < FAILED:
        x, checked = lbfgs(refined, x, 0.01, most=15)
    own = objective.value(x)
    nll = own if method.numerics.published or checked >= FAILED else checked

    values, count = objective.to_natural(x), len(free)
    near = 1e-4 * (objective.upper - objective.lower)
    on_bound = (x < objective.lower + near) | (x > objective.upper - near)
    row = {
        "n_trials": len(trials),
        "n_params": count,
        "nll": nll,
        "aic": 2 * nll + 2 * count,
        "bic": 2 * nll + count * math.log(len(trials)),
        "starts": len(optima),
        "starts_agreeing": sum(optimum.nll < optima[0].nll + AGREEMENT for optimum in optima),
        "on_bound": " ".join(p.name for p, on in zip(free, on_bound, strict=True) if on),
        "quadrature_error": abs(checked - own) if checked < FAILED else math.nan,
        "reference_level": next(iter(objective.slots.levels), ""),
        "evaluations": coarse.evaluations + objective.evaluations + refined.evaluations,
    }
    return Estimate(row, {p.name: float(value) for p, value in zip(free, values, strict=True)})


def _contenders(optima: list[Optimum]) -> list[Optimum]:
    distinct: list[Optimum] = []
    for optimum in optima:
        repeated = any(optimum.nll - other.nll < 0.05 for other in distinct)
        if optimum.nll < optima[0].nll + _CONTENDING and not repeated:
            distinct.append(optimum)
    return distinct[:_MOST_CONTENDERS]


def _polish(objective: Objective, x: np.ndarray) -> Optimum:
    if not objective.likelihood.numerics.published:
        x, nll = lbfgs(objective, x, 1e-3)
        return Optimum(nll, x)
    x = compass(objective, lbfgs(objective, x, 0.02)[0])
    return Optimum(objective.value(x), x)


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

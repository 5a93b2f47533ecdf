"""Local optimisers, each from one start to one point."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from hbci.estimation.objective import Objective
from hbci.kernels.lanes import Floats

type Optimizer = Callable[[Objective, Floats, np.random.Generator], Floats]

# In both the NLL and every coordinate, for a run to count as having joined a known optimum.
_NEAR = 0.45
_COMPASS_EVALUATIONS = 26  # after which no further round begins


class Optimum(NamedTuple):
    nll: float
    x: Floats  # in the objective's coordinates


def lbfgs(
    objective: Objective,
    start: Floats,
    tolerance: float = 1e-4,
    rivals: Sequence[Optimum] = (),
    most: int = 600,
    scales: Floats | None = None,
) -> Optimum:
    """L-BFGS-B, until ten steps gain less than `tolerance`.

    It also stops once it has joined one of its `rivals`, or could never catch up with the best.
    """
    x, history, joined = start, list[float](), False
    leader = min((rival.nll for rival in rivals), default=np.inf)

    def scaled(y: Floats) -> tuple[float, Floats]:
        value, slope = objective.value_and_grad(y * scale)
        return value, slope * scale

    def watch(intermediate_result: dict[str, Any]) -> None:
        nonlocal joined
        value, at = intermediate_result["fun"], intermediate_result["x"] * scale
        history.append(value)
        joined = any(0 < value - r.nll < _NEAR and abs(at - r.x).max() < _NEAR for r in rivals)
        enough = max(tolerance, 0.02 * (value - leader - 2))
        if joined or (len(history) > 10 and history[-11] - value < enough):
            raise StopIteration

    # Curvature changes on the way, so the scales are measured again after the first few steps.
    for steps in (15, most) if scales is None else (most,):
        scale = objective.scales(x) if scales is None else scales
        result = minimize(
            scaled, x / scale, jac=True, method="L-BFGS-B", callback=watch,
            bounds=np.column_stack([objective.lower, objective.upper]) / scale[:, None],
            options={"maxcor": 40, "maxiter": steps, "ftol": 1e-14, "gtol": tolerance},
        )  # fmt: skip
        x = np.clip(result.x * scale, objective.lower, objective.upper)
        if joined:
            break
    return Optimum(objective.value(x), x)


def compass(objective: Objective, start: Optimum, scales: Floats) -> Optimum:
    """Steps along each axis in turn, for the staircases that gradients cannot see."""
    best, budget = start, objective.evaluations + _COMPASS_EVALUATIONS
    for size in 0.6, 0.25, 1.2, 0.1:
        for step in np.diag(size * scales):
            for direction in step, -step:
                before = best
                while True:
                    x = np.clip(best.x + direction, objective.lower, objective.upper)
                    if (x == best.x).all() or not (nll := objective.value(x)) < best.nll - 1e-3:
                        break
                    best = Optimum(nll, x)
                if best is not before:
                    break
        if objective.evaluations > budget:
            break
    return best


def bads(objective: Objective, start: Floats, rng: np.random.Generator) -> Floats:
    """Bayesian adaptive direct search (Acerbi & Ma 2017)."""
    from pybads import BADS

    margin = 0.002 * (objective.upper - objective.lower)
    lower, upper = objective.lower + margin, objective.upper - margin
    start = np.clip(start, lower, upper)
    options = {
        "random_seed": int(rng.integers(2**31)), "display": "off", "uncertainty_handling": False,
    }  # fmt: skip
    plausible = np.maximum(start - 1, lower), np.minimum(start + 1, upper)
    search = BADS(
        objective.value, start, objective.lower, objective.upper, *plausible, options=options
    )
    return np.ravel(search.optimize()["x"])


def cma_es(objective: Objective, start: Floats, rng: np.random.Generator) -> Floats:
    """The covariance matrix adaptation evolution strategy (Hansen 2016)."""
    import cma

    # The library cannot bound a single dimension, so that case gets a second one that is ignored.
    size = len(start)
    steps = np.clip(3 * objective.scales(start), 0.05, 1)
    first, steps, *bounds = (
        np.resize(v, max(size, 2)) for v in (start, steps, objective.lower, objective.upper)
    )
    options = {
        "bounds": bounds, "CMA_stds": steps, "tolfun": 3e-3, "tolfunhist": 3e-3,
        "maxfevals": 1000 * size,
        "verbose": -9, "seed": np.nan, "randn": lambda *shape: rng.standard_normal(shape),
    }  # fmt: skip
    search = cma.CMAEvolutionStrategy(first, 1.0, options)
    return np.asarray(search.optimize(lambda x: objective.value(x[:size])).result.xbest[:size])


DERIVATIVE_FREE: dict[str, Optimizer] = {"bads": bads, "cma": cma_es}
OPTIMIZERS = ("lbfgs", *DERIVATIVE_FREE)

"""Local optimisers, each from one start to one point."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from hbci.estimation.objective import Objective
from hbci.kernels.lanes import Floats

type Optimizer = Callable[[Objective, Floats, np.random.Generator], Floats]


def lbfgs(
    objective: Objective,
    start: Floats,
    tolerance: float = 1e-4,
    rival: float = np.inf,
    most: int = 600,
) -> tuple[Floats, float]:
    """L-BFGS-B, until ten steps gain less than `tolerance` or could never catch up with `rival`."""
    x, history = start, list[float]()

    def scaled(y: Floats) -> tuple[float, Floats]:
        value, slope = objective.value_and_grad(y * scale)
        return value, slope * scale

    def watch(intermediate_result: dict[str, float]) -> None:
        history.append(intermediate_result["fun"])
        behind = history[-1] - rival
        if len(history) > 10 and history[-11] - history[-1] < max(tolerance, 0.02 * (behind - 2)):
            raise StopIteration

    # Curvature changes on the way, so the scales are measured again after the first few steps.
    for steps in 15, most:
        scale = objective.scales(x)
        result = minimize(
            scaled, x / scale, jac=True, method="L-BFGS-B", callback=watch,
            bounds=np.column_stack([objective.lower, objective.upper]) / scale[:, None],
            options={"maxcor": 40, "maxiter": steps, "ftol": 1e-14, "gtol": tolerance},
        )  # fmt: skip
        x = np.clip(result.x * scale, objective.lower, objective.upper)
    return x, objective.value(x)


def compass(objective: Objective, start: Floats) -> Floats:
    """Steps along each axis in turn, for the staircases that gradients cannot see."""
    x, best, steps = start, objective.value(start), objective.scales(start)
    for size in 2.0, 1.0, 0.5, 0.25, 0.1:
        for step in np.diag(size * steps):
            for sign in 1, -1:
                moved = False
                while True:
                    trial = np.clip(x + sign * step, objective.lower, objective.upper)
                    if (trial == x).all() or not (value := objective.value(trial)) < best - 1e-4:
                        break
                    x, best, moved = trial, value, True
                if moved:
                    break
    return x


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
    padded = [np.resize(v, max(size, 2)) for v in (start, objective.lower, objective.upper)]
    options = {
        "bounds": padded[1:], "tolfun": 1e-3, "tolfunhist": 1e-3, "maxfevals": 2000 * size,
        "verbose": -9, "seed": np.nan, "randn": lambda *shape: rng.standard_normal(shape),
    }  # fmt: skip
    search = cma.CMAEvolutionStrategy(padded[0], 0.3, options)
    return np.asarray(search.optimize(lambda x: objective.value(x[:size])).result.xbest[:size])


DERIVATIVE_FREE: dict[str, Optimizer] = {"bads": bads, "cma": cma_es}
OPTIMIZERS = ("lbfgs", *DERIVATIVE_FREE)

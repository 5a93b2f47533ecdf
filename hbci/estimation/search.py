"""The search for every mode of one participant's likelihood."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hbci.estimation.objective import Objective
from hbci.estimation.optimizers import Optimum, lbfgs
from hbci.estimation.starts import Starts
from hbci.kernels.lanes import Floats
from hbci.likelihood.building import likelihood_of
from hbci.likelihood.numerics import Numerics
from hbci.likelihood.slots import Slots

# Good enough to tell modes apart, at under half the cost.
_COARSE = 0.55
_JITTER = 0.25


def coarse_objective(slots: Slots, trials: pd.DataFrame, numerics: Numerics) -> Objective:
    return Objective(likelihood_of(slots, trials, Numerics(numerics.name, _COARSE)))


def find_optima(
    objective: Objective,
    starts: Starts,
    rng: np.random.Generator,
    least: int = 1,
    passes: int = 3,
    known: Sequence[Floats] = (),
) -> list[Optimum]:
    """Local optima from at least `least` starts, the best first.

    The factors' modes multiply, but they interact weakly. So after a few starts that cover them
    all, and any `known` ones, the best optimum so far has each factor's modes tried in turn.
    That is repeated, up to `passes` times, while it finds something better.
    """
    optima: list[Optimum] = []

    def best() -> Optimum:
        return min(optima, key=lambda optimum: optimum.nll)

    def descend(values: Floats, jitter: float) -> None:
        x = objective.to_working(values)
        x = np.clip(x + jitter * rng.standard_normal(len(x)), objective.lower, objective.upper)
        optima.append(lbfgs(objective, x, 0.01, optima))

    covering = starts.covering()
    for values in [*known, *covering]:
        descend(values, 0.0)
    for number in range(passes):
        before = best().nll
        for mode in starts.hops:
            scattered = {k: v * np.exp(0.4 * number * rng.normal()) for k, v in mode.items()}
            descend(starts.hop(objective.to_natural(best().x), scattered), 0.0)
        if best().nll > before - 0.1:
            break
    while len(optima) < least:
        descend(covering[len(optima) % len(covering)], 2 * _JITTER)
    return sorted(optima, key=lambda optimum: optimum.nll)

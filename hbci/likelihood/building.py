"""The likelihood and the simulator that suit an observer.

`unit` gives each trial's row of the parameter matrix; by default all trials share one.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from hbci.kernels.lanes import Floats, Integers
from hbci.likelihood.closed import ClosedLikelihood, ClosedSimulator
from hbci.likelihood.grid import GridLikelihood
from hbci.likelihood.likelihood import Likelihood
from hbci.likelihood.numerics import Numerics
from hbci.likelihood.simulation import GridSimulator
from hbci.likelihood.slots import Slots
from hbci.paradigms import Paradigm

type Simulator = Callable[[Floats, np.random.Generator], Floats]  # coded responses, given theta


def likelihood_of(
    slots: Slots, trials: pd.DataFrame, numerics: Numerics, unit: Integers | None = None
) -> Likelihood:
    kind = ClosedLikelihood if isinstance(slots.observer, Paradigm) else GridLikelihood
    return kind(slots, trials, numerics, _units(trials, unit))


def simulator_of(slots: Slots, trials: pd.DataFrame, unit: Integers | None = None) -> Simulator:
    kind = ClosedSimulator if isinstance(slots.observer, Paradigm) else GridSimulator
    return kind(slots, trials, _units(trials, unit))


def _units(trials: pd.DataFrame, unit: Integers | None) -> Integers:
    return np.zeros(len(trials), np.int64) if unit is None else np.array(unit, np.int64)

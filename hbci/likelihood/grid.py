"""The likelihood of the observer with noise and prior families."""

import numpy as np
import pandas as pd
import pytensor.tensor as pt

from hbci.kernels.engine import log_likelihood
from hbci.kernels.lanes import Floats, Integers
from hbci.likelihood.compiled import compiled_pullback, compiled_tables
from hbci.likelihood.design import Design, arrange
from hbci.likelihood.likelihood import Likelihood
from hbci.likelihood.numerics import Numerics
from hbci.likelihood.ops import kernel_data, pointwise_log_likelihood
from hbci.likelihood.slots import Slots
from hbci.likelihood.tables import shapes_of, tabulate
from hbci.observer.families import Tensor
from hbci.observer.grid import UNITY, on_grid


class GridLikelihood(Likelihood):
    def __init__(
        self, slots: Slots, trials: pd.DataFrame, numerics: Numerics, unit: Integers
    ) -> None:
        super().__init__(slots, trials, numerics)
        observer = on_grid(slots.observer)
        self.design = arrange(slots, trials, unit, numerics)
        self._shapes, self._ones = shapes_of(observer), np.ones(len(trials))
        constant = observer.strategy == "Fix" and observer.noise.name == "Const"
        self._sees_only_sums = constant and (observer.reports(trials) == UNITY).all()

    def evaluate(self, theta: Floats) -> Floats:
        return self._run(theta, self._ones[:0])[0]

    def evaluate_with_gradient(self, theta: Floats) -> tuple[Floats, Floats]:
        pointwise, *adjoints = self._run(theta, self._ones)
        pullback = compiled_pullback(self._shapes)
        return pointwise, pullback(theta, self.response, *self.design, *adjoints)[0]

    def graph(self, theta: Tensor, response: Tensor) -> Tensor:
        design = Design(*map(pt.constant, self.design))
        return pointwise_log_likelihood(
            tabulate(self._shapes, theta, response, design), response, design
        )

    def confounded(self, theta: Floats) -> list[str]:
        """A fixed criterion's unity judgements depend only on the sum of the two variances."""
        names = [name for name in self.parameter_names if name.startswith(("sigma0_", "alpha_"))]
        both_free = sum(name.startswith("sigma0_") for name in names) == 2
        return names if self._sees_only_sums and both_free else []

    def _run(self, theta: Floats, cotangent: Floats) -> tuple[Floats, ...]:
        tables = compiled_tables(self._shapes)(theta, self.response, *self.design)
        data = [*kernel_data(self.response, self.design), cotangent]
        return log_likelihood(*map(np.ascontiguousarray, tables), *data)

"""The likelihood of a table of trials, as a function of parameter values."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from numpy.typing import NDArray

from hbci.errors import InputError
from hbci.kernels.engine import log_likelihood
from hbci.likelihood.compiled import compiled_pullback, compiled_tables
from hbci.likelihood.design import Design, arrange
from hbci.likelihood.numerics import Numerics
from hbci.likelihood.ops import kernel_data, pointwise_log_likelihood
from hbci.likelihood.tables import Slots, shapes_of, tabulate
from hbci.observer.families import Tensor
from hbci.observer.observer import Observer
from hbci.trials.reading import refuse
from hbci.trials.selection import coded_responses

type Floats = NDArray[np.float64]


class Likelihood:
    """The likelihood of checked trials under an observer. `Model.likelihood` makes one.

    `unit` gives each trial's row of the parameter matrix; by default all trials share one.
    """

    def __init__(
        self,
        observer: Observer,
        trials: pd.DataFrame,
        numerics: str | Numerics = "accurate",
        unit: NDArray[np.int64] | None = None,
        slots: Slots | None = None,
    ) -> None:
        observer.check(trials)
        refuse(trials["response"], trials["response"].isna(), "a likelihood needs a response")
        self.numerics = Numerics.named(numerics)
        self.slots = slots or Slots(observer, trials)
        self.response = coded_responses(trials)
        unit = np.zeros(len(trials), np.int64) if unit is None else np.array(unit, np.int64)
        self.design = arrange(observer, trials, self.slots.levels, unit, self.numerics)
        self._shapes = shapes_of(observer)
        self._ones = np.ones(len(trials))

    @property
    def parameter_names(self) -> list[str]:
        """The parameters that are not fixed and that these trials can inform."""
        return [parameter.name for parameter in self.slots.free]

    def pointwise(self, params: Mapping[str, float]) -> Floats:
        """The log-likelihood of each row."""
        return self._checked(self.evaluate(self.slots.from_mapping(params)))

    def value_and_grad(self, params: Mapping[str, float]) -> tuple[float, dict[str, float]]:
        """The total log-likelihood, and its derivative with respect to each free parameter.

        A parameter that these trials do not need has a derivative too, if `params` gives it.
        """
        pointwise, gradient = self.evaluate_with_gradient(self.slots.from_mapping(params))
        by_name = dict(zip(self.slots.names, gradient[0].tolist(), strict=True))
        names = (name for name in params.keys() if name not in self.slots.observer.fixed)  # noqa: SIM118
        return float(self._checked(pointwise).sum()), {k: by_name.get(k, 0.0) for k in names}

    def evaluate(self, theta: Floats) -> Floats:
        """Each trial's log-likelihood, unchecked: NaN for a unit whose grid cannot be built."""
        return self._run(theta, self._ones[:0])[0]

    def evaluate_with_gradient(self, theta: Floats) -> tuple[Floats, Floats]:
        """As `evaluate`, and the gradient of the total with respect to `theta`."""
        pointwise, *adjoints = self._run(theta, self._ones)
        pullback = compiled_pullback(self._shapes)
        return pointwise, pullback(theta, self.response, *self.design, *adjoints)[0]

    def graph(self, theta: Tensor, response: Tensor) -> Tensor:
        """Each trial's log-likelihood as a PyTensor expression."""
        design = Design(*map(pt.constant, self.design))
        return pointwise_log_likelihood(
            tabulate(self._shapes, theta, response, design), response, design
        )

    def _run(self, theta: Floats, cotangent: Floats) -> tuple[Floats, ...]:
        tables = compiled_tables(self._shapes)(theta, self.response, *self.design)
        data = [*kernel_data(self.response, self.design), cotangent]
        return log_likelihood(*map(np.ascontiguousarray, tables), *data)

    @staticmethod
    def _checked(pointwise: Floats) -> Floats:
        if np.isnan(pointwise).any():
            raise InputError(
                "At these values the sensory noise is so small, beside the range of the stimuli, "
                "that the integration grid would pass its size limit."
            )
        return pointwise

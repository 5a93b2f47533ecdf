"""The likelihood of a table of trials, as a function of parameter values."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np
import pandas as pd

from hbci.errors import InputError
from hbci.kernels.lanes import Floats
from hbci.likelihood.numerics import Numerics
from hbci.likelihood.slots import Slots
from hbci.observer.families import Tensor
from hbci.trials.cells import refuse
from hbci.trials.columns import role_columns
from hbci.trials.selection import coded_responses, missed


class Likelihood(ABC):
    """The likelihood of checked trials under an observer. `Model.likelihood` makes one."""

    def __init__(self, slots: Slots, trials: pd.DataFrame, numerics: Numerics) -> None:
        numerics.check(slots.observer, trials)
        column = trials[role_columns(trials, "response")[0]]
        refuse(column, missed(trials), "a likelihood needs a response")
        self.slots, self.numerics = slots, numerics
        self.response = np.nan_to_num(coded_responses(trials))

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

    @abstractmethod
    def evaluate(self, theta: Floats) -> Floats:
        """Each trial's log-likelihood, unchecked: NaN for a unit whose grid cannot be built."""

    @abstractmethod
    def evaluate_with_gradient(self, theta: Floats) -> tuple[Floats, Floats]:
        """As `evaluate`, and the gradient of the total with respect to `theta`."""

    @abstractmethod
    def graph(self, theta: Tensor, response: Tensor) -> Tensor:
        """Each trial's log-likelihood as a PyTensor expression."""

    @abstractmethod
    def confounded(self, theta: Floats) -> list[str]:
        """The free parameters that trade off exactly, so that their estimates are arbitrary."""

    def scores(self, theta: Floats) -> Floats | None:
        """(trial, free parameter): the exact derivatives of one unit, where they come cheaply."""
        return None

    @staticmethod
    def _checked(pointwise: Floats) -> Floats:
        if np.isnan(pointwise).any():
            raise InputError(
                "At these values the noise is so small, beside the range of the stimuli, that the "
                "integration grid would pass its size limit."
            )
        return pointwise

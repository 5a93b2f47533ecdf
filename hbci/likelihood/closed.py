"""The likelihood and the simulator of an observer in `paradigms`."""

from copy import copy
from typing import Any, cast

import numpy as np
import pandas as pd
import pytensor.tensor as pt

from hbci.closed_forms.repeats import without_repeats
from hbci.kernels.lanes import Floats, Integers
from hbci.likelihood.closed_op import closed_form
from hbci.likelihood.likelihood import Likelihood
from hbci.likelihood.numerics import Numerics
from hbci.likelihood.slots import Slots
from hbci.observer.families import Tensor
from hbci.paradigms import Paradigm

# Any coarser, and the gradient would no longer be that of the value.
_COARSEST = 0.8
_SINGULAR = 1e-7


def _grouped(slots: Slots, trials: pd.DataFrame, unit: Integers) -> tuple[Integers, Integers]:
    """Each trial's group, and where in flat `theta` a group's values have their two factors."""
    products = cast(Paradigm, slots.observer).values(trials)
    columns = [slots.columns_of(factor) for product in products for factor in product]
    keys = pd.DataFrame(dict(enumerate([unit, *(own for own in columns if len(own) > 1)])))
    group = keys.groupby(list(keys)).ngroup().to_numpy()
    first = np.unique(group, return_index=True)[1]
    index = np.column_stack([own[first % len(own)] for own in columns])
    index += len(slots.names) * unit[first, None]
    return group, np.array([index[:, ::2], index[:, 1::2]])


def _values(theta: Any, index: Integers) -> Any:
    """For an array or a PyTensor variable."""
    first, second = (theta.ravel()[own.ravel()].reshape(own.shape) for own in index)
    return first * second


class ClosedLikelihood(Likelihood):
    def __init__(
        self, slots: Slots, trials: pd.DataFrame, numerics: Numerics, unit: Integers
    ) -> None:
        super().__init__(slots, trials, numerics)
        observer = cast(Paradigm, slots.observer)
        self._kernel = observer.kernel
        self._constants = observer.constants(max(numerics.refinement, _COARSEST))
        self._group, self._index = _grouped(slots, trials, unit)
        self._conditions = observer.conditions(trials)
        rows = np.column_stack([self._conditions, self.response])
        self._order = np.lexsort([*rows.T, self._group])
        self._all_starts = np.r_[0, np.bincount(self._group).cumsum()]
        self._starts, self._rows, place = without_repeats(self._all_starts, rows[self._order])
        self._place = place[np.argsort(self._order)]
        self._weights, self._repeats = np.ones(len(rows)), 1.0 * np.bincount(place)

    def reweighted(self, weights: np.ndarray) -> ClosedLikelihood:
        """With each trial counted `weights` times, as in a bootstrap."""
        other = copy(self)
        other._weights, other._repeats = weights, np.bincount(self._place, weights)
        return other

    def evaluate(self, theta: Floats) -> Floats:
        return self._weights * self._run(theta)[self._place, 0]

    def evaluate_with_gradient(self, theta: Floats) -> tuple[Floats, Floats]:
        out, index = self._run(theta), self._index
        slopes = np.add.reduceat(self._repeats[:, None] * out[:, 1:], self._starts[:-1])
        d_factors = slopes[:, : index.shape[2]] * theta.ravel()[index[::-1]]
        gradient = np.bincount(index.ravel(), d_factors.ravel(), theta.size)
        return self._weights * out[self._place, 0], gradient.reshape(theta.shape)

    def scores(self, theta: Floats) -> Floats:
        out, index = self._run(theta), self._index
        other = theta.ravel()[index[::-1]]
        chain = ((index[..., None] == self.slots.free_columns) * other[..., None]).sum(axis=0)
        group = np.repeat(np.arange(len(chain)), np.diff(self._starts))
        scores = np.vecmat(out[:, 1 : 1 + chain.shape[1]], chain[group])
        return np.sqrt(self._weights)[:, None] * scores[self._place]

    def graph(self, theta: Tensor, response: Tensor) -> Tensor:
        reported = response.reshape((len(self._order), -1))
        rows = pt.concatenate([pt.constant(self._conditions), reported], axis=1)[self._order]
        values = _values(theta, self._index)
        ordered = closed_form(self._kernel, values, self._all_starts, rows, self._constants)
        return ordered[np.argsort(self._order)]

    def confounded(self, theta: Floats) -> list[str]:
        """Those that take part in a direction along which no trial's likelihood changes."""
        scores = np.nan_to_num(self.scores(theta))
        scores /= np.maximum(np.linalg.norm(scores, axis=0), 1e-12)
        sizes, directions = np.linalg.eigh(scores.T @ scores)
        involved = (abs(directions[:, sizes < _SINGULAR**2]) > 1e-3).any(axis=1)
        return [name for name, flat in zip(self.parameter_names, involved, strict=True) if flat]

    def _run(self, theta: Floats) -> Floats:
        return self._kernel(_values(theta, self._index), self._starts, self._rows, self._constants)


class ClosedSimulator:
    def __init__(self, slots: Slots, trials: pd.DataFrame, unit: Integers) -> None:
        self._observer = cast(Paradigm, slots.observer)
        self._group, self._index = _grouped(slots, trials, unit)
        self._conditions = self._observer.conditions(trials)

    def __call__(self, theta: Floats, rng: np.random.Generator) -> Floats:
        values = _values(theta, self._index)[self._group]
        return self._observer.respond(values, self._conditions, rng)

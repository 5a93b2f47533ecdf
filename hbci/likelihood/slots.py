"""The parameter matrix `theta`, which has one row a unit."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from hbci.kernels.lanes import Floats, Integers
from hbci.observer.observer import Observer


class Slots:
    """The columns of `theta`.

    Every parameter has a column even if it is fixed or the trials say nothing about it, and those
    of reliability levels come last, so that one compiled graph serves every data set.
    """

    def __init__(self, observer: Observer, trials: pd.DataFrame) -> None:
        self.observer = observer
        self.free = observer.free_parameters(trials)
        self.frozen = observer.frozen_parameters(trials)
        self.alphas = [observer.alphas(trials, modality) for modality in observer.modalities]
        columns = observer.columns(trials)
        self.names = list(columns)
        self.defaults = np.array([observer.fixed.get(*pair) for pair in columns.items()], float)
        self.free_columns = self.columns_of([p.name for p in self.free])

    def columns_of(self, names: object) -> Integers:
        return pd.Index(self.names, dtype=object).get_indexer(np.array(names, object, ndmin=1))

    def from_free(self, values: Floats) -> Floats:
        """`theta` from a (unit, free parameter) matrix."""
        theta = np.repeat(self.defaults[None], len(values), axis=0)
        theta[:, self.free_columns] = values
        return theta

    def from_mapping(self, params: Mapping[str, float]) -> Floats:
        """One row of `theta`. Values beyond the free ones are used too, if the model has them."""
        params = dict(params.items())
        self.observer.check_values(params, self.frozen + self.free)
        pairs = zip(self.names, self.defaults, strict=True)
        return np.array([[params.get(name, default) for name, default in pairs]], float)

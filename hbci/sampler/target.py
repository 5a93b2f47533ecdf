"""The real likelihood of some participants, as a function of their latent vectors."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np

from hbci.hierarchy.structure import Hierarchy
from hbci.kernels.lanes import Floats
from hbci.likelihood.building import likelihood_of
from hbci.likelihood.numerics import Numerics
from hbci.sampler.features import features_of


class Target:
    """Rows of `w` belong to `people` in order. Where no grid can be built, values are NaN."""

    def __init__(self, hierarchy: Hierarchy, numerics: Numerics, people: Sequence[int]) -> None:
        rows, units = np.isin(hierarchy.person, people), np.isin(hierarchy.unit_person, people)
        self.trials, self.slots = hierarchy.trials[rows], hierarchy.slots
        self.features, self.owner = features_of(self.slots), hierarchy.owner
        self.numerics = numerics
        self.loading = hierarchy.loading[units]
        self._unit = np.unique(hierarchy.unit[rows], return_inverse=True)[1]
        self._person = np.unique(hierarchy.unit_person[units], return_inverse=True)[1]
        self._likelihood = likelihood_of(self.slots, self.trials, numerics, self._unit)
        self.owned = np.eye(len(self.slots.free))[self.owner]

    def link(self, w: Floats) -> Floats:
        """(unit, parameter)"""
        return (self.loading * w[self._person]) @ self.owned

    def pointwise(self, w: Floats) -> Floats:
        return self._likelihood.evaluate(self.features.theta(self.link(w)))

    def __call__(self, w: Floats) -> Floats:
        return np.bincount(self._person, np.bincount(self._unit, self.pointwise(w)))

    def by_unit(self, w: Floats) -> tuple[Floats, Floats, Floats]:
        """Each unit's link values, its log-likelihood, and the gradient of that."""
        link = self.link(w)
        pointwise, gradient = self._likelihood.evaluate_with_gradient(self.features.theta(link))
        slope = gradient[:, self.slots.free_columns] * self.features.link_slope(link)
        return link, np.bincount(self._unit, pointwise), slope


_threads = cache(ThreadPoolExecutor)


class Everyone:
    """Each participant's log-likelihood, shared out over threads: kernels release the GIL."""

    def __init__(self, hierarchy: Hierarchy, numerics: Numerics, threads: int) -> None:
        people = np.arange(len(hierarchy.participants))
        shares = np.array_split(people, min(threads, len(people)))
        self._parts = [(Target(hierarchy, numerics, own.tolist()), own) for own in shares]

    def __call__(self, w: Floats) -> Floats:
        (first, mine), *rest = self._parts
        others = [_threads(len(rest)).submit(target, w[own]) for target, own in rest]
        return np.concatenate([first(w[mine]), *(other.result() for other in others)])

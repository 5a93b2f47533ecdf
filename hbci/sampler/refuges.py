"""Keeping every mode populated while a participant is being learned.

A mode that loses its particles gets no more examples and no mixture component, and then no chain
would ever visit it, however much it matters under the final population.
"""

import numpy as np

from hbci.kernels.lanes import Floats, Integers

_BINS, _LEAST_SHARE, _MOST_BONUS = 32, 0.04, 10.0


class Refuges:
    """Bins along each of `coordinates`. Those with a good point get a bonus as they empty."""

    def __init__(self, coordinates: Integers, widths: Floats) -> None:
        self._coordinates, self._widths = coordinates, widths[coordinates]
        self._bonus = np.zeros(len(coordinates) * _BINS)

    def _bins(self, w: Floats) -> Integers:
        own = np.clip(w[:, self._coordinates] / self._widths + _BINS / 2, 0, _BINS - 1)
        return np.asarray(own.astype(np.int64) + _BINS * np.arange(own.shape[1]))

    def bonus(self, w: Floats) -> Floats:
        """To add to the log density of each row."""
        return np.asarray(self._bonus[self._bins(w)].sum(axis=1))

    def rebalance(self, particles: Floats, good: Floats) -> None:
        count = np.bincount(self._bins(particles).ravel(), minlength=len(self._bonus))
        change = 0.4 * np.log(_LEAST_SHARE * len(particles) / (count + 0.5))
        protected = np.unique(self._bins(good))
        self._bonus[protected] = np.clip((self._bonus + change)[protected], 0, _MOST_BONUS)

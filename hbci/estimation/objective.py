"""One participant's negative log-likelihood, in the coordinates that optimisers work in."""

import numpy as np

from hbci.kernels.lanes import Floats
from hbci.likelihood.likelihood import Likelihood
from hbci.observer.parameters import PROBABILITY

# What optimisers are told where no grid can be built. Some of them refuse NaN and infinity.
FAILED = 1e12
# At exactly 0 or 1 a probability's slope can vanish or overflow.
_INSET = 1e-9


class Objective:
    """Coordinates are logs, or logits for probabilities and offsets, shifted to reach the bounds.

    A parameter that is a log already is its own coordinate.
    """

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood, self.slots, self.evaluations = likelihood, likelihood.slots, 0
        free = self.slots.free
        lower, upper = np.array([(p.lower, p.upper) for p in free]).reshape(-1, 2).T
        probability = np.array([p.domain == PROBABILITY for p in free], bool)
        low_side = np.array([p.prior.low - p.lower for p in free])
        high_side = np.array([p.upper - p.prior.high for p in free])
        self._plain = np.array([p.logarithmic for p in free], bool)
        signed = np.array([p.signed for p in free], bool)
        self._floor = lower - np.where((lower > 0) & ~signed, lower, 0.3 * low_side)
        self._ceiling = upper + np.where(
            probability | signed, 0.3 * high_side, 1e3 * (upper - lower)
        )
        self.least, self.most = lower + _INSET * probability, upper - _INSET * probability
        self.lower, self.upper = self.to_working(self.least), self.to_working(self.most)

    def to_working(self, values: Floats) -> Floats:
        values = np.clip(values, self.least, self.most)
        logit = np.log((values - self._floor) / (self._ceiling - values))
        return np.where(self._plain, values, logit)

    def to_natural(self, x: Floats) -> Floats:
        values = self._floor + (self._ceiling - self._floor) / (1 + np.exp(-x))
        return np.clip(np.where(self._plain, x, values), self.least, self.most)

    def pointwise(self, x: Floats) -> Floats:
        self.evaluations += 1
        return self.likelihood.evaluate(self.slots.from_free(self.to_natural(x)[None]))

    def value(self, x: Floats) -> float:
        return float(np.fmin(-self.pointwise(np.ravel(x)).sum(), FAILED))

    def value_and_grad(self, x: Floats) -> tuple[float, Floats]:
        self.evaluations += 1
        values = self.to_natural(x)
        theta = self.slots.from_free(values[None])
        pointwise, gradient = self.likelihood.evaluate_with_gradient(theta)
        nll, slope = -pointwise.sum(), -gradient[0, self.slots.free_columns] * self._stretch(values)
        return (nll, slope) if nll < FAILED and np.isfinite(slope).all() else (FAILED, 0 * x)

    def _stretch(self, values: Floats) -> Floats:
        """The derivative of each natural value with respect to its coordinate."""
        slope = (values - self._floor) * (self._ceiling - values) / (self._ceiling - self._floor)
        return np.where(self._plain, 1, slope)

    def scales(self, x: Floats) -> Floats:
        """Roughly each coordinate's standard error with the others held, from trials' scores."""
        values = self.to_natural(x)
        if (exact := self.likelihood.scores(self.slots.from_free(values[None]))) is not None:
            scores = (exact * self._stretch(values)).T
        else:
            base, steps = self.pointwise(x), np.where(x + 1e-3 < self.upper, 1e-3, -1e-3)
            scores = np.array([self.pointwise(x + step) - base for step in np.diag(steps)]) / 1e-3
        return 1 / np.sqrt(np.nansum(scores**2, axis=1) + 4)

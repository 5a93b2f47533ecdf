"""A log-likelihood that is a thousand times cheaper, and right to a fraction of a point.

Modes, ridges and plateaus come from the map between parameters and the curves they describe. As
a function of the curves themselves, the log-likelihood is nearly quadratic. So the surrogate is
a quadratic in a few features of the curves, fitted to values and gradients of the real one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve

from hbci.kernels.lanes import Floats, Integers
from hbci.sampler import surrogate_kernels as kernels
from hbci.sampler.features import Features

# Features that vary less than this, in logs, are left out.
_FAINTEST = 0.001
_RIDGE = 1e-3


class Quadratic(NamedTuple):
    """With y = (features - centre) @ whiten, the value is constant + slope·y + curvature·y²/2.

    To keep guesses modest far from the training points, the value is capped, and falls away
    once |y| passes a radius. Below a knee it falls more gently than it should, since a chain sticks
    wherever the surrogate is too low.
    """

    whiten: Floats
    terms: Floats  # centre, slope, curvature
    limits: Floats  # constant, cap, radius, knee

    @staticmethod
    def stack(people: Sequence[Sequence[Quadratic]]) -> Quadratic:
        """With two leading axes, for participant and condition."""
        fields = zip(*(map(np.array, zip(*units, strict=True)) for units in people), strict=True)
        return Quadratic(*map(padded_stack, fields))


def _slope_equations(
    z: Floats, rows: Floats, along: Floats, slopes: Floats, weight: Floats
) -> tuple[Floats, Floats]:
    """Normal equations that fit `rows`, the products of `z`, to `slopes` in directions `along`.

    The directions are summed out first, so the cost does not grow with their number.
    """
    a, b = np.triu_indices(z.shape[1])
    pair = np.zeros((z.shape[1],) * 2, int)
    pair[a, b] = pair[b, a] = np.arange(len(a))
    sums = (weight[:, None] * (along.mT @ along)[:, a, b]).T @ rows
    sums += sums.T
    normal = sums[pair[np.ix_(a, a)], pair[np.ix_(b, b)]]
    normal += sums[pair[np.ix_(a, b)], pair[np.ix_(b, a)]]
    pull = (weight[:, None] * np.vecmat(slopes, along)).T @ z
    return normal, (pull + pull.T)[a, b]


def fit_quadratic(
    features: Features, link: Floats, value: Floats, gradient: Floats, deficit: Floats
) -> Quadratic:
    """Least squares on one unit's log-likelihoods and their gradients.

    `deficit` is how far each example lies below the heights that the posterior visits. Those far
    below need not be matched, so long as the surrogate does not mistake them for good.
    """
    weight = (1 + np.maximum(deficit, 0) / 8) ** -3
    raw, share = features(link), weight / weight.sum()
    centre = share @ raw
    variances, axes = np.linalg.eigh((raw - centre).T * share @ (raw - centre))
    floor = min(_FAINTEST**2, 1e-3 * variances.max()) + 1e-20
    whiten, size = (axes / np.sqrt(np.maximum(variances, floor)))[:, ::-1], sum(variances > floor)
    white = (raw - centre) @ whiten
    y, tangent = white[:, :size], features.jacobian(link) @ whiten[:, :size]
    # A slope counts as much as the change in value over a typical step along it.
    step = 1 / np.sqrt(share @ (gradient - share @ gradient) ** 2 + 1)

    top, z = value.max(), np.column_stack([np.ones(len(y)), y])
    rows = np.multiply(*(z[:, side] for side in np.triu_indices(size + 1)))
    weighted = np.sqrt(weight)[:, None] * rows
    along = np.pad(step[:, None] * tangent, [(0, 0), (0, 0), (1, 0)])
    normal, target = _slope_equations(z, rows, along, step * gradient, weight)
    normal += weighted.T @ weighted
    target += rows.T @ (weight * (value - top))
    normal += _RIDGE * np.eye(len(normal))
    ceiling, pressed = value - top + np.maximum(0.7 * deficit - 3, 1), np.zeros(len(y), bool)
    for _ in range(5):
        fitted = solve(normal, target, assume_a="pos", check_finite=False)
        if not (flattered := (rows @ fitted > ceiling + 1) & (deficit > 0) & ~pressed).any():
            break
        normal += rows[flattered].T @ rows[flattered]
        target += rows[flattered].T @ ceiling[flattered]
        pressed |= flattered

    hessian = np.zeros((size, size))
    hessian[np.triu_indices(size)] = fitted[1 + size :]
    curvature, rotation = np.linalg.eigh(hessian + hessian.T)
    whiten[:, :size] = whiten[:, :size] @ rotation
    terms = np.zeros((3, len(centre)))
    terms[0], terms[1:, :size] = centre, (fitted[1 : 1 + size] @ rotation, curvature)
    knee = np.quantile(value[deficit < 0], 0.25)
    radius = 1.5 * np.linalg.norm(white[deficit < 10], axis=1).max()
    return Quadratic(whiten, terms, np.array([top + fitted[0], top + 3, radius, knee]))


@dataclass(frozen=True)
class Surrogate:
    """The log-likelihood of each row of `w`, as the participant named in `who`."""

    features: Features
    owner: Integers
    loading: Floats  # (participant, condition, latent coordinate)
    quadratics: Quadratic  # stacked

    def __call__(self, w: Floats, who: Integers) -> Floats:
        link = kernels.link_values(w, who, self.loading, self.owner, self.features.parameters)
        return kernels.quadratics(self.features(link), who, *self.quadratics)


def padded_stack(tables: Sequence[Floats]) -> Floats:
    """Tables with one row a condition, filled up with zeros for the conditions that some lack."""
    stacked = np.zeros((len(tables), max(map(len, tables)), *tables[0].shape[1:]))
    for target, table in zip(stacked, tables, strict=True):
        target[: len(table)] = table
    return stacked

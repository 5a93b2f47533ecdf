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

from hbci.kernels.lanes import WIDTH, Floats, Integers
from hbci.likelihood.compiled import compiled_curves
from hbci.likelihood.tables import Slots, shapes_of
from hbci.observer.parameters import PROBABILITY
from hbci.sampler import surrogate_kernels as kernels

# Eccentricities and widths below are for an edge of 45.
_NOISE_AT = np.array([0, 0.3, 1, 2.5, 5, 10, 20, 40.0])
_SIDE = 4  # the index of a typical eccentricity
_WINDOWS = np.array([
    (0, 1e3), (0, 0.15), (0, 0.4), (0, 1), (0, 2.5), (0, 6), (1, 0.6), (2, 1), (3.5, 1.5), (5.5, 2),
    (8, 2.5), (12, 3), (16, 4), (22, 5), (30, 7), (42, 9),
])  # fmt: skip
_PRIOR_NODES = 32
# Features that vary less than this, in logs, are left out.
_FAINTEST = 0.001
_RIDGE = 1e-3


class Features:
    """From link values, one row a unit, to `theta` and on to features."""

    def __init__(self, slots: Slots) -> None:
        observer, free = slots.observer, slots.free
        self._shapes, scale = shapes_of(observer), observer.edge / 45
        self.parameters = len(free)
        bounds = [np.array([getattr(p, side) for p in free], float) for side in ("lower", "upper")]
        self._link = *bounds, slots.defaults, slots.free_columns.astype(np.int64)
        ends = np.sinh(np.linspace(0, np.arcsinh(45 / 0.25), 2 * _PRIOR_NODES + 1)) * 0.25
        nodes, (centre, width) = ends[1::2, None], _WINDOWS.T
        windows = sum(np.exp(-0.5 * ((side * nodes - centre) / width) ** 2) for side in (-1, 1))
        noise_at = scale * _NOISE_AT
        if pivots := observer.noise.pivots:
            side = min(pivots, key=lambda pivot: abs(pivot - noise_at[_SIDE]))
            noise_at = np.insert(
                np.resize(pivots, (len(pivots) // WIDTH + 1) * WIDTH - 1), _SIDE, side
            )
        self._at = np.array([observer.edge]), noise_at, scale * ends[1::2], np.zeros(0)
        curved = {p.name for family in observer.families[:3] for p in family.parameters}
        maps = [
            (column, *pair)
            for p, column in zip(free, slots.free_columns, strict=True)
            if p.name not in curved
            for pair in (
                [(2e-4, 1), (5e-3, 1), (0.2, 1), (1.01, -1)]
                if p.domain == PROBABILITY
                else [(0, 1)]
            )
        ]
        table = np.array(maps, float).reshape(-1, 3)
        columns, affine = table[:, 0].astype(np.int64), np.ascontiguousarray(table[:, 1:].T)
        weights = (windows + 1e-12) * np.diff(ends[::2])[:, None]
        self._tables = weights, columns, affine, _scatters(slots, len(noise_at))

    def theta(self, link: Floats) -> Floats:
        return kernels.thetas(link, *self._link)

    def link_slope(self, link: Floats) -> Floats:
        """The derivative of each free parameter with respect to its link value."""
        return (self._link[1] - self._link[0]) / (2 + 2 * np.cosh(np.clip(link, -300, 300)))

    def __call__(self, link: Floats) -> Floats:
        theta = self.theta(link)
        visual, auditory, prior, _ = compiled_curves(self._shapes)(theta, *self._at)
        return kernels.features(theta, visual, auditory, prior, *self._tables)

    def jacobian(self, link: Floats) -> Floats:
        """(row, parameter, feature)"""
        steps = 1e-5 * np.eye(link.shape[1])
        return np.stack([(self(link + step) - self(link - step)) / 2e-5 for step in steps], axis=1)


def _scatters(slots: Slots, sds: int) -> Integers:
    """Sensory and motor noise add up, which puts a sharp bend in the ridge between them."""
    one, beta_v, beta_a, motor = map(slots.names.index, (None, "beta_V", "beta_A", "sigma_motor"))
    alphas = [one, *(slots.names.index(f"alpha_{level}") for level in slots.levels[1:])]
    second, last = alphas[len(alphas) // 2], alphas[-1]
    centre, side, sound = 0, _SIDE, sds + _SIDE
    pairs = [
        (centre, one), (side, one), (centre, beta_v), (side, beta_v), (side, second), (side, last),
        (sound, one), (sound, beta_a),
    ]  # fmt: skip
    return np.array([(*pair, motor) for pair in pairs], np.int64)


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
    def stack(people: Sequence[Sequence["Quadratic"]]) -> "Quadratic":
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

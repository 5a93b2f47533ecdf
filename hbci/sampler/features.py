"""From link values, one row a unit, to `theta` and on to the features that the surrogate uses."""

from typing import cast

import numpy as np

from hbci.kernels.lanes import WIDTH, Floats, Integers
from hbci.likelihood.compiled import compiled_curves
from hbci.likelihood.slots import Slots
from hbci.likelihood.tables import shapes_of
from hbci.observer.experiment import ONE
from hbci.observer.grid import on_grid
from hbci.observer.parameters import PROBABILITY, Parameter
from hbci.paradigms import Paradigm
from hbci.sampler import surrogate_kernels as kernels

# Eccentricities and widths below are for an edge of 45.
_NOISE_AT = np.array([0, 0.3, 1, 2.5, 5, 10, 20, 40.0])
_SIDE = 4  # the index of a typical eccentricity
_WINDOWS = np.array([
    (0, 1e3), (0, 0.15), (0, 0.4), (0, 1), (0, 2.5), (0, 6), (1, 0.6), (2, 1), (3.5, 1.5), (5.5, 2),
    (8, 2.5), (12, 3), (16, 4), (22, 5), (30, 7), (42, 9),
])  # fmt: skip
_PRIOR_NODES = 32


def features_of(slots: Slots) -> Features:
    return (Features if isinstance(slots.observer, Paradigm) else _CurveFeatures)(slots)


class Features:
    """Logs of affine maps of each parameter, and whatever the paradigm adds."""

    def __init__(self, slots: Slots) -> None:
        self._slots, self.parameters = slots, len(slots.free)
        bounds = [
            np.array([getattr(p, side) for p in slots.free], float) for side in ("lower", "upper")
        ]
        self._link = *bounds, slots.defaults, slots.free_columns.astype(np.int64)
        curved = {p.name for family in slots.observer.families[:3] for p in family.parameters}
        maps = [
            (column, *pair)
            for p, column in zip(slots.free, slots.free_columns, strict=True)
            if p.name not in curved
            for pair in self._maps(p)
        ]
        table = np.array(maps, float).reshape(-1, 3)
        self._columns = table[:, 0].astype(np.int64)
        self._affine = np.ascontiguousarray(table[:, 1:].T)

    def _maps(self, p: Parameter) -> list[tuple[float, float]]:
        """Offsets and slopes. An offset far from the values keeps the log nearly linear."""
        if p.domain == PROBABILITY:
            return [(2e-4, 1), (5e-3, 1), (0.2, 1), (1.01, -1)]
        if p.signed:
            return [(p.upper - 2 * p.lower, 1)]
        # On a grid, the curves' features have the variety that a second map gives here.
        return [(0, 1)] + [(p.typical, 1)] * isinstance(self._slots.observer, Paradigm)

    def theta(self, link: Floats) -> Floats:
        return kernels.thetas(link, *self._link)

    def link_slope(self, link: Floats) -> Floats:
        """The derivative of each free parameter with respect to its link value."""
        return (self._link[1] - self._link[0]) / (2 + 2 * np.cosh(np.clip(link, -300, 300)))

    def __call__(self, link: Floats) -> Floats:
        theta, observer = self.theta(link), cast(Paradigm, self._slots.observer)
        own = observer.features(dict(zip(self._slots.names, theta.T, strict=True)))
        logs = np.log(self._affine[0] + self._affine[1] * theta[:, self._columns] + 1e-300)
        padding = np.zeros((len(theta), -(len(own) + logs.shape[1]) % WIDTH))
        return np.ascontiguousarray(np.column_stack([logs, *own, padding]))

    def jacobian(self, link: Floats) -> Floats:
        """(row, parameter, feature)"""
        steps = 1e-5 * np.eye(link.shape[1])
        return np.stack([(self(link + step) - self(link - step)) / 2e-5 for step in steps], axis=1)


class _CurveFeatures(Features):
    """The noise at some eccentricities and the prior's mass in windows, in place of parameters."""

    def __init__(self, slots: Slots) -> None:
        super().__init__(slots)
        observer = on_grid(slots.observer)
        self._shapes, scale = shapes_of(observer), observer.scale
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
        weights = (windows + 1e-12) * np.diff(ends[::2])[:, None]
        self._tables = weights, self._columns, self._affine, _scatters(slots, len(noise_at)), scale

    def __call__(self, link: Floats) -> Floats:
        theta = self.theta(link)
        visual, auditory, prior, _ = compiled_curves(self._shapes)(theta, *self._at)
        return kernels.features(theta, visual, auditory, prior, *self._tables)


def _scatters(slots: Slots, sds: int) -> Integers:
    """Sensory and motor noise add up, which puts a sharp bend in the ridge between them."""
    betas = (f"beta_{modality}" for modality in slots.observer.modalities)
    one, beta_v, beta_a, motor = slots.columns_of([ONE, *betas, "sigma_motor"])
    alphas = slots.columns_of([ONE, *slots.alphas[0][1:]])
    second, last = alphas[len(alphas) // 2], alphas[-1]
    centre, side, sound = 0, _SIDE, sds + _SIDE
    pairs = [
        (centre, one), (side, one), (centre, beta_v), (side, beta_v), (side, second), (side, last),
        (sound, one), (sound, beta_a),
    ]  # fmt: skip
    return np.array([(*pair, motor) for pair in pairs], np.int64)

"""Responses drawn by sampling measurements and applying the observer's rule."""

import math

import numpy as np
import pandas as pd
from scipy.special import expit, logit, logsumexp

from hbci.kernels import layout
from hbci.kernels.lanes import Floats, Integers
from hbci.kernels.observing import infer
from hbci.likelihood.compiled import curves
from hbci.likelihood.design import level_codes, report_codes
from hbci.likelihood.tables import Slots
from hbci.trials.tasks import MODALITIES

_ABSCISSAE, _WEIGHTS = np.polynomial.legendre.leggauss(4)
_MOST_PANELS = 20_000


def _source_nodes(edge: float, narrowest: float) -> tuple[Floats, Floats]:
    """Gauss-Legendre panels, none wider than `narrowest`, that shrink towards zero."""
    width = np.clip(narrowest, edge / _MOST_PANELS, edge / 45)
    even = np.linspace(3 * width, edge, math.ceil(edge / width))
    ends = np.r_[0, np.geomspace(width / 100, 3 * width, 16)[:-1], even]
    half = np.diff(ends)[:, None] / 2
    source, weight = (ends[:-1, None] + half * (_ABSCISSAE + 1)).ravel(), (half * _WEIGHTS).ravel()
    return np.r_[-source[::-1], source], np.r_[weight[::-1], weight]


class Simulator:
    """Draws coded responses to checked trials. `unit` is each trial's row of `theta`."""

    def __init__(self, slots: Slots, trials: pd.DataFrame, unit: Integers | None = None) -> None:
        self._observer = slots.observer
        self._first_scalar = slots.names.index("lapse")
        self._stimuli = trials[[f"s_{modality}" for modality in MODALITIES]].to_numpy(float)
        self._report, self._level = report_codes(trials), level_codes(trials, slots.levels)
        units = pd.Series(np.zeros(len(trials), int) if unit is None else unit)
        self._rows = units.groupby(units).indices

    def __call__(self, theta: Floats, rng: np.random.Generator) -> Floats:
        responses = np.empty(len(self._report))
        for unit, rows in self._rows.items():
            responses[rows] = self._respond(theta[[unit]], rows, rng)
        return responses

    def _respond(self, theta: Floats, rows: Integers, rng: np.random.Generator) -> Floats:
        observer, scalars, count = self._observer, theta[0, self._first_scalar :], len(rows)
        stimuli, report = self._stimuli[rows], self._report[rows]
        both = ~np.isnan(stimuli).any(axis=1)
        factor = np.where(both[:, None], scalars[layout.BETA : layout.BETA + 2], 1.0)
        factor[:, layout.VISION] *= scalars[layout.ALPHA + self._level[rows]]
        true_sd = np.column_stack([curves(observer, theta, stimuli[:, m])[m][0] for m in range(2)])
        measurement = stimuli + factor * true_sd * rng.standard_normal((count, 2))
        measurement *= scalars[layout.GAIN : layout.GAIN + 2]

        off_centre = np.min(curves(observer, theta, np.linspace(0.02, 1, 50) * observer.edge)[:2])
        source, weight = _source_nodes(observer.edge, off_centre * factor.min())
        at_sources = curves(observer, theta, source)
        log_mass = at_sources.log_prior[0] + np.log(weight)
        distinct, which = np.unique(factor, return_inverse=True)
        sd = np.vstack([np.outer(distinct, at_sources[m][0]) for m in range(2)])
        noise_row = which.reshape(count, 2) + np.array([0, len(distinct)])
        inferred = infer(source, log_mass - logsumexp(log_mass), 1 / sd, noise_row, measurement)

        alone = inferred[np.arange(count), report % 2]
        common = np.where(both, expit(inferred[:, 3] + logit(scalars[layout.P_SAME])), 0.0)
        same = common > (rng.random(count) if observer.strategy == "PM" else 0.5)
        share = common if observer.strategy == "MA" else same
        estimate = np.where(both, share * inferred[:, 2] + (1 - share) * alone, alone)
        located = estimate + scalars[layout.MOTOR] * rng.standard_normal(count)

        lapsed = rng.random(count) < scalars[layout.LAPSE]
        located[lapsed] = self._guesses(theta, rng.random(lapsed.sum()))
        same[lapsed] = rng.random(lapsed.sum()) < 0.5
        return np.where(report == layout.SAME, same, located)

    def _guesses(self, theta: Floats, quantiles: Floats) -> Floats:
        ends = np.linspace(-self._observer.edge, self._observer.edge, 2001)
        density = np.exp(curves(self._observer, theta, (ends[1:] + ends[:-1]) / 2).log_guess[0])
        return np.interp(quantiles, np.r_[0, density.cumsum()] / density.sum(), ends)

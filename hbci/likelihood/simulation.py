"""Responses drawn by sampling measurements and applying the observer's rule."""

import math

import numpy as np
import pandas as pd
from scipy.special import expit, logit, logsumexp

from hbci.kernels import layout
from hbci.kernels.lanes import Floats, Integers
from hbci.kernels.observing import infer
from hbci.likelihood.compiled import curves
from hbci.likelihood.design import alpha_columns
from hbci.likelihood.slots import Slots
from hbci.observer.grid import LEFT_RIGHT, UNITY, on_grid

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


class GridSimulator:
    """Draws coded responses to checked trials. `unit` is each trial's row of `theta`."""

    def __init__(self, slots: Slots, trials: pd.DataFrame, unit: Integers) -> None:
        self._observer = observer = on_grid(slots.observer)
        self._first_scalar = slots.names.index("lapse")
        self._stimuli, self._report = observer.stimuli(trials), observer.reports(trials)
        self._level = alpha_columns(slots, trials)
        self._rows = pd.Series(unit).groupby(unit).indices

    def __call__(self, theta: Floats, rng: np.random.Generator) -> Floats:
        responses = np.empty(len(self._report))
        for unit, rows in self._rows.items():
            responses[rows] = self._respond(theta[[unit]], rows, rng)
        return responses

    def _respond(self, theta: Floats, rows: Integers, rng: np.random.Generator) -> Floats:
        observer, scalars, count = self._observer, theta[0, self._first_scalar :], len(rows)
        stimuli, report = self._stimuli[rows] - scalars[layout.CENTRE], self._report[rows]
        both = ~np.isnan(stimuli).any(axis=1)
        factor = np.where(both[:, None], scalars[layout.BETA : layout.BETA + 2], 1.0)
        factor *= scalars[self._level[rows]]
        true_sd = np.column_stack([curves(observer, theta, stimuli[:, m])[m][0] for m in range(2)])
        measurement = stimuli + factor * true_sd * rng.standard_normal((count, 2))
        measurement += scalars[layout.BIAS : layout.BIAS + 2]
        measurement *= scalars[layout.GAIN : layout.GAIN + 2]

        off_centre = np.min(curves(observer, theta, np.linspace(0.02, 1, 50) * observer.edge)[:2])
        source, weight = _source_nodes(observer.edge, off_centre * factor.min())
        at_sources = curves(observer, theta, source)
        log_mass = at_sources.log_prior[0] + np.log(weight)
        distinct, which = np.unique(factor, return_inverse=True)
        sd = np.vstack([np.outer(distinct, at_sources[m][0]) for m in range(2)])
        noise_row = which.reshape(count, 2) + np.array([0, len(distinct)])
        log_mass, sided, inferred = (
            log_mass - logsumexp(log_mass),
            report >= LEFT_RIGHT,
            np.empty((count, 4)),
        )
        for own, reported in (~sided, source), (sided, np.sign(source)):
            inferred[own] = infer(
                source, reported, log_mass, 1 / sd, noise_row[own], measurement[own]
            )

        alone = inferred[np.arange(count), np.where(sided, report - LEFT_RIGHT, report % 2)]
        if observer.strategy == "Fix":
            common = 1.0 * (abs(measurement[:, 0] - measurement[:, 1]) < scalars[layout.P_SAME])
        else:
            common = np.where(both, expit(inferred[:, 3] + logit(scalars[layout.P_SAME])), 0.0)
        same = common > (rng.random(count) if observer.strategy == "PM" else 0.5)
        share = common if observer.strategy == "MA" else same
        estimate = np.where(both, share * inferred[:, 2] + (1 - share) * alone, alone)
        located = estimate + scalars[layout.MOTOR] * rng.standard_normal(count)
        located, judged = located + scalars[layout.CENTRE], np.where(sided, estimate > 0, same)

        lapsed = rng.random(count) < scalars[layout.LAPSE]
        located[lapsed] = observer.centre + self._guesses(theta, rng.random(lapsed.sum()))
        judged[lapsed] = rng.random(lapsed.sum()) < 0.5
        return np.where(report >= UNITY, judged, located)

    def _guesses(self, theta: Floats, quantiles: Floats) -> Floats:
        ends = np.linspace(-self._observer.edge, self._observer.edge, 2001)
        density = np.exp(curves(self._observer, theta, (ends[1:] + ends[:-1]) / 2).log_guess[0])
        return np.interp(quantiles, np.r_[0, density.cumsum()] / density.sum(), ends)

"""Starting values: a rough reading of the data, crossed with each family's modes."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from hbci.kernels.lanes import Floats
from hbci.likelihood.compiled import curves
from hbci.likelihood.tables import Slots
from hbci.trials.selection import coded_responses
from hbci.trials.tasks import MODALITIES

# Shapes that no family owns. Motor noise trades off against a peak in the prior or a notch in
# the noise, and either a frequent or a rare common cause can explain a strong pull to the centre.
_SCALAR_MODES = (
    ({"sigma_motor": 0.3}, {"sigma_motor": 1.2}),
    ({"p_same": 0.8}, {"p_same": 0.45}),
)
_LEAST_LAPSE = 0.003
_TYPICAL_ECCENTRICITY = 0.15  # of the edge


class Starts:
    """Makes vectors of the free parameters, in natural units."""

    def __init__(self, slots: Slots, trials: pd.DataFrame) -> None:
        self._slots, self._names = slots, [p.name for p in slots.free]
        self._bounds = np.array([(p.lower, p.upper) for p in slots.free]).reshape(-1, 2).T
        self._scatter = [_scatter(trials, modality, slots.levels) for modality in MODALITIES]
        guesses = {"gamma": 1.0, "rho_A": 1.2, "lapse": 0.02, "beta_V": 1.1, "beta_A": 1.3}
        visual = self._scatter[0]
        guesses |= {f"alpha_{level}": visual[level] / visual[None] for level in slots.levels}
        self._base = np.array([guesses.get(p.name, p.typical) for p in slots.free])
        every = [*(family.modes for family in slots.observer.families), *_SCALAR_MODES]
        self.factors = [
            modes for modes in every if len(modes) > 1 and set(modes[0]) & set(self._names)
        ]
        notches = (notch for family in slots.observer.families for notch in family.notches)
        self.hops = [
            *(mode for modes in self.factors for mode in modes),
            *(notch for notch in notches if set(notch) & set(self._names)),
        ]

    def covering(self) -> list[Floats]:
        """The fewest starts that between them use every mode."""
        noise = np.array([scatter[None] for scatter in self._scatter])
        return [
            self._assign(
                self._base, {k: v for f in self.factors for k, v in f[n % len(f)].items()}, noise
            )
            for n in range(max(map(len, self.factors), default=1))
        ]

    def completed(self, values: Mapping[str, float]) -> Floats:
        """`values`, with a guess for each parameter that they lack."""
        pairs = zip(self._names, self._base, strict=True)
        return np.array([values.get(name, guess) for name, guess in pairs])

    def hop(self, values: Floats, mode: Mapping[str, float]) -> Floats:
        """`values` with one factor's mode swapped in, and the typical noise as it was."""
        # With no lapses, a single outlier would pull the new shape straight back.
        least = [_LEAST_LAPSE if name == "lapse" else -np.inf for name in self._names]
        return self._assign(np.maximum(values, least), mode, self._typical_noise(values))

    def _typical_noise(self, values: Floats) -> Floats:
        observer, theta = self._slots.observer, self._slots.from_free(values[None])
        at = np.array([_TYPICAL_ECCENTRICITY * observer.edge])
        return np.ravel(curves(observer, theta, at)[:2])

    def _assign(self, values: Floats, changes: Mapping[str, float], noise: Floats) -> Floats:
        values = np.array([changes.get(k, v) for k, v in zip(self._names, values, strict=True)])
        values = np.clip(values, *self._bounds)
        typical = self._typical_noise(values)
        for m, family in enumerate(self._slots.observer.families[:2]):
            level = family.parameters[int(family.parameters[0].name in changes)]
            if level.name in self._names:
                at = self._names.index(level.name)
                if level.logarithmic:
                    values[at] += np.log(noise[m] / typical[m])
                else:
                    values[at] = max(values[at] + noise[m] - typical[m], 0.3 * noise[m])
        return np.clip(values, *self._bounds)


def _scatter(trials: pd.DataFrame, modality: str, levels: list[str]) -> dict[str | None, float]:
    """A robust SD of location errors at each level; under None, at the reference level."""

    def spread(rows: pd.DataFrame, default: float) -> float:
        errors = coded_responses(rows) - rows[f"s_{modality}"].to_numpy()
        return max(0.3, 1.25 * float(np.quantile(abs(errors), 0.6))) if len(rows) > 4 else default

    own = trials[trials["task"] == f"U{modality}"]
    own = own if len(own) else trials[trials["task"] == f"B{modality}"]
    overall = spread(own, 2.0 if modality == "V" else 4.0)
    if modality != "V" or not levels:
        return {None: overall}
    by_level: dict[str | None, float] = {
        level: spread(own[own["reliability"] == level], overall) for level in levels
    }
    return {None: by_level[levels[0]], **by_level}

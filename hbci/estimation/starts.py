"""Starting values: a rough reading of the data, crossed with each family's modes."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from hbci.kernels.lanes import Floats
from hbci.likelihood.compiled import curves
from hbci.likelihood.slots import Slots
from hbci.observer.grid import LEFT_RIGHT, LOCATION, on_grid
from hbci.paradigms import Paradigm
from hbci.trials.selection import coded_responses

_LEAST_LAPSE = 0.003
_TYPICAL_ECCENTRICITY = 0.15  # of the edge


def starts_of(slots: Slots, trials: pd.DataFrame) -> Starts:
    if isinstance(slots.observer, Paradigm):
        return Starts(slots, slots.observer.starts(trials))
    return _GridStarts(slots, trials)


class Starts:
    """Makes vectors of the free parameters, in natural units, from rough values for some."""

    def __init__(self, slots: Slots, guesses: list[dict[str, float]]) -> None:
        self._slots, self._names = slots, [p.name for p in slots.free]
        self._bounds = np.array([(p.lower, p.upper) for p in slots.free]).reshape(-1, 2).T
        self._guesses = [
            np.array([own.get(p.name, p.typical) for p in slots.free]) for own in guesses
        ]
        self._base = self._guesses[0]
        self.hops: list[Mapping[str, float]] = []

    def covering(self) -> list[Floats]:
        """The fewest starts that between them use every mode."""
        return [np.clip(values, *self._bounds) for values in self._guesses]

    def completed(self, values: Mapping[str, float]) -> Floats:
        """`values`, with a guess for each parameter that they lack."""
        pairs = zip(self._names, self._base, strict=True)
        return np.array([values.get(name, guess) for name, guess in pairs])

    def hop(self, values: Floats, mode: Mapping[str, float]) -> Floats:
        """`values` with one of `hops` swapped in."""
        swapped = [mode.get(k, v) for k, v in zip(self._names, values, strict=True)]
        return np.clip(swapped, *self._bounds)


class _GridStarts(Starts):
    """Crosses the families' modes, and keeps the noise as large as the data suggest."""

    def __init__(self, slots: Slots, trials: pd.DataFrame) -> None:
        observer, scale = slots.observer, slots.observer.scale
        first, second = observer.modalities
        guesses = {"gamma": 1.0, "lapse": 0.02, f"rho_{second}": 1.2}
        guesses |= {f"beta_{first}": 1.1, f"beta_{second}": 1.3}
        self._noise = np.empty(2)
        for m, alphas in enumerate(slots.alphas):
            self._noise[m], *others = _scatter(slots, trials, m)
            guesses |= {k: sd / self._noise[m] for k, sd in zip(alphas[1:], others, strict=True)}
        super().__init__(slots, [guesses])
        # Shapes that no family owns. Motor noise trades off against a peak in the prior or a notch
        # in the noise, and a frequent or a rare common cause can both explain a pull to the centre.
        every = [
            *(family.modes for family in observer.families),
            ({"sigma_motor": 0.3 * scale}, {"sigma_motor": 1.2 * scale}),
            ({"p_same": 0.8}, {"p_same": 0.45}),
            ({"kappa": 5 * scale}, {"kappa": 20 * scale}),
        ]
        self.factors = [
            modes for modes in every if len(modes) > 1 and set(modes[0]) & set(self._names)
        ]
        notches = (notch for family in observer.families for notch in family.notches)
        self.hops = [
            *(mode for modes in self.factors for mode in modes),
            *(notch for notch in notches if set(notch) & set(self._names)),
        ]

    def covering(self) -> list[Floats]:
        count = max(map(len, self.factors), default=1)
        modes = (
            {k: v for f in self.factors for k, v in f[n % len(f)].items()} for n in range(count)
        )
        return [self._assign(self._base, mode, self._noise) for mode in modes]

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
        values = super().hop(values, changes)
        typical = self._typical_noise(values)
        for m, family in enumerate(self._slots.observer.families[:2]):
            # A notch sets the SD at zero itself, which leaves the rise to carry the level.
            notched = family.parameters[0].name in changes and bool(family.notches)
            level = family.parameters[int(notched)]
            if level.name in self._names:
                at = self._names.index(level.name)
                if level.logarithmic:
                    values[at] += np.log(noise[m] / typical[m])
                else:
                    values[at] = max(values[at] + noise[m] - typical[m], 0.3 * noise[m])
        return np.clip(values, *self._bounds)


def _scatter(slots: Slots, trials: pd.DataFrame, m: int) -> list[float]:
    """A robust SD of a sense's errors at each of its levels, or one for them all."""
    observer = on_grid(slots.observer)
    reports, stimuli, responses = (
        observer.reports(trials),
        observer.stimuli(trials),
        coded_responses(trials),
    )
    alone, level = np.isnan(stimuli[:, 1 - m]), observer.alpha_of(trials, observer.modalities[m])
    stimulus = stimuli[:, m] - observer.centre

    def spread(rows: np.ndarray, default: float) -> float:
        located, sided = (rows & (reports == kind + m) for kind in (LOCATION, LEFT_RIGHT))
        # A source is put on the wrong side about as far out as the noise reaches.
        wrong = stimulus[sided & ((stimulus > 0) != responses) & (stimulus != 0)]
        errors = responses[located] - stimuli[located, m] if located.any() else wrong
        robust = 1.25 * float(np.quantile(abs(errors), 0.6)) if len(errors) > 4 else default
        return max(0.3 * observer.scale, robust)

    own = np.isin(reports, [LOCATION + m, LEFT_RIGHT + m])
    own &= alone if (own & alone).any() else True
    overall = spread(own, (2.0, 4.0)[m] * observer.scale)
    return [spread(own & (level == name), overall) for name in slots.alphas[m]] or [overall]

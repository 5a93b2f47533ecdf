"""Two-interval discrimination and the three-interval oddity task (Prsa et al. 2012)."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from hbci.closed_forms.intervals import discrimination, oddity
from hbci.kernels.lanes import Floats
from hbci.observer.experiment import ONE
from hbci.observer.parameters import LAPSE, PROBABILITY, Parameter, Prior
from hbci.paradigms.base import Paradigm, Product, with_lapses
from hbci.trials.cells import refuse
from hbci.trials.columns import stimulus_columns

_WEIGHT = Parameter("weight", 0, 1, Prior(0.1, 0.9), PROBABILITY)
_MEASURED = ("sigma_both", "weight")


@dataclass(frozen=True, eq=False, kw_only=True)
class _Intervals(Paradigm):
    """The response is the number of an interval."""

    INTERVALS: ClassVar[int]
    SENSES = (2,)

    @classmethod
    def suggested(cls, fields: Mapping[str, Any], trials: pd.DataFrame) -> dict[str, Any]:
        stimuli = trials[list(stimulus_columns(trials))]
        # Only differences matter, and thresholds lie within the span that was tested.
        reach = 3 * float(stimuli.max(axis=None) - stimuli.min(axis=None))
        return super().suggested(fields, trials) | {"range": (-reach, reach)}

    def own_parameters(self) -> list[Parameter]:
        return [*(self.noise_parameter(f"sigma0_{m}") for m in self.modalities), LAPSE]

    def informed(self, trials: pd.DataFrame) -> list[str]:
        return [*self.informed_noise(trials), "lapse"]

    def values(self, trials: pd.DataFrame) -> list[Product]:
        return [*(self.noise(trials, m) for m in self.modalities), ("lapse", ONE)]

    def stimulus_names(self) -> list[str]:
        return [f"s_{m}_{n + 1}" for m in self.modalities for n in range(self.INTERVALS)]

    def intervals(self, trials: pd.DataFrame) -> Floats:
        """(interval, trial, modality)"""
        return np.array([self.stimuli(trials, f"_{n + 1}") for n in range(self.INTERVALS)])

    def placeholders(self, trials: pd.DataFrame) -> Floats:
        return np.ones(len(trials))

    def check(self, trials: pd.DataFrame) -> None:
        super().check(trials)
        for name, column in trials.reindex(columns=self.stimulus_names()).items():
            shown = self.present(trials, str(name).split("_")[1])
            refuse(column, shown & column.isna(), "a sense is in every interval or in none")
        if "response" in trials:
            numbers, response = range(1, self.INTERVALS + 1), trials["response"]
            reason = f"the response is the number of an interval, from 1 to {self.INTERVALS}"
            refuse(response, response.notna() & ~response.isin(numbers), reason)


@dataclass(frozen=True, eq=False, kw_only=True)
class Discrimination(_Intervals):
    """Which of two intervals was larger.

    `Fusion` weights the cues by reliability. `Free` has its own bisensory noise and weight at each
    level, which measures what `Fusion` predicts.
    """

    STRATEGIES = ("Fusion", "Free")
    INTERVALS = 2

    @property
    def kernel(self) -> Callable[..., Floats]:
        return discrimination

    def level_parameter(self, name: str, ordered: bool) -> Parameter | None:
        if self.strategy == "Free" and name.startswith(_MEASURED):
            weighs = name.startswith("weight")
            return replace(_WEIGHT, name=name) if weighs else self.noise_parameter(name)
        return super().level_parameter(name, ordered)

    def levels(self, trials: pd.DataFrame) -> np.ndarray:
        """What follows `sigma_both` and `weight` in their names, for each trial."""
        labels = np.full(len(trials), "", object)
        for modality in self.modalities:
            if column := self.level_column(trials, modality):
                labels += ("_" + trials[column]).fillna("").to_numpy(object)
        return labels

    def informed(self, trials: pd.DataFrame) -> list[str]:
        if self.strategy != "Free":
            return super().informed(trials)
        rows, levels = self.conditions(trials), self.levels(trials)
        both = rows[:, 2:].all(axis=1)
        conflict = both & ~np.isclose(rows[:, 0], rows[:, 1], atol=1e-9 * self.edge)
        return [
            *self.informed_noise(trials[~both]),
            *(f"sigma_both{level}" for level in sorted(set(levels[both]))),
            *(f"weight{level}" for level in sorted(set(levels[conflict]))),
            "lapse",
        ]

    def columns(self, trials: pd.DataFrame) -> dict[str, float]:
        levels = sorted(set(self.levels(trials))) if self.strategy == "Free" else []
        names = (stem + level for stem in _MEASURED for level in levels)
        return super().columns(trials) | {name: self.parameter(name).typical for name in names}

    def values(self, trials: pd.DataFrame) -> list[Product]:
        stems = _MEASURED if self.strategy == "Free" else ()
        return [*super().values(trials), *((stem + self.levels(trials), ONE) for stem in stems)]

    def conditions(self, trials: pd.DataFrame) -> Floats:
        first, second = self.intervals(trials)
        return np.hstack([np.nan_to_num(second - first), ~np.isnan(first)])

    def respond(self, values: Floats, conditions: Floats, rng: np.random.Generator) -> Floats:
        sd, differences, present = values[:, :2], conditions[:, :2], conditions[:, 2:]
        first, second = rng.normal(0, sd), rng.normal(differences, sd)
        change = (present / sd**2 * (second - first)).sum(axis=1)
        if self.strategy == "Free":
            both, weight = values[:, 3:].T
            mixed = weight * differences[:, 0] + (1 - weight) * differences[:, 1]
            change = np.where(
                present.all(axis=1), rng.normal(mixed, both) - rng.normal(0, both), change
            )
        return with_lapses(1.0 + (change > 0), values[:, 2], [1, 2], rng)


@dataclass(frozen=True, eq=False, kw_only=True)
class Oddity(_Intervals):
    """Which of three intervals differs from the others: the one furthest from their mean.

    `Fusion` has only the fused estimate. `Segregation` keeps both cues, each scaled by its noise.
    """

    STRATEGIES = ("Fusion", "Segregation")
    INTERVALS = 3

    @property
    def kernel(self) -> Callable[..., Floats]:
        return oddity

    def constants(self, refinement: float) -> Floats:
        return np.array([self.strategy == "Fusion"], float)

    def _others_agree(self, trials: pd.DataFrame) -> np.ndarray:
        """(interval, trial)"""
        stimuli = np.nan_to_num(self.intervals(trials))
        gaps = np.roll(stimuli, 1, axis=0) - np.roll(stimuli, 2, axis=0)
        return np.asarray((abs(gaps) <= 1e-9 * self.edge).all(axis=2))

    def check(self, trials: pd.DataFrame) -> None:
        super().check(trials)
        reason = "two of this trial's three intervals must have the same stimuli"
        refuse(trials["task"], ~self._others_agree(trials).any(axis=0), reason)

    def conditions(self, trials: pd.DataFrame) -> Floats:
        stimuli, odd = self.intervals(trials), self._others_agree(trials).argmax(axis=0)
        rows = np.arange(len(trials))
        differences = stimuli[odd, rows] - stimuli[odd - 1, rows]
        return np.column_stack([np.nan_to_num(differences), ~np.isnan(differences), odd + 1])

    def directions(self, trials: pd.DataFrame) -> pd.DataFrame:
        """The odd interval's place in cue space: an `angle` from the first sense's axis, from 0
        to pi, and a signed `distance`. Trials in which nothing differs belong to no `condition`."""
        first, second, has_first, has_second, _ = self.conditions(trials).T
        degrees = np.round(np.degrees(np.arctan2(second, first))) % 180
        angle, both = np.radians(degrees), has_first * has_second > 0
        distance = first * np.cos(angle) + second * np.sin(angle)
        alone = np.where(has_first, *(f"{m} alone" for m in self.modalities))
        label = np.where(both, [f"both, at {d:03.0f}°" for d in degrees], alone)
        columns = {"condition": label, "both": both, "angle": angle, "distance": distance}
        table = pd.DataFrame(columns, trials.index)
        return table.assign(condition=table["condition"].where(distance != 0))

    def respond(self, values: Floats, conditions: Floats, rng: np.random.Generator) -> Floats:
        sd, present = values[:, :2], conditions[:, 2:4]
        is_odd = conditions[:, 4] == np.arange(1, 4)[:, None]
        z = present * rng.normal(is_odd[..., None] * conditions[:, :2], sd) / sd
        z = (z / sd).sum(axis=2, keepdims=True) if self.strategy == "Fusion" else z
        furthest = ((z - z.mean(axis=0)) ** 2).sum(axis=2).argmax(axis=0)
        return with_lapses(furthest + 1.0, values[:, 2], [1, 2, 3], rng)

"""What every observer has: senses, a range, and parameters that a set of trials can inform."""

import math
import numbers
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hbci.errors import InputError
from hbci.observer import parameters as common
from hbci.observer.families import Family
from hbci.observer.parameters import EDGE, Parameter, Prior
from hbci.trials import cells
from hbci.trials.coding import Codes, judgements
from hbci.trials.columns import (
    core_columns,
    presented,
    reliability_levels,
    role_columns,
    stimulus_columns,
)
from hbci.trials.tasks import ORDERED_LEVELS

# The name of the column of `theta` that is always 1.
ONE = ""
# Motor noise carries a response a little past the range. Liu et al. (2026) recorded 46.1 in ±45.
_OVERSHOOT = 1.1
# Data that fill less of the range than radians do of degrees are in other units.
_LEAST_SHARE, _TELLING_TRIALS = 1 / 28, 20
# A sense that is absent from fewer of a task's trials than this was probably lost.
_RARE = 0.03

type Judged = list[tuple[NDArray[np.bool_], tuple[str, str]]]


@dataclass(frozen=True, eq=False, kw_only=True)
class Observer(ABC):
    """The specification that likelihoods and simulators are built from.

    A subclass lists its parameters, says which of them some trials inform, and checks trials.
    """

    STRATEGIES: ClassVar[tuple[str, ...]]

    name: str
    strategy: str | None
    modalities: tuple[str, ...]
    range: tuple[float, float]  # of sources and responses
    offsets: tuple[str, ...] = ()  # those of `mu` and the biases that are estimated
    fixed: Mapping[str, float] = field(default_factory=dict)
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    priors: Mapping[str, Prior] = field(default_factory=dict)
    lifted: bool = False  # its noise and prior are frozen, at values fitted to other trials

    def __post_init__(self) -> None:
        if unknown := [name for name in self.offsets if name not in self.possible_offsets]:
            known = ", ".join(self.possible_offsets) or "none"
            raise InputError(f"{self.name} has no offset {unknown[0]!r}. It has {known}.")
        for name in [*self.bounds, *self.priors]:
            self.parameter(name)
        for name, value in self.fixed.items():
            self.parameter(name).check(value)

    @property
    def edge(self) -> float:
        return (self.range[1] - self.range[0]) / 2

    @property
    def centre(self) -> float:
        return (self.range[1] + self.range[0]) / 2

    @property
    def scale(self) -> float:
        """The factor on every length among the default bounds, priors and starts."""
        return self.edge / EDGE

    @property
    def families(self) -> tuple[Family, ...]:
        """The parts that have a choice of shape."""
        return ()

    @property
    def parts(self) -> tuple[str | None, ...]:
        """The names of its noise, prior, strategy and lapse, which comparisons group models by."""
        return "Const", "Gaussian", self.strategy, "UniformLapse"

    @abstractmethod
    def own_parameters(self) -> list[Parameter]:
        """Every parameter but the offsets and those that belong to a reliability level."""

    @abstractmethod
    def informed(self, trials: pd.DataFrame) -> list[str]:
        """The parameters that these trials can inform, in the order to report them."""

    @abstractmethod
    def columns(self, trials: pd.DataFrame) -> dict[str, float]:
        """The columns of `theta`, each with the value that it has unless it is given one."""

    @abstractmethod
    def judged(self, trials: pd.DataFrame) -> Judged:
        """The rows whose response is a word, with their pair of words."""

    @classmethod
    def suggested(cls, fields: Mapping[str, Any], trials: pd.DataFrame) -> dict[str, Any]:
        """Values for the keys that a model's `fields` leave to the trials."""
        columns = stimulus_columns(trials)
        stimuli = trials[list(columns)].to_numpy(float)
        low, high = float(np.nanmin(stimuli)), float(np.nanmax(stimuli))
        # Responses scatter well beyond the stimuli, and the range must hold them all.
        reach = 2 * (high - low)
        suggested: dict[str, Any] = {"modalities": list(dict.fromkeys(columns.values()))}
        if "reliability" in trials and "modalities" not in fields:
            suggested["modalities"] = _levelled_first(trials, suggested["modalities"])
        if not reach and "range" not in fields:
            raise InputError("Every stimulus is the same, so give the model a `range`.")
        return suggested | {"range": ((low + high) / 2 - reach, (low + high) / 2 + reach)}

    @property
    def possible_offsets(self) -> dict[str, Parameter]:
        biases = (common.bias(modality).scaled(self.scale) for modality in self.modalities)
        return {p.name: p for p in (common.MU.scaled(self.scale, self.centre), *biases)}

    @property
    def resting_offsets(self) -> dict[str, float]:
        return {name: self.centre * (name == "mu") for name in self.possible_offsets}

    @cached_property
    def _defaults(self) -> dict[str, Parameter]:
        offsets = [p for k, p in self.possible_offsets.items() if k in (*self.offsets, *self.fixed)]
        own = [*self.own_parameters(), *offsets]
        names = pd.Series([p.name for p in own])
        if names.duplicated().any():
            raise InputError(f"Two parameters are named {names[names.duplicated()].iloc[0]}.")
        return {p.name: p for p in own}

    def level_parameter(self, name: str, ordered: bool) -> Parameter | None:
        """The parameter of this name that belongs to a reliability level, if there can be one."""
        if not name.startswith("alpha_"):
            return None
        level = name.removeprefix("alpha_")
        for modality in self.modalities:
            level = level.removeprefix(f"{modality}_")
        return common.reliability(name, ordered and level in ORDERED_LEVELS)

    def parameter(self, name: str, ordered: bool = True) -> Parameter:
        """A parameter with the user's bounds and prior, whether or not any trials inform it."""
        known = self._defaults.get(name) or self.level_parameter(name, ordered)
        if known is None:
            raise InputError(
                f"{self.name} has no parameter {name!r}. It has {', '.join(self._defaults)}, and "
                "alpha_<level> for reliability levels. Names follow its `modalities` and `offsets`."
            )
        parameter = known.bounded(*self.bounds[name]) if name in self.bounds else known
        return replace(parameter, prior=self.priors[name]) if name in self.priors else parameter

    def level_column(self, trials: pd.DataFrame, modality: str) -> str | None:
        """Plain `reliability` belongs to the first modality."""
        if f"reliability_{modality}" in trials:
            return f"reliability_{modality}"
        return "reliability" if modality == self.modalities[0] and "reliability" in trials else None

    def alphas(self, trials: pd.DataFrame, modality: str) -> list[str]:
        """The factors on a sense's noise, one a level. The first is the reference's, and is 1."""
        column = self.level_column(trials, modality) or ""
        stem = column.replace("reliability", "alpha", 1)
        return [f"{stem}_{level}" for level in reliability_levels(trials, column)]

    def all_alphas(self, trials: pd.DataFrame) -> list[str]:
        return [name for modality in self.modalities for name in self.alphas(trials, modality)]

    def alpha_of(self, trials: pd.DataFrame, modality: str) -> NDArray[np.object_]:
        """The name of each trial's factor on a sense's noise."""
        if (column := self.level_column(trials, modality)) is None:
            return np.full(len(trials), ONE, object)
        at = pd.Index(reliability_levels(trials, column), dtype="str").get_indexer(trials[column])
        return np.array([*self.alphas(trials, modality), ONE], object)[at]

    def stimuli(self, trials: pd.DataFrame, suffix: str = "") -> NDArray[np.float64]:
        """(trial, modality), with NaN for a sense that is absent."""
        names = [f"s_{modality}{suffix}" for modality in self.modalities]
        return trials.reindex(columns=names).to_numpy(float, copy=True)

    def conformed(self, trials: pd.DataFrame, codes: Codes) -> pd.DataFrame:
        """Checked trials with their reports in `response`, and judgements as words."""
        response = pd.Series(np.nan, trials.index, object, "response")
        given = role_columns(trials, "response")
        for name in given:
            column = trials[name]
            cells.refuse(
                column,
                column.notna() & response.notna(),
                f"{self.name} scores one report a trial. For several, use the model localisation "
                "or numerosity",
            )
            response = response.where(column.isna().to_numpy(), column.to_numpy(object))
        worded, numeric = response.to_numpy(object, copy=True), np.ones(len(trials), bool)
        for rows, words in self.judged(trials):
            worded[rows], numeric[rows] = judgements(response[rows], words, codes, False), False
        worded[numeric] = cells.numbers(response[numeric], False)
        return self._holding(trials, {"response": pd.Series(worded, trials.index, object)})

    def with_responses(self, trials: pd.DataFrame, coded: NDArray[np.float64]) -> pd.DataFrame:
        """The inverse of `coded_responses`."""
        response = coded.astype(object)
        for rows, words in self.judged(trials):
            response[rows] = np.array(words, object)[coded[rows].astype(int)]
        return self._holding(trials, {"response": pd.Series(response, trials.index, object)})

    def placeholders(self, trials: pd.DataFrame) -> NDArray[np.float64]:
        """Coded responses that pass every check, for a design that has none."""
        coded = np.full(len(trials), self.centre)
        for rows, _ in self.judged(trials):
            coded[rows] = 0
        return coded

    @staticmethod
    def _holding(trials: pd.DataFrame, responses: Mapping[str, Any]) -> pd.DataFrame:
        """With these response columns in place of any others."""
        old = [name for name in role_columns(trials, "response") if name not in responses]
        table = trials.drop(columns=old)
        if all(name in table for name in responses):
            return table.assign(**responses)
        core = [name for name in core_columns(table) if name not in responses]
        return table.assign(**responses)[list(dict.fromkeys([*core, *responses, *table.columns]))]

    def check(self, trials: pd.DataFrame) -> None:
        """Refuse trials that this observer could not have produced."""
        expected = self.stimulus_names()
        for name in stimulus_columns(trials):
            if name not in expected and trials[name].notna().any():
                raise InputError(
                    f"{self.name} takes its stimuli from {', '.join(expected)}, but the table has "
                    f"{name}. Check the model's `paradigm` and `modalities`."
                )
        if "reliability" in trials and trials["reliability"].notna().any():
            first, column = self.modalities[0], trials["reliability"]
            if f"reliability_{first}" in trials:
                raise InputError(f"Both reliability and reliability_{first} belong to {first}.")
            reason = f"it belongs to {first}, and every trial with that sense needs one"
            cells.refuse(column, presented(trials, first) & column.isna(), reason)

    def stimulus_names(self) -> list[str]:
        return [f"s_{modality}" for modality in self.modalities]

    def check_range(self, column: pd.Series, reported: bool = False) -> None:
        beyond = abs(column.astype(float) - self.centre) > self.edge * _OVERSHOOT**reported
        low, high = self.range
        cells.refuse(column, beyond, f"that is outside the model's range of {low:g} to {high:g}")

    def check_study(self, trials: pd.DataFrame) -> None:
        """Refuse what only a whole study shows: a mistyped level, a lost cell, or other units."""
        alphas = self.all_alphas(trials)
        for name in [*self.fixed, *self.bounds, *self.priors]:
            if name.startswith("alpha_") and alphas and name not in (*alphas, *self._defaults):
                raise InputError(f"The model sets {name}, but the levels are {', '.join(alphas)}.")
        for name in stimulus_columns(trials):
            absent = trials[name].isna()
            rare = absent.groupby(trials["task"].to_numpy()).transform("mean") < _RARE
            reason = (
                "nearly every trial of its task has one. If this is meant, give it another task"
            )
            cells.refuse(trials[name], absent.to_numpy() & rare.to_numpy(), reason)
        stimuli = trials[list(stimulus_columns(trials))].to_numpy(float)
        span = np.nanmax(stimuli) - np.nanmin(stimuli)
        given = trials[role_columns(trials, "response")].apply(pd.to_numeric, errors="coerce")
        spread = np.nan_to_num(given.max(axis=None) - given.min(axis=None))
        narrow = span > 0 and max(span, spread) < _LEAST_SHARE * 2 * self.edge
        if narrow and len(trials) >= _TELLING_TRIALS and not self.bounds:
            raise InputError(
                f"The stimuli span only {span:g}, but the model's bounds and priors suit a range "
                f"of {self.range[0]:g} to {self.range[1]:g}. Give it a `range` in your own units."
            )

    def free_parameters(self, trials: pd.DataFrame) -> list[Parameter]:
        """The parameters that are neither fixed nor frozen, and that these trials can inform."""
        return [p for p in self.needed(trials) if not self.freezes(p)]

    def frozen_parameters(self, trials: pd.DataFrame) -> list[Parameter]:
        """The shapes that a lifted observer needs for these trials."""
        return [p for p in self.needed(trials) if self.freezes(p)] if self.lifted else []

    def freezes(self, parameter: Parameter) -> bool:
        return False

    def needed(self, trials: pd.DataFrame) -> list[Parameter]:
        """The free and the frozen parameters."""
        absent = [f"bias_{m}" for m in self.modalities if f"bias_{m}" in self.offsets]
        absent = [name for name in absent if not presented(trials, name[5:]).any()]
        names = [*self.informed(trials), *(k for k in self.offsets if k not in absent)]
        unordered = {
            name
            for modality in self.modalities
            if (column := self.level_column(trials, modality))
            and not set(reliability_levels(trials, column)) <= set(ORDERED_LEVELS)
            for name in self.alphas(trials, modality)
        }
        return [self.parameter(k, k not in unordered) for k in names if k not in self.fixed]

    def embedding(self, other: "Observer") -> dict[str, float] | None:
        """The values that, with `other`'s estimates, make this observer act as `other` does."""
        frames = [(type(o), o.strategy, o.lifted, o.range, o.modalities) for o in (self, other)]
        if frames[0] != frames[1] or not set(other.offsets) <= set(self.offsets):
            return None
        unused = {k: self.resting_offsets[k] for k in self.offsets if k not in other.offsets}
        values = unused | dict(other.fixed)
        for own, theirs in zip(self.families, other.families, strict=True):
            if own.expression != theirs.expression:
                if theirs.name not in own.nests:
                    return None
                values |= own.nests[theirs.name]
        return values if self.fixed.items() <= values.items() else None

    def check_values(self, params: Mapping[str, float], needed: list[Parameter]) -> None:
        """Refuse values that are missing, unknown, impossible or at odds with the fixed ones."""
        if missing := [p.name for p in needed if p.name not in params]:
            raise InputError(f"{self.name} needs a value for {', '.join(missing)}.")
        for name, value in params.items():
            if not isinstance(value, numbers.Real):
                raise InputError(f"{name} must be a number, not {value!r}.")
            self.parameter(name).check(float(value))
            if not math.isclose(self.fixed.get(name, value), value):
                raise InputError(f"{self.name} fixes {name} at {self.fixed[name]:g}, not {value}.")


def _levelled_first(trials: pd.DataFrame, modalities: list[str]) -> list[str]:
    """With the owner of plain `reliability` first: the one sense that it always comes with."""
    given = trials["reliability"].notna()
    owners = [m for m in modalities if (presented(trials, m) == given).all()]
    if trials["reliability"].nunique() > 1 and len(owners) != 1:
        raise InputError(
            "Column 'reliability' could belong to more than one sense. Name it like "
            f"reliability_{modalities[0]}, or list its sense first in the model's `modalities`."
        )
    return list(dict.fromkeys([*owners[:1], *modalities]))

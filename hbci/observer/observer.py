"""What every observer has: parameters, some of which a set of trials can inform."""

import math
import numbers
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from hbci.errors import InputError
from hbci.observer import parameters as common
from hbci.observer.experiment import Experiment
from hbci.observer.families import Family
from hbci.observer.parameters import EDGE, Parameter, Prior
from hbci.trials.columns import (
    presented,
    reliability_levels,
    role_columns,
    stimulus_columns,
)
from hbci.trials.tasks import ORDERED_LEVELS

# Data that fill less of the range than radians do of degrees are in other units.
_LEAST_SHARE, _TELLING_TRIALS = 1 / 28, 20


@dataclass(frozen=True, eq=False, kw_only=True)
class Observer(Experiment):
    """The specification that likelihoods and simulators are built from.

    A subclass lists its parameters, says which of them some trials inform, and checks trials.
    """

    STRATEGIES: ClassVar[tuple[str, ...]]

    strategy: str | None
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

    def check_study(self, trials: pd.DataFrame) -> None:
        """Also refuse a mistyped level, and other units."""
        alphas = self.all_alphas(trials)
        for name in [*self.fixed, *self.bounds, *self.priors]:
            if name.startswith("alpha_") and alphas and name not in (*alphas, *self._defaults):
                raise InputError(f"The model sets {name}, but the levels are {', '.join(alphas)}.")
        super().check_study(trials)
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

    def embedding(self, other: Observer) -> dict[str, float] | None:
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
        known = {p.name: p for p in needed}
        if missing := [name for name in known if name not in params]:
            raise InputError(f"{self.name} needs a value for {', '.join(missing)}.")
        for name, value in params.items():
            if not isinstance(value, float | numbers.Real):
                raise InputError(f"{name} must be a number, not {value!r}.")
            (known.get(name) or self.parameter(name)).check(float(value))
            if not math.isclose(self.fixed.get(name, value), value):
                raise InputError(f"{self.name} fixes {name} at {self.fixed[name]:g}, not {value}.")

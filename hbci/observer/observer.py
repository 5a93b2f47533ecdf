"""An observer: its parts, and which of their parameters a set of trials can inform."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from hbci.errors import InputError
from hbci.observer import parameters as common
from hbci.observer.families import STRATEGIES, Family
from hbci.observer.parameters import Parameter, Prior
from hbci.trials.reading import refuse
from hbci.trials.selection import coded_responses
from hbci.trials.tasks import BISENSORY, LOCALISATION, MODALITIES, presenting

_ORDERED_LEVELS = ("high", "med", "medium", "low")
EDGE = 45.0
MOST_LEVELS = 50
# Motor noise carries a response a little past the range. Liu et al. (2026) recorded 46.1 in ±45.
_OVERSHOOT = 1.1


@dataclass(frozen=True, eq=False)
class Observer:
    """The specification that likelihoods and simulators are built from."""

    name: str
    noise: Family
    prior: Family
    lapse: Family
    strategy: str | None
    fixed: Mapping[str, float] = field(default_factory=dict)
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    priors: Mapping[str, Prior] = field(default_factory=dict)
    lifted: bool = False  # its noise and prior are frozen, at values fitted to other trials
    edge: float = EDGE  # sources and responses lie within ±edge

    def __post_init__(self) -> None:
        for name in [*self.bounds, *self.priors]:
            self.parameter(name)
        for name, value in self.fixed.items():
            self.parameter(name).check(value)

    @cached_property
    def families(self) -> tuple[Family, Family, Family, Family]:
        """Visual noise, auditory noise, prior and lapse."""
        prior = self.prior.tempered() if self.lifted else self.prior
        return self.noise.for_modality("V"), self.noise.for_modality("A"), prior, self.lapse

    @property
    def has_splines(self) -> bool:
        return bool(self.noise.pivots or self.prior.pivots)

    @cached_property
    def _defaults(self) -> dict[str, Parameter]:
        shapes = [p for family in self.families for p in family.parameters]
        others = common.LAPSE, common.MOTOR, common.RECALIBRATION, common.P_SAME
        attention = (common.attention(modality, self.lifted) for modality in MODALITIES)
        return {p.name: p for p in (*shapes, *others, *attention)}

    def parameter(self, name: str, ordered: bool = True) -> Parameter:
        """A parameter with the user's bounds and prior, whether or not any trials inform it."""
        known = dict(self._defaults)
        if name.startswith("alpha_"):
            level = name.removeprefix("alpha_")
            known[name] = common.reliability(level, ordered and level in _ORDERED_LEVELS)
        if name not in known:
            raise InputError(
                f"{self.name} has no parameter {name!r}. It has {', '.join(known)}, and "
                "alpha_<level> for reliability levels."
            )
        parameter = known[name].bounded(*self.bounds[name]) if name in self.bounds else known[name]
        return replace(parameter, prior=self.priors[name]) if name in self.priors else parameter

    def check(self, trials: pd.DataFrame) -> None:
        """Refuse trials that this observer could not have produced."""
        if self.strategy is None and trials["task"].isin(BISENSORY).any():
            raise InputError(
                f"{self.name} names no causal inference strategy, which bisensory trials need. "
                f"Add one of {', '.join(STRATEGIES)} to the name, or select the tasks UV and UA."
            )
        reason = f"that is outside the model's range of -{self.edge:g} to {self.edge:g}"
        for name in "s_V", "s_A":
            refuse(trials[name], trials[name].abs() > self.edge, reason)
        located = trials["task"].isin(LOCALISATION).to_numpy()
        beyond = abs(coded_responses(trials)) > _OVERSHOOT * self.edge
        refuse(trials["response"], located & beyond, reason)

    def check_levels(self, trials: pd.DataFrame) -> None:
        """Refuse settings for a reliability level that the study lacks: a likely typing error."""
        levels = reliability_levels(trials)
        for name in [*self.fixed, *self.bounds, *self.priors]:
            if name.startswith("alpha_") and levels and name.removeprefix("alpha_") not in levels:
                raise InputError(f"The model sets {name}, but the levels are {', '.join(levels)}.")

    def free_parameters(self, trials: pd.DataFrame) -> list[Parameter]:
        """The parameters that are neither fixed nor frozen, and that these trials can inform."""
        return [p for p in self._informed(trials) if not self._freezes(p)]

    def frozen_parameters(self, trials: pd.DataFrame) -> list[Parameter]:
        """The shapes that a lifted observer needs for these trials."""
        return [p for p in self._informed(trials) if self._freezes(p)]

    def _freezes(self, parameter: Parameter) -> bool:
        shapes = (p.name for family in (*self.families[:2], self.prior) for p in family.parameters)
        return self.lifted and parameter.name in shapes

    def _informed(self, trials: pd.DataFrame) -> list[Parameter]:
        tasks = set(trials["task"])
        visual, auditory, prior, lapse = ([p.name for p in f.parameters] for f in self.families)
        names = [
            *(visual if tasks & set(presenting("V")) else []),
            *([*auditory, "rho_A"] if tasks & set(presenting("A")) else []),
            *self._noise_factors(trials),
            *prior,
            *(["p_same"] if tasks & set(BISENSORY) else []),
            *(["sigma_motor", *lapse] if tasks & set(LOCALISATION) else []),
            "lapse",
        ]
        ordered = set(reliability_levels(trials)) <= set(_ORDERED_LEVELS)
        return [self.parameter(name, ordered) for name in names if name not in self.fixed]

    def _noise_factors(self, trials: pd.DataFrame) -> list[str]:
        """The alphas and betas that can be told from the noise's own scale and from each other."""
        names, levels = [], reliability_levels(trials)
        for modality in MODALITIES:
            cells = trials.loc[trials["task"].isin(presenting(modality)), ["task", "reliability"]]
            cells = cells.drop_duplicates()
            factors = {f"beta_{modality}": cells["task"].isin(BISENSORY)}
            if modality == "V":
                factors = {f"alpha_{k}": cells["reliability"] == k for k in levels[1:]} | factors
            design = np.ones((len(cells), 1))
            for name, applies in factors.items():
                wider = np.column_stack([design, applies])
                new = len(cells) and np.linalg.matrix_rank(wider) > design.shape[1]
                if new and name not in self.fixed:
                    design = wider
                    names.append(name)
        return names

    def embedding(self, other: "Observer") -> dict[str, float] | None:
        """The values that, with `other`'s estimates, make this observer act as `other` does."""
        values = dict(other.fixed)
        for own, theirs in zip(self.families, other.families, strict=True):
            if own.expression != theirs.expression:
                if theirs.name not in own.nests:
                    return None
                values |= own.nests[theirs.name]
        alike = (self.strategy, self.lifted) == (other.strategy, other.lifted)
        return values if alike and self.fixed.items() <= values.items() else None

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


def reliability_levels(trials: pd.DataFrame) -> list[str]:
    """The levels present. The first is the reference, which the noise parameters describe."""
    present = set(trials["reliability"].dropna())
    if len(present) > MOST_LEVELS:
        raise InputError(
            f"Column 'reliability' has {len(present):,} levels; the limit is {MOST_LEVELS}."
        )
    return [k for k in _ORDERED_LEVELS if k in present] + sorted(present - set(_ORDERED_LEVELS))

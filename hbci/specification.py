"""A model as plain data, and the observer that it describes."""

import math
from dataclasses import replace
from typing import Any, Literal

import msgspec
import pandas as pd

from hbci.errors import InputError, choose
from hbci.observer.families import LAPSES, NOISES, PRIORS, Family
from hbci.observer.formulas import FamilyFields
from hbci.observer.grid import GridObserver
from hbci.observer.observer import Observer
from hbci.observer.parameters import EDGE, Prior
from hbci.observer.splines import PIVOTS, SEMIPARAMETRIC, checked_pivots, spline_noise, spline_prior
from hbci.paradigms import PARADIGMS
from hbci.trials.columns import modality_name
from hbci.trials.tasks import MODALITIES, task_name

NOISE_NAMES, PRIOR_NAMES = [*NOISES, SEMIPARAMETRIC], [*PRIORS, SEMIPARAMETRIC]
_GRID_KEYS = ("noise", "prior", "lapse", "pivots", "lifted", "tasks")
_NARROWEST, _FURTHEST = 1e-3, 1e5


class PriorFields(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """The fields of a `Prior` that a user sets; the rest keep the parameter's defaults."""

    low: float | None = None
    high: float | None = None
    sd: float | None = None
    effect: float | None = None


class Specification(msgspec.Struct, forbid_unknown_fields=True):
    """The keys of a model file, which are also the keywords of `Model`."""

    noise: str | FamilyFields | None = None
    prior: str | FamilyFields | None = None
    strategy: str | None = None
    lapse: str = "UniformLapse"
    name: str = ""
    pivots: tuple[float, ...] | None = None
    lifted: bool = False
    fixed: dict[str, float] = {}
    bounds: dict[str, tuple[float, float]] = {}
    priors: dict[str, PriorFields] = {}
    pooling: dict[str, Literal["pooled", "shared", "independent"]] = {}
    formulas: list[str] = []
    # The experiment. `to_dict` leaves out those of these keys that are not set.
    paradigm: str | None = None
    modalities: tuple[str, ...] = ()
    range: tuple[float, float] | None = None
    tasks: dict[str, str] = {}
    offsets: tuple[str, ...] = ()
    response: Literal["continuous", "button", "count"] | None = None
    options: tuple[float, ...] = ()
    columns: dict[str, str] = {}
    codes: dict[str, str | float] = {}

    def to_dict(self) -> dict[str, Any]:
        fields = msgspec.json.decode(msgspec.json.encode(self))
        optional = list(fields)[list(fields).index("paradigm") :]
        return {key: value for key, value in fields.items() if value or key not in optional}

    @property
    def kind(self) -> type[Observer]:
        if self.paradigm is None:
            return GridObserver
        return PARADIGMS[choose("paradigm", self.paradigm, PARADIGMS)]

    @property
    def awaits_trials(self) -> bool:
        """Whether its parameters' names or scales are still to come from the trials."""
        options = self.options or self.response in (None, "continuous")
        known = self.modalities and self.range and self.strategy and options
        return bool(self.paradigm and not known)

    def completed(self, trials: pd.DataFrame) -> dict[str, Any]:
        """`to_dict`, with what the trials say about the keys that are not set."""
        fields = {key: value for key, value in self.to_dict().items() if value}
        suggested: dict[str, Any] = {"strategy": self._strategy} | self.kind.suggested(
            fields, trials
        )
        tasks = {"tasks": suggested.pop("tasks", {}) | self._tasks}
        return self.to_dict() | suggested | fields | tasks

    @property
    def _tasks(self) -> dict[str, str]:
        return {task_name(label): text for label, text in self.tasks.items()}

    @property
    def _strategy(self) -> str | None:
        known = self.kind.STRATEGIES
        if self.strategy is None:
            return self.paradigm and known[self.paradigm.casefold() == "reports"]
        return choose("strategy", self.strategy, known)

    @property
    def title(self) -> str:
        """The name of a model with a paradigm."""
        return self.name or "-".join(
            filter(None, [self.paradigm, self.strategy and self._strategy])
        )

    def observer(self) -> Observer:
        low, high = self.range or (-EDGE, EDGE)
        if not (-_FURTHEST <= low <= high - _NARROWEST and high <= _FURTHEST):
            raise InputError(
                f"A range runs from low to high, within ±{_FURTHEST:g}, and is at least "
                f"{_NARROWEST:g} wide. For {low:g} to {high:g}, choose other units."
            )
        modalities = tuple(map(modality_name, self.modalities)) or MODALITIES
        if len(set(modalities)) < len(modalities) or not all(map(math.isfinite, self.options)):
            raise InputError("Modalities must differ from each other, and options must be finite.")
        common: dict[str, Any] = {
            "strategy": self._strategy, "modalities": modalities, "range": (low, high),
            "offsets": self.offsets, "fixed": self.fixed, "bounds": self.bounds,
        }  # fmt: skip
        own = self._on_grid((high - low) / 2) if self.paradigm is None else self._closed_form()
        plain = self.kind(**common, **own)
        priors = {
            key: Prior(**vars(plain.parameter(key).prior) | msgspec.to_builtins(fields))
            for key, fields in self.priors.items()
        }
        return replace(plain, priors=priors)

    def _closed_form(self) -> dict[str, Any]:
        reports = self.kind is PARADIGMS["reports"]
        self._refuse(*_GRID_KEYS, *(() if reports else ("response", "options")))
        own = {"response": self.response or "continuous", "options": self.options}
        return {"name": self.title} | (own if reports else {})

    def _refuse(self, *keys: str) -> None:
        for key in keys:
            if getattr(self, key) != getattr(Specification(), key):
                raise InputError(f"`{key}` has no meaning with the paradigm {self.paradigm}.")

    def _on_grid(self, edge: float) -> dict[str, Any]:
        self._refuse("response", "options")
        if self.noise is None or self.prior is None:
            raise InputError("A model needs `noise` and `prior`, or else a `paradigm`.")
        usual = tuple(pivot * (edge / EDGE) for pivot in PIVOTS)
        pivots = usual if self.pivots is None else checked_pivots(self.pivots, edge)

        def family(given: str | FamilyFields, noise: bool) -> Family:
            known, names = (NOISES, NOISE_NAMES) if noise else (PRIORS, PRIOR_NAMES)
            if not isinstance(given, str):
                if given.name.casefold() in map(str.casefold, names):
                    raise InputError(f"{given.name} is a family already. Choose another name.")
                return given.family(noise, edge)
            name = choose(f"{'noise' if noise else 'prior'} family", given, names)
            spline = spline_noise if noise else spline_prior
            return known[name].scaled(edge / EDGE) if name in known else spline(pivots)

        noise, prior = family(self.noise, True), family(self.prior, False)
        lapse = LAPSES[choose("lapse family", self.lapse, LAPSES)].scaled(edge / EDGE)
        if self.pivots is not None and not (noise.pivots or prior.pivots):
            raise InputError(f"Only {SEMIPARAMETRIC} noise and priors have pivots.")
        suffix = "" if lapse.name == "UniformLapse" else f"+{lapse.name}"
        name = self.name or stem_of(noise.name, prior.name, self._strategy, self.lifted) + suffix
        parts = {"noise": noise, "prior": prior, "lapse": lapse}
        return {"name": name, "lifted": self.lifted, "tasks": self._tasks, **parts}


def stem_of(noise: str, prior: str, strategy: str | None, lifted: bool) -> str:
    shapes = f"{noise}-{prior}"
    if noise == prior == SEMIPARAMETRIC:
        shapes = "Semiparam" if lifted else SEMIPARAMETRIC
    return "Lifted" * lifted + shapes + (f"-{strategy}" if strategy else "")

"""The causal inference observer with any noise and prior, whose likelihood is taken over grids."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hbci.errors import InputError
from hbci.observer import parameters as common
from hbci.observer.experiment import ONE, Judged
from hbci.observer.families import Family
from hbci.observer.observer import Observer
from hbci.observer.parameters import EDGE, Parameter
from hbci.trials.cells import refuse
from hbci.trials.columns import has_five_tasks, modalities_in, presented
from hbci.trials.tasks import SAME, SIDE, TASKS

# What a trial reports. To the first and the last, the index of the modality is added.
LOCATION, UNITY, LEFT_RIGHT = 0, 2, 3
BAYESIAN = ("MS", "MA", "PM")
_FIVE_TASKS = {k: f"locate {task.located}" if task.located else "same" for k, task in TASKS.items()}
# Stands in for the second sense in a study of one.
_NO_SENSE = "other"


@dataclass(frozen=True, eq=False, kw_only=True)
class GridObserver(Observer):
    """One report a trial, from one or two senses (Liu et al. 2026; Acerbi et al. 2018)."""

    STRATEGIES = (*BAYESIAN, "Fix", "Fusion", "Segregation")

    noise: Family
    prior: Family
    lapse: Family
    tasks: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len(self.modalities) == 1:
            object.__setattr__(self, "modalities", (*self.modalities, _NO_SENSE))
        if len(self.modalities) != 2:
            raise InputError(
                f"{self.name} takes one or two senses, not {', '.join(self.modalities)}."
            )
        super().__post_init__()
        _ = self._reports

    @classmethod
    def suggested(cls, fields: Mapping[str, Any], trials: pd.DataFrame) -> dict[str, Any]:
        if has_five_tasks(trials):
            return {}
        suggested, tasks = super().suggested(fields, trials), {}
        for label, own in trials.groupby("task"):
            shown = [m for m in modalities_in(trials) if presented(own, m).any()]
            asked = [
                m for m in shown if f"response_{m}" in own and own[f"response_{m}"].notna().any()
            ]
            if len(asked) == 1 and label not in TASKS:
                tasks[label] = f"locate {asked[0]}"
        return suggested | {"tasks": tasks}

    @cached_property
    def _reports(self) -> dict[str, int]:
        known = {"same": UNITY}
        for n, modality in enumerate(map(str.casefold, self.modalities)):
            known |= {f"locate {modality}": LOCATION + n, f"side {modality}": LEFT_RIGHT + n}
        for label, text in self.tasks.items():
            if label in TASKS or " ".join(text.casefold().split()) not in known:
                raise InputError(
                    f"Task {label!r} cannot ask for {text!r}. A task asks for one of "
                    f"{', '.join(known)}; and {', '.join(TASKS)} keep their meaning."
                )
        asks = {k: " ".join(v.casefold().split()) for k, v in {**_FIVE_TASKS, **self.tasks}.items()}
        return {label: known[text] for label, text in asks.items() if text in known}

    def reports(self, trials: pd.DataFrame) -> NDArray[np.int64]:
        """What each trial asks for."""
        codes = trials["task"].map(self._reports)
        refuse(
            trials["task"],
            codes.isna(),
            f"{self.name} does not know what this task asks for. Say so in the model's `tasks`: "
            f"'same', or 'locate' or 'side' and one of {' and '.join(self.modalities)}",
        )
        return codes.to_numpy(np.int64)

    def judged(self, trials: pd.DataFrame) -> Judged:
        reports = self.reports(trials)
        return [(reports == UNITY, SAME), (reports >= LEFT_RIGHT, SIDE)]

    @cached_property
    def families(self) -> tuple[Family, ...]:
        """Each sense's noise, the prior and the lapse."""
        prior = self.prior.tempered() if self.lifted else self.prior
        return *map(self.noise.for_modality, self.modalities), prior, self.lapse

    @property
    def parts(self) -> tuple[str | None, ...]:
        return self.noise.name, self.prior.name, self.strategy, self.lapse.name

    @property
    def intricate(self) -> bool:
        return self.noise.intricate or self.prior.intricate

    @property
    def shifted(self) -> bool:
        """Whether the observer may be asymmetric about zero."""
        return bool(self.centre or self.resting_offsets.keys() & {*self.offsets, *self.fixed})

    @property
    def in_degrees(self) -> bool:
        return self.range == (-EDGE, EDGE)

    @property
    def _coupling(self) -> list[Parameter]:
        if self.strategy == "Fix":
            return [common.KAPPA.scaled(self.scale)]
        return [common.P_SAME] if self.strategy in (None, *BAYESIAN) else []

    def own_parameters(self) -> list[Parameter]:
        return [
            *(p for family in self.families for p in family.parameters),
            common.LAPSE,
            common.MOTOR.scaled(self.scale),
            common.recalibration(self.modalities[1]),
            *self._coupling,
            *(common.attention(modality, self.lifted) for modality in self.modalities),
        ]

    def columns(self, trials: pd.DataFrame) -> dict[str, float]:
        """The families' parameters, and then the scalars in the order of `kernels.layout`."""
        first, second = self.modalities
        coupling = self._coupling[0].name if self._coupling else "certainty"
        factors = ONE, f"rho_{second}", f"beta_{first}", f"beta_{second}"
        return {
            **{p.name: p.typical for family in self.families for p in family.parameters},
            **{"lapse": 1.0, "sigma_motor": self.scale},
            **{coupling: float(self.strategy != "Segregation")},
            **self.resting_offsets,
            **dict.fromkeys((*factors, *self.all_alphas(trials)), 1.0),
        }

    def check(self, trials: pd.DataFrame) -> None:
        super().check(trials)
        reports, present = self.reports(trials), ~np.isnan(self.stimuli(trials))
        if self.strategy is None and present.all(axis=1).any():
            raise InputError(
                f"{self.name} names no causal inference strategy, which bisensory trials need. "
                f"Add one of {', '.join(self.STRATEGIES)} to the name, or select the unisensory "
                "tasks, such as UV and UA."
            )
        for n, name in enumerate(self.stimulus_names()):
            column = trials[name] if name in trials else pd.Series(np.nan, trials.index, name=name)
            needed = np.isin(reports, [LOCATION + n, UNITY, LEFT_RIGHT + n])
            refuse(column, needed & ~present[:, n], "this task needs a stimulus here")
            self.check_range(column)
        if "response" in trials:
            self.check_range(trials["response"][reports < UNITY], reported=True)

    def freezes(self, parameter: Parameter) -> bool:
        shapes = (p.name for family in (*self.families[:2], self.prior) for p in family.parameters)
        return self.lifted and parameter.name in shapes

    def informed(self, trials: pd.DataFrame) -> list[str]:
        reports, present = self.reports(trials), ~np.isnan(self.stimuli(trials))
        both, located = present.all(axis=1), reports < UNITY
        first, second, prior, lapse = ([p.name for p in f.parameters] for f in self.families)
        # Which side a source is on does not depend on a symmetric prior, unless causes are inferred
        # or the noise changes with the source.
        weighs = self.strategy in BAYESIAN and both.any()
        fuses = self.strategy != "Segregation" and (both & (reports >= LEFT_RIGHT)).any()
        believes = located.any() or weighs or (fuses and self.noise.name != "Const")
        return [
            *(first if present[:, 0].any() else []),
            *(second if present[:, 1].any() else []),
            *([f"rho_{self.modalities[1]}"] if (both | located & present[:, 1]).any() else []),
            *self._noise_factors(trials, present),
            *(prior if believes else []),
            *(p.name for p in self._coupling if both.any()),
            *(["sigma_motor", *lapse] if located.any() else []),
            "lapse",
        ]

    def _noise_factors(self, trials: pd.DataFrame, present: NDArray[np.bool_]) -> list[str]:
        """The alphas and betas that can be told from the noise's own scale and from each other."""
        names = []
        for modality, shown in zip(self.modalities, present.T, strict=True):
            pairs = zip(
                self.alpha_of(trials, modality)[shown], present[shown].all(axis=1), strict=True
            )
            cells = set(pairs)
            factors = {k: [own == k for own, _ in cells] for k in self.alphas(trials, modality)[1:]}
            factors[f"beta_{modality}"] = [both for _, both in cells]
            design = np.ones((len(cells), 1))
            for name, applies in factors.items():
                wider = np.column_stack([design, applies])
                new = len(cells) and np.linalg.matrix_rank(wider) > design.shape[1]
                if new and name not in self.fixed:
                    design = wider
                    names.append(name)
        return names


def on_grid(observer: Observer) -> GridObserver:
    if not isinstance(observer, GridObserver):
        raise InputError(f"That needs a model with noise and prior families, not {observer.name}.")
    return observer

"""Audiovisual word identification through divisive normalisation (Brown & Feldman)."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from hbci.closed_forms.speech import NEURONS, speech
from hbci.errors import InputError
from hbci.kernels.lanes import Floats
from hbci.observer.experiment import ONE, Judged
from hbci.observer.parameters import LAPSE, Parameter, Prior
from hbci.paradigms.base import Paradigm, Product, with_lapses
from hbci.trials.cells import refuse
from hbci.trials.tasks import ACCURACY

_PARAMETERS = (
    Parameter("suppression", 0, 100, Prior(0.1, 10)),
    # Within these domains the tuning curves overlap, and the words lie well inside the population.
    Parameter("tuning_sd", 1, 6, Prior(2, 5), (1, 6)),
    Parameter("word_sd", 0.1, 4, Prior(0.3, 3), (0.1, 4)),
    Parameter("separation", 0.05, 20, Prior(0.3, 10), (0.01, 20)),
    LAPSE,
)
_TRIALS_AT_ONCE = 10_000


@dataclass(frozen=True, eq=False, kw_only=True)
class Speech(Paradigm):
    """A stimulus is the gain of a sense's population. Each sense gets its own token of the word.

    `suppression` is the suppressive gain times the number of neurons: 1 in the paper's typical
    listener, and 1/4 in its autistic one.
    """

    STRATEGIES = ("Normalisation",)
    SENSES = (1, 2)

    @classmethod
    def suggested(cls, fields: Mapping[str, Any], trials: pd.DataFrame) -> dict[str, Any]:
        return super().suggested({**fields, "range": ()}, trials) | {"range": (0, NEURONS)}

    @property
    def kernel(self) -> Callable[..., Floats]:
        return speech

    def own_parameters(self) -> list[Parameter]:
        return list(_PARAMETERS)

    def level_parameter(self, name: str, ordered: bool) -> None:
        return None

    def informed(self, trials: pd.DataFrame) -> list[str]:
        return [p.name for p in _PARAMETERS]

    def judged(self, trials: pd.DataFrame) -> Judged:
        return [(np.ones(len(trials), bool), ACCURACY)]

    def check(self, trials: pd.DataFrame) -> None:
        super().check(trials)
        for _, gain in trials.reindex(columns=self.stimulus_names()).items():
            refuse(gain, gain <= 0, "a gain is positive, or empty for a sense that is absent")

    def check_study(self, trials: pd.DataFrame) -> None:
        if not {"suppression", "tuning_sd"} & set(self.fixed):
            raise InputError("suppression can be fitted only with tuning_sd fixed.")
        if len(self.all_alphas(trials)) > 1:
            raise InputError(f"{self.name} has no reliability levels. Give them as gains.")

    def values(self, trials: pd.DataFrame) -> list[Product]:
        return [(p.name, ONE) for p in _PARAMETERS]

    def conditions(self, trials: pd.DataFrame) -> Floats:
        gains = np.nan_to_num(self.stimuli(trials))
        return np.pad(gains, [(0, 0), (0, 2 - gains.shape[1])])

    def respond(self, values: Floats, conditions: Floats, rng: np.random.Generator) -> Floats:
        parts = np.array_split(np.arange(len(values)), math.ceil(len(values) / _TRIALS_AT_ONCE))
        correct = np.concatenate([_identify(values[own], conditions[own], rng) for own in parts])
        return with_lapses(correct, values[:, 4], [0, 1], rng)


def _identify(values: Floats, gains: Floats, rng: np.random.Generator) -> Floats:
    """The network itself, neuron by neuron: equations 4 and 9 to 13 of the paper."""
    suppression, tuning, word, separation = values[:, :4].T
    preferred, target = np.arange(NEURONS) + 0.5, (NEURONS - separation) / 2
    drive = np.zeros((len(values), NEURONS))
    for gain in gains.T:
        z = (preferred - rng.normal(target, word)[:, None]) / tuning[:, None]
        drive += np.sqrt((gain / tuning / math.sqrt(2 * math.pi))[:, None] * np.exp(-z * z / 2))
    rates = drive**2 / (1 + suppression * (drive**2).mean(axis=1))[:, None]
    total = rates.sum(axis=1)
    percept = rng.normal(rates @ preferred / total, tuning / np.sqrt(total))
    evidence = ((percept - target - separation) ** 2 - (percept - target) ** 2) / (2 * word**2)
    return np.asarray(rng.random(len(values)) < expit(evidence), float)

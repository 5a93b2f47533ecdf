"""The contract of an observer whose likelihood is in `closed_forms`."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from hbci.errors import InputError
from hbci.kernels.lanes import Floats
from hbci.observer.experiment import ONE, Judged
from hbci.observer.observer import Observer
from hbci.observer.parameters import POSITIVE, Parameter, Prior
from hbci.trials.columns import presented

# The product of two columns of `theta`, each one name for all trials or an array of one a trial.
type Product = tuple[Any, Any]


@dataclass(frozen=True, eq=False, kw_only=True)
class Paradigm(Observer):
    """A kernel scores each trial from its `values`, its `conditions` and then its responses.

    `respond` simulates from the same two. It must share no mathematics with the kernel, so that
    each checks the other.
    """

    SENSES: ClassVar[tuple[int, ...]]  # how many modalities it can take

    def __post_init__(self) -> None:
        if len(self.modalities) not in self.SENSES:
            raise InputError(
                f"{self.name} takes {' or '.join(map(str, self.SENSES))} kinds of stimulus, but "
                f"there are {len(self.modalities)}: {', '.join(self.modalities)}."
            )
        super().__post_init__()

    @property
    @abstractmethod
    def kernel(self) -> Callable[..., Floats]: ...

    @abstractmethod
    def values(self, trials: pd.DataFrame) -> list[Product]:
        """The kernel's parameters."""

    @abstractmethod
    def conditions(self, trials: pd.DataFrame) -> Floats:
        """The kernel's columns before the response. None may be NaN."""

    @abstractmethod
    def respond(self, values: Floats, conditions: Floats, rng: np.random.Generator) -> Floats:
        """Coded responses. The arguments have one row a trial."""

    def constants(self, refinement: float) -> Floats:
        return np.array([refinement], float)

    def starts(self, trials: pd.DataFrame) -> list[dict[str, float]]:
        """Rough values for each start of a fit. The others are typical ones."""
        return [{}]

    def features(self, values: Mapping[str, Floats]) -> list[Floats]:
        """Functions of the parameters in which the log-likelihood is closer to quadratic."""
        return []

    def columns(self, trials: pd.DataFrame) -> dict[str, float]:
        typical = {p.name: p.typical for p in self.own_parameters()}
        return typical | self.resting_offsets | dict.fromkeys((ONE, *self.all_alphas(trials)), 1.0)

    def judged(self, trials: pd.DataFrame) -> Judged:
        return []

    @property
    def possible_offsets(self) -> dict[str, Parameter]:
        return {}

    def noise_parameter(self, name: str) -> Parameter:
        return Parameter(name, 0.05, 90, Prior(0.7, 14), POSITIVE, power=1).scaled(self.scale)

    def noise(self, trials: pd.DataFrame, modality: str) -> Product:
        return f"sigma0_{modality}", self.alpha_of(trials, modality)

    def informed_noise(self, trials: pd.DataFrame) -> list[str]:
        shown = [m for m in self.modalities if self.present(trials, m).any()]
        levels = (name for m in shown for name in self.alphas(trials, m)[1:])
        return [*(f"sigma0_{m}" for m in shown), *levels]

    def present(self, trials: pd.DataFrame, modality: str) -> np.ndarray:
        return presented(trials, modality).to_numpy()


def with_lapses(responses: Any, lapse: Floats, options: Any, rng: np.random.Generator) -> Floats:
    """On a lapse, any of `options` with equal odds."""
    lapsed = rng.random(len(responses)) < lapse
    return np.where(lapsed, rng.choice(np.array(options, float), len(responses)), responses)

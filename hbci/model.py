"""The model that users hold: an observer, and how its parameters vary between people."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hbci.errors import InputError
from hbci.likelihood.building import likelihood_of
from hbci.likelihood.likelihood import Likelihood
from hbci.likelihood.numerics import Numerics
from hbci.likelihood.slots import Slots
from hbci.model_sources import specify
from hbci.observer.observer import Observer
from hbci.parameter_sets import simulated
from hbci.trials.reading import TrialSource, read_trials
from hbci.trials.selection import TaskChoice, answered, of_tasks

type ModelSource = Model | str | Path


class Model:
    """A Bayesian observer, from a name, a TOML file, keywords, or one of the first two amended.

    >>> Model("Exp-GaussianLaplace-PM", fixed={"lapse": 0.01}, bounds={"sigma_motor": (0.05, 2)})
    >>> Model(noise="Const", prior="SingleGaussian", strategy="MA")
    >>> Model("numerosity-PM")

    The keywords are the keys of a model file. `priors`, `pooling` and `formulas` matter only to
    `sample` and `build_model`. Keys that describe the experiment, such as `modalities` and
    `range`, are read from the trials if they are not set.
    """

    def __init__(self, source: str | Path | None = None, /, **keywords: Any) -> None:
        self.specification = specify(source, keywords)
        waits = self.specification.awaits_trials
        self.name = self.specification.title if waits else self.observer.name

    @cached_property
    def observer(self) -> Observer:
        if self.specification.awaits_trials:
            raise InputError(
                f"{self.name} takes its senses and range from trials: use `for_trials`."
            )
        observer = self.specification.observer()
        for name in self.specification.pooling:
            observer.parameter(name)
        return observer

    @staticmethod
    def of(source: ModelSource) -> Model:
        return source if isinstance(source, Model) else Model(source)

    def to_dict(self) -> dict[str, Any]:
        """The keywords that make this model again."""
        return self.specification.to_dict() | {"name": self.name}

    def unlifted(self) -> Model:
        """The model whose fit to unisensory trials gives a lifted model its shapes."""
        fields: dict[str, Any] = self.to_dict() | {"lifted": False, "strategy": None, "name": ""}
        for table in "fixed", "bounds", "priors", "pooling":
            fields[table].pop("gamma", None)
        return Model(**fields)

    def __repr__(self) -> str:
        return f"Model({', '.join(f'{k}={v!r}' for k, v in self.to_dict().items() if v)})"

    def read(self, trials: TrialSource, responses: bool = True) -> pd.DataFrame:
        """`read_trials` with this model's `columns` and `codes`."""
        own = self.specification
        return read_trials(trials, responses=responses, columns=own.columns, codes=own.codes)

    def for_trials(self, trials: TrialSource) -> Model:
        """This model with its senses, range and tasks filled in, as a result records it."""
        return self.for_table(self.read(trials, responses=False))

    def for_table(self, table: pd.DataFrame) -> Model:
        """`for_trials`, given trials that have been read."""
        fields = self.specification.completed(table)
        unchanged = specify(None, fields) == self.specification
        return self if unchanged else Model(**fields)

    def prepare(self, trials: TrialSource, tasks: TaskChoice = None) -> tuple[Model, pd.DataFrame]:
        """`for_trials`, and the answered trials of the given tasks in the form that it scores."""
        model, table = self._conformed(trials, tasks)
        return model, answered(table)

    def _conformed(self, trials: TrialSource, tasks: TaskChoice) -> tuple[Model, pd.DataFrame]:
        model = self.for_table(table := self.read(trials))
        return model, model.observer.conformed(of_tasks(table, tasks), table.attrs.get("codes", {}))

    def design(self, trials: TrialSource) -> tuple[Model, pd.DataFrame]:
        """`for_trials`, and checked trials whose responses are not needed."""
        model = self.for_table(table := self.read(trials, responses=False))
        model.observer.check(table)
        return model, table

    def parameter_names(self, trials: TrialSource) -> list[str]:
        """The parameters that are not fixed and that these trials can inform."""
        table = self.read(trials, responses=False)
        return [p.name for p in self.for_table(table).observer.free_parameters(table)]

    def likelihood(self, trials: TrialSource, numerics: str | Numerics = "accurate") -> Likelihood:
        """The likelihood of trials that share one set of parameters."""
        model, table = self._conformed(trials, None)
        model.observer.check(table)
        return likelihood_of(Slots(model.observer, table), table, Numerics.named(numerics))

    def simulate(
        self,
        trials: TrialSource,
        params: Mapping[str, float] | pd.DataFrame,
        seed: int | np.random.Generator | None = None,
    ) -> pd.DataFrame:
        """The same table with simulated responses.

        `params` is one set of values for all trials, or a table like `Fit.parameters`, with the
        columns `participant`, `parameter` and `value`.
        """
        model, design = self.design(trials)
        coded = simulated(model.observer, design, [params], 1, np.random.default_rng(seed))
        return model.observer.with_responses(design, coded[0])

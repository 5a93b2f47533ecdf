"""The model that users hold: an observer, and how its parameters vary between people."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from hbci.errors import InputError
from hbci.likelihood.likelihood import Likelihood
from hbci.likelihood.numerics import Numerics
from hbci.likelihood.simulation import Simulator
from hbci.likelihood.tables import Slots
from hbci.observer.specification import specify
from hbci.trials.reading import TrialSource, read_trials
from hbci.trials.selection import with_responses

type ModelSource = Model | str | Path


class Model:
    """A Bayesian observer, from a name, a TOML file, keywords, or one of the first two amended.

    >>> Model("Exp-GaussianLaplace-PM", fixed={"lapse": 0.01}, bounds={"sigma_motor": (0.05, 2)})
    >>> Model(noise="Const", prior="SingleGaussian", strategy="MA")

    The keywords are `noise`, `prior`, `strategy`, `lapse`, `name`, `pivots`, `lifted`, `fixed`,
    `bounds`, `priors`, `pooling` and `formulas`. The last three matter only to `sample` and
    `build_model`.
    """

    def __init__(self, source: str | Path | None = None, /, **keywords: Any) -> None:
        self.specification = specify(source, keywords)
        self.observer = self.specification.observer()
        self.name = self.observer.name
        for name in self.specification.pooling:
            self.observer.parameter(name)

    @staticmethod
    def of(source: ModelSource) -> "Model":
        return source if isinstance(source, Model) else Model(source)

    def to_dict(self) -> dict[str, Any]:
        """The keywords that make this model again."""
        return dict(msgspec.json.decode(msgspec.json.encode(self.specification)), name=self.name)

    def unlifted(self) -> "Model":
        """The model whose fit to unisensory trials gives a lifted model its shapes."""
        fields: dict[str, Any] = self.to_dict() | {"lifted": False, "strategy": None, "name": ""}
        for table in "fixed", "bounds", "priors", "pooling":
            fields[table].pop("gamma", None)
        return Model(**fields)

    def __repr__(self) -> str:
        return f"Model({', '.join(f'{k}={v!r}' for k, v in self.to_dict().items() if v)})"

    def parameter_names(self, trials: TrialSource) -> list[str]:
        """The parameters that are not fixed and that these trials can inform."""
        return [p.name for p in self.observer.free_parameters(read_trials(trials, responses=False))]

    def likelihood(self, trials: TrialSource, numerics: str | Numerics = "accurate") -> Likelihood:
        """The likelihood of trials that share one set of parameters."""
        return Likelihood(self.observer, read_trials(trials), numerics)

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
        design = read_trials(trials, responses=False)
        self.observer.check(design)
        rng, responses = np.random.default_rng(seed), np.empty(len(design))
        for rows, values in _parameter_sets(design, params):
            own = design.iloc[rows]
            slots = Slots(self.observer, own)
            responses[rows] = Simulator(slots, own)(slots.from_mapping(values), rng)
        return with_responses(design, responses)


def _parameter_sets(
    design: pd.DataFrame, params: Mapping[str, float] | pd.DataFrame
) -> list[tuple[np.ndarray, Mapping[str, float]]]:
    if not isinstance(params, pd.DataFrame):
        return [(np.arange(len(design)), params)]
    sets = by_participant(params, design)
    rows = design.groupby("participant", sort=False).indices
    return [(np.asarray(own), sets[str(who)]) for who, own in rows.items()]


def by_participant(params: pd.DataFrame, trials: pd.DataFrame) -> dict[str, dict[str, float]]:
    """A table like `Fit.parameters`, which must cover everyone in `trials`, by id as text."""
    if not {"participant", "parameter", "value"} <= set(params.columns):
        raise InputError(
            "A table of parameters needs the columns participant, parameter and value."
        )
    if params.duplicated(["participant", "parameter"]).any():
        raise InputError("The table of parameters has two values for one participant's parameter.")
    sets = {
        str(who): dict(zip(own["parameter"], own["value"], strict=True))
        for who, own in params.groupby("participant")
    }
    if missing := [str(who) for who in trials["participant"].unique() if str(who) not in sets]:
        raise InputError(f"The table of parameters lacks participant {', '.join(missing)}.")
    return sets

"""The record of how a result was made, which is saved as `run.json`."""

from importlib import metadata
from typing import Any, Literal, NamedTuple

import msgspec
import pandas as pd

from hbci.errors import InputError
from hbci.likelihood.numerics import Numerics
from hbci.model import Model
from hbci.trials.columns import core_columns
from hbci.trials.selection import data_hash, task_label

type Kind = Literal["fit", "posterior", "study", "recovery"]

FORMAT_VERSION = 1
_LIBRARIES = ("hbci", "numpy", "scipy", "numba", "pandas", "pytensor", "pymc", "arviz")


class Footing(NamedTuple):
    """What two results must share for their likelihoods to be compared."""

    data: str
    discrete: bool
    numerics: str


class Run(msgspec.Struct):
    format_version: int
    kind: Kind
    model: dict[str, Any]
    tasks: str
    data_hash: str
    missed_responses: int
    numerics: str
    refinement: float
    seed: int
    settings: dict[str, Any]
    numeric_covariates: list[str]
    versions: dict[str, str]

    @staticmethod
    def describe(
        kind: Kind,
        model: Model | str,
        trials: pd.DataFrame,
        numerics: Numerics,
        seed: int,
        **settings: Any,
    ) -> Run:
        """`model` is only a name for a study or a recovery, whose models are in `settings`."""
        fields = {"name": model} if isinstance(model, str) else model.to_dict()
        numeric = trials.drop(columns=core_columns(trials)).select_dtypes("number").columns.tolist()
        return Run(
            FORMAT_VERSION, kind, fields, task_label(trials), data_hash(trials),
            trials.attrs.get("missed_responses", 0), numerics.name, numerics.refinement, seed,
            settings, numeric, {name: metadata.version(name) for name in _LIBRARIES},
        )  # fmt: skip

    @property
    def grids(self) -> Numerics:
        return Numerics(self.numerics, self.refinement)

    @property
    def footing(self) -> Footing:
        return Footing(self.data_hash, bool(self.model.get("options")), self.numerics)

    def to_json(self) -> str:
        return msgspec.json.format(msgspec.json.encode(self)).decode() + "\n"

    @staticmethod
    def from_json(text: str) -> Run:
        version = msgspec.json.decode(text, type=_Versioned).format_version
        if version > FORMAT_VERSION:
            raise InputError(f"This result has format version {version}. Upgrade hbci to open it.")
        return msgspec.json.decode(text, type=Run)


class _Versioned(msgspec.Struct):
    format_version: int

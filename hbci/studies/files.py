"""A study as plain data: which models to fit to which tasks."""

import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from hbci.errors import InputError
from hbci.model import Model, ModelSource
from hbci.model_sources import bundled_file, read_toml

type StudySource = str | Path | Sequence[ModelSource]

MOST_MODELS = 500
_CROSSED = ("noise", "prior", "strategy", "lapse")


class Protocol(msgspec.Struct, forbid_unknown_fields=True):
    optimizer: str
    starts: int
    numerics: str = "accurate"


class ModelSet(msgspec.Struct, forbid_unknown_fields=True):
    models: list[Any]
    tasks: str | list[str] | None = None
    protocol: Protocol | None = None


class Study(msgspec.Struct, forbid_unknown_fields=True):
    sets: list[ModelSet]
    name: str = "study"


def read_study(source: StudySource) -> Study:
    """From a TOML file, the name of a bundled one, or a list. Its `models` become `Model`s."""
    if not isinstance(source, str | Path):
        study = Study([ModelSet([Model.of(model) for model in source])])
    else:
        path = Path(source)
        if (
            path.suffix.casefold() != ".toml"
            and not (path := bundled_file(f"{source}.toml")).exists()
        ):
            raise InputError(f"Unknown study {str(source)!r}. Give a .toml file, or liu2026.")
        try:
            study = msgspec.convert({"name": path.stem} | read_toml(path), Study)
        except msgspec.ValidationError as error:
            raise InputError(f"{path} is not a study file: {error}.") from None
        count = sum(_count(entry) for own in study.sets for entry in own.models)
        if count > MOST_MODELS:
            raise InputError(f"{path} lists {count:,} models; the limit is {MOST_MODELS}.")
        for own in study.sets:
            own.models = [model for entry in own.models for model in _models(entry, path.parent)]
    if not (study.sets and all(own.models for own in study.sets)):
        raise InputError("A study needs at least one set, and every set at least one model.")
    return study


def _factors(entry: Any) -> dict[str, list[Any]]:
    listed = _CROSSED if isinstance(entry, dict) else ()
    return {key: entry[key] for key in listed if isinstance(entry.get(key), list)}


def _count(entry: Any) -> int:
    return math.prod(map(len, _factors(entry).values()))


def _models(entry: Any, folder: Path) -> Iterator[Model]:
    if isinstance(entry, str):
        yield Model(folder / entry if entry.casefold().endswith(".toml") else entry)
    elif isinstance(entry, dict) and _count(entry):
        factors = _factors(entry)
        for levels in itertools.product(*factors.values()):
            yield Model(**entry | dict(zip(factors, levels, strict=True)))
    else:
        raise InputError(f"A model is a name, a file or a table of a model's keys, not {entry!r}.")

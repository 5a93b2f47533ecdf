"""How an observer's senses, range and responses appear in a table of trials."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hbci.errors import InputError
from hbci.trials import cells
from hbci.trials.coding import Codes, judgements
from hbci.trials.columns import (
    core_columns,
    presented,
    reliability_levels,
    role_columns,
    stimulus_columns,
)

# The name of the column of `theta` that is always 1.
ONE = ""
# Motor noise carries a response a little past the range. Liu et al. (2026) recorded 46.1 in ±45.
_OVERSHOOT = 1.1
# A sense that is absent from fewer of a task's trials than this was probably lost.
_RARE = 0.03

type Judged = list[tuple[NDArray[np.bool_], tuple[str, str]]]


@dataclass(frozen=True, eq=False, kw_only=True)
class Experiment(ABC):
    name: str
    modalities: tuple[str, ...]
    range: tuple[float, float]  # of sources and responses

    @property
    def edge(self) -> float:
        return (self.range[1] - self.range[0]) / 2

    @property
    def centre(self) -> float:
        return (self.range[1] + self.range[0]) / 2

    @abstractmethod
    def judged(self, trials: pd.DataFrame) -> Judged:
        """The rows whose response is a word, with their pair of words."""

    @classmethod
    def suggested(cls, fields: Mapping[str, Any], trials: pd.DataFrame) -> dict[str, Any]:
        """Values for the keys that a model's `fields` leave to the trials."""
        columns = stimulus_columns(trials)
        stimuli = trials[list(columns)].to_numpy(float)
        low, high = float(np.nanmin(stimuli)), float(np.nanmax(stimuli))
        # Responses scatter well beyond the stimuli, and the range must hold them all.
        reach = 2 * (high - low)
        suggested: dict[str, Any] = {"modalities": list(dict.fromkeys(columns.values()))}
        if "reliability" in trials and "modalities" not in fields:
            suggested["modalities"] = _levelled_first(trials, suggested["modalities"])
        if not reach and "range" not in fields:
            raise InputError("Every stimulus is the same, so give the model a `range`.")
        return suggested | {"range": ((low + high) / 2 - reach, (low + high) / 2 + reach)}

    def level_column(self, trials: pd.DataFrame, modality: str) -> str | None:
        """Plain `reliability` belongs to the first modality."""
        if f"reliability_{modality}" in trials:
            return f"reliability_{modality}"
        return "reliability" if modality == self.modalities[0] and "reliability" in trials else None

    def alphas(self, trials: pd.DataFrame, modality: str) -> list[str]:
        """The factors on a sense's noise, one a level. The first is the reference's, and is 1."""
        column = self.level_column(trials, modality) or ""
        stem = column.replace("reliability", "alpha", 1)
        return [f"{stem}_{level}" for level in reliability_levels(trials, column)]

    def all_alphas(self, trials: pd.DataFrame) -> list[str]:
        return [name for modality in self.modalities for name in self.alphas(trials, modality)]

    def alpha_of(self, trials: pd.DataFrame, modality: str) -> NDArray[np.object_]:
        """The name of each trial's factor on a sense's noise."""
        if (column := self.level_column(trials, modality)) is None:
            return np.full(len(trials), ONE, object)
        at = pd.Index(reliability_levels(trials, column), dtype="str").get_indexer(trials[column])
        return np.array([*self.alphas(trials, modality), ONE], object)[at]

    def stimuli(self, trials: pd.DataFrame, suffix: str = "") -> NDArray[np.float64]:
        """(trial, modality), with NaN for a sense that is absent."""
        names = [f"s_{modality}{suffix}" for modality in self.modalities]
        return trials.reindex(columns=names).to_numpy(float, copy=True)

    def conformed(self, trials: pd.DataFrame, codes: Codes) -> pd.DataFrame:
        """Checked trials with their reports in `response`, and judgements as words."""
        response = pd.Series(np.nan, trials.index, object, "response")
        given = role_columns(trials, "response")
        for name in given:
            column = trials[name]
            cells.refuse(
                column,
                column.notna() & response.notna(),
                f"{self.name} scores one report a trial. For several, use the model localisation "
                "or numerosity",
            )
            response = response.where(column.isna().to_numpy(), column.to_numpy(object))
        worded, numeric = response.to_numpy(object, copy=True), np.ones(len(trials), bool)
        for rows, words in self.judged(trials):
            worded[rows], numeric[rows] = judgements(response[rows], words, codes, False), False
        worded[numeric] = cells.numbers(response[numeric], False)
        return self._holding(trials, {"response": pd.Series(worded, trials.index, object)})

    def with_responses(self, trials: pd.DataFrame, coded: NDArray[np.float64]) -> pd.DataFrame:
        """The inverse of `coded_responses`."""
        response = coded.astype(object)
        for rows, words in self.judged(trials):
            response[rows] = np.array(words, object)[coded[rows].astype(int)]
        return self._holding(trials, {"response": pd.Series(response, trials.index, object)})

    def placeholders(self, trials: pd.DataFrame) -> NDArray[np.float64]:
        """Coded responses that pass every check, for a design that has none."""
        coded = np.full(len(trials), self.centre)
        for rows, _ in self.judged(trials):
            coded[rows] = 0
        return coded

    @staticmethod
    def _holding(trials: pd.DataFrame, responses: Mapping[str, Any]) -> pd.DataFrame:
        """With these response columns in place of any others."""
        old = [name for name in role_columns(trials, "response") if name not in responses]
        table = trials.drop(columns=old)
        if all(name in table for name in responses):
            return table.assign(**responses)
        core = [name for name in core_columns(table) if name not in responses]
        return table.assign(**responses)[list(dict.fromkeys([*core, *responses, *table.columns]))]

    def check(self, trials: pd.DataFrame) -> None:
        """Refuse trials that this observer could not have produced."""
        expected = self.stimulus_names()
        for name in stimulus_columns(trials):
            if name not in expected and trials[name].notna().any():
                raise InputError(
                    f"{self.name} takes its stimuli from {', '.join(expected)}, but the table has "
                    f"{name}. Check the model's `paradigm` and `modalities`."
                )
        if "reliability" in trials and trials["reliability"].notna().any():
            first, column = self.modalities[0], trials["reliability"]
            if f"reliability_{first}" in trials:
                raise InputError(f"Both reliability and reliability_{first} belong to {first}.")
            reason = f"it belongs to {first}, and every trial with that sense needs one"
            cells.refuse(column, presented(trials, first) & column.isna(), reason)

    def stimulus_names(self) -> list[str]:
        return [f"s_{modality}" for modality in self.modalities]

    def check_range(self, column: pd.Series, reported: bool = False) -> None:
        beyond = abs(column.astype(float) - self.centre) > self.edge * _OVERSHOOT**reported
        low, high = self.range
        cells.refuse(column, beyond, f"that is outside the model's range of {low:g} to {high:g}")

    def check_study(self, trials: pd.DataFrame) -> None:
        """Refuse a lost cell, which only a whole study shows."""
        for name in stimulus_columns(trials):
            absent = trials[name].isna()
            rare = absent.groupby(trials["task"].to_numpy()).transform("mean") < _RARE
            reason = (
                "nearly every trial of its task has one. If this is meant, give it another task"
            )
            cells.refuse(trials[name], absent.to_numpy() & rare.to_numpy(), reason)


def _levelled_first(trials: pd.DataFrame, modalities: list[str]) -> list[str]:
    """With the owner of plain `reliability` first: the one sense that it always comes with."""
    given = trials["reliability"].notna()
    owners = [m for m in modalities if (presented(trials, m) == given).all()]
    if trials["reliability"].nunique() > 1 and len(owners) != 1:
        raise InputError(
            "Column 'reliability' could belong to more than one sense. Name it like "
            f"reliability_{modalities[0]}, or list its sense first in the model's `modalities`."
        )
    return list(dict.fromkeys([*owners[:1], *modalities]))

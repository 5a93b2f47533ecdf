"""The result of fitting models to data simulated from each of them."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from hbci.errors import choose
from hbci.results.fits import TEXT_COLUMNS
from hbci.results.folders import Location, read_table, write_result, write_table
from hbci.results.run import Run

STUDY = ["size", "generator", "repeat"]
_FILES = ("recovery.csv", "recovered_parameters.csv")


@dataclass(frozen=True, repr=False, eq=False)
class Recovery:
    """A simulated study has a `size` in trials a participant, a `generator` and a `repeat`.

    `summary` has each model's fit to each of its participants. `parameters` has the generator's
    `true` values and the `recovered` ones.
    """

    summary: pd.DataFrame
    parameters: pd.DataFrame
    run: Run

    def __repr__(self) -> str:
        return f"<Recovery of {self.summary['model'].nunique()} models>"

    def _totals(self, criterion: str) -> pd.DataFrame:
        criterion = choose("criterion", criterion, ("nll", "aic", "bic"))
        totals = self.summary.groupby([*STUDY, "model"], sort=False)[criterion].sum()
        return totals.unstack("model").reindex(
            totals.index.droplevel("model").unique(), columns=self.summary["model"].unique()
        )

    def differences(self, criterion: str = "bic") -> pd.DataFrame:
        """Each model's total minus the generator's, averaged over repeats."""
        totals = self._totals(criterion)
        own = [totals.loc[study, study[1]] for study in totals.index]
        return totals.sub(own, axis=0).groupby(STUDY[:2], sort=False).mean()

    def confusion(self, criterion: str = "bic") -> pd.DataFrame:
        """The share of repeats in which each model has the best total. Ties are split."""
        totals = self._totals(criterion)
        best = totals.le(totals.min(axis=1) + 1e-6, axis=0)
        return best.div(best.sum(axis=1), axis=0).groupby(STUDY[:2], sort=False).mean()

    def accuracy(self) -> pd.DataFrame:
        """For each parameter: median error, median absolute error and rank correlation."""

        def measures(own: pd.DataFrame) -> pd.Series:
            error, ranks = own["recovered"] - own["true"], own[["true", "recovered"]].rank()
            row = error.median(), error.abs().median(), ranks.corr().iloc[0, 1]
            return pd.Series(row, ["bias", "error", "correlation"])

        return self.parameters.groupby([*STUDY[:2], "parameter"], sort=False).apply(measures)

    def save(self, folder: Location, overwrite: bool = False) -> None:
        writers = (partial(write_table, table) for table in (self.summary, self.parameters))
        write_result(folder, self.run, dict(zip(_FILES, writers, strict=True)), overwrite)

    @staticmethod
    def read(folder: Path, run: Run) -> Recovery:
        is_text = (*TEXT_COLUMNS, "generator").__contains__
        summary, parameters = (read_table(folder / name, is_text) for name in _FILES)
        return Recovery(summary, parameters, run)

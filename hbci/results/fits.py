"""The result of maximum likelihood."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from hbci.errors import InputError
from hbci.model import Model
from hbci.results.folders import Location, read_table, write_result, write_table
from hbci.results.run import Run
from hbci.trials.reading import read_trials
from hbci.trials.selection import data_hash

TEXT_COLUMNS = (
    "model",
    "tasks",
    "participant",
    "parameter",
    "on_bound",
    "reference_level",
    "unidentified",
)


@dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """`summary` has one row a participant, and `parameters` one row an estimate."""

    summary: pd.DataFrame
    parameters: pd.DataFrame
    trials: pd.DataFrame
    run: Run

    @property
    def model(self) -> Model:
        return Model(**self.run.model)

    def values(self, participant: object) -> dict[str, float]:
        """One participant's estimates, as `likelihood.pointwise` and `simulate` take them."""
        if str(participant) not in set(self.summary["participant"].astype(str)):
            raise InputError(f"The fit has no participant {participant!r}.")
        own = self.parameters[self.parameters["participant"].astype(str) == str(participant)]
        return dict(zip(own["parameter"], own["value"], strict=True))

    def __repr__(self) -> str:
        return (
            f"<Fit of {self.run.model['name']} to {len(self.summary)} participants, "
            f"total NLL {self.summary['nll'].sum():.2f}>"
        )

    def save(self, folder: Location, overwrite: bool = False) -> None:
        tables = {"fits": self.summary, "parameters": self.parameters, "fitted_trials": self.trials}
        writers = {f"{name}.csv": partial(write_table, table) for name, table in tables.items()}
        write_result(folder, self.run, writers, overwrite)

    @staticmethod
    def read(folder: Path, run: Run) -> Fit:
        cells = read_table(
            folder / "fitted_trials.csv", lambda name: name not in run.numeric_covariates
        )
        trials = read_trials(cells.replace("", None))
        if data_hash(trials) != run.data_hash:
            raise InputError(f"{folder / 'fitted_trials.csv'} has changed since it was fitted.")
        summary, parameters = (
            read_table(folder / name, TEXT_COLUMNS.__contains__).astype(
                {"participant": trials["participant"].dtype}
            )
            for name in ("fits.csv", "parameters.csv")
        )
        return Fit(summary, parameters, trials, run)

"""The result of fitting several models."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import msgspec
import pandas as pd

from hbci.errors import InputError, choose
from hbci.results.fits import Fit
from hbci.results.folders import Location
from hbci.results.run import Run
from hbci.trials.selection import select_trials


class StudyFit(Mapping[str, Fit]):
    """Each model's `Fit` by name, or by "name (tasks)" if it was fitted to several sets of tasks.

    `summary` and `parameters` are all their tables, one below the other.
    """

    def __init__(self, fits: list[Fit], trials: pd.DataFrame, run: Run) -> None:
        names = Counter(fit.run.model["name"] for fit in fits)
        self._fits = {
            name if names[name] == 1 else f"{name} ({fit.run.tasks})": fit
            for fit in fits
            for name in [fit.run.model["name"]]
        }
        self.trials, self.run = trials, run
        self.summary = pd.concat([fit.summary for fit in fits], ignore_index=True)
        self.parameters = pd.concat([fit.parameters for fit in fits], ignore_index=True)
        self.task_sets = list(dict.fromkeys(fit.run.tasks for fit in fits))

    def __getitem__(self, name: str) -> Fit:
        return self._fits[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    def __repr__(self) -> str:
        return f"<StudyFit {self.run.model['name']} of {len(self)} models>"

    def on(self, tasks: str) -> dict[str, Fit]:
        """The fits to one of `task_sets`, which can be compared."""
        tasks = choose("set of tasks", tasks, self.task_sets)
        return {fit.run.model["name"]: fit for fit in self.values() if fit.run.tasks == tasks}

    def save(self, folder: Location, overwrite: bool = False) -> None:
        Fit(self.summary, self.parameters, self.trials, self.run).save(folder, overwrite)

    @staticmethod
    def read(folder: Path, run: Run) -> StudyFit:
        whole, fits = Fit.read(folder, run), []
        for own in msgspec.convert(run.settings["fits"], list[Run]):
            trials = select_trials(whole.trials, own.tasks)
            summary, parameters = (
                table[(table["model"] == own.model["name"]) & (table["tasks"] == own.tasks)]
                .astype({"participant": trials["participant"].dtype})
                .reset_index(drop=True)
                for table in (whole.summary, whole.parameters)
            )
            if len(summary) != trials["participant"].nunique():
                raise InputError(f"{folder / 'fits.csv'} lacks rows of {own.model['name']}.")
            if own.model["lifted"]:
                summary = summary.astype({"n_frozen": int})
            else:
                summary = summary.drop(columns=summary.filter(like="_frozen").columns)
            fits.append(
                replace(whole, summary=summary, parameters=parameters, trials=trials, run=own)
            )
        return StudyFit(fits, whole.trials, run)

"""Fitting every model of a study."""

from concurrent.futures import Executor
from pathlib import Path

import msgspec

from hbci.errors import InputError
from hbci.inference.fitting import describe_fit, fit_method
from hbci.likelihood.numerics import Numerics
from hbci.parallel import whole_number
from hbci.results.folders import FINISHED_FITS, Location, claim_again
from hbci.results.run import Run
from hbci.results.studies import StudyFit
from hbci.studies.files import Study, StudySource, read_study
from hbci.studies.schedule import Entry, Workers, fit_all, prepared, resolved
from hbci.studies.store import Store
from hbci.trials.reading import TrialSource
from hbci.trials.selection import TaskChoice, select_trials


def fit_study(
    study: StudySource,
    trials: TrialSource,
    seed: int = 0,
    *,
    tasks: TaskChoice = None,
    numerics: str | Numerics | None = None,
    protocol: bool = False,
    cores: int | None = None,
    executor: Executor | None = None,
    out: Location | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> StudyFit:
    """Fit each model of a study file, or of a list, to each participant.

    `tasks` applies to models whose set names none. `protocol` uses the optimizer, starts and
    numerics that the file gives for each set; `numerics` is otherwise "accurate". With `out`,
    fits are saved as they finish, and the same call skips those that are there.
    """
    listed, seed = read_study(study), whole_number("seed", seed, 0)
    entries, answered = prepared(entries_of(listed, tasks, numerics, protocol), trials)
    entries = resolved(entries, answered)
    runs = [
        describe_fit(model, select_trials(answered, own), method, seed)
        for model, own, method in entries
    ]
    grids = entries[0].method.numerics
    run = Run.describe("study", listed.name, answered, grids, seed, fits=msgspec.to_builtins(runs))
    overwrite = out is not None and claim_again(out, run, overwrite)
    workers = Workers(store_in(out), cores, executor, progress)
    result = StudyFit(fit_all(entries, [answered], seed, workers)[0], answered, run)
    if out is not None:
        result.save(out, overwrite)
    return result


def store_in(out: Location | None) -> Store:
    return Store(None if out is None else Path(out) / FINISHED_FITS)


def entries_of(
    study: Study, tasks: TaskChoice, numerics: str | Numerics | None, protocol: bool
) -> list[Entry]:
    if tasks is not None and all(own.tasks is not None for own in study.sets):
        raise InputError(f"Every set of {study.name} names its own tasks, so give no others.")
    entries = []
    for own in study.sets:
        if not protocol:
            method = fit_method("lbfgs", numerics or "accurate", None)
        elif given := own.protocol:
            method = fit_method(given.optimizer, numerics or given.numerics, given.starts)
        else:
            raise InputError(f"A set of {study.name} has no protocol to follow.")
        entries += [Entry(model, own.tasks or tasks, method) for model in own.models]
    return entries

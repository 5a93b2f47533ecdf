"""Fitting every model of a study."""

from concurrent.futures import Executor

import msgspec

from hbci.inference.fitting import describe_fit
from hbci.likelihood.numerics import Numerics
from hbci.parallel import whole_number
from hbci.results.folders import Location, claim_again
from hbci.results.run import Run
from hbci.results.studies import StudyFit
from hbci.studies.entries import by_tasks, entries_of, prepared, resolved
from hbci.studies.files import StudySource, read_study
from hbci.studies.schedule import Workers, fit_all
from hbci.studies.store import store_in
from hbci.trials.reading import TrialSource
from hbci.trials.selection import TaskChoice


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
    subsets = by_tasks(entries, answered)
    runs = [describe_fit(model, subsets[str(own)], method, seed) for model, own, method in entries]
    grids = entries[0].method.numerics
    run = Run.describe("study", listed.name, answered, grids, seed, fits=msgspec.to_builtins(runs))
    overwrite = out is not None and claim_again(out, run, overwrite)
    workers = Workers(store_in(out), cores, executor, progress)
    result = StudyFit(fit_all(entries, [answered], seed, workers)[0], answered, run)
    if out is not None:
        result.save(out, overwrite)
    return result

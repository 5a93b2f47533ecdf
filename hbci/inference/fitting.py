"""Maximum likelihood for every participant."""

import zlib
from concurrent.futures import Executor

import pandas as pd

from hbci.errors import InputError, choose
from hbci.estimation.optimizers import OPTIMIZERS
from hbci.estimation.participant import Estimate, Method, fit_participant
from hbci.likelihood.numerics import Numerics
from hbci.model import Model, ModelSource
from hbci.parallel import chosen_seed, run_all, whole_number
from hbci.results.fits import Fit
from hbci.results.run import Run
from hbci.trials.reading import TrialSource
from hbci.trials.selection import TaskChoice, select_trials


def fit(
    model: ModelSource,
    trials: TrialSource,
    optimizer: str = "lbfgs",
    seed: int | None = None,
    *,
    tasks: TaskChoice = None,
    numerics: str | Numerics = "accurate",
    starts: int | None = None,
    cores: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> Fit:
    """Fit each participant separately, from starts that cover every mode of the model.

    `optimizer` is "lbfgs", "bads" or "cma". `starts` is the least number of starts for "lbfgs",
    and the exact number for the others. Participants run on `cores` processes, by default all,
    or on any `concurrent.futures` executor; the result is the same.
    """
    model, chosen, seed = Model.of(model), select_trials(trials, tasks), chosen_seed(seed)
    method = fit_method(optimizer, numerics, starts)
    check_fittable(model, chosen)
    jobs = [
        (model.observer, own, method, participant_seed(seed, who))
        for who, own in chosen.groupby("participant", sort=False)
    ]
    label = f"Fitting {model.name}" if progress else None
    estimates = run_all(fit_participant, jobs, cores, label, executor)
    return assemble(model, chosen, method, seed, estimates)


def fit_method(optimizer: str, numerics: str | Numerics, starts: int | None) -> Method:
    count = None if starts is None else whole_number("starts", starts, 1)
    return Method(choose("optimizer", optimizer, OPTIMIZERS), Numerics.named(numerics), count)


def check_fittable(model: Model, trials: pd.DataFrame) -> None:
    model.observer.check(trials)
    model.observer.check_levels(trials)
    if model.specification.formulas:
        raise InputError(
            "Maximum likelihood gives each participant one set of parameters, and would ignore "
            "this model's formulas. Sample the model, or fit each condition without them."
        )


def participant_seed(seed: int, participant: object) -> tuple[int, int]:
    """A participant's result does not depend on who else is fitted."""
    return seed, zlib.crc32(str(participant).encode())


def assemble(
    model: Model, trials: pd.DataFrame, method: Method, seed: int, estimates: list[Estimate]
) -> Fit:
    """`estimates` are in the order in which participants first appear."""
    settings = {"optimizer": method.optimizer, "starts": method.starts}
    run = Run.describe("fit", model, trials, method.numerics, seed, **settings)
    rows, values = [], []
    for who, estimate in zip(trials["participant"].unique(), estimates, strict=True):
        rows.append({"model": model.name, "tasks": run.tasks, "participant": who, **estimate.row})
        values += [(model.name, run.tasks, who, *pair) for pair in estimate.values.items()]
    columns = ["model", "tasks", "participant", "parameter", "value"]
    return Fit(pd.DataFrame(rows), pd.DataFrame(values, columns=columns), trials, run)

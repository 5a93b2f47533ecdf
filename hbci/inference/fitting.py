"""Maximum likelihood for every participant."""

import warnings
import zlib
from concurrent.futures import Executor

import numpy as np
import pandas as pd

from hbci.errors import InputError, choose
from hbci.estimation.optimizers import OPTIMIZERS
from hbci.estimation.participant import Estimate, Job, Method, fit_participant
from hbci.inference.lifting import ShapeSource, check_liftable, lifted_values
from hbci.likelihood.numerics import Numerics
from hbci.model import Model, ModelSource
from hbci.parallel import chosen_seed, run_all, whole_number
from hbci.results.fits import Fit
from hbci.results.run import Run
from hbci.trials.reading import TrialSource
from hbci.trials.selection import TaskChoice


def fit(
    model: ModelSource,
    trials: TrialSource,
    optimizer: str = "lbfgs",
    seed: int | None = None,
    *,
    tasks: TaskChoice = None,
    numerics: str | Numerics = "accurate",
    starts: int | None = None,
    shapes: ShapeSource | None = None,
    cores: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> Fit:
    """Fit each participant separately, from starts that cover every mode of the model.

    `optimizer` is "lbfgs", "bads" or "cma". `starts` is the least number of starts for "lbfgs",
    and the exact number for the others. Participants run on `cores` processes, by default all,
    or on any `concurrent.futures` executor; the result is the same.

    A lifted model takes its noise and prior from `shapes`: a fit, its folder, or a table like
    `Fit.parameters`. By default they are first fitted to the unisensory trials.
    """
    (model, chosen), seed = Model.of(model).prepare(trials, tasks), chosen_seed(seed)
    method = fit_method(optimizer, numerics, starts)
    check_fittable(model, chosen)
    if model.observer.lifted and shapes is None:
        check_liftable(model, model.read(trials))
        shapes = fit(
            model.unlifted(), trials, optimizer, seed, tasks="unisensory", numerics=numerics,
            starts=starts, cores=cores, executor=executor, progress=progress,
        )  # fmt: skip
    jobs = jobs_for(model, chosen, method, seed, shapes)
    label = f"Fitting {model.name}" if progress else None
    # Those with the most trials go first, so that no core is left alone with one at the end.
    order = np.argsort([-len(job.trials) for job in jobs], kind="stable")
    estimates = run_all(fit_participant, [jobs[n] for n in order], cores, label, executor)
    result = assemble(model, chosen, method, seed, [estimates[n] for n in np.argsort(order)])
    if "unidentified" in result.summary:
        names = dict.fromkeys(" ".join(result.summary["unidentified"]).split())
        warnings.warn(
            f"These trials cannot tell {', '.join(names)} apart, so their single estimates are "
            "arbitrary. Fix one of them, or add trials of another kind.",
            stacklevel=2,
        )
    return result


def fit_method(optimizer: str, numerics: str | Numerics, starts: int | None) -> Method:
    count = None if starts is None else whole_number("starts", starts, 1)
    return Method(choose("optimizer", optimizer, OPTIMIZERS), Numerics.named(numerics), count)


def check_fittable(model: Model, trials: pd.DataFrame) -> None:
    model.observer.check(trials)
    model.observer.check_study(trials)
    if model.specification.formulas:
        raise InputError(
            "Maximum likelihood gives each participant one set of parameters, and would ignore "
            "this model's formulas. Sample the model, or fit each condition without them."
        )


def jobs_for(
    model: Model, trials: pd.DataFrame, method: Method, seed: int, shapes: ShapeSource | None
) -> list[Job]:
    """Each participant has their own seed, so no result depends on who else is fitted."""
    lifted = lifted_values(model.observer, trials, shapes)
    jobs = []
    for who, own in trials.groupby("participant", sort=False):
        seeds = seed, zlib.crc32(str(who).encode())
        jobs.append(Job(model.observer, own, method, seeds, [], lifted.get(str(who), {})))
    return jobs


def describe_fit(model: Model, trials: pd.DataFrame, method: Method, seed: int) -> Run:
    settings = {"optimizer": method.optimizer, "starts": method.starts}
    return Run.describe("fit", model, trials, method.numerics, seed, **settings)


def assemble(
    model: Model, trials: pd.DataFrame, method: Method, seed: int, estimates: list[Estimate]
) -> Fit:
    """`estimates` are in the order in which participants first appear."""
    run = describe_fit(model, trials, method, seed)
    rows, values = [], []
    for who, estimate in zip(trials["participant"].unique(), estimates, strict=True):
        rows.append({"model": model.name, "tasks": run.tasks, "participant": who, **estimate.row})
        values += [(model.name, run.tasks, who, *pair) for pair in estimate.values.items()]
    columns = ["model", "tasks", "participant", "parameter", "value"]
    summary = pd.DataFrame(rows).fillna({"unidentified": ""})
    return Fit(summary, pd.DataFrame(values, columns=columns), trials, run)

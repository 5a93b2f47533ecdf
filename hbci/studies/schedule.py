"""Many fits, in an order that lets each start from the simpler ones nested in it."""

from collections.abc import Sequence
from concurrent.futures import Executor
from graphlib import TopologicalSorter
from typing import NamedTuple

import pandas as pd
from tqdm.auto import tqdm

from hbci.errors import InputError
from hbci.estimation.participant import Estimate, Job, Method, fit_participant
from hbci.inference.fitting import assemble, check_fittable, jobs_for
from hbci.inference.lifting import check_liftable, same_shapes
from hbci.model import Model
from hbci.parallel import as_finished
from hbci.results.fits import Fit
from hbci.studies.store import Store, job_key
from hbci.trials.reading import TrialSource
from hbci.trials.selection import TaskChoice, select_trials, task_label


class Entry(NamedTuple):
    model: Model
    tasks: TaskChoice
    method: Method


class Workers(NamedTuple):
    store: Store
    cores: int | None
    executor: Executor | None
    progress: bool


def prepared(
    entries: Sequence[Entry], source: TrialSource, responses: bool = True
) -> tuple[list[Entry], pd.DataFrame]:
    """The entries with their models completed, and the answered trials that they all read."""
    first = entries[0].model
    if not responses:
        observer = first.for_trials(design := first.read(source, responses=False)).observer
        source = observer.with_responses(design, observer.placeholders(design))
    table = first.read(source)
    models = [entry.model.for_trials(table) for entry in entries]
    readings = {
        (type(m.observer), m.specification.response, str(m.specification.codes)) for m in models
    }
    if len(readings) > 1:
        raise InputError("The models of one study must share their paradigm, response and codes.")
    completed = [entry._replace(model=model) for entry, model in zip(entries, models, strict=True)]
    return completed, models[0].prepare(table)[1]


def resolved(entries: Sequence[Entry], trials: pd.DataFrame) -> list[Entry]:
    """Checked against the trials, and followed by any fits that lifted models still need."""
    done: list[Entry] = []
    subsets: dict[str, pd.DataFrame] = {}

    def add(model: Model, tasks: TaskChoice, method: Method) -> None:
        if str(tasks) not in subsets:
            subsets[str(tasks)] = select_trials(trials, tasks)
        check_fittable(model, subsets[str(tasks)])
        label = task_label(subsets[str(tasks)])
        if any((other.model.name, other.tasks) == (model.name, label) for other in done):
            raise InputError(f"Two models of the same tasks are named {model.name}. Rename one.")
        done.append(Entry(model, label, method))

    for entry in entries:
        add(*entry)
    for entry in done[:]:
        if entry.model.observer.lifted:
            check_liftable(entry.model, trials)
            if _shape_source(entry, done) is None:
                add(entry.model.unlifted(), "unisensory", entry.method)
    return done


def _shape_source(entry: Entry, entries: Sequence[Entry]) -> int | None:
    """The first unisensory fit of the same shapes, with the same values fixed."""
    wanted = entry.model.unlifted().observer
    for index, (model, tasks, _) in enumerate(entries):
        own = model.observer
        alike = same_shapes(own, wanted) and own.fixed == wanted.fixed and not own.lifted
        if alike and str(tasks) in ("unisensory", "UV", "UA"):
            return index
    return None


def _nested(entry: Entry, entries: Sequence[Entry]) -> dict[int, dict[str, float]]:
    """The strictly simpler models of the same tasks, with the values that embed each."""
    own, found = entry.model.observer, {}
    for index, other in enumerate(entries if entry.method.optimizer == "lbfgs" else ()):
        values = own.embedding(other.model.observer) if other.tasks == entry.tasks else None
        if values is not None and other.model.observer.embedding(own) is None:
            found[index] = values
    return found


def fit_all(
    entries: Sequence[Entry], datasets: Sequence[pd.DataFrame], seed: int, workers: Workers
) -> list[list[Fit]]:
    """For each data set, the fit of each of the `resolved` entries."""
    nested = [_nested(entry, entries) for entry in entries]
    sources = [_shape_source(e, entries) if e.model.observer.lifted else None for e in entries]
    order = TopologicalSorter({n: {*nested[n], sources[n]} - {None} for n in range(len(entries))})
    order.prepare()
    labels = {str(entry.tasks) for entry in entries}
    subsets = [{label: select_trials(trials, label) for label in labels} for trials in datasets]
    total = sum(own[str(e.tasks)]["participant"].nunique() for own in subsets for e in entries)
    fits: list[dict[int | None, Fit]] = [{} for _ in datasets]
    with tqdm(desc="Fitting", total=total, unit="fit", disable=not workers.progress) as bar:
        while wave := order.get_ready():
            batches = {}
            for d, n in ((d, n) for d in range(len(datasets)) for n in wave if n is not None):
                model, tasks, method = entries[n]
                jobs = jobs_for(
                    model, subsets[d][str(tasks)], method, seed, fits[d].get(sources[n])
                )
                simpler = [(fits[d][k], values) for k, values in nested[n].items()]
                batches[d, n] = [_started(job, row, simpler) for row, job in enumerate(jobs)]
            flat = [(entries[n].model, job) for (_, n), jobs in batches.items() for job in jobs]
            estimates = iter(_run(flat, workers, bar))
            for (d, n), jobs in batches.items():
                model, tasks, method = entries[n]
                own = [next(estimates) for _ in jobs]
                fits[d][n] = assemble(model, subsets[d][str(tasks)], method, seed, own)
            order.done(*wave)
    return [[own[n] for n in range(len(entries))] for own in fits]


def _started(job: Job, row: int, simpler: list[tuple[Fit, dict[str, float]]]) -> Job:
    """With the best nested optimum as a start, so that the fit cannot end above any of them."""
    if not simpler:
        return job
    fit, values = min(simpler, key=lambda pair: pair[0].summary["nll"].iloc[row])
    return job._replace(known=[fit.values(fit.summary["participant"].iloc[row]) | values])


def _run(jobs: list[tuple[Model, Job]], workers: Workers, bar: tqdm) -> list[Estimate]:
    keys = [job_key(model, job) for model, job in jobs]
    done = {n: found for n, key in enumerate(keys) if (found := workers.store.get(key))}
    bar.update(len(done))
    missing = [n for n in range(len(jobs)) if n not in done]
    pending = [jobs[n][1] for n in missing]
    for index, estimate in as_finished(fit_participant, pending, workers.cores, workers.executor):
        workers.store.put(keys[missing[index]], estimate)
        done[missing[index]] = estimate
        bar.update()
    return [done[n] for n in range(len(jobs))]

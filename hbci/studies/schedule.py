"""Many fits, in an order that lets each start from the simpler ones nested in it."""

from collections.abc import Sequence
from concurrent.futures import Executor
from graphlib import TopologicalSorter
from typing import NamedTuple

import pandas as pd
from tqdm.auto import tqdm

from hbci.estimation.participant import Estimate, Job, fit_participant
from hbci.inference.fitting import assemble, jobs_for
from hbci.model import Model
from hbci.parallel import as_finished
from hbci.results.fits import Fit
from hbci.studies.entries import Entry, by_tasks, nested_in, shape_source
from hbci.studies.store import Store, job_key


class Workers(NamedTuple):
    store: Store
    cores: int | None
    executor: Executor | None
    progress: bool


def fit_all(
    entries: Sequence[Entry], datasets: Sequence[pd.DataFrame], seed: int, workers: Workers
) -> list[list[Fit]]:
    """For each data set, the fit of each of the `resolved` entries."""
    nested = [nested_in(entry, entries) for entry in entries]
    sources = [shape_source(e, entries) if e.model.observer.lifted else None for e in entries]
    order = TopologicalSorter({n: {*nested[n], sources[n]} - {None} for n in range(len(entries))})
    order.prepare()
    subsets = [by_tasks(entries, trials) for trials in datasets]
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

"""Parameter and model recovery: simulate from each model, and fit them all."""

import hashlib
import zlib
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor

import numpy as np
import pandas as pd

from hbci.errors import InputError
from hbci.likelihood.numerics import Numerics
from hbci.model import Model
from hbci.parallel import whole_number
from hbci.parameter_sets import by_participant
from hbci.results.fits import Fit
from hbci.results.folders import Location, claim_again
from hbci.results.recoveries import STUDY, Recovery
from hbci.results.run import Run
from hbci.results.studies import StudyFit
from hbci.studies.entries import entries_of, prepared, resolved
from hbci.studies.files import StudySource, read_study
from hbci.studies.schedule import Workers, fit_all
from hbci.studies.store import store_in
from hbci.trials.columns import role_columns
from hbci.trials.reading import TrialSource
from hbci.trials.selection import TaskChoice, select_trials, task_label

type Truth = Mapping[str, float] | pd.DataFrame | Fit | StudyFit

MOST_SIMULATED_TRIALS = 20_000_000


def recover(
    models: StudySource,
    trials: TrialSource,
    parameters: Truth | None = None,
    seed: int = 0,
    *,
    tasks: TaskChoice = None,
    sizes: Sequence[int] = (),
    repeats: int = 1,
    numerics: str | Numerics = "accurate",
    cores: int | None = None,
    executor: Executor | None = None,
    out: Location | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Recovery:
    """Simulate `repeats` studies from each model, and fit every model to each.

    By default, each model generates from its own fit to `trials`. With `parameters` (values for
    everyone, a table like `Fit.parameters`, a fit or a study), `trials` need no responses. `sizes`
    are numbers of trials a participant, drawn from their own in the same proportions.
    """
    study, seed = read_study(models), whole_number("seed", seed, 0)
    listed = entries_of(study, tasks, numerics, False)
    if len({str(entry.tasks) for entry in listed}) > 1:
        raise InputError("Recovery compares models of the same tasks, but these sets differ.")
    listed, answered = prepared(listed, trials, responses=parameters is None)
    design = select_trials(answered, listed[0].tasks)
    entries, generators = resolved(listed, design), [entry.model for entry in listed]
    people, repeats = design["participant"].nunique(), whole_number("repeats", repeats, 1)
    counts = list(dict.fromkeys(whole_number("a size", size, 1) for size in sizes))
    total = (people * sum(counts) or len(design)) * repeats * len(generators)
    if total > MOST_SIMULATED_TRIALS:
        raise InputError(
            f"That simulates {total:,} trials; the limit is {MOST_SIMULATED_TRIALS:,}."
        )

    given = (
        []
        if parameters is None
        else [_truth(m, design, parameters, generators) for m in generators]
    )
    run = Run.describe(
        "recovery", study.name, design, entries[0].method.numerics, seed, sizes=counts,
        repeats=repeats, models=[model.to_dict() for model in generators],
        parameter_hash=hashlib.sha256("".join(t.to_csv() for t in given).encode()).hexdigest(),
    )  # fmt: skip
    overwrite = out is not None and claim_again(out, run, overwrite)
    workers = Workers(store_in(out), cores, executor, progress)
    truths = given or [fit.parameters for fit in fit_all(entries, [design], seed, workers)[0]]

    keys, datasets = [], []
    for size in counts or [0]:
        for n, model in enumerate(generators):
            for repeat in range(1, repeats + 1):
                rng = np.random.default_rng([seed, size, zlib.crc32(model.name.encode()), repeat])
                stimuli = _resized(design, size, rng) if size else design
                datasets.append(model.simulate(stimuli, truths[n], rng))
                keys.append((size or round(len(design) / people), n, repeat))
    summaries, estimates = [], []
    for (size, n, repeat), fits in zip(
        keys, fit_all(entries, datasets, seed, workers), strict=True
    ):
        labels = dict(zip(STUDY, (size, generators[n].name, repeat), strict=True))
        summaries += [_labelled(fit.summary, labels) for fit in fits[: len(generators)]]
        estimates.append(_labelled(_paired(truths[n], fits[n].parameters), labels))
    summary, values = (pd.concat(tables, ignore_index=True) for tables in (summaries, estimates))
    result = Recovery(summary, values, run)
    if out is not None:
        result.save(out, overwrite)
    return result


def _truth(model: Model, design: pd.DataFrame, given: Truth, models: list[Model]) -> pd.DataFrame:
    """The values that this model needs, out of those given for all of `models`."""
    if isinstance(given, Fit | StudyFit):
        given = given.parameters
    if isinstance(given, pd.DataFrame):
        if "tasks" in given and (same := given["tasks"] == task_label(design)).any():
            given = given[same]
        if "model" in given and given["model"].nunique() > 1:
            given = given[given["model"] == model.name]
            if given.empty:
                raise InputError(f"The parameters have no rows of {model.name}.")
        sets = by_participant(given, design)
    else:
        used = {name for other in models for name in _needed(other, design)}
        if unused := [name for name in given if name not in used]:
            raise InputError(f"No model has a free parameter {unused[0]!r} in these trials.")
        sets = {str(who): dict(given) for who in design["participant"].unique()}
    rows = []
    for who, own in design.groupby("participant", sort=False):
        values = {k: sets[str(who)][k] for k in _needed(model, own) if k in sets[str(who)]}
        model.observer.check_values(values, model.observer.free_parameters(own))
        rows += [(who, *pair) for pair in values.items()]
    return pd.DataFrame(rows, columns=["participant", "parameter", "value"])


def _needed(model: Model, trials: pd.DataFrame) -> list[str]:
    return [p.name for p in model.observer.needed(trials)]


def _resized(design: pd.DataFrame, size: int, rng: np.random.Generator) -> pd.DataFrame:
    """`size` trials a participant, with tasks and reliabilities in the proportions they have."""
    parts = []
    for _, own in design.groupby("participant", sort=False):
        own = own.sample(frac=1, random_state=rng).sort_values(
            ["task", *role_columns(design, "reliability")], kind="stable"
        )
        parts.append(own.iloc[(np.arange(size) * len(own) + len(own) // 2) // size])
    return pd.concat(parts, ignore_index=True)


def _paired(true: pd.DataFrame, recovered: pd.DataFrame) -> pd.DataFrame:
    keys = ["participant", "parameter"]
    return (
        true[keys]
        .assign(true=true["value"])
        .merge(recovered[keys].assign(recovered=recovered["value"]))
    )


def _labelled(table: pd.DataFrame, labels: dict[str, object]) -> pd.DataFrame:
    return table.assign(**labels).astype({"participant": "str"})[[*labels, *table.columns]]

"""The fits that a study asks for, and which of them build on which."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from hbci.errors import InputError
from hbci.estimation.participant import Method
from hbci.inference.fitting import check_fittable, fit_method
from hbci.inference.lifting import check_liftable, same_shapes
from hbci.likelihood.numerics import Numerics
from hbci.model import Model
from hbci.studies.files import Study
from hbci.trials.reading import TrialSource
from hbci.trials.selection import TaskChoice, select_trials, task_label


class Entry(NamedTuple):
    model: Model
    tasks: TaskChoice
    method: Method


def prepared(
    entries: Sequence[Entry], source: TrialSource, responses: bool = True
) -> tuple[list[Entry], pd.DataFrame]:
    """The entries with their models completed, and the answered trials that they all read."""
    first = entries[0].model
    if not responses:
        observer = first.for_trials(design := first.read(source, responses=False)).observer
        source = observer.with_responses(design, observer.placeholders(design))
    table = first.read(source)
    models = [entry.model.for_table(table) for entry in entries]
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
            if shape_source(entry, done) is None:
                add(entry.model.unlifted(), "unisensory", entry.method)
    return done


def by_tasks(entries: Sequence[Entry], trials: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The trials of each set of tasks among the `resolved` entries."""
    return {label: select_trials(trials, label) for label in {str(e.tasks) for e in entries}}


def shape_source(entry: Entry, entries: Sequence[Entry]) -> int | None:
    """The first unisensory fit of the same shapes, with the same values fixed."""
    wanted = entry.model.unlifted().observer
    for index, (model, tasks, _) in enumerate(entries):
        own = model.observer
        alike = same_shapes(own, wanted) and own.fixed == wanted.fixed and not own.lifted
        if alike and str(tasks) in ("unisensory", "UV", "UA"):
            return index
    return None


def nested_in(entry: Entry, entries: Sequence[Entry]) -> dict[int, dict[str, float]]:
    """The strictly simpler models of the same tasks, with the values that embed each."""
    own, found = entry.model.observer, {}
    for index, other in enumerate(entries if entry.method.optimizer == "lbfgs" else ()):
        values = own.embedding(other.model.observer) if other.tasks == entry.tasks else None
        if values is not None and other.model.observer.embedding(own) is None:
            found[index] = values
    return found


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

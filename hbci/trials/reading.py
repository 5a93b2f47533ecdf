"""From files or a DataFrame to a checked table of trials."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from hbci.errors import InputError
from hbci.trials import cells
from hbci.trials.cells import refuse
from hbci.trials.coding import Codes, decoded, judgements, merged, with_standard_names
from hbci.trials.columns import presented, stimuli_among
from hbci.trials.files import check_size, files_in, read_cells
from hbci.trials.tasks import (
    LOCALISATION,
    MODALITIES,
    ORDERED_LEVELS,
    SAME,
    TASKS,
    presenting,
    task_name,
)

type TrialSource = str | os.PathLike[str] | pd.DataFrame
type _Columns = dict[str, pd.Series]


def read_trials(
    source: TrialSource,
    *,
    responses: bool = True,
    columns: Mapping[str, str] | None = None,
    codes: Codes | None = None,
) -> pd.DataFrame:
    """Read and check a table with one row a trial, from a file, a folder of them or a DataFrame.

    The result has `participant`, `task`, the reliability, stimulus and response columns, and any
    others as covariates. Rows keep their order. Those of a file are labelled by line number,
    which error messages quote. A missed response stays in the table as NaN. Pass
    `responses=False` for a design that has none yet. `columns` gives your name for a standard
    column, and `codes` your code for a standard word: `{"same": 1, "different": 2}`.
    """
    codes = merged(getattr(source, "attrs", {}).get("codes", {}), codes or {})
    trials = _read(source, responses, columns or {}, codes)
    # Which of other tasks are judgements only a model can say, so the codes travel on to it.
    trials.attrs |= {"codes": codes} if codes else {}
    return trials


def _read(
    source: TrialSource, responses: bool, columns: Mapping[str, str], codes: Codes
) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        check_size("The table", *source.shape)
        return _checked(with_standard_names(source, columns), None, responses, codes)
    if not Path(source).is_dir():
        table, commas = read_cells(Path(source), columns.values())
        return _checked(with_standard_names(table, columns), commas, responses, codes)
    parts, rows = [], 0
    for path in files_in(Path(source)):
        table, commas = read_cells(path, columns.values())
        check_size(str(source), rows := rows + len(table), table.shape[1])
        try:
            table = with_standard_names(table, columns)
            table = table if "participant" in table else table.assign(participant=path.stem)
            own = _checked(table, commas, responses, codes).astype({"participant": "str"})
        except InputError as error:
            raise InputError(f"{path.name}: {error}") from None
        parts.append(own.set_axis([f"{row} of {path.name}" for row in own.index]))
    return _checked(pd.concat(parts), None, responses, {})


def _checked(
    table: pd.DataFrame, commas: bool | None, responses: bool, codes: Codes
) -> pd.DataFrame:
    """`commas` is None if the cells are not a file's, so that covariates have their types."""
    _require(table, "participant")
    if table.empty:
        raise InputError("The table has no trials.")
    participant = cells.text(table["participant"], blanks=[""]).rename("participant")
    refuse(table["participant"], participant.isna(), "every trial needs a participant")
    task = decoded(cells.labels(_column(table, "task"), bool(commas)), list(TASKS), codes)
    task = task.map({label: task_name(label) for label in task.dropna().unique()}).astype("str")
    form = _five_tasks if _is_five_tasks(table, task) else _any_tasks
    own, used = form(table, task, bool(commas), responses, codes)
    checked = {"participant": cells.identifiers(participant), **own}
    for name in table.columns.difference([*checked, *used], sort=False):
        checked[name] = table[name] if commas is None else cells.covariate(table[name], commas)
    return pd.DataFrame({name: column.array for name, column in checked.items()}, table.index)


def _is_five_tasks(table: pd.DataFrame, task: pd.Series) -> bool:
    senses = set(stimuli_among(table.columns).values())
    if not task.isin(list(TASKS)).any() or (senses and senses.isdisjoint(MODALITIES)):
        return False
    long = [name for m in MODALITIES if (name := f"response_{m}") in table]
    twice = len(long) == 2 and (cells.text(table[long[0]]) + cells.text(table[long[1]])).notna()
    return not np.any(twice & ~task.isin(list(TASKS)))


def _five_tasks(
    table: pd.DataFrame, task: pd.Series, commas: bool, responses: bool, codes: Codes
) -> tuple[_Columns, list[str]]:
    """The short form's columns, and the others that went into them."""
    refuse(table["task"], ~task.isin(list(TASKS)), f"the task must be one of {', '.join(TASKS)}")
    if "reliability" in table and "reliability_V" in table:
        raise InputError("Two columns are named 'reliability'.")
    visual = _column(table, "reliability_V" if "reliability_V" in table else "reliability")
    shown = {modality: task.isin(presenting(modality)) for modality in MODALITIES}
    checked = {"task": task, "reliability": _reliability(visual, shown["V"], commas, codes)}
    for modality in MODALITIES:
        if shown[modality].any():
            _require(table, f"s_{modality}")
        column, needed = _column(table, f"s_{modality}"), shown[modality]
        checked[f"s_{modality}"] = stimulus = cells.numbers(column, commas)
        refuse(column, needed & stimulus.isna(), "this task needs a stimulus location here")
        refuse(column, ~needed & stimulus.notna(), "this task has no such stimulus; leave it empty")
    blank = pd.Series(np.nan, table.index, dtype=object)
    checked["response"] = _one_response(table, task, commas, codes) if responses else blank
    if "reliability_A" in table:
        level = cells.text(column := table["reliability_A"])
        # A single level says nothing, so it need not be on every trial.
        needed = shown["A"] & (level.notna() | (level.nunique() > 1))
        checked["reliability_A"] = _reliability(column, needed, commas, codes)
    return checked, ["reliability_V", "response_V", "response_A"]


def _one_response(table: pd.DataFrame, task: pd.Series, commas: bool, codes: Codes) -> pd.Series:
    located, long = task.isin(LOCALISATION), [m for m in MODALITIES if f"response_{m}" in table]
    if not located.all() or not long:
        _require(table, "response")
    column = _column(table, "response").astype(object)
    response = cells.numbers(column.where(located), commas)
    for modality in long:
        own = cells.numbers(table[f"response_{modality}"], commas)
        asked = task.isin([key for key, kind in TASKS.items() if kind.located == modality])
        refuse(
            table[f"response_{modality}"],
            own.notna() & (~asked | response.notna()),
            "this task has one report, of what it asks for",
        )
        response = response.where(own.isna(), own)
    judged = judgements(column.where(~located), SAME, codes, commas)
    return response.astype(object).where(located, judged)


def _any_tasks(
    table: pd.DataFrame, task: pd.Series, commas: bool, responses: bool, codes: Codes
) -> tuple[_Columns, list[str]]:
    """The general form's columns. What a task asks for is the model's business."""
    names = stimuli_among(table.columns)
    if not names:
        raise InputError(
            "The table has no stimulus column, named like s_V or s_vest. It has "
            f"{', '.join(table.columns)}. Say which is which with --column s_V=YOURS."
        )
    stimuli = pd.DataFrame({name: cells.numbers(table[name], commas).array for name in names})
    stimuli.index = table.index
    shown = {m: presented(stimuli, m) for m in dict.fromkeys(names.values())}
    refuse(table[next(iter(names))], stimuli.isna().all(axis=1), "a trial needs a stimulus")
    if "task" in table:
        refuse(table["task"], task.isna(), "every trial needs a task")
        refuse(table["task"], task.str.contains(","), "a task's name cannot have a comma")
    else:
        parts = (own.map({True: f"{m.casefold()}+", False: ""}) for m, own in shown.items())
        task = sum(parts, start=pd.Series("", table.index)).str.rstrip("+")
    checked = {"task": task}
    if "reliability" in table:
        given = cells.text(table["reliability"]).notna()
        checked["reliability"] = _reliability(table["reliability"], given, commas, codes)
    for name, own in ((f"reliability_{m}", own) for m, own in shown.items()):
        checked |= {name: _reliability(table[name], own, commas, codes)} if name in table else {}
    checked |= dict(stimuli.items())
    long = [name for m in shown if (name := f"response_{m}") in table]
    checked |= {name: cells.numbers(table[name], commas) for name in long}
    if responses and ("response" in table or not long):
        _require(table, "response")
        values, other = cells.parse(table["response"], commas)
        words = cells.text(table["response"]).str.casefold().astype(object)
        checked["response"] = values.astype(object).where(~other, words)
    return checked, ["response"]


def _require(table: pd.DataFrame, name: str) -> None:
    if name not in table:
        raise InputError(
            f"The table has no column {name!r}. It has {', '.join(table.columns)}. If yours has "
            f"another name, give it with --column {name}=YOURS."
        )


def _column(table: pd.DataFrame, name: str) -> pd.Series:
    return table[name] if name in table else pd.Series(np.nan, table.index, name=name)


def _reliability(column: pd.Series, shown: pd.Series, commas: bool, codes: Codes) -> pd.Series:
    """Lower-case labels on the trials that have this sense, or none at all for a single level."""
    values, other = cells.parse(column, commas)
    level = cells.text(column if (other & shown).any() else values).str.casefold().where(shown)
    if level.notna().any():
        refuse(column, shown & level.isna(), "other trials with this sense have a reliability")
        distinct = pd.Series(level.dropna().unique())
        plain = distinct.str.normalize("NFKC").str.rstrip(".,;:")
        slips = distinct[(plain != distinct) & plain.duplicated(keep=False)]
        refuse(column, level.isin(slips), "other rows spell that level a little differently")
    return decoded(level, ORDERED_LEVELS, codes)

"""Trials sorted into the groups and tables that the kernels read."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hbci.kernels import layout
from hbci.likelihood.numerics import Numerics
from hbci.observer.observer import Observer
from hbci.trials.tasks import MODALITIES, TASKS

_REPORTS = {
    name: MODALITIES.index(task.located) if task.located else layout.SAME
    for name, task in TASKS.items()
}


class Design(NamedTuple):
    """Everything about the trials but their responses. Fields are arrays or PyTensor variables."""

    knots: Any
    unit: Any  # of each trial
    located: Any  # 1 for a location report, 0 for a judgement
    visual_points: Any  # (unit, point): the knots, then each group's distinct stimuli
    auditory_points: Any
    groups: Any
    trials: Any
    settings: Any


def report_codes(trials: pd.DataFrame) -> NDArray[np.int64]:
    return trials["task"].map(_REPORTS).to_numpy(np.int64)


def level_codes(trials: pd.DataFrame, levels: list[str]) -> NDArray[np.int64]:
    """Each trial's column among the alphas. Column 0 is for trials without a level."""
    return pd.Index(levels, dtype="str").get_indexer(pd.Index(trials["reliability"])) + 1


def arrange(
    observer: Observer,
    trials: pd.DataFrame,
    levels: list[str],
    unit: NDArray[np.int64],
    numerics: Numerics,
) -> Design:
    knots = numerics.knots(observer)
    stimuli = trials[[f"s_{modality}" for modality in MODALITIES]].to_numpy(float)
    present = ~np.isnan(stimuli)
    stimuli = np.nan_to_num(stimuli)
    report = report_codes(trials)
    level = level_codes(trials, levels)
    # The observer is symmetric, so mirroring trials to one side nearly halves the grid. The
    # published grids depend on each task's own range of stimuli, so there trials stay as they are.
    sign = np.ones(len(trials), np.int64)
    if not numerics.fixed_grid:
        sign[np.where(stimuli[:, 0] != 0, stimuli[:, 0], stimuli[:, 1]) < 0] = -1
    stimuli = stimuli * sign[:, None]
    # A hard threshold needs a finer grid than location reports can afford.
    apart = numerics.fixed_grid | ((report == layout.SAME) & (observer.strategy != "PM"))
    keys = np.column_stack([unit, present, level, (1 + report) * apart])

    # Judgements share work by auditory stimulus; location reports share cache by visual one.
    leading = np.where(report == layout.SAME, stimuli[:, 1], stimuli[:, 0])
    order = np.lexsort([stimuli[:, 1], leading, report, *keys.T[::-1]])
    starts = np.flatnonzero(np.r_[True, np.diff(keys[order], axis=0).any(axis=1)])
    table = np.zeros((len(trials), layout.TRIAL_COLUMNS), np.int64)
    table[:, layout.ROW], table[:, layout.SIGN] = order, sign[order]
    groups = np.zeros((len(starts), layout.GROUP_COLUMNS), np.int64)
    points = [[list(knots) for _ in range(unit.max() + 1)] for _ in MODALITIES]
    for group, start, stop in zip(groups, starts, [*starts[1:], len(trials)], strict=True):
        rows = order[start:stop]
        group[layout.UNIT], group[layout.LEVEL + layout.VISION] = unit[rows[0]], level[rows[0]]
        group[layout.TRIALS :] = start + np.searchsorted(report[rows], np.arange(layout.SAME + 2))
        for m in np.flatnonzero(present[rows[0]]):
            distinct, table[start:stop, m] = np.unique(stimuli[rows, m], return_inverse=True)
            own, column = points[m][unit[rows[0]]], layout.STIMULI + 2 * m
            group[column : column + 2] = len(own), len(own) + len(distinct)
            own.extend(distinct)
    settings = numerics.settings(observer)
    located = (report != layout.SAME).astype(np.int64)
    visual, auditory = map(_padded, points)
    return Design(knots, unit, located, visual, auditory, groups, table, settings)


def _padded(rows: list[list[float]]) -> NDArray[np.float64]:
    matrix = np.zeros((len(rows), max(map(len, rows))))
    for target, row in zip(matrix, rows, strict=True):
        target[: len(row)] = row
    return matrix

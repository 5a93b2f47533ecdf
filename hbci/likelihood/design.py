"""Trials sorted into the groups and tables that the kernels read."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hbci.kernels import layout
from hbci.likelihood.numerics import Numerics
from hbci.likelihood.slots import Slots
from hbci.observer.grid import LEFT_RIGHT, on_grid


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


def alpha_columns(slots: Slots, trials: pd.DataFrame) -> NDArray[np.int64]:
    """(trial, modality): the factor on the noise, as a column of the scalars."""
    names = (slots.observer.alpha_of(trials, m) for m in slots.observer.modalities)
    return np.column_stack([*map(slots.columns_of, names)]) - slots.names.index("lapse")


def arrange(
    slots: Slots, trials: pd.DataFrame, unit: NDArray[np.int64], numerics: Numerics
) -> Design:
    observer = on_grid(slots.observer)
    knots, stimuli, asked = (
        numerics.knots(observer),
        observer.stimuli(trials),
        observer.reports(trials),
    )
    present = ~np.isnan(stimuli)
    stimuli = np.nan_to_num(stimuli)
    report, side = np.minimum(asked, layout.SAME), np.maximum(asked - LEFT_RIGHT, -1)
    level, settings = alpha_columns(slots, trials), numerics.settings(observer, side.max() >= 0)
    # The observer is symmetric, so mirroring trials to one side nearly halves the grid. The
    # published grids depend on each task's own range of stimuli, so there trials stay as they are.
    sign = np.ones(len(trials), np.int64)
    if not (numerics.fixed_grid or observer.shifted):
        sign[np.where(stimuli[:, 0] != 0, stimuli[:, 0], stimuli[:, 1]) < 0] = -1
    stimuli = stimuli * sign[:, None]
    # A fixed criterion's unity judgements need no grid.
    apart = numerics.fixed_grid | ((report == layout.SAME) & (observer.strategy == "Fix"))
    keys = np.column_stack([unit, present, level, side, (1 + report) * apart])

    # Neighbouring judgements share work, above all if their auditory stimulus is the same.
    order = np.lexsort([*stimuli.T, report, *keys.T[::-1]])
    starts = np.flatnonzero(np.r_[True, np.diff(keys[order], axis=0).any(axis=1)])
    table = np.zeros((len(trials), layout.TRIAL_COLUMNS), np.int64)
    table[:, layout.ROW], table[:, layout.SIGN] = order, sign[order]
    groups = np.zeros((len(starts), layout.GROUP_COLUMNS), np.int64)
    points = [[list(knots) for _ in range(unit.max() + 1)] for _ in observer.modalities]
    for group, start, stop in zip(groups, starts, [*starts[1:], len(trials)], strict=True):
        rows = order[start:stop]
        group[layout.UNIT], group[layout.SIDE] = unit[rows[0]], side[rows[0]]
        group[layout.LEVEL : layout.LEVEL + 2] = level[rows[0]]
        group[layout.TRIALS :] = start + np.searchsorted(report[rows], np.arange(layout.SAME + 2))
        for m in np.flatnonzero(present[rows[0]]):
            distinct, table[start:stop, m] = np.unique(stimuli[rows, m], return_inverse=True)
            own, column = points[m][unit[rows[0]]], layout.STIMULI + 2 * m
            group[column : column + 2] = len(own), len(own) + len(distinct)
            own.extend(distinct)
    located = (report != layout.SAME).astype(np.int64)
    visual, auditory = map(_padded, points)
    return Design(knots, unit, located, visual, auditory, groups, table, settings)


def _padded(rows: list[list[float]]) -> NDArray[np.float64]:
    matrix = np.zeros((len(rows), max(map(len, rows))))
    for target, row in zip(matrix, rows, strict=True):
        target[: len(row)] = row
    return matrix

"""Most designs repeat a few conditions, so each distinct row is scored once."""

import numpy as np

from hbci.kernels.compilation import entry_point
from hbci.kernels.lanes import Floats, Integers


@entry_point
def without_repeats(starts: Integers, rows: Floats) -> tuple[Integers, Floats, Integers]:
    """`starts` and `rows` without the rows that repeat the one before, and where each one went."""
    kept, kept_starts = np.empty(rows.shape), np.zeros(len(starts), np.int64)
    place, count = np.empty(len(rows), np.int64), 0
    for group in range(len(starts) - 1):
        for n in range(starts[group], starts[group + 1]):
            new = n == starts[group]
            for k in range(rows.shape[1]):
                new = new or rows[n, k] != rows[n - 1, k]
                kept[count, k] = rows[n, k]
            count += new
            place[n] = count - 1
        kept_starts[group + 1] = count
    return kept_starts, kept[:count], place

"""Probabilities of discrete responses: the stimuli's weights summed against a table of chances."""

import numpy as np

from hbci.kernels.compilation import kernel
from hbci.kernels.lanes import WIDTH, Floats, Integers, add_to, broadcast, empty, load, total
from hbci.kernels.layout import ROW
from hbci.kernels.ledger import Ledger, chosen_option, settle
from hbci.kernels.measurements import Axis


@kernel
def choice_reports(
    chances: Floats,
    columns: int,
    down: Axis,
    across: Axis,
    trials: Integers,
    ledger: Ledger,
    lapse: float,
    sided: bool,
    d_chances: Floats,
) -> None:
    """`chances[k]` is that of response k at each cell.

    Neighbouring trials with the same stimulus across the table share the sum in that direction,
    and those with both stimuli and the response in common share all of it.
    """
    options, cells = chances.shape
    down_offset, down_first, down_stop, _ = down.windows
    across_offset, across_first, across_stop, _ = across.windows
    down_weight, across_weight = down.weight, across.weight
    d_down, d_across = down.d_log_weight, across.d_log_weight
    rows = cells // columns
    margin, d_margin = empty(rows), empty(rows)
    chosen = np.empty((options, len(trials)), np.int64)
    counts = np.zeros(options, np.int64)
    for last in range(len(trials)):
        option = int(chosen_option(ledger, trials, last, sided))
        chosen[option, counts[option]] = last
        counts[option] += 1
        b = trials[last, across.modality]
        if last + 1 < len(trials) and trials[last + 1, across.modality] == b:
            continue
        shift, left, right = across_offset[b], across_first[b], across_stop[b]
        for option in range(options):
            count, counts[option] = counts[option], 0
            low, high = rows, 0
            for n in range(count):
                a = trials[chosen[option, n], down.modality]
                low, high = min(low, down_first[a]), max(high, down_stop[a])
            for i in range(low, high, 2):
                upper = lower = broadcast(0.0)
                at = option * cells + i * columns
                for j in range(left, right, WIDTH):
                    upper += load(chances, at + j) * load(across_weight, shift + j)
                    lower += load(chances, at + columns + j) * load(across_weight, shift + j)
                margin[i], margin[i + 1] = total(upper), total(lower)
                d_margin[i] = d_margin[i + 1] = 0.0
            n = 0
            while n < count:
                a = trials[chosen[option, n], down.modality]
                sums, offset, share = broadcast(0.0), down_offset[a], 0.0
                for i in range(down_first[a], down_stop[a], WIDTH):
                    sums += load(down_weight, offset + i) * load(margin, i)
                while n < count and trials[chosen[option, n], down.modality] == a:
                    row, n = trials[chosen[option, n], ROW], n + 1
                    share += settle(ledger, row, lapse, total(sums), 0.0)
                for i in range(down_first[a], down_stop[a] if share else 0, WIDTH):
                    d_term = share * load(down_weight, offset + i)
                    add_to(d_margin, i, d_term)
                    add_to(d_down, offset + i, d_term * load(margin, i))
            for j in range(left, right if len(ledger.cotangent) else 0, WIDTH):
                weight, d_weight = load(across_weight, shift + j), broadcast(0.0)
                for i in range(low, high):
                    at, d_row = option * cells + i * columns + j, d_margin[np.uint64(i)]
                    add_to(d_chances, at, d_row * weight)
                    d_weight += d_row * load(chances, at)
                add_to(d_across, shift + j, d_weight * weight)

"""The stretch of one sense's nodes that some responses can come from. Only that is tabulated."""

import math

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from hbci.kernels.compilation import kernel
from hbci.kernels.lanes import WIDTH, Floats, Integers, lanes_above, load
from hbci.kernels.layout import Settings
from hbci.kernels.ledger import Ledger, located
from hbci.kernels.measurements import Windows, published_step, windows_of


@kernel
def response_ranges(estimates: Floats, motor: float, least: float, settings: Settings) -> Floats:
    """For each vector of nodes, the responses that give it or a neighbour a term over `least`."""
    count = len(estimates) // WIDTH
    ranges = np.zeros((2, count + WIDTH))
    sds = math.sqrt(2 * max(-math.log(motor) - least, 0.0))
    sd = max(motor, published_step(math.inf) * settings.fixed_grid)
    for n in range(count):
        low, high, step = math.inf, -math.inf, 0.0
        for i in range(max(n * WIDTH - 1, 0), min((n + 1) * WIDTH + 1, len(estimates))):
            low, high = min(low, estimates[i]), max(high, estimates[i])
            step = max(step, abs(estimates[min(i + 1, len(estimates) - 1)] - estimates[i]))
            step = max(step, abs(estimates[i] - estimates[max(i - 1, 0)]))
        reach = sds * math.sqrt(sd * sd + 1.5 * settings.blur * step * step)
        ranges[0, n], ranges[1, n] = low - reach, high + reach
    return ranges


@kernel
def answered(
    ranges: Floats,
    reached: Windows,
    modality: int,
    by: int,
    count: int,
    trials: Integers,
    ledger: Ledger,
    centre: float,
) -> Windows:
    """For each of `count` stimuli of the sense `by`, the nodes that its trials need.

    Those are `reached` by a trial's stimulus in `modality`, and have its response in their range.
    """
    size = ranges.shape[1]
    first, stop = np.full(count, size * WIDTH), np.zeros(count, np.int64)
    _, starts, stops, _ = reached
    for trial in range(len(trials)):
        response = located(ledger, trials, trial, centre)
        stimulus, n = trials[trial, modality], trials[trial, by]
        for i in range(starts[stimulus] // WIDTH, stops[stimulus] // WIDTH, WIDTH):
            bits = lanes_above(response, load(ranges, i))
            bits &= lanes_above(load(ranges, size + i), response)
            bits &= (1 << min(stops[stimulus] // WIDTH - i, WIDTH)) - 1
            if bits:
                first[n] = min(first[n], (i + trailing_zeros(bits)) * WIDTH)
                stop[n] = max(stop[n], (i + 64 - leading_zeros(bits)) * WIDTH)
    return windows_of(first, stop)

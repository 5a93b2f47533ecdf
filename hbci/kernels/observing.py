"""The observer's inference from given measurements, one trial at a time.

Only the simulator uses this. It shares no quadrature with the likelihood, so each checks the other.
"""

import math

import numpy as np

from hbci.kernels.compilation import entry_point, inlined
from hbci.kernels.lanes import (
    NEVER,
    WIDTH,
    Floats,
    Integers,
    broadcast,
    exp,
    largest,
    load,
    maximum,
    store,
    total,
)


@inlined
def _integrate(terms: Floats, row: int, source: Floats) -> tuple[float, float]:
    """The log of the sum of exp(terms[row]), and the mean source under those weights."""
    count = len(source)
    peaks = mass = moment = broadcast(0.0)
    peaks += NEVER
    for n in range(0, count, WIDTH):
        peaks = maximum(peaks, load(terms, row * count + n))
    peak = largest(peaks)
    for n in range(0, count, WIDTH):
        weight = exp(load(terms, row * count + n) - peak)
        mass += weight
        moment += weight * load(source, n)
    return peak + math.log(total(mass)), total(moment) / total(mass)


@entry_point
def infer(
    source: Floats,
    reported: Floats,
    log_mass: Floats,
    inverse_sd: Floats,
    noise_row: Integers,
    measurement: Floats,
) -> Floats:
    """Each trial's visual, auditory and fused mean, and its log Bayes factor for a common cause.

    The means are of `reported`, which is the source or a function of it.
    `measurement` and `noise_row` have a column for each sense. A row of `inverse_sd` holds one
    noise function at the sources. An absent sense's measurement is NaN, and so are its results.
    """
    count = len(source)
    results = np.full((len(measurement), 4), np.nan)
    terms, lead = np.empty((3, count)), np.log(inverse_sd)
    for trial in range(len(measurement)):
        apart = 0.0
        for m in range(2):
            if math.isnan(measurement[trial, m]):
                apart = math.nan
                continue
            for n in range(0, count, WIDTH):
                at = noise_row[trial, m] * count + n
                z = (measurement[trial, m] - load(source, n)) * load(inverse_sd, at)
                store(terms, m * count + n, load(log_mass, n) + load(lead, at) - 0.5 * z * z)
            evidence, results[trial, m] = _integrate(terms, m, reported)
            apart += evidence
        if not math.isnan(apart):
            for n in range(0, count, WIDTH):
                both = load(terms, n) + load(terms, count + n) - load(log_mass, n)
                store(terms, 2 * count + n, both)
            evidence, results[trial, 2] = _integrate(terms, 2, reported)
            results[trial, 3] = evidence - apart
    return results

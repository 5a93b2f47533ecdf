"""The observer's inference under a common cause, at every pair of measurement nodes.

Tables over pairs are flat, with one row for each visual node.
"""

import math
from typing import NamedTuple

import numpy as np

from hbci.kernels.compilation import kernel
from hbci.kernels.lanes import (
    NEVER,
    WIDTH,
    Floats,
    Integers,
    add_to,
    broadcast,
    empty,
    exp,
    lanes_above,
    largest,
    load,
    maximum,
    store,
    take_logs,
    total,
    where_above,
    zeros,
)
from hbci.kernels.matrices import block_peaks, product, transposed
from hbci.kernels.posterior import FLUSH, Likelihoods, Posterior, log_term

# A sum below this may be missing terms that were flushed to zero.
_LOG_TRUSTED = 40 - FLUSH
_TRUSTED = math.exp(_LOG_TRUSTED)


class Fusion(NamedTuple):
    log_odds: Floats  # of a common cause
    mean: Floats
    weighted: Floats  # (moment, visual node, source)
    sums: Floats  # (moment, pair)
    rescued: Floats  # 1 for the pairs that were summed in logs; empty if there are none
    floor: float  # of the log odds
    bands: tuple[Integers, Integers, Integers]


@kernel
def _joint_terms(visual: Likelihoods, sound: Likelihoods, i: int, j: int, terms: Floats) -> float:
    """Fill `terms` with one pair's joint density over sources, scaled; return the log scale."""
    source, visual_scale, visual_lead = visual.source, visual.inverse_sd, visual.lead
    sound_scale, sound_lead = sound.inverse_sd, sound.lead
    seen, heard = visual.measurement[i], sound.measurement[j]
    peaks = broadcast(NEVER)
    for n in range(0, len(source), WIDTH):
        term = log_term(seen, source, visual_scale, visual_lead, n)
        term += log_term(heard, source, sound_scale, sound_lead, n)
        store(terms, n, term)
        peaks = maximum(peaks, term)
    peak = largest(peaks)
    for n in range(0, len(source), WIDTH):
        term = load(terms, n) - peak
        store(terms, n, exp(term) if lanes_above(term, -40.0) else broadcast(0.0))
    return float(peak)


@kernel
def _bands(
    seen: Floats, heard: Floats, column_shift: Floats, negligible: float
) -> tuple[Integers, Integers, Integers]:
    """The blocks that can add more than exp(`negligible`) to the odds, as bands for `product`.

    They are of sources for each pair, then of auditory and of visual nodes for each source.
    """
    seen, heard = block_peaks(seen), block_peaks(heard)
    rows, columns, count = len(seen), len(heard), seen.shape[1]
    bands = _no_bands(rows, columns), _no_bands(rows, count), _no_bands(columns, count)
    for j in range(columns):
        least = math.exp(min(negligible - largest(load(column_shift, j * WIDTH)), 9.0)) / WIDTH
        for i in range(rows):
            first, stop = 0, count
            while first < stop and seen[i, first] * heard[j, first] <= least:
                first += 1
            while first < stop and seen[i, stop - 1] * heard[j, stop - 1] <= least:
                stop -= 1
            bands[0][i, j, 0], bands[0][i, j, 1] = first, stop
            for k in range(np.uint64(first), np.uint64(stop)):
                bands[1][i, k, 0], bands[1][i, k, 1] = min(bands[1][i, k, 0], j), j + 1
                bands[2][j, k, 0], bands[2][j, k, 1] = min(bands[2][j, k, 0], i), i + 1
    return bands


@kernel
def _no_bands(rows: int, columns: int) -> Integers:
    bands = np.empty((rows, columns, 2), np.int64)
    for i in range(rows):
        for j in range(columns):
            bands[i, j, 0], bands[i, j, 1] = 2**31, 0
    return bands


@kernel
def fusion(
    visual: Posterior,
    auditory: Posterior,
    sound: Likelihoods,
    moments: Floats,
    prior_log_odds: float,
    floor: float,
) -> Fusion:
    """Posterior log odds of a common cause, and the fused mean.

    `sound` is the auditory likelihood without the prior, which `visual` already carries. Matrix
    products do nearly all pairs. They underflow where the two measurements, or they and the
    prior, are far apart; such pairs are summed in logs unless their log odds are surely below
    `floor`, to which all log odds are raised.
    """
    table, heard = visual.likelihoods.scaled, sound.scaled
    rows, count = table.shape
    columns, last = len(heard), len(moments) - 1
    weighted = empty(len(moments) * rows * count).reshape(len(moments), -1)
    for k in range(len(moments)):
        for i in range(rows):
            for n in range(0, count, WIDTH):
                term = load(table, i * count + n) * load(moments, k * count + n)
                store(weighted, (k * rows + i) * count + n, term)
    pairs = rows * columns
    column_shift = np.empty(columns)
    for j in range(columns):
        column_shift[j] = sound.log_scale[j] - auditory.log_evidence[j] + prior_log_odds
    bands, turned = _bands(table, heard, column_shift, floor - 2), transposed(heard)
    sums = empty(len(moments) * pairs).reshape(len(moments), pairs)
    for k in range(len(moments)):
        product(weighted[k], False, turned, bands[0], sums[k], False)

    log_odds, mean, rescued, terms = empty(pairs), empty(pairs), np.empty(0), np.empty(count)
    for at in range(0, pairs, WIDTH):
        store(log_odds, at, maximum(load(sums, at), _TRUSTED))
    take_logs(log_odds, 0, pairs, 1.0)
    for i in range(rows):
        row_shift = visual.likelihoods.log_scale[i] - visual.log_evidence[i]
        for j in range(0, columns, WIDTH):
            at = i * columns + j
            odds = load(log_odds, at) + row_shift + load(column_shift, j)
            store(log_odds, at, maximum(odds, floor))
            mass = maximum(load(sums, (last - 1) * pairs + at), 0.5 * _TRUSTED)
            store(mean, at, load(sums, last * pairs + at) / mass)
            if not lanes_above(_TRUSTED, load(sums, at)) & lanes_above(odds, floor):
                continue
            for pair in range(at, at + WIDTH):
                if sums[0, pair] >= _TRUSTED or log_odds[pair] <= floor:
                    continue
                if len(rescued) == 0:
                    rescued = np.zeros(pairs)
                rescued[pair] = 1.0
                peak = _joint_terms(visual.likelihoods, sound, i, pair - i * columns, terms)
                for k in range(len(moments)):
                    partial = broadcast(0.0)
                    for n in range(0, count, WIDTH):
                        partial += load(terms, n) * load(moments, k * count + n)
                    sums[k, pair] = total(partial)
                apart = visual.log_evidence[i] + auditory.log_evidence[pair - i * columns]
                exact = peak + math.log(sums[0, pair]) - apart + prior_log_odds
                log_odds[pair] = max(exact, floor)
                mean[pair] = sums[last, pair] / sums[last - 1, pair]
    return Fusion(log_odds, mean, weighted, sums, rescued, floor, bands)


@kernel
def fusion_pullback(
    fused: Fusion,
    visual: Likelihoods,
    sound: Likelihoods,
    moments: Floats,
    d_log_odds: Floats,
    d_mean: Floats,
    d_visual_terms: Floats,
) -> Floats:
    """Add to the adjoint of `visual`'s log terms, and return that of `sound`'s."""
    table, heard, sums, mean = visual.scaled, sound.scaled, fused.sums, fused.mean
    rows, count = table.shape
    columns, last, pairs = len(heard), len(moments) - 1, len(mean)
    d_sums, log_odds = empty(len(moments) * pairs).reshape(-1, pairs), fused.log_odds
    for at in range(0, pairs, WIDTH):
        counts = where_above(load(log_odds, at), fused.floor, 1.0, 0.0)
        d_evidence = counts * load(d_log_odds, at) / maximum(load(sums, at), _TRUSTED)
        mass = maximum(load(sums, (last - 1) * pairs + at), 0.5 * _TRUSTED)
        d_moment = counts * load(d_mean, at) / mass
        store(d_sums, last * pairs + at, d_moment)
        store(d_sums, at, 0.0)
        store(d_sums, (last - 1) * pairs + at, 0.0 - d_moment * load(mean, at))
        add_to(d_sums, at, d_evidence)

    d_sound_terms = zeros(columns * count).reshape(columns, count)
    terms, rescued = np.empty(count), fused.rescued
    for pair in range(len(rescued)):
        if rescued[pair] and (d_log_odds[pair] != 0 or d_mean[pair] != 0):
            i, j = divmod(pair, columns)
            _joint_terms(visual, sound, i, j, terms)
            for k in range(len(moments)):
                for n in range(0, count, WIDTH):
                    d_term = load(terms, n) * load(moments, k * count + n) * d_sums[k, pair]
                    add_to(d_visual_terms, i * count + n, d_term)
                    add_to(d_sound_terms, j * count + n, d_term)
                d_sums[k, pair] = 0.0

    weighted, d_weighted, d_heard = fused.weighted, empty(rows * count), empty(columns * count)
    for k in range(len(moments)):
        product(d_sums[k], False, heard, fused.bands[1], d_weighted, False)
        for n in range(0, rows * count, WIDTH):
            add_to(d_visual_terms, n, load(d_weighted, n) * load(weighted, k * rows * count + n))
        product(d_sums[k], True, weighted[k].reshape(rows, count), fused.bands[2], d_heard, k > 0)
    for n in range(0, columns * count, WIDTH):
        add_to(d_sound_terms, n, load(d_heard, n) * load(heard, n))
    return d_sound_terms

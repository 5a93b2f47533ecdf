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
    add_to,
    broadcast,
    empty,
    exp,
    lanes_above,
    largest,
    load,
    log,
    maximum,
    store,
    total,
    zeros,
)
from hbci.kernels.matrices import product, transposed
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
def fusion(
    visual: Posterior,
    auditory: Posterior,
    sound: Likelihoods,
    moments: Floats,
    prior_log_odds: float,
    negligible: float,
) -> Fusion:
    """Posterior log odds of a common cause, and the fused mean.

    `sound` is the auditory likelihood without the prior, which `visual` already carries. Matrix
    products do nearly all pairs. They underflow where the two measurements, or they and the
    prior, are far apart; such pairs are summed in logs unless their log odds are surely below
    `negligible`.
    """
    table, heard = visual.likelihoods.scaled, sound.scaled
    rows, count = table.shape
    columns, last = len(heard), len(moments) - 1
    weighted = empty(len(moments) * rows * count).reshape(-1, count)
    for k in range(len(moments)):
        for i in range(rows):
            for n in range(0, count, WIDTH):
                term = load(table, i * count + n) * load(moments, k * count + n)
                store(weighted, (k * rows + i) * count + n, term)
    pairs = rows * columns
    sums = product(weighted, False, transposed(heard)).reshape(len(moments), pairs)

    column_shift = np.empty(columns)
    for j in range(columns):
        column_shift[j] = sound.log_scale[j] - auditory.log_evidence[j] + prior_log_odds
    log_odds, mean, rescued, terms = empty(pairs), empty(pairs), np.empty(0), np.empty(count)
    for i in range(rows):
        row_shift = visual.likelihoods.log_scale[i] - visual.log_evidence[i]
        for j in range(0, columns, WIDTH):
            at = i * columns + j
            evidence = maximum(load(sums, at), _TRUSTED)
            store(log_odds, at, log(evidence) + row_shift + load(column_shift, j))
            mass = maximum(load(sums, (last - 1) * pairs + at), 0.5 * _TRUSTED)
            store(mean, at, load(sums, last * pairs + at) / mass)
            if not lanes_above(_TRUSTED, load(sums, at)):
                continue
            for pair in range(at, at + WIDTH):
                if sums[0, pair] >= _TRUSTED or log_odds[pair] < negligible:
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
                log_odds[pair] = peak + math.log(sums[0, pair]) - apart + prior_log_odds
                mean[pair] = sums[last, pair] / sums[last - 1, pair]
    return Fusion(log_odds, mean, weighted, sums, rescued)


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
    d_sums = zeros(len(moments) * pairs).reshape(-1, pairs)
    for at in range(0, pairs, WIDTH):
        store(d_sums, at, load(d_log_odds, at) / maximum(load(sums, at), _TRUSTED))
        d_moment = load(d_mean, at) / maximum(load(sums, (last - 1) * pairs + at), 0.5 * _TRUSTED)
        store(d_sums, last * pairs + at, d_moment)
        add_to(d_sums, (last - 1) * pairs + at, 0.0 - d_moment * load(mean, at))

    d_sound_terms, terms, rescued = np.zeros((columns, count)), np.empty(count), fused.rescued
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

    weighted = fused.weighted
    d_weighted, d_heard = product(d_sums, False, heard), product(d_sums, True, weighted)
    for k in range(len(moments)):
        for n in range(0, rows * count, WIDTH):
            at = k * rows * count + n
            add_to(d_visual_terms, n, load(d_weighted, at) * load(weighted, at))
    for n in range(0, columns * count, WIDTH):
        add_to(d_sound_terms, n, load(d_heard, n) * load(heard, n))
    return d_sound_terms

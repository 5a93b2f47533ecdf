"""Each trial's likelihood: its stimuli's weights summed against a table over the grid.

These steps end the forward pass and begin the backward one. A trial's adjoint is known as soon
as its likelihood is, so it is spread back over the same cells while they are still in cache.
"""

import math
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from hbci.kernels.blobs import GATE, GATE_SLOPE, GATED_ROWS, LEAD, MEAN, PRECISION, gate
from hbci.kernels.compilation import inlined, kernel
from hbci.kernels.lanes import (
    LOG_LIMIT,
    NEVER,
    WIDTH,
    Floats,
    Integers,
    Lanes,
    add_to,
    broadcast,
    empty,
    exp,
    lanes_above,
    largest,
    load,
    maximum,
    minimum,
    padded,
    smallest,
    store,
    total,
    where_above,
    zeros,
)
from hbci.kernels.layout import ROW, SIGN
from hbci.kernels.measurements import Weights

# How far the cutoff falls for each unit that a trial's log-likelihood falls short.
_SLIDE = 1.5


class Ledger(NamedTuple):
    """Values by row of the trial table: three given, three filled in."""

    response: Floats
    log_guess: Floats  # log density of the response on a lapse
    cotangent: Floats  # each row's weight in the gradient; empty if none is wanted
    log_likelihood: Floats
    d_log_guess: Floats
    d_lapse: Floats


class Weighted(NamedTuple):
    """One axis of a table: its weights, their adjoint, and the trial column that picks one."""

    weights: Weights
    d_log_weight: Floats
    modality: int


class Lines(NamedTuple):
    """Blobs along the reported sense's nodes alone, one line for each stimulus of the other."""

    blobs: Floats  # empty if there are none
    d_blobs: Floats
    start: Integers


class Cutoffs(NamedTuple):
    """Log densities below which terms are left out.

    A trial that proves `unlikely` is scored again with a cutoff that slides down to `least`.
    """

    usual: float
    unlikely: float
    least: float


@inlined
def settle(
    ledger: Ledger, row: int, lapse: float, attentive: float, log_scale: float, drift: float
) -> float:
    """Record a trial whose likelihood without lapses is `attentive * exp(log_scale)`.

    Returns the adjoint of `attentive`. `drift` is how far that moves with the log-likelihood
    itself, through a sliding cutoff.
    """
    guess = math.exp(min(ledger.log_guess[row] - log_scale, LOG_LIMIT))
    likelihood = (1 - lapse) * attentive + lapse * guess
    if likelihood <= 0:
        ledger.log_likelihood[row] = NEVER
        return 0.0
    ledger.log_likelihood[row] = math.log(likelihood) + log_scale
    if len(ledger.cotangent) == 0:
        return 0.0
    share = ledger.cotangent[row] / likelihood * (1 + (1 - lapse) * drift / likelihood)
    ledger.d_log_guess[row] = share * lapse * guess
    ledger.d_lapse[row] = max(-1e270, min(share * (guess - attentive), 1e270))
    return float(share * (1 - lapse))


@inlined
def _log_term(blobs: Floats, at: int, log_weight: Lanes, response: float) -> Lanes:
    cells = blobs.shape[2]
    error = response - load(blobs, at + MEAN * cells)
    return log_weight + load(blobs, at) - 0.5 * error * error * load(blobs, at + PRECISION * cells)


@inlined
def _log_term_pullback(
    blobs: Floats, at: int, response: float, d_term: Lanes, d_blobs: Floats
) -> Lanes:
    """Returns the response's distance from the blobs' means."""
    cells = blobs.shape[2]
    error = response - load(blobs, at + MEAN * cells)
    pull = d_term * error
    add_to(d_blobs, at, d_term)
    add_to(d_blobs, at + MEAN * cells, pull * load(blobs, at + PRECISION * cells))
    add_to(d_blobs, at + PRECISION * cells, -0.5 * pull * error)
    return error


@kernel
def blob_envelopes(blobs: Floats, columns: int) -> Floats:
    """For each vector of blobs: the largest lead, the range of means, the least half-precision.

    The shape is (table, vector along a row, 4, row), so that eight rows are tested at once.
    """
    tables, fields, cells = blobs.shape
    rows = cells // columns
    flat = zeros(tables * columns // WIDTH * 4 * padded(rows))
    envelopes = flat.reshape(tables, columns // WIDTH, 4, padded(rows))
    for table in range(tables):
        for i in range(rows):
            for j in range(columns // WIDTH):
                at = table * fields * cells + i * columns + j * WIDTH
                mean = load(blobs, at + MEAN * cells)
                envelopes[table, j, 0, i] = largest(load(blobs, at + LEAD * cells))
                envelopes[table, j, 1, i] = smallest(mean)
                envelopes[table, j, 2, i] = largest(mean)
                envelopes[table, j, 3, i] = 0.5 * smallest(load(blobs, at + PRECISION * cells))
    return envelopes


@kernel
def location_reports(
    blobs: Floats,
    envelopes: Floats,
    branches: Integers,
    lines: Lines,
    own: Weighted,
    down: Weighted,
    across: Weighted,
    trials: Integers,
    ledger: Ledger,
    lapse: float,
    centre: float,
    cutoffs: Cutoffs,
    d_blobs: Floats,
) -> None:
    """Densities of continuous responses, summed over the tables in `branches`, and `lines`.

    Only vectors of blobs that may hold a log term above the cutoff are visited. Terms fade in
    between that and twice that, so the sum has no steps. Under a deep cutoff the sum is scaled,
    so it cannot underflow.
    """
    _, fields, cells = blobs.shape
    _, vectors, _, rows = envelopes.shape
    columns, gated = vectors * WIDTH, fields == GATED_ROWS
    down_weight, down_offset, down_first, down_stop = down.weights
    across_weight, across_offset, across_first, across_stop = across.weights
    d_down, d_across = down.d_log_weight, across.d_log_weight
    most_spans = (across_stop - across_first).max() // WIDTH * len(branches)
    # A span runs down one column of vectors: its first blob, its down weights, its across weights.
    spans = np.empty((most_spans, 4), np.int64)
    most = most_spans * (down_stop - down_first).max() * WIDTH
    d_logs, d_gates = empty(most), empty(most if gated else 0)
    line_blobs, d_line_blobs, line_start = lines
    (own_weight, own_offset, own_first, own_stop), d_own = own.weights, own.d_log_weight
    line_terms = empty(int(own_stop.max()))
    attends = math.log1p(-lapse) if lapse < 1 else NEVER
    lapses = math.log(lapse) if lapse > 0 else NEVER
    trial, cutoff = 0, cutoffs.usual
    while trial < len(trials):
        row, a, b = trials[trial, ROW], trials[trial, down.modality], trials[trial, across.modality]
        response = trials[trial, SIGN] * ledger.response[row] - centre
        top, bottom, shift = down_first[a], down_stop[a], down_offset[a]
        count = 0
        for table in branches:
            for j in range(across_first[b], across_stop[b], WIDTH):
                needed = cutoff - largest(load(across_weight, across_offset[b] + j))
                first, stop = bottom, top
                for i in range(top, bottom, WIDTH):
                    at = (table * vectors + j // WIDTH) * 4 * rows + i
                    low, high = load(envelopes, at + rows), load(envelopes, at + 2 * rows)
                    gap = response - minimum(maximum(response, low), high)
                    bound = load(envelopes, at) + load(down_weight, shift + i)
                    chosen = lanes_above(bound - gap * gap * load(envelopes, at + 3 * rows), needed)
                    # Arithmetic in place of branches, which the processor could not predict.
                    first = min(first, i + trailing_zeros(chosen) + (chosen == 0) * rows)
                    stop = max(stop, (i + 64 - leading_zeros(chosen)) * (chosen != 0))
                span = np.uint64(count)
                spans[span, 0] = table * fields * cells + first * columns + j
                spans[span, 1], spans[span, 2] = shift + first, shift + stop
                spans[span, 3] = across_offset[b] + j
                count += stop > first

        c, line = trials[trial, own.modality], line_start[trials[trial, 1 - own.modality]]
        along = range(own_first[c], own_stop[c] if line_blobs.size else 0, WIDTH)

        log_scale = 0.0
        if cutoff < -0.5 * LOG_LIMIT:
            peaks = broadcast(NEVER)
            for n in range(count):
                at, weight = spans[n, 0], load(across_weight, spans[n, 3])
                for i in range(spans[n, 1], spans[n, 2]):
                    peaks = maximum(peaks, _log_term(blobs, at, weight + down_weight[i], response))
                    at += columns
            for j in along:
                weight = load(own_weight, own_offset[c] + j)
                peaks = maximum(peaks, _log_term(line_blobs, line + j, weight, response))
            log_scale = max(largest(peaks) + attends, ledger.log_guess[row] + lapses)
        faint = 2 * math.exp(min(cutoff - log_scale, LOG_LIMIT))
        sums, faded, visit = broadcast(0.0), broadcast(0.0), 0
        for n in range(count):
            at, weight = spans[n, 0], load(across_weight, spans[n, 3]) - log_scale
            for i in range(spans[n, 1], spans[n, 2]):
                log_term = _log_term(blobs, at, weight + down_weight[np.uint64(i)], response)
                whole = exp(minimum(log_term, LOG_LIMIT))
                doubled = whole + whole
                term = minimum(whole, maximum(doubled - faint, 0.0))
                d_log = where_above(whole, faint, whole, where_above(doubled, faint, doubled, 0.0))
                if gated:
                    error = response - load(blobs, at + MEAN * cells)
                    lean = error * load(blobs, at + GATE_SLOPE * cells)
                    passed, failed, slope = gate(load(blobs, at + GATE * cells) + lean)
                    term, d_log = term * passed, d_log * passed
                    store(d_gates, visit, term * failed * slope)
                store(d_logs, visit, d_log)
                sums, faded = sums + term, faded + (term - d_log)
                at, visit = at + columns, visit + WIDTH

        for j in along:
            weight = load(own_weight, own_offset[c] + j) - log_scale
            term = exp(minimum(_log_term(line_blobs, line + j, weight, response), LOG_LIMIT))
            store(line_terms, j, term)
            sums += term

        drift = _SLIDE * total(faded) if cutoffs.least < cutoff < cutoffs.usual else 0.0
        share = settle(ledger, row, lapse, total(sums), log_scale, drift)
        shortfall = cutoffs.unlikely - ledger.log_likelihood[row]
        if shortfall > 1e-9 and cutoff == cutoffs.usual > cutoffs.least:
            cutoff = max(cutoffs.least, cutoffs.usual - _SLIDE * shortfall)
            continue
        trial, cutoff, visit = trial + 1, cutoffs.usual, 0
        for n in range(count if share else 0):
            at, d_weight = spans[n, 0], broadcast(0.0)
            for i in range(spans[n, 1], spans[n, 2]):
                d_term = share * load(d_logs, visit)
                error = _log_term_pullback(blobs, at, response, d_term, d_blobs)
                if gated:
                    d_gate = share * load(d_gates, visit)
                    d_mean = 0.0 - d_gate * load(blobs, at + GATE_SLOPE * cells)
                    add_to(d_blobs, at + MEAN * cells, d_mean)
                    add_to(d_blobs, at + GATE * cells, d_gate)
                    add_to(d_blobs, at + GATE_SLOPE * cells, d_gate * error)
                d_down[np.uint64(i)] += total(d_term)
                at, visit, d_weight = at + columns, visit + WIDTH, d_weight + d_term
            add_to(d_across, spans[n, 3], d_weight)
        for j in along:
            d_term = share * load(line_terms, j)
            _log_term_pullback(line_blobs, line + j, response, d_term, d_line_blobs)
            add_to(d_own, own_offset[c] + j, d_term)


@kernel
def centre_pullback(d_blobs: Floats) -> float:
    """Moving the observer's centre moves every blob's mean along with it."""
    tables, fields, cells = d_blobs.shape
    d_centre = broadcast(0.0)
    for table in range(tables):
        for at in range(0, cells, WIDTH):
            d_centre += load(d_blobs, (table * fields + MEAN) * cells + at)
    return float(total(d_centre))


@inlined
def chosen_option(ledger: Ledger, trials: Integers, trial: int, sided: bool) -> float:
    """Mirroring a trial swaps left and right."""
    response = ledger.response[trials[trial, ROW]]
    return float(1 - response if sided and trials[trial, SIGN] < 0 else response)


@kernel
def choice_reports(
    chances: Floats,
    columns: int,
    down: Weighted,
    across: Weighted,
    trials: Integers,
    ledger: Ledger,
    lapse: float,
    sided: bool,
    d_chances: Floats,
) -> None:
    """Probabilities of discrete responses; `chances[k]` is that of response k at each cell.

    Neighbouring trials with the same stimulus across the table share the sum in that direction.
    """
    options, cells = chances.shape
    down_weight, down_offset, down_first, down_stop = down.weights
    across_weight, across_offset, across_first, across_stop = across.weights
    d_down, d_across = down.d_log_weight, across.d_log_weight
    rows = cells // columns
    along, margin, d_margin = np.empty(columns), np.empty(rows), np.empty(rows)
    terms = np.empty(rows)
    start = 0
    while start < len(trials):
        b, stop = trials[start, across.modality], start + 1
        while stop < len(trials) and trials[stop, across.modality] == b:
            stop += 1
        for j in range(across_first[b], across_stop[b], WIDTH):
            store(along, j, exp(load(across_weight, across_offset[b] + j)))
        for option in range(options):
            low, high = rows, 0
            for trial in range(start, stop):
                if chosen_option(ledger, trials, trial, sided) == option:
                    a = trials[trial, down.modality]
                    low, high = min(low, down_first[a]), max(high, down_stop[a])
            for i in range(low, high):
                sums, at = broadcast(0.0), option * cells + i * columns
                for j in range(across_first[b], across_stop[b], WIDTH):
                    sums += load(chances, at + j) * load(along, j)
                margin[i], d_margin[i] = total(sums), 0.0
            for trial in range(start, stop):
                row, a = trials[trial, ROW], trials[trial, down.modality]
                if chosen_option(ledger, trials, trial, sided) != option:
                    continue
                sums = broadcast(0.0)
                for i in range(down_first[a], down_stop[a], WIDTH):
                    store(terms, i, exp(load(down_weight, down_offset[a] + i)))
                    sums += load(terms, i) * load(margin, i)
                share = settle(ledger, row, lapse, total(sums), 0.0, 0.0)
                for i in range(down_first[a], down_stop[a] if share else 0, WIDTH):
                    add_to(d_margin, i, share * load(terms, i))
                    add_to(d_down, down_offset[a] + i, share * load(terms, i) * load(margin, i))
            for i in range(low, high if len(ledger.cotangent) else 0):
                at = option * cells + i * columns
                for j in range(across_first[b], across_stop[b], WIDTH):
                    d_chance = d_margin[i] * load(along, j)
                    add_to(d_chances, at + j, d_chance)
                    add_to(d_across, across_offset[b] + j, d_chance * load(chances, at + j))
        start = stop

"""Densities of continuous responses: the stimuli's weights summed against blobs.

This step ends the forward pass and begins the backward one. A trial's adjoint is known as soon
as its likelihood is, so it is spread back over the same blobs while they are still in cache.
Each stage is a short loop over one list, because the processor overlaps those best.
"""

import math
from typing import NamedTuple

import numpy as np

from hbci.kernels.blobs import GATE, GATE_SLOPE, GATED_ROWS, MEAN, PRECISION
from hbci.kernels.compilation import inlined, kernel
from hbci.kernels.envelopes import Lines, Sheets, list_reached, reached
from hbci.kernels.lanes import (
    LOG_LIMIT,
    NEVER,
    WIDTH,
    Floats,
    Integers,
    Lanes,
    add_to,
    bounded_exp,
    broadcast,
    empty,
    largest,
    load,
    maximum,
    minimum,
    store,
    total,
    where_above,
)
from hbci.kernels.layout import ROW
from hbci.kernels.ledger import Ledger, located, pull_back, settle
from hbci.kernels.measurements import Axis
from hbci.kernels.thresholds import new_gates, pass_gates
from hbci.kernels.tiles import (
    add_to_columns,
    add_to_rows,
    corner,
    load_columns,
    load_rows,
    tile_peaks,
)

# How far the cutoff falls for each unit that a trial's log-likelihood falls short.
_SLIDE = 1.5


class Cutoffs(NamedTuple):
    """Log densities below which terms are left out.

    A trial whose density proves under `unlikely` is scored again, with a cutoff that slides down
    to `least`.
    """

    usual: float
    unlikely: float
    least: float


@inlined
def _log_term(blobs: Floats, at: int, step: int, log_weight: Lanes, response: float) -> Lanes:
    """`step` leads from one field of the blobs to the next."""
    error = response - load(blobs, at + MEAN * step)
    return log_weight + load(blobs, at) - 0.5 * error * error * load(blobs, at + PRECISION * step)


@inlined
def _tally(tallies: Floats, at: int, step: int, response: float, d_term: Lanes) -> None:
    add_to(tallies, at, d_term)
    add_to(tallies, at + MEAN * step, d_term * response)
    add_to(tallies, at + PRECISION * step, d_term * (response * response))


@inlined
def _faded(whole: Lanes, faint: float) -> Lanes:
    """Terms fade in from `faint`, so that the sum has no steps.

    They overshoot up to four times `faint`. A Gaussian ridge has equally many cells at each depth,
    and then this makes up exactly for the terms that are left out.
    """
    return minimum(maximum(whole, 4 * faint), maximum(4.0 * whole - 4 * faint, 0.0))


@inlined
def _faded_slope(whole: Lanes, faint: float) -> Lanes:
    """With respect to the log of `whole`."""
    rising = where_above(whole, faint, where_above(2 * faint, whole, 4.0, 0.0), 0.0)
    return whole * where_above(whole, 4 * faint, 1.0, rising)


@inlined
def _passed(value: Lanes, passing: Floats, at: int) -> Lanes:
    return value * load(passing, at) if len(passing) else value


@inlined
def _sum(terms: Floats, count: int, faint: float, passing: Floats) -> float:
    """Two loops, because with a branch inside one its sum would be kept in memory."""
    sums = broadcast(0.0)
    for at in range(0, 0 if len(passing) else count * WIDTH, WIDTH):
        sums += _faded(load(terms, at), faint)
    for at in range(0, count * WIDTH if len(passing) else 0, WIDTH):
        sums += _faded(load(terms, at), faint) * load(passing, at)
    return float(total(sums))


@kernel
def _rescale(terms: Floats, size: int, attends: float, guessed: float) -> float:
    """Take the log of the likelihood's largest part out of the log terms, and return it."""
    peaks = broadcast(NEVER)
    for at in range(0, size, WIDTH):
        peaks = maximum(peaks, load(terms, at))
    log_scale = max(largest(peaks) + attends, guessed)
    for at in range(0, size, WIDTH):
        store(terms, at, minimum(load(terms, at) - log_scale, LOG_LIMIT))
    return float(log_scale)


@kernel
def location_reports(
    sheets: Sheets,
    branches: Integers,
    lines: Lines,
    own: Axis,
    down: Axis,
    across: Axis,
    trials: Integers,
    ledger: Ledger,
    lapse: float,
    centre: float,
    cutoffs: Cutoffs,
) -> None:
    """Score `trials` on the sum of `lines` and the tables of `sheets` in `branches`.

    Only vectors of blobs that may hold a log term above the cutoff are visited. Under a deep
    cutoff the sum is scaled, so it cannot underflow. The blobs' adjoints are left as the tallies
    that `adjoints_from_tallies` reads.
    """
    blobs, d_blobs, tile_envelopes, blocks, corners, columns = sheets
    line_blobs, d_line_blobs, line_envelopes, (line_offset, line_first, line_stop, _) = lines
    down_offset, down_first, down_stop, _ = down.windows
    across_offset, across_first, across_stop, _ = across.windows
    own_offset, own_first, own_stop, _ = own.windows
    _, down_weight, _, down_peak, d_down, _ = down
    _, across_weight, _, across_peak, d_across, _ = across
    _, own_weight, _, own_peak, d_own, _ = own
    cells, gated = blobs.shape[2], blobs.shape[1] == GATED_ROWS
    step, length = blobs.shape[1] * WIDTH, line_blobs.shape[2]
    most = len(branches) * cells + int(own_stop.max()) + WIDTH**2
    listed, found = np.empty(most // WIDTH, np.int32), np.empty(most // WIDTH, np.int64)
    terms, gates = empty(most), new_gates(most // WIDTH * gated)
    passing, ajar, gate_slope, _ = gates
    attends = math.log1p(-lapse) if lapse < 1 else NEVER
    lapses = math.log(lapse) if lapse > 0 else NEVER
    trial, cutoff, usual_faint = 0, cutoffs.usual, math.exp(cutoffs.usual)
    d_first_pass, unlikeliness = 0.0, 1 / cutoffs.unlikely
    while trial < len(trials):
        row, a, b = trials[trial, ROW], trials[trial, down.modality], trials[trial, across.modality]
        response = located(ledger, trials, trial, centre)

        # The blocks in reach, then their tiles. Shifts of 3 and 6 count in vectors and blocks.
        downward, sideways, tests = down_offset[a], across_offset[b], 0
        for branch in range(len(branches)):
            table = branches[branch]
            for j in range(across_first[b], across_stop[b], WIDTH**2):
                peaks, left = load(across_peak, (sideways + j) >> 3), (across_stop[b] - j) >> 3
                for i in range(down_first[a], down_stop[a], WIDTH):
                    at = ((table * cells + i * columns) >> 6) + (j >> 3)
                    needed = cutoff - down_peak[np.uint64((downward + i) >> 3)]
                    found[np.uint64(tests)] = reached(blocks, at, left, peaks, response, needed)
                    tests += 1
        tests = list_reached(found, tests, listed, 0)
        for n in range(tests):
            at = WIDTH * listed[n]
            i, j = corner(corners, at)
            peaks = tile_peaks(load(down_weight, downward + i), load(across_weight, sideways + j))
            found[n] = reached(tile_envelopes, at, WIDTH, peaks, response, cutoff)
        tiles = list_reached(found, tests, listed, 0)
        for n in range(tiles):
            tile, (i, j) = listed[n], corner(corners, listed[n])
            weight = load_rows(down_weight, downward + i)
            weight += load_columns(across_weight, sideways + j)
            store(terms, n * WIDTH, _log_term(blobs, tile * step, WIDTH, weight, response))

        # The vectors of the line follow them in the same lists.
        c, tests, along = trials[trial, own.modality], 0, 0
        if len(line_offset):
            line = trials[trial, 1 - own.modality]
            along, stop = own_offset[c] - line_offset[line], min(own_stop[c], line_stop[line])
            for i in range(max(own_first[c], line_first[line]), stop, WIDTH**2):
                at, peaks = (line_offset[line] + i) >> 3, load(own_peak, (own_offset[c] + i) >> 3)
                found[tests] = reached(line_envelopes, at, (stop - i) >> 3, peaks, response, cutoff)
                tests += 1
        count = list_reached(found, tests, listed, tiles)
        for n in range(tiles, count):
            at = WIDTH * listed[np.uint64(n)]
            weight = load(own_weight, along + at)
            store(terms, n * WIDTH, _log_term(line_blobs, at, length, weight, response))

        # From log terms to their sum.
        log_scale, floor, faint = 0.0, cutoff, usual_faint
        if cutoff < -0.5 * LOG_LIMIT:
            log_scale = _rescale(terms, count * WIDTH, attends, ledger.log_guess[row] + lapses)
        if cutoff != cutoffs.usual:
            floor = min(max(cutoff - log_scale, -LOG_LIMIT), LOG_LIMIT)
            faint = math.exp(floor)
        closing = pass_gates(gates, blobs, listed, count * gated, response, found)
        for at in range(0, count * WIDTH, WIDTH):
            store(terms, at, bounded_exp(maximum(load(terms, at), floor - 1)))
        attentive = _sum(terms, count, faint, passing)

        if d_first_pass:
            share, d_first_pass = pull_back(ledger, row, lapse, attentive, 0.0, d_first_pass), 0.0
        else:
            share = settle(ledger, row, lapse, attentive, log_scale)
            ratio = ledger.likelihood[row] * unlikeliness
            if ratio < 1 - 1e-9 and cutoff == cutoffs.usual > cutoffs.least:
                cutoff = max(cutoffs.least, cutoff + _SLIDE * np.log(ratio))
                continue
        if share and cutoffs.least < cutoff < cutoffs.usual:
            # The first pass set this cutoff, so it has an adjoint too, and is run again for that.
            slopes = broadcast(0.0)
            for at in range(0, count * WIDTH, WIDTH):
                slopes += _passed(_faded_slope(load(terms, at), faint), passing, at)
            d_first_pass = _SLIDE * share * (attentive - total(slopes))
        trial, cutoff = trial + (d_first_pass == 0), cutoffs.usual
        if not share:
            continue

        for k in range(closing):
            at, whole = listed[np.uint32(ajar[k])] * step, load(terms, ajar[k] * WIDTH)
            d_gate = share * load(gate_slope, k * WIDTH) * _faded(whole, faint)
            add_to(d_blobs, at + GATE * WIDTH, d_gate)
            add_to(d_blobs, at + GATE_SLOPE * WIDTH, d_gate * response)
        for n in range(tiles):
            tile, (i, j) = listed[n], corner(corners, listed[n])
            slope = _faded_slope(load(terms, n * WIDTH), faint)
            d_term = share * _passed(slope, passing, n * WIDTH)
            _tally(d_blobs, tile * step, WIDTH, response, d_term)
            add_to_rows(d_down, downward + i, d_term)
            add_to_columns(d_across, sideways + j, d_term)
        for n in range(tiles, count):
            at = WIDTH * listed[np.uint64(n)]
            d_term = share * _faded_slope(load(terms, n * WIDTH), faint)
            _tally(d_line_blobs, at, length, response, d_term)
            add_to(d_own, along + at, d_term)

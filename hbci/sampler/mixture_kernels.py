"""Compiled steps on Gaussian mixtures. Components run along the last axis, eight at a time."""

import math

import numpy as np

from hbci.kernels.compilation import entry_point, inlined, kernel
from hbci.kernels.lanes import (
    NEVER,
    WIDTH,
    Floats,
    Integers,
    broadcast,
    exp,
    largest,
    load,
    log,
    maximum,
    sqrt,
    store,
    total,
)

# How much of the whitened position a move keeps: from a fresh draw to a small step.
_MEMORIES = (0.0, 0.0, 0.5, 0.7, 0.85, 0.93, 0.97, 0.995)
_REDRAW_SHARE, _RIDGE_SHARE = 0.15, 0.2
UNIFORMS = 5


@entry_point
def condition(
    precision: Floats, shift: Floats, constant: Floats, mean: Floats, tau: Floats, free: int
) -> tuple[Floats, Floats, Floats, Floats]:
    """Multiply exp(constant + shift·w - w·precision·w/2) by N(mean, tau²), for each participant.

    Coordinates from `free` on are held at `mean`. Returns each component's Cholesky factor of
    the precision, centre, log weight and log determinant of that factor.
    """
    people, size, count = shift.shape
    root, centre = np.zeros((people, free, free, count)), np.empty((people, free, count))
    log_weight, log_root = np.empty((people, count)), np.empty((people, count))
    for i in range(people):
        factor, middle, given = root[i], centre[i], precision[i]
        for k in range(0, count, WIDTH):
            mass, determinant = load(constant, i * count + k), broadcast(0.0)
            for a in range(size):
                pull = load(shift, (i * size + a) * count + k)
                for b in range(free, size):
                    held = load(given, (a * size + b) * count + k) * mean[i, b]
                    pull -= held if a < free else 0.5 * held
                if a >= free:
                    mass += pull * mean[i, a]
                    continue
                pull += mean[i, a] / tau[a] ** 2
                for b in range(a + 1):
                    entry = load(given, (a * size + b) * count + k) + (a == b) / tau[a] ** 2
                    for c in range(b):
                        left = load(factor, (a * free + c) * count + k)
                        entry -= left * load(factor, (b * free + c) * count + k)
                    if b < a:
                        entry /= load(factor, (b * free + b) * count + k)
                        pull -= entry * load(middle, b * count + k)
                    else:
                        entry = sqrt(maximum(entry, 1e-12))
                        pull /= entry
                        determinant += log(entry)
                    store(factor, (a * free + b) * count + k, entry)
                store(middle, a * count + k, pull)
                mass += 0.5 * pull * pull
            for a in range(free - 1, -1, -1):
                value = load(middle, a * count + k)
                for b in range(a + 1, free):
                    value -= load(factor, (b * free + a) * count + k) * load(middle, b * count + k)
                store(middle, a * count + k, value / load(factor, (a * free + a) * count + k))
            store(log_weight, i * count + k, mass - determinant)
            store(log_root, i * count + k, determinant)
    return root, centre, log_weight, log_root


@kernel
def _log_density(
    root: Floats, centre: Floats, lead: Floats, i: int, w: Floats, n: int, white: Floats
) -> float:
    """Participant i's log mixture density at row n of `w`.

    Fills `white` with each component's whitened position, then a row of their shares.
    """
    _, free, count = centre.shape
    peaks = broadcast(NEVER)
    for k in range(0, count, WIDTH):
        for a in range(free):
            store(white, a * count + k, w[n, a] - load(centre, (i * free + a) * count + k))
        value = load(lead, i * count + k)
        for b in range(free):
            entry = broadcast(0.0)
            for a in range(b, free):
                at = ((i * free + a) * free + b) * count + k
                entry += load(root, at) * load(white, a * count + k)
            store(white, b * count + k, entry)
            value -= 0.5 * entry * entry
        store(white, free * count + k, value)
        peaks = maximum(peaks, value)
    peak, mass = largest(peaks), broadcast(0.0)
    for k in range(free * count, (free + 1) * count, WIDTH):
        store(white, k, exp(load(white, k) - peak))
        mass += load(white, k)
    for k in range(free * count, (free + 1) * count, WIDTH):
        store(white, k, load(white, k) / total(mass))
    return float(peak + math.log(total(mass)))


@inlined
def _pick(shares: Floats, row: int, uniform: float) -> int:
    for k in range(shares.shape[1] - 1):
        uniform -= shares[row, k]
        if uniform < 0:
            return k
    return int(shares.shape[1] - 1)


@inlined
def _population_ratio(
    w: Floats, moved: Floats, n: int, mean: Floats, i: int, tau: Floats, free: int
) -> float:
    log_ratio = 0.0
    for a in range(free):
        before, after = w[n, a] - mean[i, a], moved[n, a] - mean[i, a]
        log_ratio += 0.5 * (before * before - after * after) / (tau[a] * tau[a])
    return log_ratio


@entry_point
def propose(
    root: Floats,
    centre: Floats,
    weight: Floats,
    lead: Floats,
    mean: Floats,
    tau: Floats,
    who: Integers,
    w: Floats,
    normal: Floats,
    uniform: Floats,
) -> tuple[Floats, Floats]:
    """A proposal for each row of `w`, and its log acceptance ratio apart from the likelihood.

    Most moves keep the mixture invariant: they take the position as one component sees it, refresh
    part of it, and put it down in the same or another component. The rest reach what the mixture
    lacks: they redraw one coordinate from the population, or trade two neighbours off so as to
    keep their product.
    """
    _, free, count = centre.shape
    moved, ratio, white = w.copy(), np.zeros(len(w)), np.empty((free + 1, count))
    for n in range(len(w)):
        i, memory = who[n], _MEMORIES[int(uniform[n, 1] * len(_MEMORIES))]
        fresh = math.sqrt(1 - memory * memory)
        if uniform[n, 0] < _REDRAW_SHARE:
            a = int(uniform[n, 2] * free)
            moved[n, a] = (
                mean[i, a] + memory * (w[n, a] - mean[i, a]) + fresh * tau[a] * normal[n, 0]
            )
            continue
        if uniform[n, 0] < _REDRAW_SHARE + _RIDGE_SHARE and free > 1:
            a, slant = int(uniform[n, 2] * (free - 1)), 0.8 + 0.8 * uniform[n, 3]
            step = 2 * normal[n, 0] / math.hypot(1 / tau[a], 0.6 / tau[a + 1]) * uniform[n, 4]
            moved[n, a] += step
            rise = math.log((1 + math.exp(-w[n, a])) / (1 + math.exp(-moved[n, a])))
            moved[n, a + 1] -= slant * rise
            ratio[n] = _population_ratio(w, moved, n, mean, i, tau, free)
            continue
        log_ratio = _log_density(root, centre, lead, i, w, n, white)
        source = _pick(white, free, uniform[n, 2])
        target = _pick(weight, i, uniform[n, 3]) if uniform[n, 4] > 0.8 * memory else source
        for b in range(free - 1, -1, -1):
            value = memory * white[b, source] + fresh * normal[n, b]
            for a in range(b + 1, free):
                value -= root[i, a, b, target] * moved[n, a]
            moved[n, b] = value / root[i, b, b, target]
        for a in range(free):
            moved[n, a] += centre[i, a, target]
        log_ratio += _population_ratio(w, moved, n, mean, i, tau, free)
        ratio[n] = log_ratio - _log_density(root, centre, lead, i, moved, n, white)
    return moved, ratio

"""Compiled steps on Gaussian mixtures. Components run along the last axis, eight at a time."""

import math

import numpy as np

from hbci.kernels.compilation import entry_point, inlined
from hbci.kernels.lanes import (
    NEVER,
    WIDTH,
    Floats,
    Integers,
    broadcast,
    empty,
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


@inlined
def _place(free: int, count: int, i: int, k: int, row: int, column: int) -> int:
    """Of an entry of component k's triangular factor for participant i.

    Columns follow each other in the order that a density reads them. The factors are too many for
    the nearer caches, and a scattered order takes far longer to fetch.
    """
    before = (i * count + k) // WIDTH * (free * (free + 1) // 2)
    return (before + column * (2 * free - column - 1) // 2 + row) * WIDTH + k % WIDTH


@entry_point
def condition(
    precision: Floats, shift: Floats, constant: Floats, mean: Floats, tau: Floats, free: int
) -> tuple[Floats, Floats, Floats, Floats]:
    """Multiply exp(constant + shift·w - w·precision·w/2) by N(mean, tau²), for each participant.

    Coordinates from `free` on are held at `mean`. Returns each component's Cholesky factor of
    the precision, centre, log weight and log determinant of that factor.
    """
    people, size, count = shift.shape
    root, centre = empty(people * count * free * (free + 1) // 2), np.empty((people, free, count))
    log_weight, log_root = np.empty((people, count)), np.empty((people, count))
    for i in range(people):
        middle, given = centre[i], precision[i]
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
                        left = load(root, _place(free, count, i, k, a, c))
                        entry -= left * load(root, _place(free, count, i, k, b, c))
                    if b < a:
                        entry /= load(root, _place(free, count, i, k, b, b))
                        pull -= entry * load(middle, b * count + k)
                    else:
                        entry = sqrt(maximum(entry, 1e-12))
                        pull /= entry
                        determinant += log(entry)
                    store(root, _place(free, count, i, k, a, b), entry)
                store(middle, a * count + k, pull)
                mass += 0.5 * pull * pull
            for a in range(free - 1, -1, -1):
                value = load(middle, a * count + k)
                for b in range(a + 1, free):
                    entry = load(root, _place(free, count, i, k, b, a))
                    value -= entry * load(middle, b * count + k)
                store(middle, a * count + k, value / load(root, _place(free, count, i, k, a, a)))
            store(log_weight, i * count + k, mass - determinant)
            store(log_root, i * count + k, determinant)
    return root, centre, log_weight, log_root


@inlined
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
            entry, column = broadcast(0.0), _place(free, count, i, k, 0, b)
            for a in range(b, free):
                entry += load(root, column + a * WIDTH) * load(white, a * count + k)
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
def _put_down(root: Floats, centre: Floats, i: int, k: int, w: Floats, n: int) -> None:
    """Turn row n of `w` from a whitened position into that place in participant i's component k."""
    _, free, count = centre.shape
    for b in range(free - 1, -1, -1):
        value = w[n, b]
        for a in range(b + 1, free):
            value -= root[_place(free, count, i, k, a, b)] * w[n, a]
        w[n, b] = value / root[_place(free, count, i, k, b, b)]
    for a in range(free):
        w[n, a] += centre[i, a, k]


@entry_point
def drawn(root: Floats, centre: Floats, components: Integers, normal: Floats) -> Floats:
    """A point from each of the first participant's `components`, given rows of normal numbers."""
    points = normal.copy()
    for n in range(len(points)):
        _put_down(root, centre, 0, components[n], points, n)
    return points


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
    moved, ratio, white = w.copy(), np.zeros(len(w)), empty((free + 1) * count).reshape(-1, count)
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
        for b in range(free):
            moved[n, b] = memory * white[b, source] + fresh * normal[n, b]
        _put_down(root, centre, i, target, moved, n)
        log_ratio += _population_ratio(w, moved, n, mean, i, tau, free)
        ratio[n] = log_ratio - _log_density(root, centre, lead, i, moved, n, white)
    return moved, ratio

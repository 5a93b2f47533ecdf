"""Compiled steps from latent vectors to parameters, to features, and to the surrogate's value."""

import math

import numpy as np

from hbci.kernels.compilation import entry_point
from hbci.kernels.lanes import (
    NEVER,
    WIDTH,
    Floats,
    Integers,
    add_to,
    broadcast,
    exp,
    largest,
    load,
    log,
    maximum,
    padded,
    store,
    total,
)

_EASING = 0.25


@entry_point
def link_values(w: Floats, who: Integers, loading: Floats, owner: Integers, count: int) -> Floats:
    """One row for each row of `w` and each condition; `loading` is (participant, condition, ·)."""
    conditions = loading.shape[1]
    link = np.zeros((len(w) * conditions, count))
    for n in range(len(w)):
        for unit in range(conditions):
            for c in range(len(owner)):
                link[n * conditions + unit, owner[c]] += loading[who[n], unit, c] * w[n, c]
    return link


@entry_point
def thetas(
    link: Floats, lower: Floats, upper: Floats, defaults: Floats, columns: Integers
) -> Floats:
    theta = np.empty((len(link), len(defaults)))
    for n in range(len(link)):
        for column in range(len(defaults)):
            theta[n, column] = defaults[column]
        for p in range(len(columns)):
            theta[n, columns[p]] = lower[p] + (upper[p] - lower[p]) / (1 + math.exp(-link[n, p]))
    return theta


@entry_point
def features(
    theta: Floats,
    visual_sd: Floats,
    auditory_sd: Floats,
    log_prior: Floats,
    windows: Floats,
    columns: Integers,
    affine: Floats,
    scatters: Integers,
    scale: float,
) -> Floats:
    """Logs of both senses' SDs, the prior's mass in each window, and affine maps of `columns`.

    Window 0 covers everything, and the other windows are taken relative to it. Last come eight
    response variances, to the power -1/3, in which a normal sample's likelihood has no skew. Each
    row of `scatters` has the index of a sensory SD, then the columns of its factor and of the
    motor SD.
    """
    nodes, count = windows.shape
    sds = visual_sd.shape[1]
    start = 2 * sds + count
    size = padded(start + len(columns))
    out, density = np.ones((len(theta), size + WIDTH)), np.empty(nodes)
    for n in range(len(theta)):
        row = n * (size + WIDTH)
        for k in range(0, sds, WIDTH):
            store(out, row + k, load(visual_sd, n * sds + k))
            store(out, row + sds + k, load(auditory_sd, n * sds + k))
        peaks = broadcast(NEVER)
        for k in range(0, nodes, WIDTH):
            peaks = maximum(peaks, load(log_prior, n * nodes + k))
        for k in range(0, nodes, WIDTH):
            store(density, k, exp(maximum(load(log_prior, n * nodes + k) - largest(peaks), -300.0)))
        for k in range(0, count, WIDTH):
            mass = broadcast(0.0)
            for node in range(nodes):
                mass += density[node] * load(windows, node * count + k)
            store(out, row + 2 * sds + k, mass)
        whole = out[n, 2 * sds]
        for k in range(row + 2 * sds, row + start, WIDTH):
            store(out, k, load(out, k) / whole)
        for k in range(len(columns)):
            out[n, start + k] = affine[0, k] + affine[1, k] * theta[n, columns[k]]
        for k in range(WIDTH):
            sd = out[n, scatters[k, 0]] * theta[n, scatters[k, 1]]
            out[n, size + k] = (sd * sd + theta[n, scatters[k, 2]] ** 2) / scale**2
        for k in range(row, row + size + WIDTH, WIDTH):
            store(out, k, log(maximum(load(out, k), 1e-300)))
        store(out, row + size, 2.0 * exp(load(out, row + size) * (-1 / 3)))
    return out


@entry_point
def quadratics(
    feature: Floats, who: Integers, whiten: Floats, terms: Floats, limits: Floats
) -> Floats:
    """The sum over conditions of each one's quadratic; see `Quadratic` for the tables."""
    _, conditions, size, _ = whiten.shape
    values, y = np.zeros(len(who)), np.empty(size)
    for n in range(len(who)):
        for unit in range(conditions):
            table, row = who[n] * conditions + unit, n * conditions + unit
            for k in range(0, size, WIDTH):
                store(y, k, 0.0)
            for f in range(size):
                centred = feature[row, f] - terms[who[n], unit, 0, f]
                for k in range(0, size, WIDTH):
                    add_to(y, k, centred * load(whiten, (table * size + f) * size + k))
            value = squares = broadcast(0.0)
            for k in range(0, size, WIDTH):
                at = (table * 3 + 1) * size + k
                value += load(y, k) * (load(terms, at) + 0.5 * load(terms, at + size) * load(y, k))
                squares += load(y, k) * load(y, k)
            i = who[n]
            beyond = max(0.0, math.sqrt(total(squares)) - limits[i, unit, 2])
            height = min(limits[i, unit, 0] + total(value), limits[i, unit, 1])
            values[n] += height + _EASING * max(0.0, limits[i, unit, 3] - height) - beyond
    return values

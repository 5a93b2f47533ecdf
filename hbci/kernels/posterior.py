"""The observer's inference from one measurement, at every node of its grid."""

from typing import NamedTuple

import numpy as np

from hbci.kernels.compilation import inlined, kernel
from hbci.kernels.lanes import (
    NEVER,
    WIDTH,
    Floats,
    Lanes,
    add_to,
    bounded_exp,
    broadcast,
    empty,
    largest,
    load,
    log,
    maximum,
    store,
    total,
    where_above,
)
from hbci.kernels.sources import Sources

# Scaled terms below exp(-FLUSH) become zero, so that the product of two is never subnormal.
FLUSH = 345.0


class Likelihoods(NamedTuple):
    """p(measurement | source) times a weight for each source, up to a constant factor."""

    measurement: Floats
    source: Floats
    inverse_sd: Floats
    lead: Floats  # log weight minus log SD
    scaled: Floats  # (measurement, source); each row peaks at one
    log_scale: Floats


class Posterior(NamedTuple):
    likelihoods: Likelihoods
    sums: Floats  # (moment, measurement)
    log_evidence: Floats
    mean: Floats


@inlined
def log_term(measurement: float, source: Floats, inverse_sd: Floats, lead: Floats, n: int) -> Lanes:
    z = (measurement - load(source, n)) * load(inverse_sd, n)
    return load(lead, n) - 0.5 * z * z


@kernel
def likelihoods(measurement: Floats, source: Floats, sd: Floats, log_weight: Floats) -> Likelihoods:
    count = len(source)
    inverse_sd, lead = np.empty(count), np.empty(count)
    for n in range(0, count, WIDTH):
        store(inverse_sd, n, 1.0 / load(sd, n))
        store(lead, n, load(log_weight, n) - log(load(sd, n)))
    scaled, log_scale = (
        empty(len(measurement) * count).reshape(-1, count),
        np.empty(len(measurement)),
    )
    for i in range(len(measurement)):
        peaks = broadcast(NEVER)
        for n in range(0, count, WIDTH):
            term = log_term(measurement[i], source, inverse_sd, lead, n)
            store(scaled, i * count + n, term)
            peaks = maximum(peaks, term)
        log_scale[i] = largest(peaks)
    for i in range(len(measurement)):
        for n in range(i * count, (i + 1) * count, WIDTH):
            term = load(scaled, n) - log_scale[i]
            store(scaled, n, where_above(term, -FLUSH, bounded_exp(term), 0.0))
    return Likelihoods(measurement, source, inverse_sd, lead, scaled, log_scale)


@kernel
def likelihoods_pullback(
    table: Likelihoods, d_log_term: Floats, d_measurement: Floats, d_sd: Floats
) -> Floats:
    """Returns the adjoint of the log weights."""
    measurement, source, inverse_sd = table.measurement, table.source, table.inverse_sd
    count = len(source)
    d_log_weight, squares = np.zeros(count), np.zeros(count)
    for i in range(len(measurement)):
        pull = broadcast(0.0)
        for n in range(0, count, WIDTH):
            d_term = load(d_log_term, i * count + n)
            z = (measurement[i] - load(source, n)) * load(inverse_sd, n)
            pull += d_term * z * load(inverse_sd, n)
            add_to(squares, n, d_term * z * z)
            add_to(d_log_weight, n, d_term)
        d_measurement[i] -= total(pull)
    for n in range(count):
        d_sd[n] += (squares[n] - d_log_weight[n]) * inverse_sd[n]
    return d_log_weight


@kernel
def posterior(measurement: Floats, sources: Sources, sd: Floats, log_mass: Floats) -> Posterior:
    """Evidence and posterior mean, given the prior's log mass at each source node."""
    table = likelihoods(measurement, sources.location, sd, log_mass)
    scaled, moments = table.scaled, sources.moments
    rows, count = scaled.shape
    sums, log_evidence, mean = np.empty((3, rows)), np.empty(rows), np.empty(rows)
    last = (len(moments) - 1) * count
    for i in range(rows):
        evidence = mass = first_moment = broadcast(0.0)
        for n in range(0, count, WIDTH):
            term = load(scaled, i * count + n)
            evidence += term
            mass += term * load(moments, last - count + n)
            first_moment += term * load(moments, last + n)
        sums[0, i], sums[1, i], sums[2, i] = total(evidence), total(mass), total(first_moment)
    for i in range(0, rows, WIDTH):
        store(log_evidence, i, load(table.log_scale, i) + log(load(sums, i)))
        store(mean, i, load(sums, 2 * rows + i) / load(sums, rows + i))
    return Posterior(table, sums, log_evidence, mean)


@kernel
def posterior_pullback(
    inferred: Posterior, moments: Floats, d_log_evidence: Floats, d_mean: Floats
) -> Floats:
    """The adjoint of the log terms of `inferred.likelihoods`."""
    scaled, sums, mean = inferred.likelihoods.scaled, inferred.sums, inferred.mean
    rows, count = scaled.shape
    d_log_term = empty(rows * count).reshape(rows, count)
    last = (len(moments) - 1) * count
    for i in range(rows):
        d_evidence, d_moment = d_log_evidence[i] / sums[0, i], d_mean[i] / sums[1, i]
        for n in range(0, count, WIDTH):
            centred = load(moments, last + n) - mean[i] * load(moments, last - count + n)
            d_term = d_evidence + d_moment * centred
            store(d_log_term, i * count + n, d_term * load(scaled, i * count + n))
    return d_log_term

"""Each trial's response, and the record of its likelihood with lapses mixed in."""

import math
from typing import NamedTuple

import numpy as np

from hbci.kernels.compilation import inlined, kernel
from hbci.kernels.lanes import (
    LOG_LIMIT,
    NEVER,
    WIDTH,
    Floats,
    Integers,
    exp,
    load,
    log,
    minimum,
    padded,
    store,
    where_above,
    zeros,
)
from hbci.kernels.layout import ROW, SIGN

_LEAST_LIKELIHOOD = 1e-300


class Ledger(NamedTuple):
    """Values by row of the trial table. Exponentials and logs are taken for all rows at once."""

    response: Floats
    log_guess: Floats  # log density of the response on a lapse
    guess: Floats
    cotangent: Floats  # each row's weight in the gradient; empty if none is wanted
    likelihood: Floats  # over exp(log_scale)
    log_scale: Floats
    d_log_guess: Floats
    d_lapse: Floats


@kernel
def new_ledger(response: Floats, log_guess: Floats, cotangent: Floats) -> Ledger:
    count, size = len(response), padded(len(response))
    guess = zeros(size)
    for row in range(count):
        guess[row] = log_guess[row]
    for at in range(0, size, WIDTH):
        store(guess, at, exp(minimum(load(guess, at), LOG_LIMIT)))
    record = zeros(size), zeros(size), np.zeros(count), np.zeros(count)
    return Ledger(response, log_guess, guess, cotangent, *record)


@kernel
def log_likelihoods(ledger: Ledger) -> Floats:
    logs = np.empty(len(ledger.likelihood))
    for at in range(0, len(logs), WIDTH):
        likelihood = load(ledger.likelihood, at)
        scaled = where_above(likelihood, _LEAST_LIKELIHOOD, log(likelihood), NEVER)
        store(logs, at, scaled + load(ledger.log_scale, at))
    return logs[: len(ledger.response)]


@kernel
def least_log_likelihood(ledger: Ledger, trials: Integers) -> float:
    unscaled = least = math.inf
    for row in trials[:, ROW]:
        if ledger.log_scale[row]:
            least = min(least, np.log(ledger.likelihood[row]) + ledger.log_scale[row])
        else:
            unscaled = min(unscaled, ledger.likelihood[row])
    return float(min(least, np.log(unscaled)))


@kernel
def give_up(ledger: Ledger, rows: Integers) -> None:
    for row in rows:
        ledger.log_scale[row] = math.nan


@inlined
def chosen_option(ledger: Ledger, trials: Integers, trial: int, sided: bool) -> float:
    """Mirroring a trial swaps left and right."""
    response = ledger.response[trials[trial, ROW]]
    return float(1 - response if sided and trials[trial, SIGN] < 0 else response)


@inlined
def located(ledger: Ledger, trials: Integers, trial: int, centre: float) -> float:
    """A location report, mirrored as its trial is and counted from the observer's centre."""
    return float(trials[trial, SIGN] * ledger.response[trials[trial, ROW]] - centre)


@inlined
def _mixed(
    ledger: Ledger, row: int, lapse: float, attentive: float, log_scale: float
) -> tuple[float, float]:
    """A trial's likelihood and that of a guess, both over exp(log_scale)."""
    guess = ledger.guess[row]
    if log_scale:
        guess = math.exp(min(ledger.log_guess[row] - log_scale, LOG_LIMIT))
    return (1 - lapse) * attentive + lapse * guess, guess


@inlined
def settle(ledger: Ledger, row: int, lapse: float, attentive: float, log_scale: float) -> float:
    """Record a trial whose likelihood without lapses is `attentive * exp(log_scale)`.

    Returns the adjoint of `attentive`.
    """
    ledger.likelihood[row] = _mixed(ledger, row, lapse, attentive, log_scale)[0]
    ledger.log_scale[row] = log_scale
    if len(ledger.cotangent) == 0:
        return 0.0
    ledger.d_log_guess[row] = ledger.d_lapse[row] = 0.0
    return pull_back(ledger, row, lapse, attentive, log_scale, ledger.cotangent[row])


@inlined
def pull_back(
    ledger: Ledger, row: int, lapse: float, attentive: float, log_scale: float, cotangent: float
) -> float:
    """From the adjoint of a trial's log-likelihood to those of its lapses and of `attentive`."""
    likelihood, guess = _mixed(ledger, row, lapse, attentive, log_scale)
    if likelihood <= _LEAST_LIKELIHOOD:
        return 0.0
    share = cotangent / likelihood
    ledger.d_log_guess[row] += share * lapse * guess
    ledger.d_lapse[row] += max(-1e270, min(share * (guess - attentive), 1e270))
    return share * (1 - lapse)

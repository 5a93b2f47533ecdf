"""Each trial's response, and the record of its likelihood with lapses mixed in."""

import math
from typing import NamedTuple

from hbci.kernels.compilation import inlined
from hbci.kernels.lanes import LOG_LIMIT, NEVER, Floats, Integers
from hbci.kernels.layout import ROW, SIGN


class Ledger(NamedTuple):
    """Values by row of the trial table: three given, three filled in."""

    response: Floats
    log_guess: Floats  # log density of the response on a lapse
    cotangent: Floats  # each row's weight in the gradient; empty if none is wanted
    log_likelihood: Floats
    d_log_guess: Floats
    d_lapse: Floats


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

"""Decisions that compare the measurements themselves with a fixed value."""

import math

import numpy as np

from hbci.kernels.compilation import kernel
from hbci.kernels.lanes import Floats, Integers, empty
from hbci.kernels.layout import BETA, GAIN, LAPSE, LEVEL, P_SAME, ROW, SAME, SIDE, STIMULI, TRIALS
from hbci.kernels.ledger import Ledger, chosen_option, settle
from hbci.kernels.normal import between, height, tail
from hbci.kernels.senses import Tables, noise_factors, shift, shift_pullback


@kernel
def criterion_margin(measured: tuple[Floats, Floats], kappa: float, edge: float) -> Floats:
    """Positive where the two measurements are within `kappa`. Squares keep it smooth."""
    first, second = measured
    margin = empty(len(first) * len(second))
    for i in range(len(first)):
        for j in range(len(second)):
            margin[i * len(second) + j] = (kappa**2 - (first[i] - second[j]) ** 2) / edge**2
    return margin


@kernel
def criterion_margin_pullback(
    measured: tuple[Floats, Floats],
    kappa: float,
    edge: float,
    d_margin: Floats,
    d_measured: tuple[Floats, Floats],
) -> float:
    """Returns the adjoint of `kappa`, and leaves `d_margin` zero."""
    (first, second), (d_first, d_second), d_kappa = measured, d_measured, 0.0
    for i in range(len(first)):
        for j in range(len(second)):
            d_square = 2 * d_margin[i * len(second) + j] / edge**2
            d_kappa += d_square * kappa
            d_first[i] -= d_square * (first[i] - second[j])
            d_second[j] += d_square * (first[i] - second[j])
            d_margin[i * len(second) + j] = 0.0
    return d_kappa


@kernel
def score_thresholds(
    group: Integers,
    points: tuple[Floats, Floats],
    trials: Integers,
    tables: Tables,
    ledger: Ledger,
    d_tables: Tables,
) -> None:
    """The two judgements that have a closed form under any noise and prior.

    One sense alone is "right" if its measurement is, and a fixed criterion says "same" if the
    difference between the two is small. Either way a Gaussian variable falls in an interval.
    """
    scalars, d_scalars, side = tables.scalars, d_tables.scalars, group[SIDE]
    unity, kappa = side < 0, scalars[P_SAME]
    senses = range(2) if unity else range(side, side + 1)
    means, sds, at = np.empty(2), np.empty(2), np.empty(2, np.int64)
    for trial in range(group[TRIALS + SAME], group[TRIALS + SAME + 1]):
        mean = variance = 0.0
        for m in senses:
            alpha, beta = noise_factors(scalars, group, m, unity)
            gain = -scalars[GAIN + m] if unity and m else scalars[GAIN + m]
            at[m] = group[STIMULI + 2 * m] + trials[trial, m]
            means[m] = gain * (points[m][at[m]] + shift(scalars, m))
            sds[m] = gain * alpha * beta * tables.noise[m][at[m]]
            mean, variance = mean + means[m], variance + sds[m] ** 2
        sd, row = math.sqrt(variance), trials[trial, ROW]
        low, high = ((-kappa if unity else 0.0) - mean) / sd, (kappa - mean) / sd if unity else 1e9
        yes = chosen_option(ledger, trials, trial, not unity) == 1
        chance = between(low, high) if yes else tail(-low) + tail(high)
        share = settle(ledger, row, scalars[LAPSE], chance, 0.0) * (1 if yes else -1) / sd
        d_scalars[LAPSE] += ledger.d_lapse[row]
        d_scalars[P_SAME] += share * (height(high) + height(low)) * unity
        d_mean = share * (height(low) - height(high))
        d_sd = share * (low * height(low) - high * height(high))
        for m in senses:
            d_log_sd, gain = d_sd * sds[m] ** 2 / sd, scalars[GAIN + m]
            d_tables.noise[m][at[m]] += d_log_sd / tables.noise[m][at[m]]
            d_scalars[group[LEVEL + m]] += d_log_sd / scalars[group[LEVEL + m]]
            d_scalars[BETA + m] += d_log_sd / scalars[BETA + m] * unity
            d_scalars[GAIN + m] += (d_log_sd + d_mean * means[m]) / gain
            shift_pullback(d_mean * (-gain if unity and m else gain), d_scalars, m)

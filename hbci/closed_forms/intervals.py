"""Comparisons between the intervals of a trial (Prsa et al. 2012).

Rows have each sense's difference between intervals, whether it is present, and then the response.
"""

import math

import numpy as np

from hbci.closed_forms.duals import (
    SIZE,
    constant,
    exp,
    get,
    log,
    put,
    sqrt,
    variables,
    with_lapses,
)
from hbci.closed_forms.normal import below
from hbci.kernels.compilation import entry_point
from hbci.kernels.lanes import Floats, Integers

_ROOTS, _WEIGHTS = np.polynomial.legendre.leggauss(16)
_SHARES = (_ROOTS + 1) / 2
# An oddity error has probability sum(weight * exp(-rate * d²)), where d is the length of the odd
# interval's contrast with the other two, in SDs. In one dimension that is Owen's T function. In
# two, errors are a Poisson mixture of F ratios at each angle between the two contrasts.
_COSINES = np.cos(_SHARES * math.pi / 2) / math.sqrt(3)
_SQUARES = (_COSINES + np.sqrt(1 + _COSINES**2)) ** 2
_ERROR_WEIGHTS = np.array([_WEIGHTS / 3, _WEIGHTS / 2 * _SQUARES / (1 + _SQUARES)])
_ERROR_RATES = np.array([1 / (8 * np.cos(_SHARES * math.pi / 3) ** 2), 0.5 / (1 + _SQUARES)])


@entry_point
def discrimination(values: Floats, starts: Integers, rows: Floats, constants: Floats) -> Floats:
    """Values: each sense's noise and the lapse, then any free bisensory noise and weight.

    Differences are the second interval minus the first, and the response is 1 or 2.
    """
    out = np.empty((len(rows), SIZE))
    for group in range(len(values)):
        p = variables(values[group])
        first, second = get(p, 0) * get(p, 0), get(p, 1) * get(p, 1)
        weight = second / (first + second)
        both, weight = (get(p, 3), get(p, 4)) if len(p) > 3 else (sqrt(weight * first), weight)
        for n in range(starts[group], starts[group + 1]):
            z = (weight * rows[n, 0] + (1 - weight) * rows[n, 1]) / both
            if not (rows[n, 2] and rows[n, 3]):
                z = (rows[n, 0] + rows[n, 1]) / get(p, 0 if rows[n, 2] else 1)
            chance = below(z * ((2 * rows[n, 4] - 3) / math.sqrt(2)))
            put(out, n, with_lapses(log(chance), get(p, 2), constant(0.5)))
    return out


@entry_point
def oddity(values: Floats, starts: Integers, rows: Floats, constants: Floats) -> Floats:
    """Values: each sense's noise and the lapse. The constant is 1 under mandatory fusion.

    Differences are the odd interval minus the others. Rows end with its number and the response.
    """
    out = np.empty((len(rows), SIZE))
    for group in range(len(values)):
        p = variables(values[group])
        for n in range(starts[group], starts[group + 1]):
            precision = evidence = squares = constant(0.0)
            for m in range(2):
                own = rows[n, 2 + m] / (get(p, m) * get(p, m))
                precision, evidence = precision + own, evidence + own * rows[n, m]
                squares += own * rows[n, m] ** 2
            kept = int(rows[n, 2] * rows[n, 3] * (1 - constants[0]))
            squares = (squares if kept else evidence * evidence / precision) * (2 / 3)
            error = constant(0.0)
            for k in range(len(_WEIGHTS)):
                error += _ERROR_WEIGHTS[kept, k] * exp(squares * -_ERROR_RATES[kept, k])
            chance = 1 - error if rows[n, 4] == rows[n, 5] else 0.5 * error
            put(out, n, with_lapses(log(chance), get(p, 2), constant(1 / 3)))
    return out

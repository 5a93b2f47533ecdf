"""Word identification from a divisively normalised population code (Brown & Feldman).

Tuning curves are normal densities one unit apart, so the sums over neurons are Gaussian integrals.
"""

import math

import numpy as np

from hbci.closed_forms.duals import (
    SIZE,
    constant,
    exp,
    get,
    log,
    logistic,
    put,
    sqrt,
    value,
    variables,
    with_lapses,
)
from hbci.closed_forms.normal import node, whole_line
from hbci.kernels.compilation import entry_point
from hbci.kernels.lanes import Floats, Integers

NEURONS = 100
# At the paper's settings, errors come from far in the tails.
_REACH = 8.0


@entry_point
def speech(values: Floats, starts: Integers, rows: Floats, constants: Floats) -> Floats:
    """Values: suppression, tuning SD, word SD, separation, lapse. Rows: two gains and response."""
    out, refinement = np.empty((len(rows), SIZE)), constants[0]
    for group in range(len(values)):
        p = variables(values[group])
        tuning, word, separation = get(p, 1) * get(p, 1), get(p, 2) * get(p, 2), get(p, 3)
        slope = separation / word
        gaps = whole_line(1.5 + 2 * math.sqrt(value(word / tuning)), refinement, _REACH)
        for n in range(starts[group], starts[group + 1]):
            first, second, chance = rows[n, 0], rows[n, 1], constant(0.0)
            for i in range(gaps.nodes):
                z, outer = node(gaps, i)
                gap = z * sqrt(2 * word)  # between the two senses' tokens of the word
                overlap = exp(gap * gap / (-8 * tuning))
                drive = first + second + 2 * math.sqrt(first * second) * overlap
                margin = 0.5 * separation - gap * (0.5 * (first - second)) / drive
                sd = sqrt(0.5 * word + tuning * (1 / drive + get(p, 0) / NEURONS))
                percepts = whole_line(0.6 * value(sd * slope), refinement, _REACH)
                for j in range(percepts.nodes):
                    y, inner = node(percepts, j)
                    log_odds = slope * (margin - sd * y) * (2 * rows[n, 2] - 1)
                    chance += outer * inner * logistic(log_odds)
            put(out, n, with_lapses(log(chance), get(p, 4), constant(0.5)))
    return out

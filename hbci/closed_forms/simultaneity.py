"""Simultaneity judgements (Noel et al. 2022): "same" within a window of measured offsets."""

import numpy as np

from hbci.closed_forms.duals import (
    SIZE,
    constant,
    get,
    log,
    logit,
    put,
    sqrt,
    variables,
    with_lapses,
)
from hbci.closed_forms.normal import below, mass
from hbci.kernels.compilation import entry_point
from hbci.kernels.lanes import Floats, Integers


@entry_point
def simultaneity(values: Floats, starts: Integers, rows: Floats, constants: Floats) -> Floats:
    """Values: noise, lapse, lapse bias, then c and k, or mu, sigma_p and p_combined.

    Rows: offset and response.
    """
    out = np.empty((len(rows), SIZE))
    for group in range(len(values)):
        p = variables(values[group])
        sd, lapse, bias, centre, reach = get(p, 0), get(p, 1), get(p, 2), get(p, 3), get(p, 4)
        if len(p) > 5:
            ratio, offset = sd * sd / (reach * reach), centre / reach
            bracket = 2 * logit(get(p, 5)) + log(1 + 1 / ratio) + offset * offset
            centre, reach = constant(0.0) - centre * ratio, sd * sqrt((1 + ratio) * bracket)
        for n in range(starts[group], starts[group + 1]):
            low, high = (centre - reach - rows[n, 0]) / sd, (centre + reach - rows[n, 0]) / sd
            chance = mass(low, high) if rows[n, 1] else below(low) + below(0 - high)
            put(out, n, with_lapses(log(chance), lapse, bias if rows[n, 1] else 1 - bias))
    return out

"""Reports on up to three senses, scored jointly (Shams & Beierholm). `layout` has the arrays."""

import math

import numpy as np

from hbci.closed_forms.averaged_chances import averaged_chances
from hbci.closed_forms.averaged_densities import averaged_density
from hbci.closed_forms.branches import branch_chance, branch_density
from hbci.closed_forms.causes import causes
from hbci.closed_forms.duals import SIZE, constant, get, log, put, value, variables, with_lapses
from hbci.closed_forms.layout import (
    ASKED,
    AVERAGING,
    GUESS,
    LAPSE,
    LINEAR,
    MOTOR,
    PRESENT,
    REFINEMENT,
    RESPONSE,
    SENSES,
    STRATEGY,
)
from hbci.closed_forms.linear import linear_chance, linear_density
from hbci.kernels.compilation import entry_point, inlined
from hbci.kernels.lanes import NEVER, Floats, Integers

# A causal structure this far below the lapses, in logs, is left out.
_NEGLIGIBLE = 25.0


@inlined
def _infers_causes(row: Floats, constants: Floats) -> bool:
    return bool(constants[STRATEGY] != LINEAR and row[PRESENT] and row[PRESENT + 1])


@inlined
def _guess(row: Floats, constants: Floats) -> float:
    """A lapse affects every report of the trial."""
    return float(constants[GUESS] ** (row[ASKED] + row[ASKED + 1] + row[ASKED + 2]))


@entry_point
def continuous_reports(values: Floats, starts: Integers, rows: Floats, constants: Floats) -> Floats:
    out = np.empty((len(rows), SIZE))
    for group in range(len(values)):
        p = variables(values[group])
        c, motor, lapse = causes(p), get(p, MOTOR) * get(p, MOTOR), get(p, LAPSE)
        for n in range(starts[group], starts[group + 1]):
            row, guess = rows[n], _guess(rows[n], constants)
            if not _infers_causes(row, constants):
                log_density = linear_density(p, row, motor)
            elif constants[STRATEGY] == AVERAGING:
                log_density = averaged_density(p, c, row, motor, constants[REFINEMENT])
            else:
                floor = math.log(value(lapse) * guess) - _NEGLIGIBLE if value(lapse) else NEVER
                log_density = branch_density(p, c, row, motor, constants, floor)
            put(out, n, with_lapses(log_density, lapse, constant(guess)))
    return out


@entry_point
def discrete_reports(values: Floats, starts: Integers, rows: Floats, constants: Floats) -> Floats:
    out, both = np.empty((len(rows), SIZE)), np.empty(len(rows), np.int64)
    for group in range(len(values)):
        p, count = variables(values[group]), 0
        c = causes(p)
        for n in range(starts[group], starts[group + 1]):
            if not _infers_causes(rows[n], constants):
                put(out, n, linear_chance(p, rows[n], constants))
            elif constants[STRATEGY] == AVERAGING:
                both[count], count = n, count + 1
            else:
                put(out, n, branch_chance(p, c, rows[n], constants))
        if count:
            averaged_chances(p, c, rows, both[:count], constants, out)
        for n in range(starts[group], starts[group + 1]):
            chance, guess = get(out, n), constant(_guess(rows[n], constants))
            for m in range(SENSES):
                # An absent sense is counted as 0, except on lapses.
                if rows[n, ASKED + m] and not rows[n, PRESENT + m] and rows[n, RESPONSE + m]:
                    chance = constant(0.0)
            put(out, n, with_lapses(log(chance), get(p, LAPSE), guess))
    return out

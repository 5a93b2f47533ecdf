"""Left/right judgements of one sense while both are stimulated (Acerbi et al. 2018).

In such a group every posterior mean is that of the source's sign, so "right" is a positive one.
"""

from typing import NamedTuple

from hbci.kernels.compilation import inlined, kernel
from hbci.kernels.lanes import WIDTH, Floats, Lanes, add_to, empty, load, zeros, zeros_like
from hbci.kernels.layout import AVERAGING, Settings
from hbci.kernels.strategies import COMMON, FUSED, Reports
from hbci.kernels.thresholds import threshold, threshold_pullback


class Sides(NamedTuple):
    chances: Floats  # of "left" and "right"
    # Kept for the pullback, for each causal structure that has an estimate of its own.
    modality: int
    conditional: Floats
    moments: list[Floats]


@kernel
def _structures(modality: int, settings: Settings) -> int:
    """Averaging has merged the two estimates already."""
    return 0 if modality < 0 else 1 if settings.strategy == AVERAGING else 2


@kernel
def sides(made: Reports, modality: int, columns: int, settings: Settings) -> Sides:
    """For a `modality` of -1, the chances stay those of "different" and "same"."""
    count, cells = _structures(modality, settings), len(made.margin)
    conditional, moments = empty(count * 2 * cells).reshape(count, 2, cells), []
    for k in range(count):
        estimate = made.estimates[FUSED if k == COMMON else modality]
        moments.append(threshold(estimate, columns, settings.blur, conditional[k]))
    if count < 2:
        return Sides(conditional[0] if count else made.chances, modality, conditional, moments)
    chances = zeros(2 * cells).reshape(2, cells)
    for k in range(2):
        for side in range(2):
            _add_joint(made.chances[k], conditional[k, side], columns, settings.blur, chances[side])
    return Sides(chances, modality, conditional, moments)


@kernel
def _add_joint(first: Floats, second: Floats, columns: int, blur: float, out: Floats) -> None:
    """The chance of two events within a blob: the product of theirs, plus their covariance.

    Without that, the error where two boundaries meet would be of second order in the spacing.
    """
    for at in range(0, len(out), WIDTH):
        add_to(out, at, load(first, at) * load(second, at))
    for step in 1, columns:
        for at in range(columns, len(out) - columns, WIDTH):
            add_to(out, at, 0.25 * blur * _change(first, at, step) * _change(second, at, step))


@inlined
def _change(table: Floats, at: int, step: int) -> Lanes:
    return load(table, at + step) - load(table, at - step)


@kernel
def _joint_pullback(other: Floats, columns: int, blur: float, d_out: Floats, d_own: Floats) -> None:
    """For either event, given the other's chances."""
    for at in range(0, len(d_out), WIDTH):
        add_to(d_own, at, load(d_out, at) * load(other, at))
    for step in 1, columns:
        for at in range(columns, len(d_out) - columns, WIDTH):
            d_change = 0.25 * blur * load(d_out, at) * _change(other, at, step)
            add_to(d_own, at + step, d_change)
            add_to(d_own, at - step, 0.0 - d_change)


@kernel
def sides_pullback(
    made: Reports,
    judged: Sides,
    d_judged: Floats,
    columns: int,
    settings: Settings,
    d_chances: Floats,
    d_estimates: Floats,
) -> None:
    _, modality, conditional, moments = judged
    count, blur = len(conditional), settings.blur
    for k in range(count):
        d_conditional = zeros_like(d_judged) if count == 2 else d_judged
        for side in range(2 if count == 2 else 0):
            _joint_pullback(conditional[k, side], columns, blur, d_judged[side], d_chances[k])
            _joint_pullback(made.chances[k], columns, blur, d_judged[side], d_conditional[side])
        row = FUSED if k == COMMON else modality
        threshold_pullback(
            made.estimates[row], moments[k], conditional[k], d_conditional, zeros_like(moments[k]),
            columns, blur, d_estimates[row],
        )  # fmt: skip

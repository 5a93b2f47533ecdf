"""Left/right judgements of one sense while both are stimulated (Acerbi et al. 2018).

In such a group every posterior mean is that of the source's sign, so "right" is a positive one.
"""

from typing import NamedTuple

from hbci.kernels.blobs import threshold, threshold_pullback
from hbci.kernels.compilation import kernel
from hbci.kernels.lanes import WIDTH, Floats, add_to, empty, load, store, zeros_like
from hbci.kernels.layout import AVERAGING, Settings
from hbci.kernels.strategies import COMMON, FUSED, SEPARATE, Reports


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
    chances = empty(2 * cells).reshape(2, cells)
    for at in range(0, 2 * cells, WIDTH):
        apart = load(made.chances, SEPARATE * cells + at % cells) * load(conditional, at)
        fused = load(made.chances, COMMON * cells + at % cells) * load(conditional, 2 * cells + at)
        store(chances, at, apart + fused)
    return Sides(chances, modality, conditional, moments)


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
    count, _, cells = conditional.shape
    for k in range(count):
        d_conditional = d_judged.copy()
        for at in range(0, 2 * cells if count == 2 else 0, WIDTH):
            weight, d_side = k * cells + at % cells, load(d_judged, at)
            add_to(d_chances, weight, d_side * load(conditional, 2 * k * cells + at))
            store(d_conditional, at, d_side * load(made.chances, weight))
        row = FUSED if k == COMMON else modality
        threshold_pullback(
            made.estimates[row], moments[k], conditional[k], d_conditional, zeros_like(moments[k]),
            columns, settings.blur, d_estimates[row],
        )  # fmt: skip

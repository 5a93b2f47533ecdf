"""How finely the integrals are taken."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hbci.errors import InputError, choose
from hbci.kernels import layout
from hbci.observer.grid import BAYESIAN, GridObserver
from hbci.observer.observer import Observer
from hbci.trials.columns import has_five_tasks

_STRATEGY_CODES = {"MS": layout.SELECTION, "MA": layout.AVERAGING, "PM": layout.MATCHING}
# The other strategies are these with a certain cause, or with another quantity that decides.
_ACTS_AS = {None: "PM", "Fusion": "PM", "Segregation": "PM", "Fix": "MS"}


class _Detail(NamedTuple):
    """Fields of `layout.Settings`. A pair has the first sense's, then the second's."""

    visual_step: float
    auditory_step: float
    faintness: float
    widening: float = 0.0
    cut: tuple[float, float] = 1.0, 1.0
    escape: tuple[float, float] = 1.0, 1.0
    unisensory_step: float = 0.25
    source_density: float = 1.25


# Averaging folds the estimates over on themselves, and a threshold cuts them, so both need more
# than matching. The steps are set by parameters that fit badly, where errors do not cancel over
# trials. Splines have kinks at their pivots and their cap, and can rise steeply anywhere.
_DETAIL = {
    "PM": _Detail(0.44, 0.41, 7.25, 0.4, cut=(1.0, 1.25), escape=(1.25, 1.75)),
    "MA": _Detail(0.33, 0.22, 7.5, 0.35, cut=(1.7, 1.0)),
    "MS": _Detail(0.43, 0.345, 8.25, 0.3, cut=(1.55, 1.9)),
}
# A fixed criterion, or the line between left and right, can fall anywhere on the grid. So its nodes
# do not spread out. Averaging's are close enough for that line already.
_THRESHOLD_DETAIL = _Detail(0.42, 0.28, 8.5)
_SPLINE_DETAIL = _Detail(0.32, 0.27, 9.0, unisensory_step=0.2, source_density=1.5)
_COARSE_DETAIL = _Detail(0.44, 0.4, 6.5, unisensory_step=0.2)
# The region judged "same" can be a sliver, where the odds barely pass a hard threshold.
_THRESHOLD_REFINEMENT = 3.0
_SPLINE_KNOTS, _SPLINE_RELIEF = 2.5, 2.0


@dataclass(frozen=True)
class Numerics:
    """`accurate` grids follow the parameters, and `refinement` divides their spacings.

    `published` grids are those behind the numbers of Liu et al. (2026). With a `refinement` other
    than 1 they keep their source nodes but have accurate measurement nodes, which makes a smooth
    and quick stand-in for optimisers.
    """

    name: str = "accurate"
    refinement: float = 1.0

    @staticmethod
    def named(numerics: str | Numerics) -> Numerics:
        if isinstance(numerics, Numerics):
            return numerics
        return Numerics(choose("numerics", numerics, ("accurate", "published")))

    @property
    def published(self) -> bool:
        return self.name == "published"

    @property
    def fixed_grid(self) -> bool:
        return self.published and self.refinement == 1

    def check(self, observer: Observer, trials: pd.DataFrame) -> None:
        theirs = isinstance(observer, GridObserver) and observer.in_degrees and not observer.shifted
        theirs = theirs and observer.strategy in (None, *BAYESIAN)
        if self.published and not (theirs and has_five_tasks(trials)):
            raise InputError(
                "Published numerics are for the models and tasks of Liu et al. (2026)."
            )

    def knots(self, observer: GridObserver) -> NDArray[np.float64]:
        """The eccentricities at which noise and prior are tabulated."""
        edge = observer.edge
        if self.published:
            midpoints = [(np.arange(n) + 0.5) * 2 * edge / n - edge for n in (200, 201)]
            return np.unique(np.abs(np.concatenate(midpoints)).round(13))
        # Evenly spaced in logs, from the narrowest notch that the bounds allow to the edge.
        finest = 1e-4 * edge
        count = math.ceil(256 * max(self.refinement, 1) * _SPLINE_KNOTS**observer.intricate)
        return finest * np.sinh(np.linspace(0, math.asinh(edge / finest), count))

    def settings(self, observer: GridObserver, sided: bool) -> NDArray[np.float64]:
        """`sided` says whether any trial asks for left or right."""
        strategy = _ACTS_AS.get(observer.strategy, str(observer.strategy))
        splines, detail = observer.intricate, _DETAIL[strategy]
        if observer.strategy == "Fix" or (sided and strategy != "MA"):
            detail = _THRESHOLD_DETAIL
        threshold = 1.0 if strategy == "PM" else _THRESHOLD_REFINEMENT
        # A grid that is coarse on purpose also gives up the details that only accuracy needs.
        care = min(self.refinement, 1)
        detail = _COARSE_DETAIL if care < 1 else _SPLINE_DETAIL if splines else detail
        faintness = detail.faintness + 4 * math.log(max(self.refinement, 1))
        return np.array(
            layout.Settings(
                strategy=_STRATEGY_CODES[strategy],
                edge=observer.edge,
                published=self.published,
                unisensory_step=detail.unisensory_step / self.refinement,
                visual_step=detail.visual_step / self.refinement,
                auditory_step=detail.auditory_step / self.refinement,
                judgement_refinement=threshold**care,
                visual_cut=detail.cut[0],
                auditory_cut=detail.cut[1],
                visual_escape=detail.escape[0],
                auditory_escape=detail.escape[1],
                widening=detail.widening,
                blur=0.0 if self.fixed_grid else 1 / 3,
                depth=32.0 if self.fixed_grid else 11 + 6 * care,
                source_density=max(self.refinement * detail.source_density, 1),
                fixed_grid=self.fixed_grid,
                flexible=observer.families[2].flexible,
                relief=_SPLINE_RELIEF * splines * care,
                criterion=observer.strategy == "Fix",
                centre=observer.centre,
                faintness=26.0 if self.fixed_grid else faintness,
            ),
            float,
        )

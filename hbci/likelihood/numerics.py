"""How finely the integrals are taken."""

import math
from dataclasses import dataclass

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
# Visual and auditory node spacings in SDs. Averaging folds the estimates over on themselves, and
# selection cuts them, so both need more nodes than matching.
_STEPS = {"MS": (0.42, 0.35), "MA": (0.4, 0.3), "PM": (0.44, 0.4)}
_UNISENSORY_STEP = 0.2
# The region judged "same" can be a sliver, where the odds barely pass a hard threshold.
_THRESHOLD_REFINEMENT = 4.0
# Splines have kinks at their pivots and their cap, and can rise steeply anywhere.
_SPLINE_STEPS = 0.32, 0.27
_SPLINE_KNOTS, _SPLINE_SOURCES, _SPLINE_RELIEF = 2.5, 1.5, 2.0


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
    def named(numerics: "str | Numerics") -> "Numerics":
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

    def settings(self, observer: GridObserver) -> NDArray[np.float64]:
        strategy, splines = (
            _ACTS_AS.get(observer.strategy, str(observer.strategy)),
            observer.intricate,
        )
        visual, auditory = _SPLINE_STEPS if splines else _STEPS[strategy]
        threshold = 1.0 if strategy == "PM" else _THRESHOLD_REFINEMENT
        # A grid that is coarse on purpose also gives up the details that only accuracy needs.
        care = min(self.refinement, 1)
        if care < 1:
            visual, auditory = _STEPS["PM"]
        return np.array(
            layout.Settings(
                strategy=_STRATEGY_CODES[strategy],
                edge=observer.edge,
                published=self.published,
                unisensory_step=_UNISENSORY_STEP / self.refinement,
                visual_step=visual / self.refinement,
                auditory_step=auditory / self.refinement,
                judgement_refinement=threshold**care,
                blur=0.0 if self.fixed_grid else 1 / 3,
                depth=32.0 if self.fixed_grid else 11 + 6 * care,
                source_density=max(self.refinement * _SPLINE_SOURCES**splines, 1),
                fixed_grid=self.fixed_grid,
                flexible=observer.families[2].flexible,
                relief=_SPLINE_RELIEF * splines * care,
                criterion=observer.strategy == "Fix",
                centre=observer.centre,
                faintness=26.0 if self.fixed_grid else 4 + 5 * care,
            ),
            float,
        )

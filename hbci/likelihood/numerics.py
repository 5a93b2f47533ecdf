"""How finely the integrals are taken."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hbci.errors import choose
from hbci.kernels import layout

_STRATEGY_CODES = {"MS": layout.SELECTION, "MA": layout.AVERAGING, "PM": layout.MATCHING}
# Visual and auditory node spacings in SDs. Averaging folds the estimates over on themselves, and
# selection cuts them, so both need more nodes than matching.
_STEPS = {"MS": (0.3, 0.22), "MA": (0.3, 0.22), "PM": (0.37, 0.31)}
_UNISENSORY_STEP = 0.12
# The region judged "same" can be a sliver, where the odds barely pass a hard threshold.
_THRESHOLD_REFINEMENT = 2.4


@dataclass(frozen=True)
class Numerics:
    """`accurate` grids follow the parameters, and `refinement` divides their spacings.

    `published` grids are those behind the numbers of Liu et al. (2026).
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

    def knots(self, edge: float) -> NDArray[np.float64]:
        """The eccentricities at which noise and prior are tabulated."""
        if self.published:
            midpoints = [(np.arange(n) + 0.5) * 2 * edge / n - edge for n in (200, 201)]
            return np.unique(np.abs(np.concatenate(midpoints)).round(13))
        # Evenly spaced in logs, from the narrowest notch that the bounds allow to the edge.
        finest = 1e-4 * edge
        count = math.ceil(256 * max(self.refinement, 1))
        return finest * np.sinh(np.linspace(0, math.asinh(edge / finest), count))

    def settings(self, strategy: str | None, edge: float) -> NDArray[np.float64]:
        visual, auditory = _STEPS[strategy or "PM"]
        return np.array(
            layout.Settings(
                strategy=_STRATEGY_CODES[strategy or "PM"],
                edge=edge,
                published=self.published,
                unisensory_step=_UNISENSORY_STEP / self.refinement,
                visual_step=visual / self.refinement,
                auditory_step=auditory / self.refinement,
                judgement_refinement=1.0 if strategy == "PM" else _THRESHOLD_REFINEMENT,
                blur=0.0 if self.published else 1 / 3,
                depth=32.0 if self.published else 19.0,
                source_density=max(self.refinement, 1),
            ),
            float,
        )

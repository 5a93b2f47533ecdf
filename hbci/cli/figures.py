"""The standard figures of a result."""

from collections.abc import Callable
from functools import partial

import matplotlib
from matplotlib.figure import Figure

from hbci import plots
from hbci.results.fits import Fit
from hbci.results.loading import Result


def drawings(result: Result) -> dict[str, Callable[[], Figure]]:
    matplotlib.use("agg")
    names = ["predictions", "curves"]
    if not isinstance(result, Fit):
        names += ["trace", "rank", "forest"]
    return {name: partial(getattr(plots, name), result) for name in names}

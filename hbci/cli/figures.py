"""The standard figures of a result."""

from collections.abc import Callable
from functools import partial

import matplotlib
from matplotlib.figure import Figure

from hbci import plots
from hbci.results.fits import Fit
from hbci.results.loading import Saved
from hbci.results.recoveries import Recovery
from hbci.results.studies import StudyFit


def drawings(result: Saved) -> dict[str, Callable[[], Figure]]:
    matplotlib.use("agg")
    if isinstance(result, StudyFit):
        return {
            f"comparison-{k}": partial(plots.comparison, result.on(k)) for k in result.task_sets
        }
    if isinstance(result, Recovery):
        names = ["model_recovery", *["parameter_recovery"] * (len(result.parameters) > 0)]
    else:
        names = ["predictions", "curves", "all_tasks"]
        names += [] if isinstance(result, Fit) else ["trace", "rank", "forest"]
    return {name: partial(getattr(plots, name), result) for name in names}

"""The standard figures of a result."""

from collections.abc import Callable
from functools import partial

from matplotlib.figure import Figure

from hbci import plots
from hbci.evaluation.optimality import optimality
from hbci.observer.grid import GridObserver
from hbci.paradigms.intervals import Oddity
from hbci.paradigms.reports import Reports
from hbci.plots.tasks import has_papers_layout
from hbci.results.fits import Fit
from hbci.results.loading import Saved, observer_in, trials_in
from hbci.results.posteriors import group_variables
from hbci.results.recoveries import Recovery
from hbci.results.studies import StudyFit

type Drawing = Callable[[], Figure]


def drawings(result: Saved) -> dict[str, Drawing]:
    """A drawing raises `InputError` if the trials lack what its figure shows."""
    if isinstance(result, StudyFit):
        return {
            f"comparison-{k}": partial(plots.comparison, result.on(k)) for k in result.task_sets
        }
    if isinstance(result, Recovery):
        names = ["model_recovery", *["parameter_recovery"] * (len(result.parameters) > 0)]
        return {name: partial(getattr(plots, name), result) for name in names}
    observer, sampled = observer_in(result), not isinstance(result, Fit)
    wanted = {
        "predictions": True,
        "curves": isinstance(observer, GridObserver),
        "all_tasks": has_papers_layout(result),
        "bias": isinstance(observer, Reports) and len(observer.modalities) > 1,
        **dict.fromkeys(("trace", "rank", "forest"), sampled and bool(group_variables(result))),  # type: ignore[arg-type]
    }
    own: dict[str, Drawing] = {k: partial(getattr(plots, k), result) for k in wanted if wanted[k]}
    if observer.strategy == "Free":
        own["optimality"] = lambda: plots.optimality(optimality(result))
    if isinstance(observer, Oddity):
        own["metamers"] = lambda: plots.metamers(trials_in(result))
    return own

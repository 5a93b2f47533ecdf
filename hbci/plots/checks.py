"""ArviZ's plots, for the variables that matter. Keywords go on to ArviZ."""

import warnings
from collections.abc import Callable
from typing import Any

import arviz as az
import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from hbci.errors import InputError
from hbci.evaluation.predictive import posterior_predictive
from hbci.evaluation.sensitivity import with_log_densities
from hbci.results.posteriors import group_variables, model_of, trials_of
from hbci.trials.tasks import task_name


def _figure(plot: Callable[..., Any], tree: xr.DataTree, **options: Any) -> Figure:
    layout = {"figure_kwargs": {"layout": "constrained"}}
    settings = {"plot.max_subplots": 400, "stats.ci_prob": 0.95}
    with az.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Dataset.to_array")  # ArviZ's own use of xarray
        figure: Figure = plot(tree, backend="matplotlib", **layout | options).viz["figure"].item()
    return figure


def _of_group(posterior: xr.DataTree, options: dict[str, Any]) -> dict[str, Any]:
    return {"var_names": group_variables(posterior) or None, **options}


def trace(posterior: xr.DataTree, **options: Any) -> Figure:
    """Each chain's path. Converged chains overlap like bands of noise."""
    return _figure(az.plot_trace, posterior, **_of_group(posterior, options))


def rank(posterior: xr.DataTree, **options: Any) -> Figure:
    """Each chain's ranks among all draws. They should be uniform."""
    return _figure(az.plot_rank, posterior, **_of_group(posterior, options))


def forest(posterior: xr.DataTree, **options: Any) -> Figure:
    """Intervals of the group's variables. Pass `var_names=["rho_A"]` for participants'."""
    return _figure(az.plot_forest, posterior, **_of_group(posterior, {"combined": True, **options}))


def prior_sensitivity(posterior: xr.DataTree, **options: Any) -> Figure:
    """How each of the group's medians moves when the prior or the likelihood is scaled."""
    names = [name for name in group_variables(posterior) if name.endswith("_group")]
    tree = with_log_densities(posterior)
    return _figure(az.plot_psense_dist, tree, **{"var_names": names, **options})


def predictive(tree: xr.DataTree, task: str | None = None, **options: Any) -> Figure:
    """The distribution of location reports, observed and simulated, in one task or all.

    `tree` is a posterior, or the result of `prior_predictive` or `posterior_predictive`.
    """
    group = "prior_predictive" if "prior_predictive" in tree else "posterior_predictive"
    tree = tree if group in tree else posterior_predictive(tree, 48, seed=0)
    trials, observed = trials_of(tree), tree["observed_data"]["response"].to_numpy()
    asked = (trials["task"] == (task_name(task) if task else trials["task"])).to_numpy(copy=True)
    for judged, _ in model_of(tree).observer.judged(trials):
        asked &= ~judged
    if not asked.any():
        raise InputError("There are no location reports to show. Use `predictions` for judgements.")
    given = np.flatnonzero((asked & ~np.isnan(observed).T).T)
    chosen = xr.DataTree()
    for name, leading in (group, ("chain", "draw")), ("observed_data", ()):
        values = tree[name]["response"].to_numpy()
        flat = values.reshape(*values.shape[: len(leading)], -1)[..., given]
        coords = {
            dim: range(size) for dim, size in zip((*leading, "trial"), flat.shape, strict=True)
        }
        chosen[name] = xr.DataTree(xr.Dataset({"response": xr.DataArray(flat, coords)}))
    samples = min(50, chosen[group].sizes["chain"] * chosen[group].sizes["draw"])
    defaults = {"group": group, "num_samples": samples, "visuals": {"observed_dist": {}}}
    return _figure(az.plot_ppc_dist, chosen, **defaults | options)

"""Each trial's log-likelihood at each draw, and the criteria that leave one trial out."""

import warnings

import arviz_stats
import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp

from hbci.hierarchy.structure import Hierarchy
from hbci.hierarchy.variables import from_dataset
from hbci.kernels.lanes import Floats
from hbci.parallel import run_all
from hbci.results.posteriors import model_of, run_of, thinned, trials_of
from hbci.sampler.target import Target

MOST_DRAWS = 2000
UNRELIABLE_K = 0.7
_CHUNK = 500


def hierarchy_of(posterior: xr.DataTree) -> Hierarchy:
    return Hierarchy(model_of(posterior), trials_of(posterior))


def targets_of(posterior: xr.DataTree, hierarchy: Hierarchy) -> list[Target]:
    grids = run_of(posterior).grids
    return [Target(hierarchy, grids, [i]) for i in range(len(hierarchy.participants))]


def _pointwise(target: Target, w: Floats) -> Floats:
    values = np.empty((len(w), len(target.trials)))
    for row, latent in zip(values, w, strict=True):
        row[:] = target.pointwise(latent[None])
    # ArviZ cannot smooth weights that tie, as those of a sure lapse do if the rate is fixed.
    values += 1e-11 * np.random.default_rng(0).random((len(w), 1))
    return values


def with_log_likelihood(posterior: xr.DataTree, cores: int | None = None) -> xr.DataTree:
    """A copy with the `log_likelihood` group that `az.loo` reads: 8 bytes a trial and draw."""
    hierarchy, draws = hierarchy_of(posterior), posterior["posterior"].to_dataset()
    w = from_dataset(hierarchy, draws)[2]
    jobs = [(target, w[:, i]) for i, target in enumerate(targets_of(posterior, hierarchy))]
    values = np.empty((len(w), len(hierarchy.trials)))
    for i, own in enumerate(run_all(_pointwise, jobs, cores)):
        values[:, hierarchy.person == i] = own
    coords = {"chain": draws["chain"], "draw": draws["draw"], "trial": np.arange(values.shape[1])}
    array = xr.DataArray(values.reshape(draws.sizes["chain"], draws.sizes["draw"], -1), coords)
    return posterior.copy().assign(log_likelihood=xr.DataTree(xr.Dataset({"response": array})))


def trial_criteria(posterior: xr.DataTree, cores: int | None, progress: bool) -> pd.DataFrame:
    """PSIS-LOO and WAIC, one row a participant. One participant's draws are in memory at a time."""
    hierarchy = hierarchy_of(posterior)
    draws = thinned(posterior["posterior"].to_dataset(), MOST_DRAWS)
    w = from_dataset(hierarchy, draws)[2]
    ess = arviz_stats.ess(draws, method="mean")
    efficiency = float(np.hstack([ess[name].to_numpy().ravel() for name in ess]).mean() / len(w))
    jobs = [
        (target, w[:, i], draws.sizes["chain"], efficiency)
        for i, target in enumerate(targets_of(posterior, hierarchy))
    ]
    label = f"LOO of {hierarchy.model.name}" if progress else None
    return pd.DataFrame(run_all(_criteria, jobs, cores, label), hierarchy.participants)


def _criteria(target: Target, w: Floats, chains: int, efficiency: float) -> dict[str, float]:
    values, columns = _pointwise(target, w), []
    for chunk in np.array_split(values, -(-values.shape[1] // _CHUNK), axis=1):
        array = xr.DataArray(
            chunk.reshape(chains, len(w) // chains, -1), dims=("chain", "draw", "trial")
        )
        tree = xr.DataTree.from_dict({"log_likelihood": xr.Dataset({"response": array})})
        with warnings.catch_warnings(action="ignore"):  # Pareto k is reported in the table.
            loo = arviz_stats.loo(tree, pointwise=True, reff=efficiency)
        fitted = logsumexp(chunk, axis=0) - np.log(len(w))
        columns.append([fitted, chunk.var(axis=0, ddof=1), loo.elpd_i, loo.pareto_k])
    fitted, variance, elpd, pareto_k = np.hstack(columns)
    return {
        "elpd_loo": elpd.sum(),
        "p_loo": (fitted - elpd).sum(),
        "elpd_waic": (fitted - variance).sum(),
        "p_waic": variance.sum(),
        "pareto_k": np.nan_to_num(pareto_k, posinf=np.inf).max(),
        "unreliable": int((pareto_k > UNRELIABLE_K).sum()),
    }

"""How much the conclusions lean on the priors, by power-scaling (Kallioinen et al. 2024)."""

import arviz_stats
import numpy as np
import pandas as pd
import xarray as xr

from hbci.evaluation.pointwise import hierarchy_of
from hbci.hierarchy.variables import from_dataset
from hbci.results.posteriors import group_variables


def with_log_densities(posterior: xr.DataTree) -> xr.DataTree:
    """The group's variables, with the log densities that ArviZ scales.

    Only the top-level priors count: the population of participants is part of the model.
    """
    hierarchy, draws = hierarchy_of(posterior), posterior["posterior"].to_dataset()
    population, (beta, tau, _) = hierarchy.population, from_dataset(hierarchy, draws)
    scores = np.hstack([
        (beta - population.beta_mean) @ population.beta_whiten.T,
        tau[:, population.pooled] / population.tau_scale[population.pooled],
    ])  # fmt: skip
    total = posterior["sample_stats"].to_dataset()["total_log_likelihood"]
    log_prior = total.copy(data=-0.5 * (scores**2).sum(axis=1).reshape(total.shape))
    groups = {
        "posterior": draws[group_variables(posterior)],
        "log_likelihood": xr.Dataset({"response": total}),
        "log_prior": xr.Dataset({"group": log_prior}),
    }
    return xr.DataTree.from_dict(groups)


def prior_sensitivity(posterior: xr.DataTree) -> pd.DataFrame:
    """ArviZ's table of each group variable's sensitivity to the prior and to the likelihood."""
    return arviz_stats.psense_summary(with_log_densities(posterior))

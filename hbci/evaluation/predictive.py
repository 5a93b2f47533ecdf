"""Responses simulated from the prior, from the posterior, and for someone not yet tested."""

import numpy as np
import xarray as xr

from hbci.errors import InputError
from hbci.evaluation.pointwise import hierarchy_of
from hbci.hierarchy.structure import Hierarchy
from hbci.hierarchy.variables import from_dataset, to_dataset
from hbci.kernels.lanes import Floats
from hbci.likelihood.building import simulator_of
from hbci.likelihood.numerics import Numerics
from hbci.model import Model, ModelSource
from hbci.parallel import chosen_seed, whole_number
from hbci.results.posteriors import (
    response_coordinates,
    run_of,
    thinned,
    tree_of,
)
from hbci.results.run import Run
from hbci.sampler.features import features_of
from hbci.trials.reading import TrialSource
from hbci.trials.selection import TaskChoice


def _responses(
    hierarchy: Hierarchy, w: Floats, like: xr.Dataset, rows: np.ndarray, rng: np.random.Generator
) -> xr.Dataset:
    """Responses on the trials in `rows`, with the chains and draws of `like`."""
    simulate = simulator_of(hierarchy.slots, hierarchy.trials.iloc[rows], hierarchy.unit[rows])
    features, owned = features_of(hierarchy.slots), np.eye(len(hierarchy.blocks))[hierarchy.owner]
    links = (hierarchy.loading * w[:, hierarchy.unit_person]) @ owned
    values = np.array([simulate(features.theta(link), rng) for link in links])
    own = response_coordinates(hierarchy.trials) | {"trial": rows}
    coords = {"chain": like["chain"], "draw": like["draw"], **own}
    return xr.Dataset(
        {"response": xr.DataArray(values.reshape(*map(len, coords.values())), coords)}
    )


def _people(hierarchy: Hierarchy, beta: Floats, tau: Floats, rng: np.random.Generator) -> Floats:
    mean = hierarchy.population.offset + np.einsum("ick,nk->nic", hierarchy.population.design, beta)
    return np.asarray(mean + tau[:, None] * rng.standard_normal(mean.shape))


def posterior_predictive(
    posterior: xr.DataTree, draws: int = 200, seed: int | None = None
) -> xr.DataTree:
    """The posterior, thinned to at most `draws` in all, with a `posterior_predictive` group."""
    hierarchy, rng = hierarchy_of(posterior), np.random.default_rng(chosen_seed(seed))
    kept = thinned(posterior["posterior"].to_dataset(), whole_number("draws", draws, 1))
    rows = np.arange(len(hierarchy.trials))
    responses = _responses(hierarchy, from_dataset(hierarchy, kept)[2], kept, rows, rng)
    return tree_of(
        run_of(posterior), hierarchy.used_trials, posterior=kept, posterior_predictive=responses
    )


def prior_predictive(
    model: ModelSource,
    trials: TrialSource,
    draws: int = 200,
    seed: int | None = None,
    *,
    tasks: TaskChoice = None,
) -> xr.DataTree:
    """Parameters from the prior and responses from them, as `prior` and `prior_predictive`."""
    hierarchy, seed = Hierarchy(*Model.of(model).prepare(trials, tasks)), chosen_seed(seed)
    population, rng = hierarchy.population, np.random.default_rng(seed)
    size = whole_number("draws", draws, 1), len(population.beta_mean)
    beta = (
        population.beta_mean + rng.standard_normal(size) @ np.linalg.inv(population.beta_whiten).T
    )
    tau = np.tile(population.tau_scale, (draws, 1))
    tau[:, population.pooled] *= abs(rng.standard_normal((draws, len(population.pooled))))
    w = _people(hierarchy, beta, tau, rng)
    prior = to_dataset(hierarchy, beta[None], tau[None], w[None])
    responses = _responses(hierarchy, w, prior, np.arange(len(hierarchy.trials)), rng)
    run = Run.describe("posterior", hierarchy.model, hierarchy.trials, Numerics(), seed)
    return tree_of(run, hierarchy.used_trials, prior=prior, prior_predictive=responses)


def new_participant(
    posterior: xr.DataTree, like: object = None, draws: int = 1000, seed: int | None = None
) -> xr.Dataset:
    """Parameters and responses of a new person from the same population.

    They are given the trials, group and covariates of the participant `like`, by default the
    first, and nothing else about them.
    """
    hierarchy, rng = hierarchy_of(posterior), np.random.default_rng(chosen_seed(seed))
    names = [str(who) for who in hierarchy.participants]
    if like is not None and str(like) not in names:
        raise InputError(f"The posterior has no participant {like!r}.")
    person = 0 if like is None else names.index(str(like))
    kept = thinned(posterior["posterior"].to_dataset(), whole_number("draws", draws, 1))
    beta, tau, _ = from_dataset(hierarchy, kept)
    w = _people(hierarchy, beta, tau, rng)
    leading = kept.sizes["chain"], kept.sizes["draw"]
    values = to_dataset(hierarchy, *(a.reshape(*leading, *a.shape[1:]) for a in (beta, tau, w)))
    values = values[[p.name for p in hierarchy.slots.free]].isel(participant=person, drop=True)
    rows = np.flatnonzero(hierarchy.person == person)
    return values.merge(_responses(hierarchy, w, values, rows, rng))

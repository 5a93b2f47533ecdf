"""Leave-one-participant-out, with the participant's own parameters integrated out."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.base import array_stats
from scipy.special import logsumexp, softmax

from hbci.evaluation.pointwise import MOST_DRAWS, UNRELIABLE_K, hierarchy_of, targets_of
from hbci.hierarchy.variables import from_dataset
from hbci.kernels.lanes import WIDTH, Floats
from hbci.parallel import run_all
from hbci.results.posteriors import run_of, thinned
from hbci.sampler.mixture import Mixture, Normal, fit_components
from hbci.sampler.mixture_kernels import condition, drawn
from hbci.sampler.target import Target

_BATCHES, _POINTS_PER_DRAW = 8, 4


def participant_criteria(posterior: xr.DataTree, cores: int | None, progress: bool) -> pd.DataFrame:
    """log p(participant's trials | everyone else's), its Monte Carlo error, and Pareto k."""
    hierarchy = hierarchy_of(posterior)
    population, seed = hierarchy.population, run_of(posterior).seed
    beta, tau, w = from_dataset(hierarchy, thinned(posterior["posterior"].to_dataset(), MOST_DRAWS))
    # Shared coefficients get a little spread, so that nearby draws can share evaluations. It is
    # far narrower than one participant's likelihood.
    tau[:, population.free :] = 0.3 * w[:, 0, population.free :].std(axis=0)
    jobs = [
        (target, w[:, i], population.offset + beta @ population.design[i].T, tau, (seed, i))
        for i, target in enumerate(targets_of(posterior, hierarchy))
    ]
    label = f"Leaving out participants, {hierarchy.model.name}" if progress else None
    return pd.DataFrame(run_all(_left_out, jobs, cores, label), hierarchy.participants)


def _left_out(
    target: Target, w: Floats, mean: Floats, tau: Floats, seed: Sequence[int]
) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    batches = np.array_split(np.arange(len(w)), _BATCHES)
    outline = outline_of(w, mean, tau, rng)
    logs = np.concatenate([log_marginals(target, outline, mean[b], tau[b], rng) for b in batches])

    def estimate(logs: Floats) -> tuple[float, float]:
        log_weights, pareto_k = array_stats.psislw(logs)
        return float(logsumexp(log_weights + logs) - logsumexp(log_weights)), float(pareto_k)

    elpd, pareto_k = estimate(logs)
    jackknife = [estimate(np.delete(logs, batch))[0] for batch in batches]
    return {
        "elpd_loo": elpd,
        "p_loo": logsumexp(logs) - np.log(len(logs)) - elpd,
        "loo_mcse": float(np.std(jackknife) * np.sqrt(_BATCHES - 1)),
        "pareto_k": pareto_k,
        "unreliable": int(pareto_k > UNRELIABLE_K),
    }


def outline_of(w: Floats, mean: Floats, tau: Floats, rng: np.random.Generator) -> Mixture:
    """A mixture shaped like a participant's likelihood, from draws of their posterior."""
    reference = Normal(mean.mean(axis=0)[None], np.sqrt((tau**2).mean(axis=0) + mean.var(axis=0)))
    mixture = Mixture.of(fit_components(w, WIDTH, reference.tau, rng, 20), reference)
    return mixture.blend(mixture.flattened(0.5, reference), 0.25, reference)


def log_marginals(
    target: Target, outline: Mixture, mean: Floats, tau: Floats, rng: np.random.Generator
) -> Floats:
    """log ∫ likelihood × N(mean, tau²), for each row of `mean` and `tau`.

    The outline's integral is known, which leaves the mean of likelihood / outline. All rows
    estimate that from one pool of points, drawn from each row's product with the outline.
    """
    size, points, log_mass = mean.shape[1], [], np.empty(len(mean))
    for n in range(len(mean)):
        root, centre, (log_weight,), _ = condition(*outline, mean[[n]], tau[n], size)
        log_mass[n] = logsumexp(log_weight) - 0.5 * ((mean[n] / tau[n]) ** 2).sum()
        components = rng.choice(len(log_weight), _POINTS_PER_DRAW, p=softmax(log_weight))
        points.append(drawn(root, centre, components, rng.standard_normal((len(components), size))))
    pool, (precision, shift, constant) = np.vstack(points), (part[0] for part in outline)
    exponents = constant + pool @ shift - 0.5 * np.einsum("na,abk,nb->nk", pool, precision, pool)
    values = np.nan_to_num([target(point[None])[0] for point in pool], nan=-np.inf)
    excess = values - logsumexp(exponents, axis=1)

    log_chance = Normal(mean[:, None], tau[:, None]).log_density(pool) - log_mass[:, None]
    log_chance -= logsumexp(log_chance, axis=0)
    ratio = logsumexp(log_chance + excess, axis=1) - logsumexp(log_chance, axis=1)
    return np.asarray(log_mass - np.log(tau).sum(axis=1) + ratio)

"""The hierarchical posterior."""

import hashlib
import sys
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import xarray as xr

from hbci.hierarchy.structure import Hierarchy
from hbci.hierarchy.variables import to_dataset
from hbci.inference.diagnostics import GROUP_RHAT, LEAST_ESS, Diagnosis, diagnose
from hbci.likelihood.numerics import Numerics
from hbci.model import Model, ModelSource
from hbci.parallel import chosen_seed, core_count, whole_number
from hbci.results.folders import UNFINISHED, Location, claim
from hbci.results.loading import save
from hbci.results.posteriors import tree_of
from hbci.results.run import Run
from hbci.sampler.chain import STATISTICS, Draws
from hbci.sampler.chains import Chains
from hbci.sampler.checkpoints import Checkpoints
from hbci.sampler.preparation import mode_of
from hbci.trials.reading import TrialSource
from hbci.trials.selection import TaskChoice

_THINNINGS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16)
# Up to here, participants' parameters are held to the group's standard as well.
_STRICT_THINNING = 3


def sample(
    model: ModelSource,
    trials: TrialSource,
    seed: int | None = None,
    *,
    tasks: TaskChoice = None,
    numerics: str | Numerics = "accurate",
    draws: int = 1000,
    chains: int = 4,
    thin: int | None = None,
    start: Mapping[str, float] | None = None,
    cores: int | None = None,
    out: Location | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> xr.DataTree:
    """Draw from the posterior of `build_model(model, trials)`, crossing participants' modes.

    Each chain keeps `draws` draws, one in every `thin` sweeps. By default `thin` grows, up to 16,
    until the chains converge. Chains start in different modes, or all near the group values in
    `start`. With `out`, draws reach that folder as they come, the same call resumes an
    interrupted run, and the finished result is saved there.
    """
    hierarchy = Hierarchy(*Model.of(model).prepare(trials, tasks))
    draws, chains = whole_number("draws", draws, 10), whole_number("chains", chains, 2)
    thinnings: Sequence[int] = _THINNINGS if thin is None else [whole_number("thin", thin, 1)]
    if thin is None and draws * chains < 2 * LEAST_ESS:
        thinnings = [1]  # No thinning could bring so few draws up to the standard.
    hierarchy.model.observer.check_values(start or {}, [])
    start = {name: float(value) for name, value in (start or {}).items()}
    modes = [start or mode_of(hierarchy, chain) for chain in range(chains)]
    grids, cores = Numerics.named(numerics), core_count(cores)
    covariates = hierarchy.trials[hierarchy.covariates].to_csv(index=False).encode()

    with tempfile.TemporaryDirectory() as scratch:
        store = Checkpoints((Path(scratch) if out is None else claim(out, overwrite)) / UNFINISHED)
        if seed is None and (stored := store.request()):
            seed = stored.seed
        run = Run.describe(
            "posterior", hierarchy.model, hierarchy.trials, grids, chosen_seed(seed),
            draws=draws, chains=chains, thin=thin and thinnings[0], start=start,
            covariate_hash=hashlib.sha256(covariates).hexdigest(),
        )  # fmt: skip
        with store.running(run, overwrite):
            running = Chains(hierarchy, grids, modes, run.seed, store, cores, progress)
            for thinning in thinnings:
                posterior = _tree(hierarchy, run, running.draws(draws, thinning), thinning)
                if _enough(diagnosis := diagnose(posterior), thinning):
                    break
            if out is not None:
                save(posterior, out, overwrite)
    if progress:
        print(diagnosis, file=sys.stdout)
    elif not diagnosis.converged:
        warnings.warn(str(diagnosis), stacklevel=2)
    return posterior


def _enough(diagnosis: Diagnosis, thinning: int) -> bool:
    table = diagnosis.table
    strict = (table["r_hat"] <= GROUP_RHAT).all() and (table["ess_bulk"] >= LEAST_ESS).all()
    return diagnosis.converged and bool(strict or thinning > _STRICT_THINNING)


def _tree(hierarchy: Hierarchy, run: Run, draws: Draws, thinning: int) -> xr.DataTree:
    posterior = to_dataset(hierarchy, draws.beta, draws.tau, draws.w)
    columns = {
        name: (("chain", "draw"), draws.statistics[..., n]) for n, name in enumerate(STATISTICS)
    }
    statistics = xr.Dataset(columns, {name: posterior[name] for name in ("chain", "draw")})
    statistics["diverging"] = statistics["diverging"] > 0
    statistics.attrs["thin"] = thinning
    return tree_of(run, hierarchy.used_trials, posterior=posterior, sample_stats=statistics)

"""Samplers on the real unisensory trials.

Run `sampler.py opposite`, `sampler.py hbci`, or `sampler.py nutpie` with its number of draws.
"""

import sys
import time
from functools import partial

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
from real_data import real_table
from timing import measured

import hbci
from hbci.results.posteriors import group_variables

OPPOSITE = (
    {"sigma_s": 0.3, "b": 6.0, "k2_V": 4.0, "k2_A": 4.0},
    {"sigma_s": 9.0, "b": 0.3, "k2_V": 0.02, "k2_A": 0.02},
)


def opposite(trials):
    """Runs with different seeds whose chains all start in opposite modes."""
    runs = []
    for seed, start in enumerate(OPPOSITE, 11):
        call = partial(hbci.sample, "Exp-GaussianLaplace", trials, seed, tasks="UV,UA", start=start)
        posterior, taken, memory = measured(call)
        print(f"Seed {seed}: {taken:.0f} s, {memory:.1f} GB")
        runs.append(posterior)
    names = group_variables(runs[0])
    first, second = (az.summary(run, var_names=names, round_to="none") for run in runs)
    z = (first["mean"] - second["mean"]) / np.hypot(first.mcse_mean, second.mcse_mean)
    print(pd.DataFrame({"first": first["mean"], "second": second["mean"], "z": z}).round(3))
    print(f"Largest |z| of {len(z)}: {z.abs().max():.2f}, RMS {(z**2).mean() ** 0.5:.2f}")


def efficiency(trials, sampler, draws=1000):
    """Processor time of a whole call at default settings, warm-up included."""
    name, tasks, start = "Exp-SingleGaussian", "UV,UA", time.process_time()
    if sampler == "hbci":
        posterior = hbci.sample(name, trials, 2, tasks=tasks, cores=1, progress=False)
    else:
        model = hbci.build_model(name, trials, tasks=tasks)
        run = {"draws": int(draws), "chains": 4, "cores": 2, "random_seed": 2}
        posterior = pm.sample(model=model, nuts_sampler=sampler, **run)
    seconds, diagnosis = time.process_time() - start, hbci.diagnose(posterior)
    group = diagnosis.table.loc[group_variables(posterior)]
    print(
        f"{sampler}: {seconds:.0f} s, worst group ESS {group.ess_bulk.min():.0f} "
        f"({group.ess_bulk.idxmin()}), {group.ess_bulk.min() / seconds:.2f} a second, "
        f"R-hat {group.r_hat.max():.3f}, {diagnosis.divergences} divergences, "
        f"converged: {diagnosis.converged}"
    )


if __name__ == "__main__":
    if sys.argv[1] == "opposite":
        opposite(real_table("trials"))
    else:
        efficiency(real_table("trials"), *sys.argv[1:])

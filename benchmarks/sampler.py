"""Samplers on the real unisensory trials.

Run `sampler.py opposite`, `sampler.py hbci`, or `sampler.py nutpie` with its length of warm-up.
"""

import sys
import time
import warnings
from functools import partial

import arviz as az
import numpy as np
import nutpie
import pandas as pd
import xarray as xr
from real_data import real_table
from timing import measured

import hbci
from hbci.results.posteriors import group_variables

SIMPLER, SEED = "Exp-SingleGaussian", 1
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


def report(sampler, posterior, seconds):
    """Print the worst group parameter's ESS a processor second. Returns whether it converged."""
    diagnosis = hbci.diagnose(posterior)
    group, people = (diagnosis.table[diagnosis.table.group == side] for side in (True, False))
    print(
        f"{sampler}, {diagnosis.draws} draws: {seconds:.0f} s, worst group ESS "
        f"{group.ess_bulk.min():.0f} ({group.ess_bulk.idxmin()}), "
        f"{group.ess_bulk.min() / seconds:.2f} a second, R-hat {group.r_hat.max():.3f}, "
        f"participants' {people.r_hat.max():.3f}, {diagnosis.divergences} divergences, "
        f"converged: {diagnosis.converged}",
        flush=True,
    )
    return diagnosis.converged


def ours(trials):
    start = time.process_time()
    posterior = hbci.sample(SIMPLER, trials, SEED, tasks="UV,UA", cores=1, progress=False)
    report("hbci", posterior, time.process_time() - start)


def theirs(trials, tune=400):
    """Like our sampler, it goes on until it converges. The default warm-up is its own."""
    model = nutpie.compile_pymc_model(hbci.build_model(SIMPLER, trials, tasks="UV,UA"))
    warnings.filterwarnings("ignore", "Found chain dimension")  # Warm-up has no draws to show.
    start = time.process_time()
    run = {"tune": int(tune), "draws": 20_000, "chains": 4, "cores": 4, "seed": SEED}
    running = nutpie.sample(model, blocking=False, progress_bar=False, **run)
    for draws in range(1000, 20_001, 500):
        # The chains run abreast, and those behind are padded with NaN.
        while (trace := running.inspect()).sample_stats.logp.count("draw").min() < draws:
            time.sleep(20)
        kept = {name: trace[name].isel(draw=slice(draws)) for name in ("posterior", "sample_stats")}
        if report("nutpie", xr.DataTree.from_dict(kept), time.process_time() - start):
            break
    running.cancel()


if __name__ == "__main__":
    chosen = {"opposite": opposite, "hbci": ours, "nutpie": theirs}[sys.argv[1]]
    chosen(real_table("trials"), *sys.argv[2:])

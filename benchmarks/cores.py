"""One core against two, on the real data. Workers have started before anything is timed."""

import warnings
from functools import partial

import numpy as np
from real_data import real_table
from timing import measured, seconds

import hbci
from hbci.hierarchy.structure import Hierarchy
from hbci.parallel import run_all
from hbci.sampler.target import Everyone

HEADLINE, PLAIN = "Exp-GaussianLaplace-PM", "Const-SingleGaussian"


def compare(label, one, two):
    print(
        f"{label}: {one:.3g} s on one core, {two:.3g} s on two, ratio {one / two:.2f}", flush=True
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # The runs that start the workers do not converge.
    trials = real_table("trials")
    little = trials[trials.participant <= 2].groupby("participant").head(1100)
    calls = {
        "fit": partial(hbci.fit, HEADLINE, seed=1, progress=False),
        "sample": partial(hbci.sample, PLAIN, seed=1, tasks="UV,UA", thin=1, progress=False),
    }
    for label, call in calls.items():
        times = []
        for cores in 1, 2:
            call(little, cores=cores, **{"draws": 10, "chains": 2} if label == "sample" else {})
            times.append(measured(partial(call, trials, cores=cores))[1])
        compare(label, *times)

    # Identical jobs that share nothing: the most that this machine's second core can give.
    jobs = [(trials[trials.participant == 1],)] * 4
    compare("Equal jobs", *(measured(partial(run_all, calls["fit"], jobs, n))[1] for n in (1, 2)))

    # A chain with a core to spare shares its likelihoods out over threads.
    hierarchy = Hierarchy(*hbci.Model(HEADLINE).prepare(trials))
    population = hierarchy.population
    w = np.array(population.offset + population.design @ population.beta_mean)
    targets = (Everyone(hierarchy, hbci.Numerics(), threads) for threads in (1, 2))
    compare("One chain's likelihoods", *(seconds(own, w, repeats=30) for own in targets))

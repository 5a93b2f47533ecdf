"""One core against two, on the real data. Workers have started before anything is timed."""

import warnings
from functools import partial
from timeit import timeit

import numpy as np
from real_data import real_table

import hbci
from hbci.hierarchy.structure import Hierarchy
from hbci.parallel import run_all
from hbci.sampler.target import Everyone

HEADLINE, PLAIN = "Exp-GaussianLaplace-PM", "Const-SingleGaussian"


def compare(label, call, rounds):
    """Medians of `call(cores=…)`. One core and two take turns, so that a busy spell meets both."""
    # Two go first, because workers that are idle for a minute stop.
    times = [[timeit(partial(call, cores=n), number=1) for n in (2, 1)] for _ in range(rounds)]
    two, one = np.median(times, axis=0)
    print(f"{label}: {one:.3g} s on one core, {two:.3g} s on two, ratio {one / two:.2f}")


if __name__ == "__main__":
    trials = real_table("trials")
    fit = partial(hbci.fit, HEADLINE, seed=1, progress=False)
    # Identical jobs that share nothing: the most that this machine's second core can give.
    equal = partial(run_all, fit, [(trials[trials.participant == 1],)] * 4)
    for cores in 1, 2:
        equal(cores=cores)
    compare("Equal jobs", equal, 3)
    compare("fit", partial(fit, trials), 3)

    sample = partial(hbci.sample, PLAIN, seed=1, tasks="UV,UA", thin=1, progress=False)
    with warnings.catch_warnings(action="ignore"):  # These only load the code, and do not converge.
        for cores in 1, 2:
            sample(trials[trials.participant <= 2], cores=cores, draws=10, chains=2)
    compare("sample", partial(sample, trials), 1)

    # A chain with a core to spare shares its likelihoods out over threads.
    hierarchy = Hierarchy(*hbci.Model(HEADLINE).prepare(trials))
    population = hierarchy.population
    w = np.array(population.offset + population.design @ population.beta_mean)
    targets = {threads: Everyone(hierarchy, hbci.Numerics(), threads) for threads in (1, 2)}
    compare("One chain's likelihoods", lambda cores: targets[cores](w), 30)

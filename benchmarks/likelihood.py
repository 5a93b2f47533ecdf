"""One core: our value and gradient against the reference's value alone, side by side."""

from functools import partial

import numpy as np
import pandas as pd
from real_data import published_case, real_table, reference
from threadpoolctl import threadpool_limits
from timing import seconds

import hbci

HEADLINE, ROUNDS = "Exp-GaussianLaplace-PM", 5


def ours(strategy, trials, values):
    likelihood = hbci.Model(f"Exp-GaussianLaplace-{strategy}").likelihood(trials)
    return partial(seconds, likelihood.value_and_grad, values, repeats=11)


def participant(who):
    """Medians over rounds in which all take turns, so that a busy spell meets each of them."""
    trials, values = published_case(HEADLINE, who)
    theirs = reference().trial_likelihood
    timers = {"reference": partial(seconds, theirs, HEADLINE, values, trials, repeats=1)}
    timers["PM"] = ours("PM", trials, values)
    for strategy in "MA", "MS":
        own = published_case(f"Exp-GaussianLaplace-{strategy}", who)
        timers[strategy] = ours(strategy, trials, values)
        timers[f"{strategy} at its own fit"] = ours(strategy, *own)
    ms = 1e3 * pd.DataFrame({k: timer() for k, timer in timers.items()} for _ in range(ROUNDS))
    ratios = ms.drop(columns="PM").div(ms.PM, axis=0).add_suffix(" / PM")
    return ms[["reference", "PM"]].add_suffix(" ms").join(ratios).median()


def through_pymc(trials):
    """Both ways at the prior's medians, taking turns."""
    built = hbci.build_model(HEADLINE, trials)
    joint = built.compile_fn([built.logp(), built.dlogp()], inputs=built.value_vars)
    point = built.initial_point()
    medians = {
        p: float(built[f"{p}_group"].eval({built[f"{p}_coefficient"]: point[f"{p}_coefficient"]}))
        for p in published_case(HEADLINE, 1)[1]
    }
    parts = [hbci.Model(HEADLINE).likelihood(own) for _, own in trials.groupby("participant")]
    calls = lambda: [own.value_and_grad(medians) for own in parts], partial(joint, point)
    times = [[seconds(call, repeats=5) for call in calls] for _ in range(4 * ROUNDS)]
    direct, graph = 1e3 * np.median(times, axis=0)
    print(f"{len(trials):,} trials: {direct:.2f} ms directly, {graph:.2f} ms through PyMC")


def main():
    table = pd.DataFrame(map(participant, range(1, 16)), range(1, 16))
    print(pd.concat([table, table.agg(["min", "median", "max"])]).round(2).to_string())
    through_pymc(real_table("trials").query("participant == 1"))
    through_pymc(real_table("trials"))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()

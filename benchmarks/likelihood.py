"""One core: our value and gradient against the reference's value alone, side by side."""

from functools import partial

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


def main():
    table = pd.DataFrame(map(participant, range(1, 16)), range(1, 16))
    print(pd.concat([table, table.agg(["min", "median", "max"])]).round(2).to_string())

    built = hbci.build_model(HEADLINE, real_table("trials"))
    joint = built.compile_fn([built.logp(), built.dlogp()], inputs=built.value_vars)
    point = built.initial_point()
    medians = {
        p: float(built[f"{p}_group"].eval({built[f"{p}_coefficient"]: point[f"{p}_coefficient"]}))
        for p in published_case(HEADLINE, 1)[1]
    }
    parts = [
        hbci.Model(HEADLINE).likelihood(own)
        for _, own in real_table("trials").groupby("participant")
    ]
    direct = sum(seconds(part.value_and_grad, medians, repeats=10) for part in parts)
    print(f"All 15 at the prior's medians: {1e3 * direct:.1f} ms directly, "
          f"{1e3 * seconds(joint, point, repeats=10):.1f} ms through the PyMC model")  # fmt: skip


if __name__ == "__main__":
    with threadpool_limits(1):
        main()

"""One core: our value and gradient against the reference's value alone, side by side."""

import pandas as pd
from real_data import published_case, real_table, reference
from threadpoolctl import threadpool_limits
from timing import seconds

import hbci


def ours(strategy, trials, values):
    likelihood = hbci.Model(f"Exp-GaussianLaplace-{strategy}").likelihood(trials)
    return seconds(likelihood.value_and_grad, values, repeats=21)


def main():
    rows, name = [], "Exp-GaussianLaplace-PM"
    for participant in range(1, 16):
        trials, values = published_case(name, participant)
        quick = ours("PM", trials, values)
        slow = seconds(reference().trial_likelihood, name, values, trials, repeats=1)
        row = {"reference ms": 1e3 * slow, "PM ms": 1e3 * quick, "ratio": slow / quick}
        for strategy in "MA", "MS":
            own = published_case(f"Exp-GaussianLaplace-{strategy}", participant)
            row[f"{strategy} / PM"] = ours(strategy, trials, values) / quick
            row[f"{strategy} at its own fit / PM"] = ours(strategy, *own) / quick
        rows.append(row)
    table = pd.DataFrame(rows, range(1, 16))
    print(pd.concat([table, table.agg(["min", "median", "max"])]).round(2).to_string())

    built = hbci.build_model(name, real_table("trials"))
    joint = built.compile_fn([built.logp(), built.dlogp()], inputs=built.value_vars)
    point = built.initial_point()
    medians = {
        p: float(built[f"{p}_group"].eval({built[f"{p}_coefficient"]: point[f"{p}_coefficient"]}))
        for p in values
    }
    parts = [
        hbci.Model(name).likelihood(own) for _, own in real_table("trials").groupby("participant")
    ]
    direct = sum(seconds(part.value_and_grad, medians, repeats=10) for part in parts)
    print(f"All 15 at the prior's medians: {1e3 * direct:.1f} ms directly, "
          f"{1e3 * seconds(joint, point, repeats=10):.1f} ms through the PyMC model")  # fmt: skip


if __name__ == "__main__":
    with threadpool_limits(1):
        main()

"""Default numerics against the converged reference, at published and at scattered parameters."""

import numpy as np
import pandas as pd
from real_data import published_case, real_table, reference

import hbci
from hbci.parallel import run_all


def scattered_error(name, participant):
    """Each published value moves by about 25%, and stays where the reference can be trusted."""
    model, rng = hbci.Model(name), np.random.default_rng([7, participant])
    trials, values = published_case(name, participant)
    for key, value in values.items():
        p = model.observer.parameter(key)
        least = 0.75 if key.startswith("sigma0") else max(p.lower, 1e-3)
        values[key] = np.clip(value * np.exp(0.25 * rng.normal()), least, 0.97 * p.upper)
    exact = np.log(reference().trial_likelihood(name, values, trials, 2.0)).sum()
    return abs(model.likelihood(trials).pointwise(values).sum() - exact)


def main():
    converged = real_table("reference_nll").groupby(["model", "participant"]).nll_converged.sum()
    rows = []
    for (name, participant), nll in converged.items():
        if "Semiparam" not in name:
            trials, values = published_case(name, participant)
            error = abs(hbci.Model(name).likelihood(trials).pointwise(values).sum() + nll)
            rows.append(("published", hbci.Model(name).observer.strategy or "unisensory", error))
    names = sorted({name for name, _ in converged.index if name[-3] == "-" and "Semi" not in name})
    jobs = [(name, 1 + n % 15) for n, name in enumerate(names)]
    for (name, _), error in zip(jobs, run_all(scattered_error, jobs), strict=True):
        rows.append(("scattered", name[-2:], error))
    table = pd.DataFrame(rows, columns=["parameters", "strategy", "error"])
    print(table.groupby(["parameters", "strategy"]).error.agg(["size", "median", "max"]).round(3))


if __name__ == "__main__":
    main()

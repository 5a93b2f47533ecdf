"""Default numerics against the converged reference, at published and at scattered parameters."""

import numpy as np
import pandas as pd
from real_data import published_case, real_table, reference

import hbci
from hbci.parallel import run_all

HELD_OUT = 8000, 9000, 10000  # No spacing was chosen with these seeds.


def scattered_case(name, participant, seed):
    """Each published value moves by about 25%, and stays where the reference can be trusted."""
    model, rng = hbci.Model(name), np.random.default_rng([seed, participant])
    trials, values = published_case(name, participant)
    for key, value in values.items():
        p = model.observer.parameter(key)
        least = 0.75 if key.startswith("sigma0") else max(p.lower, 1e-3)
        values[key] = np.clip(value * np.exp(0.25 * rng.normal()), least, 0.97 * p.upper)
    return model, trials, values


def scattered_error(name, participant):
    model, trials, values = scattered_case(name, participant, 7)
    exact = np.log(reference().trial_likelihood(name, values, trials, 2.0)).sum()
    return abs(model.likelihood(trials).pointwise(values).sum() - exact)


def refined_error(name, participant, seed):
    """The reference is too slow for hundreds of cases, so these use our own finer grid."""
    model, trials, values = scattered_case(name, participant, seed)
    found, exact = (
        model.likelihood(trials, hbci.Numerics(refinement=r)).pointwise(values) for r in (1, 3)
    )
    return abs(found.sum() - exact.sum())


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
    jobs = [
        (name, who, seed + n)
        for seed in HELD_OUT
        for n, name in enumerate(names)
        for who in range(1, 16)
    ]
    for (name, *_), error in zip(jobs, run_all(refined_error, jobs), strict=True):
        rows.append(("scattered, finer grid", name[-2:], error))
    table = pd.DataFrame(rows, columns=["parameters", "strategy", "error"])
    print(table.groupby(["parameters", "strategy"]).error.agg(["size", "median", "max"]).round(3))
    print("Past the tolerance:")
    print(table[table.error > np.where(table.strategy == "MS", 0.5, 0.3)].round(2))


if __name__ == "__main__":
    main()

"""The other papers' data: `papers.py` with `heading`, `shams` or `noel`."""

import sys
import time

import numpy as np
import pandas as pd
from real_data import real_file

import hbci

CODES = {"same": 1, "different": 0, "right": 1, "left": 0}
HEADINGS = {
    "Fix-X-I": "heading-Fix", "Fix-C-I": "heading-Const-Fix", "Bay-X-I": "heading-MA",
    "Bay-C-I": "heading-Const-MA",
}  # fmt: skip
TASKS = {"unity": "unity", "bi_vest": "bi_vest", "joint": None}


def against_published(fits, name):
    """Each model's lead over the first, by -AIC/2, which estimates what their LOO does."""
    table = pd.read_csv(real_file("acerbi2018", "published_delta_loo.csv")).query("fit == @name")
    table["model"] = table.model.replace({"Fix": "Fix-X-I", "Fix-C": "Fix-C-I"})
    theirs = table.pivot(index="participant", columns="model", values="delta_loo")
    ours = pd.DataFrame(
        {k: -fit.summary.set_index("participant").aic / 2 for k, fit in fits.items()}
    )
    shared = ours.columns.intersection(theirs.columns, sort=False)
    ours, theirs = (own[shared].sub(own[shared[0]], axis=0).iloc[:, 1:] for own in (ours, theirs))
    columns = {"ours": ours.sum(), "published": theirs.sum(), "correlation": ours.corrwith(theirs)}
    print(f"{name}:\n{pd.DataFrame(columns).round(2)}", flush=True)


def heading():
    trials = hbci.read_trials(real_file("acerbi2018"), codes=CODES)
    for name, tasks in TASKS.items():
        fits = {
            k: hbci.fit(m, trials, seed=1, tasks=tasks, progress=False) for k, m in HEADINGS.items()
        }
        against_published(fits, name)
    for label, fit in fits.items():
        wide = fit.parameters.pivot(index="participant", columns="parameter", values="value")
        for level in "medium", "low":
            wide[f"sigma0_vis_{level}"] = wide.sigma0_vis * wide.pop(f"alpha_{level}")
        nll, error = fit.summary.nll.sum(), fit.summary.quadrature_error.max()
        print(f"{label}: NLL {nll:.1f}, largest quadrature error {error:.2f}")
        print(wide.agg(["mean", "sem", "median"]).round(2).to_string())


def shams():
    for name in "numerosity", "localisation":
        trials = hbci.read_trials(real_file(f"shams_{name}"))
        strategies = "MA", "PM", "MS", "Implicit", "Fusion", "Segregation"
        fits = {s: hbci.fit(f"{name}-{s}", trials, seed=1, progress=False) for s in strategies}
        table = hbci.compare(fits)[["nll", "delta_bic", "delta_bic_low", "delta_bic_high"]]
        print(table.assign(r2=[hbci.explained_variance(fits[s]) for s in table.index]).round(2))
        runs = {}
        for s in "MA", "Fusion", "Segregation":
            start, runs[s] = time.time(), hbci.sample(f"{name}-{s}", trials, 1, progress=False)
            print(f"{name}-{s}: {time.time() - start:.0f} s\n{hbci.diagnose(runs[s])}", flush=True)
        print(hbci.compare(runs)[["elpd_loo", "delta_loo", "delta_loo_se", "unreliable"]].round(1))


def noel():
    """21 and 19 people, 23 offsets, 25 repeats. Only the width of the window differs."""
    lags = np.array([10, 20, 50, 80, 100, 150, 200, 250, 300, 500, 700.0])
    design = pd.DataFrame({"participant": 0, "soa_ms": np.tile([*-lags, 0, *lags], 25)})
    model = hbci.Model("simultaneity", formulas=["k ~ group", "sigma ~ group"])
    rng, parts = np.random.default_rng(1), []
    for n, group in enumerate(["autistic"] * 21 + ["control"] * 19):
        medians = {"sigma": 80, "k": 260 if n < 21 else 200, "lapse": 0.05, "lapse_bias": 0.5}
        values = {k: median * np.exp(0.2 * rng.normal()) for k, median in medians.items()}
        own = design.assign(participant=n, group=group)
        parts.append(model.simulate(own, values | {"c": rng.normal(20, 25)}, rng))
    posterior = hbci.sample(model, pd.concat(parts), 1)
    for name in "k", "sigma":
        print(hbci.contrast(posterior, name, group=("autistic", "control")).round(2))


if __name__ == "__main__":
    {own.__name__: own for own in (heading, shams, noel)}[sys.argv[1]]()

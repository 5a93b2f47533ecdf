"""Is the posterior right? Run `calibration.py` with `ranks`, `studies` or `refits`."""

import sys
import warnings

import numpy as np
import pandas as pd
from real_data import design
from scipy import stats
from scipy.special import logsumexp

import hbci
from hbci.parallel import run_all

QUICK = {"chains": 2, "thin": 1, "cores": 1, "progress": False}
warnings.filterwarnings("ignore", "Group parameters|The posterior of")


def stimuli(people, count, tasks, seed, levels=("high",)):
    parts = [design(count, tasks, levels, [seed, n], participant=n) for n in range(people)]
    return pd.concat(parts, ignore_index=True)


def one_rank(seed):
    """Simulation-based calibration (Talts et al. 2018), on a model with two modes."""
    fixed = {"omega": 0.5, "sigma_motor": 0.5, "lapse": 0.02}
    model, trials = hbci.Model("Const-GaussianLaplace", fixed=fixed), stimuli(4, 40, ["UV"], seed)
    drawn = hbci.prior_predictive(model, trials.assign(response=0.0), 1, seed)
    trials["response"] = drawn.prior_predictive["response"].to_numpy().ravel()
    posterior = hbci.sample(model, trials, seed + 10**6, draws=250, **QUICK).posterior
    ranks = {}
    for name in model.parameter_names(trials):
        for variable in name, f"{name}_group", f"{name}_sd":
            below = (posterior[variable] < drawn.prior[variable][0, 0])[:, ::10].sum(
                ("chain", "draw")
            )
            ranks[variable] = np.ravel(below)[0]
    return ranks


def ranks(count=60):
    table = pd.DataFrame(run_all(one_rank, [(seed,) for seed in range(count)], label="Data sets"))
    # There are 51 possible ranks, which jitter makes continuous.
    uniform = (table + np.random.default_rng(0).random(table.shape)) / 51
    tests = {
        "p (Kolmogorov-Smirnov)": uniform.apply(lambda u: stats.kstest(u, "uniform").pvalue),
        "inside 90%": (abs(uniform - 0.5) < 0.45).mean(),
    }
    print(pd.DataFrame(tests).round(3))


MEDIANS = {"sigma0_V": 1.5, "sigma0_A": 4.0, "rho_A": 1.3, "sigma_s": 10.0, "lapse": 0.02}
PLANTED = 2.5  # sigma0_V in the second group


def one_study(seed, people=12):
    """100 trials a participant. `sigma0_V` differs between the groups and `sigma0_A` does not."""
    plain = {"fixed": {"sigma_motor": 0.5}}
    model, rng = hbci.Model("Const-SingleGaussian", **plain), np.random.default_rng(seed)
    trials = stimuli(people, 100, ["UV", "UA"], seed)
    trials["group"] = np.where(trials.participant % 2, "second", "first")
    truth = pd.DataFrame(
        [
            (who, p.name, p.from_link(p.to_link(medians[p.name]) + 0.25 * rng.normal()))
            for who in range(people)
            for medians in [MEDIANS | ({"sigma0_V": PLANTED} if who % 2 else {})]
            for p in map(model.observer.parameter, MEDIANS)
        ],
        columns=["participant", "parameter", "value"],
    )
    trials = model.simulate(trials, truth, rng)
    fit = hbci.fit(model, trials, seed=seed, cores=1, progress=False)
    grouped = hbci.Model(model.name, **plain, formulas=["sigma0_V ~ group", "sigma0_A ~ group"])
    posterior = hbci.sample(grouped, trials, seed, draws=600, **QUICK | {"thin": 2})
    rows = []
    for name in MEDIANS:
        true = truth[truth.parameter == name].value.to_numpy()
        low, pooled, high = (
            posterior.posterior[name].quantile([0.05, 0.5, 0.95], ("chain", "draw")).values
        )
        alone = fit.parameters[fit.parameters.parameter == name].value.to_numpy()
        ends = posterior.posterior[f"{name}_group"].quantile([0.05, 0.95], ("chain", "draw")).values
        median = [MEDIANS[name], PLANTED] if name == "sigma0_V" else MEDIANS[name]
        row = {
            "parameter": name,
            "MLE error": np.mean((alone - true) ** 2),
            "pooled error": np.mean((pooled - true) ** 2),
            "participant coverage": np.mean((low < true) & (true < high)),
            "group coverage": np.mean((ends[0] < median) & (median < ends[1])),
        }
        if name.startswith("sigma0"):
            found = hbci.contrast(posterior, name, 0.9, group=("second", "first")).iloc[0]
            row["difference found"] = float(found.low > 0 or found.high < 0)
        rows.append(row)
    return pd.DataFrame(rows)


def studies(count=50):
    tables = run_all(one_study, [(seed,) for seed in range(count)], label="Studies")
    table = pd.concat(tables).groupby("parameter", sort=False).mean()
    table[["MLE error", "pooled error"]] **= 0.5
    print(table.round(3).to_string())
    print(table[["participant coverage", "group coverage"]].mean().round(3).to_string())


def one_refit(model, trials, who):
    """The participant's likelihood, averaged over new people drawn from a fit of the others."""
    others = hbci.sample(
        model, trials[trials.participant != who], who, draws=2000, **QUICK
    ).posterior
    rng, likelihood = (
        np.random.default_rng(who),
        model.likelihood(trials[trials.participant == who]),
    )
    people = {}
    for p in map(model.observer.parameter, likelihood.parameter_names):
        centre, sd = (np.tile(others[f"{p.name}_{k}"].values.ravel(), 5) for k in ("group", "sd"))
        people[p.name] = p.from_link(rng.normal(p.to_link(centre), sd))
    logs = [likelihood.pointwise(row).sum() for row in pd.DataFrame(people).to_dict("records")]
    return logsumexp(logs) - np.log(len(logs))


def refits(people=6):
    model = hbci.Model("Const-SingleGaussian", fixed={"sigma_motor": 0.5, "lapse": 0.02})
    rng, trials = np.random.default_rng(0), stimuli(people, 60, ["UV", "UA"], 0)
    trials = pd.concat(
        model.simulate(
            own, {k: MEDIANS[k] * np.exp(0.2 * rng.normal()) for k in list(MEDIANS)[:4]}, rng
        )
        for _, own in trials.groupby("participant")
    )
    table = hbci.score([hbci.sample(model, trials, 0, progress=False)], "participant")
    table["refit"] = run_all(one_refit, [(model, trials, who) for who in range(people)])
    print(table[["participant", "elpd_loo", "loo_mcse", "pareto_k", "refit"]].round(2))


if __name__ == "__main__":
    {"ranks": ranks, "studies": studies, "refits": refits}[sys.argv[1]]()

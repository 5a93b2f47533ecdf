"""Designs, parameters and the real data, for the tests."""

import importlib.util
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hbci

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
TASKS = ("UV", "UA", "BC", "BV", "BA")
needs_real_data = pytest.mark.skipif(
    not (SHARED / "data" / "liu2026").exists(), reason="the data of Liu et al. (2026) are absent"
)

VALUES = {
    "sigma0_V": 1.2, "k1_V": 1.5, "k2_V": 0.3, "sigma0_A": 3.5, "k1_A": 2.0, "k2_A": 0.1,
    "rho_A": 1.3, "alpha_med": 1.5, "alpha_low": 2.6, "beta_V": 1.15, "beta_A": 1.4,
    "sigma_s": 8.0, "b": 1.5, "sigma_delta": 9.0, "omega": 0.4, "p_same": 0.65,
    "sigma_motor": 0.5, "lapse": 0.02, "sigma_lapse": 15.0,
}  # fmt: skip


def design(count, tasks=TASKS, levels=("high", "low"), seed=0, **labels):
    rng = np.random.default_rng(seed)
    task = np.resize(tasks, count)
    sound = rng.choice(np.arange(-15, 16, 5.0), count)
    together = (rng.random(count) < 0.5) & (task != "UV")
    light = np.where(together, sound, rng.uniform(-20, 20, count))
    table = {
        "participant": 1,
        "task": task,
        "reliability": np.where(task == "UA", None, rng.choice(levels, count)),
        "s_V": np.where(task == "UA", np.nan, light),
        "s_A": np.where(task == "UV", np.nan, sound),
    }
    return pd.DataFrame(table | labels)


def values_for(model, trials, **changes):
    observer, table = model.observer, hbci.read_trials(trials, responses=False)
    needed = observer.frozen_parameters(table) + observer.free_parameters(table)
    return {p.name: (VALUES | changes).get(p.name, p.typical) for p in needed}


def simulated(model, count, tasks=TASKS, seed=0, **changes):
    trials = design(count, tasks, seed=seed)
    values = values_for(model, trials, **changes)
    return model.simulate(trials, values, seed), values


def visual_study(sigmas, count, seed=0, **labels):
    """UV trials of one participant for each value of `sigma0_V`."""
    model, parts = hbci.Model("Const-SingleGaussian"), []
    for n, sigma in enumerate(sigmas):
        own = {name: values[n] for name, values in labels.items()}
        trials = design(count, ["UV"], ["high"], [seed, n], **{"participant": n + 1} | own)
        values = values_for(model, trials, sigma0_V=sigma)
        parts.append(model.simulate(trials, values, np.random.default_rng([seed, n, 1])))
    return pd.concat(parts, ignore_index=True)


def visual_model(**keywords):
    """Only `sigma0_V` and `sigma_s` are free, which samples in seconds."""
    fixed = {"lapse": 0.02, "sigma_motor": 0.5} | keywords.pop("fixed", {})
    return hbci.Model("Const-SingleGaussian", fixed=fixed, **keywords)


@cache
def real_table(name):
    return pd.read_csv(SHARED / "data" / "liu2026" / f"{name}.csv", dtype={"response": str})


def real_file(folder, name="trials.csv"):
    if not (path := SHARED / "data" / folder / name).exists():
        pytest.skip(f"the data of {folder} are absent")
    return path


@cache
def reference():
    path = SHARED / "reference" / "liu2026_reference.py"
    spec = importlib.util.spec_from_file_location("liu2026_reference", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def published_case(name, participant):
    trials, table = real_table("trials"), real_table("published_parameters")
    rows = table[(table.model == name) & (table.participant == participant)]
    trials = trials[trials.participant == participant]
    if rows.tasks.iloc[0] == "unisensory":
        trials = trials[trials.task.isin(["UV", "UA"])]
    shapes = published_case("Semiparametric", participant)[1] if name.startswith("Lifted") else {}
    return trials, shapes | dict(zip(rows.parameter, rows.value, strict=True))

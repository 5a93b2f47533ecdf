"""Rescore a saved fit of the real data with the converged reference: `optima.py FOLDER`."""

import sys

import numpy as np
import pandas as pd
from real_data import real_table, reference

import hbci

fit, trials = hbci.load(sys.argv[1]), real_table("trials")
noise, prior, strategy = fit.model.name.split("-")
nested = [f"{n}-{p}-{strategy}" for n in (noise, "Const") for p in (prior, "SingleGaussian")]
table = real_table("reference_nll")[lambda t: t.model.isin(nested)]
best = table.groupby(["participant", "model"]).nll_converged.sum().groupby("participant").min()
rescored = pd.Series({
    who: -np.log(reference().trial_likelihood(fit.model.name, fit.values(who), own, 1.0)).sum()
    for who, own in trials.groupby("participant")
})  # fmt: skip
print("Rescored total:", rescored.sum().round(2), "Reported:", fit.summary.nll.sum().round(2))
print(
    "Above the best published fit:",
    (rescored - best).agg(["min", "median", "max"]).round(2).to_dict(),
)

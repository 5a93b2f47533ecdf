"""Holds the result of `hbci replicate liu2026` in DIR to the published fits, one by one."""

import sys

import pandas as pd
from real_data import real_table

import hbci

study = hbci.load(sys.argv[1])
ours = study.summary.pivot(index="participant", columns="model", values="nll")
column = "nll_published_grid" if study.run.grids.published else "nll_converged"
theirs = real_table("reference_nll").groupby(["participant", "model"])[column].sum().unstack()
rows = {}
for name, fit in study.items():
    nested = [
        other
        for other, simpler in study.on(fit.run.tasks).items()
        if fit.model.observer.embedding(simpler.model.observer) is not None
    ]
    rows[name] = {
        "total - published": (ours[name] - theirs[name]).sum(),
        "worst - their nested": (ours[name] - theirs[nested].min(axis=1)).max(),
        "worst - our nested": (ours[name] - ours[nested].min(axis=1)).max(),
        "largest quadrature error": fit.summary.quadrature_error.max(),
    }
print(pd.DataFrame(rows).T.round(2).to_string())

if "lifted" in sys.argv[2:]:
    shapes = real_table("published_parameters").query("model == 'Semiparametric'")
    for name in filter(lambda name: name.startswith("Lifted"), study):
        fit = hbci.fit(name, study.trials, seed=0, shapes=shapes, numerics=study.run.numerics)
        gaps = fit.summary.set_index("participant").nll - theirs[name]
        print(f"{name} from the published shapes: total {gaps.sum():+.2f}, worst {gaps.max():+.2f}")

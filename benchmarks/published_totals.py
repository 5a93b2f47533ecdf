"""Writes data/liu2026_totals.csv: the authors' fits, summed or averaged over participants."""

import numpy as np
import pandas as pd
from real_data import ROOT, real_table

from hbci.replication.totals import PARAMETRIC_BEST, scores_of, totals

CREDIT = (
    "# Totals and means of the fits of Liu, Holland, Ma & Acerbi (2026), PLoS Comput Biol 22(5).\n"
)

keys = ["model", "participant"]
sums = real_table("reference_nll").groupby(keys)[["n_trials", "nll_converged"]].sum()
fits = real_table("published_fits").join(sums, keys)
for suffix, count in ("", 0), ("_with_frozen", 35 * fits.model.str.startswith("Lifted")):
    fits[f"aic{suffix}"] = 2 * fits.nll + 2 * (fits.n_params + count)
    fits[f"bic{suffix}"] = 2 * fits.nll + np.log(fits.n_trials) * (fits.n_params + count)
table = totals(fits, real_table("published_parameters"))
accurate = scores_of(fits.assign(nll=fits.nll_converged)).groupby("model").nll.sum()
assert PARAMETRIC_BEST in accurate
extra = (
    accurate.to_frame("value").assign(quantity="nll_accurate").set_index("quantity", append=True)
)
text = pd.concat([table, extra]).sort_index().round(5).to_csv(lineterminator="\n")
(ROOT / "data" / "liu2026_totals.csv").write_text(CREDIT + text)

"""The paper's optimisers on its grids, for three participants: `optimizers.py bads` or `cma`."""

import sys

from real_data import real_table

import hbci

name, starts = {"bads": ("Exp-GaussianLaplace", 4), "cma": ("Semiparametric", 1)}[sys.argv[1]]
trials = real_table("trials").query("participant <= 3")
fit = hbci.fit(name, trials, sys.argv[1], 0, tasks="UV,UA", numerics="published", starts=starts)
published = real_table("published_fits").query("model == @name").set_index("participant").nll
table = fit.summary.set_index("participant")
print(table.assign(above_published=table.nll - published).filter(regex="nll|above|evaluations"))

"""The paper's optimisers on its grids: `optimizers.py bads|cma STARTS PARTICIPANT...`."""

import sys

from real_data import real_table

import hbci

optimizer, (starts, *people) = sys.argv[1], map(int, sys.argv[2:])
name = {"bads": "Exp-GaussianLaplace", "cma": "Semiparametric"}[optimizer]
trials = real_table("trials").query("participant in @people")
fit = hbci.fit(name, trials, optimizer, 0, tasks="UV,UA", numerics="published", starts=starts)
published = real_table("published_fits").query("model == @name").set_index("participant").nll
table = fit.summary.set_index("participant")
print(table.assign(above_published=table.nll - published).filter(regex="nll|above|evaluations"))

"""The whole analysis, on the small simulated study that comes with the package."""

from importlib import resources
from pathlib import Path

import click

import hbci
from hbci.cli import printing
from hbci.results.folders import claim, claim_files

_TRUE_MODEL = "Const-SingleGaussian-PM"
_FITTED = (_TRUE_MODEL, "Const-SingleGaussian-PM_1", "Const-SingleGaussian-MA")


def run_demo(out: Path, cores: int | None, overwrite: bool) -> None:
    trials = hbci.read_trials(str(resources.files("hbci.example_data") / "demo.csv"))
    folders = {name: claim(out / f"fit-{name}", overwrite) for name in _FITTED}
    sampled = claim(out / f"posterior-{_TRUE_MODEL}", overwrite)
    claim_files([page := out / "report.html"], overwrite)
    click.echo(
        f"{len(trials):,} trials of {trials['participant'].nunique()} participants, simulated from "
        f"{_TRUE_MODEL}. Its rivals lack auditory recalibration (_1) or average the two causal "
        "structures (MA).\nThe first run compiles for about a minute."
    )
    fits = [hbci.fit(name, trials, seed=1, cores=cores) for name in _FITTED]
    for fit, folder in zip(fits, folders.values(), strict=True):
        fit.save(folder, overwrite)
    click.echo(f"\nSampling {_TRUE_MODEL}")
    posterior = hbci.sample(
        _TRUE_MODEL, trials, seed=1, cores=cores, out=sampled, overwrite=overwrite
    )

    printing.fit(fits[0])
    printing.posterior(posterior)
    printing.comparison(hbci.score([*fits, posterior], cores=cores))
    hbci.report([*fits, posterior], page, overwrite=overwrite, cores=cores)
    click.echo(f"\nThe results are in {out}. Open {page} in a browser.")

"""The whole analysis, on the small simulated study that comes with the package."""

from importlib import resources
from pathlib import Path

import click

import hbci
from hbci.cli import printing
from hbci.results.folders import claim, claim_files
from hbci.results.loading import opened

_TRUE_MODEL = "Const-SingleGaussian-PM"
_FITTED = (_TRUE_MODEL, "Const-SingleGaussian-PM_1", "Const-SingleGaussian-MA")
_SAMPLED = _FITTED[:2]


def run_demo(out: Path, cores: int | None, overwrite: bool) -> None:
    trials = hbci.read_trials(str(resources.files("hbci.example_data") / "demo.csv"))
    fits = {name: claim(out / f"fit-{name}", overwrite) for name in _FITTED}
    posteriors = {name: claim(out / f"posterior-{name}", overwrite) for name in _SAMPLED}
    claim_files([page := out / "report.html"], overwrite)
    click.echo(
        f"{len(trials):,} trials of {trials['participant'].nunique()} participants, simulated from "
        f"{_TRUE_MODEL}. Its rivals lack auditory recalibration (_1) or average the two causal "
        "structures (MA).\nThe first run compiles for about a minute."
    )
    for name, folder in fits.items():
        hbci.fit(name, trials, seed=1, cores=cores).save(folder, overwrite)
    for name, folder in posteriors.items():
        click.echo(f"\nSampling {name}")
        hbci.sample(name, trials, seed=1, cores=cores, out=folder, overwrite=overwrite)

    fit, posterior = opened(fits[_TRUE_MODEL]), opened(posteriors[_TRUE_MODEL])
    assert isinstance(fit, hbci.Fit) and not isinstance(posterior, hbci.Fit)
    printing.fit(fit)
    printing.posterior(posterior)
    folders = [*fits.values(), *posteriors.values()]
    hbci.report(folders, page, overwrite=overwrite, cores=cores, on_scores=printing.comparison)
    click.echo(f"\nThe results are in {out}. Open {page} in a browser.")

"""The commands that fit many models."""

from pathlib import Path
from typing import Any

import click

import hbci
from hbci.cli import options
from hbci.errors import InputError

_models = click.option(
    "--model", "models", multiple=True, help="A model's name or file. Repeat it for each model."
)
_study = click.option("--study", "file", help="A study file, in place of --model.")


def _listed(models: tuple[str, ...], file: str | None) -> Any:
    if bool(models) == bool(file):
        raise InputError("Give either --study, or --model once for each model.")
    return file or models


@click.command()
@options.data
@_study
@_models
@options.tasks
@options.study_numerics
@options.protocol
@options.study_seed
@options.cores
@options.scheduler
@options.out
@options.overwrite
def study(
    data: options.Data,
    file: str | None,
    models: tuple[str, ...],
    scheduler: str | None,
    **settings: Any,
) -> None:
    """Fit several models to each participant in DATA, and rank them.

    Fits are saved as they finish. The same command skips those that are there.
    """
    from hbci.cli import printing
    from hbci.parallel import dask_executor

    listed, trials = _listed(models, file), data.trials()
    with dask_executor(scheduler) as executor:
        printing.study(hbci.fit_study(listed, trials, executor=executor, **settings))
    click.echo(f"Saved in {settings['out']}.")


@click.command()
@options.data
@_study
@_models
@options.tasks
@options.values
@options.fitted
@click.option(
    "--size", "sizes", multiple=True, type=int,
    help="Trials a participant. Repeat it to compare sizes.  [default: as in DATA]",
)  # fmt: skip
@click.option("--repeats", default=1, show_default=True, help="Studies from each model and size.")
@options.numerics
@options.study_seed
@options.cores
@options.scheduler
@options.out
@options.overwrite
def recover(
    data: options.Data,
    file: str | None,
    models: tuple[str, ...],
    values: tuple[tuple[str, float], ...],
    folder: Path | None,
    scheduler: str | None,
    **settings: Any,
) -> None:
    """Simulate the trials in DATA from each model, and see whether fitting finds it again.

    Each model generates from its own fit to DATA. With --set or --fit, DATA needs no responses.
    """
    from hbci.cli import printing
    from hbci.parallel import dask_executor

    truth = hbci.load(folder) if folder else None
    if truth is not None and (values or not isinstance(truth, hbci.Fit | hbci.StudyFit)):
        raise InputError("--fit takes the folder of a fit or a study, and excludes --set.")
    listed, given = _listed(models, file), dict(values) or truth
    with dask_executor(scheduler) as executor:
        printing.recovery(
            hbci.recover(listed, data.trials(given is None), given, executor=executor, **settings)
        )
    click.echo(f"Saved in {settings['out']}.")


@click.command()
@click.argument("paper", type=click.Choice(["liu2026"]))
@click.option(
    "--data", type=options.PATH, help="alldata.mat, or a table of trials.  [default: download]"
)
@options.study_numerics
@options.protocol
@options.study_seed
@options.cores
@options.scheduler
@options.out
@options.overwrite
def replicate(paper: str, data: Path | None, scheduler: str | None, **settings: Any) -> None:
    """Repeat every fit, table and modelling figure of a PAPER, beside its published numbers.

    Fits are saved as they finish. The same command skips those that are there.
    """
    from hbci.cli import printing
    from hbci.parallel import dask_executor
    from hbci.replication import liu2026

    trials = hbci.datasets.liu2026(data)
    with dask_executor(scheduler) as executor:
        printing.study(liu2026.replicate(trials, executor=executor, **settings))
    click.echo(f"Saved in {settings['out']}. Start with {liu2026.PAGE}.")

"""Commands and their options. The library loads only once a command runs."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any

import click

import hbci
from hbci.cli import options, overviews, studies
from hbci.errors import InputError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        warnings.formatwarning = lambda message, *_: f"Warning: {message}\n"
        try:
            return super().invoke(ctx)
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="hbci")
def main() -> None:
    """Fit, sample and compare Bayesian observers of multisensory perception."""


for _command in (*overviews.COMMANDS, studies.study, studies.recover, studies.replicate):
    main.add_command(_command)


@main.command()
@options.data
@options.model
@options.tasks
@click.option("--optimizer", default="lbfgs", show_default=True, help="lbfgs, bads or cma.")
@click.option(
    "--starts", type=int, help="Starts for each participant.  [default: cover every mode]"
)
@click.option("--shapes", type=options.PATH, help="The fit whose shapes a lifted model takes.")
@options.numerics
@options.seed
@options.cores
@options.scheduler
@options.out
@options.overwrite
def fit(
    data: options.Data,
    model: str,
    scheduler: str | None,
    out: Path,
    overwrite: bool,
    **settings: Any,
) -> None:
    """Fit each participant in DATA by maximum likelihood."""
    from hbci.cli import printing
    from hbci.parallel import dask_executor
    from hbci.results.folders import claim

    chosen = data.model(model)
    claim(out, overwrite)
    with dask_executor(scheduler) as executor:
        result = hbci.fit(chosen, data.path, executor=executor, **settings)
    result.save(out, overwrite)
    printing.fit(result)
    click.echo(f"Saved in {out}.")


@main.command()
@options.data
@options.model
@options.tasks
@click.option("--draws", default=1000, show_default=True, help="Draws kept in each chain.")
@click.option("--chains", default=4, show_default=True)
@click.option("--thin", type=int, help="Sweeps for each draw.  [default: grow until converged]")
@options.numerics
@options.seed
@options.cores
@options.out
@options.overwrite
def sample(data: options.Data, model: str, out: Path, **settings: Any) -> None:
    """Sample the hierarchical posterior over the participants in DATA.

    The same command resumes an interrupted run.
    """
    from hbci.cli import printing

    printing.posterior(hbci.sample(data.model(model), data.path, out=out, **settings))
    click.echo(f"Saved in {out}.")


@main.command()
@click.argument("folders", nargs=-1, required=True, type=options.PATH)
@click.option(
    "--unit", default="trial", show_default=True, help="What LOO leaves out: trial or participant."
)
@click.option("--tasks", help="Which of a study's sets of tasks to compare, such as all.")
@options.cores
@click.option("--out", type=options.PATH, help="A folder for the tables as CSV.")
@options.overwrite
def compare(
    folders: tuple[Path, ...],
    unit: str,
    tasks: str | None,
    cores: int | None,
    out: Path | None,
    overwrite: bool,
) -> None:
    """Rank the results in FOLDERS: fits by NLL, AIC and BIC, posteriors by LOO and WAIC.

    A study's folder stands for its fits, or with --tasks for those of one set of tasks.
    """
    from hbci.cli import printing
    from hbci.results.folders import claim_files, write_file, write_table

    files = [out / name for name in ("comparison.csv", "participants.csv")] if out else []
    claim_files(files, overwrite)
    scores = hbci.score(
        [e for f in folders for e in _entries(f, tasks)], unit, cores=cores, progress=True
    )
    printing.comparison(scores)
    for table, file in zip((hbci.compare(scores).reset_index(), scores), files, strict=False):
        write_file(file, partial(write_table, table), overwrite)


@main.command()
@click.argument("folder", type=options.PATH)
@click.argument("parameter")
@click.argument("covariate")
@click.argument("levels", nargs=2)
def contrast(folder: Path, parameter: str, covariate: str, levels: tuple[str, str]) -> None:
    """The group's PARAMETER at the first of two LEVELS of a COVARIATE, minus that at the second."""
    from hbci.cli import printing
    from hbci.results.loading import opened

    posterior = opened(folder)
    if isinstance(posterior, hbci.Fit):
        raise InputError(f"{folder} holds a fit. Contrasts need a posterior from `hbci sample`.")
    coords = posterior["posterior"].coords
    known = coords[covariate].to_numpy().tolist() if covariate in coords else []
    spelled = {
        text: v for v in known for text in (str(v), f"{v:g}" if isinstance(v, float) else "")
    }
    pair = tuple(spelled.get(level, level) for level in levels)
    printing.table(hbci.contrast(posterior, parameter, 0.95, **{covariate: pair}))


@main.command()
@options.data
@options.model
@options.values
@options.fitted
@options.seed
@click.option("--out", required=True, type=options.PATH, help="The CSV file to write.")
@options.overwrite
def simulate(
    data: options.Data,
    model: str,
    values: tuple[tuple[str, float], ...],
    folder: Path | None,
    seed: int | None,
    out: Path,
    overwrite: bool,
) -> None:
    """Simulate responses to the stimuli in DATA."""
    from hbci.parallel import chosen_seed
    from hbci.results.folders import claim_files, write_file, write_table

    fitted = hbci.load(folder) if folder else None
    if fitted is not None and (values or not isinstance(fitted, hbci.Fit)):
        raise InputError("--fit takes the folder of a fit, and cannot be combined with --set.")
    claim_files([out], overwrite)
    params = dict(values) if fitted is None else fitted.parameters
    table = data.model(model).simulate(data.path, params, chosen_seed(seed))
    write_file(out, partial(write_table, table), overwrite)


@main.command()
@click.option(
    "--out",
    default="hbci-demo",
    show_default=True,
    type=options.PATH,
    help="The folder for the results.",
)
@options.cores
@options.overwrite
def demo(out: Path, cores: int | None, overwrite: bool) -> None:
    """Fit, sample, compare and plot a small simulated study."""
    from hbci.cli.demo import run_demo

    run_demo(out, cores, overwrite)


def _entries(folder: Path, tasks: str | None) -> list[Any]:
    from hbci.results.loading import run_in

    if run_in(folder).kind != "study":
        if tasks:
            raise InputError(f"--tasks chooses among the fits of a study, and {folder} is not one.")
        return [folder]
    study = hbci.load(folder)
    assert isinstance(study, hbci.StudyFit)
    if tasks is None and len(study.task_sets) > 1:
        raise InputError(f"Choose with --tasks: {folder} has {' and '.join(study.task_sets)}.")
    return list(study.on(tasks or study.task_sets[0]).values())

"""Commands and their options. The library loads only once a command runs."""

import warnings
from pathlib import Path
from typing import Any

import click

import hbci
from hbci.errors import InputError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        warnings.formatwarning = lambda message, *_: f"Warning: {message}\n"
        try:
            return super().invoke(ctx)
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from None


_PATH = click.Path(path_type=Path)
data = click.argument("data", type=_PATH)
model = click.option(
    "--model", required=True, help="A name such as Exp-GaussianLaplace-PM, or a TOML file."
)
tasks = click.option("--tasks", help="The tasks to use, such as UV,UA.  [default: all]")
numerics = click.option(
    "--numerics", default="accurate", show_default=True, help="accurate or published."
)
seed = click.option("--seed", type=int, help="The same seed gives the same result.")
cores = click.option("--cores", type=int, help="Processes to use.  [default: all]")
out = click.option("--out", required=True, type=_PATH, help="The folder for the result.")
overwrite = click.option(
    "--overwrite", is_flag=True, help="Replace a result that is already there."
)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="hbci")
def main() -> None:
    """Fit, sample and compare Bayesian observers of multisensory perception."""


@main.command()
@data
@model
@tasks
@click.option("--optimizer", default="lbfgs", show_default=True, help="lbfgs, bads or cma.")
@click.option(
    "--starts", type=int, help="Starts for each participant.  [default: cover every mode]"
)
@numerics
@seed
@cores
@out
@overwrite
def fit(data: Path, model: str, out: Path, overwrite: bool, **options: Any) -> None:
    """Fit each participant in DATA by maximum likelihood."""
    from hbci.cli import printing
    from hbci.results.folders import claim

    trials, chosen = hbci.read_trials(data), hbci.Model(model)
    claim(out, overwrite)
    result = hbci.fit(chosen, trials, **options)
    result.save(out, overwrite)
    printing.fit(result)
    click.echo(f"Saved in {out}.")


@main.command()
@data
@model
@tasks
@click.option("--draws", default=1000, show_default=True, help="Draws kept in each chain.")
@click.option("--chains", default=4, show_default=True)
@click.option("--thin", type=int, help="Sweeps for each draw.  [default: grow until converged]")
@numerics
@seed
@cores
@out
@overwrite
def sample(data: Path, model: str, out: Path, **options: Any) -> None:
    """Sample the hierarchical posterior over the participants in DATA.

    The same command resumes an interrupted run.
    """
    from hbci.cli import printing

    trials = hbci.read_trials(data)
    printing.posterior(hbci.sample(hbci.Model(model), trials, out=out, **options))
    click.echo(f"Saved in {out}.")


@main.command()
@click.argument("folders", nargs=-1, required=True, type=_PATH)
@click.option(
    "--unit", default="trial", show_default=True, help="What LOO leaves out: trial or participant."
)
@cores
@click.option("--out", type=_PATH, help="A folder for the tables as CSV.")
@overwrite
def compare(
    folders: tuple[Path, ...], unit: str, cores: int | None, out: Path | None, overwrite: bool
) -> None:
    """Rank the results in FOLDERS: fits by NLL, AIC and BIC, posteriors by LOO and WAIC."""
    from hbci.cli import printing
    from hbci.results.folders import write_table

    files = [out / name for name in ("comparison.csv", "participants.csv")] if out else []
    _prepare(files, overwrite)
    scores = hbci.score(folders, unit, cores=cores, progress=True)
    printing.comparison(scores)
    for table, file in zip((hbci.compare(scores).reset_index(), scores), files, strict=False):
        write_table(table, file)


@main.command()
@click.argument("folder", type=_PATH)
@click.argument("parameter")
@click.argument("covariate")
@click.argument("levels", nargs=2)
def contrast(folder: Path, parameter: str, covariate: str, levels: tuple[str, str]) -> None:
    """The group's PARAMETER at the first of two LEVELS of a COVARIATE, minus that at the second."""
    from hbci.cli import printing

    posterior = hbci.load(folder)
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
@data
@model
@click.option(
    "--set",
    "values",
    multiple=True,
    type=(str, float),
    metavar="NAME VALUE",
    help="A parameter's value for everyone.",
)
@click.option(
    "--fit", "folder", type=_PATH, help="A fit whose estimates to use, in place of --set."
)
@seed
@click.option("--out", required=True, type=_PATH, help="The CSV file to write.")
@overwrite
def simulate(
    data: Path,
    model: str,
    values: tuple[tuple[str, float], ...],
    folder: Path | None,
    seed: int | None,
    out: Path,
    overwrite: bool,
) -> None:
    """Simulate responses to the stimuli in DATA."""
    from hbci.parallel import chosen_seed
    from hbci.results.folders import write_table

    fitted = hbci.load(folder) if folder else None
    if fitted is not None and (values or not isinstance(fitted, hbci.Fit)):
        raise InputError("--fit takes the folder of a fit, and cannot be combined with --set.")
    _prepare([out], overwrite)
    params = dict(values) if fitted is None else fitted.parameters
    write_table(hbci.Model(model).simulate(data, params, chosen_seed(seed)), out)


@main.command()
@click.argument("folder", type=_PATH)
@click.option(
    "--format", "suffix", default="png", type=click.Choice(["png", "pdf", "svg"]), show_default=True
)
@overwrite
def plot(folder: Path, suffix: str, overwrite: bool) -> None:
    """Draw the standard figures of the result in FOLDER, into that folder."""
    from hbci.cli.figures import drawings

    figures = {
        folder / f"{name}.{suffix}": draw for name, draw in drawings(hbci.load(folder)).items()
    }
    _prepare(list(figures), overwrite)
    for path, draw in figures.items():
        draw().savefig(path, dpi=150)
        click.echo(path)


@main.command()
@click.option(
    "--out", default="hbci-demo", show_default=True, type=_PATH, help="The folder for the results."
)
@cores
@overwrite
def demo(out: Path, cores: int | None, overwrite: bool) -> None:
    """Fit, sample, compare and plot a small simulated study."""
    from hbci.cli.demo import run_demo

    run_demo(out, cores, overwrite)


def _prepare(files: list[Path], overwrite: bool) -> None:
    for file in files:
        if file.exists() and not overwrite:
            raise InputError(f"{file} already exists. Add --overwrite to replace it.")
        file.parent.mkdir(parents=True, exist_ok=True)

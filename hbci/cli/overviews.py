"""The commands that describe: a table, the models, and results."""

from functools import partial
from pathlib import Path

import click

import hbci
from hbci.cli import options
from hbci.errors import InputError


@click.command()
@options.data
def check(data: options.Data) -> None:
    """Say what DATA holds, what looks wrong in it, and which models suit it."""
    click.echo(hbci.check(data.path, columns=data.columns, codes=data.codes))


@click.command()
@click.argument("model", required=False)
@click.argument("data", required=False, type=options.PATH)
def models(model: str | None, data: Path | None) -> None:
    """List the models. With a MODEL, show its file, and its parameters for the trials in DATA."""
    from hbci.catalogue import listing
    from hbci.cli import printing
    from hbci.model_sources import BUNDLED, bundled_file

    if model is None:
        return click.echo(listing())
    if (name := model.casefold()) in (*BUNDLED, "template", "own_family") and data is None:
        return click.echo(bundled_file(f"{name}.toml").read_text(encoding="utf-8"), nl=False)
    if data is None and hbci.Model(model).specification.awaits_trials:
        raise InputError(f"The parameters of {model} depend on the trials. Give DATA as well.")
    printing.table(hbci.parameter_table(model, data), "Bounds, and the prior of the group's median")


@click.command()
@click.argument("folder", type=options.PATH)
@click.option("--format", "suffix", default="png", type=options.FORMATS, show_default=True)
@options.overwrite
def plot(folder: Path, suffix: str, overwrite: bool) -> None:
    """Draw the standard figures of the result in FOLDER, into that folder."""
    from hbci.reporting.figures import drawings
    from hbci.results.folders import claim_files, write_file

    figures = {folder / f"{k}.{suffix}": draw for k, draw in drawings(hbci.load(folder)).items()}
    claim_files(figures, overwrite)
    for path, draw in figures.items():
        try:
            figure = draw()
        except InputError as error:
            click.echo(f"No {path.name}: {error}")
        else:
            write_file(path, partial(figure.savefig, dpi=150), overwrite)
            click.echo(path)


@click.command()
@click.argument("folders", nargs=-1, required=True, type=options.PATH)
@click.option("--out", default="report.html", type=options.PATH, show_default=True)
@click.option(
    "--figures", "formats", multiple=True, type=options.FORMATS,
    help="Also save the figures in this format, in a folder beside the page.",
)  # fmt: skip
@options.cores
@options.overwrite
def report(
    folders: tuple[Path, ...],
    out: Path,
    formats: tuple[str, ...],
    cores: int | None,
    overwrite: bool,
) -> None:
    """Write one HTML page about the fits, posteriors and studies in FOLDERS."""
    path = hbci.report(
        folders, out, formats=formats, overwrite=overwrite, cores=cores, progress=True
    )
    click.echo(f"Open {path} in a browser.")


COMMANDS = check, models, plot, report

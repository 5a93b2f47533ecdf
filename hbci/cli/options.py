"""Arguments and options that commands share."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path)
data = click.argument("data", type=PATH)
model = click.option(
    "--model", required=True, help="A name such as Exp-GaussianLaplace-PM, or a TOML file."
)
tasks = click.option("--tasks", help="The tasks to use, such as UV,UA.  [default: all]")
numerics = click.option(
    "--numerics", default="accurate", show_default=True, help="accurate or published."
)
seed = click.option("--seed", type=int, help="The same seed gives the same result.")
cores = click.option("--cores", type=int, help="Processes to use.  [default: all]")
out = click.option("--out", required=True, type=PATH, help="The folder for the result.")
overwrite = click.option(
    "--overwrite", is_flag=True, help="Replace a result that is already there."
)
scheduler = click.option(
    "--scheduler", metavar="ADDRESS", help="A Dask scheduler whose workers do the fits."
)
protocol = click.option(
    "--protocol", is_flag=True, help="Use the optimizers, starts and grids that the study names."
)
study_numerics = click.option("--numerics", help="accurate or published.  [default: accurate]")
study_seed = click.option("--seed", default=0, show_default=True)
values = click.option(
    "--set", "values", multiple=True, type=(str, float), metavar="NAME VALUE",
    help="A parameter's value for everyone.",
)  # fmt: skip
fitted = click.option(
    "--fit", "folder", type=PATH, help="A fit whose estimates to use, in place of --set."
)

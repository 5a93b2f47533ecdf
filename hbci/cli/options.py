"""Arguments and options that commands share."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple

import click

import hbci

PATH = click.Path(path_type=Path)
FORMATS = click.Choice(["png", "pdf", "svg"])


class Data(NamedTuple):
    """The DATA argument, with the options that say how to read it."""

    path: Path
    columns: dict[str, str]
    codes: dict[str, str]

    def model(self, source: str) -> Any:
        """The model, amended to read these columns and codes."""
        return hbci.Model(source, columns=self.columns, codes=self.codes)

    def trials(self, responses: bool = True) -> Any:
        """For several models, which read the path in their own way unless options are given."""
        if not (self.columns or self.codes):
            return self.path
        return hbci.read_trials(
            self.path, responses=responses, columns=self.columns, codes=self.codes
        )


def _pairs(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Any:
    pairs = {key.strip(): value for key, _, value in (text.partition("=") for text in given)}
    if len(pairs) < len(given) or not all(pairs.values()):
        raise click.BadParameter(f"write each once, as {option.metavar}.")
    return pairs


def data(command: Callable[..., None]) -> Callable[..., None]:
    @click.argument("path", metavar="DATA", type=PATH)
    @click.option(
        "--column", "columns", multiple=True, callback=_pairs, metavar="STANDARD=YOURS",
        help="Your name for a standard column, such as s_V=light_x.",
    )  # fmt: skip
    @click.option(
        "--code", "codes", multiple=True, callback=_pairs, metavar="WORD=CODE",
        help="Your code for a standard word, such as same=1.",
    )  # fmt: skip
    @wraps(command)
    def reading(path: Path, columns: Any, codes: Any, **others: Any) -> None:
        command(Data(path, columns, codes), **others)

    return reading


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

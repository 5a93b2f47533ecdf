"""Saving and opening any kind of result."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from hbci.errors import InputError
from hbci.model import Model
from hbci.observer.observer import Observer
from hbci.results.fits import Fit
from hbci.results.folders import FINISHED_FITS, RUN_FILE, UNFINISHED, Location, write_result
from hbci.results.posteriors import model_of, run_of, trials_of
from hbci.results.recoveries import Recovery
from hbci.results.run import Run
from hbci.results.studies import StudyFit

type Result = Fit | xr.DataTree  # of one model
type Saved = Result | StudyFit | Recovery

_TABLES: dict[str, Any] = {"fit": Fit, "study": StudyFit, "recovery": Recovery}


def save(result: Saved, folder: Location, overwrite: bool = False) -> None:
    """Write a result as the command line does."""
    if isinstance(result, Fit | StudyFit | Recovery):
        result.save(folder, overwrite)
    else:
        writers = {"posterior.nc": lambda path: result.to_netcdf(path, engine="h5netcdf")}
        write_result(folder, run_of(result), writers, overwrite)


def run_in(folder: Location) -> Run:
    path = Path(folder)
    if not (path / RUN_FILE).is_file():
        if (path / UNFINISHED).exists() or (path / FINISHED_FITS).exists():
            raise InputError(f"The run in {path} is unfinished. Run the same command to resume it.")
        raise InputError(f"{path} is not a folder with a result: it has no {RUN_FILE}.")
    with _reading(path):
        return Run.from_json((path / RUN_FILE).read_text(encoding="utf-8"))


def load(folder: Location) -> Saved:
    """The `Fit`, posterior, `StudyFit` or `Recovery` that a folder holds."""
    path, run = Path(folder), run_in(folder)
    with _reading(path):
        if run.kind in _TABLES:
            return _TABLES[run.kind].read(path, run)
        return xr.load_datatree(path / "posterior.nc", engine="h5netcdf")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"The result in {path} is damaged: {error}") from None


def opened(result: Result | Location) -> Result:
    """The fit or posterior of one model."""
    found = load(result) if isinstance(result, str | os.PathLike) else result
    if not isinstance(found, Fit | xr.DataTree):
        raise InputError(f"That needs a fit or a posterior of one model, not {found!r}.")
    return found


def trials_in(result: Result) -> pd.DataFrame:
    return result.trials if isinstance(result, Fit) else trials_of(result)


def model_in(result: Result) -> Model:
    return result.model if isinstance(result, Fit) else model_of(result)


def observer_in(result: Result) -> Observer:
    return model_in(result).observer


def record(result: Result) -> Run:
    return result.run if isinstance(result, Fit) else run_of(result)

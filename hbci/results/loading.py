"""Saving and opening either kind of result."""

from pathlib import Path

import xarray as xr

from hbci.errors import InputError
from hbci.results.fits import Fit
from hbci.results.folders import RUN_FILE, UNFINISHED, Location, write_result
from hbci.results.posteriors import run_of
from hbci.results.run import Run

type Result = Fit | xr.DataTree


def save(result: Result, folder: Location, overwrite: bool = False) -> None:
    """Write a fit or a posterior as the command line does."""
    if isinstance(result, Fit):
        result.save(folder, overwrite)
    else:
        writers = {"posterior.nc": lambda path: result.to_netcdf(path, engine="h5netcdf")}
        write_result(folder, run_of(result), writers, overwrite)


def load(folder: Location) -> Result:
    """The `Fit` or the posterior that a folder holds."""
    path = Path(folder)
    if not (path / RUN_FILE).is_file():
        if (path / UNFINISHED).exists():
            raise InputError(f"The run in {path} is unfinished. Run the same command to resume it.")
        raise InputError(f"{path} is not a folder with a result: it has no {RUN_FILE}.")
    try:
        run = Run.from_json((path / RUN_FILE).read_text(encoding="utf-8"))
        if run.kind == "fit":
            return Fit.read(path, run)
        return xr.load_datatree(path / "posterior.nc", engine="h5netcdf")
    except InputError:
        raise
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"The result in {path} is damaged: {error}") from None


def opened(result: Result | Location) -> Result:
    return result if isinstance(result, Fit | xr.DataTree) else load(result)


def record(result: Result) -> Run:
    return result.run if isinstance(result, Fit) else run_of(result)

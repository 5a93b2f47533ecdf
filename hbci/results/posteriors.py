"""A posterior is a plain ArviZ DataTree that also carries its trials and its run record."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hbci.errors import InputError
from hbci.model import Model
from hbci.results.run import Run
from hbci.trials.columns import role_columns
from hbci.trials.reading import read_trials
from hbci.trials.selection import coded_responses

_RUN = "hbci_run"


def response_coordinates(trials: pd.DataFrame) -> dict[str, Any]:
    """The dimensions of the coded responses: `trial`, and for joint reports also `report`."""
    senses = [name.removeprefix("response_") for name in role_columns(trials, "response")]
    return {"trial": np.arange(len(trials))} | ({} if "response" in trials else {"report": senses})


def tree_of(run: Run, trials: pd.DataFrame, **groups: xr.Dataset) -> xr.DataTree:
    """`trials` should hold only the covariates that the model uses."""
    coords = response_coordinates(trials)
    design = {
        name: ("trial", column.to_numpy(None if column.dtype.kind in "biuf" else str, na_value=""))
        if column.dtype.kind == "O"
        else ("trial", column.to_numpy())
        for name, column in trials.drop(columns=role_columns(trials, "response")).items()
    }
    groups["constant_data"] = xr.Dataset(design, {"trial": coords["trial"]})
    groups["observed_data"] = xr.Dataset(
        {"response": xr.DataArray(coded_responses(trials), coords)}
    )
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs={_RUN: run.to_json()}), **groups})


def run_of(tree: xr.DataTree) -> Run:
    if not isinstance(tree, xr.DataTree) or _RUN not in tree.attrs:
        raise InputError("That is not a result of hbci.fit, hbci.sample or hbci.load.")
    return Run.from_json(tree.attrs[_RUN])


def model_of(tree: xr.DataTree) -> Model:
    return Model(**run_of(tree).model)


def trials_of(tree: xr.DataTree) -> pd.DataFrame:
    design = read_trials(tree["constant_data"].to_dataset().to_dataframe(), responses=False)
    coded = tree["observed_data"]["response"].to_numpy()
    return model_of(tree).observer.with_responses(design, coded)


def group_variables(tree: xr.DataTree) -> list[str]:
    """The group's medians and SDs."""
    return [
        str(name) for name in tree["posterior"].data_vars if str(name).endswith(("_group", "_sd"))
    ]


def thinned(draws: xr.Dataset, most: int) -> xr.Dataset:
    """At most `most` draws in all, evenly spaced along every chain."""
    each = max(1, most // draws.sizes["chain"])
    return draws.isel(draw=slice(None, None, -(-draws.sizes["draw"] // each)))

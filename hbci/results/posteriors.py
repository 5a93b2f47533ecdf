"""A posterior is a plain ArviZ DataTree that also carries its trials and its run record."""

import numpy as np
import pandas as pd
import xarray as xr

from hbci.errors import InputError
from hbci.model import Model
from hbci.results.run import Run
from hbci.trials.reading import read_trials
from hbci.trials.selection import coded_responses, with_responses

_RUN = "hbci_run"


def tree_of(run: Run, trials: pd.DataFrame, **groups: xr.Dataset) -> xr.DataTree:
    """`trials` should hold only the covariates that the model uses."""
    coords = {"trial": np.arange(len(trials))}
    design = {
        name: ("trial", column.to_numpy(None if column.dtype.kind in "biuf" else str, na_value=""))
        if column.dtype.kind == "O"
        else ("trial", column.to_numpy())
        for name, column in trials.drop(columns="response").items()
    }
    groups["constant_data"] = xr.Dataset(design, coords)
    groups["observed_data"] = xr.Dataset({"response": ("trial", coded_responses(trials))}, coords)
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs={_RUN: run.to_json()}), **groups})


def run_of(tree: xr.DataTree) -> Run:
    if not isinstance(tree, xr.DataTree) or _RUN not in tree.attrs:
        raise InputError("That is not a result of hbci.fit, hbci.sample or hbci.load.")
    return Run.from_json(tree.attrs[_RUN])


def model_of(tree: xr.DataTree) -> Model:
    return Model(**run_of(tree).model)


def trials_of(tree: xr.DataTree) -> pd.DataFrame:
    design = read_trials(tree["constant_data"].to_dataset().to_dataframe(), responses=False)
    return with_responses(design, tree["observed_data"]["response"].to_numpy())


def group_variables(tree: xr.DataTree) -> list[str]:
    """The group's medians and SDs."""
    return [
        str(name) for name in tree["posterior"].data_vars if str(name).endswith(("_group", "_sd"))
    ]


def thinned(draws: xr.Dataset, most: int) -> xr.Dataset:
    """At most `most` draws in all, evenly spaced along every chain."""
    each = max(1, most // draws.sizes["chain"])
    return draws.isel(draw=slice(None, None, -(-draws.sizes["draw"] // each)))

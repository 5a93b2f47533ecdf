"""Differences between groups or conditions, in natural units."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from hbci.errors import InputError


def summarise(draws: xr.DataArray, probability: float = 0.95) -> pd.DataFrame:
    """Median and central interval, with one row for each combination of the other dimensions."""
    if not 0 < probability < 1:
        raise InputError(f"probability must be between 0 and 1, not {probability}.")
    levels = {"median": 0.5, "low": (1 - probability) / 2, "high": (1 + probability) / 2}
    rest = [dim for dim in draws.dims if dim not in ("chain", "draw")]
    flat = draws.transpose("chain", "draw", *rest).to_numpy()
    flat = flat.reshape(flat.shape[0] * flat.shape[1], -1)
    labels = [
        ", ".join(f"{dim}={draws[dim].to_numpy()[n]}" for dim, n in zip(rest, at, strict=True))
        for at in np.ndindex(*(draws.sizes[dim] for dim in rest))
    ]
    index = [f"{draws.name}[{label}]" if label else draws.name for label in labels]
    return pd.DataFrame({name: np.quantile(flat, q, axis=0) for name, q in levels.items()}, index)


def contrast(
    posterior: xr.DataTree, parameter: str, /, probability: float = 0.95, **levels: tuple[Any, Any]
) -> pd.DataFrame:
    """The group's median of `parameter` at one level of a covariate, minus that at another.

    >>> contrast(posterior, "p_same", group=("autistic", "control"))

    Two covariates give a difference of differences. Any that are not named get a row a level.
    """
    if f"{parameter}_group" not in posterior["posterior"]:
        raise InputError(f"The posterior has no group value of {parameter!r}.")
    draws = posterior["posterior"].to_dataset()[f"{parameter}_group"]
    covariates = [str(dim) for dim in draws.dims[2:]]
    if not levels or not set(levels) <= set(covariates):
        raise InputError(
            f"Name two levels of a covariate in the formula for {parameter}. It depends on: "
            f"{', '.join(covariates) or 'nothing'}."
        )
    for name, pair in levels.items():
        known = draws[name].to_numpy().tolist()
        if (
            not isinstance(pair, tuple | list)
            or len(pair) != 2
            or any(x not in known for x in pair)
        ):
            raise InputError(f"Give two levels of {name}, out of {', '.join(map(repr, known))}.")
        draws = draws.sel({name: pair[0]}, drop=True) - draws.sel({name: pair[1]}, drop=True)
    label = " × ".join(f"{first} − {second}" for first, second in levels.values())
    table = summarise(draws.rename(f"{parameter}: {label}"), probability)
    return table.assign(p_positive=np.ravel((draws > 0).mean(("chain", "draw"))))

"""The noise and prior as curves. Unlike the parameters, these mean the same in every mode."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.integrate import cumulative_trapezoid

from hbci.evaluation.contrasts import summarise
from hbci.likelihood import compiled
from hbci.likelihood.slots import Slots
from hbci.observer.grid import on_grid
from hbci.observer.parameters import EDGE
from hbci.results.fits import Fit
from hbci.results.loading import Result, observer_in
from hbci.results.posteriors import thinned, trials_of
from hbci.trials.columns import presented

_SUMMARY_AT, _NEAR_ZERO = (0.0, 5.0, 15.0), 1.0


def curves(result: Result, draws: int = 400) -> xr.Dataset:
    """Each participant's `sigma_<modality>`, `prior_density` and `prior_mass`, against `s`.

    Noise is that of unisensory trials at the reference reliability. `prior_mass` is the mass
    within ±s. A posterior is thinned to at most `draws`.
    """
    observer = on_grid(observer_in(result))
    if isinstance(result, Fit):
        trials, people = result.trials, result.summary["participant"]
        table = result.parameters.pivot(index="participant", columns="parameter", values="value")
        table = table.reindex(pd.Index(people.to_numpy())).rename_axis("participant")
        values = xr.Dataset(table, {"participant": table.index})
    else:
        trials, values = trials_of(result), thinned(result["posterior"].to_dataset(), draws)
    slots = Slots(observer, trials)
    shapes = [p.name for family in observer.families[:3] for p in family.parameters]
    template = xr.zeros_like(values["participant"], float)
    template, *columns = xr.broadcast(template, *(values[k] for k in shapes if k in values))
    theta = np.tile(slots.defaults, (template.size, 1))
    for column in columns:
        theta[:, slots.names.index(str(column.name))] = column.to_numpy().ravel()

    graded = 0.1 * np.sinh(np.linspace(0, np.arcsinh(EDGE / 0.1), 120))
    s = observer.scale * np.union1d(graded, [*_SUMMARY_AT, _NEAR_ZERO])
    visual, auditory, log_prior, _ = compiled.curves(observer, theta, s)
    density = np.exp(log_prior - log_prior.max(axis=1, keepdims=True))
    mass = 2 * cumulative_trapezoid(density, s, initial=0)
    tables = {"prior_density": density / mass[:, -1:], "prior_mass": mass / mass[:, -1:]}
    for modality, sd in zip(observer.modalities, (visual, auditory), strict=True):
        if presented(trials, modality).any():
            tables[f"sigma_{modality}"] = sd
    variables = {
        k: ((*template.dims, "s"), v.reshape(*template.shape, -1)) for k, v in tables.items()
    }
    return xr.Dataset(variables, {**template.coords, "s": s})


def shape_summary(posterior: xr.DataTree, probability: float = 0.95) -> pd.DataFrame:
    """Noise at 0°, 5° and 15°, and the prior's mass within 1°: medians over participants.

    Those distances scale with the model's range.
    """
    typical, scale = curves(posterior).median("participant"), observer_in(posterior).scale
    at = [scale * s for s in _SUMMARY_AT]
    noises = [own.sel(s=at) for name, own in typical.items() if str(name).startswith("sigma_")]
    parts = [*noises, typical["prior_mass"].sel(s=[scale * _NEAR_ZERO])]
    return pd.concat([summarise(part, probability) for part in parts])

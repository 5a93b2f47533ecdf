"""Figures of parameters and of the curves that they describe."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from hbci.errors import InputError
from hbci.evaluation import shapes
from hbci.plots.panels import literal, panels
from hbci.results.fits import Fit
from hbci.results.loading import Result

_LABELS = {
    "sigma_V": "Visual noise SD (°)",
    "sigma_A": "Auditory noise SD (°)",
    "prior_density": "Prior density (1/°)",
}
_BAND = (0.025, 0.5, 0.975)


def curves(result: Result, reach: float = 25.0) -> Figure:
    """Each participant's noise and prior, and their median with a 95% credible band."""
    values = shapes.curves(result).sel(s=slice(0, reach))
    names = [name for name in _LABELS if name in values]
    sampled = [dim for dim in ("chain", "draw") if dim in values.dims]
    conditions = [dim for dim in values.dims if dim not in (*sampled, "participant", "s")]
    figure, axes = panels(len(names))
    for axis, name in zip(axes, names, strict=True):
        for n, at in enumerate(np.ndindex(*(values.sizes[dim] for dim in conditions))):
            own = values[name].isel(dict(zip(conditions, at, strict=True)))
            label = literal(", ".join(f"{dim} = {own[dim].item()}" for dim in conditions))
            people = own.median(sampled) if sampled else own
            axis.plot(own["s"], people.transpose("s", ...), color=f"C{n}", alpha=0.25, lw=0.7)
            typical = own.median("participant")
            if sampled:
                low, typical, high = typical.quantile(_BAND, sampled)
                axis.fill_between(own["s"], low, high, color=f"C{n}", alpha=0.3, lw=0)
            axis.plot(own["s"], typical, color=f"C{n}", lw=2, label=label)
        axis.set(xlabel="Distance from the centre (°)", ylabel=_LABELS[name])
        axis.set_ylim(bottom=0)
    axes[-1].set(yscale="log", ylim=(1e-4, 1.5 * float(values["prior_density"].max())))
    if conditions:
        axes[0].legend(frameon=False)
    return figure


def shrinkage(fit: Fit, posterior: xr.DataTree) -> Figure:
    """Each participant's posterior median and 95% interval, against their own fit."""
    draws = posterior["posterior"].to_dataset()
    estimates = fit.parameters.pivot(index="participant", columns="parameter", values="value")
    estimates = estimates.reindex(draws["participant"].to_numpy()).dropna(axis=1, how="all")
    names = [name for name in draws if name in estimates and draws[name].ndim == 3]
    if not names:
        raise InputError("The fit and the posterior have no participants and parameters in common.")
    figure, axes = panels(len(names), columns=4, size=2.8)
    for axis, name in zip(axes, names, strict=True):
        low, middle, high = draws[name].quantile(_BAND, ("chain", "draw")).to_numpy()
        axis.errorbar(estimates[name], middle, (middle - low, high - middle), fmt="o", ms=3, lw=0.7)
        axis.axline((middle[0], middle[0]), slope=1, color="0.6", lw=0.8)
        axis.set_title(literal(name), size="medium")
    figure.supxlabel("Maximum likelihood")
    figure.supylabel("Posterior")
    return figure

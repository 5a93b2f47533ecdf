"""Figures of parameters and of the curves that they describe."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hbci.errors import InputError
from hbci.evaluation import shapes as evaluated
from hbci.evaluation.replications import of_participant, parameter_draws
from hbci.likelihood import compiled
from hbci.model import Model
from hbci.observer.grid import on_grid
from hbci.observer.observer import Observer
from hbci.plots.panels import literal, panels, unit_of
from hbci.results.fits import Fit
from hbci.results.loading import Result, observer_in

_BAND = (0.025, 0.5, 0.975)
_NO_TRIALS = pd.DataFrame({"task": [], "reliability": []}, dtype="str")
_EXAMPLES = {
    "Const-SingleGaussian": {"sigma0_V": 2.0, "sigma_s": 10.0},
    "Exp-TwoGaussians": {
        "sigma0_V": 1.0, "k1_V": 3.0, "k2_V": 0.08, "sigma_s": 2.5, "sigma_delta": 10, "omega": 0.7,
    },
    "Exp-GaussianLaplace": {
        "sigma0_V": 0.6, "k1_V": 2.0, "k2_V": 0.6, "sigma_s": 11.0, "b": 1.5, "omega": 0.3,
    },
}  # fmt: skip


def _labels(observer: Observer) -> dict[str, str]:
    unit, senses = unit_of(observer), {"V": "Visual", "A": "Auditory"}
    noises = {f"sigma_{m}": f"{senses.get(m, m)} noise SD{unit}" for m in observer.modalities}
    return noises | {"prior_density": "Prior density", "s": f"Distance from the centre{unit}"}


def curves(result: Result, reach: float | None = None) -> Figure:
    """Each participant's noise and prior, and their median with a 95% credible band."""
    observer = observer_in(result)
    values, labels = evaluated.curves(result), _labels(observer)
    values = values.sel(s=slice(0, reach or 25 * observer.scale))
    names = [name for name in labels if name in values.data_vars]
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
        axis.set(xlabel=labels["s"], ylabel=labels[name])
        axis.set_ylim(bottom=0)
    axes[-1].set(
        yscale="log", ylim=(1e-4 / observer.scale, 1.5 * float(values["prior_density"].max()))
    )
    if conditions:
        axes[0].legend(frameon=False)
    return figure


def shapes(result: Result, participant: object = None, reach: float | None = None) -> Figure:
    """Each participant's noise and prior, and their other parameters (Figure 4 of Liu et al. 2026).

    Points mark pivots, and insets show the whole range. A posterior is shown by its medians.
    """
    observer, values = on_grid(observer_in(result)), evaluated.curves(result)
    labels, reach = _labels(observer), reach or 15 * observer.scale
    estimates = (
        result.parameters if isinstance(result, Fit) else pd.concat(parameter_draws(result, 400))
    )
    if participant is not None:
        estimates = of_participant(estimates, participant)
    values = values.median([dim for dim in ("chain", "draw") if dim in values.dims] or [])
    values = values.sel(participant=estimates["participant"].unique())
    drawn = [p.name for f in (*observer.families[:2], observer.prior) for p in f.parameters]
    others = estimates[~estimates["parameter"].isin(drawn)]
    names = [name for name in labels if name in values.data_vars]
    figure, axes = panels(len(names) + 1, columns=2, size=5)
    for axis, name in zip(axes, names, strict=False):
        prior, own = name == "prior_density", values[name].transpose("s", ...)
        pivots = list((observer.prior if prior else observer.noise).pivots)
        inset = axis.inset_axes((0.55, 0.55, 0.42, 0.4) if prior else (0.1, 0.66, 0.36, 0.32))
        for place, width in (axis, 1.0), (inset, 0.6):
            place.set_prop_cycle(color=colormaps["tab20"](range(20)))
            place.plot(own["s"], own, lw=width)
        for line, at in zip(
            list(axis.lines), own.interp(s=pivots).T if pivots else (), strict=False
        ):
            axis.plot(pivots, at, "o", ms=3, color=line.get_color())
        near = own.sel(s=slice(0, reach))
        low, top = float(near.min()), float(near.max())
        axis.set(xlim=(0, reach), xlabel=labels["s"], ylabel=labels[name])
        inset.tick_params(labelsize="x-small")
        if prior:
            # A spike at the centre can be a thousand times higher than the rest.
            axis.set(yscale="log", ylim=(max(low / 2, 1e-4 / observer.scale), 3 * top))
            inset.set(yscale="log", ylim=(1e-9, 3 * top))
        else:
            axis.set_ylim(0, 1.6 * top)
    _boxes(axes[-1], others.groupby(["parameter", "participant"], sort=False)["value"].median())
    figure.suptitle(literal(observer.name))
    return figure


def _boxes(axis: Axes, values: pd.Series) -> None:
    for n, (name, own) in enumerate(values.groupby("parameter", sort=False)):
        axis.boxplot(own, positions=[n], whis=(0, 100), widths=0.6, tick_labels=[literal(name)])
        axis.plot(n + np.linspace(-0.2, 0.2, len(own) + 2)[1:-1], own, ".", color="0.4")
    axis.tick_params("x", labelrotation=30)
    axis.set_ylabel("Estimate")


def families(examples: Mapping[str, Mapping[str, float]] | None = None) -> Figure:
    """The noise and prior of some models, by name, at given values (Figure 13 of Liu et al. 2026).

    By default, an example of each parametric family. Noise is that of vision.
    """
    figure, (noise, prior) = panels(2, size=4.6)
    for name, values in (examples or _EXAMPLES).items():
        observer = Model(name).observer
        visual, _, shape, _ = observer.families
        observer.check_values(values, [*visual.parameters, *shape.parameters])
        s, columns = np.linspace(-observer.edge, observer.edge, 901), observer.columns(_NO_TRIALS)
        theta = [values.get(k, v) for k, v in columns.items()]
        sd, _, log_prior, _ = (row[0] for row in compiled.curves(observer, np.array([theta]), s))
        density = np.exp(log_prior - log_prior.max())
        noise.plot(s, sd, label=literal(observer.name))
        prior.plot(s, density / np.trapezoid(density, s), label=literal(observer.name))
    for axis, label in (noise, "Noise SD (°)"), (prior, "Prior density"):
        axis.set(xlabel="Location (°)", ylabel=label, ylim=(0, None))
        axis.legend(frameon=False, fontsize="small")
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

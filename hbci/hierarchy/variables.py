"""The named variables of a posterior, and the arrays that the sampler holds them in."""

from typing import Any

import numpy as np
import xarray as xr

from hbci.hierarchy.structure import Block, Hierarchy, coordinates, reported
from hbci.kernels.lanes import Floats

# Gradient samplers do better on a parameter's standardised offsets when the data say little.
_WEAK = ("lapse", "sigma_motor", "sigma_lapse", "dlog")
_INFORMATIVE_TRIALS = 300


class Names:
    """The free variables of one parameter in the PyMC model, and their dimensions.

    A dimension of length one is left out, so that a model without formulas has scalars.
    """

    def __init__(self, hierarchy: Hierarchy, block: Block) -> None:
        part, name = block.regression, block.regression.parameter.name
        informed = len(hierarchy.trials) >= _INFORMATIVE_TRIALS * len(hierarchy.participants)
        self.centred = informed and not name.startswith(_WEAK)
        self.coefficient, self.sd = f"{name}_coefficient", f"{name}_sd"
        self.link, self.offset = f"{name}_link", f"{name}_offset"
        self.own = self.link if self.centred else self.offset
        self.term = [f"{name}_term"] * (len(part.terms) > 1)
        self.varying = [f"{name}_varying"] * (len(part.varying_terms) > 1)


def all_coordinates(hierarchy: Hierarchy) -> dict[str, list[Any]]:
    return {k: v for block in hierarchy.blocks for k, v in coordinates(block).items()}


def to_dataset(hierarchy: Hierarchy, beta: Floats, tau: Floats, w: Floats) -> xr.Dataset:
    """Every variable of the PyMC model, from arrays that start with (chain, draw)."""
    population, labels = hierarchy.population, all_coordinates(hierarchy)
    deviation = w - np.einsum("ick,...k->...ic", population.design, beta)
    shown: dict[str, tuple[list[str], Floats]] = {}
    free: dict[str, tuple[list[str], Floats]] = {}
    for block in hierarchy.blocks:
        part, names, own = block.regression, Names(hierarchy, block), block.own
        estimated = part.pooling != "independent"
        coefficients = beta[..., block.beta] if estimated else np.zeros((*beta.shape[:2], 1))
        shown |= reported(block, coefficients, deviation[..., own])
        if estimated:
            free[names.coefficient] = names.term, coefficients
        if part.pooling == "pooled":
            shown[names.sd] = names.varying, tau[..., own]
        if part.varying_terms:
            offsets = (deviation - population.offset)[..., own] / tau[..., None, own]
            free[names.own] = (
                ["participant", *names.varying],
                w[..., own] if names.centred else offsets,
            )
    chains, draws = w.shape[:2]
    variables = {
        name: (
            ["chain", "draw", *dims],
            values.reshape(chains, draws, *(len(labels[d]) for d in dims)),
        )
        for name, (dims, values) in (shown | free).items()
    }
    used = {dim for dims, _ in variables.values() for dim in dims}
    coords = {dim: values for dim, values in labels.items() if dim in used}
    return xr.Dataset(variables, {"chain": range(chains), "draw": range(draws), **coords})


def from_dataset(hierarchy: Hierarchy, draws: xr.Dataset) -> tuple[Floats, Floats, Floats]:
    """beta, tau and w, with the draws of all chains along the first axis."""
    population, count = hierarchy.population, draws.sizes["chain"] * draws.sizes["draw"]
    beta, tau = (
        np.zeros((count, len(population.beta_mean))),
        np.tile(population.tau_scale, (count, 1)),
    )
    for block in hierarchy.blocks:
        names = Names(hierarchy, block)
        if names.coefficient in draws:
            beta[:, block.beta] = draws[names.coefficient].to_numpy().reshape(count, -1)
        if names.sd in draws:
            tau[:, block.own] = draws[names.sd].to_numpy().reshape(count, -1)
    w = population.offset + np.einsum("ick,nk->nic", population.design, beta)
    for block in hierarchy.blocks:
        # Saved draws say for themselves whether they are centred.
        names, shape = Names(hierarchy, block), (*w.shape[:2], -1)
        if names.link in draws:
            w[..., block.own] = draws[names.link].to_numpy().reshape(shape)
        elif names.offset in draws:
            offsets = draws[names.offset].to_numpy().reshape(shape)
            w[..., block.own] += offsets * tau[:, None, block.own]
    return beta, tau, w

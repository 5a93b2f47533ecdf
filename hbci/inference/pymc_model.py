"""The hierarchy as a PyMC model."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from hbci.hierarchy.structure import Block, Hierarchy, Population, reported
from hbci.hierarchy.variables import Names, all_coordinates
from hbci.kernels.lanes import Floats
from hbci.likelihood.building import likelihood_of, simulator_of
from hbci.likelihood.numerics import Numerics
from hbci.model import Model, ModelSource
from hbci.observer.families import Tensor
from hbci.results.posteriors import response_coordinates
from hbci.trials.reading import TrialSource
from hbci.trials.selection import TaskChoice


def build_model(
    model: ModelSource,
    trials: TrialSource,
    *,
    tasks: TaskChoice = None,
    numerics: str | Numerics = "accurate",
) -> pm.Model:
    """The `pymc.Model` whose posterior `hbci.sample` draws, with the same variable names.

    Its one observed variable, `response`, is indexed by trial, with 1 for "same", "right"
    and "correct". Joint reports add a dimension `report`, with 0 where there was none.
    """
    hierarchy = Hierarchy(*Model.of(model).prepare(trials, tasks))
    slots, responses = hierarchy.slots, _Responses(hierarchy, Numerics.named(numerics))
    observed, dims = responses.likelihood.response, response_coordinates(hierarchy.trials)
    coords = all_coordinates(hierarchy) | dims
    with pm.Model(coords=coords) as built:
        columns = [pt.full(len(hierarchy.loading), value) for value in slots.defaults]
        coefficients: list[Tensor] = []
        for column, block in zip(slots.free_columns, hierarchy.blocks, strict=True):
            columns[column] = _parameter(hierarchy, block, coefficients)
        # PyMC reads the number of joint reports from the shape of a parameter.
        joint = [np.zeros(observed.shape[1])] if observed.ndim > 1 else []
        pm.CustomDist(
            "response", pt.concatenate(columns), *joint, logp=responses.logp,
            random=responses.random, signature="(p),(r)->(r)" if joint else "(p)->()",
            observed=observed, dims=list(dims),
        )  # fmt: skip
    return built


def _conditional_prior(population: Population, own: slice, earlier: list[Tensor]) -> list[Any]:
    """Mean and SD of some coefficients, given those before them."""
    whiten, centre = population.beta_whiten, population.beta_mean
    sd, mean = 1 / whiten.diagonal()[own], list(centre[own])
    for row, k in np.argwhere(whiten[own, : own.start]):
        mean[row] -= sd[row] * whiten[own][row, k] * (earlier[k] - centre[k])
    return [pt.stack(mean), sd] if len(sd) > 1 else [mean[0], sd[0]]


def _parameter(hierarchy: Hierarchy, block: Block, coefficients: list[Tensor]) -> Tensor:
    """Add one parameter's variables to the model and to `coefficients`; return its unit values."""
    part, names, population = block.regression, Names(hierarchy, block), hierarchy.population
    people = len(hierarchy.participants)
    beta, mean = pt.zeros(1), pt.full((people, 1), part.prior_mean[0])
    if part.pooling != "independent":
        prior = _conditional_prior(population, block.beta, coefficients)
        beta = pm.Normal(names.coefficient, *prior, dims=names.term or None).reshape((-1,))
        coefficients += [beta[k] for k in range(len(part.terms))]
        mean = (block.absorbed * beta).sum(axis=-1)
    link, deviation = (part.units.common * beta).sum(axis=-1), None
    if part.varying_terms:
        sd: Any = np.squeeze(population.tau_scale[block.own])
        if part.pooling == "pooled":
            sd = pm.HalfNormal(names.sd, sd, dims=names.varying or None)
        dims, mean = ["participant", *names.varying], mean if names.varying else mean[:, 0]
        if names.centred:
            deviation = pm.Normal(names.own, mean, sd, dims=dims) - mean
        else:
            deviation = pm.Normal(names.own, dims=dims) * sd
        deviation = deviation.reshape((people, -1)) + population.offset[block.own]
        link += (deviation[hierarchy.unit_person] * part.units.varying).sum(axis=-1)
    for name, (over, value) in reported(block, beta, deviation, pt.sigmoid).items():
        pm.Deterministic(name, value, dims=over or None)
    return part.parameter.from_link(link, pt.sigmoid)


class _Responses:
    """The density and the simulator of all trials, given `theta` flattened column by column."""

    def __init__(self, hierarchy: Hierarchy, numerics: Numerics) -> None:
        slots, trials = hierarchy.slots, hierarchy.trials
        self.likelihood = likelihood_of(slots, trials, numerics, hierarchy.unit)
        self._simulate = simulator_of(slots, trials, hierarchy.unit)
        self._shape = len(slots.defaults), len(hierarchy.loading)

    def logp(self, response: Tensor, theta: Tensor, *_: Tensor) -> Tensor:
        return self.likelihood.graph(theta.reshape(self._shape).T, response)

    def random(self, theta: Floats, *_: Any, rng: Any = None, size: Any = None) -> Floats:
        return self._simulate(np.asarray(theta, float).reshape(self._shape).T, rng)

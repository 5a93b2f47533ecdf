"""The hierarchy over participants, as arrays that the PyMC model and the sampler both read."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from scipy.special import expit

from hbci.errors import InputError
from hbci.hierarchy.regression import Columns, Formula, Regression, regression
from hbci.kernels.lanes import Floats, Integers
from hbci.likelihood.slots import Slots
from hbci.model import Model
from hbci.trials.cells import BLANKS, refuse, refuse_respellings
from hbci.trials.columns import core_columns, role_columns

MOST_CONDITIONS = 24
# The prior correlation between neighbouring steps of a semiparametric curve.
SMOOTHNESS = 0.7


class Population(NamedTuple):
    """Participant i's latent vector is normal around `offset + design[i] @ beta`, with SDs `tau`.

    The first `free` coordinates are the participant's own. The rest have no SD: they are copies
    of coefficients that act on the likelihood directly.
    """

    design: Floats
    offset: Floats
    free: int
    pooled: Integers  # the coordinates whose SD is estimated
    tau_scale: Floats  # the SD of an independent coordinate, or the scale of a pooled one's prior
    beta_mean: Floats
    beta_sd: Floats
    # Lower triangular. It turns beta - beta_mean into independent standard normals under the prior.
    beta_whiten: Floats


class Block(NamedTuple):
    """Where one parameter lies in `beta` and among the latent coordinates."""

    regression: Regression
    beta: slice
    own: slice
    # (participant, varying term, coefficient): the part of the common effects that the
    # participant's own coordinates absorb, which is what makes them centred.
    absorbed: Floats


class Hierarchy:
    """A *unit* is one participant's trials in one condition, and has one set of parameters."""

    def __init__(self, model: Model, trials: pd.DataFrame) -> None:
        model.observer.check(trials)
        model.observer.check_study(trials)
        self.model, self.trials, self.slots = model, trials, Slots(model.observer, trials)
        if self.slots.frozen:
            raise InputError(
                f"{model.name} freezes shapes that were fitted by maximum likelihood, so it cannot "
                "be sampled. Sample it unlifted, which learns the shapes from all the tasks."
            )
        if not self.slots.free:
            raise InputError("Every parameter is fixed, so there is nothing to sample.")
        formulas = _formulas(model, trials, [p.name for p in self.slots.free])
        covariates = list(dict.fromkeys(v for f in formulas.values() for v in f.variables))
        self.covariates = covariates
        self.used_trials = trials[list(dict.fromkeys([*core_columns(trials), *covariates]))]
        keys = trials[["participant", *covariates]]
        self.person, people = pd.factorize(trials["participant"])
        self.participants = people.tolist()
        labels = keys.groupby([self.person, *(keys[name] for name in covariates)]).ngroup()
        self.unit = labels.to_numpy(np.int64)
        first = np.unique(self.unit, return_index=True)[1]
        self.unit_person = self.person[first]
        if (most := np.bincount(self.unit_person).max()) > MOST_CONDITIONS:
            raise InputError(
                f"The formulas give a participant {most:,} conditions; the limit is "
                f"{MOST_CONDITIONS}. Bin any covariate that changes from trial to trial."
            )
        units, pooling = keys.iloc[first].reset_index(drop=True), model.specification.pooling
        self._stack([
            regression(p, pooling.get(p.name, "pooled"), formulas.get(p.name), units)
            for p in self.slots.free
        ])  # fmt: skip

    def _stack(self, regressions: list[Regression]) -> None:
        self.blocks: list[Block] = []
        direct: list[tuple[int, int, Floats]] = []  # parameter, coefficient, column
        offset, scales, pooled, betas = list[float](), list[float](), list[int](), 0
        for index, part in enumerate(regressions):
            common, varying = part.units.common, part.units.varying
            independent, start = part.pooling == "independent", len(offset)
            common = common[:, :0] if independent else common
            absorbed = np.array([
                np.linalg.lstsq(varying[rows], common[rows])[0]
                for rows in pd.Series(self.unit_person).groupby(self.unit_person).indices.values()
            ])  # fmt: skip
            rest = common - np.einsum("ur,urk->uk", varying, absorbed[self.unit_person])
            for k in np.flatnonzero(abs(rest).max(axis=0) > 1e-9 * abs(common).max(axis=0)):
                absorbed[:, :, k] = 0
                direct.append((index, betas + int(k), common[:, k]))
            offset += [part.prior_mean[0] * independent] * varying.shape[1]
            scales += list(np.hypot(part.sd_scale, part.prior_sd[0] * independent))
            pooled += [] if independent else range(start, len(offset))
            beta, betas = slice(betas, betas + common.shape[1]), betas + common.shape[1]
            self.blocks.append(Block(part, beta, slice(start, len(offset)), absorbed))

        copies = np.eye(betas)[[k for _, k, _ in direct]]
        design = [
            np.vstack([block_diag(*(block.absorbed[i] for block in self.blocks)), copies])
            for i in range(len(self.participants))
        ]
        estimated = [part for part in regressions if part.pooling != "independent"]
        beta_sd = np.concatenate([[], *(part.prior_sd for part in estimated)])
        self.population = Population(
            np.array(design),
            np.r_[offset, np.zeros(len(direct))],
            len(offset),
            np.array(pooled, np.int64),
            np.r_[scales, np.zeros(len(direct))],
            np.concatenate([[], *(part.prior_mean for part in estimated)]),
            beta_sd,
            _decorrelation(self.blocks, betas) / beta_sd,
        )
        # A unit's link value for a parameter is the sum of loading * latent over what it owns.
        owners = [n for n, part in enumerate(regressions) for _ in part.varying_terms]
        self.owner = np.array([*owners, *(index for index, _, _ in direct)], np.int64)
        self.loading = np.column_stack(
            [*(part.units.varying for part in regressions), *(column for *_, column in direct)]
        )


def _decorrelation(blocks: list[Block], size: int) -> Floats:
    """The inverse of a first-order autoregression along the parameters that follow one another."""
    matrix, index = np.eye(size), np.arange(size)
    estimated = {b.regression.parameter.name: b for b in blocks if b.beta.stop > b.beta.start}
    for block in estimated.values():
        if leader := estimated.get(block.regression.parameter.follows or ""):
            leading = dict(zip(leader.regression.terms, index[leader.beta], strict=True))
            for term, k in zip(block.regression.terms, index[block.beta], strict=True):
                if term in leading:
                    matrix[k, leading[term]] = -SMOOTHNESS
                    matrix[k] /= np.sqrt(1 - SMOOTHNESS**2)
    return matrix


def coordinates(block: Block) -> dict[str, list[Any]]:
    """The labels of the dimensions that `reported` uses."""
    part, name = block.regression, block.regression.parameter.name
    terms = {f"{name}_term": part.terms, f"{name}_varying": part.varying_terms}
    return {**part.people.coords, **part.cells.coords, **terms}


def reported(
    block: Block, beta: Any, deviation: Any, sigmoid: Callable[[Any], Any] = expit
) -> dict[str, tuple[list[str], Any]]:
    """Participants' values and the group's medians in natural units, with their dimensions.

    Arguments are arrays or PyTensor variables, with draws on any leading axes. `deviation` ends
    in (participant, varying term).
    """
    part, p = block.regression, block.regression.parameter

    def natural(link: Any, columns: Columns) -> tuple[list[str], Any]:
        shape = (*tuple(link.shape)[:-1], *map(len, columns.coords.values()))
        return list(columns.coords), p.from_link(link, sigmoid).reshape(shape)

    people, count = part.people, len(block.absorbed)
    person = np.repeat(np.arange(count), len(people.common) // count)
    link = beta @ people.common.T
    if part.varying_terms:
        link = link + (deviation[..., person, :] * people.varying).sum(axis=-1)
    values = {p.name: natural(link, people)}
    if part.pooling != "independent":
        values[f"{p.name}_group"] = natural(beta @ part.cells.common.T, part.cells)
    return values


def _formulas(model: Model, trials: pd.DataFrame, free: list[str]) -> Mapping[str, Formula]:
    formulas: dict[str, Formula] = {}
    reserved = *role_columns(trials, "response"), "chain", "draw", "trial", "report", *free
    for formula in map(Formula.parse, model.specification.formulas):
        if formula.parameter not in free or formula.parameter in formulas:
            raise InputError(
                f"There is a formula for {formula.parameter!r}, but formulas are for the free "
                f"parameters, one each: {', '.join(free)}."
            )
        for name in formula.variables:
            if name not in trials or name in reserved:
                raise InputError(
                    f"The formula for {formula.parameter} names {name!r}, which is not a "
                    f"covariate. The table has {', '.join(trials.columns)}."
                )
            labels = trials[name].astype("str")
            blank = labels.isna() | labels.str.casefold().isin(set(BLANKS) - {"none"})
            refuse(trials[name], blank, "a formula needs a value on every trial")
            refuse_respellings(labels)
        formulas[formula.parameter] = formula
    return formulas

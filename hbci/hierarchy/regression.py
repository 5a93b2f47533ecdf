"""How one parameter's link value depends on participant, group, condition and covariates."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hbci.errors import InputError
from hbci.kernels.lanes import Floats
from hbci.observer.parameters import Parameter

_WORD = r"[^\W\d]\w*"
_CALL = re.compile(rf"\b(?:C|center|scale)\(\s*({_WORD})\s*\)")
_MOST_TERMS = 20
# A covariate with more values than this is reported at its quartiles.
_MOST_SHOWN = 8


@dataclass(frozen=True)
class Formula:
    parameter: str
    terms: str
    variables: tuple[str, ...]

    @staticmethod
    def parse(text: str) -> Formula:
        left, tilde, terms = (part.strip() for part in text.partition("~"))
        bare = _CALL.sub(r"\1", terms)
        if not (tilde and left and terms):
            raise InputError(f"A formula looks like 'p_same ~ group', not {text!r}.")
        # The formula library would call any function that it is given, so none gets that far.
        if not re.fullmatch(r"[\w\s+\-*:|()]{1,300}", bare) or re.search(r"[\w)]\s*\(|\*\*", bare):
            raise InputError(
                f"The formula {text!r} may hold only column names, C(), center(), scale(), "
                "the operators + - * : and terms such as (1 + condition | participant)."
            )
        names = dict.fromkeys(re.findall(_WORD, bare))
        if len(names) > 6:
            raise InputError(f"The formula {text!r} names more than the limit of 6 columns.")
        return Formula(left, terms, tuple(name for name in names if name != "participant"))


@dataclass(frozen=True)
class Columns:
    """Rows of the two design matrices, with the dimensions that those rows run over."""

    common: Floats
    varying: Floats
    coords: dict[str, list[Any]]


@dataclass(frozen=True)
class Regression:
    """link = common @ coefficients + varying @ (a participant's own deviations)."""

    parameter: Parameter
    pooling: str
    terms: list[str]
    varying_terms: list[str]
    level: Floats  # the coefficients that add 1 to every link value
    prior_mean: Floats  # of the coefficients
    prior_sd: Floats
    sd_scale: Floats  # of the half-normal prior on each varying term's SD
    units: Columns
    cells: Columns  # every combination of the covariates' levels
    people: Columns  # every participant in every within-participant condition


def regression(
    parameter: Parameter, pooling: str, formula: Formula | None, units: pd.DataFrame
) -> Regression:
    """`units` has one row for each distinct participant and values of the covariates."""
    variables = list(formula.variables) if formula else []
    if formula and pooling == "independent":
        raise InputError(f"{parameter.name} cannot both be independent and have a formula.")
    by_person = units.groupby("participant", sort=False)
    within = [name for name in variables if by_person[name].nunique().max() > 1]
    levels = {name: _levels(units[name], name in within) for name in variables}
    first = by_person.head(1)
    cells = _crossed(first.iloc[:1], levels)
    people = _crossed(first, {name: levels[name] for name in within})
    frames = [frame[["participant", *variables]] for frame in (units, cells, people)]
    common, varying = _matrices(formula, frames)
    if pooling == "shared" and varying.shape[1]:
        raise InputError(f"{parameter.name} is shared, so its formula cannot vary by participant.")
    # Without this, trials would count as independent evidence about a difference between people.
    if pooling != "shared" and not _spans(varying.to_numpy()[: len(units)]).any():
        varying.insert(0, "Intercept", 1.0)

    seen = common.iloc[: len(units)]
    if np.linalg.matrix_rank(seen.to_numpy()) < seen.shape[1]:
        raise InputError(f"The data cannot tell apart the terms {', '.join(seen.columns)}.")
    level = _spans(seen.to_numpy())
    if not level.any():
        raise InputError(f"The formula for {parameter.name} needs an intercept.")
    # Centring makes the intercept's prior describe the average participant, in no one group.
    common = common - seen.mean() * (level == 0)
    mean, sd = parameter.link_prior
    edges = np.cumsum([len(frame) for frame in frames])[:-1]
    parts = zip(
        np.split(common.to_numpy(), edges), np.split(varying.to_numpy(), edges), strict=True
    )
    coords: tuple[dict[str, list[Any]], ...] = (
        {},
        levels,
        {"participant": list(first["participant"]), **{k: levels[k] for k in within}},
    )
    return Regression(
        parameter,
        pooling,
        list(common.columns),
        list(varying.columns),
        level,
        mean * level,
        np.where(level, sd, parameter.prior.effect / _spread(seen)),
        parameter.prior.sd / _spread(varying.iloc[: len(units)]),
        *(Columns(*pair, own) for pair, own in zip(parts, coords, strict=True)),
    )


def _levels(column: pd.Series, within: bool) -> list[Any]:
    values = sorted(column.unique().tolist())
    if len(values) < 2:
        raise InputError(f"Column {column.name!r} has one value, so nothing can depend on it.")
    if len(values) <= _MOST_SHOWN or within or not pd.api.types.is_numeric_dtype(column):
        return values
    return np.unique(column.quantile([0.25, 0.5, 0.75])).tolist()


def _crossed(frame: pd.DataFrame, levels: dict[str, list[Any]]) -> pd.DataFrame:
    for name, values in levels.items():
        frame = frame.drop(columns=name).merge(pd.DataFrame({name: values}), how="cross")
    return frame


def _matrices(formula: Formula | None, frames: list[pd.DataFrame]) -> tuple[pd.DataFrame, ...]:
    """The common and the varying columns for all `frames`, coded as in the first."""
    stacked = pd.concat(frames, ignore_index=True)
    if formula is None:
        return pd.DataFrame({"Intercept": 1.0}, stacked.index), pd.DataFrame(index=stacked.index)
    import formulae

    try:
        made = formulae.design_matrices(formula.terms, frames[0], na_action="error")
        common = made.common.evaluate_new_data(stacked).as_dataframe()
        varying: dict[str, Floats] = {}
        for term in made.group.terms.values() if made.group else ():
            if term.factor.name != "participant":
                raise InputError("terms can vary by participant only")
            data = np.reshape(term.expr.eval_new_data(stacked), (len(stacked), -1))
            varying.update(zip(term.expr.labels, data.T, strict=True))
    except Exception as error:  # The library has no error class of its own for bad formulas.
        text = f"{formula.parameter} ~ {formula.terms}"
        raise InputError(f"The formula {text!r} cannot be used: {error}.") from None
    if max(common.shape[1], len(varying)) > _MOST_TERMS:
        raise InputError(f"The formula for {formula.parameter} has over {_MOST_TERMS} terms.")
    return common.astype(float), pd.DataFrame(varying, stacked.index, dtype=float)


def _spans(matrix: Floats) -> Floats:
    """The weights that sum the columns to a constant 1, or zeros if none do."""
    weights = np.linalg.lstsq(matrix, np.ones(len(matrix)))[0].round(9)
    return weights * np.allclose(matrix @ weights, 1)


def _spread(columns: pd.DataFrame) -> Floats:
    """1 for an indicator, else two SDs, so that priors do not depend on a covariate's units."""
    indicator = columns.isin([0, 1]).all().to_numpy(bool)
    return np.where(indicator, 1.0, 2 * columns.std(ddof=0).to_numpy(float))

"""Measured against predicted thresholds and weights in discrimination (Prsa et al. 2012)."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
import pandas as pd

from hbci.errors import InputError
from hbci.estimation.objective import Objective
from hbci.estimation.optimizers import lbfgs
from hbci.evaluation.replications import parameter_draws
from hbci.likelihood.closed import ClosedLikelihood
from hbci.model import Model
from hbci.paradigms.intervals import Discrimination
from hbci.parallel import run_all, whole_number
from hbci.results.fits import Fit
from hbci.results.loading import Result, observer_in, trials_in


def optimality(
    result: Result,
    probability: float = 0.95,
    resamples: int = 400,
    seed: int = 0,
    *,
    cores: int | None = None,
) -> pd.DataFrame:
    """Bisensory thresholds and weights against those that the single cues predict, by reliability.

    `result` is of discrimination-Free. Values are means over participants. A threshold is the SD
    of the psychometric function, and a weight is the first modality's. A posterior gives credible
    intervals. A fit gives bootstrap ones, from `resamples` refits of each participant with the
    trials of each condition drawn again.
    """
    observer, trials = observer_in(result), trials_in(result)
    if not (isinstance(observer, Discrimination) and observer.strategy == "Free"):
        raise InputError(f"That needs the model discrimination-Free, not {observer.name}.")
    if not 0 < probability < 1:
        raise InputError(f"probability must be between 0 and 1, not {probability}.")
    count, people = whole_number("resamples", resamples, 20), trials.groupby("participant")
    if isinstance(result, Fit):
        jobs = [
            (result.model, own, result.values(who), count, (seed, n))
            for n, (who, own) in enumerate(people)
        ]
        draws = run_all(_bootstrap, jobs, cores)
    else:
        table = pd.concat(parameter_draws(result, 4000)).set_index(["participant", "chain", "draw"])
        wide = table.pivot(columns="parameter", values="value")
        draws = [wide.loc[who].reset_index(drop=True) for who, _ in people]
    parts = [
        _measures(observer, own, values) for (_, own), values in zip(people, draws, strict=True)
    ]
    means = pd.concat(parts).groupby(level=0).mean()
    if means.empty:
        raise InputError("That needs trials of each sense alone and of both, at one reliability.")
    is_fit, tail = isinstance(result, Fit), (1 - probability) / 2
    spread = means.iloc[int(is_fit) :]
    columns = {
        "estimate": means.iloc[0] if is_fit else means.median(),
        "low": spread.quantile(tail),
        "high": spread.quantile(1 - tail),
    }
    return pd.DataFrame(columns).rename_axis(["quantity", "reliability", "source"]).sort_index()


def _bootstrap(
    model: Model, trials: pd.DataFrame, values: Mapping[str, float], count: int, seed: Sequence[int]
) -> pd.DataFrame:
    """The estimates, and below them those of each resample."""
    likelihood, rng = cast(ClosedLikelihood, model.likelihood(trials)), np.random.default_rng(seed)
    observer, whole = cast(Discrimination, model.observer), Objective(likelihood)
    cells = pd.DataFrame(observer.conditions(trials)).assign(level=observer.levels(trials))
    cell = cells.groupby(list(cells)).ngroup().to_numpy()
    order, sizes = np.argsort(cell), np.bincount(cell)
    rows = [np.array([values[name] for name in likelihood.parameter_names])]
    start = whole.to_working(rows[0])
    scales = whole.scales(start)
    for _ in range(count):
        drawn = order[(sizes.cumsum() - sizes)[cell] + rng.integers(sizes[cell])]
        objective = Objective(likelihood.reweighted(np.bincount(drawn, minlength=len(cell))))
        rows.append(objective.to_natural(lbfgs(objective, start, 1e-3, scales=scales).x))
    return pd.DataFrame(rows, columns=likelihood.parameter_names)


def _measures(observer: Discrimination, trials: pd.DataFrame, draws: pd.DataFrame) -> pd.DataFrame:
    """For one participant, at each level that has both cues alone and together."""
    values: dict[str, Any] = {**dict(draws.items()), **observer.fixed}
    present, levels = observer.conditions(trials)[:, 2:] > 0, observer.levels(trials)
    alphas = np.column_stack([observer.alpha_of(trials, m) for m in observer.modalities])
    both, columns = present.all(axis=1), dict[tuple[str, ...], Any]()
    for level, n in zip(*np.unique(levels[both], return_index=True), strict=True):
        own = alphas[both][n]
        if not (present & ~both[:, None] & (alphas == own)).any(axis=0).all():
            continue
        first, second = (
            (values[f"sigma0_{m}"] * values.get(alpha, 1.0)) ** 2
            for m, alpha in zip(observer.modalities, own, strict=True)
        )
        weight = second / (first + second)
        pairs = {
            "threshold": (np.sqrt(2) * values[f"sigma_both{level}"], np.sqrt(2 * weight * first))
        }
        if f"weight{level}" in {*observer.informed(trials), *observer.fixed}:
            pairs["weight"] = values[f"weight{level}"], weight
        for quantity, (measured, predicted) in pairs.items():
            sources = {
                "measured": measured,
                "predicted": predicted,
                "difference": measured - predicted,
            }
            columns |= {(quantity, level[1:], name): own for name, own in sources.items()}
    return pd.DataFrame(columns, draws.index)

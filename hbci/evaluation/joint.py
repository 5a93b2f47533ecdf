"""The measures of Shams & Beierholm for joint reports: R², and the test of swapping priors."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hbci.errors import InputError
from hbci.evaluation.replications import replications
from hbci.paradigms.reports import MOST_OPTIONS, Reports, nearest
from hbci.results.fits import Fit
from hbci.results.loading import Result, observer_in
from hbci.trials.columns import role_columns
from hbci.trials.selection import coded_responses

_PRIOR_PARAMETERS = ("p_same", "correlation", "sigma_s", "mu")


def reporting_observer(result: Result) -> Reports:
    if not isinstance(observer := observer_in(result), Reports):
        raise InputError(f"That needs joint reports, as in localisation, not {observer.name}.")
    return observer


def explained_variance(result: Result, draws: int = 200, seed: int = 0) -> float:
    """R² of the group's proportions of each joint response in each stimulus condition.

    Continuous reports count as the nearest stimulus value. Predictions come from `draws`
    simulations of the study.
    """
    observer = reporting_observer(result)
    trials, simulated = replications(result, None, draws, seed)
    stimuli = observer.stimuli(trials)
    options = np.array(observer.options or np.unique(stimuli[~np.isnan(stimuli)]))
    if len(options) > MOST_OPTIONS:
        raise InputError(f"R² needs a design with at most {MOST_OPTIONS} stimulus values.")
    reports = np.concatenate([coded_responses(trials)[None], simulated])
    chosen = nearest(options, reports)
    # No report is one more category. For counts, 0 stands for that.
    size = len(options) + (observer.response != "count")
    chosen = np.where(np.isnan(reports), 0, chosen + size - len(options))
    patterns = chosen @ size ** np.arange(chosen.shape[2])
    keys = [*observer.stimulus_names(), *role_columns(trials, "reliability")]
    condition = trials.reindex(columns=keys).groupby(keys, dropna=False).ngroup().to_numpy()

    def proportions(own: np.ndarray) -> np.ndarray:
        counts = np.zeros((condition.max() + 1, size ** chosen.shape[2]))
        np.add.at(counts, (condition, own), 1)
        return (counts / counts.sum(axis=1, keepdims=True))[:, 1:]

    observed, predicted = proportions(patterns[:1]), proportions(patterns[1:])
    return float(1 - ((observed - predicted) ** 2).mean() / observed.var())


def swap_priors(first: Fit, second: Fit, draws: int = 200, seed: int = 0) -> pd.DataFrame:
    """How well each of two conditions is explained with its own priors, and with the other's.

    Both are fits of one model to the same participants. The priors are `p_same` or `correlation`,
    `sigma_s` and `mu`. If they do not depend on the condition, swapping them costs little.
    """
    if not (isinstance(first, Fit) and isinstance(second, Fit)):
        raise InputError("Swapping priors needs two fits. In a posterior, use a formula instead.")
    keys, rows = ["participant", "parameter"], []
    priors = [
        fit.parameters[fit.parameters["parameter"].isin(_PRIOR_PARAMETERS)].set_index(keys)["value"]
        for fit in (first, second)
    ]
    if set(priors[0].index) != set(priors[1].index) or first.model.name != second.model.name:
        raise InputError("The two fits must be of the same model and the same participants.")
    for fit, other in (first, priors[1]), (second, priors[0]):
        values = fit.parameters.set_index(keys)
        values.loc[other.index, "value"] = other
        swapped = replace(fit, parameters=values.reset_index())
        r2 = [explained_variance(own, draws, seed) for own in (fit, swapped)]
        nll = sum(
            -fit.model.likelihood(own).pointwise(swapped.values(who)).sum()
            for who, own in fit.trials.groupby("participant")
        )
        rows.append((*r2, fit.summary["nll"].sum(), nll))
    columns = ["r2", "r2_swapped", "nll", "nll_swapped"]
    return pd.DataFrame(rows, pd.Index(["first", "second"], name="condition"), columns)

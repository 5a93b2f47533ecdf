"""Any result's trials simulated again, from its estimates or its draws."""

import numpy as np
import pandas as pd
import xarray as xr

from hbci.errors import InputError
from hbci.evaluation.predictive import posterior_predictive
from hbci.kernels.lanes import Floats
from hbci.parallel import chosen_seed, whole_number
from hbci.parameter_sets import simulated
from hbci.results.fits import Fit
from hbci.results.loading import Result, model_in, trials_in
from hbci.results.posteriors import (
    model_of,
    thinned,
    trials_of,
)
from hbci.trials.reading import TrialSource


def replications(
    result: Result,
    trials: TrialSource | None,
    draws: int,
    seed: int | None,
    participant: object = None,
) -> tuple[pd.DataFrame, Floats]:
    """Trials, by default the result's own, and coded responses of shape (draw, trial, ...)."""
    rng, draws = np.random.default_rng(chosen_seed(seed)), whole_number("draws", draws, 1)
    model, fitted = model_in(result), trials_in(result)
    shown = (fitted if trials is None else model.prepare(trials)[1]).reset_index(drop=True)
    shown = shown if participant is None else of_participant(shown, participant)
    if trials is None and not isinstance(result, Fit):
        group = "prior_predictive" if "prior_predictive" in result else "posterior_predictive"
        tree = result if group in result else posterior_predictive(result, draws, seed)
        return shown, np.concatenate(tree[group]["response"].to_numpy())[:, shown.index]
    model.observer.check(shown)
    tables = [result.parameters] if isinstance(result, Fit) else parameter_draws(result, draws)
    return shown, simulated(model.observer, shown, tables, draws, rng)


def of_participant(table: pd.DataFrame, participant: object) -> pd.DataFrame:
    own = table[table["participant"].astype(str) == str(participant)]
    if own.empty:
        raise InputError(f"The result has no participant {participant!r}.")
    return own


def parameter_draws(posterior: xr.DataTree, most: int) -> list[pd.DataFrame]:
    """Some draws of the participants' values, each as a table like `Fit.parameters`."""
    names = model_of(posterior).parameter_names(trials_of(posterior))
    draws = thinned(posterior["posterior"].to_dataset(), most)[names]
    if conditions := set(draws.dims) - {"chain", "draw", "participant"}:
        raise InputError(
            f"That needs one set of values a participant, not one a {conditions.pop()}."
        )
    table = draws.to_dataarray("parameter").to_dataframe("value").reset_index()
    return [own for _, own in table.groupby(["chain", "draw"])]

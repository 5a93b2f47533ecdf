"""Parameter values for everyone or for each participant, and responses simulated from them."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from hbci.errors import InputError
from hbci.likelihood.building import simulator_of
from hbci.likelihood.slots import Slots
from hbci.observer.observer import Observer


def simulated(
    observer: Observer,
    design: pd.DataFrame,
    params: Sequence[Mapping[str, float] | pd.DataFrame],
    draws: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Coded responses of shape (draw, trial, ...), from each of `params` in turn."""
    responses = np.empty((draws, *observer.placeholders(design).shape))
    for sets in zip(*(_parameter_sets(design, own) for own in params), strict=True):
        rows = sets[0][0]
        slots = Slots(observer, design.iloc[rows])
        simulate = simulator_of(slots, design.iloc[rows])
        thetas = [slots.from_mapping(values) for _, values in sets]
        for n in range(draws):
            responses[n, rows] = simulate(thetas[n % len(thetas)], rng)
    return responses


def _parameter_sets(
    design: pd.DataFrame, params: Mapping[str, float] | pd.DataFrame
) -> list[tuple[np.ndarray, Mapping[str, float]]]:
    if not isinstance(params, pd.DataFrame):
        return [(np.arange(len(design)), params)]
    sets = by_participant(params, design)
    rows = design.groupby("participant", sort=False).indices
    return [(np.asarray(own), sets[str(who)]) for who, own in rows.items()]


def by_participant(params: pd.DataFrame, trials: pd.DataFrame) -> dict[str, dict[str, float]]:
    """A table like `Fit.parameters`, which must cover everyone in `trials`, by id as text."""
    if not {"participant", "parameter", "value"} <= set(params.columns):
        raise InputError(
            "A table of parameters needs the columns participant, parameter and value."
        )
    if params.duplicated(["participant", "parameter"]).any():
        raise InputError("The table of parameters has two values for one participant's parameter.")
    sets = {
        str(who): dict(zip(own["parameter"], own["value"], strict=True))
        for who, own in params.groupby("participant")
    }
    if params.empty:  # Every parameter is fixed.
        return {str(who): {} for who in trials["participant"].unique()}
    if missing := [str(who) for who in trials["participant"].unique() if str(who) not in sets]:
        raise InputError(f"The table of parameters lacks participant {', '.join(missing)}.")
    return sets

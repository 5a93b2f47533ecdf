"""Noise and prior shapes, carried from one fit to the model of other tasks."""

import pandas as pd

from hbci.errors import InputError
from hbci.estimation.participant import reference_level
from hbci.model import Model
from hbci.observer.grid import GridObserver
from hbci.observer.observer import Observer
from hbci.parameter_sets import by_participant
from hbci.results.fits import Fit
from hbci.results.folders import Location
from hbci.results.loading import opened
from hbci.trials.columns import has_five_tasks
from hbci.trials.tasks import UNISENSORY

type ShapeSource = Fit | Location | pd.DataFrame


def same_shapes(first: Observer, second: Observer) -> bool:
    shapes = [
        (own.noise.expression, own.prior.expression, own.range)
        for own in (first, second)
        if isinstance(own, GridObserver)
    ]
    return len(shapes) == 2 and shapes[0] == shapes[1]


def check_liftable(model: Model, trials: pd.DataFrame) -> None:
    """Refuse, before any long work, to fit shapes that some participant has no trials for."""
    if not has_five_tasks(trials):
        raise InputError(f"Fit the unisensory tasks first, and give {model.name} those shapes.")
    alone = trials["task"].isin(UNISENSORY) & trials["response"].notna()
    if lacking := trials["participant"][
        ~alone.groupby(trials["participant"].to_numpy()).transform("any")
    ].tolist():
        raise InputError(
            f"{model.name} takes its shapes from unisensory trials, and participant {lacking[0]} "
            "has none. Give it the shapes of another fit."
        )


def lifted_values(
    observer: Observer, trials: pd.DataFrame, shapes: ShapeSource | None
) -> dict[str, dict[str, float]]:
    """Each participant's frozen shapes, by id as text."""
    if shapes is None:
        return {}
    if not observer.lifted:
        raise InputError(f"{observer.name} takes no shapes. Put Lifted in front of its name.")
    if isinstance(shapes, pd.DataFrame):
        sets = by_participant(shapes, trials)
    else:
        fit = _matching(observer, trials, shapes)
        fixed = dict(fit.model.observer.fixed)
        sets = {who: fixed | own for who, own in by_participant(fit.parameters, trials).items()}
    for who, own in trials.groupby("participant", sort=False):
        needed = observer.frozen_parameters(own)
        given = {p.name: sets[str(who)][p.name] for p in needed if p.name in sets[str(who)]}
        try:
            observer.check_values(given, needed)
        except InputError as error:
            raise InputError(f"The shapes of participant {who} cannot be lifted. {error}") from None
        sets[str(who)] = given
    return sets


def _matching(observer: Observer, trials: pd.DataFrame, shapes: Fit | Location) -> Fit:
    fit = opened(shapes)
    if not isinstance(fit, Fit) or not same_shapes(observer, fit.model.observer):
        raise InputError(
            f"{observer.name} needs shapes from a maximum-likelihood fit with the same noise "
            "family, prior family and pivots."
        )
    fitted = dict(fit.summary[["participant", "reference_level"]].astype(str).to_numpy().tolist())
    for who, own in trials.groupby("participant", sort=False):
        level = reference_level(observer, own)
        if level and fitted.get(str(who), level) != level:
            raise InputError(
                f"Participant {who}'s noise was fitted at reliability {fitted[str(who)]!r}, "
                f"but these trials start from {level!r}."
            )
    return fit

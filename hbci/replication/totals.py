"""Totals and means over participants, computed alike from our fits and from the authors'."""

from importlib import resources

import pandas as pd

from hbci.evaluation.scores import counting_frozen, with_best_of

VANILLA, BEST = "Const-SingleGaussian", "Exp-GaussianLaplace"
HEADLINE, PARAMETRIC_BEST = f"{BEST}-PM", "ParametricBest"
LIFTED = "LiftedSemiparam-PM"
DISTILLED = ("Const-GaussianLaplace", "Exp-SingleGaussian", "Exp-TwoGaussians", BEST)
CRITERIA = ["nll", "aic", "bic", "aic_with_frozen", "bic_with_frozen"]


def scores_of(summary: pd.DataFrame) -> pd.DataFrame:
    """A study's summary, with each participant's best distilled model of all tasks as one more."""
    scores = counting_frozen(summary.reindex(columns=["model", "participant", *CRITERIA]))
    distilled = [f"{name}-{strategy}" for name in DISTILLED for strategy in ("MS", "MA", "PM")]
    return with_best_of(scores, distilled, PARAMETRIC_BEST)


def totals(summary: pd.DataFrame, parameters: pd.DataFrame) -> pd.DataFrame:
    """`value` and `sem` by model and quantity: a criterion's sum, or a parameter's mean."""
    sums = scores_of(summary).groupby("model", sort=False)[CRITERIA].sum().stack()
    scalars = parameters[~parameters["parameter"].str.startswith("dlog_")]
    means = scalars.groupby(["model", "parameter"], sort=False)["value"].agg(
        value="mean", sem="sem"
    )
    return pd.concat([sums.to_frame("value"), means]).rename_axis(["model", "quantity"])


def published_totals() -> pd.DataFrame:
    """As `totals`. The quantity `nll_accurate` is their NLL, integrated accurately."""
    with (resources.files("hbci.example_data") / "liu2026_totals.csv").open() as file:
        return pd.read_csv(file, index_col=["model", "quantity"], comment="#")

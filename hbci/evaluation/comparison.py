"""Models ranked by the totals of their criteria, with the uncertainty of each difference."""

import numpy as np
import pandas as pd

from hbci.errors import InputError
from hbci.evaluation.scores import LOSS_SIGNS, Results, score

_RESAMPLES = 10_000


def compare(
    results: Results | pd.DataFrame,
    unit: str = "trial",
    *,
    cores: int | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """One row a model, the best first, from results or from the table that `score` made of them.

    `delta_*` is how much worse a model is than the best by that criterion. NLL, AIC and BIC have
    95% bootstrap intervals over participants (`_low`, `_high`). LOO and WAIC have standard errors
    clustered by participant (`_se`).
    """
    scores = results
    if not isinstance(scores, pd.DataFrame):
        scores = score(scores, unit, cores=cores, progress=progress)
    by_model = scores.groupby("model", sort=False)
    table = pd.DataFrame(index=pd.Index(scores["model"].unique(), name="model"))
    if "n_params" in scores:
        table["n_params"] = by_model["n_params"].max()
    present = [criterion for criterion in LOSS_SIGNS if criterion in scores]
    for criterion in present:
        values = scores.pivot(index="participant", columns="model", values=criterion).dropna(axis=1)
        table = table.join(_totals(criterion, values))
    for name in scores.columns.intersection(["p_loo", "p_waic", "unreliable"]):
        table[name] = by_model[name].sum(min_count=1)
    if "loo_mcse" in scores:
        table["loo_mcse"] = (scores["loo_mcse"] ** 2).groupby(scores["model"]).sum(
            min_count=1
        ) ** 0.5
    if "pareto_k" in scores:
        table["pareto_k"] = by_model["pareto_k"].max()
        table[["left_out", "converged"]] = by_model[["left_out", "converged"]].first()
    complete = [name for name in ("elpd_loo", "bic") if name in table and table[name].notna().all()]
    if not complete:
        raise InputError(
            "AIC and BIC cannot be compared with LOO. Give a fit of every model, or a posterior of "
            "every model."
        )
    return table.sort_values(f"delta_{complete[0].removeprefix('elpd_')}", kind="stable")


def _totals(criterion: str, values: pd.DataFrame) -> pd.DataFrame:
    """`values` has one row a participant and one column a model."""
    loss, short = LOSS_SIGNS[criterion] * values, criterion.removeprefix("elpd_")
    excess, delta = loss.sub(loss[loss.sum().idxmin()], axis=0), f"delta_{short}"
    columns, people = {criterion: values.sum(), delta: excess.sum()}, len(values)
    if short != criterion:
        columns[f"{short}_se"] = np.sqrt(people) * values.std()
        columns[f"{delta}_se"] = np.sqrt(people) * excess.std()
    else:
        weights = np.random.default_rng(0).multinomial(people, [1 / people] * people, _RESAMPLES)
        totals = pd.DataFrame(weights @ excess.to_numpy(), columns=values.columns)
        # One participant says nothing about the spread between participants.
        totals *= 1 if people > 1 else np.nan
        columns |= {f"{delta}_low": totals.quantile(0.025), f"{delta}_high": totals.quantile(0.975)}
    return pd.DataFrame(columns)

"""Information criteria for each participant, and their totals with uncertainty."""

import warnings
from collections.abc import Mapping, Sequence
from itertools import chain, count

import numpy as np
import pandas as pd

from hbci.errors import InputError, choose
from hbci.results.fits import Fit
from hbci.results.folders import Location
from hbci.results.loading import Result, observer_in, opened, record
from hbci.results.posteriors import trials_of

type Entry = Result | Location
type Results = Mapping[str, Entry | Sequence[Entry]] | Sequence[Entry]

FACTORS = ("noise", "prior", "strategy", "lapse")
# The factor that turns each criterion into a loss, for which lower is better.
LOSS_SIGNS = {
    "nll": 1, "aic": 1, "bic": 1, "aic_with_frozen": 1, "bic_with_frozen": 1, "elpd_loo": -1,
    "elpd_waic": -1,
}  # fmt: skip
_RESAMPLES = 10_000


def score(
    results: Results, unit: str = "trial", *, cores: int | None = None, progress: bool = False
) -> pd.DataFrame:
    """Each model's criteria for each participant, including Pareto k.

    `results` maps a label to a fit, a posterior, a folder, or a pair of a fit and a posterior. In
    a plain list, a fit and a posterior of the same model are paired. `unit` is what LOO leaves
    out: a "trial", or a whole "participant".
    """
    unit, labelled = choose("unit", unit, ("trial", "participant")), _labelled(results)
    _check_comparable(labelled)
    tables = []
    for label, entries in labelled.items():
        if len({isinstance(entry, Fit) for entry in entries}) < len(entries):
            raise InputError(f"{label} may have one fit and one posterior, not two of either.")
        table = pd.concat([_criteria(e, unit, cores, progress) for e in entries], axis=1)
        parts = observer_in(entries[0]).parts
        table = table.loc[:, ~table.columns.duplicated()].rename_axis("participant").reset_index()
        table.insert(0, "model", label)
        tables.append(table.assign(**dict(zip(FACTORS, parts, strict=True))))
    return counting_frozen(pd.concat(tables, ignore_index=True))


def counting_frozen(scores: pd.DataFrame) -> pd.DataFrame:
    """With the criteria that count frozen shapes filled in for the models that have none."""
    names = scores.filter(like="_with_frozen").columns
    return scores.fillna({name: scores[name.removesuffix("_with_frozen")] for name in names})


def with_best_of(scores: pd.DataFrame, models: Sequence[str], label: str) -> pd.DataFrame:
    """`scores` with one more model: by each criterion, each participant's best of `models`.

    The freedom to choose is not penalised, so this flatters the new model.
    """
    own = scores[scores["model"].isin(models)].groupby("participant", sort=False)
    best = {k: "min" if sign > 0 else "max" for k, sign in LOSS_SIGNS.items() if k in scores}
    return pd.concat([scores, own.agg(best).reset_index().assign(model=label)], ignore_index=True)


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


def _criteria(result: Result, unit: str, cores: int | None, progress: bool) -> pd.DataFrame:
    if isinstance(result, Fit):
        return result.summary.set_index("participant").filter(["n_trials", "n_params", *LOSS_SIGNS])
    # Comparing fits alone should not wait for ArviZ to load.
    from hbci.evaluation.marginal import participant_criteria
    from hbci.evaluation.pointwise import trial_criteria
    from hbci.inference.diagnostics import diagnose

    if not (converged := diagnose(result).converged):
        name = record(result).model["name"]
        warnings.warn(
            f"The posterior of {name} has not converged, so its LOO is not reliable.", stacklevel=4
        )
    table = (trial_criteria if unit == "trial" else participant_criteria)(result, cores, progress)
    table.insert(0, "n_trials", trials_of(result)["participant"].value_counts())
    return table.assign(left_out=unit, converged=converged)


def _labelled(results: Results) -> dict[str, list[Result]]:
    if isinstance(results, Mapping):
        return {
            str(label): [opened(e) for e in (entry if isinstance(entry, list | tuple) else [entry])]  # type: ignore[arg-type]
            for label, entry in results.items()
        }
    labelled: dict[str, list[Result]] = {}
    for source in results:
        result = opened(source)
        run, folder = record(result), [] if result is source else [source]
        name = run.model["name"]
        for label in chain([name], (f"{name} ({mark})" for mark in chain(folder, count(2)))):
            others = map(record, labelled.get(label, []))
            if all(other.kind != run.kind and other.model == run.model for other in others):
                break
        labelled.setdefault(label, []).append(result)
    return labelled


def _check_comparable(labelled: dict[str, list[Result]]) -> None:
    runs = [(label, record(entry)) for label, entries in labelled.items() for entry in entries]
    if not runs:
        raise InputError("There are no results to compare.")
    first, standard = runs[0]
    for label, run in runs:
        if run.footing.data != standard.footing.data:
            raise InputError(
                f"{first} and {label} come from different data (tasks: {standard.tasks} and "
                f"{run.tasks}), so their likelihoods cannot be compared."
            )
        if run.footing.discrete != standard.footing.discrete:
            raise InputError(
                f"Only one of {first} and {label} has discrete responses, and a probability cannot "
                "be compared with a density."
            )
        if run.footing != standard.footing:
            raise InputError(
                f"{first} and {label} use different numerics ({standard.numerics} and "
                f"{run.numerics}), so their likelihoods cannot be compared."
            )

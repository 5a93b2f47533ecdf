"""Each model's information criteria for each participant."""

import warnings
from collections.abc import Mapping, Sequence
from itertools import chain, count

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

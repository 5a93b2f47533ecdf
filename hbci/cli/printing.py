"""Results as text for a terminal."""

import click
import pandas as pd
import xarray as xr

import hbci
from hbci.estimation.participant import AGREEMENT
from hbci.evaluation.scores import FACTORS, LOSS_SIGNS
from hbci.reporting import wording
from hbci.results.fits import Fit
from hbci.results.loading import observer_in
from hbci.results.recoveries import Recovery
from hbci.results.studies import StudyFit


def table(frame: pd.DataFrame, title: str = "", digits: int = 3, index: bool = True) -> None:
    def number(value: float) -> str:
        """Estimates in seconds or radians can be small."""
        small = digits >= 3 and 1e-6 < abs(value) < 0.1
        return f"{value:.3g}" if small else f"{value:.{digits}f}"

    text = frame.to_string(float_format=number, index=index, na_rep="-")
    click.echo(f"\n{title}\n{text}" if title else text)


def fit(result: Fit) -> None:
    summary = result.summary
    shown = summary[["participant", "n_trials", "nll", "aic", "bic"]].assign(
        agree=summary["starts_agreeing"].astype(str) + "/" + summary["starts"].astype(str),
        quadrature_error=summary["quadrature_error"],
        on_bound=summary["on_bound"],
    )
    table(shown, f"{result.model.name}, tasks: {result.run.tasks}", 2, index=False)
    totals = ", ".join(
        f"{name.upper()} {summary[name].sum():.2f}" for name in ("nll", "aic", "bic")
    )
    click.echo(
        f"Total {totals}. 'agree' counts the starts that ended within {AGREEMENT} of the best."
    )
    if len(values := wording.estimates(result)):
        table(values, "Parameters over participants")
    for text in wording.cautions(result):
        click.echo(text)


def study(result: StudyFit) -> None:
    for tasks in result.task_sets:
        ranking = hbci.compare(result.on(tasks))
        columns = ["n_params", "nll", "aic", "bic", "bic_with_frozen"]
        shown = ranking.filter([*columns, "delta_bic", "delta_bic_low", "delta_bic_high"])
        table(shown, f"Tasks: {tasks}. Best first, with 95% intervals over participants.", 1)
    if rough := (~(result.summary["quadrature_error"] < wording.NOTABLE_ERROR)).sum():
        click.echo(
            f"\nAccurate integration on a finer grid changes the NLL of {rough} of "
            f"{len(result.summary)} fits by more than {wording.NOTABLE_ERROR}; see fits.csv."
        )


def recovery(result: Recovery) -> None:
    table(result.accuracy(), "Recovered parameters: median error, absolute error, rank correlation")
    table(result.differences(), "BIC of each model (columns), minus the generator's", 1)
    table(result.confusion(), "Share of simulated studies in which each model has the best BIC", 2)


def posterior(result: xr.DataTree) -> None:
    if len(values := wording.estimates(result)):
        table(
            values, "The group, with 95% intervals (_group in natural units, _sd on the link scale)"
        )
    if observer_in(result).families:
        table(
            hbci.shape_summary(result), "The median participant's noise, and prior mass within ±s"
        )
    if not hbci.diagnose(result).converged:
        click.echo("NOT CONVERGED: the numbers above cannot be trusted.")


def comparison(scores: pd.DataFrame) -> None:
    ranking = hbci.compare(scores)
    intervals = {
        name: ranking.pop(name) for name in list(ranking) if name.endswith(("_low", "_high"))
    }
    for name in (k for k in LOSS_SIGNS if f"delta_{k}_low" in intervals):
        ranges = zip(*(intervals[f"delta_{name}_{end}"] for end in ("low", "high")), strict=True)
        ranking[f"delta_{name}"] = [
            f"{delta:.1f} [{low:.1f}, {high:.1f}]".replace("nan", "-")
            for delta, (low, high) in zip(ranking[f"delta_{name}"], ranges, strict=True)
        ]
    table(
        ranking.T,
        "Models, best first. delta is the loss against the best, [95% over participants].",
        2,
    )
    if "pareto_k" in scores:
        by_participant = scores.pivot(index="participant", columns="model", values="pareto_k")
        table(by_participant.dropna(axis=1), "Largest Pareto k (LOO is unreliable above 0.7)", 2)
    varied = [factor for factor in FACTORS if 1 < scores[factor].nunique() < len(ranking)]
    for factor in ["model", *varied] if len(ranking) > 1 else []:
        table(hbci.select_models(scores, by=factor), f"If participants differ in {factor}")

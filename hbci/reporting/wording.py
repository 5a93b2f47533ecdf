"""A result's diagnostics and methods, in plain words."""

import pandas as pd
import xarray as xr

from hbci.catalogue import STRATEGIES
from hbci.evaluation.contrasts import summarise
from hbci.observer.grid import LEFT_RIGHT, GridObserver
from hbci.observer.observer import Observer
from hbci.results.fits import Fit
from hbci.results.loading import Result, observer_in, record, trials_in
from hbci.results.posteriors import group_variables

NOTABLE_ERROR = 0.5
REFERENCES = {
    "Acerbi et al. 2018": "Acerbi, Dokka, Angelaki & Ma (2018). PLoS Comput Biol 14(7): e1006110.",
    "Brown & Feldman": "Brown & Feldman. Linking cognitive and neural models of audiovisual "
    "processing to explore speech perception in autism.",
    "Liu et al. 2026": "Liu, Holland, Ma & Acerbi (2026). PLoS Comput Biol 22(5): e1014251.",
    "Noel et al. 2022": "Noel et al. (2022). eLife 11: e71866.",
    "Prsa et al. 2012": "Prsa, Gale & Blanke (2012), on mandatory fusion in self-motion.",
    "Shams & Beierholm": "Shams & Beierholm. Humans' multisensory perception, from integration to "
    "segregation, follows Bayesian inference.",
    "Vehtari et al. 2017": "Vehtari, Gelman & Gabry (2017). Stat Comput 27: 1413.",
    "Vehtari et al. 2021": "Vehtari, Gelman, Simpson, Carpenter & Bürkner (2021). Bayesian Anal "
    "16(2): 667.",
}
_PARADIGMS = {
    "Reports": "an observer who reports on every sense from one set of measurements, with Gaussian "
    "noise and prior (Shams & Beierholm)",
    "Simultaneity": "an observer who judges whether an offset in time is zero (Noel et al. 2022)",
    "Discrimination": "an observer who compares two intervals (Prsa et al. 2012)",
    "Oddity": "an observer who picks the odd one of three intervals (after Prsa et al. 2012)",
    "Speech": "a listener who identifies one of two words (Brown & Feldman)",
}


def estimates(result: Result) -> pd.DataFrame:
    """A fit's parameters over participants, or a posterior's for the group."""
    if isinstance(result, Fit):
        values = result.parameters.groupby("parameter", sort=False)["value"]
        return values.agg(["mean", "sem", "median"]) if len(result.parameters) else pd.DataFrame()
    draws = result["posterior"].to_dataset()
    return pd.concat(
        [summarise(draws[name]) for name in group_variables(result)] or [pd.DataFrame()]
    )


def cautions(fit: Fit) -> list[str]:
    """Each reason to doubt some participants' estimates."""
    summary = fit.summary
    flags = {
        "Only one start reached the best fit, so a better one may exist; try more starts": (
            (summary["starts_agreeing"] == 1) & (summary["starts"] > 1)
        ),
        f"A finer grid changes the NLL by more than {NOTABLE_ERROR}": ~(
            summary["quadrature_error"] < NOTABLE_ERROR
        ),
        "There are fewer than five trials for each parameter, so the estimates mean little": (
            summary["n_trials"] < 5 * summary["n_params"]
        ),
    }
    for names in filter(None, summary.get("unidentified", pd.Series()).dropna().unique()):
        text = f"The trials cannot tell apart {names.replace(' ', ', ')}, which are arbitrary"
        flags[text] = summary["unidentified"] == names
    return [
        f"{text}: participant {', '.join(summary['participant'][flagged].astype(str))}."
        for text, flagged in flags.items()
        if flagged.any()
    ]


def on_bounds(fit: Fit) -> list[str]:
    counts = fit.summary["on_bound"].str.split().explode().value_counts()
    listed = ", ".join(f"{name} ({count} of {len(fit.summary)})" for name, count in counts.items())
    return [f"Some estimates lie on a bound, which then decides them: {listed}."] * len(counts[:1])


def _observer(observer: Observer, trials: pd.DataFrame) -> str:
    text = _PARADIGMS.get(type(observer).__name__, "")
    if isinstance(observer, GridObserver):
        sided = (observer.reports(trials) >= LEFT_RIGHT).any()
        text = (
            f"a Bayesian observer with {observer.noise.name} noise and a {observer.prior.name} "
            f"prior ({'Acerbi et al. 2018' if sided else 'Liu et al. 2026'})"
        )
    text += f", using {STRATEGIES[observer.strategy]}" if observer.strategy else ""
    fixed = ", ".join(f"{name} = {value:g}" for name, value in observer.fixed.items())
    return f"{observer.name} is {text}." + f" It fixes {fixed}." * bool(fixed)


def methods(results: list[Result]) -> str:
    """A paragraph that a paper could start from."""
    sentences = [_observer(observer_in(result), trials_in(result)) for result in results]
    for result in results:
        run = record(result)
        made = f"hbci {run.versions['hbci']}, {run.numerics} numerics, seed {run.seed}"
        if isinstance(result, xr.DataTree):
            formulas = "; ".join(run.model["formulas"])
            sentences += [
                "In the hierarchical models, each parameter that varies between participants was "
                "normally distributed on the logit of its position between its bounds.",
                f"The formulas of {run.model['name']} were {formulas}." * bool(formulas),
                f"We kept {run.settings['draws']:,} draws from each of {run.settings['chains']} "
                f"chains ({made}), and judged convergence by rank-normalised R-hat and bulk "
                "effective sample size (Vehtari et al. 2021).",
                "Predictive accuracy is measured by Pareto-smoothed leave-one-trial-out "
                "cross-validation (Vehtari et al. 2017), with standard errors clustered by "
                "participant.",
            ]
        else:
            sentences += [
                "Each participant was fitted separately by maximum likelihood from several starts, "
                f"with the optimiser {run.settings['optimizer']} ({made}).",
                "Fits are compared by AIC and BIC, summed over participants, with 95% bootstrap "
                "intervals over participants.",
            ]
    return " ".join(filter(None, dict.fromkeys(sentences)))


def verdict(table: pd.DataFrame, criterion: str) -> str:
    """On the first two rows of the table of `compare`."""
    (best, second), runner_up = table.index[:2], table.iloc[1]
    delta = runner_up[f"delta_{criterion}"]
    least = (
        runner_up["delta_bic_low"] if criterion == "bic" else delta - 2 * runner_up["delta_loo_se"]
    )
    text = (
        f"By {criterion.upper()}, {best} explains the data best, {delta:,.1f} ahead of {second}. "
    )
    if least != least:
        text += "One participant cannot show whether that holds in general."
    elif least > 0:
        text += "That lead is larger than its uncertainty over participants."
    else:
        text += "That lead is within its uncertainty over participants, so the data do not decide."
    if criterion == "loo" and not (table["converged"].all() and not table["unreliable"].any()):
        text += " Some chains have not converged or some Pareto k is above 0.7, so LOO is in doubt."
    return text

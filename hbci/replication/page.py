"""The page that sets our results beside the published ones."""

from collections.abc import Mapping
from importlib import resources

import jinja2
import pandas as pd
from scipy import stats

from hbci.replication.totals import (
    BEST,
    DISTILLED,
    HEADLINE,
    LIFTED,
    PARAMETRIC_BEST,
    VANILLA,
    published_totals,
    totals,
)
from hbci.results.recoveries import Recovery
from hbci.results.studies import StudyFit

_PEOPLE, _TRIALS = 15, 44_582
# Model, parameter, the value under the null hypothesis, and the number of sides.
_TESTS = [
    (VANILLA, "rho_A", 4 / 3, 2),
    (HEADLINE, "rho_A", 4 / 3, 2),
    *((model, name, 1.0, 1) for model in (LIFTED, HEADLINE) for name in ("beta_V", "beta_A")),
]
# The comparisons behind the paper's conclusions.
_QUESTIONS = [
    ("Is hearing recalibrated?", "bic", [VANILLA, f"{VANILLA}_1", f"{VANILLA}_4/3"]),
    ("Which shapes, in unisensory trials?", "bic", [VANILLA, *DISTILLED, "Semiparametric"]),
    ("Do free shapes fit better?", "nll", [BEST, "Semiparametric"]),
    ("Which lapses?", "bic", [BEST, f"{BEST}+GaussianLapse"]),
    ("Which shapes, in all tasks?", "bic", [f"{name}-PM" for name in (VANILLA, *DISTILLED)]),
    *(
        ("Which strategy?", "bic", [f"{name}-{strategy}" for strategy in ("MS", "MA", "PM")])
        for name in (VANILLA, *DISTILLED, "LiftedSemiparam")
    ),
    ("Lifted or distilled?", "bic", [LIFTED, HEADLINE]),
    ("Lifted or distilled?", "bic_with_frozen", [LIFTED, HEADLINE]),
]


def page(fits: StudyFit, recovery: Recovery | None, figures: Mapping[int, str]) -> str:
    ours, theirs = totals(fits.summary, fits.parameters), published_totals()
    own, published = (table["value"].unstack() for table in (ours, theirs))
    published, people = published.reindex(own.index), fits.summary["participant"].nunique()
    accurate = not fits.run.grids.published
    criteria = {}
    for tasks in fits.task_sets:
        extra = [PARAMETRIC_BEST] * (tasks == "all" and PARAMETRIC_BEST in own.index)
        criteria[tasks] = _criteria(own.loc[[*fits.on(tasks), *extra]], published, accurate)
    means = ours.join(theirs.add_suffix("_published")).dropna(subset="sem_published")
    shown = pd.DataFrame({"Here": _spelled(means, ""), "Published": _spelled(means, "_published")})
    lifted = own.filter(like="Lifted", axis=0).filter(like="_with_frozen")
    template = (resources.files("hbci.replication") / "page.md").read_text(encoding="utf-8")
    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True)
    environment.filters["table"] = lambda table: table.to_markdown(floatfmt=",.1f")
    return environment.from_string(template).render(
        run=fits.run,
        same_data=(people, len(fits.trials)) == (_PEOPLE, _TRIALS),
        accurate=accurate,
        criteria=criteria,
        lifted=lifted.join(published[lifted.columns].add_suffix(", published")),
        questions=_answers(own, published),
        tests=_tests(means, people),
        means={model: table.loc[model] for model, table in shown.groupby("model", sort=False)},
        recovery=None if recovery is None else recovery.differences().droplevel("size"),
        figures=figures,
    )


def _spelled(means: pd.DataFrame, suffix: str) -> pd.Series:
    return means[f"value{suffix}"].map("{:.3f} ± ".format) + means[f"sem{suffix}"].map(
        "{:.3f}".format
    )


def _criteria(own: pd.DataFrame, published: pd.DataFrame, accurate: bool) -> pd.DataFrame:
    own = own.sort_values("bic")
    published = published.loc[own.index]
    start = published["nll_accurate" if accurate else "nll"]
    ranks = zip(own["bic"].rank(), published["bic"].rank(), strict=True)
    columns = {
        "Rank": [f"{here:.0f} ({there:.0f})" for here, there in ranks],
        "NLL": own["nll"],
        "Published NLL": published["nll"],
        **({"Integration": start - published["nll"]} if accurate else {}),
        "Optimum": own["nll"] - start,
    }  # fmt: skip
    for name in "aic", "bic":
        columns |= {name.upper(): own[name], f"Published {name.upper()}": published[name]}
    return pd.DataFrame(columns)


def _answers(own: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for question, criterion, models in _QUESTIONS:
        if set(models) <= set(own.index):
            here, there = (table.loc[models, criterion].sort_values() for table in (own, published))
            same = "yes" if list(here.index) == list(there.index) else "**no**"
            rows.append((question, criterion, _ranking(here), _ranking(there), same))
    columns = ["Question", "Criterion", "Here", "Published", "Same order"]
    return pd.DataFrame(rows, columns=columns).set_index("Question")


def _ranking(losses: pd.Series) -> str:
    behind = (f"{name} (+{loss - losses.iloc[0]:,.0f})" for name, loss in losses.iloc[1:].items())
    return ", ".join([losses.index[0], *behind])


def _tests(means: pd.DataFrame, people: int) -> pd.DataFrame:
    rows = []
    for model, name, null, sides in _TESTS:
        if (model, name) in means.index:
            row, results = means.loc[(model, name)], []
            for suffix, count in ("", people), ("_published", _PEOPLE):
                t = (row[f"value{suffix}"] - null) / row[f"sem{suffix}"]
                p = stats.t.sf(t if sides == 1 else abs(t), count - 1) * sides
                results.append(f"t({count - 1}) = {t:.2f}, p = {p:.2g}")
            rows.append((model, f"{name} {'>' if sides == 1 else '≠'} {null:.3g}", *results))
    return pd.DataFrame(rows, columns=["Model", "Hypothesis", "Here", "Published"]).set_index(
        "Model"
    )

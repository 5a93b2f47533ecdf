"""One self-contained page about some results."""

import base64
import io
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import pandas as pd

from hbci import plots
from hbci.checkup import description
from hbci.errors import InputError
from hbci.evaluation.comparison import compare
from hbci.evaluation.scores import score
from hbci.inference.diagnostics import diagnose
from hbci.reporting import wording
from hbci.reporting.figures import Drawing, drawings
from hbci.results.fits import Fit
from hbci.results.folders import Location, claim_files, write_file
from hbci.results.loading import Result, Saved, load, record, trials_in
from hbci.results.recoveries import Recovery
from hbci.results.studies import StudyFit
from hbci.trials.findings import counts, findings

_CAPTIONS = {
    "predictions": "Points are the data. Bands hold 95% of studies simulated from the model, so "
    "points outside them show where it fails.",
    "curves": "Sensory noise and the prior. Thin lines are participants, and the thick one is "
    "their median.",
    "bias": "How far each report is drawn to the other sense, as a share of the discrepancy.",
    "optimality": "Measured thresholds and weights, and those of an optimal observer.",
    "metamers": "Thresholds for telling a change from none, with both predictions.",
}
# Beyond this many models of one data set, the others stand only in the comparison.
_MOST_DETAILED = 3
_RANKED = {
    "bic": ["n_params", "nll", "aic", "bic", "delta_bic", "delta_bic_low", "delta_bic_high"],
    "loo": ["elpd_loo", "elpd_waic", "p_loo", "delta_loo", "delta_loo_se", "pareto_k"],
}


class _Figures(NamedTuple):
    """Draws figures for the page, and saves each in other formats if asked."""

    folder: Path
    formats: Sequence[str]
    overwrite: bool

    def __call__(self, name: str, draw: Drawing, caption: str) -> dict[str, str]:
        try:
            figure = draw()
        except InputError as error:
            return {"caption": f"No figure of {name.split('-')[-1]}: {error}"}
        for suffix in self.formats:
            save = partial(figure.savefig, format=suffix)
            write_file(self.folder / f"{name}.{suffix}", save, self.overwrite)
        figure.savefig(image := io.BytesIO(), format="png", dpi=100)
        return {"png": base64.b64encode(image.getvalue()).decode(), "caption": caption}


def report(
    results: Sequence[Saved | Location] | Saved | Location,
    path: Location = "report.html",
    *,
    formats: Sequence[str] = (),
    overwrite: bool = False,
    cores: int | None = None,
    progress: bool = False,
) -> Path:
    """Write one HTML page about fits, posteriors or studies, given as they are or as folders.

    With `formats` such as "pdf" and "svg", the figures are also saved, in a folder beside it.
    """
    path = Path(path)
    figures = _Figures(path.with_name(f"{path.stem}-figures"), formats, overwrite)
    claim_files([path, *[figures.folder] * bool(formats)], overwrite)
    every = list(_opened(results if isinstance(results, list | tuple) else [results]))
    if not every:
        raise InputError("There are no results to report.")
    scored = partial(score, cores=cores, progress=progress)
    comparable: dict[Any, list[Result]] = {}
    for result in every:
        comparable.setdefault(record(result).footing, []).append(result)
    parts = [_part(n, own, figures, scored) for n, own in enumerate(comparable.values(), 1)]
    methods = wording.methods(every)
    references = [text for key, text in wording.REFERENCES.items() if key in methods]
    source = (resources.files(__package__) / "page.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    text = template.render(parts=parts, methods=methods, references=references, cell=_cell)
    write_file(path, lambda file: file.write_text(text, encoding="utf-8"), overwrite)
    return path


def _opened(results: Sequence[Any]) -> Iterator[Result]:
    for given in results:
        result = load(given) if isinstance(given, str | Path) else given
        if isinstance(result, Recovery):
            raise InputError("A recovery has no data to report on. `hbci plot` draws its figures.")
        yield from result.values() if isinstance(result, StudyFit) else [result]


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return "–" if value != value else f"{value:,.1f}" if abs(value) >= 100 else f"{value:.3g}"


def _part(
    number: int, results: list[Result], figures: _Figures, scored: Callable[..., pd.DataFrame]
) -> dict[str, Any]:
    """The results of one data set."""
    trials, rankings, details = trials_in(results[0]), [], []
    for criterion in _RANKED:
        own = [result for result in results if isinstance(result, Fit) == (criterion == "bic")]
        if len(own) > 1:
            scores = scored(own)
            table, labels = compare(scores), scores["model"].unique().tolist()
            own = [own[labels.index(label)] for label in table.index]
            caption = "How far each model falls behind the best, with 95% intervals."
            figure = figures(f"{number}-{criterion}", partial(plots.comparison, scores), caption)
            verdict = wording.verdict(table, criterion)
            rankings.append(
                {"verdict": verdict, "table": table[_RANKED[criterion]], "figure": figure}
            )
        details += own[:_MOST_DETAILED]
    return {
        "description": description(trials),
        "missed": record(results[0]).missed_responses,
        "counts": counts(trials).iloc[:, :-1],
        "findings": findings(trials),
        "rankings": rankings,
        "omitted": len(results) - len(details),
        "results": [_detail(f"{number}.{n}", own, figures) for n, own in enumerate(details, 1)],
    }


def _detail(number: str, result: Result, figures: _Figures) -> dict[str, Any]:
    name, shown = record(result).model["name"], drawings(result)
    if isinstance(result, Fit):
        title, problems, notes = (
            f"{name}: maximum likelihood",
            wording.cautions(result),
            wording.on_bounds(result),
        )
        notes += ["No fit is in doubt: the starts agree, and the integrals are accurate."] * (
            not problems
        )
        legend = "Over participants: the mean, its standard error, and the median."
        people = result.parameters.pivot(index="participant", columns="parameter", values="value")
        people = result.summary.set_index("participant")[["nll"]].join(people)
    else:
        diagnosis, draws = diagnose(result), result["posterior"].to_dataset()
        *notes, verdict = str(diagnosis).splitlines()
        problems = [] if diagnosis.converged else [verdict]
        notes = [verdict] * diagnosis.converged + notes
        notes.append("R-hat near 1 means that the chains agree. ESS counts independent draws.")
        title = f"{name}: hierarchical posterior"
        legend = (
            "Medians and 95% credible intervals. A name ending in _group is the group's median, "
            "and one ending in _sd is the spread between participants on the logit scale."
        )
        own = [k for k in draws if f"{k}_group" in draws and draws[k].dims[2:] == ("participant",)]
        people = draws[own].median(("chain", "draw")).to_dataframe() if own else pd.DataFrame()
    return {
        "title": title,
        "problems": problems,
        "notes": notes,
        "legend": legend,
        "estimates": wording.estimates(result),
        "people": people,
        "figures": [
            figures(f"{number}-{k}", shown[k], text) for k, text in _CAPTIONS.items() if k in shown
        ],
    }

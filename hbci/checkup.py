"""A first look at a table: what was read, what looks wrong, and which models suit it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from hbci.errors import InputError
from hbci.model import Model
from hbci.model_sources import BUNDLED
from hbci.trials.coding import Codes
from hbci.trials.columns import (
    core_columns,
    has_five_tasks,
    reliability_levels,
    role_columns,
    stimulus_columns,
)
from hbci.trials.findings import counts, findings
from hbci.trials.reading import TrialSource, read_trials
from hbci.trials.selection import missed
from hbci.trials.tasks import BISENSORY


@dataclass(frozen=True, repr=False, eq=False)
class Checkup:
    """`models` maps each suitable model to what it still needs to be told, or to ""."""

    trials: pd.DataFrame
    counts: pd.DataFrame
    findings: list[str]
    models: dict[str, str]

    def __repr__(self) -> str:
        models = [
            f"{name}{'. But first: ' * bool(need)}{need}" for name, need in self.models.items()
        ]
        models = models or ["None as it stands. See `hbci models`, or write a model file."]
        sections = {
            "Read": description(self.trials),
            "Trials": self.counts.to_string().splitlines(),
            "Looks wrong": self.findings or ["Nothing."],
            "Models that suit it": models,
        }
        return "\n\n".join("\n  ".join([title, *lines]) for title, lines in sections.items())


def description(trials: pd.DataFrame) -> list[str]:
    """The table's size, and a line for each column that has a role."""
    people = trials["participant"].nunique()
    lines = [f"{len(trials):,} trials of {people:,} participant{'s' * (people != 1)}"]
    for name in *stimulus_columns(trials), *role_columns(trials, "response"):
        column = trials[name].dropna()
        numbers = pd.to_numeric(column, errors="coerce")
        words = sorted(column[numbers.isna()].unique())[:8]
        span = [f"{numbers.min():g} to {numbers.max():g}"] * bool(numbers.notna().any())
        lines.append(
            f"{name}: {len(column):,} values{': ' * bool(len(column))}{', '.join(span + words)}"
        )
    for name in role_columns(trials, "reliability"):
        lines += [f"{name}: {', '.join(own)}" for own in [reliability_levels(trials, name)] if own]
    others = trials.columns.drop(core_columns(trials))
    return lines + [f"Covariates: {', '.join(others)}"] * bool(len(others))


def check(
    source: TrialSource, *, columns: Mapping[str, str] | None = None, codes: Codes | None = None
) -> Checkup:
    """Read trials as `read_trials` does, and look them over. Print the result."""
    trials = read_trials(source, columns=columns, codes=codes)
    models, worded = dict[str, str](), trials
    for name, model in _candidates(trials):
        judges = False
        try:
            bound, design = model.design(trials)
            observer, judges = bound.observer, bool(bound.observer.judged(design))
            observer.check(conformed := observer.conformed(trials, trials.attrs.get("codes", {})))
            if not missed(conformed).all():
                observer.check_study(conformed[~missed(conformed)])
        except InputError as error:
            # Two codes where words are needed, or the five tasks in other units, are soon mended.
            coded = judges and "response" in trials and trials["response"].nunique() <= 2
            if has_five_tasks(trials) or (coded and name != "speech"):
                models[name] = str(error)
        else:
            models[name], worded = "", conformed
    return Checkup(trials, counts(trials), findings(worded), models)


def _candidates(trials: pd.DataFrame) -> Iterator[tuple[str, Model]]:
    five = has_five_tasks(trials)
    strategy = "-PM" * bool(not five or trials["task"].isin(BISENSORY).any())
    for name in f"Const-SingleGaussian{strategy}", f"Exp-GaussianLaplace{strategy}":
        yield name, Model(name)
    if not five:
        yield from ((name, Model(name)) for name in BUNDLED)
        yield 'localisation, with response = "button"', Model("localisation", response="button")

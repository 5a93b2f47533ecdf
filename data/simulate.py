"""Writes the simulated studies in this folder. Run it as `python data/simulate.py`."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

import hbci

TYPICAL = {
    "sigma0_V": 1.5, "sigma0_A": 4.0, "rho_A": 1.35, "alpha_low": 2.5, "beta_V": 1.1,
    "beta_A": 1.4, "sigma_s": 10.0, "p_same": 0.65, "sigma_motor": 0.6, "lapse": 0.015,
}  # fmt: skip


def design(counts: Mapping[str, int], rng: np.random.Generator) -> pd.DataFrame:
    """Stimuli like those of Liu et al. (2026): on half of the bisensory trials they coincide."""
    task = np.repeat(list(counts), list(counts.values()))
    sound = rng.choice(np.arange(-15, 16, 5.0), len(task))
    together = (rng.random(len(task)) < 0.5) & (task != "UV")
    light = np.where(together, sound, rng.uniform(-20, 20, len(task)).round(1))
    return pd.DataFrame({
        "task": task,
        "reliability": np.where(task == "UA", None, rng.choice(["high", "low"], len(task))),
        "s_V": np.where(task == "UA", np.nan, light),
        "s_A": np.where(task == "UV", np.nan, sound),
    })  # fmt: skip


def person(
    model: hbci.Model, medians: Mapping[str, float], spread: float, rng: np.random.Generator
) -> dict[str, float]:
    """Values scattered around the group's medians, by `spread` on the link scale."""
    parameters = map(model.observer.parameter, medians)
    return {
        p.name: float(p.from_link(p.to_link(medians[p.name]) + spread * rng.normal()))
        for p in parameters
    }


def main() -> None:
    model, rng = hbci.Model("Const-SingleGaussian-PM"), np.random.default_rng(2027)
    counts = {"UV": 80, "UA": 60, "BC": 120, "BV": 70, "BA": 70}
    studies: dict[str, list[pd.DataFrame]] = {"demo": [], "autism": [], "contrast": []}

    def run(study: str, values: Mapping[str, float], **labels: object) -> None:
        trials = model.simulate(design(counts, rng).assign(**labels), values, rng)
        if study == "contrast":
            trials = trials[trials["reliability"] != "low"].drop(columns="reliability")
        studies[study].append(trials)

    for who in range(1, 7):
        run("demo", person(model, TYPICAL, 0.3, rng), participant=who)
    for who in range(1, 21):
        group, p_same = ("autistic", 0.8) if who <= 10 else ("control", 0.55)
        values = person(model, TYPICAL | {"p_same": p_same}, 0.3, rng)
        run("autism", values, participant=who, group=group)
    for who in range(1, 13):
        values = person(model, TYPICAL, 0.3, rng)
        run("contrast", values, participant=who, contrast="high")
        run(
            "contrast",
            values | {"sigma0_V": 2.5 * values["sigma0_V"]},
            participant=who,
            contrast="low",
        )
    for name, parts in studies.items():
        table = pd.concat(parts)
        table["response"] = [r if isinstance(r, str) else round(r, 2) for r in table["response"]]
        table.to_csv(Path(__file__).with_name(f"{name}.csv"), index=False)


if __name__ == "__main__":
    main()

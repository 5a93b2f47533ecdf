"""A design and true values for each kind of experiment. Run it to write their files in `data/`."""

import itertools
from functools import partial

import numpy as np
import pandas as pd
from studies import ROOT

import hbci

NAN = np.nan
PLACES = [-12.0, -6.0, 0.0, 6.0, 12.0]


def crossed(repeats=1, **columns):
    table = pd.DataFrame(itertools.product(*columns.values()), columns=list(columns))
    stimuli = table.filter(regex="^s_")
    table = table[stimuli.notna().any(axis=1)].assign(participant=1)
    return pd.concat([table] * repeats, ignore_index=True)


def locations(repeats=1):
    return crossed(repeats, s_vis=[NAN, *PLACES], s_aud=[NAN, *PLACES])


def counts(repeats=1, senses=("vis", "aud"), most=3):
    table = crossed(repeats, **{f"s_{m}": range(most + 1) for m in senses})
    return table[table.filter(regex="^s_").any(axis=1)].reset_index(drop=True)


def headings(repeats=1):
    angles, levels = [-25.0, -10.0, -2.5, 5.0, 20.0], ["high", "low"]
    both = crossed(task=["bi_vest", "unity"], s_vis=angles, s_vest=angles, reliability=levels)
    seen = crossed(task=["uni_vis"], s_vis=angles, reliability=levels)
    felt = crossed(task=["uni_vest"], s_vest=angles)
    return pd.concat([both, seen, felt] * repeats, ignore_index=True)


def offsets(repeats=1, levels=(None,)):
    """The design of Noel et al. (2022), in ms."""
    lags = np.array([10, 20, 50, 80, 100, 150, 200, 250, 300, 500, 700.0])
    return crossed(repeats, soa_ms=[*-lags, 0.0, *lags], reliability=levels, s_x=[0]).drop(
        columns="s_x"
    )


def rotations(repeats=1, levels=("high", "low")):
    """A standard of 15 with a conflict, and then a test."""
    table = crossed(repeats, s_vis_2=np.linspace(10, 20, 7), kind=range(5), reliability=levels)
    conflict = np.array([-2, 0, 2, 0, 0])[table.kind]
    table = table.assign(s_vis_1=15 + conflict, s_vest_1=15 - conflict, s_vest_2=table.s_vis_2)
    table = table.astype({"s_vis_1": float, "s_vest_1": float})
    table.loc[table.kind == 3, ["s_vest_1", "s_vest_2"]] = NAN
    table.loc[table.kind == 4, ["s_vis_1", "s_vis_2", "reliability"]] = NAN
    return table.drop(columns="kind")


def oddities(repeats=1):
    ratios = [(1, 1), (1, -1), (1, 0.5), (0.5, -1), (0, 1), (1, NAN), (NAN, 1)]
    table = crossed(
        repeats, s_step=[-9.0, -6, -3, 3, 6, 9], ratio=range(len(ratios)), odd=[1, 2, 3]
    )
    change = table.pop("s_step").to_numpy()[:, None] * np.array(ratios)[table.pop("ratio")]
    for (m, name), n in itertools.product(enumerate(["vis", "vest"]), [1, 2, 3]):
        table[f"s_{name}_{n}"] = 15 + change[:, m] * (table.odd == n)
    return table.drop(columns="odd")


def words(repeats=1):
    return crossed(repeats, s_aud=[5.0, 20.0, 80.0], s_vis=[NAN, 50.0])


REPORTS = {
    "sigma0_vis": 2.0, "sigma0_aud": 6.0, "sigma_s": 14.0, "p_same": 0.6, "correlation": 0.8,
    "sigma_motor": 1.2, "lapse": 0.02, "mu": 3.0, "bias_aud": -1.5,
}  # fmt: skip
COUNTS = {
    "sigma0_vis": 0.6, "sigma0_aud": 0.3, "sigma0_tac": 0.45, "sigma_s": 1.3, "p_same": 0.65,
    "correlation": 0.7, "lapse": 0.02, "mu": 1.6,
}  # fmt: skip
HEADING = {
    "sigma0_vis": 3.0, "w_vis": 0.05, "sigma0_vest": 5.0, "w_vest": 0.03, "alpha_low": 2.5,
    "sigma_s": 25.0, "p_same": 0.6, "kappa": 18.0, "lapse": 0.02, "mu": 1.0, "bias_vest": -2.0,
}  # fmt: skip
TIMING = {
    "sigma": 60.0, "c": 25.0, "k": 170.0, "lapse": 0.06, "lapse_bias": 0.7, "mu": -120.0,
    "sigma_p": 250.0, "p_combined": 0.75, "alpha_low": 2.2,
}  # fmt: skip
TURNS = {
    "sigma0_vis": 2.0, "sigma0_vest": 3.0, "alpha_low": 2.2, "lapse": 0.02, "weight_high": 0.8,
    "weight_low": 0.5, "sigma_both_high": 1.8, "sigma_both_low": 2.6,
}  # fmt: skip
OFFSETS = {"offsets": ["mu", "bias_aud"]}
CAUSES = ("MS", "MA", "PM", "Fusion", "Segregation", "Implicit")
HEADINGS = ("MA", "Fix", "PM", "Fusion")
THREE = ("vis", "aud", "tac")

# Each has a model's name and keywords, its design and its true values.
CASES = {
    **{f"locations {s}": (f"localisation-{s}", OFFSETS, locations, REPORTS) for s in CAUSES},
    **{f"counts {s}": (f"numerosity-{s}", {}, counts, COUNTS) for s in CAUSES},
    "buttons": ("localisation-MA", {"response": "button", **OFFSETS}, locations, REPORTS),
    "three senses": ("numerosity-Implicit", {}, partial(counts, senses=THREE, most=2), COUNTS),
    **{f"heading {s}": (f"heading-{s}", {}, headings, HEADING) for s in HEADINGS},
    "window": ("simultaneity", {}, offsets, TIMING),
    "priors in time": ("simultaneity", {}, lambda n: offsets(n, ["high", "low"]), TIMING),
    "two intervals": ("discrimination-Fusion", {}, rotations, TURNS),
    "free weights": ("discrimination-Free", {}, rotations, TURNS),
    **{f"oddity {s}": (f"oddity-{s}", {}, oddities, TURNS) for s in ("Fusion", "Segregation")},
    "speech": ("speech", {}, words, {"suppression": 4.0}),
}  # fmt: skip


def case(name, repeats=1, seed=0, **changes):
    """The model, simulated trials and true values of one of `CASES`."""
    source, keywords, design, values = CASES[name]
    trials = design(repeats)
    model = hbci.Model(source, **keywords).for_trials(trials)
    values = {name: (values | changes)[name] for name in model.parameter_names(trials)}
    return model, model.simulate(trials, values, seed), values


def people(name, repeats, values):
    """One participant for each of a list of changes to the true values."""
    parts = [
        case(name, repeats, n, **own)[1].assign(participant=n + 1) for n, own in enumerate(values)
    ]
    return pd.concat(parts, ignore_index=True)


def finite_differences(likelihood, values, step=1e-5):
    def slope(name):
        h = step * max(abs(values[name]), 0.01)
        up, down = (likelihood.pointwise(values | {name: values[name] + d}).sum() for d in (h, -h))
        return (up - down) / (2 * h)

    return {name: slope(name) for name in values}


if __name__ == "__main__":
    examples = {
        "localisation": ("locations MA", 6), "numerosity": ("counts MA", 12),
        "heading": ("heading Fix", 4), "simultaneity": ("window", 10),
        "discrimination": ("free weights", 6), "oddity": ("oddity Fusion", 3),
        "speech": ("speech", 100),
    }  # fmt: skip
    for file, (name, repeats) in examples.items():
        table = people(
            name, repeats, [{"mu": 0.0, "bias_aud": 0.0} if file == "localisation" else {}] * 3
        )
        table.round(2).to_csv(ROOT / "data" / f"{file}.csv", index=False, float_format="%g")

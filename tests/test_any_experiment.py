"""The user's own senses, units, offsets and families."""

import numpy as np
import pandas as pd
import pytest
from experiments import case, crossed, finite_differences
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from studies import ROOT, VALUES, design, simulated, values_for

import hbci

QUIET = {"seed": 1, "cores": 1, "progress": False}
NAMES = {"V": "light", "A": "touch"}
WEBER = ROOT / "models" / "own_family.toml"


def renamed(trials):
    labels = {"UV": "see", "UA": "feel", "BC": "both", "BV": "see", "BA": "feel"}
    table = trials.rename(columns={f"s_{k}": f"s_{name}" for k, name in NAMES.items()})
    return table.assign(task=table.task.map(labels))


def own_model(name="Const-SingleGaussian-PM", **keywords):
    tasks = {"see": "locate light", "feel": "locate touch", "both": "same"}
    return hbci.Model(name, modalities=list(NAMES.values()), tasks=tasks, **keywords)


def own_values(values):
    return {k.replace("_V", "_light").replace("_A", "_touch"): v for k, v in values.items()}


@pytest.mark.parametrize("name", ["Const-SingleGaussian-PM", "Exp-GaussianLaplace-MS"])
@pytest.mark.parametrize(("scale", "centre"), [(np.pi / 180, 0), (20, 0), (10, 600)])
def test_names_units_and_origin_change_only_the_density_s_unit(name, scale, centre):
    if centre and name.startswith("Exp"):
        name = "Const-SingleGaussian-MS"  # Shifted observers are compiled apart, and one will do.
    trials, values = simulated(hbci.Model(name), 200)
    expected, located = hbci.Model(name).likelihood(trials).pointwise(values), trials.task != "BC"
    table = renamed(trials)
    table[["s_light", "s_touch"]] = centre + scale * table[["s_light", "s_touch"]]
    table.loc[located, "response"] = centre + scale * table.response[located]
    model = own_model(name, range=(centre - 45 * scale, centre + 45 * scale))
    values = {
        k: v * scale ** model.observer.parameter(k).power for k, v in own_values(values).items()
    }
    found = model.likelihood(table).pointwise(values) + located * np.log(scale)
    np.testing.assert_allclose(found, expected, atol=1e-3 if centre else 1e-8)


@pytest.mark.parametrize(
    ("name", "scale"),
    [("locations MA", np.pi / 180), ("window", 1e-3), ("free weights", 60), ("heading Fix", 0.1)],
)
def test_a_fit_in_other_units_is_the_same_fit(name, scale):
    model, trials, _ = case(name, 4)
    lengths = trials.filter(regex="^(s|response)_").columns
    keywords = model.to_dict() | {"range": (-9, 9) if name.startswith("heading") else None}
    first = hbci.fit(model, trials, **QUIET)
    second = hbci.fit(
        hbci.Model(**keywords), trials.assign(**dict((scale * trials[lengths]).items())), **QUIET
    )
    reports = trials.filter(regex="^response_").count().sum()
    assert second.summary.nll[0] - reports * np.log(scale) == pytest.approx(
        first.summary.nll[0], abs=0.01
    )
    for key, value in first.values(1).items():
        factor = scale ** model.observer.parameter(key).power
        assert second.values(1)[key] / factor == pytest.approx(value, rel=0.02, abs=0.01), key


def test_radians_are_refused_by_a_model_in_degrees(study):
    radians = study.assign(
        s_V=np.radians(study.s_V), response=np.radians(study.response.astype(float))
    )
    with pytest.raises(hbci.InputError, match="`range` in your own units"):
        hbci.fit("Const-SingleGaussian", radians)


@pytest.mark.parametrize("strategy", ["MS", "MA", "PM", "Fusion", "Segregation"])
def test_offsets_and_levels_agree_with_the_closed_form(strategy):
    """The grid and `closed_forms` share no integration."""
    rng, levels = np.random.default_rng(0), ["high", "low"]
    table = crossed(
        4,
        s_vis=[np.nan, -6.0, 3],
        s_aud=[np.nan, 0.0, 9],
        reliability_vis=levels,
        reliability_aud=levels,
    )
    aud = table.s_vis.isna() | (table.s_aud.notna() & (rng.random(len(table)) < 0.5))
    table = table.assign(
        task=np.where(aud, "hear", "see"),
        response_vis=(table.s_vis + rng.normal(0, 3, len(table))).where(~aud),
        response_aud=(table.s_aud + rng.normal(0, 5, len(table))).where(aud),
    )
    keywords = {
        "offsets": ["mu", "bias_vis", "bias_aud"],
        "range": (-45, 45),
        "modalities": ["vis", "aud"],
    }
    fixed = dict.fromkeys(["rho_aud", "beta_vis", "beta_aud"], 1)
    grid = hbci.Model(f"Const-SingleGaussian-{strategy}", fixed=fixed, **keywords).likelihood(table)
    closed = hbci.Model(f"localisation-{strategy}", **keywords).likelihood(table)
    assert sorted(grid.parameter_names) == sorted(closed.parameter_names)
    values = VALUES | {
        "sigma0_vis": 1.6,
        "sigma0_aud": 3.5,
        "alpha_vis_low": 2,
        "alpha_aud_low": 1.5,
    }
    values |= {"mu": 4.0, "bias_vis": -1.0, "bias_aud": 2.0, "sigma_motor": 1.0}
    values = {name: values[name] for name in grid.parameter_names}
    np.testing.assert_allclose(grid.pointwise(values), closed.pointwise(values), atol=0.02)
    gradient = grid.value_and_grad(values)[1]
    assert gradient == pytest.approx(finite_differences(grid, values), rel=1e-3, abs=1e-3)


def test_a_shifted_observer_s_simulator_and_gradient_match_its_likelihood():
    model = hbci.Model("Const-SingleGaussian-Fix", offsets=["mu", "bias_A"])
    changes = {"mu": 5.0, "bias_A": -3.0, "kappa": 7.0}
    trials, values = simulated(model, 400, **changes)
    likelihood = model.likelihood(trials)
    expected = finite_differences(likelihood, values)
    assert likelihood.value_and_grad(values)[1] == pytest.approx(expected, rel=2e-3, abs=2e-3)
    row = {"participant": 1, "task": "BA", "s_V": 2.0, "s_A": 9.0}
    drawn = model.simulate(pd.DataFrame(row, range(20_000)), values, 1).response.astype(float)
    grid = np.linspace(-45, 45, 1801)
    density = np.exp(model.likelihood(pd.DataFrame(row | {"response": grid})).pointwise(values))
    cumulative = (density.cumsum() - density / 2) / 20
    assert stats.kstest(drawn, lambda r: np.interp(r, grid, cumulative)).pvalue > 1e-3


def test_senses_tasks_and_range_come_from_the_table():
    table = crossed(
        task=["hand"], s_Hand=[100.0, 200, 300], reliability=["a", "b"], response_hand=[150]
    )
    fields = hbci.Model("Const-SingleGaussian").for_trials(table).to_dict()
    assert (fields["modalities"], fields["range"]) == (["hand"], [-200, 600])
    assert fields["tasks"] == {"hand": "locate hand"}


def test_a_reliability_that_could_be_either_sense_s_is_refused():
    table = crossed(s_eye=[0, 5.0], s_ear=[0.0], reliability=["a", "b"], response_eye=[1.0])
    with pytest.raises(hbci.InputError, match="more than one sense"):
        hbci.Model("localisation").for_trials(table)


def test_a_formula_family_works_everywhere(tmp_path):
    model = hbci.Model(WEBER, fixed={"lapse": 0.02, "sigma_motor": 0.5})
    parts = [design(150, ["UV"], ["high"], n, participant=n) for n in range(3)]
    values = values_for(model, parts[0], fraction_V=0.2)
    trials = model.simulate(pd.concat(parts, ignore_index=True), values, 1)
    likelihood = model.likelihood(trials)
    expected = finite_differences(likelihood, values)
    assert likelihood.value_and_grad(values)[1] == pytest.approx(expected, rel=1e-3, abs=1e-3)
    fit = hbci.fit(model, trials, **QUIET)
    assert fit.parameters.query("parameter == 'fraction_V'").value.mean() == pytest.approx(
        0.2, 0.25
    )
    hbci.sample(model, trials, draws=50, chains=2, out=tmp_path, **QUIET | {"progress": True})
    noise = hbci.curves(hbci.load(tmp_path))["sigma_V"].sel(s=15).median()
    assert noise == pytest.approx(np.hypot(1.2, 3), rel=0.2)


def test_a_formula_prior_equals_the_family_that_it_spells():
    spread = {"bounds": (0.1, 30), "low": 2, "high": 20}
    prior = {"name": "Bell", "formula": "-(s / sigma_s)**2 / 2", "parameters": {"sigma_s": spread}}
    trials, values = simulated(usual := hbci.Model("Const-SingleGaussian-PM"), 100)
    own = hbci.Model(noise="Const", prior=prior, strategy="PM").likelihood(trials).pointwise(values)
    np.testing.assert_allclose(own, usual.likelihood(trials).pointwise(values), atol=0.01)


def noise(formula):
    return {
        "name": "Own",
        "formula": formula,
        "parameters": {"a": {"bounds": (0, 9), "low": 1, "high": 3}},
    }


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("a + __import__('os').getpid()", "cannot have"),
        ("a + s.real", "cannot have 's.real'"),
        ("a ^ 2", "cannot have"),
        ("a +", "cannot be read"),
        ("s + 1", "no use for a parameter 'a'"),
        ("a - s", "finite and positive"),
        ("a * 9**9**9**9", "finite"),
    ],
)
def test_a_formula_is_only_arithmetic(formula, message):
    with pytest.raises(hbci.InputError, match=message):
        hbci.Model(noise=noise(formula), prior="SingleGaussian")


@given(
    st.lists(
        st.sampled_from([*"as+-*/(),.1e ", "**", "exp(", "if", "\0", "1j", "[", "'"]), max_size=9
    )
)
def test_any_formula_is_used_or_refused(pieces):
    try:
        model = hbci.Model(noise=noise("a+" + "".join(pieces)), prior="SingleGaussian")
    except hbci.InputError:
        return
    assert model.observer.parameter("a_V").upper == 9

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, logit, logsumexp
from studies import TASKS, design, simulated, values_for

import hbci

MODELS = [
    "Exp-GaussianLaplace-PM",
    "Exp-TwoGaussians-MA",
    "Const-SingleGaussian-MS+GaussianLapse",
    "Exp-GaussianLaplace-MS",
]


def gaussian_observer(trial, p):
    """Probability matching under a Gaussian prior: inference in closed form, on an even grid."""
    z = np.linspace(-7, 7, 141)
    log_weight = stats.norm.logpdf(z) + np.log(z[1] - z[0])
    log_weight = log_weight[:, None] + log_weight
    v, a, prior = p["sigma0_V"] ** 2, p["sigma0_A"] ** 2, p["sigma_s"] ** 2
    seen = np.nan_to_num(trial.s_V) + np.sqrt(v) * z[:, None] + 0 * z
    heard = p["rho_A"] * (np.nan_to_num(trial.s_A) + np.sqrt(a) * z) + 0 * seen
    alone = seen * prior / (prior + v) if trial.task[1] == "V" else heard * prior / (prior + a)
    fused = (seen / v + heard / a) / (1 / v + 1 / a + 1 / prior)
    pairs = np.stack([seen, heard], axis=-1)
    one = stats.multivariate_normal.logpdf(pairs, cov=prior + np.diag([v, a]))
    two = stats.multivariate_normal.logpdf(pairs, cov=np.diag([v + prior, a + prior]))
    common = expit(one - two + logit(p["p_same"])) * trial.task.startswith("B")
    if trial.task == "BC":
        chance = common if trial.response == "same" else 1 - common
        return np.log(p["lapse"] / 2 + (1 - p["lapse"]) * (chance * np.exp(log_weight)).sum())
    logs = [stats.norm.logpdf(trial.response, e, p["sigma_motor"]) for e in (fused, alone)]
    attentive = logsumexp(log_weight + logs, b=np.array([common, 1 - common]))
    return np.logaddexp(np.log(p["lapse"] / 90), np.log1p(-p["lapse"]) + attentive)


@pytest.mark.parametrize(
    ("sd", "changes"),
    [
        (0.1, {"sigma_s": 0.1}),
        (0.3, {"sigma_s": 0.1, "rho_A": 3}),
        (0.3, {"sigma_s": 6, "p_same": 1}),
        (1.5, {"sigma_s": 5}),
    ],
)
def test_small_noise_matches_the_gaussian_closed_form(sd, changes):
    model, trials = hbci.Model("Const-SingleGaussian-PM"), design(150, levels=["high"])
    plain = {"sigma0_V": sd, "sigma0_A": sd, "beta_V": 1, "beta_A": 1, "rho_A": 1}
    values = values_for(model, trials, **plain | changes)
    trials = model.simulate(trials, values, 1)
    exact = [gaussian_observer(trial, values) for trial in trials.itertuples()]
    np.testing.assert_allclose(model.likelihood(trials).pointwise(values), exact, atol=3e-3)


@pytest.mark.parametrize("motor", [0.01, 0.25])
def test_far_tails_without_lapses_match_the_closed_form(motor):
    trials = design(5, ["UV"], ["high"]).assign(s_V=2.0, response=[2.0, 5.0, 12.0, -20.0, 30.0])
    values = {"sigma0_V": 1.0, "sigma_s": 5.0, "sigma_motor": motor, "lapse": 0.0}
    exact = stats.norm.logpdf(trials.response, 2 * 25 / 26, np.hypot(25 / 26, motor))
    found = hbci.Model("Const-SingleGaussian").likelihood(trials).pointwise(values)
    np.testing.assert_allclose(found, exact, rtol=0.02, atol=3e-3)


@pytest.mark.parametrize("name", MODELS)
def test_gradients_match_finite_differences(name):
    model = hbci.Model(name)
    trials, values = simulated(model, 400)
    likelihood = model.likelihood(trials)
    total, gradient = likelihood.value_and_grad(values)
    assert total == pytest.approx(likelihood.pointwise(values).sum(), abs=1e-9)
    assert gradient.keys() == values.keys()
    for key, value in values.items():
        # Faint terms fade in with slight kinks, and a longer step straddles several.
        up, down = (likelihood.pointwise(values | {key: value * (1 + h)}) for h in (1e-7, -1e-7))
        assert gradient[key] == pytest.approx((up - down).sum() / (2e-7 * value), 1e-4, 2e-3), key


@pytest.mark.parametrize("name", MODELS[:2])
def test_gradients_are_exact_for_unlikely_responses_and_rare_lapses(name):
    model = hbci.Model(name)
    trials, values = simulated(model, 200, ["UV", "BV", "BA"], sigma0_V=2.5, sigma0_A=7.0)
    likelihood, values = model.likelihood(trials), values | {"sigma0_V": 1, "sigma0_A": 2}
    values["lapse"] = 1e-3
    assert np.mean(likelihood.pointwise(values) < -6) > 0.05
    for key, slope in likelihood.value_and_grad(values)[1].items():
        # The likelihood has slight kinks, and a longer step straddles one.
        up, down = (values | {key: values[key] * (1 + h)} for h in (1e-8, -1e-8))
        change = (likelihood.pointwise(up) - likelihood.pointwise(down)).sum() / 2e-8
        assert slope * values[key] == pytest.approx(change, abs=2e-4), key


@pytest.mark.parametrize(
    ("name", "wrong"),
    [
        ("Const-SingleGaussian-PM", {"sigma_s": 3.0, "rho_A": 0.9, "lapse": 0.004}),
        ("Const-SingleGaussian-MA", {"sigma_s": 3.0, "rho_A": 0.9, "lapse": 0.004}),
        ("Const-SingleGaussian-MS", {"sigma_s": 3.0, "rho_A": 0.9, "lapse": 0.004}),
        ("Exp-SingleGaussian-PM", {"sigma_s": 3.0, "sigma0_A": 2.0, "k1_A": 2.0, "k2_A": 9.0}),
        ("Const-GaussianLaplace-PM", {"sigma_s": 0.13, "b": 2.7, "omega": 0.92, "rho_A": 0.75}),
    ],
)
def test_totals_stay_accurate_at_parameters_that_fit_badly(name, wrong):
    """Errors that cancel over typical responses add up over those in the tails."""
    model = hbci.Model(name)
    trials, values = simulated(model, 3000)
    found, exact = (
        model.likelihood(trials, hbci.Numerics(refinement=r)).pointwise(values | wrong).sum()
        for r in (1, 3)
    )
    assert found == pytest.approx(exact, abs=0.3)


@pytest.mark.parametrize(
    ("prior", "narrow"),
    [("GaussianLaplace", {"b": b, "omega": 0.9}) for b in (1.0, 1.3)]
    + [("TwoGaussians", {"sigma_delta": 12.0, "omega": omega}) for omega in (0.03, 0.01)],
)
def test_gradients_follow_the_grid_as_a_narrow_prior_refines_it(prior, narrow):
    model = hbci.Model(f"Exp-{prior}-PM")
    trials, values = simulated(model, 300, ["BV", "BA"])
    likelihood = model.likelihood(trials)
    values |= narrow | {"sigma_s": 3.0, "sigma_motor": 0.3, "p_same": 0.9}
    for key, slope in likelihood.value_and_grad(values)[1].items():
        up, down = (values | {key: values[key] * (1 + h)} for h in (1e-8, -1e-8))
        change = (likelihood.pointwise(up) - likelihood.pointwise(down)).sum() / 2e-8
        assert slope * values[key] == pytest.approx(change, abs=5e-4), key


def test_judgements_stay_accurate_when_one_sense_says_almost_nothing():
    model = hbci.Model("Exp-GaussianLaplace-MA")
    vague = {"sigma0_A": 8.0, "beta_A": 2.0, "rho_A": 2.6, "sigma0_V": 0.8, "k2_V": 2.6}
    trials, values = simulated(model, 1000, ["BC"])
    values |= vague | {"sigma_s": 4.3, "b": 0.19, "omega": 0.66, "p_same": 0.67, "lapse": 0.004}
    found, exact = (
        model.likelihood(trials, hbci.Numerics(refinement=r)).pointwise(values) for r in (1, 3)
    )
    assert found.sum() == pytest.approx(exact.sum(), abs=0.3)


def test_a_threshold_that_cuts_a_bent_estimate_is_resolved():
    model = hbci.Model("Exp-GaussianLaplace-MS")
    spike = {"sigma_s": 5.0, "b": 0.4, "omega": 0.99, "p_same": 0.58, "beta_A": 2.0, "rho_A": 1.4}
    trials = design(40, ["BA"], ["high"]).assign(s_V=8.0, s_A=-10.0)
    trials, values = trials.assign(response=np.linspace(-14, 0, 40)), values_for(model, trials)
    found, exact = (
        model.likelihood(trials, hbci.Numerics(refinement=r)).pointwise(values | spike)
        for r in (1, 4)
    )
    assert abs(found - exact).max() < 0.015


@pytest.mark.parametrize("strategy", ["MS", "MA"])
def test_judgements_gain_a_finer_grid_smoothly_towards_even_odds(strategy):
    model = hbci.Model(f"Const-GaussianLaplace-{strategy}")
    trials, values = simulated(model, 300, ["BC", "BV"], b=0.15, p_same=0.495)
    likelihood, exact = (model.likelihood(trials, hbci.Numerics(refinement=n)) for n in (1, 2))
    judged = (trials.task == "BC").to_numpy()
    assert abs((likelihood.pointwise(values) - exact.pointwise(values))[judged]).sum() < 0.1
    for p_same in 0.52, 0.55:
        at = [values | {"p_same": p_same + h} for h in (0, 1e-6, -1e-6)]
        slope = (likelihood.pointwise(at[1]) - likelihood.pointwise(at[2])).sum() / 2e-6
        assert likelihood.value_and_grad(at[0])[1]["p_same"] == pytest.approx(slope, 1e-4, 2e-3)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("name", MODELS[:3])
def test_simulated_responses_follow_the_likelihood(name, task):
    model, count = hbci.Model(name), 40_000
    trial = design(1, [task], ["low"])
    trial[["s_V", "s_A"]] = trial[["s_V", "s_A"]] * 0 + [-2.0, 5.0]
    values = values_for(model, design(50))
    drawn = model.simulate(trial.loc[[0] * count], values, 3).response
    grid = ["same", "different"] if task == "BC" else np.arange(-44.99, 45, 0.02)
    options = trial.loc[[0] * len(grid)].assign(response=grid)
    chance = np.exp(model.likelihood(options).pointwise(values)) * (1 if task == "BC" else 0.02)
    assert chance.sum() == pytest.approx(1, abs=1e-3)
    if task == "BC":
        assert stats.binomtest((drawn == "same").sum(), count, chance[0]).pvalue > 1e-3
    else:
        test = stats.kstest(
            drawn.astype(float), lambda r: np.interp(r, grid + 0.01, chance.cumsum())
        )
        assert test.pvalue > 1e-3


@pytest.mark.parametrize("name", MODELS)
def test_the_error_is_small_and_falls_with_refinement(name):
    model = hbci.Model(name)
    trials, values = simulated(model, 1000, sigma_s=0.3, b=6.0, sigma_motor=0.25)
    coarse, default, fine = (
        model.likelihood(trials, hbci.Numerics(refinement=r)).pointwise(values) for r in (0.5, 1, 3)
    )
    assert abs((default - fine).sum()) < 0.15
    assert np.std(default - fine) < np.std(coarse - fine) / 3


@pytest.mark.parametrize("strategy", ["PM", "MS"])
def test_published_grids_agree_where_they_resolve_the_model(strategy):
    model = hbci.Model(f"Exp-TwoGaussians-{strategy}")
    trials, values = simulated(model, 200, sigma_s=5.0, sigma_delta=4.0, sigma_motor=0.8)
    likelihood = model.likelihood(trials, "published")
    difference = likelihood.pointwise(values) - model.likelihood(trials).pointwise(values)
    assert 0 < np.mean(abs(difference)) < 0.01


@pytest.mark.parametrize("name", MODELS[:3])
def test_a_trial_depends_on_no_other_and_mirrors(name):
    model = hbci.Model(name)
    trials, values = simulated(model, 200)
    whole = model.likelihood(trials).pointwise(values)
    part = trials.sample(30, random_state=0)
    flipped = [r if isinstance(r, str) else -r for r in part.response]
    mirrored = part.assign(s_V=-part.s_V, s_A=-part.s_A, response=pd.Series(flipped, part.index))
    np.testing.assert_allclose(
        model.likelihood(mirrored).pointwise(values), whole[part.index], atol=1e-3
    )


@settings(max_examples=5)
@pytest.mark.parametrize("name", MODELS[:3])
@given(shares=st.lists(st.sampled_from([0.0, 1.0]) | st.floats(0, 1), min_size=18, max_size=18))
def test_value_and_gradient_are_finite_anywhere_in_the_bounds(name, shares):
    model = hbci.Model(name)
    trials, values = simulated(model, 15)
    parameters = map(model.observer.parameter, values)
    pairs = zip(parameters, shares, strict=False)
    total, gradient = model.likelihood(trials).value_and_grad(
        {p.name: p.lower + share * (p.upper - p.lower) for p, share in pairs}
    )
    assert np.isfinite([total, *gradient.values()]).all()


def test_simulation_repeats_with_its_seed():
    model = hbci.Model("Const-SingleGaussian-PM")
    trials, values = simulated(model, 50)
    first, again, other = (model.simulate(trials, values, seed).response for seed in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)

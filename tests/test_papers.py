"""What the four other papers measure, on simulated data and on real data where there are some."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from experiments import TIMING, case, offsets, people
from scipy import stats
from scipy.special import logit
from studies import real_file

import hbci
from hbci.evaluation.oddity import contours
from hbci.reporting.figures import drawings

QUIET = {"seed": 1, "cores": 1, "progress": False}
CODES = {"same": 1, "different": 0, "right": 1, "left": 0}


@pytest.mark.parametrize("strategy", ["Fix", "PM", "MS"])
def test_sides_are_accurate_where_they_meet_the_boundary_between_causes(strategy):
    model, trials, values = case("heading Fix", 30)
    model, values = hbci.Model(f"heading-{strategy}"), values.copy()
    values |= {} if strategy == "Fix" else {"p_same": values.pop("kappa") / 30}
    usual, fine = (
        model.likelihood(trials.query("task == 'bi_vest'"), hbci.Numerics(refinement=r)).pointwise(
            values
        )
        for r in (1, 3)
    )
    assert abs(usual - fine).sum() < 0.5


def test_the_heading_oracle_by_evaluation_and_by_fitting():
    trials = hbci.read_trials(real_file("acerbi2018"), codes=CODES)
    trials = trials.query("participant == 1 and task == 'unity'")
    high, medium, low = 6.20058541794124, 5.88061641083698, 10.1912429256554
    values = {"sigma0_vis": high, "alpha_medium": medium / high, "alpha_low": low / high}
    values |= {
        "sigma0_vest": 4.04744822755874,
        "lapse": 0.0252735866538809,
        "kappa": 10.1385937945795,
    }
    model, best = hbci.Model("heading-Const-Fix"), -483.513343605127
    assert model.likelihood(trials).pointwise(values).sum() == pytest.approx(best, abs=1e-6)
    with pytest.warns(UserWarning, match="cannot tell sigma0_vis, sigma0_vest"):
        fit = hbci.fit(model, trials, **QUIET)
    assert fit.summary.nll[0] == pytest.approx(-best, abs=1e-3)
    assert fit.values(1)["kappa"] == pytest.approx(values["kappa"], abs=0.02)


def test_the_simultaneity_optima():
    fit = hbci.fit(hbci.Model("simultaneity", codes=CODES), real_file("notter2017"), **QUIET)
    known = [438.33, 253.16, 370.23, 297.67, 289.93, 316.42, 435.94]
    np.testing.assert_allclose(fit.summary.nll, known, atol=0.05)


def test_the_toolbox_s_files_keep_every_response():
    trials = hbci.read_trials(real_file("shams_localisation", "Continuous_SL_1.csv"))
    assert trials.filter(like="response").count().sum() == 900
    first = hbci.read_trials(real_file("shams_localisation")).query("participant == 1")
    np.testing.assert_array_equal(trials.iloc[:, 2:6], first.iloc[:, 2:6])


def test_task_learning_acts_only_through_the_combined_prior():
    p, q, learning, sd, mu, spread = 0.6, 0.45, 0.5, 60, -80, 250
    x = np.linspace(-700, 700, 1401)
    one, two = stats.norm.pdf(x, 0, sd), stats.norm.pdf(x, mu, np.hypot(sd, spread))
    same, different = (
        c * one + (1 - c) * two for c in (p + learning * (1 - p), p * (1 - learning))
    )
    prior = hbci.combined_prior(p, q, learning)
    np.testing.assert_array_equal(q * same > (1 - q) * different, np.log(one / two) > -logit(prior))


def test_one_reliability_gives_the_window_and_a_prior_only_for_a_given_spread():
    _, trials, window = case("window", 30)
    with pytest.raises(hbci.InputError, match="trades off exactly"):
        hbci.fit("simultaneity-MS", trials)
    direct = hbci.fit("simultaneity", trials, **QUIET).values(1)
    assert direct.keys() == window.keys() == {"sigma", "c", "k", "lapse", "lapse_bias"}
    derived = hbci.fit(hbci.Model("simultaneity", fixed={"sigma_p": 200}), trials, **QUIET).values(
        1
    )
    implied = hbci.implied_prior(direct["sigma"], direct["c"], direct["k"], 200)
    assert derived["p_combined"] == pytest.approx(implied, abs=0.005)


def test_parameters_that_trade_off_exactly_are_named():
    _, trials, _ = case("two intervals", 3)
    both = trials.query("s_vis_1 == s_vest_1 and reliability == 'high'")
    with pytest.warns(UserWarning, match="cannot tell sigma0_vis, sigma0_vest apart"):
        hbci.fit("discrimination", both, **QUIET)


def test_a_group_difference_in_the_window_is_found():
    model = hbci.Model("simultaneity", formulas=["k ~ group", "sigma ~ group"])
    shared = {name: TIMING[name] for name in ("sigma", "c", "lapse", "lapse_bias")}
    parts = [
        model.simulate(offsets(10), shared | {"k": k}, n).assign(participant=n, group=group)
        for n, k in enumerate([140, 150, 160, 170, 230, 240, 250, 270])
        for group in ["wide" if k > 200 else "narrow"]
    ]
    posterior = hbci.sample(
        model, pd.concat(parts), draws=150, chains=2, **QUIET | {"progress": True}
    )
    wider, same = (
        hbci.contrast(posterior, k, group=("wide", "narrow")).iloc[0] for k in ("k", "sigma")
    )
    assert 0 < wider.low < 92 < wider.high and same.low < 0 < same.high


@pytest.fixture(scope="module")
def counted():
    return people("counts MA", 8, [{"p_same": p} for p in (0.5, 0.65, 0.8)])


def test_joint_reports_are_sampled_saved_compared_and_drawn(counted, tmp_path):
    hbci.sample(
        "numerosity", counted, draws=60, chains=2, out=tmp_path, **QUIET | {"progress": True}
    )
    posterior = hbci.load(tmp_path)
    assert posterior.observed_data["response"].dims == ("trial", "report")
    fits = hbci.fit_study(
        [f"numerosity-{s}" for s in ("MA", "Fusion", "Segregation")], counted, **QUIET
    )
    assert hbci.compare(fits.on("vis+aud")).index[0] == "numerosity-MA"
    with pytest.warns(UserWarning, match="not converged"):
        table = hbci.compare({"MA": (fits["numerosity-MA"], posterior)}, cores=1).iloc[0]
    assert 0 < -table.elpd_loo - table.nll < 1.5 * 18
    assert hbci.explained_variance(posterior, 40) > hbci.explained_variance(
        fits["numerosity-Fusion"], 40
    )
    assert len(hbci.plots.bias(posterior).axes) == 2 and hbci.plots.predictive(posterior).axes


def test_the_pymc_model_has_the_likelihood_of_joint_reports(counted):
    model = hbci.Model("numerosity", pooling=dict.fromkeys(["mu", "lapse", "sigma_s"], "shared"))
    built = hbci.build_model(model, counted)
    names, point = model.parameter_names(counted), built.initial_point()
    total = built.logp(built.observed_RVs)
    outputs = [total, built.dlogp(), *built.replace_rvs_by_values([built[name] for name in names])]
    function = built.compile_fn(outputs, inputs=built.value_vars, mode="FAST_COMPILE")
    value, slope, *values = function(point)
    direct = model.likelihood(counted).value_and_grad(
        {k: v[0] for k, v in zip(names, values, strict=True)}
    )
    assert value == pytest.approx(direct[0])
    mu = model.for_trials(counted).observer.parameter("mu")
    position = [variable.name for variable in built.value_vars].index("mu_coefficient")
    at = sum(point[variable.name].size for variable in built.value_vars[:position])
    assert slope[at] == pytest.approx(direct[1]["mu"] * (mu.upper - mu.lower) / 4)
    assert pm.draw(built["response"], random_seed=1, mode="FAST_COMPILE").shape == (360, 2)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["heading Fix", "three senses", "oddity Segregation", "speech"])
def test_the_posterior_holds_the_true_values(name):
    model, _, values = case(name)
    trials = people(name, 100 if name == "speech" else 3, [{}] * 2)
    posterior = hbci.sample(model, trials, draws=100, chains=2, **QUIET | {"progress": True})
    for key, value in values.items():
        low, high = posterior.posterior[key].quantile([0.002, 0.998])
        assert low < value < high, key
    assert hbci.plots.predictions(posterior, draws=4).axes


@pytest.mark.slow
def test_nuts_runs_on_a_compiled_closed_form():
    built = hbci.build_model("simultaneity", people("window", 10, [{}] * 4))
    with np.testing.assert_no_warnings():
        built.compile_dlogp(mode="NUMBA")(built.initial_point())
    draws = pm.sample(150, model=built, chains=1, random_seed=1, progressbar=False)
    assert draws.posterior["k"].mean() == pytest.approx(TIMING["k"], rel=0.1)


def test_swapping_priors_costs_only_if_they_differ():
    def fitted(seed, **changes):
        return hbci.fit("numerosity", case("counts MA", 60, seed, **changes)[1], **QUIET)

    usual = fitted(0)
    same = hbci.swap_priors(usual, fitted(1, sigma0_vis=0.9), draws=20)
    other = hbci.swap_priors(usual, fitted(2, p_same=0.1), draws=20)
    assert (same.r2 > 0.95).all() and (same.r2 - same.r2_swapped < 0.01).all()
    assert (other.r2 - other.r2_swapped > 0.02).all() and (other.nll_swapped > other.nll + 20).all()


def test_overweighting_shows_in_bootstrap_and_posterior_intervals():
    trials = people("free weights", 12, [{"weight_low": 0.7, "sigma_both_high": 1.664}] * 3)
    fit = hbci.fit("discrimination-Free", trials, **QUIET)
    posterior = hbci.sample(
        "discrimination-Free", trials, draws=150, chains=2, **QUIET | {"progress": True}
    )
    for table in hbci.optimality(fit, resamples=60, cores=1), hbci.optimality(posterior):
        truths = {
            ("weight", "low", "measured"): 0.7,
            ("weight", "low", "predicted"): 9 / (9 + 4.4**2),
            ("threshold", "high", "predicted"): 1.664 * 2**0.5,
            ("threshold", "high", "difference"): 0,
        }
        for key, truth in truths.items():
            row = table.loc[key]
            assert abs(row.estimate - truth) < 0.8 * (row.high - row.low) < 1.5, key
        assert table.loc["weight", "low", "difference"].low > 0
    assert len(hbci.plots.optimality(table).axes) == 2


def test_the_contours_are_the_paper_s_inequalities():
    alone, angles = np.array([4.54, 4.74]), np.radians([0, 45, 90, 135])
    kept, fused = contours(alone, angles)
    both = (alone**-2).sum() ** -0.5
    assert kept == pytest.approx([4.54, both * 2**0.5, 4.74, 4.54 * 2**0.5])
    assert fused[:2] == pytest.approx([4.54**2 / both, both * 2**0.5]) and fused[3] > 100


@pytest.mark.parametrize("truth", ["Fusion", "Segregation"])
def test_metamers_tell_mandatory_fusion_from_single_cues(truth):
    _, trials, _ = case(f"oddity {truth}", 20, sigma0_vest=2.0)
    study = hbci.fit_study(["oddity-Fusion", "oddity-Segregation"], trials, **QUIET)
    assert hbci.compare(dict(study)).index[0] == f"oddity-{truth}"
    metamer = hbci.oddity_thresholds(trials, 50).loc["both, at 135°"]
    assert (metamer.threshold > 3 * metamer.kept) == (truth == "Fusion")


def test_less_suppression_is_more_accurate_and_both_are_at_ceiling():
    errors = hbci.speech_errors()
    assert (errors.Autistic < errors.Neurotypical).all() and (errors < 1e-3).all(axis=None)
    assert errors.loc[10:60].apply(lambda own: own.is_monotonic_decreasing).all()
    assert len(hbci.plots.speech_accuracy().axes[0].lines) == 2


@pytest.mark.parametrize(
    "name",
    [
        "locations PM",
        "three senses",
        "heading Fix",
        "window",
        "two intervals",
        "oddity Fusion",
        "speech",
    ],
)
def test_a_fit_reopens_and_draws_its_figures(name, tmp_path):
    model, trials, _ = case(name, 3)
    fit = hbci.fit(model, trials, **QUIET)
    fit.save(tmp_path)
    again = hbci.load(tmp_path)
    pd.testing.assert_frame_equal(
        again.trials.reset_index(drop=True), fit.trials, check_dtype=False
    )
    for draw in drawings(again).values():
        assert any(axis.lines for axis in draw().axes)


@pytest.mark.parametrize(
    ("name", "model", "damage", "message"),
    [
        ("counts MA", "localisation", {}, "not continuous"),
        ("counts MA", "numerosity", {"response_vis": 7}, "Row 0, column 'response_vis'.*options"),
        ("counts MA", "numerosity", {"s_vis": 1.5}, "not a count"),
        ("three senses", "numerosity-MA", {}, "Implicit for three"),
        ("locations MA", "localisation", {"response_vis": 1.0}, "had no stimulus"),
        ("locations MA", "Const-SingleGaussian-MA", {}, "one report a trial"),
        ("window", "simultaneity", {"response": 1}, "--code same=1"),
        ("window", "oddity", {}, "takes 2 kinds of stimulus"),
        ("heading Fix", "heading", {"task": "bi_vis"}, "column 'task'.*`tasks`"),
        ("heading Fix", "heading", {"s_vis": lambda t: t.s_vis.drop(3)}, "Row 3, column 's_vis'"),
        ("two intervals", "discrimination", {"response": 0}, "from 1 to 2"),
        ("oddity Fusion", "oddity", {"s_vis_1": 1.0}, "every interval or in none"),
        ("speech", "speech", {"s_aud": -3.0}, "a gain is positive"),
    ],
)
def test_trials_that_do_not_suit_a_model_are_refused(name, model, damage, message):
    with pytest.raises(hbci.InputError, match=message):
        hbci.fit(model, case(name, 3)[1].assign(**damage), **QUIET)

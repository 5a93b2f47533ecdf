"""Splines and lifting. Every test shares one set of pivots, and so one compilation."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy.interpolate import PchipInterpolator
from studies import design, simulated, values_for

import hbci
from hbci.hierarchy.structure import SMOOTHNESS, Hierarchy
from hbci.hierarchy.variables import to_dataset
from hbci.likelihood.compiled import curves
from hbci.likelihood.slots import Slots
from hbci.sampler.population import Position, given_participants, log_prior

PIVOTS = [0, 1, 6, 45]
QUIET = {"seed": 1, "cores": 1, "progress": False}


def model(name="Semiparametric", **keywords):
    return hbci.Model(name, pivots=PIVOTS, **keywords)


@pytest.mark.parametrize("seed", range(12))
def test_curves_are_scipys_pchip(seed):
    """With steps that are zero or of the wrong sign, and noise that reaches its cap."""
    rng, observer = np.random.default_rng(seed), model().observer
    noise, prior = rng.choice([0, 0, 0.3, 1.1, -0.2, 3.5], 4), rng.choice([0, -0.4, -9, 0.3], 3)
    slots = Slots(observer, hbci.read_trials(design(4, ["UV"]), responses=False))
    theta = slots.defaults.copy()
    theta[:4], theta[8:11] = noise, prior
    s, mirrored = np.linspace(-45, 45, 181), np.r_[-np.array(PIVOTS[:0:-1]), PIVOTS]
    sd, log_prior = (
        PchipInterpolator(mirrored, np.r_[values[:0:-1], values])(s)
        for values in (np.exp(noise.cumsum()), np.r_[0, prior.cumsum()])
    )
    found = curves(observer, theta[None], s)
    np.testing.assert_allclose(found.visual_sd[0], np.minimum(sd, 45), rtol=1e-10)
    np.testing.assert_allclose(found.log_prior[0], log_prior, atol=1e-10)


@pytest.mark.parametrize("name", ["Semiparametric-MA", "LiftedSemiparam-PM"])
def test_gradients_match_finite_differences_even_on_a_bound(name):
    trials, values = simulated(model(name), 200, **{"dlog_sigma_V[2]": 0.0, "dlog_prior[1]": 0.0})
    likelihood = model(name).likelihood(trials)
    total, gradient = likelihood.value_and_grad(values)
    for key, value in values.items():
        step = -1e-6 if key.startswith("dlog_prior") else 1e-6
        slope = (likelihood.pointwise(values | {key: value + step}).sum() - total) / step
        assert gradient[key] == pytest.approx(slope, rel=2e-3, abs=0.01), key


def test_flat_splines_give_the_likelihood_of_constant_noise_and_a_flat_prior():
    plain = hbci.Model("Const-SingleGaussian-PM")
    trials, values = simulated(plain, 300, sigma_s=1e5)
    flat = {
        k: 0.0 if "[" in k else v for k, v in values_for(model("Semiparametric-PM"), trials).items()
    }
    flat |= {f"dlog_sigma_{m}[0]": np.log(values[f"sigma0_{m}"]) for m in "VA"}
    found = model("Semiparametric-PM").likelihood(trials).pointwise(flat)
    np.testing.assert_allclose(found, plain.likelihood(trials).pointwise(values), atol=5e-3)


def test_gamma_is_a_power_on_the_prior():
    lifted = model("LiftedSemiparam-PM")
    trials, values = simulated(lifted, 200, gamma=1.7)
    scaled = {k: v * 1.7 ** k.startswith("dlog_prior") for k, v in values.items() if k != "gamma"}
    expected = model("Semiparametric-PM").likelihood(trials).pointwise(scaled)
    np.testing.assert_allclose(lifted.likelihood(trials).pointwise(values), expected, atol=1e-9)


def test_the_smallest_noise_in_bounds_is_finite_and_fits_in_memory():
    trials, values = simulated(model(), 40, ["UV", "UA"])
    tiny = values | {k: -5.0 * k.endswith("[0]") for k in values if k.startswith("dlog_sigma")}
    assert np.isfinite(model().likelihood(trials).pointwise(tiny)).all()
    with pytest.raises(hbci.InputError, match="size limit"):
        model().likelihood(trials).pointwise(tiny | {"dlog_sigma_V[0]": -15.0})


@pytest.fixture(scope="module")
def lifting():
    trials, truth = simulated(model("LiftedSemiparam-PM"), 1500, gamma=1.0)
    return trials, truth, hbci.fit(model(), trials, tasks="unisensory", **QUIET)


def test_shapes_are_fitted_then_frozen(lifting, tmp_path):
    trials, truth, shapes = lifting
    alone, lifted = trials[trials.task.isin(["UV", "UA"])], model("LiftedSemiparam-PM")
    assert shapes.summary.nll[0] < -lifted.likelihood(alone).pointwise(truth).sum()
    shapes.save(tmp_path)
    fit = hbci.fit(lifted, trials, shapes=tmp_path, **QUIET)
    assert fit.summary.equals(hbci.fit(lifted, trials, **QUIET).summary)
    values, row = fit.values(1), fit.summary.iloc[0]
    assert all(values[k] == v for k, v in shapes.values(1).items() if k.startswith("dlog"))
    assert values["beta_A"] == pytest.approx(truth["beta_A"], rel=0.2)
    assert row.nll == pytest.approx(-lifted.likelihood(trials).pointwise(values).sum(), abs=0.1)
    assert (row.n_params, row.n_frozen) == (8, 11)
    assert row.bic_with_frozen == pytest.approx(2 * row.nll + 19 * np.log(1500))
    assert hbci.compare([fit]).bic_with_frozen.item() == row.bic_with_frozen
    assert len(hbci.plots.shapes(shapes).axes) == 4


def test_a_study_fits_the_shapes_that_it_lifts(lifting, tmp_path):
    trials, _, shapes = lifting
    study = hbci.fit_study([model("LiftedSemiparam-PM")], trials, out=tmp_path, **QUIET)
    assert list(study) == ["LiftedSemiparam-PM", "Semiparametric"]
    assert study["Semiparametric"].summary.equals(shapes.summary)
    for name, fit in hbci.load(tmp_path).items():
        pd.testing.assert_frame_equal(fit.summary, study[name].summary)


def test_shapes_that_do_not_belong_are_refused(lifting):
    trials, _, shapes = lifting
    lifted = model("LiftedSemiparam-PM")
    for chosen, table, source, message in [
        (hbci.Model("LiftedSemiparam-PM"), trials, shapes, "pivots"),
        (model("Semiparametric-PM"), trials, shapes, "takes no shapes"),
        (lifted, trials[trials.task == "BC"], None, "participant 1 has none"),
        (lifted, trials.assign(participant=2), shapes, "lacks participant 2"),
        (lifted, trials, shapes.parameters[1:], r"needs a value for dlog_sigma_V\[0\]"),
        (lifted, trials[trials.reliability != "high"], shapes, "fitted at reliability 'high'"),
    ]:
        with pytest.raises(hbci.InputError, match=message):
            hbci.fit(chosen, table, shapes=source, **QUIET)
    with pytest.raises(hbci.InputError, match="cannot be sampled"):
        hbci.sample(lifted, trials)


@pytest.mark.parametrize(
    "pivots", [[0, 45], [1, 5, 45], [0, 9, 5, 45], [0, 5, 20], [0, np.nan, 45]]
)
def test_bad_pivots_are_refused(pivots):
    with pytest.raises(hbci.InputError, match="pivots"):
        hbci.Model("Semiparametric", pivots=pivots)


@pytest.mark.parametrize(
    "name",
    ["Semiparametric", "Semiparametric-MA_1", "LiftedSemiparam-MS", "Semiparametric-SingleGaussian",
     "Exp-Semiparametric-PM", "LiftedExp-GaussianLaplace-PM+GaussianLapse"],
)  # fmt: skip
def test_names_come_back_as_written(name):
    assert hbci.Model(**hbci.Model(name.lower()).to_dict()).name == name


@pytest.fixture(scope="module")
def group():
    visual = model(fixed={"lapse": 0.02, "sigma_motor": 0.5})
    parts = [design(150, ["UV"], ["high"], n, participant=n) for n in range(4)]
    truth = values_for(visual, parts[0], **{"dlog_sigma_V[0]": 0.0, "dlog_sigma_V[2]": 0.7})
    return visual, visual.simulate(pd.concat(parts, ignore_index=True), truth, 1), truth


def test_neighbouring_steps_are_correlated_alike_in_every_form_of_the_prior(group):
    visual, trials, _ = group
    hierarchy, built = Hierarchy(visual, hbci.read_trials(trials)), hbci.build_model(visual, trials)
    population, names = hierarchy.population, visual.parameter_names(trials)
    variables = [built[f"{name}_coefficient"] for name in names]
    prior = hbci.prior_predictive(visual, trials[::150], 1500, 0).prior
    # With huge SDs the participants say nothing, so the Gibbs step draws from the prior.
    rng, at = np.random.default_rng(0), Position(np.zeros(7), np.full(7, 1e6), np.zeros((4, 7)))
    gibbs = [given_participants(population, at, rng).beta for _ in range(1500)]
    lags = abs(np.subtract.outer(*[[-99, 0, 1, 2, 99, 100, 101]] * 2))
    for draws in [prior[v.name][0] for v in variables], np.transpose(gibbs):
        np.testing.assert_allclose(np.corrcoef(draws), SMOOTHNESS**lags, atol=0.09)
        np.testing.assert_allclose(np.std(draws, axis=1), population.beta_sd, rtol=0.08)
    density = pm.compile(
        built.value_vars, built.logp(variables), on_unused_input="ignore", mode="FAST_COMPILE"
    )
    gaps = []
    for beta in gibbs[:3]:
        at = Position(beta, np.ones(7), np.tile(beta, (4, 1)))
        draw = to_dataset(hierarchy, *(field[None, None] for field in at)).isel(chain=0, draw=0)
        point = built.initial_point() | {v.name: draw[v.name].to_numpy() for v in variables}
        gaps.append(density(**point) - log_prior(population, at))
    assert np.ptp(gaps) < 1e-8


@pytest.mark.filterwarnings("ignore:Group parameters")
def test_the_posterior_recovers_the_groups_curve(group):
    visual, trials, truth = group
    posterior = hbci.sample(visual, trials, chains=2, draws=100, thin=1, **QUIET)
    slots = Slots(visual.observer, trials)
    true = curves(visual.observer, slots.from_mapping(truth), np.array([5.0, 15.0])).visual_sd[0]
    found = (
        hbci.curves(posterior).sigma_V.sel(s=[5.0, 15.0]).median(("chain", "draw", "participant"))
    )
    np.testing.assert_allclose(found, true, rtol=0.15)

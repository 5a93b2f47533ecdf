import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from pytensor.compile.mode import Mode
from studies import visual_model, visual_study

import hbci
from hbci.hierarchy.structure import Hierarchy
from hbci.hierarchy.variables import from_dataset, to_dataset
from hbci.likelihood.ops import ObserverLogLikelihood
from hbci.sampler.population import Position, log_prior, normal_of
from hbci.sampler.target import Target


@pytest.fixture(scope="module")
def built(study):
    return hbci.build_model(visual_model(), study)


def test_the_gradient_takes_one_compiled_pass_and_matches_finite_differences(built):
    assert [(v.name, built.named_vars_to_dims[v.name]) for v in built.observed_RVs] == [
        ("response", ("trial",))
    ]
    outputs = [built.logp(), built.dlogp()]
    with pytensor.config.change_flags(mode="NUMBA"), np.testing.assert_no_warnings():
        function = built.compile_fn(outputs, inputs=built.value_vars)
        point = built.initial_point()
        gradient = function(point)[1]
    nodes = function.f.maker.fgraph.apply_nodes
    assert sum(isinstance(node.op, ObserverLogLikelihood) for node in nodes) == 1
    rng = np.random.default_rng(0)
    direction = {v.name: rng.standard_normal(point[v.name].shape) for v in built.value_vars}
    up, down = (function({k: point[k] + h * direction[k] for k in point})[0] for h in (1e-6, -1e-6))
    slope = gradient @ np.concatenate([np.ravel(v) for v in direction.values()])
    assert slope == pytest.approx((up - down) / 2e-6, rel=1e-4)


@pytest.mark.parametrize("count", [20, 160])
def test_the_sampler_and_the_pymc_model_have_one_density(count):
    labels = {"participant": [1, 1, 2, 2, 3, 3, 4], "light": list("abababa")}
    trials = visual_study([1.5] * 7, count, **labels, age=[20, 20, 31, 31, 45, 45, 27])
    trials = pd.concat([trials, trials[trials.participant == 4]])
    model = hbci.Model(
        "Const-SingleGaussian",
        formulas=["sigma0_V ~ light + age + (1 + light | participant)", "sigma_s ~ 0 + light"],
        pooling={"lapse": "shared", "sigma_motor": "independent"},
    )
    hierarchy, built = Hierarchy(model, hbci.read_trials(trials)), hbci.build_model(model, trials)
    population, rng = hierarchy.population, np.random.default_rng(0)
    target = Target(hierarchy, hbci.Numerics(), range(4))
    outputs = built.replace_rvs_by_values([built["sigma0_V"], built["sigma_s_group"]])
    function = built.compile_fn(
        [built.logp(jacobian=False), *outputs], inputs=built.value_vars, on_unused_input="ignore",
        mode=Mode("py", "merge"),
    )  # fmt: skip
    gaps = []
    for _ in range(3):
        beta, tau = (
            rng.normal(population.beta_mean, population.beta_sd / 3),
            population.tau_scale.copy(),
        )
        tau[population.pooled] *= rng.uniform(0.1, 0.5, len(population.pooled))
        at = Position(beta, tau, rng.normal(*normal_of(population, beta, tau)))
        draws = to_dataset(hierarchy, *(field[None, None] for field in at))
        for original, recovered in zip(at, from_dataset(hierarchy, draws), strict=True):
            np.testing.assert_allclose(recovered[0], original, atol=1e-12)
        draw = draws.isel(chain=0, draw=0)
        point, jacobian = {}, -np.log(tau[population.pooled]).sum()
        for rv in built.free_RVs:
            value, name = draw[rv.name].to_numpy(), built.rvs_to_values[rv].name
            point[name] = np.log(value) if name.endswith("_log__") else value
            if rv.name.endswith("_offset") and (sd := rv.name.replace("_offset", "_sd")) in draw:
                jacobian += 4 * np.log(draw[sd]).sum().item()
        logp, people, cells = function(point)
        np.testing.assert_allclose(people, draw["sigma0_V"])
        np.testing.assert_allclose(cells, draw["sigma_s_group"])
        gaps.append(logp - log_prior(population, at) - target(at.w).sum() - jacobian)
    assert np.ptp(gaps) < 1e-6


@pytest.mark.parametrize("centred", [False, True])
def test_draws_are_read_in_the_form_that_they_were_saved_in(study, monkeypatch, centred):
    hierarchy = Hierarchy(*visual_model().prepare(study))
    population, threshold = hierarchy.population, "hbci.hierarchy.variables._INFORMATIVE_TRIALS"
    group = population.beta_mean, population.tau_scale
    w = np.random.default_rng(0).normal(*normal_of(population, *group))
    monkeypatch.setattr(threshold, 0 if centred else len(study))
    draws = to_dataset(hierarchy, *(field[None, None] for field in (*group, w)))
    assert ("sigma0_V_link" in draws) == centred
    monkeypatch.setattr(threshold, len(study) if centred else 0)
    np.testing.assert_allclose(from_dataset(hierarchy, draws)[2][0], w)


@pytest.mark.slow
def test_nutpie_agrees_with_the_default_sampler(built, posterior):
    nuts = pm.sample(model=built, chains=2, cores=1, random_seed=1, progressbar=False)
    for name in "sigma0_V_group", "sigma0_V_sd", "sigma_s_group", "sigma_s_sd", "sigma0_V":
        ours, theirs = posterior.posterior[name], nuts.posterior[name]
        over = "chain", "draw"
        assert (abs(ours.mean(over) - theirs.mean(over)) < 0.25 * theirs.std(over)).all()
        np.testing.assert_allclose(ours.std(over), theirs.std(over), rtol=0.25)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_pymc_samples_in_other_processes(built, context):
    options = {"chains": 2, "cores": 2, "progressbar": False, "compute_convergence_checks": False}
    draws = pm.sample(
        20, tune=40, model=built, nuts_sampler="pymc", mp_ctx=context, random_seed=1, **options
    )
    assert 0.5 < draws.posterior["sigma0_V_group"].mean() < 4


@pytest.mark.filterwarnings("ignore:Numba will use object mode")
def test_pymc_predicts_from_the_default_samplers_draws(built, posterior, study):
    few = posterior.isel(draw=slice(10), missing_dims="ignore")
    after = pm.sample_posterior_predictive(few, built, random_seed=1, progressbar=False)
    before = pm.sample_prior_predictive(5, built, random_seed=1)
    assert before.prior_predictive["response"].shape == (1, 5, len(study))
    mean = after.posterior_predictive["response"].mean(("chain", "draw"))
    assert np.corrcoef(mean, study.s_V)[0, 1] > 0.98
    theirs = pm.compute_log_likelihood(few.copy(), model=built, progressbar=False)
    ours = hbci.with_log_likelihood(few, cores=1)
    np.testing.assert_allclose(
        ours.log_likelihood["response"], theirs.log_likelihood["response"], atol=1e-8
    )

"""Against the published fits of Liu et al. (2026) and an independent implementation."""

import itertools

import numpy as np
import pytest
from studies import (
    VALUES,
    needs_real_data,
    published_case,
    real_table,
    reference,
    values_for,
)

import hbci
from hbci.hierarchy.structure import Hierarchy
from hbci.sampler.learning import first_sketch
from hbci.sampler.preparation import wide_reference
from hbci.sampler.target import Target

pytestmark = needs_real_data
FAMILIES = [
    "Const-SingleGaussian",
    "Const-GaussianLaplace",
    "Exp-SingleGaussian",
    "Exp-GaussianLaplace",
    "Exp-TwoGaussians",
]
MODELS = [
    *(f + s for f, s in itertools.product(FAMILIES, ["", "-MS", "-MA", "-PM"])),
    *(f + r for f, r in itertools.product(FAMILIES[::3], ["_1", "_4/3"])),
    "Exp-GaussianLaplace+GaussianLapse",
    "Semiparametric",
    *(f"LiftedSemiparam-{strategy}" for strategy in ("MS", "MA", "PM")),
]


def nlls(name, numerics):
    cases = (published_case(name, participant) for participant in range(1, 16))
    return np.array(
        [-hbci.Model(name).likelihood(t, numerics).pointwise(p).sum() for t, p in cases]
    )


@pytest.mark.parametrize("name", MODELS)
def test_published_numerics_reproduce_the_published_fits(name):
    table = real_table("published_fits").query("model == @name").sort_values("participant")
    np.testing.assert_allclose(nlls(name, "published"), table.nll, rtol=0, atol=1e-4)
    assert len(hbci.Model(name).parameter_names(published_case(name, 1)[0])) == table.n_params.max()


@pytest.mark.parametrize("name", MODELS)
def test_default_numerics_match_the_converged_reference(name):
    table = real_table("reference_nll").query("model == @name")
    errors = abs(nlls(name, "accurate") - table.groupby("participant").nll_converged.sum())
    assert errors.max() < (0.5 if name.endswith("MS") else 0.3)
    assert errors.median() < 0.1


@pytest.mark.parametrize("name", ["Exp-GaussianLaplace-PM", "Const-GaussianLaplace-MS"])
def test_default_numerics_match_the_reference_at_other_parameters(name):
    model, rng = hbci.Model(name), np.random.default_rng(5)
    trials = real_table("trials").query("participant == 2")[::6]
    scattered = {k: v * np.exp(rng.uniform(-0.4, 0.4)) for k, v in VALUES.items()}
    values = values_for(model, trials, **scattered)
    exact = np.log(reference().trial_likelihood(name, values, trials, 1.0)).sum()
    assert model.likelihood(trials).pointwise(values).sum() == pytest.approx(exact, abs=0.1)


def test_fits_from_own_starts_reach_the_published_optima():
    name = "Exp-GaussianLaplace"
    fit = hbci.fit(name, real_table("trials"), seed=0, tasks="UV,UA", cores=1, progress=False)
    table = real_table("reference_nll").query("model == @name")
    assert (fit.summary.nll < table.groupby("participant").nll_converged.sum().values + 0.5).all()


@pytest.mark.parametrize(
    ("name", "who"), [("Exp-SingleGaussian", 11), ("Exp-SingleGaussian-PM", 15)]
)
def test_a_deep_notch_in_the_noise_is_found(name, who):
    trials, values = published_case(name, who)
    published = -hbci.Model(name).likelihood(trials).pointwise(values).sum()
    assert hbci.fit(name, trials, seed=0, progress=False).summary.nll[0] < published + 0.5


@pytest.mark.slow
def test_learning_keeps_both_modes_of_a_real_participant():
    """Participant 4 fits about as well with a wide Gaussian as with a wide Laplace."""
    hierarchy = Hierarchy(
        hbci.Model("Exp-GaussianLaplace-PM"), hbci.read_trials(real_table("trials"))
    )
    wide = wide_reference(hierarchy.population)
    own = wide._replace(mean=wide.mean[[3]])
    particles = first_sketch(Target(hierarchy, hbci.Numerics(), [3]), own, (1, 0, 3)).particles
    names = [p.name for p in hierarchy.slots.free]
    assert 0.01 < np.mean(particles[:, names.index("sigma_s")] > -1) < 0.99

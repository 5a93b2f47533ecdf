import numpy as np
import pytest
from studies import visual_model, visual_study

import hbci
from hbci.hierarchy.structure import Hierarchy

pytestmark = pytest.mark.filterwarnings("ignore:Group parameters")


@pytest.fixture(scope="module")
def trials():
    """Dim light doubles everyone's noise, and patients have half as much again."""
    who, light = np.repeat(np.arange(8), 2), np.tile(["bright", "dim"], 8)
    group = np.where(who < 4, "patient", "control")
    sigmas = np.where(light == "dim", 2.0, 1.0) * np.where(who < 4, 1.8, 1.2)
    return visual_study(
        sigmas, 80, participant=who, light=light, group=group, age=20 + 3.0 * who**2
    )


@pytest.fixture(scope="module")
def posterior(trials):
    model = visual_model(
        formulas=["sigma0_V ~ group + light + (1 | participant)", "sigma_s ~ light"]
    )
    return hbci.sample(model, trials, seed=1, chains=2, thin=1, cores=1, progress=False)


def test_groups_and_conditions_add_dimensions(posterior):
    assert posterior.posterior["sigma0_V"].dims[2:] == ("participant", "light")
    assert posterior.posterior["sigma0_V_group"].dims[2:] == ("group", "light")
    cells = posterior.posterior["sigma0_V_group"].median(("chain", "draw"))
    np.testing.assert_allclose(
        cells.sel(group=["control", "patient"]), [[1.2, 2.4], [1.8, 3.6]], rtol=0.15
    )


def test_contrasts_find_what_was_planted_and_nothing_else(posterior):
    found = hbci.contrast(posterior, "sigma0_V", group=("patient", "control"))
    assert (found.low < [0.6, 1.2]).all() and (found.high > [0.6, 1.2]).all()
    assert (found.low > 0).all()
    absent = hbci.contrast(posterior, "sigma_s", light=("dim", "bright")).iloc[0]
    assert absent.low < 0 < absent.high
    with pytest.raises(hbci.InputError, match="two levels of group"):
        hbci.contrast(posterior, "sigma0_V", group=("patient", "other"))


def test_a_new_participant_takes_a_group_but_no_data(posterior):
    patient, control = (hbci.new_participant(posterior, like, 400, seed=0) for like in (0, 7))
    assert patient["sigma0_V"].median() > 1.3 * control["sigma0_V"].median()
    assert patient["response"].sizes["trial"] == 160
    group = posterior.posterior["sigma0_V_group"].sel(group="patient", light="dim")
    assert patient["sigma0_V"].sel(light="dim").std() > group.std()


def test_a_saved_posterior_with_conditions_predicts_and_plots(posterior, tmp_path):
    hbci.save(posterior, tmp_path)
    loaded = hbci.load(tmp_path)
    assert len(hbci.plots.curves(loaded).axes[0].get_legend().texts) == 2
    assert np.isfinite(hbci.score([loaded], "participant", cores=1).elpd_loo).all()


def test_a_covariates_units_do_not_change_its_prior(trials):
    model = visual_model(formulas=["sigma0_V ~ age"])
    years, months = (
        hbci.prior_predictive(model, trials.assign(age=trials.age * k), 5, 1) for k in (1, 12)
    )
    np.testing.assert_allclose(years.prior["sigma0_V"], months.prior["sigma0_V"])
    assert years.prior.sizes["age"] == 8


def test_participants_vary_unless_a_parameter_is_shared(trials):
    for pooling, varies in ("pooled", True), ("shared", False):
        model = visual_model(formulas=["sigma0_V ~ group"], pooling={"sigma0_V": pooling})
        prior = hbci.prior_predictive(model, trials, 3, 1).prior
        assert (prior["sigma0_V"].sel(participant=[0, 1]).std("participant") > 0).all() == varies


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("sigma0_V group", "looks like"),
        ("sigma0_V ~ print(age)", "may hold only"),
        ("sigma0_V ~ age.real", "may hold only"),
        ("sigma0_V ~ {age}", "may hold only"),
        ("sigma0_V ~ height", "not a covariate"),
        ("lapse ~ group", "free parameters"),
        ("sigma0_V ~ (1 | group)", "participant only"),
        ("sigma0_V ~ group +", "cannot be used"),
        ("sigma0_V ~ 0 + age", "intercept"),
        ("sigma0_V ~ s_V", "conditions"),
        ("sigma0_V ~ task", "one value"),
        ("sigma0_V ~ age + center(age)", "cannot tell apart"),
    ],
)
def test_bad_formulas_are_refused(trials, formula, message):
    with pytest.raises(hbci.InputError, match=message):
        Hierarchy(visual_model(formulas=[formula]), hbci.read_trials(trials))


@pytest.mark.parametrize(
    ("label", "message"), [("Control", "letter case"), ("NA", "needs a value")]
)
def test_a_slip_in_a_label_does_not_become_a_group(trials, label, message):
    slipped = trials.assign(group=trials.group.mask(trials.participant == 7, label))
    with pytest.raises(hbci.InputError, match=f"column 'group'.*{message}"):
        Hierarchy(visual_model(formulas=["sigma0_V ~ group"]), hbci.read_trials(slipped))

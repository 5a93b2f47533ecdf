import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from studies import ROOT, design, simulated

import hbci


def test_a_name_a_file_and_keywords_agree(tmp_path):
    path = tmp_path / "model.toml"
    path.write_text('noise = "exp"\nprior = "TwoGaussians"\nstrategy = "MA"\n[fixed]\nrho_A = 1\n')
    models = [
        hbci.Model("Exp-TwoGaussians-MA_1"),
        hbci.Model(path),
        hbci.Model(noise="Exp", prior="TwoGaussians", strategy="MA", fixed={"rho_A": np.int64(1)}),
    ]
    trials, values = simulated(models[0], 50)
    assert "rho_A" not in values
    assert len({model.likelihood(trials).pointwise(values).sum() for model in models}) == 1


@pytest.mark.parametrize("path", ["template.toml", "autism.toml", "contrast.toml"])
def test_bundled_models_survive_a_round_trip(path):
    model = hbci.Model(ROOT / "models" / path)
    assert hbci.Model(**model.to_dict()).to_dict() == model.to_dict()


@pytest.mark.parametrize(
    ("tasks", "expected"),
    [
        (["UA"], "sigma0_A rho_A sigma_s sigma_motor lapse"),
        (["UV"], "sigma0_V alpha_low sigma_s sigma_motor lapse"),
        (["BC"], "sigma0_V sigma0_A rho_A alpha_low sigma_s p_same lapse"),
        (["UV", "BC"], "sigma0_V sigma0_A rho_A alpha_low beta_V sigma_s p_same sigma_motor lapse"),
    ],
)
def test_only_informed_parameters_are_free(tasks, expected):
    model = hbci.Model("Const-SingleGaussian-PM")
    assert model.parameter_names(design(40, tasks)) == expected.split()


def test_any_number_of_reliability_levels():
    names = hbci.Model("Const-SingleGaussian").parameter_names(design(90, ["UV"], list("abcde")))
    assert [name for name in names if "alpha" in name] == [f"alpha_{k}" for k in "bcde"]


def test_bounds_and_priors_can_be_set():
    model = hbci.Model(
        "Const-SingleGaussian", bounds={"sigma_motor": (0.01, 1)}, priors={"rho_A": {"low": 0.9}}
    )
    assert model.observer.parameter("sigma_motor").lower == 0.01
    assert model.observer.parameter("rho_A").prior.low == 0.9


@pytest.mark.parametrize(
    ("name", "keywords", "message"),
    [
        ("Exp-Cauchy", {}, "Unknown model 'Exp-Cauchy'"),
        ("Exp-SingleGaussian-XX", {}, "Unknown strategy"),
        ("missing.toml", {}, "Cannot read"),
        ("Const-SingleGaussian", {"fixed": {"k1_V": 1}}, "no parameter 'k1_V'"),
        ("Const-SingleGaussian", {"fixed": {"lapse": 2}}, "lapse must be between"),
        ("Const-SingleGaussian", {"fixed": {"lapse": float("nan")}}, "lapse must be between"),
        ("Const-SingleGaussian", {"bounds": {"lapse": (0.5, 0.1)}}, "lower bound"),
        ("Const-SingleGaussian", {"priors": {"rho_A": {"high": 9}}}, "inside its bounds"),
        ("Const-SingleGaussian", {"fixd": {}}, "fixd"),
        ("Const-SingleGaussian", {"pooling": {"lapse": "mixed"}}, "mixed"),
    ],
)
def test_bad_models_are_refused(name, keywords, message):
    with pytest.raises(hbci.InputError, match=message):
        hbci.Model(name, **keywords)


def test_bisensory_trials_need_a_strategy():
    trials, _ = simulated(hbci.Model("Const-SingleGaussian-PM"), 20)
    with pytest.raises(hbci.InputError, match="no causal inference strategy"):
        hbci.Model("Const-SingleGaussian").likelihood(trials)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"sigma": 1.0}, "no parameter"), ({"rho_A": 1.2}, "fixes rho_A"), ({"lapse": -1}, "between")],
)
def test_bad_values_are_refused(change, message):
    model = hbci.Model("Const-SingleGaussian_1")
    trials, values = simulated(model, 20, ["UV", "UA"])
    with pytest.raises(hbci.InputError, match=message):
        model.likelihood(trials).pointwise(values | change)


PIECES = ["Exp", "Const", "-", "SingleGaussian", "PM", "_", "4/3", "0", "/", "+", "GaussianLapse"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=4).map("".join))
def test_a_name_is_understood_exactly_or_refused(ending):
    name = "Exp-SingleGaussian" + ending
    with contextlib.suppress(hbci.InputError):
        assert hbci.Model(name).name.casefold() == name.strip().casefold()

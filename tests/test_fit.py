from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from studies import VALUES, simulated, visual_model

import hbci

QUIET = {"seed": 1, "cores": 1, "progress": False}


def test_parameters_are_recovered():
    model = hbci.Model("Const-SingleGaussian-PM", fixed={"sigma_motor": 0.5})
    trials, truth = simulated(model, 4000)
    fit = hbci.fit(model, trials, **QUIET)
    assert fit.values(1) == pytest.approx(truth, rel=0.12, abs=0.01)
    row = fit.summary.iloc[0]
    assert row.nll < -model.likelihood(trials).pointwise(truth).sum()
    assert row.nll == pytest.approx(
        -model.likelihood(trials).pointwise(fit.values(1)).sum(), abs=0.05
    )
    assert row.aic == pytest.approx(2 * row.nll + 2 * len(truth))
    assert row.bic == pytest.approx(2 * row.nll + np.log(4000) * len(truth))
    assert row.starts_agreeing > 1 and row.quadrature_error < 0.05


@pytest.mark.parametrize("shape", [{"sigma_s": 0.2, "b": 7.0}, {"sigma_s": 9.0, "b": 0.25}])
def test_either_mode_of_a_mixture_is_found(shape):
    model = hbci.Model("Exp-GaussianLaplace")
    trials, truth = simulated(model, 1500, ["UV", "UA"], **shape)
    assert (
        hbci.fit(model, trials, **QUIET).summary.nll[0]
        < -model.likelihood(trials).pointwise(truth).sum()
    )


@pytest.mark.parametrize(
    "options", [{"optimizer": "bads"}, {"optimizer": "cma"}, {"numerics": "published"}]
)
def test_every_method_finds_the_same_optimum(study, fit, options):
    other = hbci.fit(visual_model(), study[study.participant == 2], **options, **QUIET)
    assert other.summary.nll[0] == pytest.approx(fit.summary.nll[1], abs=0.05)


@pytest.mark.parametrize("optimizer", ["lbfgs", "bads", "cma"])
def test_an_estimate_on_a_bound_is_reported(study, optimizer):
    model = visual_model(bounds={"sigma0_V": (4, 9)}, fixed={"sigma_s": 8})
    fit = hbci.fit(model, study[study.participant == 1], optimizer, **QUIET)
    assert fit.values(1)["sigma0_V"] == pytest.approx(4, abs=0.01)
    assert fit.summary.on_bound[0] == "sigma0_V"


def test_the_result_does_not_depend_on_the_workers(study, fit):
    with ThreadPoolExecutor(2) as threads:
        for options in {"cores": 2}, {"executor": threads}:
            again = hbci.fit(visual_model(), study, seed=1, progress=False, **options)
            pd.testing.assert_frame_equal(again.summary, fit.summary, check_exact=True)
            pd.testing.assert_frame_equal(again.parameters, fit.parameters, check_exact=True)


def test_the_largest_participants_start_first_and_keep_their_own_results(study):
    sizes, started = {1: 30, 2: 20, 3: 40}, []

    class Watched(ThreadPoolExecutor):
        def submit(self, function, *arguments):
            started.extend(len(a) for a in arguments if isinstance(a, pd.DataFrame))
            return super().submit(function, *arguments)

    parts = [study[study.participant == who][:size] for who, size in sizes.items()]
    with Watched(1) as executor:
        together = hbci.fit(visual_model(), pd.concat(parts), executor=executor, **QUIET)
    assert started == [40, 30, 20]
    alone = [hbci.fit(visual_model(), part, **QUIET).summary for part in parts]
    pd.testing.assert_frame_equal(together.summary, pd.concat(alone, ignore_index=True))


def test_degenerate_studies_can_be_fitted(study):
    model = hbci.Model("Const-SingleGaussian")
    for trials in study[:1], study[:30].assign(response=3.0):
        assert np.isfinite(hbci.fit(model, trials, **QUIET).summary.nll).all()
    fixed = visual_model(fixed={name: VALUES[name] for name in ("sigma0_V", "sigma_s")})
    fit = hbci.fit(fixed, study, **QUIET)
    assert fit.parameters.empty
    assert fit.summary.nll.sum() == pytest.approx(
        -fixed.likelihood(study).pointwise({}).sum(), abs=0.05
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"optimizer": "adam"}, "optimizer"),
        ({"numerics": "fast"}, "numerics"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_options_are_refused(study, options, message):
    with pytest.raises(hbci.InputError, match=message):
        hbci.fit(visual_model(), study, **options)


def test_formulas_are_not_ignored(study):
    with pytest.raises(hbci.InputError, match="formulas"):
        hbci.fit(visual_model(formulas=["sigma_s ~ group"]), study)


def test_noise_too_small_for_any_grid_is_refused(study):
    model = hbci.Model("Const-SingleGaussian", fixed={"sigma0_V": 0.001})
    with pytest.raises(hbci.InputError, match="size limit"):
        hbci.fit(model, study, cores=1, progress=False)

import numpy as np
import pytest
from scipy import stats
from studies import simulated, visual_model

import hbci


def test_posterior_predictions_are_calibrated(posterior, study):
    drawn = hbci.posterior_predictive(posterior, 200, seed=0).posterior_predictive["response"]
    ranks = (drawn < study.response.to_numpy(float)).mean(("chain", "draw"))
    assert stats.kstest(ranks, "uniform").pvalue > 0.01


def test_prior_draws_follow_the_stated_interval(study):
    model = visual_model(priors={"sigma_s": {"low": 4, "high": 6}})
    prior = hbci.prior_predictive(model, study[:5], 1000, seed=0).prior
    np.testing.assert_allclose(prior["sigma_s_group"].quantile([0.025, 0.975]), [4, 6], rtol=0.04)


def test_curves_are_those_of_the_estimates(fit, posterior):
    curves, values = hbci.curves(fit).sel(participant=3), fit.values(3)
    np.testing.assert_allclose(curves["sigma_V"], values["sigma0_V"])
    assert curves["prior_mass"].sel(s=5) == pytest.approx(
        2 * stats.norm.cdf(5 / values["sigma_s"]) - 1, rel=0.01
    )
    row = hbci.shape_summary(posterior).loc["sigma_V[s=5.0]"]
    assert row.low < 1.6 < row.high


@pytest.mark.filterwarnings("ignore:Group parameters")
def test_a_prior_at_odds_with_the_data_is_flagged(study, posterior):
    model = visual_model(priors={"sigma0_V": {"low": 4, "high": 5}})
    strained = hbci.sample(model, study, seed=1, chains=2, thin=1, cores=1, progress=False)
    tables = hbci.prior_sensitivity(strained), hbci.prior_sensitivity(posterior)
    assert tables[0].prior["sigma0_V_group"] > max(0.05, 2 * tables[1].prior["sigma0_V_group"])


@pytest.mark.parametrize(
    "name", ["trace", "rank", "forest", "predictive", "prior_sensitivity", "curves", "predictions"]
)
def test_posterior_figures_are_drawn(posterior, name, tmp_path):
    figure = getattr(hbci.plots, name)(posterior)
    figure.savefig(tmp_path / "figure.svg")
    assert any(axis.has_data() for axis in figure.axes)


def test_shrinkage_puts_estimates_on_the_horizontal_axis(fit, posterior):
    points = hbci.plots.shrinkage(fit, posterior).axes[0].lines[0].get_xdata()
    assert points.tolist() == fit.parameters.query("parameter == 'sigma0_V'").value.tolist()


def test_predictions_show_every_task_and_the_observed_means():
    model = hbci.Model("Const-SingleGaussian-PM")
    trials, _ = simulated(model, 300)
    prior = hbci.prior_predictive(model, trials, 20, seed=0)
    figure, own = hbci.plots.predictions(prior), trials[trials.task == "UA"]
    assert len(figure.axes) == 7
    bias = (own.response.astype(float) - own.s_A).groupby(own.s_A).mean()
    np.testing.assert_allclose(figure.axes[2].lines[0].get_ydata(), bias)
    assert hbci.plots.predictive(prior, "BA").axes[0].has_data()

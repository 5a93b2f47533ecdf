import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logsumexp
from studies import visual_model

import hbci
from hbci.evaluation.selection import exceedance_probabilities

QUIET = {"seed": 1, "cores": 1, "progress": False}


def test_fits_are_ranked_with_bootstrap_intervals(study, fit):
    flat = hbci.fit(visual_model(fixed={"sigma_s": 30}), study, **QUIET)
    table = hbci.compare({"flat": flat, "free": fit})
    assert table.index.tolist() == ["free", "flat"]
    differences = flat.summary.bic - fit.summary.bic
    assert table.delta_bic["flat"] == pytest.approx(differences.sum())
    bootstrap = stats.bootstrap((differences,), np.sum, method="percentile", rng=1)
    interval = table.loc["flat", ["delta_bic_low", "delta_bic_high"]].tolist()
    assert interval == pytest.approx(bootstrap.confidence_interval, rel=0.05)


@pytest.mark.parametrize(
    ("rows", "numerics", "message"),
    [
        (slice(1, None), "accurate", "different data"),
        (slice(None), "published", "different numerics"),
    ],
)
def test_results_of_other_data_or_numerics_are_refused(study, fit, rows, numerics, message):
    model = visual_model(fixed={"sigma_s": 8, "sigma0_V": 2})
    with pytest.raises(hbci.InputError, match=message):
        hbci.compare({"a": fit, "b": hbci.fit(model, study[rows], numerics=numerics, **QUIET)})


def test_bic_is_never_ranked_against_loo(fit, posterior):
    with pytest.raises(hbci.InputError, match="cannot be compared with LOO"):
        hbci.compare({"a": fit, "b": posterior}, cores=1)


@pytest.mark.filterwarnings("ignore:The posterior of")
def test_loo_and_waic_match_arviz_and_the_definition(study, fit, posterior):
    short = posterior.isel(draw=slice(500), missing_dims="ignore")
    scores = hbci.score({"model": (fit, short)}, cores=1)
    row, full = hbci.compare(scores).iloc[0], hbci.with_log_likelihood(short, cores=1)
    loo = az.loo(full, pointwise=True)
    by_participant = pd.Series(loo.elpd_i.to_numpy()).groupby(study.participant).sum()
    assert row.elpd_loo == pytest.approx(loo.elpd, abs=1e-3)
    assert row.pareto_k == pytest.approx(float(loo.pareto_k.max()), abs=1e-3)
    assert row.loo_se == pytest.approx(6**0.5 * by_participant.std(), abs=1e-2)
    logs = full.log_likelihood["response"].to_numpy().reshape(1000, -1)
    assert row.elpd_waic == pytest.approx(
        (np.log(np.exp(logs).mean(0)) - logs.var(0, ddof=1)).sum()
    )
    assert row.left_out == "trial" and row.bic == pytest.approx(fit.summary.bic.sum())


def test_leaving_a_participant_out_matches_quadrature(study):
    """With one free parameter, each refit and each integral is a sum over a grid."""
    model = visual_model(fixed={"sigma_s": 8})
    posterior = hbci.sample(model, study, chains=2, **QUIET)
    scores = hbci.score([posterior], "participant", cores=1)
    p, link = model.observer.parameter("sigma0_V"), np.linspace(-5, 2, 281)
    likelihoods = [model.likelihood(own) for _, own in study.groupby("participant")]
    logs = np.array(
        [[f.pointwise({p.name: v}).sum() for v in p.from_link(link)] for f in likelihoods]
    )
    beta, tau = (
        axis.ravel() for axis in np.meshgrid(np.linspace(-5, 1, 90), np.linspace(0.03, 4, 90))
    )
    population = stats.norm.logpdf(link, beta[:, None], tau[:, None]) + np.log(link[1] - link[0])
    marginal = logsumexp(logs[:, None] + population, axis=-1)
    joint = (
        marginal.sum(axis=0) + stats.norm.logpdf(beta, *p.link_prior) + stats.halfnorm.logpdf(tau)
    )
    exact = logsumexp(joint) - logsumexp(joint - marginal, axis=1)
    assert (scores.loo_mcse < 0.25).all()
    assert (abs(scores.elpd_loo - exact) < 0.03 + 4 * scores.loo_mcse).all()
    assert hbci.compare(scores).left_out.item() == "participant"


@pytest.mark.parametrize("counts", [[3.0, 9.0], [1.0, 4.5, 5.0, 2.0], [80.0, 70.0, 1.0]])
def test_exceedance_matches_monte_carlo(counts):
    winners = np.random.default_rng(0).dirichlet(counts, 400_000).argmax(axis=1)
    sampled = np.bincount(winners, minlength=len(counts)) / len(winners)
    np.testing.assert_allclose(exceedance_probabilities(np.array(counts)), sampled, atol=3e-3)


def decisive(winners, models):
    rows = [(m, i, 0.0 if m == best else 200.0) for i, best in enumerate(winners) for m in models]
    return pd.DataFrame(rows, columns=["model", "participant", "bic"])


def test_protected_exceedance_matches_the_beta_binomial():
    """With decisive evidence, the variational solution is exact."""
    table = hbci.select_models(decisive("aaaaaaabb", "ab"))
    risk = expit(stats.binom.logpmf(7, 9, 0.5) - stats.betabinom.logpmf(7, 9, 1, 1))
    exceedance = stats.beta.sf(0.5, 8, 3)
    assert table.omnibus_risk["a"] == pytest.approx(risk)
    assert table.protected_exceedance["a"] == pytest.approx(
        (1 - risk) * exceedance + risk / 2, abs=1e-5
    )


def test_selection_by_factor_pools_its_models():
    scores = decisive("aabbccc", "abc").assign(
        strategy=lambda t: np.where(t.model == "c", "MS", "PM")
    )
    table = hbci.select_models(scores, by="strategy")
    assert table.frequency.to_dict() == pytest.approx({"PM": 5 / 9, "MS": 4 / 9})


def test_results_that_share_a_name_stay_apart(study, fit, tmp_path):
    hbci.save(hbci.fit(visual_model(fixed={"sigma_s": 30}), study, **QUIET), tmp_path)
    name = fit.model.name
    assert set(hbci.compare([fit, tmp_path, fit]).index) == {
        name,
        f"{name} ({tmp_path})",
        f"{name} (2)",
    }

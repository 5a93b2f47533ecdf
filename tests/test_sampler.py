import itertools
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import xarray as xr
from scipy import stats
from scipy.special import logsumexp, softmax
from studies import design, simulated, visual_model, visual_study

import hbci
from hbci.hierarchy.structure import Hierarchy, Population
from hbci.results.loading import record
from hbci.sampler.chain import Plan, advance, starting
from hbci.sampler.mixture import Components, Mixture, Normal
from hbci.sampler.population import Position
from hbci.sampler.refuges import Refuges
from hbci.sampler.target import Everyone, Target
from hbci.sampler.transport import Ridge, Transport

QUICK = {"chains": 2, "cores": 1, "progress": False}
# Four participants, each with a narrow and a wide mode many SDs apart.
CENTRES = np.array([[-2.0, 1.5], [-1.5, 2.0], [-2.5, 1.0], [-1.0, 2.5]])
WIDTHS = np.array([0.05, 0.25])
LOG_MASSES = np.array([[0.0, 0.0], [1.0, 0.0], [0.0, 0.7], [-0.5, 0.0]])


def two_modes(w, log_masses):
    """The second coordinate is weakly informed, and leans on the first."""
    modes = logsumexp(log_masses + stats.norm.logpdf(w[:, :1], CENTRES, WIDTHS), axis=1)
    return modes - 0.5 * ((w[:, 1] - 1) / 2) ** 2


def exact_two_modes():
    """Mode weights, and the means of the first coordinate's beta and tau, by quadrature."""
    beta, tau = np.meshgrid(np.linspace(-9, 9, 500), np.linspace(0.005, 7, 500))
    spread = np.hypot(tau[..., None, None], WIDTHS)
    logs = LOG_MASSES + stats.norm.logpdf(CENTRES, beta[..., None, None], spread)
    weight = softmax(logsumexp(logs, axis=-1).sum(axis=-1) - (beta**2 + tau**2) / (2 * 1.5**2))
    return (
        np.tensordot(weight, softmax(logs, axis=-1)[..., 1]),
        (weight * beta).sum(),
        (weight * tau).sum(),
    )


def test_known_mode_weights_are_recovered_through_a_wrong_surrogate():
    scales = np.array([1.5, 1.5])
    population = Population(
        np.tile(np.eye(2), (4, 1, 1)), np.zeros(2), 2, np.arange(2), scales, np.zeros(2), scales,
        np.diag(1 / scales),
    )  # fmt: skip
    reference, which = Normal(np.zeros((1, 2)), np.array([2.0, 2.0])), np.arange(8) % 2
    covariance = np.array([np.diag([1.3 * WIDTHS[k], 1.5]) ** 2 for k in which])
    mixture = Mixture.stack(
        [
            Mixture.of(
                Components(np.full(8, 1 / 8), np.c_[own[which], np.zeros(8)], covariance), reference
            )
            for own in CENTRES
        ]
    )
    information = np.tile(np.diag([30.0, 0.3]), (4, 1, 1))
    transport = Transport(population, information, np.zeros((4, 2)), reference, [Ridge(*np.eye(2))])
    plan = Plan(
        population, mixture, transport,
        lambda w, _: two_modes(w, LOG_MASSES + np.array([1.0, 0.0])) + 0.1 * w[:, 1],
        lambda w: two_modes(w, LOG_MASSES),
    )  # fmt: skip
    weights, beta, tau = exact_two_modes()
    runs = []
    for mode in range(2):
        at = Position(
            np.array([CENTRES[0, mode], 0]), np.full(2, 0.3), np.c_[CENTRES[:, mode], np.zeros(4)]
        )
        rng = np.random.default_rng(mode)
        state, _ = advance(plan, starting(plan, at), 200, rng, tune=True)
        runs.append(advance(plan, state, 5000, rng)[1])
        np.testing.assert_allclose((runs[-1].w[..., 0] > 0).mean(axis=0), weights, atol=0.08)
    np.testing.assert_allclose(
        np.mean([run.w[..., 0] > 0 for run in runs], (0, 1)), weights, atol=0.05
    )
    assert np.mean([run.beta[:, 0] for run in runs]) == pytest.approx(beta, abs=0.12)
    assert np.mean([run.tau[:, 0] for run in runs]) == pytest.approx(tau, abs=0.06)


@pytest.mark.parametrize("free", [1, 2, 3])
def test_every_group_move_is_undone_by_its_opposite_and_reports_its_jacobian(free):
    """Coordinates from `free` on are shared."""
    rng, eye, scales = np.random.default_rng(free), np.eye(3), 1.0 * (np.arange(3) < free)
    population = Population(
        np.tile(eye, (4, 1, 1)),
        np.zeros(3),
        free,
        np.arange(free),
        scales,
        np.zeros(3),
        np.ones(3),
        eye,
    )
    pairs, kinds = [(0, 1), (1, 0), (1, 2)], ("product", "sum")
    ridges = [Ridge(eye[a], eye[b], kind, 0.6) for a, b in pairs for kind in kinds]
    ridges.append(Ridge(eye[0], eye[1], "rate", 3.0))
    information = np.tile(eye + 0.3, (4, 1, 1))
    transport = Transport(
        population,
        information,
        rng.normal(size=(4, 3)),
        Normal(np.zeros((4, 3)), np.ones(3)),
        ridges,
    )

    def step(move, x, size, coin):
        beta, tau, own = np.split(x, [3, 3 + free])
        w = np.c_[own.reshape(4, free), np.tile(beta[free:], (4, 1))]
        at, jacobian = move(Position(beta, np.r_[np.exp(tau), np.zeros(3 - free)], w), size, coin)
        np.testing.assert_allclose(at.w[:, free:], np.tile(at.beta[free:], (4, 1)), atol=1e-12)
        return np.r_[at.beta, np.log(at.tau[:free]), at.w[:, :free].ravel()], jacobian

    x = rng.normal(0, 0.4, 3 + 5 * free)
    for move, coin in itertools.product(transport.moves, (0.2, 0.9)):
        moved, jacobian = step(move, x, 0.7, coin)
        np.testing.assert_allclose(step(move, moved, -0.7, coin)[0], x, atol=1e-10)
        slopes = [(step(move, x + d, 0.7, coin)[0] - moved) / 1e-7 for d in 1e-7 * np.eye(len(x))]
        assert jacobian == pytest.approx(np.linalg.slogdet(slopes)[1], abs=1e-4)


@pytest.mark.parametrize("pooling", ["shared", "independent"])
def test_a_real_observers_modes_match_quadrature(pooling):
    """Under a mixture prior, either component can be the spike."""
    fixed = {"sigma0_V": 2.0, "omega": 0.5, "sigma_motor": 0.5, "lapse": 0.02}
    model = hbci.Model(
        "Const-GaussianLaplace", fixed=fixed, pooling={"sigma_s": "independent", "b": pooling}
    )
    trials = model.simulate(design(40, ["UV"], ["high"]), {"sigma_s": 0.5, "b": 6.0}, 4)
    posterior = hbci.sample(model, trials, seed=1, draws=1500, thin=2, **QUICK).posterior
    parameters = [model.observer.parameter(name) for name in ("sigma_s", "b")]
    axis, likelihood = np.linspace(-10, 6, 81), model.likelihood(trials)
    sigma_s, b = np.meshgrid(*(p.from_link(axis) for p in parameters), indexing="ij")
    logs = np.vectorize(lambda s, b: likelihood.pointwise({"sigma_s": s, "b": b}).sum())(sigma_s, b)
    for p, link, own in zip(
        parameters, (axis[:, None], axis), (True, pooling != "shared"), strict=True
    ):
        logs += stats.norm.logpdf(
            link, p.link_prior[0], np.hypot(p.link_prior[1], own * p.prior.sd)
        )
    exact = softmax(logs)[sigma_s < b].sum()
    assert 0.1 < exact < 0.9
    assert (posterior["sigma_s"] < posterior["b"]).mean() == pytest.approx(exact, abs=0.06)


def test_default_priors_leave_each_mode_its_share():
    model = hbci.Model("Exp-GaussianLaplace")
    prior = hbci.prior_predictive(model, simulated(model, 4, ["UV", "UA"])[0], 600, seed=0).prior
    for suffix in "", "_group":
        sigma_s, b, k2 = (prior[name + suffix] for name in ("sigma_s", "b", "k2_V"))
        assert min(x.mean() for x in (sigma_s < b / 2, b < sigma_s / 2, k2 < 0.1, k2 > 1)) > 0.1


def test_the_default_run_converges_and_is_in_natural_units(posterior, fit):
    assert hbci.diagnose(posterior).converged
    assert "Converged" in str(hbci.diagnose(posterior))
    draws = posterior.posterior["sigma0_V"]
    assert draws.dims == ("chain", "draw", "participant")
    estimates = [fit.values(who)["sigma0_V"] for who in draws.participant.to_numpy()]
    np.testing.assert_allclose(draws.median(("chain", "draw")), estimates, rtol=0.15)


def test_chains_that_disagree_get_a_plain_verdict(posterior):
    broken = posterior.copy(deep=True)
    broken["posterior"]["sigma_s_group"][0] += 5
    assert "NOT CONVERGED: R-hat is above 1.01 for sigma_s_group" in str(hbci.diagnose(broken))


@pytest.mark.filterwarnings("ignore:Group parameters")
@pytest.mark.parametrize(
    "stop", [signal.SIGKILL, pytest.param(signal.SIGINT, marks=pytest.mark.slow)]
)
def test_a_killed_run_resumes_to_the_same_draws(study, tmp_path, stop):
    study.to_csv(data := tmp_path / "study.csv", index=False)
    name, out = "Const-SingleGaussian", tmp_path / "out"
    options = ["--model", name, "--chains", "2", "--thin", "1", "--draws", "500", "--cores", "1"]
    command = [sys.executable, "-m", "hbci", "sample", data, *options, "--out", out]
    # A test run in the background ignores SIGINT, and a child would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        signal.signal(signal.SIGINT, before)
        while not (first := out / "unfinished" / "0-1.npz").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(stop)
    assert process.returncode != 0 and first.exists()
    with pytest.raises(hbci.InputError, match="unfinished"):
        hbci.load(out)
    with pytest.raises(hbci.InputError, match="unfinished run with another"):
        hbci.sample(name, data, draws=400, thin=1, out=out, **QUICK)
    hbci.sample(name, data, draws=500, thin=1, out=out, **QUICK)
    resumed = hbci.load(out)
    assert not (out / "unfinished").exists()
    if stop == signal.SIGINT:
        return  # The draws are compared once, after the harsher signal.
    seed = record(resumed).seed
    undisturbed = hbci.sample(name, data, seed, draws=500, thin=1, **QUICK | {"cores": 2})
    xr.testing.assert_equal(
        resumed["posterior"].to_dataset(), undisturbed["posterior"].to_dataset()
    )


@pytest.mark.filterwarnings("ignore:Group parameters")
def test_one_trial_returns_roughly_the_prior(study):
    draws = hbci.sample(visual_model(), study[:1], seed=1, thin=1, **QUICK).posterior
    assert draws["sigma_s_sd"].median() == pytest.approx(stats.halfnorm.median(), rel=0.25)


def test_a_model_with_nothing_free_is_refused(study):
    with pytest.raises(hbci.InputError, match="nothing to sample"):
        hbci.sample(visual_model(fixed={"sigma0_V": 1, "sigma_s": 5}), study)


def test_a_minor_mode_keeps_its_particles():
    """It has 0.03% of the mass, and would otherwise be forgotten."""
    refuges, modes = Refuges(np.array([0]), np.ones(1)), np.array([[-2.5], [2.5]])
    rng, particles = np.random.default_rng(0), modes[np.zeros(400, int)]
    for _ in range(25):
        refuges.rebalance(particles, modes)
        particles = modes[rng.choice(2, 400, p=softmax(np.array([0, -8]) + refuges.bonus(modes)))]
    assert 0.01 < (particles > 0).mean() < 0.1


def test_threads_across_participants_change_no_value():
    hierarchy = Hierarchy(*visual_model().prepare(visual_study([1.0, 2.0, 3.0], 30)))
    w = np.random.default_rng(0).normal(size=(3, 2))
    alone = [Target(hierarchy, hbci.Numerics(), [i])(w[[i]])[0] for i in range(3)]
    for threads in 1, 2, 8:
        assert Everyone(hierarchy, hbci.Numerics(), threads)(w).tolist() == alone

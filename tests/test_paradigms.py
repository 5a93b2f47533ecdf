"""Every observer against its simulator, finite differences and its own true values."""

import numpy as np
import pandas as pd
import pytest
from experiments import CASES, case, finite_differences
from scipy import stats

import hbci
from hbci.estimation.objective import Objective
from hbci.trials.columns import role_columns

CONTINUOUS = [name for name in CASES if name.startswith("locations")]
DISCRETE = [name for name in CASES if name not in CONTINUOUS]


@pytest.mark.parametrize("name", DISCRETE)
def test_choices_occur_as_often_as_the_likelihood_says(name):
    model, design, values = case(name)
    design = design.sample(min(len(design), 10), random_state=0).assign(
        cell=range(min(len(design), 10))
    )
    repeats = 6000
    trials = model.simulate(design.loc[design.index.repeat(repeats)], values, seed=1)
    keys = ["cell", *role_columns(trials, "response")]
    trials["seen"] = trials.groupby(keys, dropna=False)["cell"].transform("size").to_numpy()
    outcomes = trials.drop_duplicates(keys)
    expected = repeats * np.exp(model.likelihood(outcomes).pointwise(values))
    totals = pd.Series(expected).groupby(outcomes.cell.to_numpy()).sum() / repeats
    assert totals.between(0.997, 1.002).all()
    common = expected > 5
    squares = ((outcomes.seen - expected) ** 2 / expected)[common].sum()
    assert stats.chi2.sf(squares, common.sum() - len(design)) > 1e-3


@pytest.mark.parametrize("name", CONTINUOUS)
@pytest.mark.parametrize("stimuli", [(0.0, 6.0), (12.0, -6.0)])
def test_joint_locations_fall_where_the_likelihood_says(name, stimuli):
    model, _, values = case(name, lapse=0.0)
    row = {"participant": 1, "s_vis": stimuli[0], "s_aud": stimuli[1]}
    drawn = model.simulate(pd.DataFrame(row, range(40_000)), values, seed=1)
    edges = np.arange(-36, 36.1, 2)
    seen = np.histogram2d(drawn.response_vis, drawn.response_aud, [edges, edges])[0]
    nodes = (edges[:-1, None] + 1 + np.array([-1, 0, 1]) * np.sqrt(0.6)).ravel()
    vis, aud = (axis.ravel() for axis in np.meshgrid(nodes, nodes, indexing="ij"))
    grid = pd.DataFrame(row | {"response_vis": vis, "response_aud": aud})
    density, weights = np.exp(model.likelihood(grid).pointwise(values)), np.array([5, 8, 5]) / 9
    mass = np.einsum("iajb,a,b->ij", density.reshape(36, 3, 36, 3), weights, weights)
    assert mass.sum() == pytest.approx(1, abs=2e-3)
    expected = len(drawn) * mass
    squares = ((seen - expected) ** 2 / (expected + 1e-9))[expected > 5]
    assert stats.chi2.sf(squares.sum(), len(squares)) > 1e-3


@pytest.mark.parametrize("name", ["locations MA", "locations PM", "counts MA", "counts MS"])
def test_one_report_has_the_marginal_of_two(name):
    model, trials, values = case(name)
    row = trials[(trials.s_vis > 0) & (trials.s_aud > 0)].iloc[[1]]
    others = np.array(model.observer.options or np.linspace(*model.observer.range, 601))
    step = 1 if model.observer.options else others[1] - others[0]
    pairs = row.loc[row.index.repeat(len(others))].assign(response_vis=others)
    summed = step * np.exp(model.likelihood(pairs).pointwise(values)).sum()
    alone = model.likelihood(row.assign(response_vis=np.nan)).pointwise(values)
    assert np.exp(alone[0]) == pytest.approx(summed, rel=3e-3)


@pytest.mark.parametrize("name", CASES)
def test_gradients_match_finite_differences(name):
    model, trials, values = case(name, 2)
    likelihood = model.likelihood(trials)
    values = {key: 1.1 * value for key, value in values.items()}
    gradient, expected = (
        likelihood.value_and_grad(values)[1],
        finite_differences(likelihood, values),
    )
    for key, value in values.items():
        # As changes in the log-likelihood for a relative change in the parameter.
        assert gradient[key] * value == pytest.approx(expected[key] * value, rel=2e-3, abs=0.02), (
            key
        )


@pytest.mark.parametrize("name", CASES)
def test_true_values_are_recovered(name):
    repeats = 3000 if name == "speech" else 40 if name.startswith("heading") else 25
    model, trials, values = case(name, repeats)
    fit = hbci.fit(model, trials, seed=1, cores=1, progress=False)
    likelihood = model.likelihood(trials)
    # Twice the gain over the truth is chi-squared, if and only if the fit is near the truth.
    gain = -fit.summary.nll[0] - likelihood.pointwise(values).sum()
    assert -0.1 < gain < stats.chi2.isf(1e-3, len(values)) / 2
    scores = np.array([
        (likelihood.pointwise(values | {key: 1.001 * value}) - likelihood.pointwise(values)) / 0.001
        for key, value in values.items()
    ])  # fmt: skip
    errors = np.array([fit.values(1)[key] / value - 1 for key, value in values.items()])
    assert (abs(errors) < 4 * np.sqrt(np.diag(np.linalg.inv(scores @ scores.T)))).all()
    assert "unidentified" not in fit.summary


@pytest.mark.parametrize("name", [name for name in CASES if not name.startswith("heading")])
def test_value_and_gradient_are_finite_anywhere_inside_the_bounds(name):
    model, trials, _ = case(name)
    objective, rng = Objective(model.likelihood(trials)), np.random.default_rng(0)
    for _ in range(12):
        share = np.clip(rng.uniform(-0.1, 1.1, len(objective.lower)), 0, 1)
        x = objective.lower + share * (objective.upper - objective.lower)
        theta = objective.slots.from_free(objective.to_natural(x)[None])
        pointwise, gradient = objective.likelihood.evaluate_with_gradient(theta)
        assert np.isfinite(pointwise).all() and np.isfinite(gradient).all(), objective.to_natural(x)

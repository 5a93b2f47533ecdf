import subprocess
import sys
from functools import partial

import pandas as pd
import pytest
from click.testing import CliRunner

import hbci
from hbci.cli import main

MODEL = "Const-SingleGaussian"


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def data(study, tmp_path):
    study.assign(group=study.participant % 2).to_csv(path := tmp_path / "study.csv", index=False)
    return path


def test_help_loads_no_numerical_library():
    code = "import sys, hbci.cli; sys.exit(bool({'numpy', 'pandas'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_fit_compare_simulate_and_plot(data, tmp_path):
    for name, model in ("a", MODEL), ("b", "Exp-SingleGaussian"):
        result = run(
            "fit", data, "--model", model, "--seed", 1, "--cores", 1, "--out", tmp_path / name
        )
        assert result.exit_code == 0 and "quadrature_error" in result.stdout
    columns = "model tasks participant n_trials n_params nll aic bic"
    assert pd.read_csv(tmp_path / "a" / "fits.csv").columns[:8].tolist() == columns.split()
    assert "delta_bic" in run("compare", tmp_path / "b", tmp_path / "a", "--out", tmp_path).stdout
    assert pd.read_csv(tmp_path / "comparison.csv").model[0] == MODEL
    run("simulate", data, "--model", MODEL, "--fit", tmp_path / "a", "--out", tmp_path / "new.csv")
    assert len(hbci.read_trials(tmp_path / "new.csv")) == 360
    run("plot", tmp_path / "a", "--format", "pdf")
    assert (tmp_path / "a" / "predictions.pdf").stat().st_size > 1000


def test_a_short_sample_says_so_and_gives_contrasts(data, tmp_path):
    model = tmp_path / "model.toml"
    model.write_text('noise = "Const"\nprior = "SingleGaussian"\nformulas = ["sigma0_V ~ group"]')
    options = "--draws", 50, "--chains", 2, "--cores", 1, "--seed", 1, "--out", tmp_path / "out"
    assert "NOT CONVERGED" in run("sample", data, "--model", model, *options).stdout
    assert "p_positive" in run("contrast", tmp_path / "out", "sigma0_V", "group", 1, 0).stdout


@pytest.mark.parametrize("command", ["fit", "sample"])
@pytest.mark.parametrize(
    ("model", "damage", "message"),
    [
        ("Gauss", lambda t: t, "Unknown model 'Gauss'"),
        (MODEL, lambda t: t.drop(columns="s_V"), "no column 's_V'"),
        (MODEL, lambda t: t.assign(s_V="left"), "Row 2, column 's_V' has 'left'"),
        (MODEL, lambda t: t.assign(response=120), "Row 2, column 'response' has '120.0'"),
    ],
)
def test_bad_input_gives_one_message_and_leaves_nothing(
    study, tmp_path, command, model, damage, message
):
    damage(study).to_csv(tmp_path / "bad.csv", index=False)
    result = run(command, tmp_path / "bad.csv", "--model", model, "--out", tmp_path / "out")
    assert result.exit_code == 1 and message in result.stderr
    assert len(result.output.splitlines()) == 1 and not (tmp_path / "out").exists()


def test_the_demo_ends_with_a_report_that_names_the_true_model(tmp_path, monkeypatch):
    # With short chains. `benchmarks/install.py` runs it whole, to convergence.
    monkeypatch.setattr(hbci, "sample", partial(hbci.sample, draws=20, chains=2))
    monkeypatch.setattr("hbci.sampler.chains.STRETCH", 20)
    monkeypatch.setattr("hbci.sampler.preparation._MOST_STAGES", 0)
    assert "elpd_waic" in run("demo", "--out", tmp_path, "--cores", 1).stdout
    page = (tmp_path / "report.html").read_text()
    assert "By BIC, Const-SingleGaussian-PM explains the data best" in page
    assert "hierarchical posterior" in page

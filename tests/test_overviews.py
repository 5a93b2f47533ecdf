"""`hbci check`, `hbci models` and `hbci report`, and the smallest and oddest studies."""

import html
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from experiments import case
from studies import visual_model

import hbci
from hbci.cli import main

QUIET = {"seed": 1, "cores": 1, "progress": False}
HOSTILE = ["<script>document.title='run'</script>", "=1+1", "<img src=x onerror=alert(1)>", "$x^$"]


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def only(study, who, **changes):
    table = study.astype({"response": float})
    return table.mask(table.participant == who, table.assign(**changes), axis=0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"response": lambda t: -t.response}, "may be flipped: participant 2."),
        ({"response": 0.0}, "every response is the same: participant 2."),
        ({"response": lambda t: np.radians(t.response)}, "units may differ: participant 2."),
        (
            {"s_V": lambda t: t.s_V / 57, "response": lambda t: t.response / 57},
            "mixed: participant 2.",
        ),
        ({"response": np.nan}, "responses are missing: participant 2."),
    ],
)
def test_check_finds_one_participant_s_slip(study, changes, message):
    assert hbci.check(study).findings == []
    (finding,) = hbci.check(only(study, 2, **changes)).findings
    assert finding.endswith(message)


def test_check_says_why_the_five_tasks_in_other_units_need_more(study):
    assert "range" in hbci.check(study.assign(s_V=20 * study.s_V)).models["Const-SingleGaussian"]


def test_check_finds_swapped_codes_and_copies():
    trials = case("window", 5)[1]
    coded = trials.assign(response=1 * (trials.response == "same"))
    assert "--code same=1" in hbci.check(coded).models["simultaneity"]
    assert hbci.check(coded, codes={"same": 1, "different": 0}).findings == []
    assert "flipped" in hbci.check(coded, codes={"same": 0, "different": 1}).findings[0]
    assert "two names" in hbci.check(pd.concat([trials, trials.assign(participant=2)])).findings[0]


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("locations MA", "localisation"), ("counts MA", "numerosity"), ("heading MA", "heading"),
        ("window", "simultaneity"), ("two intervals", "discrimination"),
        ("oddity Fusion", "oddity"), ("speech", "speech"),
    ],
)  # fmt: skip
def test_check_suggests_the_model_that_made_the_data(name, model):
    assert hbci.check(case(name, 4)[1]).models == {model: ""}


def test_a_lab_s_file_goes_from_check_to_a_report(tmp_path):
    trials = case("window", 5)[1].rename(columns={"participant": "who"})
    trials.replace({"same": 1, "different": 2}).to_excel(data := tmp_path / "lab.xlsx", index=False)
    mapping = "--column", "participant=who", "--code", "same=1", "--code", "different=2"
    assert "--column participant=YOURS" in run("check", data).stderr
    assert "115 trials of 1 participant" in run("check", data, *mapping).stdout
    assert "simultaneity[-Strategy]" in run("models").stdout
    assert "k1_V" in run("models", "Exp-SingleGaussian").stdout
    run("fit", data, *mapping, "--model", "simultaneity", "--out", tmp_path / "fit")
    page = "--out", tmp_path / "page.html", "--figures", "pdf", "--figures", "svg"
    assert run("report", tmp_path / "fit", *page).exit_code == 0
    assert "eLife" in (tmp_path / "page.html").read_text()
    assert {file.suffix for file in (tmp_path / "page-figures").iterdir()} == {".pdf", ".svg"}
    assert "already exists" in run("report", tmp_path / "fit", *page).stderr


@pytest.fixture(scope="module")
def page(study, posterior, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    named = study[study.participant <= 4]
    named = named.assign(participant=np.array(HOSTILE)[named.participant - 1], reliability="<b>")
    models = [visual_model(name=HOSTILE[0]), visual_model(name=HOSTILE[3], fixed={"sigma0_V": 4})]
    hbci.fit_study(models, named, out=folder, **QUIET)
    return hbci.report([folder, posterior, posterior], folder / "report.html", cores=1)


def test_the_report_is_whole_and_keeps_users_text_as_text(page):
    text = page.read_text()
    for words in (
        "explains the data best",
        "By LOO",
        "Converged",
        "sigma0_V_group",
        "Methods",
        "e1014251",
    ):
        assert words in text
    assert text.count("data:image/png") == 10 and not re.search(r'(src|href)="(?!data:)', text)
    assert "<script" not in text and "<b>" not in text and HOSTILE[2] in html.unescape(text)
    assert "'=1+1" in (page.parent / "fits.csv").read_text()


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_a_browser_runs_nothing_in_the_report(page, tmp_path):
    quiet = ["--disable-background-networking", "--disable-component-update", "--no-first-run"]
    root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", "--headless", *quiet, *root, f"--user-data-dir={tmp_path}", "--dump-dom"]
    dom = subprocess.run([*command, page.as_uri()], capture_output=True, text=True).stdout
    assert "<title>hbci report</title>" in dom and dom.count("<img") == 10


ODD_STUDIES = {
    "one participant": lambda t: t[t.participant == 1],
    "one trial": lambda t: t.iloc[:1],
    "every response the same": lambda t: t[t.participant < 3].assign(response=0.0),
    "a task that some lack": lambda t: pd.concat([
        t[t.participant < 3],
        t[t.participant == 1].assign(task="UA", s_A=t.s_V, s_V=np.nan, reliability=None),
    ]),
}  # fmt: skip


@pytest.mark.parametrize("name", ODD_STUDIES)
def test_odd_studies_are_fitted_and_reported(study, name, tmp_path):
    fit = hbci.fit("Const-SingleGaussian", ODD_STUDIES[name](study), **QUIET)
    text = hbci.report(fit, tmp_path / "a.html").read_text()
    warning = {"one trial": "mean little", "one participant": "1 participant"}
    warning |= {"every response the same": "is the same", "a task that some lack": "No UA trials"}
    assert np.isfinite(fit.summary.nll).all() and warning[name] in text


def test_one_trial_without_lapses_can_be_sampled(study):
    model = visual_model(fixed={"lapse": 0})
    posterior = hbci.sample(model, study.iloc[:1], draws=20, chains=2, **QUIET | {"progress": True})
    assert np.isfinite(posterior.posterior["sigma0_V"]).all()


def test_a_model_with_every_parameter_fixed_is_scored_but_not_sampled(study, tmp_path):
    model = visual_model(fixed={"sigma0_V": 1.5, "sigma_s": 8, "lapse": 0})
    hbci.fit(model, study, **QUIET).save(tmp_path)
    assert "None is estimated" in hbci.report(tmp_path, tmp_path / "a.html").read_text()
    with pytest.raises(hbci.InputError, match="nothing to sample"):
        hbci.sample(model, study)

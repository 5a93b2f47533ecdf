"""The paper's data file, its figures, and the page of results."""

import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from studies import SHARED, design, needs_real_data, real_table, values_for

import hbci
from hbci.plots import binning
from hbci.replication.liu2026 import replicate
from hbci.replication.totals import published_totals

NAN = np.nan
PERSON = {
    "dataV_uni": [[3, NAN, -2.5, -0.7], [1, NAN, 4, 5]],
    "dataA_uni": [[NAN, 5, NAN, 4.2]],
    "dataC": [[2, 0, 0, 1], [1, -10, 13, 2]],
    "dataV": np.empty((0, 4)),
    "dataA": [[1, 5, 6, 2]],
}


def write_mat(path, *people):
    savemat(path, {"data": np.array(people, object)})
    return path


def test_the_matlab_layout_is_read(tmp_path):
    trials = hbci.datasets.liu2026(write_mat(tmp_path / "a.mat", PERSON, PERSON))
    assert trials.participant.tolist() == [1] * 6 + [2] * 6
    assert trials.response[:6].tolist() == [-0.7, 5, 4.2, "same", "different", 2]
    assert trials.iloc[5].tolist() == [1, "BA", "high", 6, 5, 2]
    assert len(hbci.read_trials(write_mat(tmp_path / "one.mat", PERSON))) == 6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dataC": [[1, 0, 0, 0]]}, r"data\{1\}.dataC\(1,:\), column 'response'"),
        ({"dataC": [[1, 0, 0]]}, "four columns"),
        ({"dataC": "text"}, "Cannot read"),
        ({"dataV_Uni": [[1, NAN, 0, 0]]}, "dataV_Uni"),
    ],
)
def test_a_wrong_matlab_file_is_refused(tmp_path, change, message):
    with pytest.raises(hbci.InputError, match=message):
        hbci.read_trials(write_mat(tmp_path / "a.mat", PERSON | change))


@needs_real_data
def test_the_authors_file_holds_the_same_trials_as_the_table():
    path = SHARED / "data" / "liu2026" / "original" / "alldata.mat"
    assert hashlib.sha256(path.read_bytes()).hexdigest() == hbci.datasets.LIU2026_SHA256
    first, second = (
        hbci.read_trials(s).reset_index(drop=True) for s in (path, real_table("trials"))
    )
    pd.testing.assert_frame_equal(first, second)


def test_the_download_is_checked_cached_and_explained_when_offline(tmp_path, monkeypatch):
    digest = hashlib.sha256(write_mat(tmp_path / "alldata.mat", PERSON).read_bytes()).hexdigest()
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/alldata.mat"
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(hbci.datasets, "LIU2026_URL", url)
    monkeypatch.setattr("pooch.os_cache", lambda _: tmp_path / "cache")
    with pytest.raises(hbci.InputError, match="checksum"):
        hbci.datasets.liu2026()
    monkeypatch.setattr(hbci.datasets, "LIU2026_SHA256", digest)
    assert len(hbci.datasets.liu2026()) == 6
    server.shutdown()
    server.server_close()
    assert len(hbci.datasets.liu2026()) == 6
    (tmp_path / "cache" / "alldata.mat").unlink()
    with pytest.raises(hbci.InputError, match=r"--data alldata\.mat"):
        hbci.datasets.liu2026()


def test_the_bundled_totals_are_those_that_the_paper_states():
    value = published_totals()["value"]
    assert value["Exp-GaussianLaplace-PM", "nll"] == pytest.approx(82_007.44, abs=0.005)
    assert value["Exp-GaussianLaplace", "nll"] == pytest.approx(37_717.80, abs=0.005)
    assert value["LiftedSemiparam-PM", "beta_A"] == pytest.approx(1.58, abs=0.01)


def test_participants_count_equally_in_a_bin_whatever_their_trials():
    who, responses = (
        pd.Series([1, 1, 1, 2]),
        pd.DataFrame([[0, 3, 3]] * 3 + [[4, 6, 9]], dtype=float),
    )
    table = binning.over_participants(who, responses, binning.stimulus_bins(np.zeros(4)))
    assert table.iloc[0].tolist() == [2, 2, 5.25, 2.25]
    shares = binning.response_shares(who, responses)
    assert shares["data", "mean"].to_dict() == {0: 0.5, 3: 0.5, 6: 0, 9: 0}
    assert shares["model", "mean"].to_dict() == {0: 0, 3: 0.5, 6: 0.25, 9: 0.25}


def test_bins_follow_the_papers_methods():
    assert binning.stimulus_bins(np.linspace(-21, 21, 99)).centres.tolist() == [*range(-18, 19, 6)]
    disparity = np.r_[
        np.linspace(-30, -1, 25), np.linspace(-1e-8, 1e-8, 50), np.linspace(1, 30, 25)
    ]
    bins = binning.quantile_bins(disparity, disparity, 9)
    assert abs(bins.centres[bins.member[25:75]]).max() < 1e-6


def test_figures_take_a_posterior_other_trials_and_one_participant(study, fit, posterior):
    moved = study[study.participant < 3].assign(response=lambda t: t.s_V + 7.0)
    for result in fit, posterior:
        bias = hbci.plots.all_tasks(result, 2, moved, draws=4).axes[0]
        np.testing.assert_allclose(bias.containers[0][0].get_xydata()[:, 1], 7)
        assert abs(bias.lines[0].get_ydata()).max() < 3
        assert len(hbci.plots.unisensory(result, draws=4).axes) == 3
        assert len(hbci.plots.shapes(result, participant=2).axes[0].lines) == 1
    with pytest.raises(hbci.InputError, match="no BC, BV, BA trials"):
        hbci.plots.bisensory(fit)


def test_a_small_replication_writes_its_page_and_figures(tmp_path):
    model = hbci.Model("Exp-GaussianLaplace-PM")
    stimuli = pd.concat(design(100, seed=n, participant=n) for n in (1, 2))
    trials = model.simulate(stimuli, values_for(model, stimuli), 1)
    (study := tmp_path / "small.toml").write_text(f"""[[sets]]
tasks = "unisensory"
models = ["Const-SingleGaussian_1", "Const-SingleGaussian_4/3", "Const-SingleGaussian"]
[[sets]]
models = ["{model.name}"]""")
    fits = replicate(trials, out := tmp_path / "out", study, cores=1, progress=False)
    page = (out / "replication.md").read_text()
    assert "not all of the paper's trials" in page and "Is hearing recalibrated?" in page
    assert f"{fits[model.name].summary.nll.sum():,.1f}" in page and "82,007.4" in page
    assert "t(14) = 0.92, p = 0.37" in page
    numbers = [int(path.stem[-2:]) for path in sorted(out.glob("figures/*.png"))]
    assert numbers == [2, 7, 9, 10, 11, 12, 13, 14, 15]
    assert hbci.load(out).task_sets == ["unisensory", "all"]
    assert hbci.load(out / "recovery").differences().shape == (2, 2)

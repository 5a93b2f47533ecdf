import csv
import json

import pandas as pd
import pytest
import xarray as xr
from studies import ROOT, visual_model

import hbci
from hbci.results.posteriors import trials_of
from hbci.trials.selection import data_hash

AWKWARD = ["=1+1", "007", "Zoë", "'quoted", "<script>", "NA"]


def test_a_fit_opens_whole_and_keeps_text_as_text(study, tmp_path):
    named = study.assign(
        participant=[AWKWARD[n - 1] for n in study.participant], age=-1.5, note="@x"
    )
    fit = hbci.fit(visual_model(), named, seed=1, cores=1, progress=False)
    hbci.save(fit, tmp_path)
    for path in tmp_path.glob("*.csv"):
        with path.open(encoding="utf-8") as file:
            assert not any(cell.startswith(("=", "@")) for row in csv.reader(file) for cell in row)
    loaded = hbci.load(tmp_path)
    assert loaded.summary.participant.tolist() == AWKWARD and loaded.run == fit.run
    for name in "summary", "parameters", "trials":
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(fit, name), check_exact=True)


def test_a_posterior_opens_whole(posterior, study, tmp_path):
    hbci.save(posterior, tmp_path)
    loaded = hbci.load(tmp_path)
    xr.testing.assert_identical(loaded, posterior)
    assert data_hash(trials_of(loaded)) == data_hash(study)


def test_nothing_is_overwritten_unasked(fit, posterior, tmp_path):
    hbci.save(fit, tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(hbci.InputError, match="already holds"):
        hbci.save(posterior, tmp_path)
    hbci.save(posterior, tmp_path, overwrite=True)
    assert {path.name for path in tmp_path.iterdir()} == {"notes.txt", "posterior.nc", "run.json"}


def test_a_users_own_trials_are_never_replaced(fit, tmp_path):
    (tmp_path / "trials.csv").write_text("raw data")
    hbci.save(fit, tmp_path)
    hbci.save(fit, tmp_path, overwrite=True)
    assert (tmp_path / "trials.csv").read_text() == "raw data"


def test_damage_and_newer_formats_are_reported(fit, tmp_path):
    hbci.save(fit, tmp_path)
    path = tmp_path / "fitted_trials.csv"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
    with pytest.raises(hbci.InputError, match="has changed"):
        hbci.load(tmp_path)
    for text, message in ("{", "damaged"), (json.dumps({"format_version": 99}), "Upgrade"):
        (tmp_path / "run.json").write_text(text)
        with pytest.raises(hbci.InputError, match=message):
            hbci.load(tmp_path)


@pytest.mark.filterwarnings("ignore:The posterior of")
def test_results_of_format_1_still_open_and_compare():
    folder = ROOT / "tests" / "saved" / "format-1"
    fit, posterior = hbci.load(folder / "fit"), hbci.load(folder / "posterior")
    own = fit.trials[fit.trials.participant == 1]
    nll = -fit.model.likelihood(own).pointwise(fit.values(1)).sum()
    assert nll == pytest.approx(fit.summary.nll[0], abs=0.05)
    row = hbci.compare([fit, posterior], cores=1).iloc[0]
    assert row.nll < -row.elpd_loo < row.nll + 3 * row.n_params * len(fit.summary)

"""Each format gives the same trials, and a file past a limit is refused before it is parsed."""

import contextlib
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

import hbci
from hbci.trials import files
from hbci.trials.selection import data_hash

TABLE = pd.DataFrame({
    "participant": ["007", "007", "Zoë", "Zoë"],
    "task": ["UV", "UA", "BC", "BA"],
    "reliability": ["high", None, "low", "low"],
    "s_V": [-2.5, None, 3.5, 0],
    "s_A": [None, 5, -10, 0],
    "response": ["-1.25", "7.5", "different", "0.5"],
})  # fmt: skip
CLEAN = data_hash(hbci.read_trials(TABLE))
JOINT = (
    "participant,s_vis,s_aud,response_vis,response_aud\n1,0,,0.5,\n1,-6.5,6.5,-5,4.25\n2,,0,,0\n"
)


def write(table, path):
    writers = {
        ".csv": lambda: table.to_csv(path, index=False),
        ".tsv": lambda: table.to_csv(path, index=False, sep="\t"),
        ".xlsx": lambda: table.to_excel(path, index=False, startrow=2),
        ".parquet": lambda: table.to_parquet(path),
    }
    writers[path.suffix]()
    return path


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_every_format_gives_the_same_trials_as_a_file_or_a_folder(tmp_path, suffix):
    assert data_hash(hbci.read_trials(write(TABLE, tmp_path / f"all{suffix}"))) == CLEAN
    (folder := tmp_path / "people").mkdir()
    for who, own in TABLE.groupby("participant"):
        write(own.drop(columns="participant"), folder / f"{who}{suffix}")
    (folder / ".DS_Store").write_bytes(b"\0")
    assert data_hash(hbci.read_trials(folder)) == CLEAN


def test_a_folder_names_the_file_at_fault_and_those_left_out(tmp_path):
    write(TABLE, tmp_path / "a.csv")
    (tmp_path / "notes.pdf").touch()
    with pytest.warns(UserWarning, match=r"notes\.pdf"):
        assert hbci.read_trials(tmp_path).index[0] == "2 of a.csv"
    (tmp_path / "notes.pdf").unlink()
    write(TABLE.assign(s_A="near"), tmp_path / "b.csv")
    with pytest.raises(hbci.InputError, match=r"b\.csv: Row 2, column 's_A'"):
        hbci.read_trials(tmp_path)


def test_a_second_sheet_is_not_dropped(tmp_path):
    with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
        for name in "one", "two":
            TABLE.to_excel(book, sheet_name=name, index=False)
    with pytest.raises(hbci.InputError, match="has one, two"):
        hbci.read_trials(tmp_path / "two.xlsx")


@pytest.mark.parametrize(
    "text", ["0,NaN,0.5,NaN\n-6,6,-5,4\n6,0,5,1\n", "0;NaN;0,5;NaN\n-6;6;-5;4\n6;0;5;1"]
)
def test_zero_in_a_toolbox_file_is_a_location_unless_it_is_counted(tmp_path, text):
    (tmp_path / "p1.csv").write_text(text)
    trials = hbci.read_trials(tmp_path / "p1.csv")
    assert trials.s_vis.tolist() == [0, -6, 6] and trials.response_vis[1] == 0.5
    assert set(trials.participant) == {"p1"}
    (tmp_path / "p2.csv").write_text("0,2,0,2\n0,1,0,1\n0,0,0,0\n")
    assert "sigma0_vis" not in hbci.Model("numerosity").parameter_names(tmp_path / "p2.csv")


def test_a_toolbox_file_may_have_a_title_and_trailing_separators(tmp_path):
    (tmp_path / "a.csv").write_text("Pilot, March\nNaN,6,NaN,5,\n-6,6,-5,4,\n6,-6,5,1,\n")
    assert hbci.read_trials(tmp_path / "a.csv").response_aud.tolist() == [5, 4, 1]


def test_codes_cannot_be_changed_once_a_table_is_read():
    trials = hbci.read_trials(TABLE, codes={"same": "1"})
    assert len(hbci.read_trials(trials, codes={"same": 1.0})) == 4
    with pytest.raises(hbci.InputError, match="were read with same = 1"):
        hbci.read_trials(trials, codes={"same": 2})


def test_the_order_of_columns_changes_nothing():
    table = pd.read_csv(io.StringIO(JOINT))
    pd.testing.assert_frame_equal(hbci.read_trials(table.iloc[:, ::-1]), hbci.read_trials(table))


def test_a_single_auditory_level_may_be_written_once():
    assert data_hash(hbci.read_trials(TABLE.assign(reliability_A=[None, "x", None, None]))) == CLEAN


def test_other_files_without_a_header_are_not_taken_for_the_toolbox_s(tmp_path):
    (tmp_path / "a.csv").write_text("1,-15,3.2,2.9\n2,5,-7.1,-6\n3,10,0.4,1\n")
    with pytest.raises(hbci.InputError, match="no header"):
        hbci.read_trials(tmp_path / "a.csv")


def test_a_lab_s_columns_and_codes_are_mapped_by_an_option_or_the_model(tmp_path):
    own = TABLE.rename(columns={"participant": "Subj", "s_V": "light", "response": "key"})
    own = own.replace({"different": "2", "high": "1", "low": "3", "BC": "4"})
    path = write(own, tmp_path / "own.csv")
    columns = {"participant": "subj", "s_V": "light", "response": "key"}
    codes = {"same": 1, "different": 2, "high": 1, "low": 3, "BC": 4}
    assert data_hash(hbci.read_trials(path, columns=columns, codes=codes)) == CLEAN
    model = hbci.Model("Const-SingleGaussian-PM", columns=columns, codes=codes)
    assert data_hash(model.prepare(model.read(path))[1]) == CLEAN
    with pytest.raises(hbci.InputError, match="Row 4, column 'response' has '2'"):
        hbci.read_trials(path, columns=columns, codes=codes | {"different": 0})


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"columns": {"s_V": "s_A", "s_A": "s_V"}}, "both be renamed"),
        ({"columns": {"reliability_A": "contrst"}}, "no column 'contrst'"),
        ({"columns": {"light": "s_V"}}, "not a standard column"),
        ({"codes": {"same": 1, "different": 1.0}}, "one code"),
        ({"codes": {"same": "different", "different": "same"}}, "standard word"),
        ({"codes": {"smae": 1}}, "smae"),
    ],
)
def test_mappings_that_could_misread_are_refused(keywords, message):
    with pytest.raises(hbci.InputError, match=message):
        hbci.read_trials(TABLE, **keywords)


@pytest.mark.parametrize(
    "text",
    [
        JOINT.upper(),
        "\ufeffTitle\n\n" + JOINT,
        JOINT.replace(",", " ; ").replace(".", ","),
        JOINT + ",,\n",
    ],
)
def test_the_general_form_survives_how_people_save_it(tmp_path, text):
    hashes = []
    for content in JOINT, text:
        (tmp_path / "a.csv").write_text(content, encoding="utf-8")
        hashes.append(data_hash(hbci.read_trials(tmp_path / "a.csv")))
    assert (
        hashes[0]
        == hashes[1]
        != data_hash(hbci.read_trials(pd.read_csv(io.StringIO(JOINT)).fillna(0)))
    )


@given(
    st.integers(JOINT.index("\n") + 1, len(JOINT)),
    st.integers(0, 2),
    st.text('01-.,;"e x', max_size=3),
)
def test_a_damaged_cell_is_read_as_written_or_refused(tmp_path_factory, at, length, text):
    damaged = JOINT[:at] + text + JOINT[at + length :]
    (path := tmp_path_factory.getbasetemp() / "joint.csv").write_text(damaged)
    with contextlib.suppress(hbci.InputError):
        ours = hbci.read_trials(path).iloc[:, 2:6]
        theirs = pd.read_csv(path, skipinitialspace=True, usecols=range(1, 5), index_col=False)
        np.testing.assert_array_equal(ours, theirs.dropna(how="all").astype(float))


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet", ".mat"])
@settings(max_examples=40)
@given(st.floats(0, 1), st.binary(max_size=4), st.booleans())
def test_a_damaged_binary_file_gives_no_traceback(tmp_path_factory, suffix, where, noise, cut):
    path = tmp_path_factory.getbasetemp() / f"damaged{suffix}"
    if suffix == ".mat":
        savemat(
            path, {"data": {"dataV_uni": np.tile([1, np.nan, 2, 3.0], (4, 1))}}, do_compression=True
        )
    else:
        write(TABLE, path)
    content = path.read_bytes()
    at = int(where * len(content))
    path.write_bytes(content[:at] + noise + content[at + len(noise) :] * (not cut))
    with contextlib.suppress(hbci.InputError):
        assert len(hbci.read_trials(path)) == 4


KEYS = [
    "paradigm",
    "noise",
    "prior",
    "strategy",
    "range",
    "modalities",
    "offsets",
    "options",
    "response",
]
KEYS += [
    "tasks.a",
    "fixed.mu",
    "bounds.lapse",
    "codes.same",
    "columns.s_V",
    "pivots",
    "priors.mu.sd",
]
SETTINGS = [
    '"reports"',
    '"oddity"',
    '"Const"',
    '"SingleGaussian"',
    '"MA"',
    '"count"',
    '"same"',
    '""',
]
SETTINGS += [
    "[0, 1]",
    "[1, 0]",
    "[nan, inf]",
    '["a", "b"]',
    '["mu"]',
    "[]",
    "1",
    "nan",
    "{}",
    "true",
]


@given(
    st.sampled_from([{"noise": '"Exp"', "prior": '"Semiparametric"'}, {"paradigm": '"reports"'}]),
    st.dictionaries(st.sampled_from(KEYS), st.sampled_from(SETTINGS), max_size=3),
)
def test_a_model_file_is_used_whole_or_refused(tmp_path_factory, base, changes):
    path = tmp_path_factory.getbasetemp() / "model.toml"
    path.write_text("".join(f"{key} = {value}\n" for key, value in (base | changes).items()))
    with contextlib.suppress(hbci.InputError):
        model = hbci.Model(path).for_trials(pd.read_csv(io.StringIO(JOINT)))
        assert hbci.Model(**model.to_dict()).to_dict() == model.to_dict()


def test_files_past_a_limit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MOST_BYTES", 100_000)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", " " * 10**6)
    savemat(tmp_path / "a.mat", {"data": np.zeros(10**5)}, do_compression=True)
    for name in "a.xlsx", "a.mat":
        assert (tmp_path / name).stat().st_size < 10_000
        with pytest.raises(hbci.InputError, match="more than the limit"):
            hbci.read_trials(tmp_path / name)
    for limit, message in ("MOST_CELLS", "cells; the limit"), ("MOST_ROWS", "rows; the limit"):
        monkeypatch.setattr(files, limit, 3)
        for suffix in ".csv", ".xlsx", ".parquet":
            with pytest.raises(
                hbci.InputError, match=message if suffix != ".xlsx" else "the limit"
            ):
                hbci.read_trials(write(TABLE, tmp_path / f"b{suffix}"))

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hbci
from hbci.trials.selection import data_hash, select_trials

CLEAN = """participant,task,reliability,s_V,s_A,response
1,UV,high,-2.5,,-1.25
1,UA,,,5,7.5
2,BC,low,3.5,-10,different
2,BA,low,0,0,0.5
"""


def read(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "trials.csv"
    path.write_bytes(text.encode(encoding))
    return hbci.read_trials(path)


def test_a_clean_file_is_read_in_order(tmp_path):
    trials = read(tmp_path, CLEAN)
    assert trials.participant.tolist() == [1, 1, 2, 2]
    assert trials.response.tolist() == [-1.25, 7.5, "different", 0.5]
    np.testing.assert_array_equal(trials.s_A, [np.nan, 5, -10, 0])
    pd.testing.assert_frame_equal(hbci.read_trials(trials), trials)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , "),
        CLEAN.upper(),
        CLEAN.replace("\n", "\n\n") + ",,,,,\n",
        "My experiment, March\n\n" + CLEAN,
        CLEAN.replace("-", "\N{MINUS SIGN}"),
        CLEAN.replace(",,-1.25", ",NaN,-1.25").replace("UA,,,", "UA,NA,NA,"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n1,", "\n1.0,").replace("\n2,", "\n2.00,"),
    ],
)
def test_files_as_people_save_them_match_the_clean_one(tmp_path, text):
    assert data_hash(read(tmp_path, text)) == data_hash(read(tmp_path, CLEAN))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("7.5", "left", "Row 3, column 'response' has 'left'"),
        ("-2.5", "2.5.1", "Row 2, column 's_V'"),
        ("-2.5", "inf", "Row 2, column 's_V'"),
        ("-2.5", "", "Row 2, column 's_V' is empty"),
        ("UA,,,", "UA,,3,", "Row 3, column 's_V'"),
        ("different", "2", "Row 4, column 'response'.*'same' or 'different'"),
        ("2,BA", "2,XX", "Row 5, column 'task'"),
        ("2,BA", ",BA", "Row 5, column 'participant'"),
        ("2,BC,low,3.5,-10,different\n2", "a,BC,low,3.5,-10,same\nA", "Row 5.*letter case"),
        ("BA,low", "BA,", "Row 5, column 'reliability'"),
        ("7.5", "7,5", "Row 3 has 7 cells"),
        (",response", ",answer", "no column 'response'"),
        ("s_A", "s_V", "Two columns"),
    ],
)
def test_bad_cells_are_named(tmp_path, old, new, message):
    with pytest.raises(hbci.InputError, match=message):
        read(tmp_path, CLEAN.replace(old, new))


def test_ids_that_look_like_numbers_stay_apart(tmp_path):
    text = CLEAN.replace("1,UV", "007,UV").replace("1,UA", "7,UA").replace("2,BC", "Zoë,BC")
    assert read(tmp_path, text).participant.tolist() == ["007", "7", "Zoë", "2"]


def test_missed_responses_are_counted(tmp_path):
    with pytest.warns(UserWarning, match="1 of participant 1"):
        answered = select_trials(read(tmp_path, CLEAN.replace("7.5", "")))
    assert len(answered) == 3


def test_tasks_are_selected_and_checked(tmp_path):
    trials = read(tmp_path, CLEAN)
    assert select_trials(trials, "uv, UA").task.tolist() == ["UV", "UA"]
    with pytest.raises(hbci.InputError, match="no BV trials"):
        select_trials(trials, ["BV"])


@pytest.mark.parametrize(("old", "new"), [("7.5", "75"), ("-2.5", "-46")])
def test_the_range_belongs_to_the_model(tmp_path, old, new):
    trials = read(tmp_path, CLEAN.replace(old, new))
    with pytest.raises(hbci.InputError, match=r"Row \d, column .* outside the model's range"):
        hbci.Model("Const-SingleGaussian-PM").likelihood(trials)


@given(st.integers(0, len(CLEAN)), st.integers(0, 3), st.text(max_size=4))
def test_a_damaged_file_is_read_whole_or_refused(tmp_path_factory, at, length, text):
    damaged = CLEAN[:at] + text + CLEAN[at + length :]
    try:
        trials = read(tmp_path_factory.getbasetemp(), damaged)
    except hbci.InputError:
        return
    assert len(trials) == 4


@pytest.mark.parametrize("slip", ["low.", "\N{FULLWIDTH LATIN SMALL LETTER L}ow"])
def test_a_mistyped_reliability_does_not_become_a_level(slip):
    trials = {"participant": 1, "task": "UV", "s_V": 0, "response": 0}
    with pytest.raises(hbci.InputError, match="Row 1, column 'reliability'"):
        hbci.read_trials(pd.DataFrame(trials | {"reliability": ["low", slip, "high"]}))

"""Which Python `run.py` makes its environment with."""

import runpy
import shutil
import sys
from pathlib import Path

import pytest

OWN = f"{sys.version_info.major}.{sys.version_info.minor}"


def interpreter(folder, wanted):
    (folder / ".python-version").write_text(f"{wanted}\n")
    script = shutil.copy(Path(__file__).parents[1] / "run.py", folder)
    return runpy.run_path(script)["interpreter"]()


def test_the_running_python_serves_if_it_is_the_one_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert interpreter(tmp_path, OWN) == sys.executable


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no versioned commands")
def test_another_python_hands_over_to_the_one_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "python3.99").touch(0o755)
    assert interpreter(tmp_path, "3.99") == str(tmp_path / "python3.99")


def test_a_missing_python_is_named(tmp_path):
    with pytest.raises(SystemExit, match=f"needs Python 3.99, and this is {OWN}"):
        interpreter(tmp_path, "3.99")

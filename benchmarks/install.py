"""The demo as a new user runs it: a fresh, read-only install, an empty folder and no cache.

Run `install.py` with `wheel` or `git`. Both install the last commit.
"""

import os
import stat
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

URL = f"git+{Path(__file__).resolve().parents[1].as_uri()}"


def main(source, place):
    venv.create(place / "env", with_pip=True)
    pip, wanted = [place / "env/bin/python", "-m", "pip", "--quiet"], URL
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", place, URL], check=True)
        wanted = next(place.glob("*.whl"))
    subprocess.run([*pip, "install", wanted], check=True)
    for path in (place / "env").rglob("*"):
        if not path.is_symlink():
            path.chmod(path.stat().st_mode & ~(stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH))
    print("The install can be written:", os.access(place / "env/lib", os.W_OK))
    for name in "home", "empty":
        (place / name).mkdir()
    environment, start = {"PATH": os.defpath, "HOME": str(place / "home")}, time.time()
    command = [place / "env/bin/hbci", "demo"]
    done = subprocess.run(
        command, cwd=place / "empty", env=environment, capture_output=True, text=True
    )
    done.check_returncode()
    print(f"{source}: {time.time() - start:.0f} s, converged: {'Converged:' in done.stdout}")
    print(*(line for line in done.stdout.splitlines() if "R-hat" in line), sep="\n")
    print(f"The report has {(place / 'empty/hbci-demo/report.html').stat().st_size:,} bytes")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], Path(folder))

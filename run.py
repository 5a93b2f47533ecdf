"""Run a command in this checkout's own environment, making that first if need be.

python3 run.py hbci demo
python3 run.py pytest
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
SCRIPTS = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")
INSTALLED = ROOT / ".venv" / "installed.toml"


def main() -> int:
    if sys.version_info < (3, 12):  # noqa: UP036
        sys.exit(f"hbci needs Python 3.12 or later, and this is {sys.version.split()[0]}.")
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    project = (ROOT / "pyproject.toml").read_bytes()
    if not INSTALLED.exists() or INSTALLED.read_bytes() != project:
        venv.create(ROOT / ".venv", with_pip=True)
        pip = [str(SCRIPTS / "python"), "-m", "pip", "install", "--quiet", "--no-compile"]
        subprocess.run([*pip, "--editable", f"{ROOT}[dev]"], check=True)
        INSTALLED.write_bytes(project)
    return subprocess.call([str(SCRIPTS / sys.argv[1]), *sys.argv[2:]])


if __name__ == "__main__":
    sys.exit(main())

"""Run a command in this checkout's own environment, making that first if need be.

python3 run.py hbci demo
python3 run.py pytest
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
SCRIPTS = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")
INSTALLED = ROOT / ".venv" / "installed.toml"


def interpreter() -> str:
    """The Python that `.python-version` names. Under a later one, some libraries have no build."""
    wanted = (ROOT / ".python-version").read_text().strip()
    own = f"{sys.version_info.major}.{sys.version_info.minor}"
    found = sys.executable if own == wanted else shutil.which(f"python{wanted}")
    if found is None:
        sys.exit(f"hbci needs Python {wanted}, and this is {own}. Install it and run this with it.")
    return found


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    project = (ROOT / "pyproject.toml").read_bytes()
    if not INSTALLED.exists() or INSTALLED.read_bytes() != project:
        # Cleared, because an environment keeps the interpreter that first made it.
        subprocess.run([interpreter(), "-m", "venv", "--clear", ROOT / ".venv"], check=True)
        pip = [str(SCRIPTS / "python"), "-m", "pip", "install", "--quiet"]
        subprocess.run([*pip, "--editable", f"{ROOT}[dev]"], check=True)
        INSTALLED.write_bytes(project)
    return subprocess.call([str(SCRIPTS / sys.argv[1]), *sys.argv[2:]])


if __name__ == "__main__":
    sys.exit(main())

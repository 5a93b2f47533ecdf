"""Input past each stated limit, given to the command line under a 2 GB cap on its memory."""

import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
from real_data import ROOT

HEADER, ROW = "participant,task,s_V,response\n", "1,UV,2,3\n"


def cases(folder):
    (folder / "rows.csv").write_text(HEADER + ROW * 15_000_000)
    (folder / "cells.csv").write_text(HEADER + ("1," * 999 + "\n") * 50_000)
    with (folder / "bytes.csv").open("wb") as file:
        file.truncate(10**10)
    pd.DataFrame({"participant": np.ones(3 * 10**7, np.int8)}).to_parquet(folder / "rows.parquet")
    with zipfile.ZipFile(folder / "bytes.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("sheet.xml", b" " * 3 * 10**8)
    for path in sorted(folder.iterdir()):
        yield path.name, ["check", path]
    tiny = "[fixed]\nsigma0_V = 0.0001\nsigma0_A = 0.0001\n"
    (model := folder / "grid.toml").write_text(
        f'noise="Const"\nprior="SingleGaussian"\nstrategy="PM"\n{tiny}'
    )
    yield (
        "grid",
        ["fit", ROOT / "data/demo.csv", "--model", model, "--cores", "1", "--out", folder / "o"],
    )


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        for label, arguments in cases(Path(name)):
            start, command = time.time(), [sys.executable, "-m", "hbci", *arguments]
            done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap)
            print(f"{label}: {time.time() - start:.1f} s. {done.stderr.splitlines()[-1]}")

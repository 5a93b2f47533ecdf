"""Machine code is reused for new data, and never after its source has changed."""

import os
import subprocess
import sys

from studies import simulated

import hbci
from hbci.kernels.engine import log_likelihood
from hbci.likelihood.compiled import compiled_tables

ENTRY = """
from hbci.kernels.compilation import entry_point
from helper import number

@entry_point
def answer():
    return number()

print(answer(), sum(answer.stats.cache_hits.values()))
"""
HELPER = "from hbci.kernels.compilation import kernel\n\n@kernel\ndef number():\n    return {}\n"


def test_editing_a_called_kernel_never_serves_the_old_one(tmp_path):
    (tmp_path / "entry.py").write_text(ENTRY)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}

    def answer_and_hits(number):
        (tmp_path / "helper.py").write_text(HELPER.format(number))
        command = [sys.executable, tmp_path / "entry.py"]
        return subprocess.check_output(command, env=environment, text=True).strip()

    assert [answer_and_hits(number) for number in (1, 1, 2)] == ["1 0", "1 1", "2 0"]


def test_new_data_compile_nothing():
    model = hbci.Model("Exp-GaussianLaplace-PM")

    def compilations(count, tasks):
        trials, values = simulated(model, count, tasks, seed=count)
        model.likelihood(trials).value_and_grad(values)
        return compiled_tables.cache_info().misses, len(log_likelihood.signatures)

    assert (
        compilations(60, ["UV", "BA"]) == compilations(35, ["UA", "BC"]) == compilations(1, ["BV"])
    )

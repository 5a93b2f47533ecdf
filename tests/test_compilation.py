"""Machine code is reused for new data, and never after its source has changed."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest
from studies import simulated

import hbci
from hbci.kernels.engine import log_likelihood
from hbci.likelihood.compiled import compiled_tables
from hbci.likelihood.linking import by_symbol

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


def test_a_graph_calls_a_kernel_without_holding_a_copy_of_it():
    @numba.njit
    def sines(angles):
        if len(angles) == 0:
            raise ValueError("No angles")
        return np.sin(angles), len(angles)

    stand_in, angles = by_symbol(sines, [1], ["float64"]), np.arange(3.0)
    graph = numba.njit(lambda values: stand_in(values))
    result, count = graph(angles)
    assert result == pytest.approx(np.sin(angles)) and count == 3
    with pytest.raises(ValueError, match="No angles"):
        graph(angles[:0])
    own, calling = (f.inspect_llvm(f.signatures[0]) for f in (sines, graph))
    assert "@llvm.sin" in own and "@llvm.sin" not in calling

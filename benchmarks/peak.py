"""The kernel's arithmetic against this machine's peak for each kind of it, on one core.

The counts come from a second build, in which each operation on vectors raises a counter.
"""

import json
import os
import subprocess
import sys
import tempfile

import numba
import numpy as np
import pandas as pd
from llvmlite import ir
from real_data import published_case
from timing import seconds

import hbci
from hbci.kernels import lanes
from hbci.kernels.lanes import WIDTH, broadcast, load, store, total

NAME, SIZE, ROUNDS = "Exp-GaussianLaplace-PM", 1024, 2000
# Each kind is known by one instruction. Only exp and log shift left, and only log shifts right.
COUNTED = "fmul", "shl", "lshr"
COUNTS = np.zeros(len(COUNTED), np.int64)


def count_in_new_code():
    def counting(emit, address):
        def method(builder, left, *rest, **keywords):
            if isinstance(left.type, ir.VectorType):
                word = ir.IntType(64)
                pointer = builder.inttoptr(word(address), word.as_pointer())
                builder.atomic_rmw("add", pointer, word(left.type.count), "monotonic")
            return emit(builder, left, *rest, **keywords)

        return method

    for n, name in enumerate(COUNTED):
        setattr(ir.IRBuilder, name, counting(getattr(ir.IRBuilder, name), COUNTS[n:].ctypes.data))


@numba.njit
def multiply_adds(x):
    a, b, c = broadcast(x[0]), broadcast(x[1]), broadcast(x[2])
    d, e, f = broadcast(x[3]), broadcast(x[4]), broadcast(x[5])
    for _ in range(ROUNDS * SIZE // WIDTH // 6):
        a, b, c, d, e, f = a * a + a, b * b + b, c * c + c, d * d + d, e * e + e, f * f + f
    return total(a + b + c + d + e + f)


def applying(function):
    @numba.njit
    def loop(x, out):
        for _ in range(ROUNDS):
            for at in range(0, SIZE, WIDTH):
                store(out, at, function(load(x, at)))

    return lambda: loop(np.linspace(0.1, 9, SIZE), np.empty(SIZE))


LOOPS = {
    "multiply-adds": lambda: multiply_adds(np.zeros(6)),
    "exponentials": applying(lanes.bounded_exp),
    "logarithms": applying(lanes.log),
}


def evaluation():
    trials, values = published_case(NAME, 1)
    likelihood = hbci.Model(NAME).likelihood(trials)
    return lambda: likelihood.value_and_grad(values)


def counts():
    """The multiplications within exp and log belong to those."""
    count_in_new_code()

    def tally(call):
        COUNTS[:] = 0
        call()
        return COUNTS.copy()

    signatures = np.array([tally(loop) / (ROUNDS * SIZE) for loop in LOOPS.values()]).round()
    return np.linalg.solve(signatures.T, tally(evaluation())).tolist()


def main():
    taken = seconds(evaluation(), repeats=50)
    peaks = np.array([ROUNDS * SIZE / seconds(loop, repeats=50) for loop in LOOPS.values()])
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        output = subprocess.check_output([sys.executable, __file__, "count"], env=environment)
    found = np.array(json.loads(output))
    table = {"millions": found / 1e6, "peak, a ns": peaks / 1e9, "ms at peak": 1e3 * found / peaks}
    print(pd.DataFrame(table, list(LOOPS)).round(2))
    print(f"{1e3 * taken:.2f} ms, of which {(found / peaks).sum() / taken:.0%} is the limit")


if __name__ == "__main__":
    print(json.dumps(counts())) if sys.argv[1:] == ["count"] else main()

"""Products and transposes of matrices whose sides are multiples of eight."""

import numpy as np
from llvmlite.binding import get_host_cpu_features

from hbci.kernels.compilation import inlined, kernel
from hbci.kernels.lanes import WIDTH, Floats, Lanes, broadcast, empty, load, store

# Rows of a product summed at once: enough to keep the multipliers busy and still fit in registers.
_TILE = 8 if get_host_cpu_features().get("avx512f") else 4


@inlined
def _accumulate(sums: Lanes, flat: Floats, at: int, stride: int, vector: Lanes) -> Lanes:
    # Unsigned indices spare numba's check for counting from the end.
    return (
        sums[0] + flat[np.uint64(at)] * vector,
        sums[1] + flat[np.uint64(at + stride)] * vector,
        sums[2] + flat[np.uint64(at + 2 * stride)] * vector,
        sums[3] + flat[np.uint64(at + 3 * stride)] * vector,
    )


@kernel
def product(left: Floats, transpose: bool, right: Floats) -> Floats:
    """left @ right, or left.T @ right. `left` may have any shape of the right size.

    BLAS is no faster at these sizes, and its threads slow parallel chains several times over.
    """
    inner, columns = right.shape
    rows = left.size // max(inner, 1)
    row_stride, inner_stride = (1, rows) if transpose else (inner, 1)
    flat = left.ravel()
    out = empty(rows * columns).reshape(rows, columns)
    for i in range(0, rows, _TILE):
        for j in range(0, columns, WIDTH):
            upper = lower = (broadcast(0.0), broadcast(0.0), broadcast(0.0), broadcast(0.0))
            for k in range(inner):
                vector = load(right, k * columns + j)
                at = i * row_stride + k * inner_stride
                upper = _accumulate(upper, flat, at, row_stride, vector)
                if _TILE > 4:
                    lower = _accumulate(lower, flat, at + 4 * row_stride, row_stride, vector)
            for n in range(_TILE):
                store(out, (i + n) * columns + j, (upper + lower)[n])
    return out


@kernel
def transposed(matrix: Floats) -> Floats:
    rows, columns = matrix.shape
    out = empty(rows * columns).reshape(columns, rows)
    for j in range(columns):
        for i in range(rows):
            out[j, i] = matrix[i, j]
    return out

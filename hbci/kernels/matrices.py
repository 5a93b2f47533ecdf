"""Products and transposes of matrices whose sides are multiples of eight."""

import numpy as np
from llvmlite.binding import get_host_cpu_features

from hbci.kernels.compilation import inlined, kernel
from hbci.kernels.lanes import (
    WIDTH,
    Floats,
    Integers,
    Lanes,
    broadcast,
    empty,
    first_halves,
    largest,
    last_halves,
    load,
    maximum,
    permutation,
    store,
)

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
def product(
    left: Floats, transpose: bool, right: Floats, bands: Integers, out: Floats, adds: bool
) -> None:
    """Store or add `left @ right`, or `left.T @ right`. Only `right` needs its true shape.

    Block (m, n) of eight by eight is summed over the inner blocks in `range(*bands[m, n])` alone.
    BLAS could not do that, and its threads slow parallel chains several times over. Give the two
    flags as literals, so that each case gets its own inner loop.
    """
    inner, columns = right.shape
    rows = len(bands) * WIDTH
    row_stride, inner_stride = (1, rows) if transpose else (inner, 1)
    for i in range(0, rows, _TILE):
        for j in range(0, columns, WIDTH):
            upper = lower = (broadcast(0.0), broadcast(0.0), broadcast(0.0), broadcast(0.0))
            m, n = np.uint64(i // WIDTH), np.uint64(j // WIDTH)
            for k in range(bands[m, n, 0] * WIDTH, bands[m, n, 1] * WIDTH):
                vector = load(right, k * columns + j)
                at = i * row_stride + k * inner_stride
                upper = _accumulate(upper, left, at, row_stride, vector)
                if _TILE > 4:
                    lower = _accumulate(lower, left, at + 4 * row_stride, row_stride, vector)
            for k in range(_TILE):
                at, sums = (i + k) * columns + j, (upper + lower)[k]
                store(out, at, sums + load(out, at) if adds else sums)


@kernel
def block_peaks(matrix: Floats) -> Floats:
    """The largest element of each block of eight by eight."""
    rows, columns = matrix.shape
    peaks = np.empty((rows // WIDTH, columns // WIDTH))
    for m in range(rows // WIDTH):
        for n in range(columns // WIDTH):
            at = (m * columns + n) * WIDTH
            peak = load(matrix, at)
            for k in range(1, WIDTH):
                peak = maximum(peak, load(matrix, at + k * columns))
            peaks[m, n] = largest(peak)
    return peaks


_evens, _odds = permutation([0, 8, 2, 10, 4, 12, 6, 14]), permutation([1, 9, 3, 11, 5, 13, 7, 15])
_firsts, _lasts = permutation([0, 1, 8, 9, 4, 5, 12, 13]), permutation([2, 3, 10, 11, 6, 7, 14, 15])


@inlined
def _turned(matrix: Floats, at: int, stride: int) -> Lanes:
    """Four rows as four vectors, of which the nth has columns n and n + 4."""
    a, b = load(matrix, at), load(matrix, at + stride)
    c, d = load(matrix, at + 2 * stride), load(matrix, at + 3 * stride)
    even, odd = (_evens(a, b), _evens(c, d)), (_odds(a, b), _odds(c, d))
    return _firsts(*even), _firsts(*odd), _lasts(*even), _lasts(*odd)


@kernel
def transposed(matrix: Floats) -> Floats:
    rows, columns = matrix.shape
    out = empty(rows * columns).reshape(columns, rows)
    for i in range(0, rows, WIDTH):
        for j in range(0, columns, WIDTH):
            upper = _turned(matrix, i * columns + j, columns)
            lower = _turned(matrix, (i + 4) * columns + j, columns)
            for n in range(4):
                store(out, (j + n) * rows + i, first_halves(upper[n], lower[n]))
                store(out, (j + n + 4) * rows + i, last_halves(upper[n], lower[n]))
    return out

"""Vectors as tiles of two rows by four columns, which follow a slanting ridge closer than rows do.

Eight tiles make a block of eight by eight cells. Tile `t` of a block starts at row `t & 6` and
column `4 * (t & 1)`, and blocks follow each other row by row.
"""

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from hbci.kernels.compilation import inlined, kernel
from hbci.kernels.lanes import (
    LANES,
    WIDTH,
    Floats,
    Lanes,
    accumulate,
    address,
    empty,
    first_halves,
    intrinsic,
    last_halves,
    load,
    maximum,
    permutation,
    shuffle,
    store,
)

type Indices = NDArray[np.int32]


def _spreader(order: list[int]) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = address(context, builder, signature, values, max(order) + 1)
        return shuffle(builder, builder.load(pointer, align=8), order)

    return intrinsic(lambda _, array, index: (LANES(array, types.intp), generate))


def _summer(*folds: tuple[list[int], list[int]]) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        sums = values[2]
        for first, second in folds:
            sums = builder.fadd(shuffle(builder, sums, first), shuffle(builder, sums, second))
        accumulate(builder, address(context, builder, signature, values, sums.type.count), sums)

    return intrinsic(lambda _, array, index, tile: (types.void(array, types.intp, tile), generate))


# A tile from one value for each of its rows or columns, and the adjoints of those two steps.
load_rows, load_columns = _spreader([0] * 4 + [1] * 4), _spreader([0, 1, 2, 3] * 2)
add_to_rows = _summer(([0, 4, 2, 6], [1, 5, 3, 7]), ([0, 1], [2, 3]))
add_to_columns = _summer(([0, 1, 2, 3], [4, 5, 6, 7]))

_swap_rows = permutation([1, 0, 3, 2, 5, 4, 7, 6])
_even_columns, _odd_columns = permutation([0, 4, 2, 6] * 2), permutation([1, 5, 3, 7] * 2)
_swap_pairs = permutation([2, 3, 0, 1] * 2)


@inlined
def tile_peaks(down: Lanes, across: Lanes) -> Lanes:
    """For each tile of a block, the largest sum of its rows' and its columns' values."""
    pairs = maximum(_even_columns(across, across), _odd_columns(across, across))
    return maximum(down, _swap_rows(down, down)) + maximum(pairs, _swap_pairs(pairs, pairs))


@kernel
def retiled(tables: Floats, columns: int, back: bool) -> Floats:
    """From (table, field, cell) to (table, tile, field, lane), or `back`. The shape stays."""
    count, fields, cells = tables.shape
    out = empty(tables.size)
    for table in range(count):
        start = table * fields * cells
        for i in range(0, cells // columns, 2):
            for j in range(0, columns, WIDTH):
                row = start + i * columns + j
                tile = start + fields * ((i & -WIDTH) * columns + (j + (i & 6)) * WIDTH)
                for field in range(fields):
                    rows = row + field * cells, row + field * cells + columns
                    tiles = tile + field * WIDTH, tile + (field + fields) * WIDTH
                    source, target = (tiles, rows) if back else (rows, tiles)
                    one, other = load(tables, source[0]), load(tables, source[1])
                    store(out, target[0], first_halves(one, other))
                    store(out, target[1], last_halves(one, other))
    return out.reshape(tables.shape)


@kernel
def tile_corners(tables: int, rows: int, columns: int) -> Indices:
    """Each tile's first row and column within its table, for `corner` to read."""
    corners, n = np.empty(2 * tables * rows * columns // WIDTH, np.int32), np.uint64(0)
    for _ in range(tables):
        for i in range(0, rows, WIDTH):
            for j in range(0, columns, WIDTH):
                for tile in range(WIDTH):
                    corners[n], corners[n + np.uint64(1)] = i + (tile & 6), j + 4 * (tile & 1)
                    n += np.uint64(2)
    return corners


@inlined
def corner(corners: Indices, tile: int) -> tuple[int, int]:
    """The array is flat and the index unsigned, so that this takes two loads and nothing else."""
    return corners[2 * np.uint32(tile)], corners[2 * np.uint32(tile) + 1]

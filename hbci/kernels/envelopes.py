"""Bounds over vectors of blobs, by which a trial finds the few that its response can come from."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from hbci.kernels.blobs import LEAD, MEAN, PRECISION
from hbci.kernels.compilation import FALSE, inlined, kernel
from hbci.kernels.lanes import (
    WIDTH,
    Floats,
    Integers,
    Lanes,
    intrinsic,
    lanes_above,
    largest,
    load,
    maximum,
    minimum,
    padded,
    shuffle,
    smallest,
    zeros,
)
from hbci.kernels.measurements import Windows
from hbci.kernels.tiles import Indices, retiled, tile_corners

# Rows of a table of envelopes: the largest lead, the range of means, the least half-precision.
_LEAD, _LOW, _HIGH, _SHARPNESS = range(4)
_SET_BITS = [sorted(range(WIDTH), key=lambda n: not bits >> n & 1) for bits in range(2**WIDTH)]


class Lines(NamedTuple):
    """Blobs along the reported sense's nodes, one line for each stimulus of the other sense."""

    blobs: Floats
    d_blobs: Floats
    envelopes: Floats
    windows: Windows


class Sheets(NamedTuple):
    """Tables of blobs over pairs of nodes, as `retiled` orders them."""

    blobs: Floats
    d_blobs: Floats
    tile_envelopes: Floats
    block_envelopes: Floats
    corners: Indices
    columns: int


@kernel
def _enveloped(
    source: Floats, count: int, step: int, starts: tuple[int, int, int, int], scale: float
) -> Floats:
    """Envelopes of `count` vectors, `step` apart from each field's start, then a vector of room."""
    size = padded(count) + WIDTH
    envelopes = zeros(4 * size).reshape(4, size)
    for vector in range(count):
        n, at = np.uint64(vector), vector * step
        envelopes[_LEAD, n] = largest(load(source, at + starts[_LEAD]))
        envelopes[_LOW, n] = smallest(load(source, at + starts[_LOW]))
        envelopes[_HIGH, n] = largest(load(source, at + starts[_HIGH]))
        envelopes[_SHARPNESS, n] = scale * smallest(load(source, at + starts[_SHARPNESS]))
    return envelopes


@kernel
def _blob_envelopes(blobs: Floats, step: int, field_step: int) -> Floats:
    starts = LEAD * field_step, MEAN * field_step, MEAN * field_step, PRECISION * field_step
    return _enveloped(blobs, blobs.size // (blobs.shape[1] * WIDTH), step, starts, 0.5)


@kernel
def _adjoint(blobs: Floats, wanted: bool) -> Floats:
    tables, fields, cells = blobs.shape
    return zeros(blobs.size * wanted).reshape(tables, fields, cells * wanted)


@kernel
def lines_of(blobs: Floats, windows: Windows, pulled_back: bool) -> Lines:
    envelopes = _blob_envelopes(blobs, WIDTH, blobs.shape[2])
    return Lines(blobs, _adjoint(blobs, pulled_back), envelopes, windows)


@kernel
def sheets_of(blobs: Floats, columns: int, pulled_back: bool) -> Sheets:
    tables, fields, cells = blobs.shape
    tiled = retiled(blobs, columns, FALSE)
    tiles = _blob_envelopes(tiled, fields * WIDTH, WIDTH)
    size, corners = tiles.shape[1], tile_corners(tables, cells // columns, columns)
    blocks = _enveloped(
        tiles, tables * cells // WIDTH**2, WIDTH, (0, size, 2 * size, 3 * size), 1.0
    )
    return Sheets(tiled, _adjoint(blobs, pulled_back), tiles, blocks, corners, columns)


@intrinsic
def _append(_: Any, listed: Any, count: Any, first: Any, lanes: Any) -> Any:
    """Store `first` plus the position of each set bit of `lanes`, and return the new count.

    A lookup takes the place of branches, which the processor could not predict.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, (_, count, first, lanes) = ir.VectorType(ir.IntType(32), WIDTH), values
        table = ir.Constant(ir.ArrayType(vector, len(_SET_BITS)), _SET_BITS)
        constant = context.insert_unique_const(builder.module, "set_bits", table)
        offsets = builder.load(builder.gep(constant, [count.type(0), lanes]), align=4)
        base = builder.insert_element(offsets, builder.trunc(first, vector.element), count.type(0))
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        target = builder.bitcast(builder.gep(data, [count]), vector.as_pointer())
        builder.store(builder.add(shuffle(builder, base, [0] * WIDTH), offsets), target, align=4)
        return builder.add(count, builder.ctpop(lanes))

    return types.int64(listed, types.int64, types.int64, types.int64), generate


@inlined
def reached(
    envelopes: Floats, at: int, most: int, log_weight: Lanes, response: float, cutoff: float
) -> int:
    """`at`, and below it a bit for each of up to eight envelopes from there on.

    The bit is set if the envelope may hold a log term above `cutoff`.
    """
    size = envelopes.shape[1]
    low, high = load(envelopes, at + _LOW * size), load(envelopes, at + _HIGH * size)
    gap = response - minimum(maximum(response, low), high)
    fall = gap * gap * load(envelopes, at + _SHARPNESS * size)
    bits = lanes_above(load(envelopes, at) + log_weight - fall, cutoff)
    return int(at << WIDTH | bits & (1 << min(most, WIDTH)) - 1)


@inlined
def list_reached(found: Integers, tests: int, listed: Indices, count: int) -> int:
    """Append the envelopes in the first `tests` results of `reached`. Returns the new count.

    Appending after each test would make the next one wait for it.
    """
    for n in range(tests):
        count = _append(listed, count, found[n] >> WIDTH, found[n] & 2**WIDTH - 1)
    return count

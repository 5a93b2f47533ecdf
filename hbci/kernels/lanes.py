"""Eight doubles as one numba value, with arithmetic, `exp` and `log`.

numba's own `exp` is scalar, and its automatic vectoriser gains little on the short bands that a
trial touches. LLVM lowers these vectors to whatever the processor has (NEON, AVX2, AVX-512).
Arrays are addressed by flat index, without bounds checks, and must be C-contiguous.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from hbci.kernels.compilation import inlined, kernel

type Lanes = Any
type Floats = NDArray[np.float64]
type Integers = NDArray[np.int64]

# An intrinsic is called without its first argument, which a type checker cannot know.
intrinsic: Any = extending.intrinsic

WIDTH = 8
# The log of an impossible event. Unlike -inf, it can be subtracted from itself.
NEVER = -1e30
# Weights are kept within exp(±LOG_LIMIT), which leaves room to sum and scale them.
LOG_LIMIT = 600.0

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)


class _LanesType(types.Type):
    pass


LANES = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def shuffle(builder: Any, vector: Any, order: list[int], second: Any = None) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return builder.shuffle_vector(vector, vector if second is None else second, mask)


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == LANES:
        return value
    scalar = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(ir.Constant(_VECTOR, None), scalar, ir.IntType(32)(0))
    return shuffle(builder, first, [0] * WIDTH)


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Code generation for `emit(builder, *vectors)`, with scalar arguments broadcast."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, *pair) for pair in pairs))

    return generate


def _define_operator(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda context: lambda a, b: LANES if LANES in (a, b) else None)
    # "contract" allows fused multiply-adds and nothing else; `exp` relies on exact rounding.
    generate = _lowering(lambda ir_, a, b: getattr(ir_, instruction)(a, b, flags=["contract"]))
    for pair in (_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType):
        lower_builtin(operation, *pair)(generate)


for _name, _instruction in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    _define_operator(getattr(operator, _name), _instruction)
    _define_operator(getattr(operator, "i" + _name), _instruction)


def address(context: Any, builder: Any, signature: Any, values: Any, count: int = WIDTH) -> Any:
    """Of `count` elements, given an array and a flat index as the first two arguments."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    vector = ir.VectorType(ir.DoubleType(), count)
    return builder.bitcast(builder.gep(data, [values[1]]), vector.as_pointer())


def accumulate(builder: Any, pointer: Any, vector: Any) -> None:
    old = builder.load(pointer, align=8, typ=vector.type)
    builder.store(builder.fadd(old, vector, flags=["contract"]), pointer, align=8)


def _holds_lanes(array: Any) -> bool:
    return bool(array.dtype == types.float64 and array.layout == "C")


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The eight elements from flat `index` on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(address(context, builder, signature, values), align=8, typ=_VECTOR)

    return (LANES(array, types.intp), generate) if _holds_lanes(array) else None


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Overwrite the eight elements from flat `index` on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = _as_vector(context, builder, values[2], value)
        builder.store(vector, address(context, builder, signature, values), align=8)

    return (types.void(array, types.intp, value), generate) if _holds_lanes(array) else None


@intrinsic
def add_to(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Add to the eight elements from flat `index` on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        accumulate(builder, address(context, builder, signature, values), values[2])

    return (types.void(array, types.intp, LANES), generate) if _holds_lanes(array) else None


@intrinsic
def broadcast(_: Any, x: Any) -> Any:
    return LANES(x), _lowering(lambda builder, x: x)


def permutation(order: list[int]) -> Any:
    """A function that picks these lanes from the sixteen of its two arguments."""
    generate = _lowering(lambda builder, first, second: shuffle(builder, first, order, second))
    return intrinsic(lambda _, first, second: (LANES(first, second), generate))


first_halves = permutation([0, 1, 2, 3, 8, 9, 10, 11])
last_halves = permutation([4, 5, 6, 7, 12, 13, 14, 15])


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    return LANES(a, b), _lowering(_larger)


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    return LANES(a, b), _lowering(_smaller)


@intrinsic
def where_above(_: Any, x: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where `x > limit`, `otherwise` in the rest."""

    def emit(builder: Any, x: Any, limit: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", x, limit), then, otherwise)

    return LANES(x, limit, then, otherwise), _lowering(emit)


@intrinsic
def lanes_above(_: Any, x: Any, limit: Any) -> Any:
    """An integer with one bit set for each lane where `x > limit`."""

    def emit(builder: Any, x: Any, limit: Any) -> Any:
        mask = builder.bitcast(builder.fcmp_ordered(">", x, limit), ir.IntType(WIDTH))
        return builder.zext(mask, ir.IntType(64))

    return types.int64(x, limit), _lowering(emit)


@intrinsic
def sqrt(_: Any, x: Any) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        name = f"llvm.sqrt.v{WIDTH}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [x])

    return LANES(x), _lowering(emit)


def _reduction(combine: Callable[..., Any]) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        while (half := x.type.count // 2) > 0:
            low, high = list(range(half)), list(range(half, 2 * half))
            x = combine(builder, shuffle(builder, x, low), shuffle(builder, x, high))
        return builder.extract_element(x, ir.IntType(32)(0))

    return intrinsic(lambda _, x: (types.float64(x), _lowering(emit)))


total = _reduction(lambda builder, a, b: builder.fadd(a, b))
largest = _reduction(_larger)
smallest = _reduction(_smaller)


def _integers(value: int) -> Any:
    return ir.Constant(_BITS, [value] * WIDTH)


# Adding this to a double rounds it to an integer, which then sits in the lowest bits.
_ROUNDER = 1.5 * 2.0**52
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))


@intrinsic
def _scale_by_power(_: Any, x: Any, rounded: Any) -> Any:
    """x * 2**n, given `n + _ROUNDER`."""

    def emit(builder: Any, x: Any, rounded: Any) -> Any:
        exponent = builder.shl(builder.bitcast(rounded, _BITS), _integers(52))
        return builder.bitcast(builder.add(builder.bitcast(x, _BITS), exponent), _VECTOR)

    return LANES(x, rounded), _lowering(emit)


@intrinsic
def _binary_exponent(_: Any, x: Any) -> Any:
    """floor(log2(x)) + _ROUNDER, for positive x."""

    def emit(builder: Any, x: Any) -> Any:
        biased = builder.lshr(builder.bitcast(x, _BITS), _integers(52))
        return builder.bitcast(builder.add(biased, _integers(_ROUNDER_BITS - 1023)), _VECTOR)

    return LANES(x), _lowering(emit)


def _polynomial(function: Any, low: float, high: float, degree: int) -> tuple[float, ...]:
    """Coefficients of a fit that is exact at both ends, so that its pieces meet without a step."""
    nodes = low + (high - low) / 2 * (1 + np.polynomial.chebyshev.chebpts2(degree + 1))
    return tuple(np.polynomial.polynomial.polyfit(nodes, function(nodes), degree))


_LN2 = math.log(2)
_EXP = _polynomial(np.exp, -_LN2 / 2, _LN2 / 2, 6)
_LOG = _polynomial(lambda q: 2 * np.arctanh(q**0.5) / q**0.5, 1e-12, (3 - 8**0.5) ** 2, 3)


@inlined
def bounded_exp(x: Lanes) -> Lanes:
    """exp(x) to 5e-9, for x within ±700. A lower degree shows in the gradients."""
    rounded = x * (1 / _LN2) + _ROUNDER
    f = x - (rounded - _ROUNDER) * _LN2
    power = _EXP[6] * f + _EXP[5]
    for k in range(4, -1, -1):
        power = power * f + _EXP[k]
    return _scale_by_power(power, rounded)


@inlined
def exp(x: Lanes) -> Lanes:
    """For x up to 700. Zero below -700, to keep clear of slow subnormals."""
    return where_above(x, -700.0, bounded_exp(x), 0.0)


@inlined
def log(x: Lanes) -> Lanes:
    """log(x) to 5e-10, for positive normal x."""
    rounded = _binary_exponent(x * math.sqrt(2))
    mantissa = _scale_by_power(x, 2 * _ROUNDER - rounded)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    q, c = s * s, _LOG
    return (rounded - _ROUNDER) * _LN2 + s * (((c[3] * q + c[2]) * q + c[1]) * q + c[0])


@kernel
def take_logs(array: Floats, start: int, stop: int, power: float) -> None:
    """In place, of each value to this `power`. In a loop of their own, logs are twice as quick."""
    for at in range(start, stop, WIDTH):
        store(array, at, power * log(load(array, at)))


@inlined
def clip(x: Lanes, limit: float) -> Lanes:
    return minimum(maximum(x, -limit), limit)


@inlined
def chances_from(odds: Lanes) -> tuple[Lanes, Lanes]:
    """A probability and its complement, both with full relative precision."""
    complement = 1.0 / (1.0 + odds)
    return odds * complement, complement


@inlined
def logistic(x: Lanes) -> tuple[Lanes, Lanes]:
    return chances_from(bounded_exp(clip(x, LOG_LIMIT)))


@inlined
def padded(count: int) -> int:
    """`count` rounded up to whole vectors."""
    return (count + WIDTH - 1) // WIDTH * WIDTH


@kernel
def empty(count: int) -> Floats:
    """As `np.empty`, but no vector straddles two cache lines, which would slow each access."""
    room = np.empty(count + WIDTH)
    skip = -np.int64(room.ctypes.data // 8) % WIDTH
    return room[skip : skip + count]


@kernel
def zeros(count: int) -> Floats:
    array = empty(count)
    for n in range(count):
        array[n] = 0.0
    return array


@kernel
def zeros_like(array: Floats) -> Floats:
    return zeros(array.size).reshape(array.shape)


@kernel
def copied(array: Floats) -> Floats:
    out = empty(len(array))
    for at in range(0, len(array), WIDTH):
        store(out, at, load(array, at))
    return out

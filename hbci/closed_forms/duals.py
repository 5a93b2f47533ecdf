"""A number and its derivatives as one numba value, so that these kernels need no gradient code.

Element 0 of the vector is the number. Arrays of them are matrices with `SIZE` columns. They must
not go in lists, whose memory is less aligned than LLVM assumes.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from hbci.kernels.compilation import inlined, kernel
from hbci.kernels.lanes import NEVER, Floats, intrinsic

type Dual = Any

SIZE = 12
_VECTOR = ir.VectorType(ir.DoubleType(), SIZE)
_FIRST = ir.IntType(32)(0)
_FUSING = ["contract"]


class _DualType(types.Type):
    pass


_DUAL = _DualType("Dual")


@register_model(_DualType)
class _DualModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _number(builder: Any, x: Any) -> Any:
    return builder.extract_element(x, _FIRST) if x.type == _VECTOR else x


def _dual(builder: Any, x: Any) -> Any:
    zeros = ir.Constant(_VECTOR, None)
    return x if x.type == _VECTOR else builder.insert_element(zeros, x, _FIRST)


def _times(builder: Any, x: Any, factor: Any) -> Any:
    spread = _dual(builder, factor)
    everywhere = ir.Constant(ir.VectorType(ir.IntType(32), SIZE), None)
    return builder.fmul(x, builder.shuffle_vector(spread, spread, everywhere), flags=_FUSING)


def _sum(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(_dual(builder, a), _dual(builder, b), flags=_FUSING)


def _difference(builder: Any, a: Any, b: Any) -> Any:
    return builder.fsub(_dual(builder, a), _dual(builder, b), flags=_FUSING)


def _product(builder: Any, a: Any, b: Any) -> Any:
    if a.type != b.type:
        return _times(builder, a, b) if a.type == _VECTOR else _times(builder, b, a)
    x, y = _number(builder, a), _number(builder, b)
    slopes = _sum(builder, _times(builder, a, y), _times(builder, b, x))
    return builder.insert_element(slopes, builder.fmul(x, y), _FIRST)


def _quotient(builder: Any, a: Any, b: Any) -> Any:
    inverse = builder.fdiv(ir.DoubleType()(1), _number(builder, b))
    ratio = builder.fmul(_number(builder, a), inverse)
    change = _difference(builder, a, _times(builder, b, ratio)) if b.type == _VECTOR else a
    return builder.insert_element(_times(builder, change, inverse), ratio, _FIRST)


def _generating(emit: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = (
            value if kind == _DUAL else context.cast(builder, value, kind, types.float64)
            for value, kind in zip(values, signature.args, strict=True)
        )
        return emit(builder, *arguments)

    return generate


for _name, _emit in ("add", _sum), ("sub", _difference), ("mul", _product), ("truediv", _quotient):
    for _operation in getattr(operator, _name), getattr(operator, "i" + _name):
        type_callable(_operation)(lambda _: lambda a, b: _DUAL if _DUAL in (a, b) else None)
        for _pair in (_DualType, _DualType), (_DualType, types.Number), (types.Number, _DualType):
            lower_builtin(_operation, *_pair)(_generating(_emit))


@intrinsic
def value(_: Any, x: Any) -> Any:
    return types.float64(x), _generating(_number)


@intrinsic
def constant(_: Any, x: Any) -> Any:
    return _DUAL(x), _generating(_dual)


@intrinsic
def with_value(_: Any, slopes: Any, x: Any) -> Any:
    """The number `x`, with the derivatives of `slopes`."""
    return _DUAL(slopes, x), _generating(lambda ir_, a, b: ir_.insert_element(a, b, _FIRST))


def _row(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    start = builder.gep(data, [builder.mul(values[1], values[1].type(SIZE))])
    return builder.bitcast(start, _VECTOR.as_pointer())


@intrinsic
def get(_: Any, array: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_row(context, builder, signature, values), align=8, typ=_VECTOR)

    return _DUAL(array, types.intp), generate


@intrinsic
def put(_: Any, array: Any, row: Any, x: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _row(context, builder, signature, values), align=8)

    return types.void(array, types.intp, _DUAL), generate


@kernel
def variables(values: Floats) -> Floats:
    """Up to `SIZE - 1` numbers, as those that derivatives are taken with respect to."""
    seeded = np.zeros((len(values), SIZE))
    for n in range(len(values)):
        seeded[n, 0], seeded[n, n + 1] = values[n], 1.0
    return seeded


@inlined
def exp(x: Dual) -> Dual:
    y = math.exp(min(value(x), 700.0))
    return with_value(x * y, y)


@inlined
def log(x: Dual) -> Dual:
    if value(x) < 1e-290:
        return constant(NEVER)
    return with_value(x * (1 / value(x)), math.log(value(x)))


@inlined
def sqrt(x: Dual) -> Dual:
    y = math.sqrt(max(value(x), 1e-200))
    return with_value(x * (0.5 / y * (value(x) > 1e-200)), y)


@inlined
def logistic(x: Dual) -> Dual:
    odds = math.exp(max(-600.0, min(value(x), 600.0)))
    rest = 1 / (1 + odds)
    return with_value(x * (odds * rest * rest), odds * rest)


@inlined
def logit(p: Dual) -> Dual:
    """Finite at 0 and 1, where it is far beyond any evidence."""
    if not 0 < value(p) < 1:
        return constant(math.copysign(1e6, value(p) - 0.5))
    return log(p) - log(1 - p)


@inlined
def larger(a: Dual, b: Dual) -> Dual:
    return a if value(a) > value(b) else b


@inlined
def smaller(a: Dual, b: Dual) -> Dual:
    return a if value(a) < value(b) else b


@kernel
def log_sum(a: Dual, b: Dual) -> Dual:
    top = larger(a, b)
    return top + log(1 + exp(smaller(a, b) - top))


@kernel
def with_lapses(log_attentive: Dual, lapse: Dual, guess: Dual) -> Dual:
    """The log-likelihood of a response that has probability `guess` on a lapse."""
    if math.isnan(value(log_attentive)) or (
        value(log_attentive) < -600 and not value(lapse * guess)
    ):
        return log_attentive
    return log((1 - lapse) * exp(log_attentive) + lapse * guess)

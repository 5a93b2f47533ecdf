"""How a compiled PyTensor graph calls a kernel: by a symbol, as a program calls a shared library.

numba would put a copy in the graph, and compile that again for every model and data set.
"""

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
from llvmlite import binding
from numba.core import cgutils
from numba.extending import intrinsic
from pytensor.link.numba.dispatch.basic import numba_njit

from hbci.kernels.compilation import source_digest

_SIGNATURES: dict[str, Any] = {}


def by_symbol(kernel: Any, ranks: Sequence[int], dtypes: Sequence[str]) -> Any:
    """A stand-in for an entry point whose arguments are contiguous, writeable arrays."""
    kinds = tuple(
        numba.types.Array(numba.from_dtype(np.dtype(dtype)), rank, "C")
        for rank, dtype in zip(ranks, dtypes, strict=True)
    )
    kernel.compile(kinds)
    compiled = kernel.overloads[kinds]
    symbol = f"{kernel.__module__}.{kernel.__name__}.{source_digest(kernel)}"
    address = compiled.library.get_pointer_to_function(compiled.fndesc.mangled_name)
    binding.add_symbol(symbol, address)
    _SIGNATURES[symbol] = compiled.signature

    @numba_njit
    def stand_in(*arguments: Any) -> Any:
        return _call(symbol, arguments)

    return stand_in


@intrinsic(prefer_literal=True)
def _call(_: Any, symbol: Any, arguments: Any) -> Any:
    own = _SIGNATURES[symbol.literal_value]

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        convention, unpacked = context.call_conv, cgutils.unpack_tuple(builder, values[1])
        kind = convention.get_function_type(own.return_type, own.args)
        callee = cgutils.get_or_insert_function(builder.module, kind, symbol.literal_value)
        status, out = convention.call_function(builder, callee, own.return_type, own.args, unpacked)
        with builder.if_then(status.is_error):
            convention.return_status_propagate(builder, status)
        return out

    return own.return_type(symbol, numba.types.Tuple(own.args)), lower

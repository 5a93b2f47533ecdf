"""The kernels of `closed_forms` as one PyTensor Op."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_type
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch import basic as numba_backend

from hbci.closed_forms.repeats import without_repeats
from hbci.kernels.compilation import source_digest
from hbci.likelihood.linking import by_symbol
from hbci.observer.families import Tensor

_RANKS, _DTYPES = (2, 1, 2, 1), ("float64", "int64", "float64", "float64")


class ClosedFormLogLikelihood(Op):
    """Each row's log-likelihood, and its derivatives with respect to its group's values."""

    __props__ = ("module", "function")

    def __init__(self, module: str, function: str) -> None:
        self.module, self.function = module, function

    @property
    def kernel(self) -> Any:
        return getattr(import_module(self.module), self.function)

    def make_node(self, *inputs: Any) -> Apply:
        kinds = zip(inputs, _DTYPES, strict=True)
        variables = [pt.as_tensor(value).astype(dtype) for value, dtype in kinds]
        return Apply(self, variables, [pt.dvector(), pt.dmatrix()])

    def perform(self, node: Apply, inputs: Sequence[Any], output_storage: Any) -> None:
        output_storage[0][0], output_storage[1][0] = _scoring(self.kernel)(*inputs)

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[n == 0] * 2 for n in range(len(node.inputs))]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        if cotangents[1].type != disconnected_type:
            raise NotImplementedError("The observer likelihood has no second derivatives.")
        group = np.repeat(np.arange(len(inputs[1].data) - 1), np.diff(inputs[1].data))
        d_values = pt.zeros_like(inputs[0])[group].inc(cotangents[0][:, None] * outputs[1])
        return [d_values, *(disconnected_type() for _ in inputs[1:])]


def closed_form(kernel: Callable[..., Any], *inputs: Any) -> Tensor:
    """The log-likelihood of each row. The inputs are the kernel's, with constant `starts`."""
    op = ClosedFormLogLikelihood(kernel.__module__, kernel.__name__)
    return op.make_node(*inputs).outputs[0]


def _scoring(kernel: Any) -> Callable[..., Any]:
    # Copies are contiguous and writeable, so one compiled kernel serves every graph.
    def score(values: Any, starts: Any, rows: Any, constants: Any) -> Any:
        kept_starts, kept, place = without_repeats(starts.copy(), rows.copy())
        out = kernel(values.copy(), kept_starts, kept, constants.copy())[place]
        return out[:, 0].copy(), out[:, 1 : 1 + values.shape[1]].copy()

    return score


@numba_backend.register_funcify_default_op_cache_key(ClosedFormLogLikelihood)
def _to_numba(op: ClosedFormLogLikelihood, node: Apply, **kwargs: Any) -> tuple[Any, int]:
    score = numba_backend.numba_njit(_scoring(by_symbol(op.kernel, _RANKS, _DTYPES)))
    return score, int(source_digest(op.kernel) + source_digest(by_symbol), 16)

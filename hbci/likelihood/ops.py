"""The integration kernel as PyTensor Ops."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.compile import optdb
from pytensor.gradient import disconnected_type
from pytensor.graph import Apply, Op, node_rewriter
from pytensor.graph.rewriting.basic import in2out
from pytensor.graph.traversal import ancestors
from pytensor.link.numba.dispatch import basic as numba_backend
from pytensor.tensor.rewriting.basic import register_specialize

from hbci.kernels.compilation import source_digest
from hbci.kernels.engine import log_likelihood
from hbci.likelihood.design import Design
from hbci.likelihood.linking import by_symbol
from hbci.observer.families import Tensor

_TABLES = 5
_RANKS = (2, 2, 2, 2, 1, 1, 2, 2, 2, 2, 1, 1)
_DTYPES = ("float64",) * 8 + ("int64",) * 2 + ("float64",) * 2


def kernel_data(response: Any, design: Design) -> list[Any]:
    """The kernel's arguments between the tables and the cotangent."""
    return [response, *design[Design._fields.index("visual_points") :]]


class ObserverLogLikelihood(Op):
    """Each trial's log-likelihood, then the adjoints of the five tables.

    The inputs are those of `hbci.kernels.engine.log_likelihood`. With an empty cotangent the
    adjoints are skipped; the gradient is this Op again with the real one.
    """

    __props__ = ()

    def make_node(self, *inputs: Any) -> Apply:
        variables = [
            pt.as_tensor(value, ndim=rank).astype(dtype)
            for value, rank, dtype in zip(inputs, _RANKS, _DTYPES, strict=True)
        ]
        return Apply(self, variables, [variables[n].type() for n in (_TABLES, *range(_TABLES))])

    def perform(self, node: Apply, inputs: Sequence[Any], output_storage: Any) -> None:
        results = log_likelihood(*(np.array(value, order="C") for value in inputs))
        for storage, result in zip(output_storage, results, strict=True):
            storage[0] = result

    def infer_shape(self, node: Apply, shapes: Any) -> list[Any]:
        return [shapes[_TABLES], *shapes[:_TABLES]]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[n < _TABLES] * len(node.outputs) for n in range(len(node.inputs))]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        if any(cotangent.type != disconnected_type for cotangent in cotangents[1:]):
            raise NotImplementedError("The observer likelihood has no second derivatives.")
        adjoints = self.make_node(*inputs[:-1], cotangents[0]).outputs[1:]
        return [*adjoints, *(disconnected_type() for _ in inputs[_TABLES:])]


def pointwise_log_likelihood(tables: list[Tensor], response: Tensor, design: Design) -> Tensor:
    """log p(response | stimuli) for each trial, differentiable with respect to `tables`."""
    inputs = *tables, *kernel_data(response, design), np.empty(0)
    return ObserverLogLikelihood().make_node(*inputs).outputs[0]


@register_specialize
@node_rewriter([ObserverLogLikelihood])
def _reuse_gradient_pass(fgraph: Any, node: Apply) -> dict[Any, Any] | None:
    """Take the value from the node that computes the gradient, so that the kernel runs once."""
    if any(fgraph.clients[adjoint] for adjoint in node.outputs[1:]):
        return None
    for other, _ in fgraph.clients[node.inputs[0]]:
        if (
            other is not node
            and other.op == node.op
            and other.inputs[:-1] == node.inputs[:-1]
            and node.outputs[0] not in ancestors(other.inputs[-1:])
        ):
            return {node.outputs[0]: other.outputs[0]}
    return None


# Once more at the end, for graphs whose two sets of tables are merged only by the last passes.
optdb.register("hbci_one_pass", in2out(_reuse_gradient_pass), "fast_run", position=100.5)


@numba_backend.register_funcify_default_op_cache_key(ObserverLogLikelihood)
def _to_numba(op: Op, node: Apply, **kwargs: Any) -> tuple[Any, int]:
    kernel = by_symbol(log_likelihood, _RANKS, _DTYPES)

    # Copies are contiguous and writeable, so one compiled kernel serves every graph.
    @numba_backend.numba_njit
    def observer_log_likelihood(
        a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any, h: Any, i: Any, j: Any, k: Any,
        cotangent: Any,
    ) -> Any:  # fmt: skip
        return kernel(
            a.copy(), b.copy(), c.copy(), d.copy(), e.copy(), f.copy(), g.copy(), h.copy(),
            i.copy(), j.copy(), k.copy(), cotangent.copy(),
        )  # fmt: skip

    return observer_log_likelihood, int(source_digest(by_symbol), 16)

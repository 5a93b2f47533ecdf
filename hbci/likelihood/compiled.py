"""The families' expressions as compiled functions.

They are compiled apart from the kernel: linking that into a graph takes longer than a fit.
"""

import threading
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, NamedTuple

import numpy as np
import pytensor
import pytensor.tensor as pt

from hbci.kernels.lanes import Floats
from hbci.likelihood.design import Design
from hbci.likelihood.tables import Shapes, shapes_of, split_theta, tabulate
from hbci.observer.families import Tensor
from hbci.observer.grid import on_grid
from hbci.observer.observer import Observer


class Curves(NamedTuple):
    """An observer's functions of location, with one row for each row of `theta`."""

    visual_sd: Floats
    auditory_sd: Floats
    log_prior: Floats  # not normalised
    log_guess: Floats


_COMPILING = threading.Lock()


def _once(build: Callable[[Shapes], Any]) -> Callable[[Shapes], Any]:
    """Cache a compilation. An executor may have threads, and PyTensor cannot be shared by them."""

    @cache
    @wraps(build)
    def locked(shapes: Shapes) -> Any:
        with _COMPILING:
            return build(shapes)

    return locked


def _compile(inputs: list[Tensor], outputs: list[Tensor]) -> Any:
    # With fast maths, fresh and cached machine code round differently, and so would the workers.
    with pytensor.config.change_flags(numba__fastmath=False):
        function = pytensor.function(inputs, outputs, mode="NUMBA", on_unused_input="ignore")
    # The bare compiled function keeps no state between calls, so threads can share it.
    return function.vm.jit_fn


def _symbolic(shapes: Shapes) -> tuple[list[Tensor], list[Tensor]]:
    theta, response = pt.dmatrix(), pt.dvector()
    design = Design(
        pt.dvector(), pt.lvector(), pt.lvector(), pt.dmatrix(), pt.dmatrix(),
        pt.lmatrix(), pt.lmatrix(), pt.dvector(),
    )  # fmt: skip
    return [theta, response, *design], tabulate(shapes, theta, response, design)


@_once
def compiled_tables(shapes: Shapes) -> Any:
    """`tabulate`, as a function of theta, the responses and the fields of a design."""
    return _compile(*_symbolic(shapes))


@_once
def compiled_pullback(shapes: Shapes) -> Any:
    """The adjoint of theta, from the arguments of `compiled_tables` and the tables' adjoints."""
    inputs, tables = _symbolic(shapes)
    adjoints = [table.type() for table in tables]
    d_theta = pytensor.grad(None, inputs[0], known_grads=dict(zip(tables, adjoints, strict=True)))
    return _compile([*inputs, *adjoints], [d_theta])


@_once
def compiled_curves(shapes: Shapes) -> Any:
    """The fields of `Curves`, from theta, the edge, and locations for noise, prior and guess."""
    theta, edge = pt.dmatrix(), pt.dvector()
    noise_at, prior_at, guess_at = pt.dvector(), pt.dvector(), pt.dvector()
    arguments = [noise_at[None]], [noise_at[None]], [prior_at[None]], [guess_at[None], edge[0]]
    outputs = [
        pt.zeros((theta.shape[0], 1)) + expression(*leading, *parameters)
        for expression, leading, parameters in zip(
            shapes.expressions, arguments, split_theta(shapes, theta)[0], strict=True
        )
    ]
    return _compile([theta, edge, noise_at, prior_at, guess_at], outputs)


def curves(observer: Observer, theta: Floats, locations: Floats) -> Curves:
    """`locations` are counted from the observer's centre."""
    at = np.array(locations, float)
    function = compiled_curves(shapes_of(on_grid(observer)))
    return Curves(
        *function(np.array(theta, float, order="C"), np.array([observer.edge]), at, at, at)
    )

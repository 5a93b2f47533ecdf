"""How kernels are compiled, and where the machine code is kept."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
import platformdirs


@cache
def _digest(folder: Path) -> str:
    sources = sorted({*Path(__file__).parent.glob("*.py"), *folder.glob("*.py")})
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:15]


def source_digest(function: Callable[..., Any]) -> str:
    """A digest of this folder's sources and those beside `function`: all that it can call.

    numba notices an edit only to a function's own file. Naming the cache after all of them means
    that stale machine code is never found.
    """
    return _digest(Path(inspect.getfile(inspect.unwrap(function))).parent)


_CACHE = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("hbci"))

# glibc returns memory to the system after each call, and faults it in again on the next, until it
# has seen one large block freed. That would slow the larger grids fourfold.
np.empty(32_000_000, np.uint8)

# numba would compile each kernel again for a literal True or False.
TRUE: Any = np.bool_(True)
FALSE: Any = np.bool_(False)

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only other kernels call."""
    return cast(F, numba.njit(function, no_cpython_wrapper=True, _nrt=True, **_OPTIONS))


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that is too small to be worth a call. It must not make or return an array.

    It counts no references: in a loop over trials, that would cost more than its arithmetic.
    """
    options = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": True, "_nrt": False}
    return cast(F, numba.njit(function, **options))


def entry_point[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls, and keep the result on disk."""
    previous = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(_CACHE / source_digest(function))
    try:
        return cast(F, numba.njit(function, cache=True, **_OPTIONS))
    finally:
        numba.config.CACHE_DIR = previous

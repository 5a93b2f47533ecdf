"""How kernels are compiled, and where the machine code is kept."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
import platformdirs

# numba notices an edit only to a function's own file, not to the functions that it calls.
# Naming the cache after all the sources means that stale machine code is never found.
SOURCE_DIGEST = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()[:15]
_CACHE = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("hbci")) / SOURCE_DIGEST

# glibc returns memory to the system after each call, and faults it in again on the next, until it
# has seen one large block freed. That would slow the larger grids fourfold.
np.empty(32_000_000, np.uint8)

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only other kernels call."""
    return cast(F, numba.njit(function, no_cpython_wrapper=True, **_OPTIONS))


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that is too small to be worth a call."""
    return cast(F, numba.njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS))


def entry_point[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls, and keep the result on disk."""
    previous = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(_CACHE)
    try:
        return cast(F, numba.njit(function, cache=True, **_OPTIONS))
    finally:
        numba.config.CACHE_DIR = previous

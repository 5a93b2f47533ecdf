"""Independent jobs on several cores."""

import numbers
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import contextmanager
from functools import cache
from typing import Any

import loky
import numpy as np
from threadpoolctl import ThreadpoolController
from tqdm.auto import tqdm

from hbci.errors import InputError


def whole_number(name: str, value: object, least: int) -> int:
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def chosen_seed(seed: int | None) -> int:
    """The given seed, or a fresh one that can be recorded."""
    fresh = int(np.random.default_rng().integers(2**31))
    return fresh if seed is None else whole_number("seed", seed, 0)


def core_count(cores: int | None) -> int:
    return loky.cpu_count() if cores is None else whole_number("cores", cores, 1)


@contextmanager
def dask_executor(address: str | None) -> Iterator[Executor | None]:
    """An executor on the workers of a Dask scheduler, or None for no address."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs Dask: pip install 'hbci[dask]'.") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client.get_executor(pure=False)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _on_one_thread[T](function: Callable[..., T], *arguments: Any) -> T:
    # BLAS threads would fight the other workers, and make sums depend on the number of cores.
    with _thread_pools().limit(limits=1):
        return function(*arguments)


def as_finished[T](
    function: Callable[..., T],
    jobs: Sequence[tuple[Any, ...]],
    cores: int | None = None,
    executor: Executor | None = None,
) -> Iterator[tuple[int, T]]:
    """Each job's position and `function(*job)`, as they finish."""
    if executor is None and min(core_count(cores), len(jobs)) <= 1:
        for index, job in enumerate(jobs):
            yield index, _on_one_thread(function, *job)
        return
    pool = executor or loky.get_reusable_executor(core_count(cores), timeout=60)
    futures = {pool.submit(_on_one_thread, function, *job): n for n, job in enumerate(jobs)}
    try:
        for future in as_completed(futures):
            yield futures.pop(future), future.result()
    finally:
        if futures and executor is None:
            pool.shutdown(wait=False, kill_workers=True)  # type: ignore[call-arg]
        elif executor is not None:
            for future in futures:
                future.cancel()


def run_all[T](
    function: Callable[..., T],
    jobs: Sequence[tuple[Any, ...]],
    cores: int | None = None,
    label: str | None = None,
    executor: Executor | None = None,
) -> list[T]:
    """`function(*job)` for each job, in order, with a progress bar if there is a `label`."""
    finished = as_finished(function, jobs, cores, executor)
    results = dict(iter(tqdm(finished, label, len(jobs), disable=label is None)))
    return [results[index] for index in range(len(jobs))]

"""Runs kernels on Python threads, which unlike Numba's own survive forks and concurrent calls."""

import contextlib
import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

MOST_THREADS = 1024  # The pool starts a thread only when none is idle.


def thread_count(threads: int | None) -> int:
    """Threads to use: every core for None or -1, all but one for -2, and so on."""
    if threads is not None and threads > 0:
        return threads
    return max(1, _cores() + 1 + (threads or -1))


@functools.cache
def _cores() -> int:
    """The cores that this process may use, under its affinity and a container's quota."""
    from joblib import cpu_count  # type: ignore[import-untyped]

    return int(cpu_count())


class ProcessLock:
    """A lock that a forked child finds open, whichever of its parent's threads held it."""

    def __init__(self) -> None:
        self._locks: dict[int, threading.Lock] = {}

    def get(self) -> threading.Lock:
        """This process's lock."""
        return self._locks.setdefault(os.getpid(), threading.Lock())


_BLAS_LOCK = ProcessLock()


@functools.cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextlib.contextmanager
def one_blas_thread(*, wait: bool = True) -> Iterator[None]:
    """Hold BLAS to one thread, as a matrix product gives other bits on other numbers of threads.

    The limit is the whole process's, so callers take turns, and each restores what it found.
    Without `wait`, one that finds it held goes on at once, under a limit that may end at any time.
    That suits work whose bits do not matter, and which the holder may be waiting for.
    """
    lock = _BLAS_LOCK.get()
    with contextlib.ExitStack() as held:
        if lock.acquire(blocking=wait):
            held.callback(lock.release)
            held.enter_context(_blas().limit(limits=1, user_api="blas"))
        yield


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MOST_THREADS, "nearkin")


if hasattr(os, "register_at_fork"):  # A child has none of its parent's threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)


def map_chunks(
    work: Callable[[int, int], T], total: int, chunk: int, threads: int | None
) -> list[T]:
    """Call `work(start, stop)` on each run of `chunk` items of `total`; results come in order.

    The caller works too, so calls may nest. After an error or Ctrl-C no further run is begun.
    """
    if 0 < total <= chunk:
        return [work(0, total)]
    starts = range(0, total, chunk)
    if not starts or (count := thread_count(threads)) == 1:
        return [work(start, min(start + chunk, total)) for start in starts]
    waiting = deque(starts)
    results: dict[int, T] = {}

    def drain() -> None:
        try:
            while True:
                try:
                    start = waiting.popleft()
                except IndexError:
                    return
                results[start] = work(start, min(start + chunk, total))
        finally:
            waiting.clear()

    others = []
    try:
        with contextlib.suppress(RuntimeError):  # No thread can start, so the caller does it all.
            for _ in range(min(count, len(starts)) - 1):
                others.append(_pool().submit(drain))
        drain()
    finally:
        waiting.clear()
        errors = [other.exception() for other in others if not other.cancel()]
    for error in errors:
        if error is not None:
            raise error
    return [results[start] for start in starts]

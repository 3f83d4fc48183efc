"""Runs kernels on Python threads, which unlike Numba's own survive forks and concurrent calls."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def thread_count(threads: int | None) -> int:
    """Threads to use: every core for None or -1, all but one for -2, and so on."""
    if threads is not None and threads > 0:
        return threads
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, (cores or 1) + 1 + (threads or -1))


def map_chunks(
    work: Callable[[int, int], T], total: int, chunk: int, threads: int | None
) -> list[T]:
    """Call `work(start, stop)` on each run of `chunk` items of `total`; results come in order."""
    spans = [(start, min(start + chunk, total)) for start in range(0, total, chunk)]
    if len(spans) <= 1 or (count := thread_count(threads)) == 1:
        return [work(start, stop) for start, stop in spans]
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda span: work(*span), spans))

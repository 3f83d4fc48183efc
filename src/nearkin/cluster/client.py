"""Opens a Dask client for a command, and takes results from it in order."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, TypeVar

import dask
from distributed import Client, KilledWorker, LocalCluster

from nearkin._util.threads import thread_count
from nearkin.data import Dataset
from nearkin.errors import NearkinError, Option
from nearkin.model.batches import batch_rows, batches

T = TypeVar("T")

LOCAL = "local"
WAIT_SECONDS = 15
# A batch is large enough to hide a task's overhead, and small enough for Dask to ship in a task.
BATCH_ROWS, BATCH_CELLS = 8192, 1 << 20


@contextmanager
def connected(address: str, workers: int | None = None) -> Iterator[Client]:
    """A client of the scheduler at `address`, or of "local" one-thread workers started here."""
    with ExitStack() as stack:
        # Without this, a user's mistake that a worker meets is also logged with a traceback.
        stack.enter_context(dask.config.set({"logging.distributed": "critical"}))
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        target: Any = address
        if address == LOCAL:
            target = stack.enter_context(
                LocalCluster(
                    n_workers=thread_count(workers),
                    threads_per_worker=1,
                    host="127.0.0.1",
                    dashboard_address=None,
                    scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                    silence_logs=logging.CRITICAL,
                )
            )
        try:
            client = stack.enter_context(Client(target, timeout=WAIT_SECONDS))
            client.wait_for_workers(1, timeout=WAIT_SECONDS)
        except (OSError, ValueError) as error:
            raise NearkinError(
                f"No Dask scheduler with a worker answers at {address}.\n"
                "Give an address such as tcp://127.0.0.1:8786, or pass ",
                Option("scheduler", LOCAL),
                ".",
            ) from error
        try:
            yield client
        except KilledWorker as error:
            raise NearkinError(
                "The cluster's workers keep dying on this job, most likely for lack of memory.\n"
                "Give them more memory, or add workers."
            ) from error


def in_order(client: Client, jobs: Iterable[tuple[T, Any]]) -> Iterator[tuple[T, Any]]:
    """Each tag with the result of its future. `jobs` is drawn on only to keep the workers busy."""
    ahead = 2 * max(1, sum(client.nthreads().values()))
    waiting: deque[tuple[T, Any]] = deque()
    for job in jobs:
        waiting.append(job)
        if len(waiting) > ahead:
            tag, future = waiting.popleft()
            yield tag, future.result()
    for tag, future in waiting:
        yield tag, future.result()


def task_batches(data: Dataset, classes: int) -> Iterator[Dataset]:
    """The rows in runs of a size that suits one task, for a model of so many classes."""
    width = max(1, data.rows[0].size if len(data) else 1)
    width += sum(contents.width for contents in data.schema.contents.values())
    for batch in batches(data, max(1, min(BATCH_ROWS, BATCH_CELLS // width, batch_rows(classes)))):
        schema = batch.schema.limited_to(batch.rows)
        yield batch if schema is batch.schema else replace(batch, schema=schema)

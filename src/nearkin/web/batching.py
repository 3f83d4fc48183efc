"""Answers the short requests that arrive together in one call of the model.

Most of the cost of one row is the cost of the call. A row's answer does not depend on its batch,
and no request waits for others to arrive.
"""

import asyncio
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
from anyio.to_thread import run_sync

from nearkin.data import Dataset
from nearkin.model.model import Model
from nearkin.web.answers import answers

# A model of this many cells is scanned in about a millisecond. One that is smaller is called on
# the event loop, where the call costs less than a hand-over to a thread would.
QUICK_CELLS = 4_000_000


class Batcher:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._waiting: list[tuple[Dataset, asyncio.Future[dict[str, Any]]]] = []
        self._worker: asyncio.Task[None] | None = None

    async def answers(self, data: Dataset) -> dict[str, Any]:
        """What `answers` gives for these rows of a table."""
        future: asyncio.Future[dict[str, Any]] = asyncio.get_running_loop().create_future()
        self._waiting.append((data, future))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await future

    async def _work(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            queries = [data for data, _ in batch]
            if self.model.indexed.points.size > QUICK_CELLS:
                results = await run_sync(self._results, queries)
            else:
                results = self._results(queries)
            for (_, future), result in zip(batch, results, strict=True):
                with suppress(asyncio.InvalidStateError):  # Its request was cancelled.
                    if isinstance(result, Exception):
                        future.set_exception(result)
                    else:
                        future.set_result(result)

    def _results(self, queries: list[Dataset]) -> list[dict[str, Any] | Exception]:
        """A reply or an error for each. A note or an error must reach only the one it is about."""
        if len(queries) > 1:
            rows = np.concatenate([data.rows for data in queries])
            schema = queries[0].schema.with_contents_of([data.schema for data in queries[1:]])
            joint = self._alone(Dataset(schema, rows))
            if not isinstance(joint, Exception) and not joint["notes"]:
                each = iter(joint["predictions"])
                return [joint | {"predictions": list(islice(each, len(q)))} for q in queries]
        return [self._alone(data) for data in queries]

    def _alone(self, data: Dataset) -> dict[str, Any] | Exception:
        try:
            return answers(self.model, data)
        except Exception as error:
            return error

"""Runs a batch of queries through engines on all threads, until each has a proven answer."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

import numpy as np

from nearkin._util.buffers import Scratch
from nearkin._util.threads import map_chunks
from nearkin.data import Array, Floats, Ints
from nearkin.search.distance import underflow
from nearkin.search.engines.base import Engine
from nearkin.search.rerank import Request, Shortlists

BATCH_SIZE = 1 << 18  # Queries whose order and progress are held at once.
SORTED_QUERIES = 64  # Fewer share too little of the cache to be worth sorting.
ROOM_GROWTH = 8  # Passes that run out of room then waste a seventh of the last one's work.

Prepare = Callable[[Floats], Floats]  # From C-ordered float64 rows to what `measure` takes.


class Collector(Protocol):
    """Where the answers to queries go."""

    def add(self, queries: Floats, places: Ints, request: Request, lists: Shortlists) -> Ints:
        """Measure the shortlists of the queries numbered `places`. Returns the unanswered ones."""


class Batch:
    """The rows of `Q` that are numbered in `left` and still need their place in `answers`."""

    def __init__(
        self, Q: Array, prepare: Prepare, request: Request, answers: Collector, left: Ints
    ) -> None:
        self.Q, self.prepare, self.request, self.answers = Q, prepare, request, answers
        self.left = left

    def answer(self, engines: Iterable[Engine], brute_force: Engine) -> None:
        """Give each engine the queries that those before it left, and brute force the rest."""
        for engine in engines:
            self._run(engine, self.request)
            if engine.has_conservative_pass and len(self.left):
                self._run(engine, self.request._replace(conservative=True))
        while len(self.left):  # Brute force puts a query off only if others' ties fill the scratch.
            self._run(brute_force, self.request)

    def answer_within(self, engines: Iterator[Engine], brute_force: Engine) -> None:
        """Answer a request for a radius. Queries whose lists overflow go again with more room."""
        engine, request = next(engines, None), self.request
        while engine and len(self.left):
            self._run(engine, request)
            request = request._replace(k=request.k * ROOM_GROWTH)
            if request.k >= engine.size:
                break
        if len(self.left):
            self._run(brute_force, self.request)

    def _run(self, engine: Engine, request: Request) -> None:
        left, scratch = self.left, Scratch()
        if engine.sorts_queries and len(left) >= SORTED_QUERIES:
            keys = map_chunks(
                lambda start, stop: engine.sort_keys(self._take(left[start:stop], scratch)),
                len(left),
                engine.even_chunk(len(left), 4096, 1024),
                engine.threads,
            )
            left = left[np.argsort(np.concatenate(keys), kind="stable")]

        def run(start: int, stop: int) -> Ints:
            places = left[start:stop]
            queries = self._take(places, scratch)
            lists = engine.shortlist(queries, request, scratch)
            if from_norm := engine.formula.from_norm:
                radii = np.where(lists.radii < 0, -1.0, from_norm(lists.radii, engine.width))
                lists = lists._replace(radii=radii - underflow(engine.formula))
            return self.answers.add(queries, places, request, lists)

        self.left = np.concatenate(map_chunks(run, len(left), *engine.schedule(len(left), request)))

    def _take(self, places: Ints, scratch: Scratch) -> Floats:
        """Those queries, prepared. A run of consecutive float64 rows is not copied."""
        Q = self.Q
        if places[-1] - places[0] == len(places) - 1 and (places[1:] > places[:-1]).all():
            rows = Q[places[0] : places[-1] + 1]
        else:
            rows = Q.take(places, axis=0) if Q.flags.c_contiguous else Q[places]
        if rows.dtype != np.float64:
            rows, narrow = scratch.array("queries", rows.shape, np.float64), rows
            rows[:] = narrow
        return self.prepare(np.ascontiguousarray(rows))


def batches(Q: Array, prepare: Prepare, request: Request, answers: Collector) -> Iterator[Batch]:
    """All the rows of `Q`, a batch at a time."""
    for start in range(0, len(Q), BATCH_SIZE):
        yield Batch(Q, prepare, request, answers, np.arange(start, min(start + BATCH_SIZE, len(Q))))

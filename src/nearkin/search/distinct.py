"""The index that a model searches: distinct points, and answers that hold every tie."""

from functools import cached_property
from typing import Any

import numpy as np

from nearkin.data import Floats
from nearkin.search.answers import Neighbourhoods
from nearkin.search.metrics import COSINE, TIE_TOLERANCE, find_metric
from nearkin.search.ranking import Request
from nearkin.search.searcher import Searcher, check_queries, check_settings, prepare_copy

# Nanoseconds of direct search before an engine is compiled for the first time: about as long as
# the compile, so that a first small model is never kept waiting for one.
PATIENCE = 3e9


class DistinctIndex:
    """Exact search among float64 points, shape (n, d), that are distinct and checked already.

    The points may be read-only or memory-mapped, and must not change. They are not read until the
    first query, and an engine is built only once the queries so far would have repaid it.
    """

    def __init__(
        self,
        points: Floats,
        metric: str = "euclidean",
        p: float = 2.0,
        threads: int | None = None,
        *,
        engine: str = "auto",
    ) -> None:
        self._metric = find_metric(metric, p)
        check_settings(len(points), points.shape[1], threads, engine)
        self.points, self.metric, self.p, self.threads = points, metric, p, threads
        self.engine = engine

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_searcher"}

    @cached_property
    def _searcher(self) -> Searcher:
        if self._metric.code == COSINE:
            points = prepare_copy(self.points, self._metric, self.threads)
        else:
            points = np.ascontiguousarray(self.points, np.float64)
        return Searcher(points, self._metric, self.threads, self.engine, PATIENCE)

    def warm(self, k: int = 10) -> None:
        """Build the engine that suits many queries for `k` points, and load its code."""
        self._searcher.planner.expect_many()
        for count in (1, 2):
            self.query_tied(self.points[:count], k)

    def query_tied(self, Q: Any, k: int) -> Neighbourhoods:
        """Each query's k nearest points, and every other point that is tied with the k-th.

        A point is tied when it is at most `1 + TIE_TOLERANCE` times as far. With fewer than k
        points, all are returned.
        """
        rows = check_queries(Q, self.points.shape[1], k)
        k = min(int(k), len(self.points))
        return self._searcher.search(rows, Request(k, TIE_TOLERANCE), k).neighbourhoods()

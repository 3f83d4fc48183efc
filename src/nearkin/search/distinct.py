"""The index that a model searches: distinct points, and answers that hold every tie."""

from functools import cached_property
from typing import Any

import numpy as np

from nearkin.data import Floats
from nearkin.search.answers import Neighbourhoods
from nearkin.search.rows import Sparse, as_csr
from nearkin.search.searcher import (
    Searcher,
    check_engine,
    check_k,
    check_queries,
    check_settings,
    find_metric,
    prepare_copy,
)
from nearkin.search.sparse.searcher import SparseSearcher, searches_sparse

# The brute force that an index does before it waits for a first compile. A compile takes about
# three seconds, and a fit's largest index does roughly half of its searching.
COMPILE_AFTER_NS = 1.5e9


class DistinctIndex:
    """Exact search among float64 points, shape (n, d), that are distinct and checked already.

    The points may be read-only or memory-mapped, and must not change. They are not read until the
    first query, and an engine is built only once the queries so far would have repaid it.
    They may also be SciPy sparse rows, which are then copied, and never made dense.
    """

    def __init__(
        self,
        points: Floats | Sparse,
        metric: str = "euclidean",
        p: float = 2.0,
        threads: int | None = None,
        *,
        engine: str = "auto",
    ) -> None:
        known = find_metric(metric)
        check_settings(points.shape, known, p, threads)
        self._sparse = searches_sparse(points, known, p, engine)
        if not self._sparse:
            check_engine(points.shape[1], known, p, engine)
        self.points, self.metric, self.p, self.threads = points, metric, p, threads
        self.engine = engine

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_searcher"}

    @cached_property
    def _searcher(self) -> Searcher | SparseSearcher:
        if self._sparse:
            return SparseSearcher(as_csr(self.points, "X"), self.metric, self.p, self.threads)
        if (metric := find_metric(self.metric)).changes_rows:
            points = prepare_copy(self.points, metric, self.threads)
        else:
            points = np.ascontiguousarray(self.points, np.float64)
        return Searcher(points, self.metric, self.p, self.threads, self.engine, COMPILE_AFTER_NS)

    def warm(self, k: int = 10) -> None:
        """Build the engine that suits many queries for `k` points, and load its code."""
        self._searcher.expect_many()
        for count in (1, 2):
            self.query_tied(self.points[:count], k)

    def query_tied(self, Q: Any, k: int) -> Neighbourhoods:
        """Each query's k nearest points, and every other point that is tied with the k-th.

        A point is tied when it is at most `1 + TIE_TOLERANCE` times as far. With fewer than k
        points, all are returned.
        """
        rows = check_queries(Q, self.points.shape[1], self._sparse)
        found = self._searcher.tied(rows, min(check_k(k), self.points.shape[0]))
        to_distance = self._searcher.metric.to_distance
        return found._replace(distances=to_distance(found.distances)) if to_distance else found

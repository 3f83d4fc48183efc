"""The public index: rows in; the k nearest, or all within a radius, out."""

import math
from functools import cached_property
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from nearkin.data import Array, Floats, Ints
from nearkin.errors import NearkinError
from nearkin.search.answers import Neighbourhoods
from nearkin.search.copies import Copies, repeats_often
from nearkin.search.radius import keep_entries
from nearkin.search.rows import as_csr, as_rows, check_rows, distinct_rows
from nearkin.search.searcher import (
    RADIUS_SLACK,
    Searcher,
    check_engine,
    check_k,
    check_queries,
    check_settings,
    find_metric,
    prepare_copy,
    prepare_shared,
)
from nearkin.search.sparse.searcher import SparseSearcher, searches_sparse

COMPILE_AFTER_NS = 5e7  # The brute force that an index does before it waits for a first compile.


class NeighborIndex:
    """Exact nearest neighbours among the rows of `X`, shape (n, d), dense or SciPy sparse.

    `metric` is one of METRICS, "haversine" or "jaccard", and `p` is Minkowski's power. `n_jobs` is
    the number of threads, by default one for each core. With `copy=False` the index reads `X`
    itself where it can, so `X` must not change. `engine` is for tests and benchmarks: it changes no
    answer, and one that cannot serve the metric is an error.
    """

    def __init__(
        self,
        X: Any,
        metric: str = "euclidean",
        *,
        p: float = 2.0,
        n_jobs: int | None = None,
        copy: bool = True,
        engine: str = "auto",
    ) -> None:
        known = find_metric(metric)
        self._sparse = searches_sparse(X, known, p, engine)
        rows: Any = as_csr(X, "X") if self._sparse else as_rows(X, "X")
        self.shape: tuple[int, int] = rows.shape
        check_settings(rows.shape, known, p, n_jobs)
        self.metric, self.p, self.n_jobs, self.engine = metric, p, n_jobs, engine
        self._copies: Copies | None = None
        self._searcher: Searcher | SparseSearcher
        if self._sparse:
            self._searcher = SparseSearcher(rows, metric, p, n_jobs)
            return
        check_engine(rows.shape[1], known, p, engine)
        points = (prepare_copy if copy else prepare_shared)(rows, known, n_jobs)
        if repeats_often(points):
            first, inverse = distinct_rows(points)
            points, self._copies = points.take(first, axis=0), Copies(inverse, len(first))
        self._searcher = Searcher(points, metric, p, n_jobs, engine, COMPILE_AFTER_NS)

    def query(self, Q: Any, k: int = 10) -> tuple[Floats, Ints]:
        """The distances to each query's k nearest rows, and their numbers: shapes (len(Q), k).

        They are ordered by distance, and then by row number. If `Q` is None, each row of the index
        is a query, and is not its own neighbour.
        """
        rows, k = self._check(Q), check_k(k)
        available = self.shape[0] - (Q is None)
        if k > available:
            kind = "other rows for each row" if Q is None else "rows"
            raise NearkinError(
                f"k is {k}, but the index has only {available} {kind}. Ask for fewer."
            )
        rows, inverse = self._distinct_queries(rows)
        distances, found = self._searcher.nearest(rows, k + (Q is None))
        if self._copies is not None:
            self._copies.expand(distances, found, self.n_jobs)
        if inverse is not None:
            distances, found = distances.take(inverse, axis=0), found.take(inverse, axis=0)
        if Q is None:
            distances, found = less_self(distances, found, np.arange(len(found)))
        to_distance = self._searcher.metric.to_distance
        return to_distance(distances) if to_distance else distances, found

    def query_radius(self, Q: Any, r: float) -> tuple[Array, Array]:
        """The distances to the rows at most `r` from each query, and their numbers.

        Both are arrays of objects, with one array for each query, ordered as by `query`. If `Q` is
        None, each row of the index is a query, and is not its own neighbour.
        """
        starts, distances, found = self.query_radius_csr(Q, r)
        return split_rows(distances, starts), split_rows(found, starts)

    def query_radius_csr(self, Q: Any, r: float, *, by_distance: bool = True) -> Neighbourhoods:
        """The answer of `query_radius` in three flat arrays.

        Without `by_distance`, each query's rows are in the order of their numbers, which is faster.
        """
        rows = self._check(Q)
        if not (isinstance(r, Real) and r >= 0):
            raise NearkinError(f"The radius r must be a number from 0 up, not {r!r}.")
        metric, radius = self._searcher.metric, float(r)
        if metric.to_distance is None:
            return self._every_row.within(rows, radius, by_distance)
        reach = metric.from_distance(radius) * RADIUS_SLACK if metric.from_distance else math.inf
        found = self._every_row.within(rows, reach, by_distance)
        found = found._replace(distances=metric.to_distance(found.distances))
        return keep_entries(found, found.distances <= radius)

    def _check(self, Q: Any) -> Any:
        return None if Q is None else check_queries(Q, self.shape[1], self._sparse)

    def _distinct_queries(self, rows: Any) -> tuple[Any, Ints | None]:
        """Where the index's rows repeat, queries often do: each once, and which one each was."""
        if self._copies is None:
            return rows, None
        if rows is None:
            return None, self._copies.inverse()
        if rows.dtype not in (np.float32, np.float64) or not repeats_often(rows):
            return rows, None
        check_rows(rows, name="Q")  # Now, so that a message has the caller's row number.
        first, inverse = distinct_rows(rows)
        return rows.take(first, axis=0), inverse

    @cached_property
    def _every_row(self) -> Searcher | SparseSearcher:
        """A searcher with a point for each row, since a radius takes in all the copies of one."""
        if self._copies is None or isinstance(self._searcher, SparseSearcher):
            return self._searcher
        points = self._searcher.points.take(self._copies.inverse(), axis=0)
        return Searcher(points, self.metric, self.p, self.n_jobs, self.engine, COMPILE_AFTER_NS)


def less_self(distances: Floats, found: Ints, own: Ints) -> tuple[Floats, Ints]:
    """Drop the row `own[i]` from answer i; or its last row, where copies have crowded that out."""
    if (found[:, 0] == own).all():  # As it is without copies, and several times faster.
        return distances[:, 1:].copy(), found[:, 1:].copy()
    others = found != own[:, None]
    others[others.all(axis=1), -1] = False
    shape = len(found), found.shape[1] - 1
    return distances[others].reshape(shape), found[others].reshape(shape)


def split_rows(values: Array, starts: Ints) -> Array:
    """An array of objects that holds `values[starts[i]:starts[i + 1]]` for each i."""
    parts = (values[start:stop] for start, stop in pairwise(starts.tolist()))
    return np.fromiter(parts, object, len(starts) - 1)

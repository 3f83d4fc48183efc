"""The public index: rows in, the k nearest out."""

import math
from typing import Any

import numpy as np

from nearkin._util.jit import noalloc_kernel, read_only
from nearkin._util.threads import map_chunks
from nearkin.data import Array, Floats, Ints
from nearkin.errors import NearkinError
from nearkin.search.rerank import Request
from nearkin.search.rows import as_rows, distinct_rows, row_hashes
from nearkin.search.searcher import (
    Searcher,
    check_queries,
    check_settings,
    find_metric,
    prepare_copy,
)

# A sample of 8 √n rows has 32 repeats for each further copy that the average row has.
SAMPLE_ROOTS = 8
REPEATS_TO_MERGE = 24
COMPILE_AFTER_NS = 5e7  # The brute force that an index does before it waits for a first compile.


def _repeats_often(points: Array) -> bool:
    """Whether a sample shows so many repeated rows that each is better stored once."""
    size = len(points)
    count = min(size, SAMPLE_ROOTS * math.isqrt(size))
    draws = row_hashes(np.arange(count, dtype=np.float64)[:, None]) % np.uint64(size)
    chosen = np.sort(draws.view(np.int64))
    hashes = np.sort(row_hashes(points[chosen[np.diff(chosen, prepend=-1) > 0]]))
    return int(np.count_nonzero(hashes[1:] == hashes[:-1])) >= REPEATS_TO_MERGE


@noalloc_kernel
def _list_copies(inverse: Ints, starts: Ints, rows: Array) -> None:
    """Sort rows by their point. `starts` comes in as where each point's rows end."""
    for row in range(len(inverse) - 1, -1, -1):
        starts[inverse[row]] -= 1
        rows[starts[inverse[row]]] = row


@noalloc_kernel
def _expand(
    distances: Floats, found: Ints, starts: Ints, rows: Array, nearest: tuple[Floats, Ints]
) -> None:
    """Replace each query's nearest points by their first k rows, by distance and then row.

    Points are numbered by their first rows, so the k first points hold the k first rows.
    """
    k = found.shape[1]
    for query in range(len(found)):
        for at in range(len(nearest[0])):
            nearest[0][at], nearest[1][at] = distances[query, at], found[query, at]
        count = 0
        for at in range(len(nearest[0])):
            distance, point = nearest[0][at], nearest[1][at]
            if count == k and distances[query, k - 1] < distance:
                break
            for copy in range(starts[point], starts[point + 1]):
                row, place = rows[copy], count
                while (
                    place
                    and distances[query, place - 1] == distance
                    and found[query, place - 1] > row
                ):
                    place -= 1
                    if place + 1 < k:
                        found[query, place + 1] = found[query, place]
                if place == k:
                    break
                found[query, place] = row
                if count < k:
                    distances[query, count] = distance
                    count += 1


class NeighborIndex:
    """Exact nearest neighbours among the rows of `X`, shape (n, d). The index keeps its own copy.

    `metric` is one of METRICS, and `p` is Minkowski's power. `n_jobs` is the number of threads, by
    default one for each core. `engine` is for tests and benchmarks: it changes no answer,
    and one that cannot serve the metric is an error.
    """

    def __init__(
        self,
        X: Any,
        metric: str = "euclidean",
        *,
        p: float = 2.0,
        n_jobs: int | None = None,
        engine: str = "auto",
    ) -> None:
        known = find_metric(metric)
        rows = as_rows(X, "X")
        self.shape = rows.shape
        check_settings(rows.shape, known, p, n_jobs, engine)
        self.metric, self.p, self.n_jobs = metric, p, n_jobs
        points = prepare_copy(rows, known, n_jobs)
        self._copies: tuple[Ints, Array] | None = None
        if _repeats_often(points):
            first, inverse = distinct_rows(points)
            points = points.take(first, axis=0)
            starts = np.cumsum(np.bincount(inverse, minlength=len(first) + 1))
            self._copies = starts, np.empty(len(rows), np.int32)
            _list_copies(inverse, *self._copies)
        self._searcher = Searcher(points, metric, p, n_jobs, engine, COMPILE_AFTER_NS)

    def query(self, Q: Any, k: int = 10) -> tuple[Floats, Ints]:
        """The distances to each query's k nearest rows, and their numbers: shapes (len(Q), k).

        They are ordered by distance, and then by row number.
        """
        size, width = self.shape
        rows = check_queries(Q, width, k)
        if k > size:
            raise NearkinError(f"k is {k}, but the index has only {size} rows. Ask for fewer.")
        points = min(int(k), len(self._searcher.points))
        answers = self._searcher.search(rows, Request(points, 0.0), int(k))
        distances, found = answers.distances, answers.points
        if self._copies is not None:
            starts, copies = map(read_only, self._copies)

            def expand(start: int, stop: int) -> None:
                nearest = np.empty(points), np.empty(points, np.int64)
                _expand(distances[start:stop], found[start:stop], starts, copies, nearest)

            map_chunks(expand, len(rows), 1 + (1 << 16) // int(k), self.n_jobs)
        to_distance = self._searcher.metric.to_distance
        return to_distance(distances) if to_distance else distances, found

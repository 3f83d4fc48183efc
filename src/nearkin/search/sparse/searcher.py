"""Prepares sparse rows for a metric, builds their inverted index, and runs a search on threads."""

import math
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from nearkin._util.buffers import Scratch
from nearkin._util.threads import map_chunks
from nearkin.data import Floats, Ints
from nearkin.errors import NearkinError
from nearkin.metrics import EUCLIDEAN, HALF_SQUARED, JACCARD, MANHATTAN, Metric
from nearkin.search.answers import Neighbourhoods
from nearkin.search.distance import TIE_TOLERANCE
from nearkin.search.radius import RaggedAnswers
from nearkin.search.rows import Sparse, check_rows, is_sparse
from nearkin.search.searcher import find_metric
from nearkin.search.simd.vector import LANES
from nearkin.search.sparse.distance import SparseRows, unit_rows
from nearkin.search.sparse.kernel import BLOCK, Postings, fill_postings, search

# A column that one row in this many has is stored for all rows, and added a vector at a time.
FULL_LIST_SHARE = 8
CHUNK_POINTS = 1 << 22  # Points that a thread scores at a time: a few milliseconds of work.


def searches_sparse(X: Any, metric: Metric, p: float, engine: str) -> bool:
    """Whether `X` is searched as sparse rows. If so, refuses a metric or engine that cannot be."""
    if not (is_sparse(X) or (metric.formula and metric.formula.code == JACCARD)):
        return False
    formula = metric.formula_for(p) if isinstance(p, Real) and p > 0 else metric.formula
    served = formula and formula.code in (EUCLIDEAN, HALF_SQUARED, MANHATTAN, JACCARD)
    if metric.prepare or not served:
        raise NearkinError(
            f"The {metric.name} metric cannot search a sparse matrix.\n"
            "Choose euclidean, manhattan, cosine or jaccard, or pass X.toarray()."
        )
    if engine != "auto":
        raise NearkinError(f"Sparse rows and Jaccard have only the engine 'auto', not {engine!r}.")
    return True


class SparseSearcher:
    """Exact search among rows from `as_csr`, which it takes over, as it does such queries.

    Its methods are those of `Searcher`.
    """

    def __init__(self, rows: Sparse, metric: str, p: float, threads: int | None) -> None:
        self.metric, self.threads = find_metric(metric), threads
        self.size, self._width = rows.shape
        self._code = self.metric.formula_for(p).code
        self.points = self._prepare(rows, "X")
        # Where most columns are unused, as after hashing, only the used ones get a list.
        self._used = np.unique(self.points.columns) if self._width > 4 * rows.nnz else None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_postings"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Arrays that were loaded read-only are copied, so that no kernel is compiled again."""
        arrays: list[Any] = [np.require(part, requirements=["W", "E"]) for part in state["points"]]
        vars(self).update(state, points=SparseRows(*arrays))

    def _prepare(self, rows: Sparse, name: str) -> SparseRows:
        check_rows(rows, name=name)
        starts, values = rows.indptr.astype(np.int64), rows.data
        if self._code == JACCARD:
            values[:] = 1
        elif self.metric.normalizes:
            unit_rows(starts, values)
        return SparseRows(starts, np.ascontiguousarray(rows.indices, np.int64), values)

    def _lists(self, columns: Ints) -> Ints:
        """The list of each of those columns, or -1 if it has none."""
        if self._used is None:
            return columns
        places = np.searchsorted(self._used, columns)
        if not len(self._used):
            return places - 1
        return np.where(self._used.take(places, mode="clip") == columns, places, -1)

    @cached_property
    def _postings(self) -> Postings:
        lists, values = self._lists(self.points.columns), self.points.values
        padded = -(-self.size // BLOCK) * BLOCK
        lengths = np.bincount(lists, minlength=self._width if self._used is None else 0)
        lengths[lengths * FULL_LIST_SHARE >= padded] = padded
        starts = np.concatenate([[0], np.cumsum(lengths)])
        scale = 1.0
        if self._code in (EUCLIDEAN, MANHATTAN):
            largest = max(values.max(initial=0), -values.min(initial=0))
            scale = 2.0 ** -max(math.frexp(largest)[1], -900)
        postings = Postings(
            starts,
            np.empty(starts[-1], np.int32),
            np.zeros(starts[-1], np.float32),
            np.full(padded, np.inf, np.float32),
            scale,
        )
        fill_postings(self.points, lists, self._code, starts.copy(), postings)
        return postings

    def expect_many(self) -> None:
        """Nothing to decide: the first query builds the inverted index."""

    def nearest(self, Q: Sparse | None, k: int) -> tuple[Floats, Ints]:
        found = self._search(Q, k, 0.0, math.inf, True).neighbourhoods(
            less_self=False, threads=self.threads
        )
        return found.distances.reshape(-1, k), found.points.reshape(-1, k)

    def tied(self, Q: Sparse, k: int) -> Neighbourhoods:
        answers = self._search(Q, k, TIE_TOLERANCE, math.inf, True)
        return answers.neighbourhoods(less_self=False, threads=self.threads)

    def within(self, Q: Sparse | None, radius: float, by_distance: bool) -> Neighbourhoods:
        answers = self._search(Q, 0, 0.0, radius, bool(by_distance))
        return answers.neighbourhoods(less_self=Q is None, threads=self.threads)

    def _search(
        self, Q: Sparse | None, k: int, tolerance: float, radius: float, by_distance: bool
    ) -> RaggedAnswers:
        queries = self.points if Q is None else self._prepare(Q, "Q")
        postings, lists = self._postings, self._lists(queries.columns)
        count, padded = len(queries.starts) - 1, len(postings.sizes)
        answers, scratch = RaggedAnswers(count), Scratch()
        wanted = self._code, k, tolerance, radius, by_distance

        def run(start: int, stop: int) -> None:
            keys = scratch.array("keys", (padded,), np.float32)
            minima = scratch.array("minima", (padded // BLOCK * LANES,), np.float32)
            some = queries._replace(starts=queries.starts[start : stop + 1])
            fixed = self.points, postings, some, lists, wanted, (keys, minima)
            answers.collect(np.arange(start, stop), self.size, lambda *part: search(*fixed, *part))

        map_chunks(run, count, max(1, min(CHUNK_POINTS // padded, 512)), self.threads)
        return answers

"""Decides which of scikit-learn's searches an index serves, and gives them its conventions."""

from typing import Any

import numpy as np
from joblib import effective_n_jobs  # type: ignore[import-untyped]
from sklearn.neighbors import NearestNeighbors
from sklearn.utils._openmp_helpers import _openmp_effective_n_threads

from nearkin.data import Array, Floats, Ints
from nearkin.errors import NearkinError
from nearkin.metrics import ALIASES, INDEX_METRICS, METRICS
from nearkin.search import NeighborIndex, Neighbourhoods
from nearkin.search.index import less_self
from nearkin.search.radius import keep_entries
from nearkin.search.rows import is_sparse


def serves(metric: Any, metric_params: dict[str, Any] | None) -> bool:
    """Whether an index has this metric of scikit-learn's, with these parameters."""
    given = {name for name, value in (metric_params or {}).items() if value is not None}
    known = isinstance(metric, str) and metric in {*METRICS, *INDEX_METRICS, *ALIASES}
    return known and given <= ({"p"} if metric == "minkowski" else set())


class Backend:
    """Searches an estimator's validated training rows, in an index that the first query builds.

    A method returns None to leave a search to `fallback`: one that an index refuses, such as
    values beyond its range, or sparse queries among dense rows. Queries of None are the rows.
    """

    def __init__(self, rows: Any, metric: str, p: float) -> None:
        self._rows, self._metric, self._p = rows, metric, p
        self._index: NeighborIndex | None = None
        self._fallback: Any = None

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Backend, (self._rows, self._metric, self._p)

    def nearest(self, Q: Any, k: int, n_jobs: int | None) -> tuple[Floats, Ints] | None:
        """The distances to each query's k nearest rows, and their numbers."""
        try:
            distances, found = self._get_index(n_jobs).query(Q, k)
        except NearkinError:
            return None
        if len(zero := self._zero_queries(Q)):
            distances[zero], found[zero] = 1.0, np.arange(k)
            if Q is None or Q is self._rows:
                first = np.tile(np.arange(k + 1), (len(zero), 1))
                others = less_self(np.ones(first.shape), first, zero)[1]
                found[zero] = others if Q is None else np.column_stack([zero, others[:, :-1]])
                distances[zero, 0] = Q is None
        return distances, found

    def within(
        self, Q: Any, radius: float, by_distance: bool, n_jobs: int | None
    ) -> Neighbourhoods | None:
        """The rows within a radius of each query, by distance or else by number."""
        zero = self._zero_queries(Q)
        try:
            if len(zero) and radius >= 1:
                return None
            found = self._get_index(n_jobs).query_radius_csr(Q, radius, by_distance=by_distance)
        except NearkinError:
            return None
        if not len(zero):
            return found
        queries = np.repeat(np.arange(len(found.starts) - 1), np.diff(found.starts))
        itself = (found.points == queries) & (Q is self._rows)
        return keep_entries(found, itself | ~np.isin(queries, zero))

    def fallback(self, estimator: Any) -> Any:
        """scikit-learn's own search of the rows, with the estimator's parameters."""
        if self._fallback is None:
            names = (
                "n_neighbors",
                "algorithm",
                "leaf_size",
                "metric",
                "p",
                "metric_params",
                "n_jobs",
            )
            plain = NearestNeighbors(**{name: getattr(estimator, name) for name in names})
            plain.fit(self._rows)._fit_X = self._rows  # In place of its copy of sparse rows.
            self._fallback = plain
        return self._fallback

    def _get_index(self, n_jobs: int | None) -> NeighborIndex:
        # By default, the threads of scikit-learn's brute force, which joblib's workers limit.
        threads = _openmp_effective_n_threads() if n_jobs is None else effective_n_jobs(n_jobs)
        index = self._index
        if index is None or index.n_jobs != threads:
            index = NeighborIndex(self._rows, self._metric, p=self._p, n_jobs=threads, copy=False)
            self._index = index
        return index

    def _zero_queries(self, Q: Any) -> Array:
        """The numbers of the queries that are all zeros, if the metric is cosine.

        An index has two such rows at distance 0. scikit-learn has them at 1, unless they are the
        same row of the same array.
        """
        if self._metric != "cosine":
            return np.empty(0, np.int64)
        rows = self._rows if Q is None else Q
        if not is_sparse(rows):
            return np.flatnonzero(~rows.any(axis=1))
        before = np.concatenate([[0], np.cumsum(rows.data != 0)])
        return np.flatnonzero(np.diff(before[rows.indptr]) == 0)

"""The public index."""

import numpy as np

from nearkin.errors import NearkinError
from nearkin.search.distinct import DistinctIndex
from nearkin.search.metrics import check_rows


class NeighborIndex:
    """Exact k nearest rows of X."""

    def __init__(self, X, metric="euclidean", *, p=2.0, n_jobs=None):
        X = np.array(X, np.float64, order="C")
        check_rows(X, metric)
        self._index = DistinctIndex(X, metric, p, n_jobs)

    def query(self, Q, k=10):
        """Distances and row numbers, each of shape (queries, k)."""
        if not 1 <= k <= len(self._index.points):
            raise NearkinError(f"k must be from 1 to {len(self._index.points)}; got {k}.")
        starts, distances, points = self._index.query_tied(Q, k)
        places = starts[:-1, None] + np.arange(k)
        return distances[places], points[places]

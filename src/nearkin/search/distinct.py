"""Search among distinct points."""

from typing import NamedTuple

import numpy as np

from nearkin.errors import NearkinError
from nearkin.search.metrics import TIE_TOLERANCE, check_rows, distances_to, metric_code


class Neighbourhoods(NamedTuple):
    """Query i's neighbours are at `starts[i]:starts[i + 1]`, by distance and then number."""

    starts: np.ndarray
    distances: np.ndarray
    points: np.ndarray


def _unit(X):
    norms = np.sqrt((X * X).sum(axis=1, keepdims=True))
    return np.hstack([X / np.where(norms == 0, 1, norms), norms == 0])


class DistinctIndex:
    """Exact search among float64 points that are already distinct and checked."""

    def __init__(self, points, metric="euclidean", p=2.0, threads=None):
        self.points, self.metric, self.p, self.threads = points, metric, float(p), threads
        self._code = metric_code(metric)

    def warm(self):
        """Build the engine now."""

    def query_tied(self, Q, k):
        """Each query's k nearest points, and every point tied with the k-th."""
        Q = np.ascontiguousarray(Q, np.float64)
        if Q.ndim != 2 or Q.shape[1] != self.points.shape[1]:
            raise NearkinError(f"Queries need {self.points.shape[1]} columns; got {Q.shape}.")
        check_rows(Q, self.metric)
        points = np.asarray(self.points)
        if self.metric == "cosine":
            points, Q = _unit(points), _unit(Q)
        k = min(k, len(points))
        starts, distances, found = [0], [np.empty(0)], [np.empty(0, np.int64)]
        every = np.empty(len(points))
        for query in Q:
            distances_to(points, query, self._code, self.p, every)
            near = np.flatnonzero(every <= np.partition(every, k - 1)[k - 1] * (1 + TIE_TOLERANCE))
            near = near[np.argsort(every[near], kind="stable")]
            starts.append(starts[-1] + len(near))
            distances.append(every[near])
            found.append(near)
        return Neighbourhoods(np.array(starts), np.concatenate(distances), np.concatenate(found))

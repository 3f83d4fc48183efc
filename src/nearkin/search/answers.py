"""Collects the answers to a batch of queries, from threads and engines in any order."""

from typing import NamedTuple

import numpy as np

from nearkin.data import Array, Floats, Ints
from nearkin.metrics import Formula
from nearkin.search.rerank import PADDING, UNANSWERED, Request, Shortlists, rerank

BRUTE_FORCE_TIES = 1 << 15  # Ties that one call holds; later queries wait for the next.
FIRST_PLACE = np.zeros(1, np.int64)
NO_ROWS = np.empty(0, np.int32)


class Neighbourhoods(NamedTuple):
    """CSR form: query i's neighbours are at `starts[i]:starts[i + 1]`, by distance, then number."""

    starts: Ints
    distances: Floats
    points: Ints


class Answers:
    """Each query's k nearest points, and in `ties` the further ones that tie with the k-th."""

    def __init__(self, searched: Array, formula: Formula, count: int, width: int) -> None:
        self._searched, self._formula = searched, formula.kernel_args
        self.distances, self.points = np.empty((count, width)), np.empty((count, width), np.int64)
        self.ties: list[tuple[Ints, Ints, Floats, Array]] = []

    def add(self, queries: Floats, places: Ints, request: Request, lists: Shortlists) -> Ints:
        """Rerank the shortlists of the queries numbered `places`. Returns the unanswered ones."""
        room = int(lists.counts.max())
        if request.tolerance:
            further = int(np.maximum(lists.counts - request.k, 0).sum())
            room += further if len(lists.rows) else min(further, BRUTE_FORCE_TIES)
        return places.compress(self._rerank(queries, places, request, lists, room) == UNANSWERED)

    def add_one(self, query: Floats, request: Request, everything: Shortlists) -> None:
        """Answer a lone query from a shortlist of every point."""
        self._rerank(query, FIRST_PLACE, request, everything, len(self._searched))

    def _rerank(
        self, queries: Floats, places: Ints, request: Request, lists: Shortlists, room: int
    ) -> Ints:
        scratch = np.empty((4, room + PADDING)), np.empty((4, room + PADDING), np.int32)
        tie_counts = np.empty(len(queries), np.int64)
        out = self.distances, self.points
        total = rerank(
            self._searched,
            queries,
            self._formula,
            request[:2],
            lists[:],
            places,
            out,
            scratch,
            tie_counts,
        )
        if total:
            tied = tie_counts > 0
            distances, rows = scratch[0][3, :total].copy(), scratch[1][3, :total].copy()
            self.ties.append((places[tied], tie_counts[tied], distances, rows))
        return tie_counts

    def neighbourhoods(self) -> Neighbourhoods:
        """The answers with their ties."""
        count, k = self.distances.shape
        starts = np.arange(0, (count + 1) * k, k)
        if not self.ties:
            return Neighbourhoods(starts, self.distances.ravel(), self.points.ravel())
        if count == 1:
            _, _, distances, points = self.ties[0]
            starts[1] += len(points)
            return Neighbourhoods(
                starts,
                np.concatenate((self.distances[0], distances)),
                np.concatenate((self.points[0], points)),
            )
        places, counts, distances, points = map(np.concatenate, zip(*self.ties, strict=True))
        extra = np.zeros(count + 1, np.int64)
        extra[places + 1] = counts
        starts += np.cumsum(extra)
        found = Neighbourhoods(starts, np.empty(starts[-1]), np.empty(starts[-1], np.int64))
        further = np.repeat(starts[places] + k - np.cumsum(counts) + counts, counts)
        further += np.arange(len(further))
        nearest = np.ones(starts[-1], np.bool_)
        nearest[further] = False
        found.distances[further], found.distances[nearest] = distances, self.distances.ravel()
        found.points[further], found.points[nearest] = points, self.points.ravel()
        return found


def every_point(queries: int, start: int, stop: int) -> Shortlists:
    """Shortlists that each hold all the points from `start` to `stop`."""
    return Shortlists(
        NO_ROWS, np.full(queries, start), np.full(queries, stop - start), np.full(queries, np.inf)
    )

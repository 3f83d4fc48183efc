"""Finds the neighbours of a query, or of a training sample that is left out, and takes the vote."""

from collections.abc import Iterator
from copy import copy
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from nearkin._util.threads import map_chunks
from nearkin.data import Floats, Ints
from nearkin.learn.neighbor_targets import (
    NeighborTargets,
    PointTargets,
    collect_targets,
    concatenate,
    merge_equal,
    nearest_distances,
    rows_by_point,
    truncate,
)
from nearkin.learn.samples import UniqueSamples
from nearkin.learn.settings import Distance, VoteParams
from nearkin.learn.vote import ClassWeights, vote_shares
from nearkin.search import DistinctIndex, Neighbourhoods, check_rows, distinct_rows
from nearkin.search.rows import is_sparse

# Neighbours held at once, which bounds the memory of a batch of any length.
BLOCK_NEIGHBOURS = 1 << 20
# The same if every point ties. It is larger, as a block must still give each thread work.
BLOCK_SPARSE_POINTS = 1 << 23
# Neighbours that vote in one task: enough to hide the cost of handing it to a thread.
TASK_NEIGHBOURS = 1 << 15
# A search goes deeper only for large groups or light rows, and then finds far more than it needs.
UNTRUNCATED_DEPTH = 150
NO_SHIFTS = np.empty((0, 0))


class IndexedPoints:
    """The distinct points of some rows, the point of each row, and a search index of the points."""

    def __init__(
        self, points: Floats, point_of_row: Ints, distance: Distance, threads: int | None
    ) -> None:
        self.points, self.point_of_row = points, point_of_row
        self.size, self.distance, self.threads = points.shape[0], distance, threads
        self.index = DistinctIndex(points, distance.metric, distance.p, threads)

    @classmethod
    def of(cls, points: Floats, distance: Distance, threads: int | None) -> Self:
        """From a point for each row."""
        check_rows(points)
        first, point_of_row = distinct_rows(points)
        distinct = points if len(first) == len(point_of_row) else points[first]
        return cls(distinct, point_of_row, distance, threads)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return IndexedPoints, (self.points, self.point_of_row, self.distance, self.threads)

    @cached_property
    def rows_by_point(self) -> tuple[Ints, Ints]:
        if self.size == len(self.point_of_row):
            return np.arange(self.size + 1), self.point_of_row
        return rows_by_point(self.point_of_row, self.size)

    @property
    def first_rows(self) -> Ints:
        """A row at each point."""
        starts, rows = self.rows_by_point
        return rows[starts[:-1]]

    def rows_at(self, points: Ints, distances: Floats) -> tuple[Ints, Floats]:
        """The rows at some points, with their distances, by distance and then by row."""
        starts, members = self.rows_by_point
        counts = starts[points + 1] - starts[points]
        within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        rows, distances = members[starts[points].repeat(counts) + within], distances.repeat(counts)
        return rows[np.lexsort((rows, distances))], distances

    def search(self, queries: Floats, depth: int) -> Iterator[Neighbourhoods]:
        """The `depth` nearest points and their ties, a block of queries at a time."""
        block = self._block(depth)
        for start in range(0, queries.shape[0], block):
            yield self.index.query_tied(queries[start : start + block], depth)

    def _block(self, depth: int) -> int:
        """How many queries to search at once.

        A sparse query is tied with all the rows that share no column with it, which may be most.
        """
        if is_sparse(self.points):
            return max(1, BLOCK_SPARSE_POINTS // self.size)
        return max(1, BLOCK_NEIGHBOURS // depth)

    def leave_out(
        self,
        samples: UniqueSamples,
        held: UniqueSamples,
        needed: float,
        regression: bool,
        shifts: Floats = NO_SHIFTS,
    ) -> NeighborTargets:
        """At least `needed` rows of neighbours for each of `held`, less its own CV group.

        Only `samples` vote. For `shifts`, see `distances.base.Candidate`.
        """
        index, point_of_sample, size = self.index, self.point_of_row[samples.rows], self.size
        if not np.bincount(point_of_sample, minlength=size).all():
            voting, point_of_sample = np.unique(point_of_sample, return_inverse=True)
            metric, p, size = self.distance.metric, self.distance.p, len(voting)
            index = DistinctIndex(self.points[voting], metric, p, self.threads)
        starts, order = rows_by_point(point_of_sample, size)
        at_points = PointTargets(starts, *samples.take(order)[1:], regression)
        depth = depth_without_group(at_points, needed)
        queries = self.points[self.point_of_row[held.rows]]
        if shifts.size:
            queries[:, -shifts.shape[1] :] += shifts[: len(queries)]

        def work(start: int, stop: int) -> NeighborTargets:
            near = index.query_tied(queries[start:stop], depth)
            neighbors = collect_targets(near, at_points, held.cv_groups[start:stop].copy())
            return truncate(neighbors, needed) if depth > UNTRUNCATED_DEPTH else neighbors

        return concatenate(map_chunks(work, len(held.rows), self._block(depth), 1))


class VoteResult(NamedTuple):
    """What `vote_shares` gives for each query, and the distance to its nearest training row."""

    shares: Floats
    nearest: Floats

    @classmethod
    def of(cls, neighbors: NeighborTargets, params: VoteParams, classes: ClassWeights) -> Self:
        """A query with no neighbour gets no vote, and a distance of 0."""
        nearest = nearest_distances(neighbors)
        return cls(vote_shares(neighbors, params, classes), nearest)

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))


class NeighborVoter:
    """Indexed points whose rows have targets and weights, and the parameters of their vote."""

    def __init__(
        self,
        indexed: IndexedPoints,
        targets: Floats,
        weights: Floats,
        params: VoteParams,
        classes: ClassWeights,
        regression: bool,
    ) -> None:
        self.indexed, self.params, self.classes = indexed, params, classes
        starts, rows = indexed.rows_by_point
        weights = weights[rows] / params.unit
        merged = NeighborTargets(starts.copy(), np.zeros(len(rows)), targets[rows], weights)
        if len(rows) > indexed.size:
            merged = merge_equal(merged, regression)
        self.point_targets = PointTargets(merged.starts, *merged[2:], regression=regression)
        self.depth = _depth(self.point_targets, params.needed)

    def with_params(self, params: VoteParams) -> Self:
        """The same rows under another k and vote."""
        other = copy(self)
        other.params, other.depth = params, _depth(self.point_targets, params.needed)
        return other

    def vote(self, near: Neighbourhoods) -> VoteResult:
        """The vote on each query of a block."""

        def work(start: int, stop: int) -> VoteResult:
            part = Neighbourhoods(near.starts[start : stop + 1], near.distances, near.points)
            neighbors = collect_targets(part, self.point_targets)
            return VoteResult.of(neighbors, self.params, self.classes)

        count, chunk = len(near.starts) - 1, max(1, TASK_NEIGHBOURS // self.depth)
        return VoteResult.concatenate(map_chunks(work, count, chunk, self.indexed.threads))


def depth_without_group(at_points: PointTargets, needed: float) -> int:
    """How many points are sure to hold `needed` rows once any one CV group has left."""
    grouped = at_points.cv_groups[at_points.cv_groups >= 0]
    return _depth(at_points, needed) + int(np.bincount(grouped).max() if len(grouped) else 1)


def _depth(at_points: PointTargets, needed: float) -> int:
    """How many points are sure to hold `needed` rows, even if they are the lightest."""
    if at_points.weights.min() == 1:
        return int(np.ceil(needed))
    lightest = np.sort(np.add.reduceat(at_points.weights, at_points.starts[:-1]))
    return int(np.searchsorted(np.cumsum(lightest), needed)) + 1

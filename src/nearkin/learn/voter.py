"""The training points with their ballots: finds the slate of a query, or of a row left out."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from nearkin._util.threads import map_chunks
from nearkin.data import Floats, Ints
from nearkin.learn.neighbor_targets import (
    NeighborTargets,
    PointTargets,
    collect_targets,
    concatenate,
    merge_equal,
    rows_by_point,
    truncate,
)
from nearkin.learn.samples import UniqueSamples
from nearkin.learn.settings import Distance, VoteParams
from nearkin.learn.vote import ClassWeights, vote_shares
from nearkin.search import DistinctIndex, Neighbourhoods, check_rows, distinct_rows

# Neighbours held at once, which bounds the memory of a batch of any length.
BLOCK_NEIGHBOURS = 1 << 20
# Neighbours tallied in one task: enough to hide the cost of handing it to a thread.
TASK_NEIGHBOURS = 1 << 15
# A search goes deeper only for large groups or light rows, and then finds far more than it needs.
UNTRIMMED_DEPTH = 150
NO_SHIFTS = np.empty((0, 0))


class IndexedPoints:
    """The distinct points of some rows, and their index."""

    def __init__(
        self, points: Floats, point_of_row: Ints, distance: Distance, threads: int | None
    ) -> None:
        self.points = points
        self.point_of_row = point_of_row
        self.distance = distance
        self.threads = threads
        self.index = DistinctIndex(points, distance.metric, distance.p, threads)

    @classmethod
    def of(cls, points: Floats, distance: Distance, threads: int | None) -> "IndexedPoints":
        check_rows(points)
        first, point_of_row = distinct_rows(points)
        distinct = points if len(first) == len(points) else points[first]
        return cls(distinct, point_of_row, distance, threads)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return IndexedPoints, (self.points, self.point_of_row, self.distance, self.threads)

    @cached_property
    def members(self) -> tuple[Ints, Ints]:
        if len(self.points) == len(self.point_of_row):
            return np.arange(len(self.points) + 1), self.point_of_row
        return rows_by_point(self.point_of_row, len(self.points))

    def leave_out(
        self,
        samples: UniqueSamples,
        validation: UniqueSamples,
        needed: float,
        shifts: Floats = NO_SHIFTS,
    ) -> NeighborTargets:
        """The slate of each probe among `cases`, which cover every point, without its owner.

        The first rows of `shifts` are added to the last coordinates of the probes.
        """
        starts, order = rows_by_point(self.point_of_row[samples.rows], len(self.points))
        point_targets = PointTargets(
            starts, samples.targets[order], samples.weights[order], samples.cv_groups[order]
        )
        grouped = samples.cv_groups[samples.cv_groups >= 0]
        lost = np.bincount(grouped).max() if len(grouped) else 1
        depth = _depth(point_targets, needed) + int(lost)
        queries = self.points[self.point_of_row[validation.rows]]
        if shifts.size:
            queries[:, -shifts.shape[1] :] += shifts[: len(queries)]

        def work(start: int, stop: int) -> NeighborTargets:
            near = self.index.query_tied(queries[start:stop], depth)
            neighbors = collect_targets(
                near, point_targets, validation.cv_groups[start:stop].copy()
            )
            return truncate(neighbors, needed) if depth > UNTRIMMED_DEPTH else neighbors

        return concatenate(map_chunks(work, len(queries), max(1, BLOCK_NEIGHBOURS // depth), 1))


class VoteResult(NamedTuple):
    """What `tally` gives for each query, and the distance to its nearest training row."""

    shares: Floats
    nearest: Floats

    @staticmethod
    def joined(parts: "list[VoteResult]") -> "VoteResult":
        if len(parts) == 1:
            return parts[0]
        return VoteResult(*map(np.concatenate, zip(*parts, strict=True)))


class NeighborVoter:
    """A space whose rows have targets and weights, under one rule."""

    def __init__(
        self,
        indexed: IndexedPoints,
        targets: Floats,
        weights: Floats,
        vote_params: VoteParams,
        classes: ClassWeights,
    ) -> None:
        self.indexed, self.vote_params, self.classes = indexed, vote_params, classes
        starts, rows = indexed.members
        at_points = NeighborTargets(
            starts.copy(), np.zeros(len(rows)), targets[rows], weights[rows] / vote_params.unit
        )
        if len(rows) > len(indexed.points):
            at_points = merge_equal(at_points)
        self.point_targets = PointTargets(at_points.starts, at_points.targets, at_points.weights)
        self.depth = _depth(self.point_targets, vote_params.needed)

    def near(self, queries: Floats) -> Neighbourhoods:
        """Every point that could vote on each query."""
        return self.indexed.index.query_tied(queries, self.depth)

    def decide(self, queries: Floats) -> VoteResult:
        if len(queries) == 0:
            return VoteResult(np.empty((0, max(1, len(self.classes.sizes)))), np.empty(0))
        parts: list[VoteResult] = []
        block = max(1, BLOCK_NEIGHBOURS // self.depth)
        for start in range(0, len(queries), block):
            parts += self._decide_block(self.near(queries[start : start + block]))
        return VoteResult.joined(parts)

    def _decide_block(self, near: Neighbourhoods) -> list[VoteResult]:
        def work(start: int, stop: int) -> VoteResult:
            part = Neighbourhoods(near.starts[start : stop + 1], near.distances, near.points)
            return vote_result(
                collect_targets(part, self.point_targets), self.vote_params, self.classes
            )

        chunk = max(1, TASK_NEIGHBOURS // self.depth)
        return map_chunks(work, len(near.starts) - 1, chunk, self.indexed.threads)


def vote_result(
    neighbors: NeighborTargets, vote_params: VoteParams, classes: ClassWeights
) -> VoteResult:
    """The vote on a slate in which every query has an entry."""
    return VoteResult(
        vote_shares(neighbors, vote_params, classes), neighbors.distances[neighbors.starts[:-1]]
    )


def _depth(point_targets: PointTargets, needed: float) -> int:
    """How many points are sure to hold `needed` rows, even if they are the lightest."""
    if point_targets.weights.min() == 1:
        return int(np.ceil(needed))
    lightest = np.sort(np.add.reduceat(point_targets.weights, point_targets.starts[:-1]))
    return int(np.searchsorted(np.cumsum(lightest), needed)) + 1

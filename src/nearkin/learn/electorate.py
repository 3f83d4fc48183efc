"""The training points with their ballots: finds the slate of a query, or of a row left out."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from nearkin.data import Floats, Ints
from nearkin.learn.cases import Cases
from nearkin.learn.settings import Distance, Rule
from nearkin.learn.slate import Ballots, Slate, gather, members, stacked, tidied, trimmed
from nearkin.learn.vote import Classes, tally
from nearkin.search import DistinctIndex, Neighbourhoods, check_rows, distinct_rows
from nearkin.threads import map_chunks

# Neighbours held at once, which bounds the memory of a batch of any length.
BLOCK_NEIGHBOURS = 1 << 20
# Neighbours tallied in one task: enough to hide the cost of handing it to a thread.
TASK_NEIGHBOURS = 1 << 15
# A search goes deeper only for large groups or light rows, and then finds far more than it needs.
UNTRIMMED_DEPTH = 150
NO_SHIFTS = np.empty((0, 0))


class Space:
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
    def of(cls, points: Floats, distance: Distance, threads: int | None) -> "Space":
        check_rows(points)
        first, point_of_row = distinct_rows(points)
        distinct = points if len(first) == len(points) else points[first]
        return cls(distinct, point_of_row, distance, threads)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Space, (self.points, self.point_of_row, self.distance, self.threads)

    @cached_property
    def members(self) -> tuple[Ints, Ints]:
        if len(self.points) == len(self.point_of_row):
            return np.arange(len(self.points) + 1), self.point_of_row
        return members(self.point_of_row, len(self.points))

    def leave_out(
        self, cases: Cases, probes: Cases, needed: float, shifts: Floats = NO_SHIFTS
    ) -> Slate:
        """The slate of each probe among `cases`, which cover every point, without its owner.

        The first rows of `shifts` are added to the last coordinates of the probes.
        """
        starts, order = members(self.point_of_row[cases.rows], len(self.points))
        ballots = Ballots(starts, cases.targets[order], cases.weights[order], cases.owners[order])
        grouped = cases.owners[cases.owners >= 0]
        lost = np.bincount(grouped).max() if len(grouped) else 1
        depth = _depth(ballots, needed) + int(lost)
        queries = self.points[self.point_of_row[probes.rows]]
        if shifts.size:
            queries[:, -shifts.shape[1] :] += shifts[: len(queries)]

        def work(start: int, stop: int) -> Slate:
            near = self.index.query_tied(queries[start:stop], depth)
            slate = gather(near, ballots, probes.owners[start:stop].copy())
            return trimmed(slate, needed) if depth > UNTRIMMED_DEPTH else slate

        return stacked(map_chunks(work, len(queries), max(1, BLOCK_NEIGHBOURS // depth), 1))


class Verdicts(NamedTuple):
    """What `tally` gives for each query, and the distance to its nearest training row."""

    shares: Floats
    nearest: Floats

    @staticmethod
    def joined(parts: "list[Verdicts]") -> "Verdicts":
        if len(parts) == 1:
            return parts[0]
        return Verdicts(*map(np.concatenate, zip(*parts, strict=True)))


class Electorate:
    """A space whose rows have targets and weights, under one rule."""

    def __init__(
        self, space: Space, targets: Floats, weights: Floats, rule: Rule, classes: Classes
    ) -> None:
        self.space, self.rule, self.classes = space, rule, classes
        starts, rows = space.members
        at_points = Slate(
            starts.copy(), np.zeros(len(rows)), targets[rows], weights[rows] / rule.unit
        )
        if len(rows) > len(space.points):
            at_points = tidied(at_points)
        self.ballots = Ballots(at_points.starts, at_points.targets, at_points.weights)
        self.depth = _depth(self.ballots, rule.needed)

    def near(self, queries: Floats) -> Neighbourhoods:
        """Every point that could vote on each query."""
        return self.space.index.query_tied(queries, self.depth)

    def decide(self, queries: Floats) -> Verdicts:
        if len(queries) == 0:
            return Verdicts(np.empty((0, max(1, len(self.classes.sizes)))), np.empty(0))
        parts: list[Verdicts] = []
        block = max(1, BLOCK_NEIGHBOURS // self.depth)
        for start in range(0, len(queries), block):
            parts += self._decide_block(self.near(queries[start : start + block]))
        return Verdicts.joined(parts)

    def _decide_block(self, near: Neighbourhoods) -> list[Verdicts]:
        def work(start: int, stop: int) -> Verdicts:
            part = Neighbourhoods(near.starts[start : stop + 1], near.distances, near.points)
            return verdicts(gather(part, self.ballots), self.rule, self.classes)

        chunk = max(1, TASK_NEIGHBOURS // self.depth)
        return map_chunks(work, len(near.starts) - 1, chunk, self.space.threads)


def verdicts(slate: Slate, rule: Rule, classes: Classes) -> Verdicts:
    """The vote on a slate in which every query has an entry."""
    return Verdicts(tally(slate, rule, classes), slate.distances[slate.starts[:-1]])


def _depth(ballots: Ballots, needed: float) -> int:
    """How many points are sure to hold `needed` rows, even if they are the lightest."""
    if ballots.weights.min() == 1:
        return int(np.ceil(needed))
    lightest = np.sort(np.add.reduceat(ballots.weights, ballots.starts[:-1]))
    return int(np.searchsorted(np.cumsum(lightest), needed)) + 1

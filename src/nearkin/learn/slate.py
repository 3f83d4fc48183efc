"""Slates: who stands how near each query, in an order that depends on content alone.

A vote reads nothing but a slate, so the order of the training rows, and the way in which they are
split between shards, cannot change it.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin.data import Floats, Ints
from nearkin.jit import lean_kernel
from nearkin.search import TIE_TOLERANCE, Neighbourhoods

NOBODY = np.empty(0, dtype=np.int64)


class Slate(NamedTuple):
    """Query q has the entries `starts[q]:starts[q + 1]`, ordered by distance, then target.

    A target is a class number or a value to predict; a weight counts rows.
    """

    starts: Ints
    distances: Floats
    targets: Floats
    weights: Floats


class Ballots(NamedTuple):
    """Point p casts the ballots `starts[p]:starts[p + 1]`.

    `owners` is used to leave rows out. An owner of 0 or more is a group, which leaves as a whole. A
    negative owner has one ballot, of which one unit of weight leaves.
    """

    starts: Ints
    targets: Floats
    weights: Floats
    owners: Ints = NOBODY


def members(point_of_row: Ints, points: int) -> tuple[Ints, Ints]:
    """Point p stands for the rows `rows[starts[p]:starts[p + 1]]`. Returns `starts, rows`."""
    starts = np.zeros(points + 1, dtype=np.int64)
    np.cumsum(np.bincount(point_of_row, minlength=points), out=starts[1:])
    return starts, np.argsort(point_of_row, kind="stable")


def gather(near: Neighbourhoods, ballots: Ballots, absent: Ints = NOBODY) -> Slate:
    """The slate of each neighbourhood, without the owner `absent[q]` where that is given."""
    size = _count(near.starts, near.points, ballots.starts)
    slate = Slate(
        np.empty(len(near.starts), np.int64), np.empty(size), np.empty(size), np.empty(size)
    )
    arguments: tuple[Any, ...] = (*near, *ballots, absent, *slate)
    _gather(*arguments)
    return tidied(slate)


def tidied(slate: Slate) -> Slate:
    """Merge, in place, the entries of a query that agree in distance and target.

    The entries must already be in order of distance.
    """
    _tidy(*slate)
    size = slate.starts[-1]
    return Slate(slate.starts, slate.distances[:size], slate.targets[:size], slate.weights[:size])


def trimmed(slate: Slate, needed: float) -> Slate:
    """Without the entries beyond those that hold `needed` rows and those tied with them."""
    if len(slate.weights) == 0:
        return slate
    lengths = np.diff(slate.starts)
    before = np.concatenate(([0.0], np.cumsum(slate.weights)))
    last = np.searchsorted(before, before[slate.starts[:-1]] + needed + 1)
    edge = slate.distances[np.minimum(last, slate.starts[1:]) - 1]
    keep = slate.distances <= np.repeat(edge, lengths) * (1 + TIE_TOLERANCE)
    starts = np.concatenate(([0], np.cumsum(keep)))[slate.starts]
    return Slate(starts, slate.distances[keep], slate.targets[keep], slate.weights[keep])


def stacked(slates: list[Slate]) -> Slate:
    """The queries of some slates, one slate after another."""
    if len(slates) == 1:
        return slates[0]
    starts, distances, targets, weights = zip(*slates, strict=True)
    ends = np.cumsum(np.concatenate([[0], *map(np.diff, starts)]))
    return Slate(ends, np.concatenate(distances), np.concatenate(targets), np.concatenate(weights))


def pooled(slates: list[Slate], needed: float) -> Slate:
    """One slate from several for the same queries, as if all their rows had been in one place."""
    starts, *fields = zip(*slates, strict=True)
    queries = np.arange(len(starts[0]) - 1)
    query = np.concatenate([np.repeat(queries, np.diff(own)) for own in starts])
    distances, targets, weights = map(np.concatenate, fields)
    order = np.lexsort((distances, query))
    whole = Slate(np.sum(starts, axis=0), distances[order], targets[order], weights[order])
    return trimmed(tidied(whole), needed)


@lean_kernel
def _count(near_starts: Ints, points: Ints, ballot_starts: Ints) -> int:
    size = 0
    for place in range(near_starts[0], near_starts[-1]):
        size += ballot_starts[points[place] + 1] - ballot_starts[points[place]]
    return size


@lean_kernel
def _gather(
    near_starts: Ints,
    near_distances: Floats,
    points: Ints,
    ballot_starts: Ints,
    ballot_targets: Floats,
    ballot_weights: Floats,
    owners: Ints,
    absent: Ints,
    starts: Ints,
    distances: Floats,
    targets: Floats,
    weights: Floats,
) -> None:
    size = starts[0] = 0
    for q in range(len(starts) - 1):
        for place in range(near_starts[q], near_starts[q + 1]):
            for ballot in range(ballot_starts[points[place]], ballot_starts[points[place] + 1]):
                weight = ballot_weights[ballot]
                if len(absent) and owners[ballot] == absent[q]:
                    weight = weight - 1.0 if absent[q] < 0 else 0.0
                if weight > 0.0:
                    distances[size] = near_distances[place]
                    targets[size] = ballot_targets[ballot]
                    weights[size] = weight
                    size += 1
        starts[q + 1] = size


@lean_kernel
def _tidy(starts: Ints, distances: Floats, targets: Floats, weights: Floats) -> None:
    size = low = 0
    for q in range(len(starts) - 1):
        end = starts[q + 1]
        while low < end:
            high = low + 1
            while high < end and distances[high] == distances[low]:
                high += 1
            # A Shell sort by target, then weight, so that fractional weights add up in one order.
            gap = (high - low) // 2
            while gap:
                for i in range(low + gap, high):
                    target, weight, j = targets[i], weights[i], i - gap
                    while j >= low and (
                        targets[j] > target or (targets[j] == target and weights[j] > weight)
                    ):
                        targets[j + gap], weights[j + gap] = targets[j], weights[j]
                        j -= gap
                    targets[j + gap], weights[j + gap] = target, weight
                gap = 1 if gap == 2 else gap * 5 // 11
            for i in range(low, high):
                if i > low and targets[i] == targets[size - 1]:
                    weights[size - 1] += weights[i]
                else:
                    distances[size], targets[size], weights[size] = (
                        distances[i],
                        targets[i],
                        weights[i],
                    )
                    size += 1
            low = high
        starts[q + 1] = size

"""The targets and weights of each query's neighbours, sorted by distance, in CSR form.

A vote reads nothing else, and the order depends on content alone. So neither the order of the
training rows nor the way in which they are split between shards can change a vote.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin._util.jit import inline, noalloc_kernel
from nearkin.data import Floats, Ints
from nearkin.search import TIE_TOLERANCE, Neighbourhoods
from nearkin.search.simd.memory import prefetch

READ_AHEAD = 24  # Neighbours whose targets are on their way from memory.
NO_GROUPS = np.empty(0, dtype=np.int64)
# In regression, more targets than this at one point or distance are replaced by two that have their
# weight, mean and variance. That is all that a vote reads, so ties cost no more than with classes.
MOST_TIED_TARGETS = 64


class NeighborTargets(NamedTuple):
    """Query q has the entries `starts[q]:starts[q + 1]`, ordered by distance, then target.

    A target is a class number or a value to predict; a weight counts rows.
    """

    starts: Ints
    distances: Floats
    targets: Floats
    weights: Floats


class PointTargets(NamedTuple):
    """The targets of the rows at each point: point p has `starts[p]:starts[p + 1]`, never none.

    `cv_groups` is needed only to leave samples out; see `UniqueSamples`.
    """

    starts: Ints
    targets: Floats
    weights: Floats
    cv_groups: Ints = NO_GROUPS
    regression: bool = False


def rows_by_point(point_of_row: Ints, points: int) -> tuple[Ints, Ints]:
    """Point p stands for the rows `rows[starts[p]:starts[p + 1]]`. Returns `starts, rows`."""
    starts = np.zeros(points + 1, dtype=np.int64)
    np.cumsum(np.bincount(point_of_row, minlength=points), out=starts[1:])
    return starts, np.argsort(point_of_row, kind="stable")


def collect_targets(
    near: Neighbourhoods, point_targets: PointTargets, absent: Ints = NO_GROUPS
) -> NeighborTargets:
    """The targets at each query's points, less the CV group `absent[q]` where that is given."""
    if len(point_targets.targets) < len(point_targets.starts):  # Each point has one entry.
        size = int(near.starts[-1] - near.starts[0])
    else:
        size = _count(near.starts, near.points, point_targets.starts, point_targets.regression)
    neighbors = NeighborTargets(
        np.empty(len(near.starts), np.int64), np.empty(size), np.empty(size), np.empty(size)
    )
    arguments: tuple[Any, ...] = (*near, *point_targets, absent, *neighbors)
    _collect(*arguments)
    return merge_equal(neighbors, point_targets.regression)


def merge_equal(neighbors: NeighborTargets, regression: bool = False) -> NeighborTargets:
    """Merge, in place, the entries of a query that agree in distance and target.

    The entries must already be in order of distance.
    """
    _merge(*neighbors, regression)
    size = neighbors.starts[-1]
    return NeighborTargets(
        neighbors.starts,
        neighbors.distances[:size],
        neighbors.targets[:size],
        neighbors.weights[:size],
    )


def nearest_distances(neighbors: NeighborTargets) -> Floats:
    """The distance of each query's first entry, or 0 if it has none."""
    nearest = np.empty(len(neighbors.starts) - 1)
    _take_firsts(neighbors.starts, neighbors.distances, nearest)
    return nearest


def truncate(neighbors: NeighborTargets, needed: float) -> NeighborTargets:
    """Without the entries beyond those that hold `needed` rows and those tied with them."""
    if len(neighbors.weights) == 0:
        return neighbors
    lengths = np.diff(neighbors.starts)
    before = np.concatenate(([0.0], np.cumsum(neighbors.weights)))
    last = np.searchsorted(before, before[neighbors.starts[:-1]] + needed + 1)
    edge = neighbors.distances[np.minimum(last, neighbors.starts[1:]) - 1]
    keep = neighbors.distances <= np.repeat(edge, lengths) * (1 + TIE_TOLERANCE)
    starts = np.concatenate(([0], np.cumsum(keep)))[neighbors.starts]
    return NeighborTargets(
        starts, neighbors.distances[keep], neighbors.targets[keep], neighbors.weights[keep]
    )


def concatenate(parts: list[NeighborTargets]) -> NeighborTargets:
    """The queries of each part, one part after another."""
    if len(parts) == 1:
        return parts[0]
    starts, distances, targets, weights = zip(*parts, strict=True)
    ends = np.cumsum(np.concatenate([[0], *map(np.diff, starts)]))
    return NeighborTargets(
        ends, np.concatenate(distances), np.concatenate(targets), np.concatenate(weights)
    )


def merge_shards(parts: list[NeighborTargets], needed: float) -> NeighborTargets:
    """The neighbours that several shards found for the same queries, as if they were one."""
    starts, *fields = zip(*parts, strict=True)
    queries = np.arange(len(starts[0]) - 1)
    query = np.concatenate([np.repeat(queries, np.diff(own)) for own in starts])
    distances, targets, weights = map(np.concatenate, fields)
    order = np.lexsort((distances, query))
    whole = NeighborTargets(
        np.sum(starts, axis=0), distances[order], targets[order], weights[order]
    )
    return truncate(merge_equal(whole), needed)


@noalloc_kernel
def _take_firsts(starts: Ints, distances: Floats, out: Floats) -> None:
    for q in range(len(out)):
        out[q] = distances[starts[q]] if starts[q] < starts[q + 1] else 0.0


@inline
def _summarize(targets: Floats, weights: Floats, low: int, high: int) -> int:
    """Replace many entries by their mean plus and minus their deviation. Returns their new end."""
    if high - low <= MOST_TIED_TARGETS:
        return high
    total = mean = square = 0.0
    for i in range(low, high):
        total += weights[i]
        mean += weights[i] * (targets[i] - targets[low])
    mean = mean / total + targets[low]
    for i in range(low, high):
        square += weights[i] * (targets[i] - mean) * (targets[i] - mean)
    targets[low], targets[low + 1] = mean - (square / total) ** 0.5, mean + (square / total) ** 0.5
    weights[low] = weights[low + 1] = total / 2
    return low + 2


@noalloc_kernel
def _count(near_starts: Ints, points: Ints, point_starts: Ints, regression: bool) -> int:
    """Room for what `_collect` keeps, and for one point's entries before they are summarized."""
    size = largest = 0
    for place in range(near_starts[0], near_starts[-1]):
        count = point_starts[points[place] + 1] - point_starts[points[place]]
        size += MOST_TIED_TARGETS if regression and count > MOST_TIED_TARGETS else count
        largest = count if count > largest else largest
    return size + largest


@noalloc_kernel
def _collect(
    near_starts: Ints,
    near_distances: Floats,
    points: Ints,
    point_starts: Ints,
    point_values: Floats,
    point_weights: Floats,
    cv_groups: Ints,
    regression: bool,
    absent: Ints,
    starts: Ints,
    distances: Floats,
    targets: Floats,
    weights: Floats,
) -> None:
    size = starts[0] = 0
    last, one_each = near_starts[-1] - 1, len(point_values) < len(point_starts)
    for q in range(len(starts) - 1):
        for place in range(near_starts[q], near_starts[q + 1]):
            later, low = points[min(place + READ_AHEAD, last)], points[place]
            high, first = low + 1, size
            if not one_each:
                prefetch(point_starts, points[min(place + 2 * READ_AHEAD, last)])
                later, low, high = point_starts[later], point_starts[low], point_starts[high]
            prefetch(point_values, later)
            prefetch(point_weights, later)
            for entry in range(low, high):
                weight = point_weights[entry]
                if len(absent) and cv_groups[entry] == absent[q]:
                    weight = weight - 1.0 if absent[q] < 0 else 0.0
                if weight > 0.0:
                    distances[size] = near_distances[place]
                    targets[size] = point_values[entry]
                    weights[size] = weight
                    size += 1
            if regression:
                size = _summarize(targets, weights, first, size)
        starts[q + 1] = size


@noalloc_kernel
def _merge(
    starts: Ints, distances: Floats, targets: Floats, weights: Floats, regression: bool
) -> None:
    size = low = 0
    for q in range(len(starts) - 1):
        end = starts[q + 1]
        while low < end:
            high = low + 1
            while high < end and distances[high] == distances[low]:
                high += 1
            # A Shell sort by target, then weight, so that fractional weights add up in one order.
            stride = (high - low) // 2
            while stride:
                for i in range(low + stride, high):
                    target, weight, j = targets[i], weights[i], i - stride
                    while j >= low and (
                        targets[j] > target or (targets[j] == target and weights[j] > weight)
                    ):
                        targets[j + stride], weights[j + stride] = targets[j], weights[j]
                        j -= stride
                    targets[j + stride], weights[j + stride] = target, weight
                stride = 1 if stride == 2 else stride * 5 // 11
            first = size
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
            if regression:
                size = _summarize(targets, weights, first, size)
            low = high
        starts[q + 1] = size

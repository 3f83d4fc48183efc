"""Searches the k-d tree depth first, nearest box first, a vector of boxes or points at a time.

A *key* is a distance in the tree's own arithmetic, squared if the norm is Euclidean.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin._util.jit import inline, noalloc_kernel
from nearkin.data import Array, Floats, Ints
from nearkin.metrics import EUCLIDEAN
from nearkin.search.distance import accumulate
from nearkin.search.engines.kdtree.build import FANOUT, LEAF_SIZE, Nodes
from nearkin.search.engines.rescaling import Rescaling
from nearkin.search.rerank import PADDING, Shortlists, keep_within, kth_bound
from nearkin.search.simd.memory import compress_store, get, load, put, store
from nearkin.search.simd.networks import min_and_lane
from nearkin.search.simd.vector import (
    LANES,
    Lanes,
    abs,
    first_lanes,
    full,
    maximum,
    minimum,
    popcount,
    reduce_min,
    sqrt,
    where,
)

SORT_BOX_SIZE = 1024  # Queries are sorted by the first box on their way that is this small.


class Margins(NamedTuple):
    """Bounds on the rounding error of a distance in the tree, and how far a shortlist must go.

    The true distance is at most `relative * distance + absolute + per_unit * |query|`, and the
    other way round. A shortlist's radius is `reach` times the most that the k-th distance can be.
    """

    relative: float
    absolute: float
    per_unit: float
    reach: float


@inline
def _load_query(queries: Floats, query: int, rescaling: Rescaling, point: Array) -> float:
    """Put a query's rescaled coordinates in `point`, and return the sum of their magnitudes."""
    size = 0.0
    for column in range(len(point)):
        centred = get(queries, query * len(point) + column) - rescaling.origins[0, column]
        value = centred * rescaling.scale
        point[column] = minimum(maximum(value, -rescaling.limit), rescaling.limit)
        size += abs(point[column])
    return size


@inline
def _box_distances(boxes: Array, node: int, point: Array, norm: int) -> Lanes:
    """The least key that a point in each child of a node can have."""
    keys = full(point.dtype.type(0), FANOUT)
    for column in range(len(point)):
        at = (node * len(point) + column) * 2 * FANOUT
        here = full(point[column], FANOUT)
        differences = maximum(
            load(boxes, at, FANOUT) - here, here - load(boxes, at + FANOUT, FANOUT)
        )
        keys = accumulate(norm, keys, maximum(differences, 0))
    return keys


@noalloc_kernel
def fill_sort_keys(
    nodes: Nodes, rescaling: Rescaling, queries: Floats, point: Array, sort_keys: Array
) -> None:
    """Note for each query roughly where in the tree's order it lies, from 0 to 65535."""
    for query in range(len(queries)):
        _load_query(queries, query, rescaling, point)
        node = 0
        while True:
            keys = _box_distances(nodes.boxes, node, point, EUCLIDEAN)
            child = min_and_lane(keys)[1]
            start = nodes.cuts[node, child]
            if nodes.cuts[node, child + 1] - start <= SORT_BOX_SIZE:
                break
            node = nodes.children[node, child]
        sort_keys[query] = start * (65535 / len(nodes.rows))


@inline
def _largest_key(radius: float, margin: float, margins: Margins, norm: int) -> float:
    """The most that a point within `radius` can be given as its key."""
    furthest = radius * margins.relative + margin
    return furthest * furthest if norm == EUCLIDEAN else furthest


@inline
def _shrink_radius(
    radius: float, limit: Any, kth: float, margin: float, margins: Margins, norm: int
) -> tuple[float, Any]:
    """The radius and the limit on keys, once k points are known to have keys up to `kth`."""
    distance = sqrt(np.float64(kth)) if norm == EUCLIDEAN else np.float64(kth)
    radius = minimum(radius, (distance * margins.relative + margin) * margins.reach)
    return radius, minimum(limit, _largest_key(radius, margin, margins, norm))


@noalloc_kernel
def traverse(
    nodes: Nodes,
    rescaling: Rescaling,
    queries: Floats,
    wanted: tuple[int, int, float],
    margins: Margins,
    buffers: tuple[Array, Array, Array, Ints],
    lists: Shortlists,
) -> int:
    """Fill in the shortlists, and return the number of leaves and nodes that were visited.

    Once k points are known, the k-th of them gives a radius. A box or a point is passed over only
    if its key is above `limit`, the most that a point within that radius can be given.
    `wanted` is k, the norm, and the rescaled radius to start from.
    """
    k, norm, first_radius = wanted
    point, keys, pending, path = buffers
    capacity = len(keys) - LEAF_SIZE - PADDING
    stride = nodes.columns.shape[1]
    begin = visits = 0
    for query in range(len(queries)):
        margin = _load_query(queries, query, rescaling, point) * margins.per_unit + margins.absolute
        limit = point.dtype.type(rescaling.limit * rescaling.limit * len(point) * 8)
        radius = first_radius
        limit = minimum(limit, _largest_key(radius, margin, margins, norm))
        count, checked, shrink_at = (0, k - 1, minimum(k, capacity)) if k > 1 else (0, 1, LANES)
        depth = node = 0
        boxes = _box_distances(nodes.boxes, node, point, norm)
        while depth >= 0:
            nearest, child = min_and_lane(boxes)
            if nearest > limit:
                depth -= 1
                node = get(path, maximum(depth, 0))
                boxes = load(pending, maximum(depth, 0) * FANOUT, FANOUT)
            else:
                visits += 1
                boxes = where(~(1 << child), boxes, np.inf)
                inner = get(nodes.children, node * FANOUT + child)
                if inner:
                    store(pending, depth * FANOUT, boxes)
                    put(path, depth, node)
                    depth, node = depth + 1, inner
                    boxes = _box_distances(nodes.boxes, node, point, norm)
                    continue
                start = get(nodes.cuts, node * (FANOUT + 1) + child)
                size = get(nodes.cuts, node * (FANOUT + 1) + child + 1) - start
                sums = full(point.dtype.type(0), LEAF_SIZE)
                for column in range(len(point)):
                    values = load(nodes.columns, column * stride + start, LEAF_SIZE)
                    sums = accumulate(norm, sums, values - point[column])
                inside = (sums <= limit) & first_lanes(size)
                if inside:
                    if k == 1:  # The bound is at hand, so the rest of the leaf need not be listed.
                        kth = reduce_min(where(inside, sums, np.inf))
                        radius, limit = _shrink_radius(radius, limit, kth, margin, margins, norm)
                        inside &= sums <= limit
                    compress_store(keys, count, sums, inside)
                    compress_store(
                        lists.rows, begin + count, load(nodes.rows, start, LEAF_SIZE), inside
                    )
                    count += popcount(inside)
            if count >= shrink_at or (depth < 0 and count > checked):
                if count >= k:
                    kth = kth_bound(keys, 0, count, k)
                    radius, limit = _shrink_radius(radius, limit, kth, margin, margins, norm)
                    count = checked = keep_within(keys, lists.rows, begin, count, limit)
                shrink_at = count + count // 2 + 1
                if shrink_at > capacity:
                    count, radius = 0, -rescaling.scale
                    break
        lists.begins[query], lists.counts[query] = begin, count
        lists.radii[query] = radius / rescaling.scale
        begin += count
    return visits

"""The engine for few columns: walks a tree of boxes, nearest box first."""

from typing import Any, NamedTuple

import numpy as np

from nearkin._util.jit import inline, noalloc_kernel
from nearkin._util.threads import Scratch
from nearkin.data import Array, Floats, Ints
from nearkin.search.frame import Frame, find_frame
from nearkin.search.memory import get, load, pack, put, store
from nearkin.search.metrics import EUCLIDEAN, Metric, add_gap
from nearkin.search.networks import least_lane
from nearkin.search.partition import FAN, LEAF, Nodes, grow
from nearkin.search.ranking import PADDING, Request, Shortlists, keep_within, kth_bound
from nearkin.search.simd import (
    LANES,
    Lanes,
    bit_count,
    first_lanes,
    full,
    magnitude,
    maximum,
    minimum,
    root,
    smallest,
    where,
)

CACHED_BYTES = 1 << 20  # Sorting the queries pays only for a tree larger than a core's cache.
ALWAYS_PRUNES = 5  # With this few columns a query opens few boxes, and no scan is faster.
CHUNK_BYTES = 2.5e9  # What a core reads in about a quarter of a second.
CHUNK_QUERIES = 4096  # Enough that Python takes a small part of the time.
HOME_POINTS = 1024  # Queries are sorted by the first box on their way that is this small.


class Slack(NamedTuple):
    """How far a distance in the tree's arithmetic may be from the true one, and what is wanted.

    The error is at most `relative * distance + absolute + per_unit * |query|`. A shortlist reaches
    `reach` times as far as the k-th point may be.
    """

    relative: float
    absolute: float
    per_unit: float
    reach: float


@inline
def _place(queries: Floats, query: int, frame: Frame, spot: Array) -> float:
    """Put a query's framed coordinates in `spot`, and return the sum of their magnitudes."""
    size = 0.0
    for column in range(len(spot)):
        value = (get(queries, query * len(spot) + column) - frame.origins[0, column]) * frame.scale
        spot[column] = minimum(maximum(value, -frame.edge), frame.edge)
        size += magnitude(spot[column])
    return size


@inline
def _box_keys(boxes: Array, node: int, spot: Array, norm: int) -> Lanes:
    """The least key, a distance or its square, that a point in each child of a node can have."""
    keys = full(spot.dtype.type(0), FAN)
    for column in range(len(spot)):
        at = (node * len(spot) + column) * 2 * FAN
        here = full(spot[column], FAN)
        gaps = maximum(load(boxes, at, FAN) - here, here - load(boxes, at + FAN, FAN))
        keys = add_gap(norm, keys, maximum(gaps, 0))
    return keys


@noalloc_kernel
def _find_homes(nodes: Nodes, frame: Frame, queries: Floats, spot: Array, homes: Array) -> None:
    """Note for each query roughly where in the tree's order it lies."""
    for query in range(len(queries)):
        _place(queries, query, frame, spot)
        node = 0
        while True:
            keys = _box_keys(nodes.boxes, node, spot, EUCLIDEAN)
            child = least_lane(keys)[1]
            start = nodes.cuts[node, child]
            if nodes.cuts[node, child + 1] - start <= HOME_POINTS:
                break
            node = nodes.children[node, child]
        homes[query] = start * (65535 / len(nodes.rows))


@inline
def _shrink(
    radius: float, limit: Any, kth: float, margin: float, slack: Slack, norm: int
) -> tuple[float, Any]:
    """The radius and the limit on keys, once k points are known to have keys up to `kth`."""
    distance = root(np.float64(kth)) if norm == EUCLIDEAN else np.float64(kth)
    radius = minimum(radius, (distance * slack.relative + margin) * slack.reach)
    furthest = radius * slack.relative + margin
    return radius, minimum(limit, furthest * furthest if norm == EUCLIDEAN else furthest)


@noalloc_kernel
def _walk(
    nodes: Nodes,
    frame: Frame,
    queries: Floats,
    wanted: tuple[int, int],
    slack: Slack,
    work: tuple[Array, Array, Array, Ints],
    lists: Shortlists,
) -> int:
    """Fill in the shortlists, and return the number of leaves and nodes that were visited.

    Once k points are known, the k-th of them gives a radius. A box or a point is passed over only
    if its key is above `limit`, the most that a point within that radius can be given.
    """
    k, norm = wanted
    spot, keys, pending, path = work
    capacity = len(keys) - LEAF - PADDING
    stride = nodes.columns.shape[1]
    begin = visits = 0
    for query in range(len(queries)):
        margin = _place(queries, query, frame, spot) * slack.per_unit + slack.absolute
        radius, limit = np.inf, spot.dtype.type(frame.edge * frame.edge * len(spot) * 8)
        count, checked, crowded = (0, k - 1, k) if k > 1 else (0, 1, LANES)
        depth = node = 0
        boxes = _box_keys(nodes.boxes, node, spot, norm)
        while depth >= 0:
            nearest, child = least_lane(boxes)
            if nearest > limit:
                depth -= 1
                node = get(path, maximum(depth, 0))
                boxes = load(pending, maximum(depth, 0) * FAN, FAN)
            else:
                visits += 1
                boxes = where(~(1 << child), boxes, np.inf)
                inner = get(nodes.children, node * FAN + child)
                if inner:
                    store(pending, depth * FAN, boxes)
                    put(path, depth, node)
                    depth, node = depth + 1, inner
                    boxes = _box_keys(nodes.boxes, node, spot, norm)
                    continue
                start = get(nodes.cuts, node * (FAN + 1) + child)
                size = get(nodes.cuts, node * (FAN + 1) + child + 1) - start
                sums = full(spot.dtype.type(0), LEAF)
                for column in range(len(spot)):
                    gaps = load(nodes.columns, column * stride + start, LEAF) - spot[column]
                    sums = add_gap(norm, sums, gaps)
                inside = (sums <= limit) & first_lanes(size)
                if inside:
                    if k == 1:  # The bound is at hand, so the rest of the leaf need not be listed.
                        kth = smallest(where(inside, sums, np.inf))
                        radius, limit = _shrink(radius, limit, kth, margin, slack, norm)
                        inside &= sums <= limit
                    pack(keys, count, sums, inside)
                    pack(lists.rows, begin + count, load(nodes.rows, start, LEAF), inside)
                    count += bit_count(inside)
            if count >= crowded or (depth < 0 and count > checked):
                kth = kth_bound(keys, 0, count, k)
                radius, limit = _shrink(radius, limit, kth, margin, slack, norm)
                count = checked = keep_within(keys, lists.rows, begin, count, limit)
                crowded = count + count // 2 + 1
                if crowded > capacity:
                    count = 0
                    break
        lists.begins[query], lists.counts[query] = begin, count
        lists.radii[query] = radius / frame.scale
        begin += count
    return visits


class Tree:
    """A k-d tree whose points are rounded to `dtype`. `visits` counts the boxes it has opened."""

    kernel = staticmethod(_walk)

    def __init__(self, points: Array, metric: Metric, dtype: type, threads: int | None) -> None:
        self.metric, self.dtype, self.visits = metric, dtype, 0
        self.size, self.width = points.shape
        self.frame = find_frame(points, dtype)
        self.nodes, self.levels = grow(points, self.frame, dtype, threads)
        # Rounding moves the query by eps/2 of its size, and a point by that of the query's size
        # and their distance. Each operation adds eps/2 of the distance, and squares may underflow.
        limits = np.finfo(dtype)
        eps, tiny = float(limits.eps), float(limits.tiny)
        self.slack = 1 + (self.width + 8) * eps, (self.width * tiny) ** 0.5, 2 * eps

    def _capacity(self, request: Request) -> int:
        """The longest shortlist that is worth keeping."""
        return 4 * request.k + (self.size // 2 if request.careful else 0) + 512

    def list_bytes(self, request: Request) -> int:
        """The scratch memory that a query needs."""
        return 4 * (self._capacity(request) + LEAF)

    def chunk(self) -> int:
        """Queries to take at once, at most: so few that Ctrl-C is heard even if all boxes open."""
        if self.width <= ALWAYS_PRUNES:
            return CHUNK_QUERIES
        return min(CHUNK_QUERIES, max(1, int(CHUNK_BYTES // self.nodes.columns.nbytes)))

    def homes(self, queries: Floats) -> Array:
        """A uint16 for each query. Those that are close in it visit the same leaves."""
        homes = np.empty(len(queries), np.uint16)
        _find_homes(self.nodes, self.frame, queries, np.empty(self.width, self.dtype), homes)
        return homes

    @property
    def likes_order(self) -> bool:
        """Whether many queries are answered sooner in the order of their `homes`."""
        return self.nodes.columns.nbytes > CACHED_BYTES

    def shortlist(self, queries: Floats, request: Request, scratch: Scratch) -> Shortlists:
        """Shortlists in `metric.norm`."""
        room = self._capacity(request) + LEAF + PADDING
        lists = Shortlists.empty(len(queries), room, scratch)
        work: tuple[Array, Array, Array, Ints] = (
            np.empty(self.width, self.dtype),
            np.empty(room, self.dtype),
            np.empty((self.levels, FAN), self.dtype),
            np.zeros(self.levels, np.int64),
        )
        slack = Slack(*self.slack, (1 + 2 * request.tolerance) * self.metric.stretch(self.width))
        wanted = request.k, self.metric.norm
        self.visits += _walk(self.nodes, self.frame, queries, wanted, slack, work, lists)
        return lists

"""The state of the queries that are walking the k-d tree, and how they collect their shortlists.

A *key* is a distance in the tree's own arithmetic, squared if the norm is Euclidean. Each walk has
a *slot* in the arrays of `Walks`, and a set of slots is an integer with a bit for each.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin._util.jit import inline
from nearkin.data import Array, Floats, Ints
from nearkin.metrics import EUCLIDEAN
from nearkin.search.engines.kdtree.build import FANOUT, LEAF_SIZE, Nodes
from nearkin.search.engines.rescaling import Rescaling
from nearkin.search.rerank import PADDING, Shortlists, keep_within, kth_bound
from nearkin.search.simd.memory import compress_store, get, load, put, store
from nearkin.search.simd.networks import merge_lowest
from nearkin.search.simd.vector import (
    LANES,
    Vector,
    abs,
    emit_min,
    first_lanes,
    full,
    intrinsic,
    maximum,
    minimum,
    popcount,
    reduce_min,
    shuffle,
    sqrt,
    trailing_zeros,
)

MOST_WALKS = 16  # Enough to keep the processor busy: 32 and 64 were no faster.
MOST_LISTED = 1 << 17  # Room in the lists of all walks. Where each needs much, there are fewer.


def _state_type(real: type) -> np.dtype[np.void]:
    fields: list[tuple[str, type]] = [
        ("query", np.int64),
        ("depth", np.int64),  # The place in `Walks.paths` of the node that it is in.
        ("cut", np.int64),  # The place in `Nodes.cuts` of the child that it opens next.
        ("inner", np.int64),  # That child's node, if it is no leaf.
        ("count", np.int64),  # The points that it has listed.
        ("shrink_at", np.int64),  # The count at which its list is next cut back.
        ("margin", np.float64),  # The part of its rounding error that is the same at any distance.
        ("offset", real),  # See `_lower_limit`.
        ("kth", real),  # It has met k points with keys up to this.
        ("limit", real),  # The largest key that still matters, or -1 once it has given up.
    ]
    return np.dtype(fields, align=True)


STATE_TYPES: dict[type, Any] = {real: _state_type(real) for real in (np.float32, np.float64)}


class Walks(NamedTuple):
    """Working memory, with a row for each slot."""

    states: Array
    points: Array  # The rescaled query.
    paths: Ints  # The nodes from the root down.
    pending: Array  # The least key in each child of those nodes, or infinity once it is opened.
    sums: Array  # The keys in the latest leaf.
    lowest: Array  # For a k up to LANES: some of the least keys so far, ascending.
    keys: Array  # Of the listed points.
    rows: Array  # Their row numbers.

    @classmethod
    def empty(cls, queries: int, width: int, levels: int, room: int, real: type) -> "Walks":
        """Memory for that many queries in a tree of that shape, with that much room in a list."""
        slots = max(1, min(MOST_WALKS, queries, MOST_LISTED // room))
        return cls(
            np.empty(slots, STATE_TYPES[real]),
            np.empty((slots, width), real),
            np.empty((slots, levels), np.int64),
            np.empty((slots, levels, FANOUT), real),
            np.empty((slots, LEAF_SIZE), real),
            np.empty((slots, LANES), real),
            np.empty((slots, room), real),
            np.empty((slots, room), np.int32),
        )


class Goal(NamedTuple):
    """What the walks look for, and bounds on the rounding error of a distance in the tree.

    The true distance is at most `relative * distance + absolute + per_unit * |query|`, and the
    other way round. A shortlist's radius is `reach` times the most that the k-th distance can be,
    or `first_radius` if that is less.
    """

    k: int
    norm: int
    first_radius: float
    reach: float
    relative: float
    absolute: float
    per_unit: float


@inline
def pop_slot(slots: int) -> tuple[int, int]:
    """The first of a set of slots, and the rest."""
    return trailing_zeros(slots), slots & slots - 1


@intrinsic
def group_minima(_: Any, vector: Any) -> Any:
    """LANES minima of a longer vector: lane i has the least of lanes i, i + LANES and so on."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = arguments[0]
        while (half := value.type.count // 2) >= LANES:
            halves = (shuffle(builder, value, range(at, at + half)) for at in (0, half))
            value = emit_min(builder, *halves)
        return value

    return Vector(vector.dtype, LANES)(vector), lower


@inline
def load_query(queries: Floats, query: int, rescaling: Rescaling, point: Array) -> float:
    """Put a query's rescaled coordinates in `point`, and return the sum of their magnitudes."""
    size = 0.0
    for column in range(len(point)):
        centred = get(queries, query * len(point) + column) - get(rescaling.origins, column)
        value = minimum(maximum(centred * rescaling.scale, -rescaling.limit), rescaling.limit)
        put(point, column, value)
        size += abs(value)
    return size


@inline
def _as_key(distance: Any, norm: int) -> Any:
    return distance * distance if norm == EUCLIDEAN else distance


@inline
def _as_distance(key: Any, norm: int) -> Any:
    return sqrt(key) if norm == EUCLIDEAN else key


@inline
def start_walk(
    walks: Walks, slot: int, queries: Floats, query: int, rescaling: Rescaling, goal: Goal
) -> None:
    """Set a query before the root, with an empty list."""
    state, capacity = walks.states[slot], walks.keys.shape[1] - LEAF_SIZE - PADDING
    size = load_query(queries, query, rescaling, walks.points[slot])
    state.margin = margin = size * goal.per_unit + goal.absolute
    state.offset = margin * (goal.reach * goal.relative + 1) * goal.relative
    # Above every point's key, but below the infinity that stands for no point or child.
    ceiling = rescaling.limit * rescaling.limit * queries.shape[1] * 8
    state.limit = minimum(ceiling, _as_key(goal.first_radius * goal.relative + margin, goal.norm))
    state.query, state.depth, state.inner = query, slot * walks.paths.shape[1] - 1, 0
    state.kth, state.count = np.inf, 0
    state.shrink_at = minimum(goal.k, capacity) if goal.k > LANES else capacity // 2
    store(walks.lowest, slot * LANES, full(state.kth, LANES))


@inline
def _lower_limit(walks: Walks, slot: int, kth: Any, goal: Goal) -> None:
    """Note that k points have keys up to `kth`, which stands for a distance d in the tree.

    The radius is then r = (d * relative + margin) * reach, and a point within it is at most
    r * relative + margin away in the tree. One more factor of `relative`, in the slope and the
    offset of that line, covers the rounding here.
    """
    state = walks.states[slot]
    slope = walks.keys.dtype.type(goal.relative * goal.relative * goal.relative * goal.reach)
    state.kth = kth = minimum(state.kth, kth)
    furthest = _as_distance(kth, goal.norm) * slope + state.offset
    state.limit = minimum(state.limit, _as_key(furthest, goal.norm))


@inline
def tighten_limits(walks: Walks, slots: int, goal: Goal) -> None:
    """Lower the limits by the latest leaves, for a k up to LANES.

    Only the minima of groups are ranked, which is quick. Any k of them belong to k points.
    """
    left = slots
    while left:
        slot, left = pop_slot(left)
        least, at = group_minima(load(walks.sums, slot * LEAF_SIZE, LEAF_SIZE)), slot * LANES
        if goal.k == 1:
            put(walks.lowest, at, reduce_min(least))
        else:
            store(walks.lowest, at, merge_lowest(load(walks.lowest, at, LANES), least))
    while slots:
        slot, slots = pop_slot(slots)
        _lower_limit(walks, slot, get(walks.lowest, slot * LANES + goal.k - 1), goal)


@inline
def extend_lists(walks: Walks, slots: int, nodes: Nodes, k: int) -> int:
    """List the points of the latest leaves that are within the limit. Returns the long lists."""
    long = 0
    while slots:
        slot, slots = pop_slot(slots)
        state = walks.states[slot]
        start, end = get(nodes.cuts, state.cut), slot * walks.keys.shape[1] + state.count
        sums = load(walks.sums, slot * LEAF_SIZE, LEAF_SIZE)
        inside = sums <= state.limit
        state.count += popcount(inside)
        long |= (state.count >= state.shrink_at) << slot
        if k == 1 and popcount(inside) == 1:
            put(walks.keys, end, get(walks.sums, slot * LEAF_SIZE + trailing_zeros(inside)))
            put(walks.rows, end, get(nodes.rows, start + trailing_zeros(inside)))
        else:
            compress_store(walks.keys, end, sums, inside)
            compress_store(walks.rows, end, load(nodes.rows, start, LEAF_SIZE), inside)
    return long


@inline
def shrink_lists(walks: Walks, slots: int, goal: Goal) -> None:
    """Lower the limits by the k-th listed keys. A walk whose list keeps growing gives up."""
    while slots:
        slot, slots = pop_slot(slots)
        state, keys = walks.states[slot], walks.keys[slot]
        long = state.count >= state.shrink_at
        if state.count >= goal.k:
            _lower_limit(walks, slot, kth_bound(keys, 0, state.count, goal.k), goal)
            state.count = keep_within(keys, walks.rows, slot * len(keys), state.count, state.limit)
        state.shrink_at = state.count + state.count // 2 + 1
        if long and state.shrink_at > len(keys) - LEAF_SIZE - PADDING:
            state.count, state.limit = 0, -1


@inline
def finish_walk(
    walks: Walks, slot: int, goal: Goal, scale: float, lists: Shortlists, begin: int
) -> int:
    """Write a walk's shortlist from `begin` on, and return where it ends."""
    state, first, end = walks.states[slot], slot * walks.keys.shape[1], begin
    for at in range(0, state.count, LANES):
        inside = load(walks.keys, first + at, LANES) <= state.limit
        inside &= first_lanes(state.count - at)
        compress_store(lists.rows, end, load(walks.rows, first + at, LANES), inside)
        end += popcount(inside)
    distance = _as_distance(np.float64(state.kth), goal.norm)
    radius = minimum(goal.first_radius, (distance * goal.relative + state.margin) * goal.reach)
    put(lists.begins, state.query, begin)
    put(lists.counts, state.query, end - begin)
    put(lists.radii, state.query, radius / scale if state.limit >= 0 else -1.0)
    return end

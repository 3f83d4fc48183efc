"""Searches the k-d tree depth first, nearest box first, a vector of boxes or points at a time.

Each step of one walk waits for the last, and turns on a test that the processor cannot predict. So
several queries walk at once: each kind of step is taken in one loop, for all the walks that need
it. `walks.py` has their state, and says what keys and slots are.
"""

from typing import Any

import numpy as np

from nearkin._util.jit import inline, noalloc_kernel
from nearkin.data import Array, Floats
from nearkin.metrics import CHEBYSHEV, EUCLIDEAN, MANHATTAN
from nearkin.search.distance import accumulate
from nearkin.search.engines.kdtree.build import FANOUT, LEAF_SIZE, Nodes
from nearkin.search.engines.kdtree.walks import (
    Goal,
    Walks,
    extend_lists,
    finish_walk,
    group_minima,
    load_query,
    pop_slot,
    shrink_lists,
    start_walk,
    tighten_limits,
)
from nearkin.search.engines.rescaling import Rescaling
from nearkin.search.rerank import Shortlists
from nearkin.search.simd.memory import get, load, put, store
from nearkin.search.simd.networks import min_and_lane
from nearkin.search.simd.vector import LANES, Lanes, first_lanes, full, maximum, minimum, popcount

SORT_BOX_SIZE = 1024  # Queries are sorted by the first box on their way that is this small.

Fields = tuple[Any, ...]  # Of a named tuple. Numba takes a plain one much sooner.


@inline
def _box_distances(boxes: Array, node: int, point: Array, norm: int) -> Lanes:
    """The least key that a point in each child of a node can have."""
    keys = full(point.dtype.type(0), FANOUT)
    for column in range(len(point)):
        at = (node * len(point) + column) * 2 * FANOUT
        here = full(point[column], FANOUT)
        nearest = minimum(maximum(here, load(boxes, at, FANOUT)), load(boxes, at + FANOUT, FANOUT))
        keys = accumulate(norm, keys, nearest - here)
    return keys


@noalloc_kernel
def fill_sort_keys(
    tree: Fields, scaling: Fields, queries: Floats, point: Array, out: Array
) -> None:
    """Note for each query roughly where in the tree's order it lies, from 0 to 65535."""
    nodes, rescaling = Nodes(*tree), Rescaling(*scaling)
    for query in range(len(queries)):
        load_query(queries, query, rescaling, point)
        node = 0
        while True:
            keys = _box_distances(nodes.boxes, node, point, EUCLIDEAN)
            child = min_and_lane(keys)[1]
            start = nodes.cuts[node, child]
            if nodes.cuts[node, child + 1] - start <= SORT_BOX_SIZE:
                break
            node = nodes.children[node, child]
        out[query] = start * (65535 / len(nodes.rows))


@inline
def _open_children(walks: Walks, inner: int, leaves: int, nodes: Nodes, norm: int) -> int:
    """Compute the keys in the chosen nodes and leaves. Returns the walks that met a near point."""
    while inner:
        slot, inner = pop_slot(inner)
        state = walks.states[slot]
        depth, node = state.depth + 1, state.inner
        state.depth = depth
        put(walks.paths, depth, node)
        keys = _box_distances(nodes.boxes, node, walks.points[slot], norm)
        store(walks.pending, depth * FANOUT, keys)
    hits, (width, stride) = 0, nodes.columns.shape
    while leaves:
        slot, leaves = pop_slot(leaves)
        state = walks.states[slot]
        start = get(nodes.cuts, state.cut)
        size = get(nodes.cuts, state.cut + 1) - start
        sums = load(nodes.masks, LEAF_SIZE - size, LEAF_SIZE)
        for column in range(width):
            values = load(nodes.columns, column * stride + start, LEAF_SIZE)
            sums = accumulate(norm, sums, values - get(walks.points, slot * width + column))
        store(walks.sums, slot * LEAF_SIZE, sums)
        hits |= ((group_minima(sums) <= state.limit) != 0) << slot
    return hits


@inline
def _choose_children(walks: Walks, slots: int, nodes: Nodes) -> tuple[int, int, int]:
    """Have each walk choose its node's nearest unopened child, or go up if that is too far.

    Returns the walks that chose a node, those that chose a leaf, and those that left the root.
    """
    chose = inner = at_root = 0
    while slots:
        slot, slots = pop_slot(slots)
        state = walks.states[slot]
        depth = state.depth
        nearest, child = min_and_lane(load(walks.pending, depth * FANOUT, FANOUT))
        put(walks.pending, depth * FANOUT + child, np.inf)
        node, near = get(walks.paths, depth), nearest <= state.limit
        state.cut = node * (FANOUT + 1) + child
        state.inner = below = get(nodes.children, node * FANOUT + child)
        state.depth = depth - 1 + near
        chose |= near << slot
        inner |= (below != 0) << slot
        at_root |= (node == 0) << slot
    return chose & inner, chose & ~inner, at_root & ~chose


@noalloc_kernel
def traverse(
    tree: Fields, scaling: Fields, queries: Floats, wanted: Fields, memory: Fields, out: Fields
) -> int:
    """Fill in the shortlists, and return the number of leaves and nodes that were visited.

    Once k points are known, the k-th of them gives a radius. A box or a point is passed over only
    if its key is above the walk's limit, the most that a point within that radius can be given.
    """
    nodes, rescaling, goal = Nodes(*tree), Rescaling(*scaling), Goal(*wanted)
    walks, lists = Walks(*memory), Shortlists(*out)
    query = listed = visits = busy = inner = leaves = 0
    while busy or query < len(queries):
        free = first_lanes(len(walks.states)) & ~busy
        while free and query < len(queries):
            slot, free = pop_slot(free)
            start_walk(walks, slot, queries, query, rescaling, goal)
            busy, inner, query = busy | 1 << slot, inner | 1 << slot, query + 1
        if goal.norm == EUCLIDEAN:  # A constant norm takes the test out of the inner loops.
            hits = _open_children(walks, inner, leaves, nodes, EUCLIDEAN)
        elif goal.norm == MANHATTAN:
            hits = _open_children(walks, inner, leaves, nodes, MANHATTAN)
        else:
            hits = _open_children(walks, inner, leaves, nodes, CHEBYSHEV)
        if goal.k <= LANES:
            tighten_limits(walks, hits, goal)
        long = extend_lists(walks, hits, nodes, goal.k)
        inner, leaves, done = _choose_children(walks, busy, nodes)
        shrink_lists(walks, long if goal.k <= LANES else long | done, goal)
        visits += popcount(inner | leaves)
        busy ^= done
        while done:
            slot, done = pop_slot(done)
            listed = finish_walk(walks, slot, goal, rescaling.scale, lists, listed)
    return visits

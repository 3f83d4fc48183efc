"""Builds the k-d tree: binary splits at a sample's mean, grouped into nodes of FANOUT children."""

from typing import NamedTuple

import numpy as np

from nearkin._util.jit import inline, noalloc_kernel
from nearkin._util.threads import map_chunks
from nearkin.data import Array, Ints
from nearkin.search.engines.rescaling import Rescaling
from nearkin.search.simd.memory import compress_store, get, load
from nearkin.search.simd.vector import (
    LANES,
    first_lanes,
    iota,
    maximum,
    minimum,
    popcount,
    reduce_add,
    reduce_max,
    reduce_min,
)

FANOUT = LANES  # One vector holds the distances to all the children of a node.
LEAF_SIZE = 64  # The most points in a leaf: a bit for each fits an integer.
LAST_NODE_SIZE = 640  # Leaves average 0.7 of their limit, so this many nearly fill a node.
SWAP_BLOCK = 1024  # Misplaced points to list at a time: the lists stay in the first-level cache.
CHUNK_VALUES = 1 << 16  # Values that repay handing nodes to a thread.

Buffers = tuple[Array, Array]  # Room for a sample, and for two lists of misplaced points.


class Nodes(NamedTuple):
    """A tree in flat arrays. Node 0 is the root.

    `columns` (width, points + padding) holds the rescaled points, and `rows` their row numbers.
    Child c of node i covers `cuts[i, c]:cuts[i, c + 1]` of them. It is node `children[i, c]`, or a
    leaf if that is 0. `boxes[i, column, :, c]` are its least and greatest values.

    `masks` is LEAF_SIZE zeros and as many infinities. Adding a slice of it to a vector puts the
    points beyond a leaf's end out of reach.
    """

    columns: Array
    rows: Array
    cuts: Array
    children: Array
    boxes: Array
    masks: Array


@noalloc_kernel
def _transpose(points: Array, rescaling: Rescaling, start: int, stop: int, columns: Array) -> None:
    """Write the rescaled points from `start` to `stop` into `columns`, a row for each column."""
    for block in range(start, stop, LEAF_SIZE):
        for column in range(points.shape[1]):
            origin = rescaling.origins[0, column]
            for row in range(block, minimum(block + LEAF_SIZE, stop)):
                value = (points[row, column] - origin) * rescaling.scale
                columns[column, row] = minimum(maximum(value, -rescaling.limit), rescaling.limit)


@inline
def _swap(line: Array, these: Array, those: Array, pairs: int) -> None:
    for pair in range(pairs):
        a, b = get(these, pair), get(those, pair)
        line[a], line[b] = line[b], line[a]


@inline
def _split(columns: Array, rows: Array, start: int, stop: int, buffers: Buffers) -> int:
    """Partition the points about a sample's mean in its widest column; return the boundary.

    If that separates next to nothing, the points are halved as they lie. Boxes are computed from
    the points afterwards, so they still hold.
    """
    sample, misplaced = buffers
    stride = (stop - start) // LANES
    widest, spread, pivot = 0, -1.0, 0.0
    for column in range(len(columns)):
        if stride > 8:
            for lane in range(LANES):
                sample[lane] = columns[column, start + lane * stride + lane % 4]
            values = load(sample, 0, LANES)
        else:
            values = load(columns[column], (start + stop - LANES) // 2, LANES)
        mean = reduce_add(values) / LANES
        variance = reduce_add((values - mean) * (values - mean))
        if variance > spread:
            widest, spread, pivot = column, variance, mean
    keys = columns[widest]
    middle = start
    for at in range(start, stop, LANES):
        middle += popcount((load(keys, at, LANES) < pivot) & first_lanes(stop - at))
    if minimum(middle - start, stop - middle) <= (stop - start) >> 7:
        return (start + stop) // 2

    # List the points on the wrong side, a block from each side at a time, and swap them in pairs.
    left, right, high, low = start, middle, 0, 0
    while True:
        while high < SWAP_BLOCK and left < middle:
            wrong = ~(load(keys, left, LANES) < pivot) & first_lanes(minimum(middle - left, LANES))
            compress_store(misplaced[0], high, iota(left), wrong)
            high += popcount(wrong)
            left += LANES
        while low < SWAP_BLOCK and right < stop:
            wrong = (load(keys, right, LANES) < pivot) & first_lanes(stop - right)
            compress_store(misplaced[1], low, iota(right), wrong)
            low += popcount(wrong)
            right += LANES
        pairs = minimum(high, low)
        if pairs == 0:
            return middle
        high, low = high - pairs, low - pairs
        for column in range(len(columns)):
            _swap(columns[column], misplaced[0, high:], misplaced[1, low:], pairs)
        _swap(rows, misplaced[0, high:], misplaced[1, low:], pairs)


@noalloc_kernel
def _divide(
    columns: Array, rows: Array, cuts: Array, boxes: Array, masks: Array, buffers: Buffers
) -> None:
    """Split each node's points into children, largest piece first, and box the leaves.

    On entry a node's first cut is its start, and all the others are its stop.
    """
    for node in range(len(cuts)):
        edges = cuts[node]
        limit = LEAF_SIZE if edges[FANOUT] - edges[0] <= FANOUT * LEAF_SIZE else LAST_NODE_SIZE
        for pieces in range(1, FANOUT):
            piece = 0
            for other in range(1, pieces):
                if edges[other + 1] - edges[other] > edges[piece + 1] - edges[piece]:
                    piece = other
            if edges[piece + 1] - edges[piece] <= limit:
                break
            for other in range(pieces - 1, piece, -1):
                edges[other + 1] = edges[other]
            stop = edges[piece + 2 if piece + 2 <= pieces else FANOUT]
            edges[piece + 1] = _split(columns, rows, edges[piece], stop, buffers)
        for child in range(FANOUT):
            size = edges[child + 1] - edges[child]
            beyond = load(masks, LEAF_SIZE - minimum(size, LEAF_SIZE), LEAF_SIZE)
            for column in range(len(columns)):
                values = load(columns[column], edges[child], LEAF_SIZE)
                boxes[node, column, 0, child] = reduce_min(values + beyond)
                boxes[node, column, 1, child] = reduce_max(values - beyond)


def build_tree(
    points: Array, rescaling: Rescaling, dtype: type, threads: int | None
) -> tuple[Nodes, int]:
    """The tree of `points`, built a level at a time, and its number of levels."""
    size, width = points.shape
    # An odd number of cache lines from column to column keeps them from evicting each other.
    columns = np.zeros((width, ((size + LEAF_SIZE) // LANES + 1 | 1) * LANES), dtype)
    rows = np.arange(columns.shape[1], dtype=np.int32)
    masks: Array = np.array([0, np.inf], dtype).repeat(LEAF_SIZE)
    chunk = max(LEAF_SIZE, 4 * CHUNK_VALUES // width)
    map_chunks(
        lambda start, stop: _transpose(points, rescaling, start, stop, columns),
        size,
        chunk,
        threads,
    )

    def divide(starts: Ints, stops: Ints) -> tuple[Array, Array]:
        cuts = np.repeat(stops[:, None], FANOUT + 1, axis=1)
        cuts[:, 0] = starts
        boxes: Array = np.empty((len(cuts), width, 2, FANOUT), dtype)

        def run(start: int, stop: int) -> None:
            buffers: Buffers = (
                np.empty(LANES, dtype),
                np.empty((2, SWAP_BLOCK + 2 * LANES), np.uint32),
            )
            _divide(columns, rows, cuts[start:stop], boxes[start:stop], masks, buffers)

        chunk = len(cuts) * CHUNK_VALUES // (int((stops - starts).sum()) * width)
        map_chunks(run, len(cuts), max(1, chunk), threads)
        return cuts, boxes

    levels = [divide(np.zeros(1, np.int32), np.full(1, size, np.int32))]
    while (inner := np.diff(cuts := levels[-1][0]) > LEAF_SIZE).any():
        levels.append(divide(cuts[:, :-1][inner], cuts[:, 1:][inner]))
    for (cuts, boxes), (_, below) in zip(levels[-2::-1], levels[:0:-1], strict=True):
        node, child = np.nonzero(np.diff(cuts) > LEAF_SIZE)
        boxes[node, :, 0, child] = below[:, :, 0].min(axis=2)
        boxes[node, :, 1, child] = below[:, :, 1].max(axis=2)
    cuts, boxes = (np.concatenate(parts) for parts in zip(*levels, strict=True))
    inner = np.diff(cuts) > LEAF_SIZE
    children = np.cumsum(inner, dtype=np.int32).reshape(inner.shape) * inner
    return Nodes(columns, rows, cuts, children, boxes, masks), len(levels)

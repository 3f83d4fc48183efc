"""Cuts the points into cells of a few hundred, the leaves of a k-d tree that is grown on a sample.

They serve a scan as clusters do, for data that has no gaps but few intrinsic dimensions: a query
skips every cell whose bounding box is beyond its radius.
"""

from typing import NamedTuple

import numpy as np

from nearkin._util.jit import noalloc_kernel, read_only
from nearkin._util.threads import map_chunks
from nearkin.data import Array, Floats, Ints
from nearkin.metrics import EUCLIDEAN
from nearkin.search.clusters import CHUNK_VALUES, HOME, SLACK
from nearkin.search.distance import SAFE_SUM, accumulate
from nearkin.search.sampling import spread_indices
from nearkin.search.simd.memory import get, load, masked_load, put, store
from nearkin.search.simd.vector import LANES, first_lanes, full, maximum, minimum, sqrt, where

CELL_SAMPLES = 16  # The most rows of the sample in one cell.
MAX_SAMPLE_SIZE = 12_000  # About a thousand cells. Each query is compared with every box.
VARIANCE_ROWS = 32  # Enough to find a node's widest column.
BOX_COLUMNS = 24  # The columns that are split most often. In the others, boxes are seldom narrow.
START, STOP, COLUMN, NEXT = range(4)  # A node's sample rows, its column, and its first child.


@noalloc_kernel
def _grow(sample: Floats, order: Ints, nodes: Ints, pivots: Floats, variances: Floats) -> int:
    """Split nodes at the mean of their widest column, breadth first. Returns how many there are.

    `nodes` comes in with its root, and 0 for the NEXT of every node, which marks a leaf.
    """
    node, count, width = 0, 1, sample.shape[1]
    while node < count:
        start, stop = nodes[node, START], nodes[node, STOP]
        step = 1 + (stop - start) // VARIANCE_ROWS
        widest, rows = 0, len(range(start, stop, step))
        for column in range(0, width if stop - start > CELL_SAMPLES else 0, LANES):
            lanes, sums = first_lanes(width - column), full(0.0, LANES)
            squares, origin = sums, masked_load(sample, get(order, start) * width + column, lanes)
            for at in range(start, stop, step):
                values = masked_load(sample, get(order, at) * width + column, lanes) - origin
                sums, squares = sums + values, squares + values * values
            store(variances, column, squares - sums * (sums / rows))
            for other in range(column, minimum(column + LANES, width)):
                widest = other if get(variances, other) > get(variances, widest) else widest
        pivot, middle = 0.0, start
        for at in range(start, stop):
            pivot += get(sample, get(order, at) * width + widest) / (stop - start)
        for at in range(start, stop if stop - start > CELL_SAMPLES else start):
            row = get(order, at)
            put(order, at, get(order, middle))
            put(order, middle, row)
            middle += get(sample, row * width + widest) < pivot
        if start < middle < stop:
            nodes[node, COLUMN], nodes[node, NEXT], pivots[node] = widest, count, pivot
            nodes[count, START], nodes[count, STOP] = start, middle
            nodes[count + 1, START], nodes[count + 1, STOP] = middle, stop
            count += 2
        node += 1
    return count


@noalloc_kernel
def _descend(rows: Floats, nodes: Ints, pivots: Floats, found: Ints) -> None:
    """Move each row from its node in `found` down to a leaf. Many rows go a level at a time."""
    for first in range(0, len(rows), 4 * LANES):
        moved = True
        while moved:
            moved = False
            for row in range(first, minimum(first + 4 * LANES, len(rows))):
                node = get(found, row)
                child = get(nodes, 4 * node + NEXT)
                value = get(rows, row * rows.shape[1] + get(nodes, 4 * node + COLUMN))
                put(found, row, maximum(node, child + (value >= get(pivots, node))))
                moved |= child > 0


@noalloc_kernel
def _widen(rows: Floats, labels: Array, boxes: Floats) -> None:
    """Widen each row's box, shape (2, a multiple of LANES), to hold it."""
    width, room = rows.shape[1], boxes.shape[2]
    for row in range(len(rows)):
        for column in range(0, width, LANES):
            values = masked_load(rows, row * width + column, first_lanes(width - column))
            at = 2 * room * get(labels, row) + column
            store(boxes, at, minimum(load(boxes, at, LANES), values))
            store(boxes, at + room, maximum(load(boxes, at + room, LANES), values))


@noalloc_kernel
def box_distances(boxes: Floats, columns: Floats, norm: int, out: Floats) -> None:
    """A lower bound on the distance from each box to each query. `columns` has a row for each."""
    width, count = columns.shape
    for first in range(0, count, LANES):
        for cell in range(len(boxes)):
            sums = full(0.0, LANES)
            for column in range(width):
                values = load(columns, column * count + first, LANES)
                low, high = (2 * cell) * width + column, (2 * cell + 1) * width + column
                nearest = minimum(maximum(values, get(boxes, low)), get(boxes, high))
                sums = accumulate(norm, sums, nearest - values)
            if norm == EUCLIDEAN:  # Subnormal squares may have been rounded far up.
                sums = sqrt(where(sums < SAFE_SUM, sums * 0, sums))
            store(out, cell * count + first, sums * (1 / SLACK))


class Splits(NamedTuple):
    """A tree as `_grow` leaves it, and the cell of each leaf. Cells are numbered left to right."""

    nodes: Ints
    pivots: Floats
    cells: Array

    def labels(self, rows: Floats) -> Array:
        """The cell of each row, as a uint16."""
        found = np.zeros(len(rows), np.int64)
        _descend(rows, self.nodes, self.pivots, found)
        return self.cells.take(found)


class Cells(NamedTuple):
    """Point i is in cell `labels[i]`, and in `columns` it is within that cell's box."""

    norm: int
    splits: Splits
    origins: Floats
    labels: Array
    columns: Ints
    boxes: Floats  # (cells, 2, columns): least and greatest values

    def visits(self, queries: Floats) -> Floats:
        """See `Partition.visits`."""
        columns = np.zeros((len(self.columns), len(queries) + -len(queries) % LANES))
        columns[:, : len(queries)] = queries.take(self.columns, 1).T
        bounds = np.empty((len(self.boxes), columns.shape[1]))
        box_distances(self.boxes, columns, self.norm, bounds)
        bounds[self.splits.labels(queries), np.arange(len(queries))] = HOME
        return bounds

    def sort_keys(self, queries: Floats) -> Array:
        """Each query's cell."""
        return self.splits.labels(queries)


def make_cells(points: Array, norm: int, most: int, threads: int | None) -> Cells:
    """Cells of about `most` points at most, or larger ones if those would be too many."""
    count = min(MAX_SAMPLE_SIZE, 1 + len(points) * CELL_SAMPLES // most)
    sample = np.asarray(points.take(spread_indices(len(points), count), 0), np.float64)
    order, nodes = np.arange(len(sample)), np.zeros((2 * len(sample), 4), np.int64)
    pivots, nodes[0, STOP] = np.full(len(nodes), np.inf), len(sample)
    nodes = nodes[: _grow(sample, order, nodes, pivots, np.zeros(sample.shape[1] + LANES))]
    leaf = nodes[:, NEXT] == 0
    starts = np.sort(nodes[leaf, START])
    splits = Splits(nodes, pivots, np.searchsorted(starts, nodes[:, START]).astype(np.uint16))
    origins = np.add.reduceat(sample[order], starts) / np.diff(starts, append=len(order))[:, None]
    uses = np.bincount(nodes[~leaf, COLUMN], minlength=points.shape[1])
    columns = np.argsort(-uses, kind="stable")[:BOX_COLUMNS]
    labels = np.empty(len(points), np.uint16)

    def assign(start: int, stop: int) -> Floats:
        boxes = np.empty((len(starts), 2, points.shape[1] + -points.shape[1] % LANES))
        boxes[:] = [[np.inf], [-np.inf]]
        step = max(1, CHUNK_VALUES // points.shape[1])
        for at in range(start, stop, step):
            rows = read_only(np.ascontiguousarray(points[at : min(at + step, stop)], np.float64))
            labels[at : at + len(rows)] = splits.labels(rows)
            _widen(rows, labels[at:], boxes)
        return boxes.take(columns, 2)

    parts = np.array(map_chunks(assign, len(points), 1 + len(points) // 8 + 8192, threads))
    boxes = np.stack([parts[:, :, 0].min(axis=0), parts[:, :, 1].max(axis=0)], axis=1)
    return Cells(norm, splits, origins, labels, columns, boxes)

"""Finds near-copies: the same record again, rounded, jittered or with a column or two rewritten.

A row's near-copies are its neighbours up to a gap, where the distance jumps by more than the
density of the table explains. Honest tables have a few such gaps, so a sample of rows is screened
first, under strict tests. Only if many of them pass is every row searched, under a lenient one.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearkin._util.jit import noalloc_kernel
from nearkin.data import Array, Bools, Floats, Ints
from nearkin.learn.copies import CHANCE_REPEATS
from nearkin.search import DistinctIndex, distinct_rows
from nearkin.tables.distribution import TAIL

# The constants were set on synthetic tables, and checked on the public ones for false alarms.
# The rows that are screened, and those on which a finding is confirmed.
SCREENED, CONFIRMED = 128, 1024
# The share and the number of them that must have near-copies.
LEAST_SHARE, LEAST_FOUND = 0.08, 6
# Rows that measure each column's spread, and how common its values are.
REFERENCE_ROWS = 2000
# Neighbours searched. A gap may follow up to three quarters of them; the rest show the density.
NEIGHBOURS = 32
# The factor by which the distance must jump, in the screen and then in the search of every row.
SCREEN_GAP, SEARCH_GAP = 3.0, 1.5
# In few dimensions the screen asks for more: a jump that so small a share of rows has by chance.
CHANCE_GAPS = 0.005
# The targets of near-copies differ by at most this share of what those beyond the gap do.
TARGET_DIFFERENCE = 0.25
# Cells differ widely from this many standard deviations on. So many columns may be rewritten.
WIDE, MOST_REWRITTEN = 0.25, 3
# Where a missing cell is put, and the limit of any other, in standard deviations.
MISSING, FURTHEST = -3.0, 1e6
# A larger table is searched in blocks of so many rows, cut so many ways, as a cut may part copies.
BLOCK_ROWS, CUTS = 2048, 4


class Gaps(NamedTuple):
    """Each query's neighbours and distances, itself first, and the place just before its gap."""

    neighbours: Ints
    distances: Floats
    last: Ints
    jumps: Floats

    def at(self, field: Array, offset: int = 0) -> Array:
        return np.asarray(field[np.arange(len(field)), self.last + offset])


def near_copy_groups(rows: Floats, targets: Floats, regression: bool, screened: Ints) -> Ints:
    """A number for each row that it shares with its near-copies: the position of one of them.

    The rows are distinct and shuffled. The first few of `screened` decide whether there are any.
    """
    few, more = screened[:SCREENED], screened[:CONFIRMED]
    if len(screened) >= LEAST_FOUND and len(rows) >= NEIGHBOURS:
        points = _standardized(rows)
        for compared in _column_choices(points, few):
            kept = points if compared.all() else np.ascontiguousarray(points[:, compared])
            if _screen(kept, targets, regression, few) is None:
                continue
            if (radius := _screen(kept, targets, regression, more)) is not None:
                return _link(kept, radius)
    return np.arange(len(rows))


def _standardized(rows: Floats) -> Floats:
    """The columns that vary, in standard deviations of their bulk. A category is its code."""
    centres, spreads = np.zeros((2, rows.shape[1]))
    for j, cells in enumerate(np.sort(rows[:REFERENCE_ROWS].T)):
        if len(cells := cells[~np.isnan(cells)]):
            tail, centres[j] = int(TAIL * len(cells)), cells[len(cells) // 2]
            bulk = cells.clip(cells[tail], cells[-1 - tail])
            spreads[j] = bulk.std() or cells[-1] - cells[0]
    points = (rows - centres)[:, spreads > 0] if (spreads == 0).any() else rows - centres
    with np.errstate(over="ignore"):
        points /= spreads[spreads > 0]
    points[np.isnan(points)] = MISSING
    return np.ascontiguousarray(points.clip(-FURTHEST, FURTHEST, out=points))


def _column_choices(points: Floats, screened: Ints) -> Iterator[Bools]:
    """The columns to compare: less a few in which otherwise alike rows often differ, then all."""
    width = points.shape[1]
    if width > 1:
        columns = np.ascontiguousarray(points.T, np.float32)
        alike = np.empty_like(screened)
        _most_alike(columns, screened, np.empty(len(points), np.float32), alike)
        wide = np.abs(points[screened] - points[alike]) >= WIDE
        few = wide[np.isin(wide.sum(axis=1), range(1, min(MOST_REWRITTEN, width // 2) + 1))]
        for pattern, count in Counter(map(bytes, few)).most_common(1):
            if _many(count, len(screened)):
                yield ~np.frombuffer(pattern, bool)
    if width > 0:
        yield np.ones(width, dtype=bool)


@noalloc_kernel
def _most_alike(columns: Array, queries: Ints, sums: Array, out: Ints) -> None:
    """Each query's nearest other row, where no column adds more than `WIDE` to the distance."""
    for q in range(len(queries)):
        for row in range(len(sums)):
            sums[row] = 0
        for j in range(len(columns)):
            own = columns[j, queries[q]]
            for row in range(len(sums)):
                sums[row] += min(abs(columns[j, row] - own), np.float32(WIDE))
        least = sums[queries[q]] = np.inf
        for row in range(len(sums)):
            if sums[row] < least:
                least, out[q] = sums[row], row


def _many(found: int, screened: int) -> bool:
    return found >= max(LEAST_FOUND, LEAST_SHARE * screened)


def _gaps(points: Floats, queries: Ints, radius: float = np.inf) -> Gaps:
    """For each query, the largest jump in distance that starts within `radius`."""
    count = min(NEIGHBOURS, len(points) // 4)
    near = DistinctIndex(points, threads=1).query_tied(points[queries], count)
    places = near.starts[:-1, None] + np.arange(count)
    distances = near.distances[places]
    logs = np.log(distances + 1e-12)
    reach = count * 3 // 4
    jumps = np.where(distances[:, 1:reach] <= radius, np.diff(logs)[:, 1:reach], 0.0)
    return Gaps(near.points[places], distances, 1 + jumps.argmax(axis=1), np.exp(jumps.max(axis=1)))


def _screen(points: Floats, targets: Floats, regression: bool, screened: Ints) -> float | None:
    """How far apart near-copies may be, or None if too few of the screened rows have any."""
    gaps = _gaps(points, screened)
    # The intrinsic dimension d, as Levina and Bickel estimate it, from the rows beyond the gap.
    # A jump by a factor of f then has a chance of f ** -d.
    logs = np.log(gaps.distances + 1e-12)
    beyond = np.arange(logs.shape[1]) > gaps.last[:, None]
    spans = np.mean(logs[:, -1:] - logs[:, :-1], axis=1, where=beyond[:, :-1])
    inverse_dimension = np.median(spans)
    found = gaps.jumps >= max(SCREEN_GAP, CHANCE_GAPS ** -min(inverse_dimension, 1.0))
    copy, other = gaps.at(gaps.neighbours), gaps.at(gaps.neighbours, 1)
    copy = np.where(copy == screened, gaps.neighbours[:, 0], copy)
    # One step in one column is no gap: it is how a table of few values is spaced.
    found &= (points[screened] != points[other]).sum(axis=1) >= min(2, points.shape[1])
    if not regression:  # Nor is the gap around a small class.
        classes = targets.astype(np.int64)
        found &= 2 * (gaps.last + 1) < np.bincount(classes)[classes[screened]]
    if not _many(found.sum(), len(screened)):
        return None
    found &= _rows_between(points, screened, copy, gaps.last + 1) < CHANCE_REPEATS
    if not _many(found.sum(), len(screened)):
        return None
    # Rows that differ in their targets too are no copies, such as one mixture at several ages.
    differences = np.abs(targets[gaps.neighbours] - targets[screened, None])[found]
    differences = differences if regression else differences > 0
    within = ~beyond[found] & (gaps.neighbours != screened[:, None])[found]
    if differences[within].mean() > TARGET_DIFFERENCE * differences[beyond[found]].mean():
        return None
    return 2 * float(np.quantile(gaps.at(gaps.distances)[found], 0.9))


def _rows_between(points: Floats, first: Ints, second: Ints, own: Ints) -> Floats:
    """How many rows would lie in the box that each pair spans, were the columns independent.

    `own` rows are the pair's group, and do not count.
    """
    columns = np.sort(points[:REFERENCE_ROWS].T)
    expected = np.full(len(first), float(len(points)))
    for cells, ends in zip(columns, np.sort([points[first], points[second]], 0).T, strict=True):
        within = np.searchsorted(cells, ends[:, 1], "right") - np.searchsorted(cells, ends[:, 0])
        expected *= np.maximum(within - own, CHANCE_REPEATS / 2) / len(cells)
    return expected


def _link(points: Floats, radius: float) -> Ints:
    """Join each row to its neighbours before a gap, and number the connected components."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first, distinct = distinct_rows(points)
    pairs = [np.stack([np.arange(len(points)), first[distinct]])]
    random, linked = np.random.default_rng(0), np.zeros(len(points), dtype=bool)
    for _ in range(0 if radius == 0 else CUTS if len(points) > BLOCK_ROWS else 1):
        for block in _blocks(points, np.arange(len(points)), random):
            if len(queries := np.flatnonzero(~linked[block])):
                gaps = _gaps(points[block], queries, radius)
                before = np.arange(gaps.neighbours.shape[1]) <= gaps.last[:, None]
                row, place = np.nonzero(before & (gaps.jumps >= SEARCH_GAP)[:, None])
                pairs.append(block[np.stack([queries[row], gaps.neighbours[row, place]])])
                linked[pairs[-1]] = True
    ends = np.hstack(pairs)
    graph = coo_array((np.ones(ends.shape[1], bool), tuple(ends)), (len(points), len(points)))
    component = connected_components(graph, directed=False)[1]
    return np.asarray(np.unique(component, return_index=True)[1][component], np.int64)


def _blocks(points: Floats, rows: Ints, random: np.random.Generator) -> Iterator[Ints]:
    """The leaves of a random projection tree: rows are halved along a random direction."""
    if len(rows) <= BLOCK_ROWS:
        yield rows
        return
    along = (points[rows] * random.normal(size=points.shape[1])).sum(axis=1)
    for half in np.array_split(rows[np.argsort(along, kind="stable")], 2):
        yield from _blocks(points, half, random)

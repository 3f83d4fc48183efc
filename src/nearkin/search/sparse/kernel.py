"""The inverted index: scores every point in float32, and measures those that may be neighbours.

A point's *key* is a lower bound on its distance (squared, if the norm is Euclidean), less a term
that depends on the query alone.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin._util.jit import inline, noalloc_kernel
from nearkin.data import Array, Ints
from nearkin.metrics import EUCLIDEAN, HALF_SQUARED, JACCARD, MANHATTAN
from nearkin.search.radius import Layers, append_answer
from nearkin.search.rerank import PADDING, bit_length, keep_within, kth_bound, sort_by_value
from nearkin.search.simd.memory import compress_store, get, load, put, store
from nearkin.search.simd.vector import LANES, abs, full, iota, maximum, minimum, popcount
from nearkin.search.sparse.distance import SparseRows, measure_pair

BLOCK = 32 * LANES  # Points that are passed over together when none has a low enough key.
EPS, TINY = 2.0**-23, 2.0**-126  # Of float32.
LARGEST_SIZE = 1e30  # A larger query might overflow a float32 sum, so all points are measured.
OVERLAP = -1  # In place of a formula's code: sums that are 0 only where no column is shared.
LONG_LIST_SHARE = 32  # Measuring one point in this many costs about as much as scoring them all.
ANY_KEY = 3e38  # Above every point's key, and below that of the padding.


class Postings(NamedTuple):
    """For each column, its points and their values times `scale`, a power of two, in float32.

    List i is at `starts[i]:starts[i + 1]`. One as long as `sizes` has a value for every point, 0
    for most, and no `rows`. `sizes` are the points' `_size`, padded with infinity to whole blocks.
    """

    starts: Ints
    rows: Array
    values: Array
    sizes: Array
    scale: float


@inline
def _size(rows: SparseRows, row: int, code: int, scale: float) -> float:
    """A row's own term in a distance, less its share of the error of a float32 score."""
    start, stop = get(rows.starts, row), get(rows.starts, row + 1)
    if code == JACCARD:
        return float(stop - start)
    size = 0.0
    for at in range(start, stop):
        value = get(rows.values, at) * scale
        size += abs(value) if code == MANHATTAN else value * value
    margin = stop - start + 8
    return float((1.0 if code == HALF_SQUARED else size) * (1 - margin * EPS) - margin * TINY)


@noalloc_kernel
def fill_postings(points: SparseRows, lists: Ints, code: int, ends: Ints, out: Postings) -> None:
    """Add each stored value to its list, which is `lists[i]`. `ends` come in as their starts."""
    for row in range(len(points.starts) - 1):
        out.sizes[row] = _size(points, row, code, out.scale)
        for at in range(points.starts[row], points.starts[row + 1]):
            own = get(lists, at)
            place = get(ends, own)
            if get(out.starts, own + 1) - get(out.starts, own) == len(out.sizes):
                place += row
            else:
                put(out.rows, place, row)
                put(ends, own, place + 1)
            value = get(points.values, at) * out.scale
            put(out.values, place, value if abs(value) > TINY else TINY)  # Never 0, for OVERLAP.


@inline
def _shared_term(values: Any, own: Any, code: int) -> Any:
    """What a column that two rows share takes off the sum of their sizes, halved."""
    if code == MANHATTAN:
        return maximum(minimum(values * np.float32(1 if own > 0 else -1), abs(own)), 0)
    return abs(values) if code == OVERLAP else values * own


@inline
def _add_column(postings: Postings, column: int, own: Any, code: int, keys: Array) -> None:
    """Add a column's shared terms to the sums in `keys`, given the query's `own` value in it."""
    start, stop = get(postings.starts, column), get(postings.starts, column + 1)
    if stop - start == len(keys):
        for at in range(0, len(keys), LANES):
            terms = _shared_term(load(postings.values, start + at, LANES), own, code)
            store(keys, at, load(keys, at, LANES) + terms)
    else:
        for at in range(start, stop):
            row = get(postings.rows, at)
            put(keys, row, get(keys, row) + _shared_term(get(postings.values, at), own, code))


@inline
def _add_columns(
    postings: Postings, queries: SparseRows, lists: Ints, span: Any, code: int, keys: Array
) -> None:
    """Put in `keys` each point's sum of shared terms with the queries' values in that `span`."""
    for at in range(0, len(keys), LANES):
        store(keys, at, full(np.float32(0), LANES))
    for at in range(span[0], span[1]):
        if get(lists, at) >= 0:
            own = np.float32(get(queries.values, at) * postings.scale)
            _add_column(postings, get(lists, at), own, code, keys)


@inline
def _make_keys(sizes: Array, size: float, code: int, keys: Array, minima: Array) -> None:
    """Turn the sums into keys, and note the least key in each lane of each block."""
    for block in range(len(keys) // BLOCK):
        least = full(np.float32(np.inf), LANES)
        for at in range(block * BLOCK, (block + 1) * BLOCK, LANES):
            shared = load(keys, at, LANES)
            if code == JACCARD:
                union = load(sizes, at, LANES) + size - shared
                more = (union - shared) / maximum(union, 1)
            else:
                more = load(sizes, at, LANES) - shared * 2
            store(keys, at, more)
            least = minimum(more, least)  # In this order, since Jaccard's padding is NaN.
        store(minima, block * LANES, least)


@inline
def _shortlist(keys: Array, minima: Array, limit: float, enough: int, rows: Array) -> int:
    """List in order the points with keys up to `limit`, until there are `enough`."""
    count, limit = 0, minimum(limit, ANY_KEY)
    for block in range(len(keys) // BLOCK):
        if count < enough and load(minima, block * LANES, LANES) <= limit:
            for at in range(block * BLOCK, (block + 1) * BLOCK, LANES):
                inside = load(keys, at, LANES) <= limit
                if inside:
                    compress_store(rows, count, iota(at), inside)
                    count += popcount(inside)
    return int(minimum(count, enough))


@inline
def _largest_key(radius: float, size: float, code: int, scale: float) -> float:
    """The most that the key of a point within `radius` can be, for a query of that size."""
    if code == JACCARD:
        return radius + (size + 8) * EPS
    reach = 2 * radius if code == HALF_SQUARED else radius * scale
    return (reach * reach if code == EUCLIDEAN else reach) - size


@inline
def _drop_late_ties(layers: Layers, count: int, bound: float, k: int) -> int:
    """Of the entries at `bound`, keep the first k, so that countless ties need not be sorted."""
    values, rows = layers
    kept = tied = 0
    for at in range(count):
        tied += get(values, at) == bound
        if tied <= k or get(values, at) < bound:
            put(values, kept, get(values, at))
            put(rows, kept, get(rows, at))
            kept += 1
    return kept


@inline
def _keep_nearest(layers: Layers, count: int, k: int, tolerance: float, bits: int) -> Any:
    """Where the k nearest entries and their ties start once sorted, and how many they are."""
    values, rows = layers
    bound = kth_bound(values, 0, count, k)
    count = keep_within(values, rows, 0, count, bound * (1 + tolerance))
    if tolerance == 0:
        count = _drop_late_ties(layers, count, bound, k)
    start = sort_by_value(values, rows, count, bits)
    kept, limit = k, get(values, start + k - 1) * (1 + tolerance)
    while tolerance > 0 and kept < count and get(values, start + kept) <= limit:
        kept += 1
    return start, kept


@noalloc_kernel
def search(
    points: SparseRows,
    postings: Postings,
    queries: SparseRows,
    lists: Ints,
    wanted: tuple[int, int, float, float, bool],
    buffers: tuple[Array, Array],
    first: int,
    layers: Layers,
    found: Ints,
) -> int:
    """A `Fill`. `lists` is the list of each of the queries' values, or -1 if it has none.

    `wanted` is the formula's code, k, the tolerance for ties, the radius, and whether to order by
    distance. If k is not 0, the radius is instead the furthest of k points with low keys.
    """
    code, k, tolerance, radius, by_distance = wanted
    (keys, minima), (values, rows) = buffers, layers
    size, total = len(points.starts) - 1, 0
    for query in range(first, len(found)):
        if total + size + PADDING > values.shape[1]:
            return query
        begin, end = get(queries.starts, query), get(queries.starts, query + 1)
        own_size = _size(queries, query, code, postings.scale)
        # The size of 1 that cosine gives every row does not hold between two rows of zeros.
        bounded = abs(own_size) < LARGEST_SIZE and (end > begin or code != HALF_SQUARED)
        _add_columns(postings, queries, lists, (begin, end if bounded else begin), code, keys)
        _make_keys(postings.sizes, own_size, code, keys, minima)

        if k:
            few = size * LANES < 2 * k * BLOCK
            low = kth_bound(keys if few else minima, 0, size if few else len(minima), k)
            radius = 0.0
            for at in range(_shortlist(keys, minima, np.float64(low), k, rows)):
                radius = maximum(radius, measure_pair(points, get(rows, at), queries, query, code))
            radius *= 1 + tolerance
        limit = _largest_key(radius, own_size, code, postings.scale) if bounded else ANY_KEY
        count = _shortlist(keys, minima, limit, size, rows)
        # A long list is mostly points with no column in common, which these metrics put at 1.
        skips = (code == HALF_SQUARED) | (code == JACCARD) and count * LONG_LIST_SHARE > size
        skips &= end > begin
        if skips:
            _add_columns(postings, queries, lists, (begin, end), OVERLAP, keys)
        for at in range(count):
            row = get(rows, at)
            apart = skips and get(keys, row) == 0
            put(values, at, 1.0 if apart else measure_pair(points, row, queries, query, code))
        start, count = 0, keep_within(values, rows, 0, count, radius)
        if k:
            start, count = _keep_nearest(layers, count, k, tolerance, bit_length(size))
        elif by_distance and count > 1:
            start = sort_by_value(values, rows, count, bit_length(size))
        total = append_answer(layers, start, count, total)
        put(found, query, count)
    return len(found)

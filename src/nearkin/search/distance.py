"""The definition of distance. Every distance that nearkin reports comes from `measure`."""

from typing import Any

import numpy as np

from nearkin._util.buffers import LINE_BYTES
from nearkin._util.jit import inline, noalloc_kernel, read_only
from nearkin.data import Array, Floats, Ints
from nearkin.metrics import (
    CHEBYSHEV,
    EUCLIDEAN,
    HALF_SQUARED,
    HAMMING,
    MANHATTAN,
    MINKOWSKI,
    Formula,
)
from nearkin.search.simd.memory import gather, get, load, masked_load, prefetch, put, store
from nearkin.search.simd.vector import (
    LANES,
    Lanes,
    abs,
    add_square,
    convert,
    first_lanes,
    full,
    iota,
    maximum,
    minimum,
    reduce_add,
    reduce_max,
    sqrt,
    trailing_zeros,
    where,
)

TIE_TOLERANCE = 1e-9
SAFE_SUM = 1e-250  # A smaller sum of powers may have lost terms that underflowed.
SUBNORMAL_ROUNDING = 1e-320  # Thousands of the steps to which the least distances are rounded.
PREFETCHED = 256  # Values, beyond two rows, on their way from memory while a row is measured.
NARROW = 8  # With fewer columns, gathering many rows is faster than adding up one row's lanes.


@inline
def accumulate(norm: int, sums: Lanes, differences: Lanes) -> Lanes:
    """Add a vector of differences to a vector of a norm's running sums (or maxima)."""
    if norm == EUCLIDEAN:
        return add_square(sums, differences)
    if norm == MANHATTAN:
        return sums + abs(differences)
    if norm == HAMMING:
        return where(differences != 0, sums + 1, sums)
    return maximum(sums, abs(differences))


@inline
def _scaled_minkowski(point: Array, query: Floats, p: float) -> float:
    """A Minkowski distance, in units of the largest difference if its powers need that."""
    unit = 0.0
    for column in range(len(query)):
        unit = maximum(unit, abs(point[column] - query[column]))
    if unit == 0:
        return 0.0
    if SAFE_SUM < unit**p < 1 / SAFE_SUM:
        unit = 1.0
    powers = 0.0
    for column in range(len(query)):
        powers += (abs(point[column] - query[column]) / unit) ** p
    return float(unit * powers ** (1 / p))


@inline
def _wide_sum(points: Array, start: int, ahead: int, queries: Floats, own: int, norm: int) -> Any:
    """The sum for the point at the place `start` and the query at `own`, with columns in lanes.

    The point at `ahead` is fetched meanwhile.
    """
    width, per_line = queries.shape[1], 8 * LINE_BYTES // np.finfo(points.dtype).bits
    sums = others = full(0.0, LANES)  # Two, so that no addition waits for the one before.
    paired = width // (2 * LANES) * 2 * LANES
    for column in range(0, paired, 2 * LANES):
        for line in range(0, 2 * LANES, per_line):
            prefetch(points, ahead + column + line)
        values = convert(load(points, start + column, LANES), np.float64)
        sums = accumulate(norm, sums, values - load(queries, own + column, LANES))
        values = convert(load(points, start + column + LANES, LANES), np.float64)
        others = accumulate(norm, others, values - load(queries, own + column + LANES, LANES))
    takes_max = (norm == CHEBYSHEV) | (norm == MINKOWSKI)
    sums = maximum(sums, others) if takes_max else sums + others
    for column in range(paired, width, LANES):
        for line in range(0, LANES + 1, per_line):
            prefetch(points, ahead + column + line)
        lanes = first_lanes(width - column)
        values = convert(masked_load(points, start + column, lanes), np.float64)
        sums = accumulate(norm, sums, values - masked_load(queries, own + column, lanes))
    return reduce_max(sums) if takes_max else reduce_add(sums)


@inline
def measure(
    points: Array,
    rows: Array,
    count: int,
    queries: Floats,
    query: int,
    formula: tuple[int, float],
    out: Floats,
) -> None:
    """Put in `out[:count]` the distances from `queries[query]` to the points `rows[:count]`.

    Each is a float64 sum of direct differences, in an order that depends on the width alone.
    `formula` is a `Formula.kernel_args`. `rows` and `out` need room for whole vectors.
    """
    code, p = formula
    width = queries.shape[1]
    own, lead = query * width, 2 + PREFETCHED // (width + LANES)
    norm = EUCLIDEAN if code == HALF_SQUARED else code
    if count == 1 and width < NARROW and code == EUCLIDEAN:  # The same sum, with no idle lanes.
        total = 0.0
        for column in range(width):
            difference = get(points, get(rows, 0) * width + column) - get(queries, own + column)
            total += difference * difference
        if total >= SAFE_SUM:
            put(out, 0, sqrt(total))
            return
    for first in range(0, count, LANES):
        present = first_lanes(count - first)
        # Spare lanes take row 0, since without AVX-512 a masked gather branches on every lane.
        starts = convert(where(iota(first) < count, load(rows, first, LANES), 0), np.int64) * width
        sums = full(0.0, LANES)
        if width < NARROW and (norm == EUCLIDEAN) | (norm == MANHATTAN):  # A lane for each row.
            for column in range(width):
                values = gather(points, column, starts)
                differences = convert(values, np.float64) - get(queries, own + column)
                sums += differences * differences if norm == EUCLIDEAN else abs(differences)
        else:
            for place in range(first, minimum(first + LANES, count)):
                start = get(rows, place) * width
                ahead = get(rows, minimum(place + lead, count - 1)) * width
                if norm == EUCLIDEAN:  # A copy of the loop for one norm has no branch in it.
                    put(out, place, _wide_sum(points, start, ahead, queries, own, EUCLIDEAN))
                elif norm == MANHATTAN:
                    put(out, place, _wide_sum(points, start, ahead, queries, own, MANHATTAN))
                else:
                    put(out, place, _wide_sum(points, start, ahead, queries, own, norm))
            sums = load(out, first, LANES)
        # The lanes to do again one by one: all for Minkowski, and those that may have underflowed.
        redo = present & first_lanes(LANES) if code == MINKOWSKI else 0
        if code == EUCLIDEAN:
            redo, sums = (sums < SAFE_SUM) & present, sqrt(sums)
        elif code == HALF_SQUARED:
            zeros = convert(gather(points, width - 1, starts), np.float64)
            sums = where(zeros != get(queries, own + width - 1), full(1.0, LANES), sums * 0.5)
        elif code == HAMMING:
            sums = sums / width
        store(out, first, sums)
        while redo:
            place = first + trailing_zeros(redo)
            put(out, place, _scaled_minkowski(points[get(rows, place)], queries[query], p))
            redo &= redo - 1


def underflow(formula: Formula) -> float:
    """More than `measure` can lose to underflow: it cannot rescale half a square, or its result."""
    return SAFE_SUM if formula.code == HALF_SQUARED else SUBNORMAL_ROUNDING


@noalloc_kernel
def _fill_table(
    points: Floats, rows: Array, queries: Floats, formula: tuple[int, float], table: Floats
) -> None:
    for query in range(len(queries)):
        measure(points, rows, len(rows) - LANES, queries, query, formula, table[query])


def distance_table(
    points: Floats, queries: Floats, formula: Formula, rows: Ints | None = None
) -> Floats:
    """The distance from each query to each point, or each of `rows`: shape (queries, points)."""
    count = len(points if rows is None else rows)
    padded = np.arange(count + LANES, dtype=np.int32)
    if rows is not None:
        padded[:count] = rows
    table = np.empty((len(queries), len(padded)))
    _fill_table(read_only(points), padded, read_only(queries), formula.kernel_args, table)
    return table[:, :count]


@noalloc_kernel
def unit_rows(rows: Array, out: Floats) -> None:
    """Scale each row to length 1 in `out`, which has one more column: 1 for a row of zeros.

    Half the squared distance between two such rows is their cosine distance. Dividing by the
    largest value first gives proportional rows the same bits, and keeps squares in range.
    """
    width = rows.shape[1]
    for row in range(len(rows)):
        peaks = full(rows.dtype.type(0), LANES)
        for column in range(0, width, LANES):
            values = masked_load(rows, row * width + column, first_lanes(width - column))
            peaks = maximum(peaks, abs(values))
        peak = np.float64(reduce_max(peaks))
        out[row, width] = peak == 0
        peak += peak == 0
        for column in range(width):
            out[row, column] = rows[row, column] / peak
    for row in range(len(rows)):  # A vector is slow to load from numbers that were just stored.
        squares = full(0.0, LANES)
        for column in range(0, width, LANES):
            values = masked_load(out, row * (width + 1) + column, first_lanes(width - column))
            squares += values * values
        factor = 1 / sqrt(maximum(reduce_add(squares), 1.0))
        for column in range(width):
            out[row, column] *= factor

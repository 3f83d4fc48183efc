"""The definition of distance. Every distance that nearkin reports comes from `measure`."""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from nearkin._util.jit import inline, noalloc_kernel, read_only
from nearkin.data import Array, Floats, Ints
from nearkin.errors import NearkinError
from nearkin.metrics import ALIASES, METRICS
from nearkin.search.memory import gather, get, load, load_some, prefetch, put, store
from nearkin.search.simd import (
    LANES,
    Lanes,
    add_square,
    convert,
    first_lanes,
    full,
    largest,
    lowest_bit,
    magnitude,
    maximum,
    minimum,
    root,
    total,
    where,
)

TIE_TOLERANCE = 1e-9
EUCLIDEAN, MANHATTAN, COSINE, HAMMING, CHEBYSHEV, MINKOWSKI = range(len(METRICS))

SAFE_SUM = 1e-250  # A smaller sum of powers may have lost terms that underflowed.
NARROW = 8  # With fewer columns, gathering many rows is faster than adding up one row's lanes.


class Metric(NamedTuple):
    """A distance: its place in METRICS, and Minkowski's power."""

    code: int
    p: float = 2.0

    @property
    def norm(self) -> int:
        """The metric in which engines bound this one from below."""
        if self.code == MINKOWSKI:
            return CHEBYSHEV if self.p > 2 else EUCLIDEAN if self.p > 1 else MANHATTAN
        return EUCLIDEAN if self.code == COSINE else self.code

    def stretch(self, width: int) -> float:
        """The most by which a Minkowski distance exceeds its `norm`, as a factor; else 1."""
        if self.code != MINKOWSKI:
            return 1.0
        power = 1 / self.p - {CHEBYSHEV: 0, EUCLIDEAN: 0.5, MANHATTAN: 1}[self.norm]
        return math.exp(min(power * math.log(width), 20))

    def from_norm(self, radii: Floats, width: int) -> Floats:
        """Distances in `norm`, as lower bounds on distances in this metric."""
        if self.code == COSINE:
            return radii * radii / 2
        return radii / width if self.code == HAMMING else radii


def find_metric(name: str, p: float = 2.0) -> Metric:
    """The metric of that name. Minkowski with p of 1, 2 or infinity is the one that it equals."""
    known = ALIASES.get(name.lower(), name.lower()) if isinstance(name, str) else None
    if known not in METRICS:
        raise NearkinError(f"Unknown metric {name!r}. Choose one of: {', '.join(METRICS)}.")
    if known != "minkowski":
        return Metric(list(METRICS).index(known))
    if not isinstance(p, Real) or not p >= 0.1:
        raise NearkinError(f"The Minkowski power p must be a number from 0.1 up, not {p!r}.")
    special = {1.0: MANHATTAN, 2.0: EUCLIDEAN, math.inf: CHEBYSHEV}
    return Metric(special.get(float(p), MINKOWSKI), float(p))


@inline
def add_gap(norm: int, sums: Lanes, gaps: Lanes) -> Lanes:
    """Take a vector of differences into a vector of the sums of a norm."""
    if norm == EUCLIDEAN:
        return add_square(sums, gaps)
    if norm == MANHATTAN:
        return sums + magnitude(gaps)
    if norm == HAMMING:
        return where(gaps != 0, sums + 1, sums)
    return maximum(sums, magnitude(gaps))


@inline
def _rescaled(point: Array, query: Floats, p: float) -> float:
    """A Minkowski distance, in units of the largest difference if its powers need that."""
    unit = 0.0
    for column in range(len(query)):
        unit = maximum(unit, magnitude(point[column] - query[column]))
    if unit == 0:
        return 0.0
    if SAFE_SUM < unit**p < 1 / SAFE_SUM:
        unit = 1.0
    powers = 0.0
    for column in range(len(query)):
        powers += (magnitude(point[column] - query[column]) / unit) ** p
    return float(unit * powers ** (1 / p))


@inline
def _wide_sum(points: Array, start: int, ahead: int, queries: Floats, own: int, norm: int) -> Any:
    """The sum for the point at the place `start` and the query at `own`, with columns in lanes.

    The point at `ahead` is fetched meanwhile.
    """
    width = queries.shape[1]
    sums = others = full(0.0, LANES)  # Two, so that no addition waits for the one before.
    paired = width // (2 * LANES) * 2 * LANES
    for column in range(0, paired, 2 * LANES):
        for line in range(0, 2 * LANES, LANES // 2):
            prefetch(points, ahead + column + line)
        values = convert(load(points, start + column, LANES), np.float64)
        sums = add_gap(norm, sums, values - load(queries, own + column, LANES))
        values = convert(load(points, start + column + LANES, LANES), np.float64)
        others = add_gap(norm, others, values - load(queries, own + column + LANES, LANES))
    sums = maximum(sums, others) if norm >= CHEBYSHEV else sums + others
    for column in range(paired, width, LANES):
        for line in range(0, LANES + 1, LANES // 2):
            prefetch(points, ahead + column + line)
        lanes = first_lanes(width - column)
        values = convert(load_some(points, start + column, lanes), np.float64)
        sums = add_gap(norm, sums, values - load_some(queries, own + column, lanes))
    return largest(sums) if norm >= CHEBYSHEV else total(sums)


@inline
def measure(
    points: Array,
    rows: Array,
    count: int,
    queries: Floats,
    query: int,
    metric: tuple[int, float],
    out: Floats,
) -> None:
    """Put in `out[:count]` the distances from `queries[query]` to the points `rows[:count]`.

    Each is a float64 sum of direct differences, in an order that depends on the width alone.
    `rows` and `out` need room for whole vectors. For the cosine, all rows come from `unit_rows`.
    """
    code, p = metric
    width = queries.shape[1]
    own = query * width
    norm = EUCLIDEAN if code == COSINE else code
    for first in range(0, count, LANES):
        present = first_lanes(count - first)
        starts = convert(load(rows, first, LANES), np.int64) * width
        sums = full(0.0, LANES)
        if width < NARROW and norm < HAMMING:  # A lane for each row.
            for column in range(width):
                if count > 1:
                    values = gather(points, column, starts, present)
                else:
                    values = full(get(points, get(rows, 0) * width + column), LANES)
                gaps = convert(values, np.float64) - get(queries, own + column)
                sums += gaps * gaps if norm == EUCLIDEAN else magnitude(gaps)
        else:
            for place in range(first, minimum(first + LANES, count)):
                start = get(rows, place) * width
                ahead = get(rows, minimum(place + 2, count - 1)) * width
                put(out, place, _wide_sum(points, start, ahead, queries, own, norm))
            sums = load(out, first, LANES)
        doubtful = present if code == MINKOWSKI else 0
        if code == EUCLIDEAN:
            doubtful, sums = (sums < SAFE_SUM) & present, root(sums)
        elif code == COSINE:
            zeros = convert(gather(points, width - 1, starts, present), np.float64)
            sums = where(zeros != get(queries, own + width - 1), full(1.0, LANES), sums * 0.5)
        elif code == HAMMING:
            sums = sums / width
        store(out, first, sums)
        while doubtful:
            place = first + lowest_bit(doubtful)
            put(out, place, _rescaled(points[get(rows, place)], queries[query], p))
            doubtful &= doubtful - 1


@noalloc_kernel
def _fill_table(
    points: Floats, rows: Array, queries: Floats, metric: tuple[int, float], table: Floats
) -> None:
    for query in range(len(queries)):
        measure(points, rows, len(rows) - LANES, queries, query, metric, table[query])


def distance_table(
    points: Floats, queries: Floats, metric: Metric, rows: Ints | None = None
) -> Floats:
    """The distance from each query to each point, or each of `rows`: shape (queries, points)."""
    count = len(points if rows is None else rows)
    padded = np.arange(count + LANES, dtype=np.int32)
    if rows is not None:
        padded[:count] = rows
    table = np.empty((len(queries), len(padded)))
    _fill_table(read_only(points), padded, read_only(queries), metric[:], table)
    return table[:, :count]


@noalloc_kernel
def unit_rows(rows: Floats, out: Floats) -> None:
    """Scale each row to length 1 in `out`, which has one more column: 1 for a row of zeros.

    Half the squared distance between two such rows is their cosine distance. Dividing by the
    largest value first gives proportional rows the same bits, and keeps squares in range.
    """
    width = rows.shape[1]
    for row in range(len(rows)):
        peaks = full(0.0, LANES)
        for column in range(0, width, LANES):
            values = load_some(rows, row * width + column, first_lanes(width - column))
            peaks = maximum(peaks, magnitude(values))
        peak = largest(peaks)
        out[row, width] = peak == 0
        peak += peak == 0
        for column in range(width):
            out[row, column] = rows[row, column] / peak
    for row in range(len(rows)):  # A vector is slow to load from numbers that were just stored.
        squares = full(0.0, LANES)
        for column in range(0, width, LANES):
            values = load_some(out, row * (width + 1) + column, first_lanes(width - column))
            squares += values * values
        factor = 1 / root(maximum(total(squares), 1.0))
        for column in range(width):
            out[row, column] *= factor

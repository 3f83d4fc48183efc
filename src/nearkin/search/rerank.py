"""Reranks shortlists by exact distance, and checks that no nearer point can have been missed."""

from typing import Any, NamedTuple

import numpy as np

from nearkin._util.buffers import LINE_BYTES, Scratch
from nearkin._util.jit import inline, noalloc_kernel
from nearkin.data import Array, Floats, Ints
from nearkin.search.distance import NARROW, measure
from nearkin.search.simd.memory import compress_store, get, load, prefetch, put, store
from nearkin.search.simd.networks import merge_lowest
from nearkin.search.simd.vector import (
    LANES,
    convert,
    extract_lane,
    first_lanes,
    full,
    iota,
    maximum,
    minimum,
    popcount,
    reduce_max,
    reduce_min,
    reinterpret,
    where,
)

RUN = 256  # Counting ranks takes quadratic time; merging is faster beyond this many.
BUCKETED = 96  # Longer lists are first put in buckets: no gain at 60, and twice as fast at 400.
PADDING = 2 * LANES  # Room after the last element of a buffer, for whole vectors.
UNANSWERED = -1
CACHED_VALUES = 1 << 16  # So few points stay in cache by themselves.


class Request(NamedTuple):
    """What a search wants: k points, and those within a relative `tolerance` of the k-th.

    `conservative` marks an engine's second pass over the queries that its first left unanswered: it
    assumes the worst about rounding, and keeps much longer shortlists.

    With a `radius`, in the engine's norm, it wants every point within that instead, and k only says
    how many to make room for.
    """

    k: int
    tolerance: float
    conservative: bool = False
    radius: float | None = None

    @property
    def rank(self) -> int:
        """How many points let an engine shrink its radius: for a given radius, no number does."""
        return self.k if self.radius is None else 1 << 40

    @property
    def first_radius(self) -> float:
        """The radius that an engine starts from."""
        return np.inf if self.radius is None else self.radius


class Shortlists(NamedTuple):
    """An engine's candidates, with a guarantee: they hold every point within `radii[i]` of query i.

    Query i's are `rows[begins[i]:begins[i] + counts[i]]`, int32. A query that is given up has a
    count of 0 and a negative radius. `rows` ends in PADDING. If it is empty, they are the points
    `begins[i]` to `begins[i] + counts[i]` themselves.
    """

    rows: Array
    begins: Ints
    counts: Ints
    radii: Floats

    @classmethod
    def empty(cls, queries: int, room: int, scratch: Scratch) -> "Shortlists":
        """Shortlists to fill in, with that much room for each."""
        rows = scratch.array("rows", (queries * room,), np.int32)
        return cls(
            rows, np.empty(queries, np.int64), np.empty(queries, np.int64), np.empty(queries)
        )


@inline
def kth_bound(values: Array, start: int, count: int, k: int) -> Any:
    """The k-th smallest of `count` values from `start`, or for a large k a slightly later one."""
    low = full(values.dtype.type(np.inf), LANES)
    if k <= LANES:
        for at in range(0, count, LANES):
            more = where(first_lanes(count - at), load(values, start + at, LANES), np.inf)
            low = minimum(low, more) if k == 1 else merge_lowest(low, more)
        return reduce_min(low) if k == 1 else extract_lane(low, k - 1)
    # Close in from both sides. At least k values are always at or below `top`.
    nothing = low
    high = nothing * -1
    for at in range(0, count, LANES):
        more, present = load(values, start + at, LANES), first_lanes(count - at)
        low = minimum(low, where(present, more, np.inf))
        high = maximum(high, where(present, more, -np.inf))
    bottom, top, below, within = reduce_min(low), reduce_max(high), 0, count
    while within > k + k // 8 and bottom < top:
        share = minimum(maximum((k + k // 16 - below) / (within - below), 0.1), 0.9)
        middle = values.dtype.type(bottom + (top - bottom) * share)
        middle = middle if middle < top else bottom
        low, high, found = nothing, nothing * -1, 0
        for at in range(0, count, LANES):
            more = where(first_lanes(count - at), load(values, start + at, LANES), np.inf)
            inside = more <= middle
            found += popcount(inside)
            high = where(inside, maximum(high, more), high)
            low = where(inside, low, minimum(low, more))
        if found >= k:
            top, within = reduce_max(high), found
        else:
            bottom, below = reduce_min(low), found
    return top


@inline
def keep_within(values: Array, rows: Array, first_row: int, count: int, limit: float) -> int:
    """Move the values up to `limit`, and their rows, to the front. Returns how many they are."""
    kept = 0
    for at in range(0, count, LANES):
        more, numbers = load(values, at, LANES), load(rows, first_row + at, LANES)
        inside = (more <= limit) & first_lanes(count - at)
        compress_store(values, kept, more, inside)
        compress_store(rows, first_row + kept, numbers, inside)
        kept += popcount(inside)
    return kept


@inline
def bit_length(size: int) -> int:
    """The bits that a row number needs."""
    bits = 1
    while size >> bits:
        bits += 1
    return bits


@inline
def _sort_into_buckets(values: Floats, rows: Array, count: int, row_bits: int) -> int:
    """Order layer 0 by `count` equal ranges of value. Returns the most entries in one range.

    The last bits of a value are ignored, so the order agrees with the keys of `sort_by_value`.
    """
    target: int = values.shape[1]
    spare, low, high = 2 * target, np.inf, 0.0
    for at in range(count):
        low, high = minimum(low, get(values, at)), maximum(high, get(values, at))
        put(rows, spare + at, 0)
    factor = count / maximum(high - low, 1e-290)
    for at in range(count):
        value = np.int64(np.float64(get(values, at)).view(np.int64) & -1 << row_bits)
        bucket = minimum(maximum(value.view(np.float64) - low, 0) * factor, count - 1)
        put(values, spare + at, bucket)
        put(rows, spare + int(bucket), get(rows, spare + int(bucket)) + 1)
    place = most = 0
    for at in range(spare, spare + count):
        size = get(rows, at)
        put(rows, at, place)
        place, most = place + size, maximum(most, size)
    for at in range(count):
        own = spare + int(get(values, spare + at))
        place = get(rows, own)
        put(rows, own, place + 1)
        put(values, target + place, get(values, at))
        put(rows, target + place, get(rows, at))
    for at in range(0, count, LANES):
        store(values, at, load(values, target + at, LANES))
        store(rows, at, load(rows, target + at, LANES))
    return most


@inline
def sort_by_value(values: Floats, rows: Array, count: int, row_bits: int) -> int:
    """Sort layer 0 of `values` and `rows` by value and then row. Returns where the result starts.

    In a run, an entry's place is the number of smaller keys, where a key is the value with its last
    bits replaced by the row. Insertion mends what those bits decided. Then runs are merged.

    If buckets bring each entry within `reach` of its place, only the keys that near are counted,
    and the whole list is one run.
    """
    source: int = values.shape[1]
    spare = 2 * source
    reach = _sort_into_buckets(values, rows, count, row_bits) if count > BUCKETED else RUN
    run = count if reach < RUN else RUN
    for start in range(0, count, run):
        stop = minimum(start + run, count)
        for at in range(start, stop, LANES):
            bits = reinterpret(load(values, at, LANES), np.int64) + (1 << 52)  # Never subnormal.
            numbers = convert(load(rows, at, LANES), np.int64)
            store(values, spare + at, bits & -1 << row_bits | numbers)
        for at in range(start, stop, LANES):
            keys = load(values, spare + at, LANES)
            first = maximum(at - reach, start)
            places = full(first, LANES)
            for other in range(spare + first, spare + minimum(at + LANES + reach, stop)):
                places = where(full(get(values, other), LANES) < keys, places + 1, places)
            store(rows, spare, places)  # As int64, like the keys: that spares shuffles.
            for lane in range(minimum(LANES, stop - at)):
                place = source + get(rows, spare + 2 * lane)
                put(values, place, get(values, at + lane))
                put(rows, place, get(rows, at + lane))
        for at in range(source + start + 1, source + stop):
            place = at
            while get(values, place - 1) > get(values, place) and place > source + start:
                value, row = get(values, place), get(rows, place)
                put(values, place, get(values, place - 1))
                put(rows, place, get(rows, place - 1))
                place -= 1
                put(values, place, value)
                put(rows, place, row)
    while run < count:
        end, target = source + count, values.shape[1] - source
        for start in range(source, end, 2 * run):
            middle, stop = minimum(start + run, end), minimum(start + 2 * run, end)
            left, right = start, middle
            for at in range(start - source + target, stop - source + target):
                a, b = get(values, left), get(values, right)
                sooner = (b < a) | ((b == a) & (get(rows, right) < get(rows, left)))
                from_right = (left == middle) | ((right < stop) & sooner)
                put(values, at, b if from_right else a)
                put(rows, at, get(rows, right if from_right else left))
                right += from_right
                left += 1 - from_right
        source, run = target, 2 * run
    return source


@noalloc_kernel
def rerank(
    points: Array,
    queries: Floats,
    formula: tuple[int, float],
    wanted: tuple[int, float],
    lists: tuple[Array, Ints, Ints, Floats],
    places: Ints,
    out: tuple[Floats, Ints],
    scratch: tuple[Floats, Array],
    ties: Ints,
) -> int:
    """Write the k nearest points of query i to row `places[i]` of `out`, if its shortlist has them.

    It has them if the k-th distance, with its tolerance, is within the shortlist's radius. `wanted`
    is k and the tolerance, and `lists` are the fields of `Shortlists`.

    With a tolerance, the `ties[i]` further points that are tied with the k-th go to the last of the
    four layers of `scratch`, and their total is returned. An unanswered query is UNANSWERED.
    """
    k, tolerance = wanted
    listed_rows, begins, counts, radii = lists  # Numba takes a plain tuple much sooner.
    values, rows = scratch
    row_bits = bit_length(len(points))
    groups = (2 * k + LANES - 1) // LANES * LANES
    room, uncached = values.shape[1], points.size > CACHED_VALUES
    width = points.shape[1]
    last = width - 1 if width < NARROW else width - 1 | LANES - 1  # Wide rows are read by vectors.
    fetched = minimum(last, 2 * LINE_BYTES // points.itemsize)
    tied = 0
    for query in range(len(queries)):
        begin, count = get(begins, query), get(counts, query)
        put(ties, query, UNANSWERED)
        if count < k or tied + count > room:
            continue
        for at in range(0, count, LANES):
            listed = load(listed_rows, begin + at, LANES) if len(listed_rows) else iota(begin + at)
            store(rows, at, listed)
        if uncached and len(listed_rows) and query + 2 < len(queries):  # Fetch for a later query.
            later, place = get(begins, query + 2), get(places, query + 2) * out[0].shape[1]
            for at in range(later, later + minimum(get(counts, query + 2), 2 * LANES)):
                first = get(listed_rows, at) * width
                prefetch(points, first)
                prefetch(points, first + fetched // 2)
                prefetch(points, first + fetched)
            for at in range(place, place + minimum(k, 2 * LANES) + 7, 8):
                prefetch(out[0], at)
                prefetch(out[1], at)
        measure(points, rows, count, queries, query, formula, values)

        # Thin a long list by the minima of groups: k of those are k of the values.
        coarse = count >= 3 * groups
        while count > k + k // 4 + LANES:
            for lane in range(0, groups * coarse, LANES):
                least = load(values, lane, LANES)
                for at in range(lane + groups, count - LANES + 1, groups):
                    least = minimum(least, load(values, at, LANES))
                store(values, room + lane, least)
            bound = kth_bound(values, room * coarse, groups if coarse else count, k)
            count = keep_within(values, rows, 0, count, bound * (1 + tolerance))
            if not coarse:
                break
            coarse = False

        start = sort_by_value(values, rows, count, row_bits) if count > 1 else 0
        limit = get(values, start + k - 1) * (1 + tolerance)
        if limit > get(radii, query):
            continue
        place = get(places, query) * out[0].shape[1]
        for at in range(k):  # Masked stores are several times slower on AMD's processors.
            put(out[0], place + at, get(values, start + at))
            put(out[1], place + at, get(rows, start + at))
        at = k
        while tolerance > 0 and at < count and get(values, start + at) <= limit:
            put(values, 3 * room + tied, get(values, start + at))
            put(rows, 3 * room + tied, get(rows, start + at))
            tied += 1
            at += 1
        put(ties, query, at - k)
    return tied

"""Answers of any length: measures shortlists against a radius, and collects what is within it."""

from collections.abc import Callable

import numpy as np

from nearkin._util.buffers import Scratch
from nearkin._util.jit import inline, noalloc_kernel
from nearkin._util.threads import map_chunks
from nearkin.data import Array, Floats, Ints
from nearkin.metrics import Formula
from nearkin.search.answers import Neighbourhoods
from nearkin.search.distance import measure
from nearkin.search.rerank import (
    PADDING,
    UNANSWERED,
    Request,
    Shortlists,
    bit_length,
    keep_within,
    sort_by_value,
)
from nearkin.search.simd.memory import get, load, put, store
from nearkin.search.simd.vector import LANES, iota, trailing_zeros

PART_ENTRIES = 1 << 16  # Neighbours that a kernel writes before it returns: they stay in cache.

# Distances and int32 rows. The first three layers are room to sort, and the last is the output.
Layers = tuple[Floats, Array]
# Answers the queries from one on, until the output is full. Returns the first that it has left.
Fill = Callable[[int, Layers, Ints], int]


@inline
def append_answer(layers: Layers, start: int, count: int, total: int) -> int:
    """Copy `count` entries from `start` to the output, which has `total`. Returns its new total."""
    values, rows = layers
    for at in range(0, count, LANES):
        store(values, 3 * values.shape[1] + total + at, load(values, start + at, LANES))
        store(rows, 3 * values.shape[1] + total + at, load(rows, start + at, LANES))
    return total + count


@inline
def _sort_rows(rows: Array, count: int, marks: Ints, words: int) -> None:
    """Sort distinct row numbers by setting a bit for each. `marks` is all 0 before and after.

    Its first `words` integers have a bit for each row, and the rest a bit for each of those.
    """
    for at in range(count):
        row = np.int64(get(rows, at))
        put(marks, row >> 6, get(marks, row >> 6) | 1 << (row & 63))
        put(marks, words + (row >> 12), get(marks, words + (row >> 12)) | 1 << (row >> 6 & 63))
    at = 0
    for group in range(len(marks) - words):
        used = get(marks, words + group)
        put(marks, words + group, 0)
        while used:
            word = group * 64 + trailing_zeros(used)
            used &= used - 1
            bits = get(marks, word)
            put(marks, word, 0)
            while bits:
                put(rows, at, word * 64 + trailing_zeros(bits))
                bits &= bits - 1
                at += 1


@noalloc_kernel
def _measure_within(
    points: Array,
    queries: Floats,
    formula: tuple[int, float],
    wanted: tuple[float, bool],
    lists: tuple[Array, Ints, Ints, Floats],
    marks: Ints,
    first: int,
    layers: Layers,
    found: Ints,
) -> int:
    """A `Fill` from shortlists. One that does not reach the radius leaves its query UNANSWERED."""
    radius, by_distance = wanted
    listed_rows, begins, counts, radii = lists
    values, rows = layers
    row_bits, total = bit_length(len(points)), 0
    for query in range(first, len(queries)):
        begin, count = get(begins, query), get(counts, query)
        if total + count + PADDING > values.shape[1]:
            return query
        if get(radii, query) < radius:
            put(found, query, UNANSWERED)
            continue
        for at in range(0, count, LANES):
            listed = load(listed_rows, begin + at, LANES) if len(listed_rows) else iota(begin + at)
            store(rows, at, listed)
        if len(listed_rows) and count > 1 and not by_distance:
            _sort_rows(rows, count, marks, len(points) // 64 + 1)
        measure(points, rows, count, queries, query, formula, values)
        count = keep_within(values, rows, 0, count, radius)
        start = sort_by_value(values, rows, count, row_bits) if by_distance and count > 1 else 0
        total = append_answer(layers, start, count, total)
        put(found, query, count)
    return len(queries)


@noalloc_kernel
def _place(
    part: tuple[Ints, Ints, Floats, Array], less_self: bool, out: tuple[Ints, Floats, Ints]
) -> None:
    """Copy each query's answer to its place among all the answers."""
    places, counts, distances, rows = part
    source = 0
    for query in range(len(places)):
        target, own = out[0][places[query]], places[query] if less_self else -1
        for at in range(source, source + counts[query]):
            if get(rows, at) != own:
                put(out[1], target, get(distances, at))
                put(out[2], target, get(rows, at))
                target += 1
        source += counts[query]


class RaggedAnswers:
    """Collects the answers to `count` queries in parts, from any thread and in any order."""

    def __init__(self, count: int) -> None:
        self._count, self._scratch = count, Scratch()
        self._parts: list[tuple[Ints, Ints, Floats, Array]] = []

    def collect(self, places: Ints, longest: int, fill: Fill) -> Ints:
        """Run `fill` on the queries numbered `places`, which list `longest` points at most.

        Returns the unanswered ones.
        """
        shape = 4, longest + min(PART_ENTRIES, longest * len(places)) + PADDING
        values = self._scratch.array("part_values", shape, np.float64)
        rows = self._scratch.array("part_rows", shape, np.int32)
        counts, first = np.empty(len(places), np.int64), 0
        while first < len(places):
            stop = fill(first, (values, rows), counts)
            answered = first + np.flatnonzero(counts[first:stop] != UNANSWERED)
            total = counts[answered].sum()
            entries = values[3, :total].copy(), rows[3, :total].copy()
            self._parts.append((places[answered], counts[answered], *entries))
            first = stop
        return places.compress(counts == UNANSWERED)

    def neighbourhoods(self, *, less_self: bool, threads: int | None) -> Neighbourhoods:
        """All the answers. With `less_self`, answer i holds point i, which is dropped."""
        starts = np.zeros(self._count + 1, np.int64)
        for places, counts, _, _ in self._parts:
            starts[places + 1] = counts - less_self
        np.cumsum(starts, out=starts)
        out = starts, np.empty(starts[-1]), np.empty(starts[-1], np.int64)
        map_chunks(
            lambda *_: _place(self._parts.pop(), less_self, out), len(self._parts), 1, threads
        )
        return Neighbourhoods(*out)


class RadiusAnswers(RaggedAnswers):
    """The dense points within `radius` of each query, by distance or else by number."""

    def __init__(
        self, searched: Array, formula: Formula, count: int, radius: float, by_distance: bool
    ) -> None:
        super().__init__(count)
        self._searched, self._formula = searched, formula.kernel_args
        self._wanted = radius, bool(by_distance)

    def add(self, queries: Floats, places: Ints, request: Request, lists: Shortlists) -> Ints:
        """Measure the shortlists of the queries numbered `places`. Returns the unanswered ones."""
        words = len(self._searched) // 64 + 1
        marks = np.zeros(words + words // 64 + 1, np.int64)
        fixed = self._searched, queries, self._formula, self._wanted, lists[:], marks
        longest = int(lists.counts.max())
        return self.collect(places, longest, lambda *part: _measure_within(*fixed, *part))


def keep_entries(found: Neighbourhoods, kept: Array) -> Neighbourhoods:
    """The answers without the entries for which `kept` is False."""
    dropped = np.flatnonzero(~kept)
    if not len(dropped):
        return found
    starts = found.starts - np.searchsorted(dropped, found.starts)
    return Neighbourhoods(starts, found.distances[kept], found.points[kept])

"""The scan's kernel: scores every point in a cheap arithmetic, and keeps the likely ones.

The scan guesses a radius for each query as it goes, and keeps every point whose lower bound is
within it. A guess that is too small is caught when the shortlist is measured.
"""

from typing import NamedTuple

import numpy as np

from nearkin._util.jit import inline, noalloc_kernel
from nearkin.data import Array, Floats, Ints
from nearkin.search.codes import OFFSET, Coded, Coding, encode
from nearkin.search.frame import Frame
from nearkin.search.memory import get, load, pack, put, store
from nearkin.search.ranking import Shortlists, kth_bound
from nearkin.search.simd import (
    LANES,
    bit_count,
    counting,
    first_lanes,
    full,
    largest,
    lowest_bit,
    maximum,
    minimum,
    root,
    where,
)
from nearkin.search.tiles import (
    BIAS,
    BYTES,
    ERROR,
    FACTOR,
    LESSER,
    LESSER_BYTES,
    LIMIT,
    PANEL,
    PRODUCTS,
    STRIP,
    TILE_QUERIES,
    WEIGHT,
    score_strip,
)

SAFETY = 1 + 1e-6  # Covers the tie tolerance, and the rounding of bounds to float32.
NO_RADIUS = 4e18  # More than any distance in a frame, yet its square fits a float32.
WORDS = STRIP // PANEL  # Integers that hold the hits of one query in a strip.
GROUPS = 2 * LANES  # Twice the highest rank that is read off the minima of groups.
WIDE_WORDS = 32  # From here on, a second bound saves more measuring than it costs.


class Panels(NamedTuple):
    """The coded points. Cell c has `sizes[c]` points, in the panels from `starts[c]` on."""

    codes: Array
    terms: Array
    rows: Array
    starts: Ints
    sizes: Ints
    reaches: Floats


class Plan(NamedTuple):
    """How to go about a sweep."""

    k: int
    careful: bool  # Make no guess from the points seen so far.
    trust: float  # The share of the rounding errors that a guess allows for.
    capacity: int  # A query whose list is nearly this long is given up,
    hopeless: int  # and so is one whose list is on course for this length.
    strip: int  # Panels to score at a time.


class Work(NamedTuple):
    """Scratch space. A slot is a query that visits the present cell."""

    lows: Array  # float32 (queries, room): lower bounds of the points that are kept
    guesses: Array  # float32 (queries, room): their likely upper bounds
    crowded: Ints  # (queries,): the count at which to tighten next
    members: Ints  # (slots,): the query in each slot
    words: Array  # int32 (slots, words + 1)
    terms: Array  # float32 (slots, 3), as tiles want them
    facts: Floats  # (slots, 3): a query's size, its error, and what its squares may lack
    scores: Array  # float32 (TILE_QUERIES + 1, STRIP); the last row is spare
    hits: Ints  # (TILE_QUERIES * WORDS,): a bit for each score
    events: Array  # int32: the places in `hits` that are not 0
    spare: Array  # int32 (width + 2 * LANES,)


@inline
def _seat(work: Work, slot: int, coded: Coded, coding: Coding, reach: float, trust: float) -> None:
    """Put a coded query in a slot, to visit a cell whose coded points are at most `reach` long.

    A query's rounding moves a distance by its error at most. It also moves a product with a point
    by its error times `reach` at most, which is the tighter bound for a query far outside.
    """
    for word in range(0, coding.words, LANES):
        store(work.words[slot], word, load(work.spare, word, LANES))
    work.words[slot, coding.words] = -OFFSET * coded.code_sum
    work.terms[slot, FACTOR] = -2 * coded.step if coding.kind <= LESSER else 1.0
    size, error, doubt = coded.size, coded.error, 0.0
    if coding.kind <= PRODUCTS:
        size, doubt = size * (1 - coding.noise), 6 * coding.noise * size
    if coding.kind == BYTES and 4 * reach * reach < coded.true_size:
        size, error = coded.true_size * (1 - coding.noise) - 2 * error * reach, 0.0
        doubt += 2 * coded.error * reach * (1 + trust)
    work.facts[slot, 0], work.facts[slot, 1], work.facts[slot, 2] = size, error, doubt


@inline
def _aim(work: Work, slot: int, radius: float, squared: bool) -> None:
    """Set a slot's terms so that a hit is any point whose lower bound is within `radius`.

    That is a coded distance up to `reach` plus the point's own error. Squared, the sum has a cross
    term, and the error's square is part of the point's bias.
    """
    reach = (radius + work.facts[slot, 1]) * SAFETY
    limit = (reach * reach if squared else reach) - work.facts[slot, 0]
    work.terms[slot, WEIGHT] = -2 * reach if squared else -1.0
    work.terms[slot, LIMIT] = limit if radius >= 0 else -np.inf


@inline
def _tighten(work: Work, lists: Shortlists, query: int, rank: int) -> None:
    """Shrink a query's radius to its guess of that rank, and drop the points beyond it."""
    count, begin = lists.counts[query], lists.begins[query]
    if count < rank:
        return
    guess = kth_bound(work.guesses, begin, count, rank)
    radius = lists.radii[query] = minimum(lists.radii[query], guess * SAFETY)
    kept = begin
    for at in range(begin, begin + count, LANES):
        lows = load(work.lows, at, LANES)
        inside = (lows <= radius * SAFETY) & first_lanes(begin + count - at)
        pack(work.lows, kept, lows, inside)
        pack(work.guesses, kept, load(work.guesses, at, LANES), inside)
        pack(lists.rows, kept, load(lists.rows, at, LANES), inside)
        kept += bit_count(inside)
    lists.counts[query] = kept - begin


@inline
def _coded_distances(
    score: float, error: float, size: float, doubt: float, coding: Coding
) -> tuple[float, float]:
    """The least and the most that the distance between two coded rows can be, given their score."""
    if coding.kind > PRODUCTS:
        return score + size, score + size
    square = maximum(score + size + error * error, 0.0)
    most = square * (1 + 4 * coding.noise) + doubt
    return np.float64(root(np.float32(square))), np.float64(root(np.float32(most)))


@inline
def _crossed_bound(
    coded: float, sizes: tuple[float, float], errors: tuple[float, float], noise: float
) -> float:
    """A lower bound that beats the triangle's when two rows are further apart than they are long.

    What rounding lost of a row is at right angles to the coded row. So the square of the `coded`
    distance is too large only by the products of each row with what the other lost.
    """
    crossed = root(np.float32(sizes[0])) * errors[1] + root(np.float32(sizes[1])) * errors[0]
    square = (
        coded * coded * (1 - noise) - 2 * (1 + noise) * crossed - 4 * noise * (sizes[0] + sizes[1])
    )
    return float(root(np.float32(maximum(square, 0.0))) * (1 / SAFETY))


@inline
def _collect(
    panels: Panels,
    panel: int,
    span: int,
    tile: int,
    coding: Coding,
    trust: float,
    work: Work,
    lists: Shortlists,
) -> None:
    """Add the hits of a strip to the lists of a tile's queries, with hardly a branch."""
    events = 0
    for word in range(0, TILE_QUERIES * WORDS, LANES):
        found = (load(work.hits, word, LANES) != 0) & first_lanes(span) * (1 + (1 << WORDS))
        pack(work.events, events, counting(word), found)
        events += bit_count(found)
    for event in range(events):
        word = get(work.events, event)
        bits, slot, within = get(work.hits, word), tile + word // WORDS, panel + word % WORDS
        query = get(work.members, slot)
        size, own_error = get(work.facts, 3 * slot), get(work.facts, 3 * slot + 1)
        doubt = get(work.facts, 3 * slot + 2)
        place = get(lists.begins, query) + get(lists.counts, query)
        put(lists.counts, query, get(lists.counts, query) + bit_count(bits))
        while bits:
            point = lowest_bit(bits)
            bits &= bits - 1
            error = np.float64(get(panels.terms, (3 * within + ERROR) * PANEL + point))
            score = get(work.scores, word * PANEL + point)
            low, high = _coded_distances(score, error, size, doubt, coding)
            least = low * (1 / SAFETY) - (error + own_error)
            if coding.kind == BYTES and coding.words >= WIDE_WORDS and own_error > 0:
                bias = get(panels.terms, (3 * within + BIAS) * PANEL + point)
                sizes = size, maximum(bias + error * error, 0.0)
                least = maximum(least, _crossed_bound(low, sizes, (own_error, error), coding.noise))
            put(work.lows, place, least)
            put(work.guesses, place, high + trust * (error + own_error))
            put(lists.rows, place, get(panels.rows, within * PANEL + point))
            place += 1


@inline
def _first_guess(
    terms: Array, count: int, slot: int, rank: int, coding: Coding, trust: float, work: Work
) -> float:
    """A slot's first radius, from the scores of `count` points. Its hits are made to match."""
    lane = slot % TILE_QUERIES
    scores = work.scores[lane]
    start = lane * STRIP
    if rank <= LANES:  # The minima of groups of scores are scores too, and far fewer.
        least = load(scores, 0, GROUPS)
        for at in range(0, count, GROUPS):
            least = minimum(least, load(scores, at, GROUPS))
        start, count = TILE_QUERIES * STRIP, GROUPS
        store(work.scores, start, least)
    kth = kth_bound(work.scores, start, count, rank)
    errors = full(np.float32(0), PANEL)
    for panel in range(len(terms)):
        chosen = load(scores, panel * PANEL, PANEL) <= kth
        errors = where(chosen, maximum(errors, load(terms[panel, ERROR], 0, PANEL)), errors)
    error = np.float64(largest(errors))
    high = _coded_distances(kth, error, work.facts[slot, 0], work.facts[slot, 2], coding)[1]
    radius: float = minimum((high + trust * (error + work.facts[slot, 1])) * SAFETY, NO_RADIUS)
    _aim(work, slot, radius, coding.kind <= PRODUCTS)
    for panel in range(len(terms)):
        allowance = load(terms[panel, ERROR], 0, PANEL) * work.terms[slot, WEIGHT]
        lows = load(scores, panel * PANEL, PANEL) + allowance
        work.hits[lane * WORDS + panel] = lows <= work.terms[slot, LIMIT]
    return radius


@inline
def _likely_rank(k: int, share: float) -> int:
    """More of the k nearest than a random `share` of the points is likely to hold."""
    expected = k * share
    return int(minimum(k, int(expected + 3 * root(expected * (1 - share)) + 3)))


@noalloc_kernel
def sweep(
    panels: Panels,
    coding: Coding,
    frame: Frame,
    queries: Floats,
    visits: tuple[Ints, Floats],
    plan: Plan,
    work: Work,
    lists: Shortlists,
) -> None:
    """Fill in the shortlists. `visits` is each query's own cell and least distance to each.

    Queries visit their own cell first, and then the others that their radius reaches. In its own
    cell a query's radius is reviewed each time the points seen have tripled. A query that is given
    up gets a radius of -1, which nothing reaches.
    """
    homes, bounds = visits
    cells = len(panels.sizes)
    squared = coding.kind <= PRODUCTS
    offset = OFFSET if coding.kind == LESSER_BYTES else 0
    for query in range(len(queries)):
        lists.begins[query], lists.counts[query] = query * work.lows.shape[1], 0
        lists.radii[query], work.crowded[query] = NO_RADIUS, 2 * plan.k + 4 * LANES
    for turn in range(2 * cells):
        cell, at_home = turn % cells, turn < cells
        slots = 0
        for query in range(len(queries)):
            near = bounds[query, cell] * frame.scale <= lists.radii[query]
            if (homes[query] == cell) == at_home and near:
                work.members[slots] = query
                coded = encode(queries, query, coding, frame, cell, work.spare, offset)
                _seat(work, slots, coded, coding, panels.reaches[cell], plan.trust)
                _aim(work, slots, lists.radii[query], squared)
                slots += 1
        for slot in range(slots, slots + TILE_QUERIES):
            work.terms[slot, LIMIT] = np.nan

        start, length = panels.starts[cell], panels.starts[cell + 1] - panels.starts[cell]
        done, review, hopeful = 0, 4 * plan.strip, slots
        while done < length and hopeful:
            span = minimum(length - done, plan.strip)
            panel, done = start + done, done + span
            strip = panels.codes[panel : panel + span], panels.terms[panel : panel + span]
            due, rank = done == length or done >= review, plan.k
            if due:
                review = done * 3
            if at_home and not plan.careful:
                rank = _likely_rank(plan.k, done / length)
            count = minimum(span * PANEL, panels.sizes[cell])
            opening = at_home and done == span and rank <= count
            for tile in range(0, slots, TILE_QUERIES):
                tile_queries = work.words[tile:], work.terms[tile:]
                score_strip(coding.kind, strip, tile_queries, (work.scores, work.hits))
                last = minimum(tile + TILE_QUERIES, slots)
                for slot in range(tile, last if opening else tile):
                    radius = _first_guess(strip[1], count, slot, rank, coding, plan.trust, work)
                    lists.radii[work.members[slot]] = radius
                _collect(panels, panel, span, tile, coding, plan.trust, work, lists)
                for slot in range(tile, last):
                    query = work.members[slot]
                    if lists.counts[query] > work.crowded[query] or (due and at_home):
                        _tighten(work, lists, query, rank)
                        kept = lists.counts[query]
                        work.crowded[query] = minimum(2 * kept + 2 * LANES, plan.capacity)
                        forecast = (kept - 4 * rank) * length / done
                        if kept > plan.capacity * 0.8 or forecast > plan.hopeless:
                            lists.counts[query], lists.radii[query] = 0, -1.0
                            hopeful -= 1
                        _aim(work, slot, lists.radii[query], squared)
    for query in range(len(queries)):
        if cells > 1:
            _tighten(work, lists, query, plan.k)
        lists.radii[query] /= frame.scale

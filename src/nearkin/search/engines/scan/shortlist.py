"""Turns a scan's scores into shortlists: thresholds for its tiles, and bounds for their hits.

Each query that visits a cluster is given a slot. A hit is appended to its shortlist as a raw score,
and `bound_hits` later turns a run of those into bounds on distances, a vector at a time.
"""

from typing import NamedTuple

import numpy as np

from nearkin._util.jit import inline
from nearkin.data import Array, Ints
from nearkin.search.engines.scan.quantize import ROW_ERROR, ROW_STEP, SIZE, TRUE_SIZE, Quantizer
from nearkin.search.engines.scan.targets import TARGET
from nearkin.search.engines.scan.tiles import (
    BIAS,
    DOT_F32,
    DOT_I8,
    DOT_I16,
    ERROR,
    FACTOR,
    LIMIT,
    MIN_F32,
    PANEL,
    SKIPS_WORDS,
    STRIP,
    TILE_QUERIES,
    WEIGHT,
)
from nearkin.search.rerank import Shortlists, kth_bound
from nearkin.search.simd.memory import compress_store, get, load, put, store
from nearkin.search.simd.networks import at_most
from nearkin.search.simd.vector import (
    LANES,
    Lanes,
    extract_lane,
    first_lanes,
    full,
    iota,
    maximum,
    minimum,
    multiply_add,
    popcount,
    reduce_max,
    sqrt,
    trailing_zeros,
    where,
)

SAFETY = 1 + 1e-6  # Covers the tie tolerance, and the rounding of bounds to float32.
NO_RADIUS = 4e18  # More than any rescaled distance, yet its square fits a float32.
STRIP_PANELS = STRIP // PANEL  # One integer holds a query's hits in each.
HIT_WORDS = TILE_QUERIES * STRIP_PANELS
FOLDED = max(8, TARGET.lanes)  # A panel's scores are first reduced to this many.
GROUPS = 2 * LANES  # Twice the highest rank that is read off the minima of groups.
WIDE_COLUMNS = 96  # From here on, a second bound saves more measuring than it costs.


class Buffers(NamedTuple):
    """A scan's scratch space."""

    lower_bounds: Array  # float32, beside `Shortlists.rows`: of each distance, or a raw score
    estimates: Array  # float32, likewise: likely upper bounds; for a raw hit, its ERROR
    biases: Array  # float32, likewise: a raw hit's BIAS, for wide rows only
    reached: Array  # (2, padded queries): the bounds of the clusters of the last round, and of this
    first_raw: Ints  # (queries,): how many of the shortlist have their bounds
    shrink_at: Ints  # (queries,): the shortlist length at which to shrink the radius next
    queries: Array  # int32 (slots,): the query in each slot
    words: Array  # int32 (tiles, words + blocks, TILE_QUERIES): the quantized queries
    listed: Array  # int32 (tiles, words): see `list_words`
    blocks: Ints  # (tiles, 2): how many blocks a tile takes, and the words in each
    terms: Array  # float32 (slots, 3): FACTOR, WEIGHT and LIMIT
    stats: Array  # (slots, 3): a query's size, its error, and the slack in its squared distances
    scores: Array  # float32 (TILE_QUERIES + 1, STRIP); the last row is spare
    flags: Array  # int32 (TILE_QUERIES, STRIP_PANELS): 0 where a panel has no hit
    hit_places: Array  # int32: the places in `flags` that are not 0, then those in `scores` of hits
    hits: Ints  # (HIT_WORDS,): for each of the first, a bit for each point
    workspace: tuple[Array, Array, Array]  # for `quantize`


@inline
def load_query(
    buffers: Buffers, slot: int, quantizer: Quantizer, max_norm: float, error_share: float
) -> None:
    """Put a quantized query in its slot, to visit a cluster whose norms are at most `max_norm`.

    Quantizing the query moves a distance by its error at most. It also moves a dot product with a
    point by its error times `max_norm` at most, which is the tighter bound for a distant query.
    """
    (_, codes, stats), lane = buffers.workspace, slot % LANES
    first = slot // TILE_QUERIES * len(codes) * TILE_QUERIES + slot % TILE_QUERIES
    for word in range(len(codes)):
        put(buffers.words, first + word * TILE_QUERIES, get(codes, word * LANES + lane))
    step = get(stats, ROW_STEP * LANES + lane)
    true_size = np.float64(get(stats, TRUE_SIZE * LANES + lane))
    size = np.float64(get(stats, SIZE * LANES + lane))
    error, slack = np.float64(get(stats, ROW_ERROR * LANES + lane)), 0.0
    put(buffers.terms, 3 * slot + FACTOR, -2 * step if quantizer.kind <= MIN_F32 else 1.0)
    if quantizer.kind <= DOT_F32:
        size, slack = size * (1 - quantizer.relative_error), 6 * quantizer.relative_error * size
    if quantizer.kind <= DOT_I16 and 4 * max_norm * max_norm < true_size:
        size = true_size * (1 - quantizer.relative_error) - 2 * error * max_norm
        slack += 2 * error * max_norm * (1 + error_share)
        error = np.float64(0)
    put(buffers.stats, 3 * slot, size)
    put(buffers.stats, 3 * slot + 1, error)
    put(buffers.stats, 3 * slot + 2, slack)


@inline
def list_words(buffers: Buffers, tile: int, quantizer: Quantizer, signs: Array) -> None:
    """List first the words that can add to a tile's sums, and cut those into blocks.

    The minimum of 0 and a value that is not negative is 0. So a word adds nothing if it is 0 in all
    the tile's queries and in `signs`, as most one-hot columns are. Such words fill the last block.
    """
    blocks, block_words = quantizer.blocks, quantizer.block_words
    if quantizer.kind in SKIPS_WORDS:
        words, listed, count = buffers.words[tile], buffers.listed[tile], 0
        for word in range(len(listed)):
            bits = get(signs, word)
            for own in range(TILE_QUERIES):
                bits |= get(words, word * TILE_QUERIES + own)
            put(listed, count, word)  # At both ends of the gap, which spares a branch.
            put(listed, len(listed) - 1 - word + count, word)
            count += bits != 0
        blocks = maximum(count - 1, 0) // block_words + 1
        block_words = maximum(count - 1, 0) // blocks + 1
    put(buffers.blocks, 2 * tile, blocks)
    put(buffers.blocks, 2 * tile + 1, block_words)


@inline
def set_threshold(buffers: Buffers, slot: int, radius: float, squared: bool) -> None:
    """Set a slot's terms so that a hit is any point whose lower bound is within `radius`.

    That is a quantized distance up to `reach` plus the point's own error. Squared, the sum has a
    cross term, and the error's square is part of the point's bias.
    """
    reach = (radius + get(buffers.stats, 3 * slot + 1)) * SAFETY
    limit = (reach * reach if squared else reach) - get(buffers.stats, 3 * slot)
    put(buffers.terms, 3 * slot + WEIGHT, -2 * reach if squared else -1.0)
    put(buffers.terms, 3 * slot + LIMIT, limit if radius >= 0 else -np.inf)


@inline
def _is_wide(quantizer: Quantizer) -> bool:
    return (quantizer.kind == DOT_I8) & (quantizer.columns >= WIDE_COLUMNS)


@inline
def _find_hits(terms: Array, tile: int, buffers: Buffers) -> int:
    """List in `hit_places` the panels that may hold a query's hits, and set their bits in `hits`.

    Most hold none, which the least of each few scores shows, with the largest of their errors.
    Returns the length of the list.
    """
    scores, own_terms, count = buffers.scores, 3 * tile, 0
    for panel in range(len(terms)):
        errors = full(np.float32(0), FOLDED)
        for at in range(0, PANEL, FOLDED):
            errors = maximum(errors, load(terms, (3 * panel + ERROR) * PANEL + at, FOLDED))
        for own in range(TILE_QUERIES):
            first = own * STRIP + panel * PANEL
            least = load(scores, first, FOLDED)
            for at in range(FOLDED, PANEL, FOLDED):
                least = minimum(least, load(scores, first + at, FOLDED))
            weight = full(get(buffers.terms, own_terms + 3 * own + WEIGHT), FOLDED)
            limit = get(buffers.terms, own_terms + 3 * own + LIMIT)
            put(buffers.flags, first // PANEL, multiply_add(weight, errors, least) <= limit)
    scored = first_lanes(len(terms)) * (1 + (1 << STRIP_PANELS))  # A vector spans two queries.
    for word in range(0, HIT_WORDS, LANES):
        found = (load(buffers.flags, word, LANES) != 0) & scored
        compress_store(buffers.hit_places, count, iota(word), found)
        count += popcount(found)
    for at in range(count):
        word = get(buffers.hit_places, at)
        own, panel = own_terms + word // STRIP_PANELS * 3, word & STRIP_PANELS - 1
        all_errors = load(terms, (3 * panel + ERROR) * PANEL, PANEL)
        weights = full(get(buffers.terms, own + WEIGHT), PANEL)
        lower_bounds = multiply_add(weights, all_errors, load(scores, word * PANEL, PANEL))
        put(buffers.hits, at, at_most(lower_bounds, get(buffers.terms, own + LIMIT)))
    return count


@inline
def collect_hits(
    terms: Array, rows: Array, tile: int, quantizer: Quantizer, buffers: Buffers, lists: Shortlists
) -> None:
    """Append a strip's hits to the shortlists of a tile's queries, with hardly a branch.

    `terms` and `rows` are the strip's own.
    """
    places = buffers.hit_places
    first = end = HIT_WORDS + LANES
    for at in range(_find_hits(terms, tile, buffers)):
        word, bits, place = get(places, at), get(buffers.hits, at), end
        end += popcount(bits)
        while True:  # Four at a time, needed or not, so that the branch is seldom mispredicted.
            for more in range(4):
                put(places, place + more, word * PANEL + trailing_zeros(bits))
                bits &= bits - 1
            place += 4
            if not bits:
                break
    put(places, end, (TILE_QUERIES + 1) * STRIP)
    while first < end:
        hit = np.int64(get(places, first))
        query, stop = get(buffers.queries, tile + hit // STRIP), (hit | STRIP - 1) + 1
        begin = get(lists.begins, query)
        place = begin + get(lists.counts, query)
        while hit < stop:
            point = hit & STRIP - 1
            own_terms = point + 2 * (point & -PANEL)
            put(lists.rows, place, get(rows, point))
            put(buffers.lower_bounds, place, get(buffers.scores, hit))
            put(buffers.estimates, place, get(terms, own_terms + ERROR * PANEL))
            if _is_wide(quantizer):
                put(buffers.biases, place, get(terms, own_terms + BIAS * PANEL))
            first, place = first + 1, place + 1
            hit = np.int64(get(places, first))
        put(lists.counts, query, place - begin)


@inline
def _distances(
    scores: Lanes, errors: Lanes, slot: int, quantizer: Quantizer, error_share: float, stats: Array
) -> tuple[Lanes, Lanes]:
    """Lower bounds on the distances between quantized rows, and estimates of the true ones."""
    low = high = scores + get(stats, 3 * slot)
    if quantizer.kind <= DOT_F32:
        squares = maximum(low + errors * errors, 0)
        low = sqrt(squares)
        high = sqrt(squares * (1 + 4 * quantizer.relative_error) + get(stats, 3 * slot + 2))
    return low, high + (errors + get(stats, 3 * slot + 1)) * error_share


@inline
def bound_hits(
    slot: int, quantizer: Quantizer, error_share: float, buffers: Buffers, lists: Shortlists
) -> None:
    """Replace the raw scores of a slot's hits by lower bounds and estimates of their distances.

    Wide rows get a second bound, which beats the triangle inequality when two rows are far apart
    for their norms. A row's residual is orthogonal to the quantized row. So a squared distance is
    too large only by the dot products of each quantized row with the other's residual.
    """
    query, rounding = get(buffers.queries, slot), quantizer.relative_error
    begin, count = get(lists.begins, query), get(lists.counts, query)
    size, own_error = get(buffers.stats, 3 * slot), get(buffers.stats, 3 * slot + 1)
    for at in range(begin + get(buffers.first_raw, query), begin + count, LANES):
        scores, errors = load(buffers.lower_bounds, at, LANES), load(buffers.estimates, at, LANES)
        low, estimates = _distances(scores, errors, slot, quantizer, error_share, buffers.stats)
        least = low * (1 / SAFETY) - (errors + own_error)
        if _is_wide(quantizer) and own_error > 0:
            sizes = maximum(load(buffers.biases, at, LANES) + errors * errors, 0)
            cross_terms = (errors * sqrt(size) + sqrt(sizes) * own_error) * (2 + 4 * rounding)
            squares = low * low * (1 - rounding) - cross_terms - (sizes + size) * (4 * rounding)
            least = maximum(least, sqrt(maximum(squares, 0)) * (1 / SAFETY))
        present = first_lanes(begin + count - at)  # Leftovers could turn subnormal, and so slow.
        store(buffers.lower_bounds, at, where(present, least, 0))
        store(buffers.estimates, at, where(present, estimates, 0))
    put(buffers.first_raw, query, count)


@inline
def shrink_radius(buffers: Buffers, lists: Shortlists, query: int, rank: int) -> None:
    """Shrink a query's radius to its `rank`-th least estimate, and drop the points beyond it."""
    count, begin = get(lists.counts, query), get(lists.begins, query)
    if count >= rank:
        estimate = kth_bound(buffers.estimates, begin, count, rank)
        put(lists.radii, query, minimum(get(lists.radii, query), estimate * SAFETY))
    radius, kept = get(lists.radii, query), begin
    for at in range(begin, begin + count, LANES):
        lower_bounds = load(buffers.lower_bounds, at, LANES)
        inside = (lower_bounds <= radius * SAFETY) & first_lanes(begin + count - at)
        compress_store(buffers.lower_bounds, kept, lower_bounds, inside)
        compress_store(buffers.estimates, kept, load(buffers.estimates, at, LANES), inside)
        compress_store(lists.rows, kept, load(lists.rows, at, LANES), inside)
        kept += popcount(inside)
    put(lists.counts, query, kept - begin)
    put(buffers.first_raw, query, kept - begin)


@inline
def initial_radius(
    terms: Array,
    count: int,
    slot: int,
    rank: int,
    quantizer: Quantizer,
    error_share: float,
    buffers: Buffers,
) -> float:
    """A slot's first radius, from the scores of `count` points."""
    scores, own = buffers.scores, slot % TILE_QUERIES * STRIP
    start = own
    if rank <= LANES:  # The minima of groups of scores are scores too, and far fewer.
        least = load(scores, own, GROUPS)
        for at in range(own, own + count, GROUPS):
            least = minimum(least, load(scores, at, GROUPS))
        start, count = TILE_QUERIES * STRIP, GROUPS
        store(scores, start, least)
    kth = kth_bound(scores, start, count, rank)
    errors = full(np.float32(0), GROUPS)
    for at in range(0, len(terms) * PANEL, GROUPS):
        more = load(terms, (at // PANEL * 2 + ERROR) * PANEL + at, GROUPS)
        errors = maximum(errors, where(load(scores, own + at, GROUPS) <= kth, more, 0))
    worst = full(kth, LANES), full(reduce_max(errors), LANES)
    estimate = _distances(worst[0], worst[1], slot, quantizer, error_share, buffers.stats)[1]
    radius: float = minimum(extract_lane(estimate, 0) * SAFETY, NO_RADIUS)
    return radius

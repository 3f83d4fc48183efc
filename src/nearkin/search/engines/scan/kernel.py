"""The scan's kernel: scores every point in int8 or float32, and shortlists the likely ones.

It estimates each query's k-th distance as it goes, takes that as the radius, and keeps every point
whose lower bound is within it. If the radius was too small, `rerank` finds that out.
"""

from typing import NamedTuple

import numpy as np

from nearkin._util.jit import inline, noalloc_kernel
from nearkin.data import Array, Floats, Ints
from nearkin.search.engines.rescaling import Rescaling
from nearkin.search.engines.scan.quantize import OFFSET, Quantized, Quantizer, quantize
from nearkin.search.engines.scan.tiles import (
    BIAS,
    DOT_F32,
    DOT_I8,
    ERROR,
    FACTOR,
    LIMIT,
    MIN_F32,
    MIN_I8,
    PANEL,
    STRIP,
    TILE_QUERIES,
    WEIGHT,
    score_strip,
)
from nearkin.search.rerank import Shortlists, kth_bound
from nearkin.search.simd.memory import compress_store, get, load, put, store
from nearkin.search.simd.vector import (
    LANES,
    first_lanes,
    full,
    iota,
    maximum,
    minimum,
    popcount,
    reduce_max,
    sqrt,
    trailing_zeros,
    where,
)

SAFETY = 1 + 1e-6  # Covers the tie tolerance, and the rounding of bounds to float32.
NO_RADIUS = 4e18  # More than any rescaled distance, yet its square fits a float32.
STRIP_PANELS = STRIP // PANEL  # One integer holds a query's hits in each.
GROUPS = 2 * LANES  # Twice the highest rank that is read off the minima of groups.
WIDE_WORDS = 32  # From here on, a second bound saves more measuring than it costs.


class Panels(NamedTuple):
    """The quantized points, laid out for `tiles`, and the row number of each (-1 for padding).

    Cluster c has `sizes[c]` points, in the panels from `starts[c]` on, and none of them is further
    than `max_norms[c]` from its centre once quantized. A flat scan has one cluster.
    """

    codes: Array
    terms: Array
    rows: Array
    starts: Ints
    sizes: Ints
    max_norms: Floats


class ScanParams(NamedTuple):
    """The settings of one call of `scan`."""

    k: int
    radius: float  # The rescaled radius to start from.
    conservative: bool  # Never extrapolate a radius from the points seen so far.
    error_share: float  # The share of the quantization errors that an estimate allows for.
    capacity: int  # A query whose shortlist is nearly this long is given up,
    max_forecast: int  # and so is one whose shortlist is on course for this length.
    strip: int  # Panels to score at a time.


class Buffers(NamedTuple):
    """Scratch space. Each query that visits the current cluster is given a slot."""

    lower_bounds: Array  # float32 (queries, room): of the distances to the shortlisted points
    estimates: Array  # float32 (queries, room): likely upper bounds of the same
    shrink_at: Ints  # (queries,): the shortlist length at which to shrink the radius next
    queries: Ints  # (slots,): the query in each slot
    words: Array  # int32 (slots, words + 1): the quantized queries
    terms: Array  # float32 (slots, 3): FACTOR, WEIGHT and LIMIT
    stats: Floats  # (slots, 3): a query's size, its error, and the slack in its squared distances
    scores: Array  # float32 (TILE_QUERIES + 1, STRIP); the last row is spare
    hits: Ints  # (TILE_QUERIES * STRIP_PANELS,): a bit for each score
    hit_places: Array  # int32: the places in `hits` that are not 0
    row: Array  # int32 (width + 2 * LANES,): room to quantize one query


@inline
def _load_query(
    buffers: Buffers,
    slot: int,
    quantized: Quantized,
    quantizer: Quantizer,
    max_norm: float,
    error_share: float,
) -> None:
    """Put a quantized query in a slot, to visit a cluster whose norms are at most `max_norm`.

    Quantizing the query moves a distance by its error at most. It also moves a dot product with a
    point by its error times `max_norm` at most, which is the tighter bound for a distant query.
    """
    for word in range(0, quantizer.words, LANES):
        store(buffers.words[slot], word, load(buffers.row, word, LANES))
    buffers.words[slot, quantizer.words] = -OFFSET * quantized.code_sum
    buffers.terms[slot, FACTOR] = -2 * quantized.step if quantizer.kind <= MIN_F32 else 1.0
    size, error, slack = quantized.size, quantized.error, 0.0
    if quantizer.kind <= DOT_F32:
        size, slack = size * (1 - quantizer.relative_error), 6 * quantizer.relative_error * size
    if quantizer.kind == DOT_I8 and 4 * max_norm * max_norm < quantized.true_size:
        size = quantized.true_size * (1 - quantizer.relative_error) - 2 * error * max_norm
        error = 0.0
        slack += 2 * quantized.error * max_norm * (1 + error_share)
    buffers.stats[slot, 0], buffers.stats[slot, 1], buffers.stats[slot, 2] = size, error, slack


@inline
def _set_threshold(buffers: Buffers, slot: int, radius: float, squared: bool) -> None:
    """Set a slot's terms so that a hit is any point whose lower bound is within `radius`.

    That is a quantized distance up to `reach` plus the point's own error. Squared, the sum has a
    cross term, and the error's square is part of the point's bias.
    """
    reach = (radius + buffers.stats[slot, 1]) * SAFETY
    limit = (reach * reach if squared else reach) - buffers.stats[slot, 0]
    buffers.terms[slot, WEIGHT] = -2 * reach if squared else -1.0
    buffers.terms[slot, LIMIT] = limit if radius >= 0 else -np.inf


@inline
def _shrink_radius(buffers: Buffers, lists: Shortlists, query: int, rank: int) -> None:
    """Shrink a query's radius to its `rank`-th least estimate, and drop the points beyond it."""
    count, begin = lists.counts[query], lists.begins[query]
    if count >= rank:
        estimate = kth_bound(buffers.estimates, begin, count, rank)
        lists.radii[query] = minimum(lists.radii[query], estimate * SAFETY)
    radius, kept = lists.radii[query], begin
    for at in range(begin, begin + count, LANES):
        lower_bounds = load(buffers.lower_bounds, at, LANES)
        inside = (lower_bounds <= radius * SAFETY) & first_lanes(begin + count - at)
        compress_store(buffers.lower_bounds, kept, lower_bounds, inside)
        compress_store(buffers.estimates, kept, load(buffers.estimates, at, LANES), inside)
        compress_store(lists.rows, kept, load(lists.rows, at, LANES), inside)
        kept += popcount(inside)
    lists.counts[query] = kept - begin


@inline
def _quantized_distances(
    score: float, error: float, size: float, slack: float, quantizer: Quantizer
) -> tuple[float, float]:
    """Lower and upper bounds on the distance between two quantized rows, given their score."""
    if quantizer.kind > DOT_F32:
        return score + size, score + size
    square = maximum(score + size + error * error, 0.0)
    most = square * (1 + 4 * quantizer.relative_error) + slack
    return np.float64(sqrt(np.float32(square))), np.float64(sqrt(np.float32(most)))


@inline
def _orthogonal_bound(
    quantized: float, sizes: tuple[float, float], errors: tuple[float, float], relative_error: float
) -> float:
    """A lower bound that beats the triangle inequality when two rows are far apart for their norms.

    A row's residual is orthogonal to the quantized row. So the square of the `quantized` distance
    is too large only by the dot products of each row with the other's residual.
    """
    cross_terms = sqrt(np.float32(sizes[0])) * errors[1] + sqrt(np.float32(sizes[1])) * errors[0]
    square = (
        quantized * quantized * (1 - relative_error)
        - 2 * (1 + relative_error) * cross_terms
        - 4 * relative_error * (sizes[0] + sizes[1])
    )
    return float(sqrt(np.float32(maximum(square, 0.0))) * (1 / SAFETY))


@inline
def _collect_hits(
    panels: Panels,
    panel: int,
    span: int,
    tile: int,
    quantizer: Quantizer,
    error_share: float,
    buffers: Buffers,
    lists: Shortlists,
) -> None:
    """Append the hits of a strip to the shortlists of a tile's queries, with hardly a branch."""
    count = 0
    for word in range(0, TILE_QUERIES * STRIP_PANELS, LANES):
        scored = first_lanes(span) * (1 + (1 << STRIP_PANELS))  # A vector spans two queries' hits.
        found = (load(buffers.hits, word, LANES) != 0) & scored
        compress_store(buffers.hit_places, count, iota(word), found)
        count += popcount(found)
    for hit in range(count):
        word = get(buffers.hit_places, hit)
        bits = get(buffers.hits, word)
        slot, within = tile + word // STRIP_PANELS, panel + word % STRIP_PANELS
        query = get(buffers.queries, slot)
        size, own_error = get(buffers.stats, 3 * slot), get(buffers.stats, 3 * slot + 1)
        slack = get(buffers.stats, 3 * slot + 2)
        place = get(lists.begins, query) + get(lists.counts, query)
        put(lists.counts, query, get(lists.counts, query) + popcount(bits))
        while bits:
            point = trailing_zeros(bits)
            bits &= bits - 1
            error = np.float64(get(panels.terms, (3 * within + ERROR) * PANEL + point))
            score = get(buffers.scores, word * PANEL + point)
            low, high = _quantized_distances(score, error, size, slack, quantizer)
            least = low * (1 / SAFETY) - (error + own_error)
            if quantizer.kind == DOT_I8 and quantizer.words >= WIDE_WORDS and own_error > 0:
                bias = get(panels.terms, (3 * within + BIAS) * PANEL + point)
                sizes = size, maximum(bias + error * error, 0.0)
                other = _orthogonal_bound(low, sizes, (own_error, error), quantizer.relative_error)
                least = maximum(least, other)
            put(buffers.lower_bounds, place, least)
            put(buffers.estimates, place, high + error_share * (error + own_error))
            put(lists.rows, place, get(panels.rows, within * PANEL + point))
            place += 1


@inline
def _initial_radius(
    terms: Array,
    count: int,
    slot: int,
    rank: int,
    quantizer: Quantizer,
    error_share: float,
    buffers: Buffers,
) -> float:
    """A slot's first radius, from the scores of `count` points. Its hits are made to match."""
    lane = slot % TILE_QUERIES
    scores = buffers.scores[lane]
    start = lane * STRIP
    if rank <= LANES:  # The minima of groups of scores are scores too, and far fewer.
        least = load(scores, 0, GROUPS)
        for at in range(0, count, GROUPS):
            least = minimum(least, load(scores, at, GROUPS))
        start, count = TILE_QUERIES * STRIP, GROUPS
        store(buffers.scores, start, least)
    kth = kth_bound(buffers.scores, start, count, rank)
    errors = full(np.float32(0), PANEL)
    for panel in range(len(terms)):
        chosen = load(scores, panel * PANEL, PANEL) <= kth
        errors = where(chosen, maximum(errors, load(terms[panel, ERROR], 0, PANEL)), errors)
    error = np.float64(reduce_max(errors))
    size, own_error, slack = buffers.stats[slot, 0], buffers.stats[slot, 1], buffers.stats[slot, 2]
    high = _quantized_distances(kth, error, size, slack, quantizer)[1]
    radius: float = minimum((high + error_share * (error + own_error)) * SAFETY, NO_RADIUS)
    _set_threshold(buffers, slot, radius, quantizer.kind <= DOT_F32)
    for panel in range(len(terms)):
        allowance = load(terms[panel, ERROR], 0, PANEL) * buffers.terms[slot, WEIGHT]
        lower_bounds = load(scores, panel * PANEL, PANEL) + allowance
        buffers.hits[lane * STRIP_PANELS + panel] = lower_bounds <= buffers.terms[slot, LIMIT]
    return radius


@inline
def _likely_rank(k: int, share: float) -> int:
    """More of the k nearest than a random `share` of the points is likely to hold (3 sigma)."""
    expected = k * share
    return int(minimum(k, int(expected + 3 * sqrt(expected * (1 - share)) + 3)))


@noalloc_kernel
def scan(
    panels: Panels,
    quantizer: Quantizer,
    rescaling: Rescaling,
    queries: Floats,
    visits: tuple[Ints, Floats],
    params: ScanParams,
    buffers: Buffers,
    lists: Shortlists,
) -> None:
    """Fill in the shortlists. `visits` is what `Clusters.visits` returns.

    Queries visit their nearest cluster first, and then the others that their radius reaches. In the
    nearest, a radius is shrunk each time the points seen have tripled. A query that is given up
    gets a radius of -1, which nothing is within.
    """
    nearest_cluster, bounds = visits
    clusters = len(panels.sizes)
    squared = quantizer.kind <= DOT_F32
    offset = OFFSET if quantizer.kind == MIN_I8 else 0
    for query in range(len(queries)):
        lists.begins[query], lists.counts[query] = query * buffers.lower_bounds.shape[1], 0
        lists.radii[query] = minimum(params.radius, NO_RADIUS)
        buffers.shrink_at[query] = minimum(2 * params.k + 4 * LANES, params.capacity)
    for turn in range(2 * clusters):
        cluster, in_nearest = turn % clusters, turn < clusters
        slots = 0
        for query in range(len(queries)):
            near = bounds[query, cluster] * rescaling.scale <= lists.radii[query]
            if (nearest_cluster[query] == cluster) == in_nearest and near:
                buffers.queries[slots] = query
                quantized = quantize(
                    queries, query, quantizer, rescaling, cluster, buffers.row, offset
                )
                max_norm = panels.max_norms[cluster]
                _load_query(buffers, slots, quantized, quantizer, max_norm, params.error_share)
                _set_threshold(buffers, slots, lists.radii[query], squared)
                slots += 1
        for slot in range(slots, slots + TILE_QUERIES):
            buffers.terms[slot, LIMIT] = np.nan

        start, length = panels.starts[cluster], panels.starts[cluster + 1] - panels.starts[cluster]
        done, next_shrink, active = 0, 4 * params.strip, slots
        while done < length and active:
            span = minimum(length - done, params.strip)
            panel, done = start + done, done + span
            strip = panels.codes[panel : panel + span], panels.terms[panel : panel + span]
            due, rank = done == length or done >= next_shrink, params.k
            if due:
                next_shrink = done * 3
            if in_nearest and not params.conservative:
                rank = _likely_rank(params.k, done / length)
            count = minimum(span * PANEL, panels.sizes[cluster])
            first_strip = in_nearest and done == span and rank <= count
            for tile in range(0, slots, TILE_QUERIES):
                tile_queries = buffers.words[tile:], buffers.terms[tile:]
                score_strip(quantizer.kind, strip, tile_queries, (buffers.scores, buffers.hits))
                last = minimum(tile + TILE_QUERIES, slots)
                for slot in range(tile, last if first_strip else tile):
                    radius = _initial_radius(
                        strip[1], count, slot, rank, quantizer, params.error_share, buffers
                    )
                    lists.radii[buffers.queries[slot]] = radius
                _collect_hits(
                    panels, panel, span, tile, quantizer, params.error_share, buffers, lists
                )
                for slot in range(tile, last):
                    query = buffers.queries[slot]
                    if lists.counts[query] > buffers.shrink_at[query] or (due and in_nearest):
                        _shrink_radius(buffers, lists, query, rank)
                        kept = lists.counts[query]
                        buffers.shrink_at[query] = minimum(2 * kept + 2 * LANES, params.capacity)
                        forecast = (kept - 4 * rank) * length / done
                        if kept > params.capacity * 0.8 or forecast > params.max_forecast:
                            lists.counts[query], lists.radii[query] = 0, -1.0
                            active -= 1
                        _set_threshold(buffers, slot, lists.radii[query], squared)
    for query in range(len(queries)):
        if clusters > 1:
            _shrink_radius(buffers, lists, query, params.k)
        lists.radii[query] /= rescaling.scale

"""The scan's kernel: scores every point in 8, 16 or 32 bits, and shortlists the likely ones.

It estimates each query's k-th distance as it goes, takes that as the radius, and keeps every point
whose lower bound is within it. If the radius was too small, `rerank` finds that out.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin._util.jit import inline, noalloc_kernel
from nearkin.data import Array, Floats, Ints
from nearkin.search.clusters import HOME
from nearkin.search.engines.rescaling import Rescaling
from nearkin.search.engines.scan.quantize import Quantizer, quantize
from nearkin.search.engines.scan.shortlist import (
    NO_RADIUS,
    Buffers,
    bound_hits,
    collect_hits,
    initial_radius,
    list_words,
    load_query,
    set_threshold,
    shrink_radius,
)
from nearkin.search.engines.scan.tiles import (
    DOT_F32,
    LIMIT,
    MIN_I8,
    PANEL,
    TILE_QUERIES,
    score_strip,
)
from nearkin.search.rerank import Shortlists
from nearkin.search.simd.memory import compress_store, get, load, masked_load, put
from nearkin.search.simd.vector import LANES, first_lanes, iota, minimum, popcount, sqrt

ROUNDS = 3
NEAR_SHARE = 0.5  # Of the first radius. On five data sets it left within 2% of the fewest visits.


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
    signs: Array  # int32 (words,): not 0 where some point has a negative value. For SKIPS_WORDS.


class ScanParams(NamedTuple):
    """The settings of one call of `scan`."""

    k: int
    conservative: bool  # Never extrapolate a radius from the points seen so far.
    error_share: float  # The share of the quantization errors that an estimate allows for.
    capacity: int  # A query whose shortlist is nearly this long is given up,
    max_forecast: int  # and so is one whose shortlist is on course for this length.
    strip: int  # Panels to score at a time.


@inline
def _likely_rank(k: int, share: float) -> int:
    """More of the k nearest than a random `share` of the points is likely to hold (3 sigma)."""
    expected = k * share
    return int(minimum(k, int(expected + 3 * sqrt(expected * (1 - share)) + 3)))


@noalloc_kernel
def scan(fields: tuple[Any, ...], queries: Floats, bounds: Floats, out: tuple[Any, ...]) -> None:
    """Fill in `out`, the fields of `Shortlists`. `bounds` is what `Partition.visits` returns.

    `fields` are those of the five records below, since Numba takes a plain tuple much sooner.
    The shortlists come in empty, with the radii to start from.

    Queries visit their own cluster first, then those that are well within their radius, and then
    the others that it still reaches. In the first, a radius is shrunk each time the points seen
    have tripled. A query that is given up gets a radius of -1, which nothing is within.
    """
    panels, quantizer, rescaling = Panels(*fields[0]), Quantizer(*fields[1]), Rescaling(*fields[2])
    params, buffers, lists = ScanParams(*fields[3]), Buffers(*fields[4]), Shortlists(*out)
    clusters, padded = bounds.shape
    squared = quantizer.kind <= DOT_F32
    offset = quantizer.offset if quantizer.kind == MIN_I8 else 0
    error_share = params.error_share
    for query in range(len(queries)):
        put(lists.radii, query, minimum(get(lists.radii, query) * rescaling.scale, NO_RADIUS))
        put(buffers.first_raw, query, 0)
        put(buffers.shrink_at, query, minimum(2 * params.k + 4 * LANES, params.capacity))
        put(buffers.reached, query, np.nan)
        put(buffers.reached, padded + query, HOME)
    for turn in range(ROUNDS * clusters if clusters > 1 else 1):
        cluster, in_nearest = turn % clusters, turn < clusters
        slots = 0
        for at in range(0, len(queries), LANES):
            bound = load(bounds, cluster * padded + at, LANES) * rescaling.scale
            lanes = first_lanes(len(queries) - at)
            in_reach = lanes & (bound <= load(buffers.reached, padded + at, LANES))
            if in_reach:
                visited = bound <= load(buffers.reached, at, LANES)
                chosen = in_reach & ~visited & (bound <= masked_load(lists.radii, at, lanes))
                compress_store(buffers.queries, slots, iota(at), chosen)
                slots += popcount(chosen)
        for slot in range(slots):
            if slot % LANES == 0:
                some = buffers.queries[slot:slots]
                quantize(queries, some, quantizer, rescaling, cluster, offset, buffers.workspace)
            load_query(buffers, slot, quantizer, get(panels.max_norms, cluster), error_share)
            set_threshold(buffers, slot, get(lists.radii, get(buffers.queries, slot)), squared)
        for slot in range(slots, slots + TILE_QUERIES):
            put(buffers.terms, 3 * slot + LIMIT, np.nan)
        for tile in range(0, slots, TILE_QUERIES):
            list_words(buffers, tile // TILE_QUERIES, quantizer, panels.signs)

        start = get(panels.starts, cluster)
        length = get(panels.starts, cluster + 1) - start
        done, next_shrink, active = 0, 4 * params.strip, slots
        while done < length and active:
            span = minimum(length - done, params.strip)
            panel, done = start + done, done + span
            strip = panels.codes[panel : panel + span], panels.terms[panel : panel + span]
            rows = panels.rows[panel * PANEL :]
            due, rank = done == length or done >= next_shrink, params.k
            if due:
                next_shrink = done * 3
            if in_nearest and not params.conservative:
                rank = _likely_rank(params.k, done / length)
            count = minimum(span * PANEL, get(panels.sizes, cluster))
            first_strip = in_nearest and done == span and rank <= count
            for tile in range(0, slots, TILE_QUERIES):
                own = tile // TILE_QUERIES
                words, terms, listed = buffers.words[own], buffers.terms[tile:], buffers.listed[own]
                blocks, block_words = get(buffers.blocks, 2 * own), get(buffers.blocks, 2 * own + 1)
                arrays = strip[0], strip[1], words, terms, buffers.scores, listed
                score_strip((quantizer.kind, blocks, block_words), arrays)
                last = minimum(tile + TILE_QUERIES, slots)
                for slot in range(tile, last if first_strip else tile):
                    radius = initial_radius(
                        strip[1], count, slot, rank, quantizer, error_share, buffers
                    )
                    put(lists.radii, get(buffers.queries, slot), radius)
                    set_threshold(buffers, slot, radius, squared)
                collect_hits(strip[1], rows, tile, quantizer, buffers, lists)
                for slot in range(tile, last):
                    query = get(buffers.queries, slot)
                    full = get(lists.counts, query) > get(buffers.shrink_at, query)
                    if full or due:
                        bound_hits(slot, quantizer, error_share, buffers, lists)
                    if full or (due and in_nearest):
                        shrink_radius(buffers, lists, query, rank)
                        kept = get(lists.counts, query)
                        longest = minimum(2 * kept + 2 * LANES, params.capacity)
                        put(buffers.shrink_at, query, longest)
                        forecast = (kept - 4 * rank) * length / done
                        if kept > params.capacity * 0.8 or forecast > params.max_forecast:
                            put(lists.counts, query, 0)
                            put(lists.radii, query, -1.0)
                            active -= 1
                        set_threshold(buffers, slot, get(lists.radii, query), squared)
        for query in range(len(queries) if cluster == clusters - 1 > 0 else 0):  # A round ends.
            shrink_radius(buffers, lists, query, params.k)
            reach = get(lists.radii, query) * (NEAR_SHARE if in_nearest else 1.0)
            put(buffers.reached, query, get(buffers.reached, padded + query))
            put(buffers.reached, padded + query, reach)
    for query in range(len(queries)):
        put(lists.radii, query, get(lists.radii, query) / rescaling.scale)

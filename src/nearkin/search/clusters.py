"""Finds well-separated clusters, to serve as the inverted lists of an exact IVF scan.

The scan quantizes each point about its cluster's centre, and skips a cluster only if the triangle
inequality rules out all its members.
"""

from typing import NamedTuple, Protocol

import numpy as np

from nearkin._util.jit import noalloc_kernel, read_only
from nearkin._util.threads import map_chunks
from nearkin.data import Array, Floats, Ints
from nearkin.metrics import Formula
from nearkin.search.distance import distance_table, measure
from nearkin.search.sampling import spread_indices
from nearkin.search.simd.memory import compress_store, get, load, put
from nearkin.search.simd.vector import (
    LANES,
    add_square,
    extract_lane,
    full,
    iota,
    minimum,
    popcount,
    reduce_min,
    trailing_zeros,
    where,
)

# These were set on 5 to 500 Gaussian clusters of 8 to 1,024 columns, and on public tables that have
# none. They decide speed only.
MIN_CLUSTER_SIZE = 64  # Smaller clusters cost more to visit than to scan.
MAX_CLUSTERS = 256  # A cluster's number is a byte.
FIRST_SAMPLE_SIZE = 256
NO_STRUCTURE_CONTRAST = 0.6  # At this contrast in the first sample, a larger one finds nothing.
TRIAL_QUERIES = 16  # Points that stand in for queries.
RADIUS_RATIO = 1.7  # A cluster's radius, over a sampled point's distance to its nearest neighbour.
MIN_RADIUS_SHARE = 0.1  # The least radius, as a share of the typical distance between points.
MAX_CONTRAST = 0.42  # A sample with a higher contrast shows no clusters.
GAP_RATIO = 1.3  # Around a cluster is a gap: a radius this much larger adds few points.
MAX_VISITED_SHARE = 0.6  # Clusters are no use if a query must visit this share of the points.
GUESS_COLUMNS = 12  # With one more for each 16 columns, enough to guess a row's cluster.
CHUNK_VALUES = 1 << 16  # Values that are converted at once: they stay in cache.
SLACK = 1 + 1e-8  # Far more than the rounding of a distance.
HOME = -np.inf  # In place of a bound, it marks the part that a query visits first.


class Partition(Protocol):
    """The points in parts, each with an origin, that a scan may visit or skip."""

    @property
    def origins(self) -> Floats:
        """A point in the middle of each part."""

    @property
    def labels(self) -> Array:
        """The part of each point."""

    def visits(self, queries: Floats) -> Floats:
        """Lower bounds on the distances to each part's points, with HOME once for each query.

        The shape is (parts, queries), with the queries padded to a multiple of LANES.
        """

    def sort_keys(self, queries: Floats) -> Array:
        """Each query's first part, as a uint16."""


@noalloc_kernel
def _find_nearest(
    rows: Floats,
    centres: tuple[Floats, Ints, Floats, Floats, Floats],
    formula: tuple[int, float],
    scratch: tuple[Array, Floats],
    out: tuple[Floats, Array],
) -> None:
    """Put each row's distance to its nearest centre, and that centre's number, in `out`.

    `centres` are the fields of `Centres`. A few columns give a guess, at a distance d. By the
    triangle inequality only a centre within 2 d of the guess can be nearer, so only those are
    measured.
    """
    (points, columns, coarse, gaps, clearances), (listed, distances) = centres, scratch
    padded = gaps.shape[1]
    for row in range(len(rows)):
        least, firsts = full(np.inf, LANES), full(np.int32(0), LANES)
        for first in range(0, padded, LANES):
            squares = full(0.0, LANES)
            for at in range(len(columns)):
                value = get(rows, row * rows.shape[1] + get(columns, at))
                squares = add_square(squares, load(coarse, at * padded + first, LANES) - value)
            firsts, least = where(squares < least, iota(first), firsts), minimum(squares, least)
        lane = trailing_zeros(least <= reduce_min(least))
        guess = np.int64(extract_lane(firsts, lane))
        put(listed, 0, guess)
        count, nearest, label = 1, np.inf, guess
        for again in range(2):
            measure(points, listed, count, rows, row, formula, distances)
            for at in range(count):
                if get(distances, at) < nearest:
                    nearest, label = get(distances, at), get(listed, at)
            count = 0
            if again or get(clearances, guess) > 2 * SLACK * nearest:
                break
            for first in range(0, padded, LANES):
                rivals = load(gaps, guess * padded + first, LANES) <= 2 * SLACK * nearest
                compress_store(listed, count, iota(first), rivals)
                count += popcount(rivals)
        put(out[0], row, nearest)
        put(out[1], row, label)


class Centres(NamedTuple):
    """Centres, with what finds a row's nearest. Both tables are padded to whole vectors by inf."""

    points: Floats
    columns: Ints  # Those in which the centres vary most.
    coarse: Floats  # (columns, centres): their values in those
    gaps: Floats  # (centres, centres): their distances, but inf from one to itself
    clearances: Floats  # Each one's least gap.

    @classmethod
    def of(cls, points: Floats, norm: Formula) -> "Centres":
        """Those centres, for distances in that norm."""
        columns = np.argsort(-points.var(axis=0))[: GUESS_COLUMNS + points.shape[1] // 16]
        coarse = np.full((len(columns), len(points) + -len(points) % LANES), np.inf)
        gaps = np.full((len(points), coarse.shape[1]), np.inf)
        coarse[:, : len(points)] = points[:, columns].T
        gaps[:, : len(points)] = distance_table(points, points, norm)
        np.fill_diagonal(gaps, np.inf)
        return cls(read_only(points), columns, coarse, gaps, gaps.min(axis=1))

    def nearest(self, rows: Array, norm: Formula, threads: int | None) -> tuple[Floats, Array]:
        """Each row's distance to its nearest centre, and that centre's number as a byte."""
        distances, labels = np.empty(len(rows)), np.empty(len(rows), np.uint8)

        def find(start: int, stop: int) -> None:
            room = self.gaps.shape[1] + LANES
            scratch = np.zeros(room, np.int32), np.empty(room)
            some = read_only(np.ascontiguousarray(rows[start:stop], np.float64))
            out = distances[start:stop], labels[start:stop]
            _find_nearest(some, self[:], norm.kernel_args, scratch, out)

        map_chunks(find, len(rows), max(1, CHUNK_VALUES // rows.shape[1]), threads)
        return distances, labels


class Clusters(NamedTuple):
    """Point i is in cluster `labels[i]`, whose centre is its nearest, and within that radius."""

    norm: Formula
    centres: Centres
    radii: Floats
    labels: Array

    @property
    def origins(self) -> Floats:
        """The centres."""
        return self.centres.points.copy()

    def visits(self, queries: Floats) -> Floats:
        """See `Partition.visits`.

        By the triangle inequality, a member is no nearer than its centre less the radius, nor than
        half of how much further that centre is than the query's nearest.
        """
        table = distance_table(self.centres.points, queries, self.norm)
        own = table.min(axis=1, keepdims=True)
        margins = np.maximum(table / SLACK - self.radii * SLACK, (table / SLACK - own * SLACK) / 2)
        bounds = np.zeros((len(self.radii), len(queries) + -len(queries) % LANES))
        bounds[:, : len(queries)] = np.maximum(margins, 0).T
        bounds[table.argmin(axis=1), np.arange(len(queries))] = HOME
        return bounds

    def sort_keys(self, queries: Floats) -> Array:
        """Each query's nearest cluster, as a uint16."""
        return self.centres.nearest(queries, self.norm, 1)[1].astype(np.uint16)


def assign_clusters(points: Array, norm: int, centres: Floats, threads: int | None) -> Clusters:
    """Put each point in the cluster of its nearest centre."""
    formula = Formula(norm, norm)
    prepared = Centres.of(np.ascontiguousarray(centres, np.float64), formula)
    distances, labels = prepared.nearest(points, formula, threads)
    radii = np.zeros(len(centres))
    np.maximum.at(radii, labels, distances)
    return Clusters(formula, prepared, radii, labels)


class ClusterEstimate(NamedTuple):
    """What a sample shows of the points' structure.

    `contrast` is a nearest neighbour's distance as a share of a typical one: near 1 when the points
    fill many dimensions. If they form clusters, those have `centres`, and `share` of the points are
    in clusters that a query cannot skip.
    """

    contrast: float
    centres: Floats | None = None
    share: float = 1.0


def _sample_distances(
    points: Array, count: int, norm: Formula
) -> tuple[Floats, Floats, float, float]:
    """A sample, sorted distances from a few of it, and the median nearest and typical distance."""
    sample = points[spread_indices(len(points), count)].astype(np.float64)
    table = np.sort(distance_table(sample, sample[:TRIAL_QUERIES], norm), axis=1)
    nearest, typical = np.sort(table[:, [1, count * 3 // 4]], axis=0)[TRIAL_QUERIES // 2]
    return sample, table, float(nearest), float(typical) or 1.0


def estimate_clusters(points: Array, norm: Formula) -> ClusterEstimate:
    """Look for well-separated clusters, by leader clustering of a sample."""
    if len(points) < FIRST_SAMPLE_SIZE:
        return ClusterEstimate(1.0)
    most = min(MAX_CLUSTERS, len(points) // MIN_CLUSTER_SIZE)
    sample, table, nearest, typical = _sample_distances(points, FIRST_SAMPLE_SIZE, norm)
    if nearest < NO_STRUCTURE_CONTRAST * typical and 4 * most > FIRST_SAMPLE_SIZE:
        sample, table, nearest, typical = _sample_distances(points, 4 * most, norm)
    unclustered = ClusterEstimate(nearest / typical)
    # Within a tight cluster of few columns, distances vary far more than RADIUS_RATIO allows for.
    radius = max(RADIUS_RATIO * nearest, MIN_RADIUS_SHARE * typical)
    inside, beside = ((table[:, 1:] <= radius * far).sum() for far in (1, GAP_RATIO))
    if (
        unclustered.contrast > MAX_CONTRAST
        or beside > GAP_RATIO * inside
        or inside < 2.5 * TRIAL_QUERIES
    ):
        return unclustered
    centres = []
    rest = np.arange(len(sample))
    for _ in range(most):
        within = distance_table(sample, sample[rest[:1]], norm, rest)[0] <= radius
        if np.count_nonzero(within) > 1:  # A lone point is an outlier.
            centres.append(sample[rest[within]].mean(axis=0))
        rest = rest[~within]
        if not len(rest):
            break
    if len(centres) < 2:
        return unclustered
    some = sample[: 8 * TRIAL_QUERIES]
    clusters = assign_clusters(some, norm.code, np.array(centres), 1)
    visited = clusters.visits(some[:TRIAL_QUERIES])[clusters.labels, :TRIAL_QUERIES] <= table[:, 1]
    share = float(visited.mean())
    if share >= MAX_VISITED_SHARE:
        return unclustered
    return ClusterEstimate(unclustered.contrast, clusters.centres.points, share)

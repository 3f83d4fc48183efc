"""Finds well-separated clusters, to serve as the inverted lists of an exact IVF scan.

The scan quantizes each point about its cluster's centre, and skips a cluster only if the triangle
inequality rules out all its members.
"""

from typing import NamedTuple

import numpy as np

from nearkin.data import Array, Floats, Ints
from nearkin.metrics import Formula
from nearkin.search.distance import distance_table
from nearkin.search.sampling import spread_indices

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
SORT_COLUMNS = 32  # Enough to sort queries by their cluster.
SLACK = 1 + 1e-8  # Far more than the rounding of a distance.


class Clusters(NamedTuple):
    """Point i is in cluster `labels[i]`, whose centre is its nearest, and within that radius."""

    norm: Formula
    centres: Floats
    radii: Floats
    labels: Array

    def visits(self, queries: Floats) -> tuple[Ints, Floats]:
        """Each query's nearest cluster, and a lower bound on its distance to each one's members.

        By the triangle inequality, a member is no nearer than its centre less the radius, nor than
        half of how much further that centre is than the query's nearest.
        """
        table = distance_table(self.centres, queries, self.norm)
        own = table.min(axis=1, keepdims=True)
        margins = np.maximum(table / SLACK - self.radii * SLACK, (table / SLACK - own * SLACK) / 2)
        return table.argmin(axis=1), np.maximum(margins, 0)

    def sort_keys(self, queries: Floats) -> Array:
        """Each query's likely cluster as a uint16, from the columns in which centres vary most."""
        columns = np.argsort(-self.centres.var(axis=0))[:SORT_COLUMNS]
        table = distance_table(self.centres.take(columns, 1), queries.take(columns, 1), self.norm)
        return np.asarray(table.argmin(axis=1), np.uint16)


def make_clusters(centres: Floats, norm: Formula, distances: Floats, labels: Ints) -> Clusters:
    """Clusters from each point's nearest centre and its distance to it."""
    radii = np.zeros(len(centres))
    np.maximum.at(radii, labels, distances)
    return Clusters(norm, centres, radii, labels.astype(np.uint8))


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
    distances = distance_table(np.array(centres), some, norm)
    clusters = make_clusters(
        np.array(centres), norm, distances.min(axis=1), distances.argmin(axis=1)
    )
    visited = clusters.visits(some[:TRIAL_QUERIES])[1][:, clusters.labels] <= table[:, 1:2]
    share = float(visited.mean())
    if share >= MAX_VISITED_SHARE:
        return unclustered
    return ClusterEstimate(unclustered.contrast, clusters.centres, share)

"""Finds clusters, so that a scan can round each about its own centre and pass over distant ones."""

from typing import NamedTuple

import numpy as np

from nearkin.data import Array, Floats, Ints
from nearkin.search.frame import scattered
from nearkin.search.metrics import Metric, distance_table

# These were set on 5 to 500 Gaussian clusters of 8 to 1,024 columns, and on public tables that have
# none. They decide speed only.
POINTS_PER_CELL = 64  # Smaller cells cost more to visit than to scan.
MOST_CELLS = 256  # A cell's number is a byte.
GLANCE = 256  # Points in a first sample.
SHAPELESS = 0.6  # At this contrast in the first sample, a larger one would find nothing.
PROBES = 16  # Points that stand in for queries.
REACH = 1.7  # A cell reaches this many times as far as a sampled point's nearest neighbour.
TIGHT = 0.1  # It reaches at least this share of the typical distance between points.
APART = 0.42  # A nearest neighbour beyond this share of that distance shows no clusters.
MOAT = 1.3  # Around a cluster is a gap: reaching this much further adds few points.
MOST_VISITED = 0.6  # Cells are no use if a query must visit this share of the points.
TELLING_COLUMNS = 32  # Enough to sort queries by their cell.
SLACK = 1 + 1e-8  # Far more than the rounding of a distance.


class Cells(NamedTuple):
    """Each point is a member of the cell with the nearest centre, and within its radius."""

    metric: Metric
    centres: Floats
    radii: Floats
    members: Array

    def visits(self, queries: Floats) -> tuple[Ints, Floats]:
        """Each query's own cell, and a lower bound on its distance to each cell's members.

        By the triangle inequality, a member is no nearer than its centre less the radius, nor than
        half of how much further that centre is than the query's own.
        """
        table = distance_table(self.centres, queries, self.metric)
        own = table.min(axis=1, keepdims=True)
        margins = np.maximum(table / SLACK - self.radii * SLACK, (table / SLACK - own * SLACK) / 2)
        return table.argmin(axis=1), np.maximum(margins, 0)

    def likely_homes(self, queries: Floats) -> Array:
        """Each query's own cell as a uint16, judged by the columns that best tell cells apart."""
        columns = np.argsort(-self.centres.var(axis=0))[:TELLING_COLUMNS]
        table = distance_table(self.centres.take(columns, 1), queries.take(columns, 1), self.metric)
        return np.asarray(table.argmin(axis=1), np.uint16)


def make_cells(centres: Floats, metric: Metric, distances: Floats, members: Ints) -> Cells:
    """Cells from each point's nearest centre and its distance to it."""
    radii = np.zeros(len(centres))
    np.maximum.at(radii, members, distances)
    return Cells(metric, centres, radii, members.astype(np.uint8))


class Survey(NamedTuple):
    """What a sample shows.

    `contrast` is a nearest neighbour's distance as a share of a typical one: near 1 when the points
    fill many dimensions. If they form clusters, `share` of them are in the cells of `centres` that
    a query cannot pass over.
    """

    contrast: float
    centres: Floats | None = None
    share: float = 1.0


def _look(points: Array, count: int, metric: Metric) -> tuple[Floats, Floats, float, float]:
    """A sample, the sorted distances from a few of it, and the usual nearest and typical ones."""
    sample = points[scattered(len(points), count)].astype(np.float64)
    table = np.sort(distance_table(sample, sample[:PROBES], metric), axis=1)
    nearest, typical = np.sort(table[:, [1, count * 3 // 4]], axis=0)[PROBES // 2]
    return sample, table, float(nearest), float(typical) or 1.0


def survey(points: Array, metric: Metric) -> Survey:
    """Look for clusters that are well apart. A sampled point far from earlier leaders leads one."""
    if len(points) < GLANCE:
        return Survey(1.0)
    most = min(MOST_CELLS, len(points) // POINTS_PER_CELL)
    sample, table, nearest, typical = _look(points, GLANCE, metric)
    if nearest < SHAPELESS * typical and 4 * most > GLANCE:
        sample, table, nearest, typical = _look(points, 4 * most, metric)
    plain = Survey(nearest / typical)
    # Within a tight cluster of few columns, distances vary far more than REACH allows for.
    reach = max(REACH * nearest, TIGHT * typical)
    inside, beside = ((table[:, 1:] <= reach * far).sum() for far in (1, MOAT))
    if plain.contrast > APART or beside > MOAT * inside or inside < 2.5 * PROBES:
        return plain
    centres = []
    rest = np.arange(len(sample))
    for _ in range(most):
        within = distance_table(sample, sample[rest[:1]], metric, rest)[0] <= reach
        if np.count_nonzero(within) > 1:  # A lone point is an outlier.
            centres.append(sample[rest[within]].mean(axis=0))
        rest = rest[~within]
        if not len(rest):
            break
    if len(centres) < 2:
        return plain
    some = sample[: 8 * PROBES]
    gaps = distance_table(np.array(centres), some, metric)
    cells = make_cells(np.array(centres), metric, gaps.min(axis=1), gaps.argmin(axis=1))
    visited = cells.visits(some[:PROBES])[1][:, cells.members] <= table[:, 1:2]
    share = float(visited.mean())
    return Survey(plain.contrast, cells.centres, share) if share < MOST_VISITED else plain

"""Finds clusters, so that a scan can round each about its own centre and pass over distant ones."""

from typing import NamedTuple

import numpy as np

from nearkin.data import Array, Floats, Ints
from nearkin.search.frame import scattered
from nearkin.search.metrics import Metric, distance_table

POINTS_PER_CELL = 64  # Smaller cells cost more to visit than to scan.
MOST_CELLS = 256
SAMPLE = 1024
PROBES = 16
REACH = 1.7  # A cell reaches this many times as far as a sampled point's nearest neighbour.
TIGHT = 0.1  # It reaches at least this share of the typical distance between points.
APART = 0.42  # A nearest neighbour beyond this share of that distance shows no clusters.
MOAT = 1.3  # Around a cluster is a gap: reaching this much further adds few points.
MOST_VISITED = 0.6
TELLING_COLUMNS = 32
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


def survey(points: Array, metric: Metric) -> Survey:
    """Look for clusters that are well apart. A sampled point far from earlier leaders leads one."""
    most = min(MOST_CELLS, len(points) // POINTS_PER_CELL)
    sample = points[scattered(len(points), min(SAMPLE, max(4 * most, 256)))].astype(np.float64)
    if len(sample) < 256:
        return Survey(1.0)
    table = np.sort(distance_table(sample, sample[:PROBES], metric), axis=1)
    nearest, typical = np.sort(table[:, [1, len(sample) * 3 // 4]], axis=0)[PROBES // 2]
    plain = Survey(float(nearest / typical) if typical else 1.0)
    # Within a tight cluster of few columns, distances vary far more than REACH allows for.
    reach = max(REACH * nearest, TIGHT * typical)
    inside, beside = ((table[:, 1:] <= reach * far).sum() for far in (1, MOAT))
    if plain.contrast > APART or beside > MOAT * inside:
        return plain
    centres = []
    rest = np.arange(len(sample))
    for _ in range(2 * most):
        within = distance_table(sample, sample[rest[:1]], metric, rest)[0] <= reach
        if np.count_nonzero(within) > 1:  # A lone point is an outlier.
            centres.append(sample[rest[within]].mean(axis=0))
        rest = rest[~within]
        if not len(rest) or len(centres) == most:
            break
    if len(centres) < 2:
        return plain
    some = sample[: 8 * PROBES]
    gaps = distance_table(np.array(centres), some, metric)
    cells = make_cells(np.array(centres), metric, gaps.min(axis=1), gaps.argmin(axis=1))
    visited = cells.visits(some[:PROBES])[1][:, cells.members] <= table[:, 1:2]
    share = float(visited.mean())
    return Survey(plain.contrast, cells.centres, share) if share < MOST_VISITED else plain

"""Exact search for queries that know only some of their features.

A point's coordinates are its first few features, followed by linear combinations of all of them.
For a query with unknown features, those are left out of every point: their own coordinates become
zero, and each combination is replaced by its least-squares fit on the known features.
"""

from collections.abc import Iterator
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nearkin._util.jit import inline, kernel, noalloc_kernel, read_only
from nearkin._util.threads import map_chunks, thread_count
from nearkin.data import Array, Floats, Ints
from nearkin.metrics import L1, L2
from nearkin.search.answers import Neighbourhoods
from nearkin.search.distance import TIE_TOLERANCE, measure
from nearkin.search.distinct import DistinctIndex
from nearkin.search.rows import distinct_rows
from nearkin.search.searcher import find_metric
from nearkin.search.simd.memory import load, store
from nearkin.search.simd.vector import LANES, abs, full

PANEL = 64  # Points that are scored at once: their sums fill half of AVX2's registers.
# Queries with one mask that repay projecting all the points, and an index of their own.
SHARED_MASK = 200
MOST_QUERIES, MOST_SCORES = 64, 1 << 21  # Of one task.
BLOCK_NEIGHBOURS = 1 << 20
FLOAT32_EPSILON = 2.0**-23
UNDERFLOW = 1e-15  # More than a distance can lose to float32 squares that underflow.


class Projection(NamedTuple):
    """The first `direct` features are coordinates, and `features @ coefficients` are the others.

    `precision` is the inverse of the features' covariance. It is not read without coefficients.
    """

    direct: int
    coefficients: Floats
    precision: Floats

    def maps(self, Q: Floats) -> Floats:
        """For each query, the coefficients of its known features, with 0 for the others."""
        maps = np.empty((len(Q), *self.coefficients.shape))
        _condition(read_only(Q), read_only(self.coefficients), read_only(self.precision), maps)
        return maps

    def points(self, features: Floats, query: Floats) -> Floats:
        """The points of these rows of features, as a query with that one's mask sees them."""
        out = np.empty((len(features), self.direct + self.coefficients.shape[1]))
        _project_all(read_only(features), read_only(query), self.maps(query[None])[0], out)
        return out


class MaskedIndex:
    """Searches rows of `features`, shape (n, f), for queries that have NaN where they know none."""

    def __init__(
        self, features: Floats, projection: Projection, metric: str, p: float, threads: int | None
    ) -> None:
        self.features, self.projection = read_only(features), projection
        self.metric, self.p, self.threads = metric, p, threads
        known = find_metric(metric)
        self._formula = known.formula_for(p)
        self._scans = self._formula in (L1, L2) and not (known.changes_rows or known.to_distance)

    def query_tied(self, Q: Floats, k: int) -> Iterator[Neighbourhoods]:
        """As `DistinctIndex.query_tied`, in blocks of queries. Equal masks should be adjacent."""
        k, unknown = min(k, len(self.features)), np.isnan(Q)
        changes = np.flatnonzero((unknown[1:] != unknown[:-1]).any(axis=1)) + 1
        done = 0
        for start, stop in pairwise([0, *changes.tolist(), len(Q)]):
            if stop - start >= (SHARED_MASK if self._scans else 1):
                yield from self._scan(Q[done:start], k)
                yield from self._search_projected(Q[start:stop], k)
                done = stop
        yield from self._scan(Q[done:], k)

    def _search_projected(self, Q: Floats, k: int) -> Iterator[Neighbourhoods]:
        """Queries with one mask, by the usual engines."""
        points, queries = (self.projection.points(rows, Q[0]) for rows in (self.features, Q))
        index = DistinctIndex(points, self.metric, self.p, self.threads)
        block = max(1, BLOCK_NEIGHBOURS // (k + int(np.bincount(distinct_rows(points)[1]).max())))
        for start in range(0, len(Q), block):
            yield index.query_tied(queries[start : start + block], k)

    def _scan(self, Q: Floats, k: int) -> Iterator[Neighbourhoods]:
        """Queries with any masks: a float32 scan shortlists, and the shortlist is measured."""
        chunk = max(1, min(MOST_QUERIES, MOST_SCORES // len(self.features)))
        wave = 2 * chunk * thread_count(self.threads)
        for start in range(0, len(Q), wave):
            some = Q[start : start + wave]
            work = partial(self._scan_chunk, some, k, self._panels)
            yield from map_chunks(work, len(some), chunk, self.threads)

    @cached_property
    def _panels(self) -> tuple[Array, Floats, Floats]:
        """The centred features in float32, shape (panels, f, PANEL); their centre and extent."""
        low, high = self.features.min(axis=0), self.features.max(axis=0)
        centre, (count, width) = (low + high) / 2, self.features.shape
        padded = np.zeros((-(-count // PANEL) * PANEL, width), np.float32)
        with np.errstate(over="ignore"):
            np.subtract(self.features, centre, out=padded[:count], casting="unsafe")
        return padded.reshape(-1, PANEL, width).transpose(0, 2, 1).copy(), centre, high - centre

    def _scan_chunk(
        self, Q: Floats, k: int, panels: tuple[Array, Floats, Floats], start: int, stop: int
    ) -> Neighbourhoods:
        Q, (codes, centre, extent) = read_only(Q[start:stop]), panels
        maps, direct, squared = self.projection.maps(Q), self.projection.direct, self._formula == L2
        scores = np.empty((len(Q), len(codes) * PANEL), np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            centred, by_output = Q - centre, maps.transpose(0, 2, 1).astype(np.float32, order="C")
            _score(codes, centred.astype(np.float32), by_output, direct, squared, scores)
            scores = scores[:, : len(self.features)]
            # Each float32 step loses at most its epsilon of the sizes that went into it. That may
            # have shrunk the k-th distance and stretched another, so it counts twice.
            sizes = np.nan_to_num(extent + np.abs(centred))
            total = sizes[:, :direct].sum(axis=1) + np.einsum("qf,qfc->q", sizes, np.abs(maps))
            error = (2 * Q.shape[1] + maps.shape[2] + 8) * FLOAT32_EPSILON * total + UNDERFLOW
            kth = np.partition(scores, k - 1, axis=1)[:, k - 1].astype(np.float64)
            limits = ((np.sqrt(kth) if squared else kth) + 2 * error) ** (1 + squared)
            limits[total > 1 / UNDERFLOW] = np.inf  # Squares may have overflowed.
            query, points = np.nonzero(~(scores > limits.astype(np.float32)[:, None]))
        starts, distances = np.searchsorted(query, np.arange(len(Q) + 1)), np.empty(len(points))
        points, formula = np.ascontiguousarray(points), self._formula.kernel_args
        _measure_all(self.features, Q, maps, direct, formula, starts, points, distances)
        order = np.lexsort((distances, query))
        distances, points = distances[order], points[order]
        kept = distances <= distances[starts[:-1] + k - 1][query] * (1 + TIE_TOLERANCE)
        starts = np.searchsorted(query[kept], np.arange(len(Q) + 1))
        return Neighbourhoods(starts, distances[kept], points[kept])


@kernel
def _condition(Q: Floats, coefficients: Floats, precision: Floats, maps: Floats) -> None:
    """With u the unknown features, each map is `c - P[:, u] @ inverse(P[u, u]) @ c[u]`.

    That inverse is applied by Gaussian elimination, which is stable as P is positive definite.
    """
    width, outputs = coefficients.shape
    unknown = np.empty(width, np.int64)
    for q in range(len(Q) if outputs else 0):
        count = 0
        for f in range(width):
            unknown[count] = f
            count += Q[q, f] != Q[q, f]
        system = np.empty((count, count + outputs))
        for i in range(count):
            for j in range(count):
                system[i, j] = precision[unknown[i], unknown[j]]
            for c in range(outputs):
                system[i, count + c] = coefficients[unknown[i], c]
        for i in range(count):
            for below in range(i + 1, count):
                factor = system[below, i] / system[i, i]
                for j in range(i, count + outputs):
                    system[below, j] -= factor * system[i, j]
        for i in range(count - 1, -1, -1):
            for c in range(count, count + outputs):
                for j in range(i + 1, count):
                    system[i, c] -= system[i, j] * system[j, c]
                system[i, c] /= system[i, i]
        for f in range(width):
            for c in range(outputs):
                value = coefficients[f, c]
                for i in range(count):
                    value -= precision[f, unknown[i]] * system[i, count + c]
                maps[q, f, c] = value if Q[q, f] == Q[q, f] else 0.0


@inline
def _project(features: Floats, query: Floats, weights: Floats, out: Floats) -> None:
    """One row's point, summed in the order of the features."""
    direct = len(out) - weights.shape[1]
    for d in range(len(out)):
        out[d] = features[d] if d < direct and query[d] == query[d] else 0.0
    for f in range(len(features)):
        if query[f] == query[f] and features[f] != 0:
            for c in range(weights.shape[1]):
                out[direct + c] += features[f] * weights[f, c]


@noalloc_kernel
def _project_all(features: Floats, query: Floats, weights: Floats, out: Floats) -> None:
    for row in range(len(features)):
        _project(features[row], query, weights, out[row])


@kernel
def _measure_all(
    features: Floats,
    Q: Floats,
    maps: Floats,
    direct: int,
    formula: tuple[int, float],
    starts: Ints,
    points: Ints,
    distances: Floats,
) -> None:
    """The distance from query q to each of `points[starts[q]:starts[q + 1]]`."""
    own, some = np.empty((1, direct + maps.shape[2])), np.empty((PANEL, direct + maps.shape[2]))
    rows, found = np.empty(PANEL + LANES, np.int32), np.empty(PANEL + LANES)
    for i in range(len(rows)):
        rows[i] = i
    for q in range(len(Q)):
        _project(Q[q], Q[q], maps[q], own[0])
        for first in range(starts[q], starts[q + 1], PANEL):
            count = min(PANEL, starts[q + 1] - first)
            for i in range(count):
                _project(features[points[first + i]], Q[q], maps[q], some[i])
            measure(some, rows, count, own, 0, formula, found)
            for i in range(count):
                distances[first + i] = found[i]


@noalloc_kernel
def _score(panels: Array, Q: Array, maps: Array, direct: int, squared: bool, out: Array) -> None:
    """Each query's float32 distance to each point, or its square. `maps` is (q, outputs, f)."""
    width = Q.shape[1]
    for panel in range(len(panels)):
        for q in range(len(Q)):
            sums = full(np.float32(0), PANEL)
            for f in range(direct):
                if Q[q, f] == Q[q, f]:
                    step = load(panels, (panel * width + f) * PANEL, PANEL) - Q[q, f]
                    sums += step * step if squared else abs(step)
            for c in range(maps.shape[1]):
                step, own = full(np.float32(0), PANEL), np.float32(0)
                for f in range(width):
                    if maps[q, c, f] != 0:
                        step += load(panels, (panel * width + f) * PANEL, PANEL) * maps[q, c, f]
                        own += Q[q, f] * maps[q, c, f]
                step = step - own
                sums += step * step if squared else abs(step)
            store(out, q * out.shape[1] + panel * PANEL, sums)

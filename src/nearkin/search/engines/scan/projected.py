"""A scan of the points' leading principal components, whose distances are lower bounds.

Projecting on axes of norm 1 moves no two rows further apart. So the scan lists the rows that are
nearest in projection, a few of those are measured to find the radius, and the rest are cut to it.
If the list falls short of that radius, the query is scanned again, this time for all within it.
"""

import math
from typing import Any, ClassVar

import numpy as np

from nearkin._util.buffers import Scratch, aligned
from nearkin._util.jit import noalloc_kernel, read_only
from nearkin._util.threads import map_chunks
from nearkin.data import Array, Floats, Ints
from nearkin.metrics import EUCLIDEAN, L2, Formula
from nearkin.search.clusters import Partition
from nearkin.search.distance import measure
from nearkin.search.engines.base import SET_UP_NS, Engine, Job
from nearkin.search.engines.rescaling import (
    Rescaling,
    fit_rescaling,
    load_origin,
    load_rescaled,
    rescaled,
)
from nearkin.search.engines.scan.axes import (
    CHUNK_PRODUCTS,
    GLANCE_ROWS,
    contract,
    effective_dimension,
    kept_shares,
    principal_axes,
)
from nearkin.search.engines.scan.engine import CACHED_VALUES, Float32Scan, Int8Scan, measure_ns
from nearkin.search.engines.scan.quantize import ROUNDING, UNDERFLOW
from nearkin.search.engines.scan.shortlist import SAFETY
from nearkin.search.engines.scan.targets import TARGET
from nearkin.search.engines.scan.tiles import TILE_QUERIES
from nearkin.search.rerank import PADDING, Request, Shortlists, kth_bound
from nearkin.search.sampling import SMALL_SAMPLE_SIZE, spread_indices
from nearkin.search.simd.memory import compress_store, get, load, put, store
from nearkin.search.simd.product import ROWS, multiply
from nearkin.search.simd.vector import (
    LANES,
    add_square,
    first_lanes,
    full,
    iota,
    minimum,
    popcount,
    reduce_add,
    sqrt,
)

AXIS_COUNTS = 16, 32, 48, 64, 96, 128, 192, 256
MAX_WIDTH = 20_000  # The bound on a projection's rounding is linear, which holds while it is small.
# These were set on MNIST, on sentence embeddings and on one-hot tables. They decide speed only.
MIN_WIDTH = 64
SAMPLE_SIZE = 1536  # Rows to find the axes from, and as many others to try them on.
AXES_RATIO = 1.5  # Fewer axes than this times the effective dimension keep too many rows.
SEARCH_RATIO = 6  # Axes are looked for if the job costs this many times the looking.
HOPED_SHARE = 0.7  # And only if at best they would cut its cost to this share.
LISTED_RATIO = 2  # A first scan lists this many times the rows that the mean query needs.
MEASURED_RATIO = 3  # The radius comes from this many times k of them.
SORT_AXES = 8  # Two bits for each make a sort key.
LISTING_NS = 45  # The cost of each row that a scan is to list.

InnerScan = Int8Scan if TARGET.levels else Float32Scan


@noalloc_kernel
def _project(
    rows: Array, fields: tuple[Any, ...], axes: Array, values: Array, out: Array, norms: Floats
) -> None:
    """Rescale rows and multiply them by `axes`, float32 (count // LANES, width, LANES).

    `fields` are those of a Rescaling. `values` has room for ROWS rows, and a multiple of that
    many are written to `out`. Each row's norm goes to `norms`.
    """
    rescaling, width, room = Rescaling(*fields), rows.shape[1], values.shape[1]
    for first in range(0, len(rows), ROWS):
        for row in range(minimum(ROWS, len(rows) - first)):
            squares = full(np.float32(0), LANES)
            for column in range(0, width, LANES):
                lanes = first_lanes(width - column)
                centre = load_origin(rows, column, lanes, rescaling, 0)
                some = load_rescaled(rows, first + row, column, lanes, rescaling, centre)
                store(values, row * room + column, some)
                squares = add_square(squares, some)
            put(norms, first + row, sqrt(reduce_add(squares)))
        for group in range(len(axes)):
            multiply(values, axes[group], out, first * out.shape[1] + group * LANES)


@noalloc_kernel
def _cut_to_radius(
    points: Array,
    queries: Floats,
    k: int,
    stretch: tuple[float, Floats],
    fields: tuple[Any, ...],
    lower_bounds: Array,
    scratch: tuple[Array, Array, Floats],
) -> None:
    """Shrink each radius to the k-th distance among the rows with the least lower bounds.

    Then drop the rows beyond it; or all of them, if the list does not reach so far. A distance d
    projects to `stretch[0] * d + stretch[1][query]` at most. `fields` are those of the Shortlists.
    """
    lists, (places, rows, distances) = Shortlists(*fields), scratch
    for query in range(len(queries)):
        begin, count = get(lists.begins, query), get(lists.counts, query)
        if count < MEASURED_RATIO * k:
            continue
        least, chosen = kth_bound(lower_bounds, begin, count, MEASURED_RATIO * k), 0
        for at in range(0, count, LANES):
            inside = (load(lower_bounds, begin + at, LANES) <= least) & first_lanes(count - at)
            compress_store(places, chosen, iota(at), inside)
            compress_store(rows, chosen, load(lists.rows, begin + at, LANES), inside)
            chosen += popcount(inside)
        measure(points, rows, chosen, queries, query, (EUCLIDEAN, 2.0), distances)
        radius = kth_bound(distances, 0, chosen, k) * SAFETY + UNDERFLOW / stretch[0]
        reach = get(lists.radii, query)
        put(lists.radii, query, radius)
        if radius > reach:
            put(lists.counts, query, 0)
            continue
        for at in range(chosen):
            if get(distances, at) > radius * SAFETY:
                put(lower_bounds, begin + get(places, at), np.nan)
        limit, kept = (stretch[0] * radius + get(stretch[1], query)) * SAFETY, begin
        for at in range(begin, begin + count, LANES):
            inside = (load(lower_bounds, at, LANES) <= limit) & first_lanes(begin + count - at)
            compress_store(lists.rows, kept, load(lists.rows, at, LANES), inside)
            kept += popcount(inside)
        put(lists.counts, query, kept - begin)


class ProjectedScan(Engine):
    """Scans the projections on `axes`. A query for k rows is expected to keep `excess` × k."""

    name = "pca"
    kernel = staticmethod(_cut_to_radius)
    fallbacks: ClassVar[tuple[str, ...]] = ("int8", *Int8Scan.fallbacks)
    has_conservative_pass = True
    max_cold_trial_width = MAX_WIDTH  # Its trial compiles nothing unless it wins.
    query_multiple = TILE_QUERIES

    def __init__(
        self,
        points: Array,
        formula: Formula,
        threads: int | None,
        clusters: Partition | None = None,
        *,
        axes: Array | None = None,
        excess: float = 10.0,
    ) -> None:
        super().__init__(points, formula, threads)
        self.rescaling, self.excess = fit_rescaling(points), excess
        if axes is None:
            sample = rescaled(points[spread_indices(self.size, SAMPLE_SIZE)], self.rescaling)
            count = min(self.width, max(LANES, _most_axes(self.width) // 2))
            axes = principal_axes(sample, count, threads)
        padded = np.pad(contract(axes), [(0, 0), (0, -axes.shape[1] % LANES)])
        self.axes = aligned((padded.shape[1] // LANES, self.width, LANES), np.float32)
        self.axes[:] = padded.reshape(self.width, -1, LANES).transpose(1, 0, 2)
        # Each of a projection's sums rounds at each column, after the row itself was rounded.
        self.relative_error = 1.01 * (self.width + 2) * ROUNDING * axes.shape[1] ** 0.5
        projected = self._project(points, self.axes, threads)[0]
        self.scan = InnerScan(read_only(projected), L2, threads)
        some = projected[spread_indices(self.size, SMALL_SAMPLE_SIZE), :SORT_AXES]
        self._sort_edges = np.sort(some, axis=0)[len(some) * np.arange(1, 4) // 4]

    def _project(self, rows: Array, axes: Array, threads: int | None) -> tuple[Array, Floats]:
        """The rows' projections, and their norms once rescaled."""
        out = np.empty((len(rows) + ROWS, len(axes) * LANES), np.float32)
        norms = np.empty(len(rows))

        def fill(start: int, stop: int) -> None:
            values = np.zeros((ROWS, (self.width // LANES + 1 | 1) * LANES), np.float32)
            _project(rows[start:stop], self.rescaling[:], axes, values, out[start:], norms[start:])

        map_chunks(fill, len(rows), ROWS * max(1, CHUNK_PRODUCTS // ROWS // axes.size), threads)
        return out[: len(rows)], norms

    @property
    def sorts_queries(self) -> bool:
        return self.points.size > CACHED_VALUES

    def sort_keys(self, queries: Floats) -> Array:
        """A Z-order of the quartiles along the first axes."""
        projected = self._project(queries, self.axes[:1], 1)[0][:, :SORT_AXES]
        quartiles = (projected[:, None] > self._sort_edges).sum(axis=1)
        bits = np.hstack([quartiles >> 1, quartiles & 1]).astype(np.uint8)
        return np.packbits(bits, axis=1).view(">u2")[:, 0].astype(np.uint16)

    @classmethod
    def supports(cls, formula: Formula, width: int) -> bool:
        return formula.norm == EUCLIDEAN and not formula.excess and width <= MAX_WIDTH

    @classmethod
    def build_ns(cls, job: Job, clustered: bool) -> float:
        return _search_ns(job) + _build_ns(job, LANES)

    @classmethod
    def query_ns(cls, job: Job, clustered: bool) -> float | None:
        return None if job.width >= MIN_WIDTH and job.size >= 4 * SAMPLE_SIZE else math.inf

    @classmethod
    def trial(
        cls, points: Array, job: Job, budget_ns: float, threads: int | None, built: Engine | None
    ) -> tuple[Engine, float] | None:
        """Estimate from a sample how many rows each number of axes keeps, and build the best."""
        if isinstance(built, cls):
            return built, _query_ns(job, built.scan.width, built.excess * job.k)
        if budget_ns < SEARCH_RATIO * _search_ns(job):
            return None
        rescaling, chosen = fit_rescaling(points), spread_indices(job.size, 2 * SAMPLE_SIZE)
        dimension = effective_dimension(rescaled(points[chosen[:GLANCE_ROWS]], rescaling))
        fewest = math.ceil(AXES_RATIO * dimension)
        at_best = _build_ns(job, fewest) + job.queries * _query_ns(job, fewest, job.k)
        if fewest > _most_axes(job.width) or at_best + _search_ns(job) > HOPED_SHARE * budget_ns:
            return None
        sample = rescaled(points[chosen], rescaling)
        axes = principal_axes(sample[:SAMPLE_SIZE], _most_axes(job.width), threads)
        counts = [count for count in AXIS_COUNTS if count <= axes.shape[1]]
        shares = kept_shares(sample[SAMPLE_SIZE:], axes, counts, job.k / job.size, threads)
        kept = {n: max(job.k, job.size * s.mean()) for n, s in zip(counts, shares, strict=True)}
        each = {n: _query_ns(job, n, kept[n]) for n in counts}
        best = min(counts, key=lambda n: _build_ns(job, n) + job.queries * each[n])
        if _build_ns(job, best) + job.queries * each[best] > budget_ns:
            return None
        engine = cls(points, job.formula, threads, axes=axes[:, :best], excess=kept[best] / job.k)
        return engine, each[best]

    def _inner(self, request: Request) -> Request:
        """What the scan is asked for at first."""
        listed = max(int(LISTED_RATIO * self.excess), MEASURED_RATIO + 1) * request.k
        return request._replace(k=min(listed, self.size), tolerance=0.0)

    def max_chunk(self) -> int:
        return self.scan.max_chunk()

    def list_bytes(self, request: Request) -> int:
        return self.scan.list_bytes(self._inner(request))

    def shortlist(self, queries: Floats, request: Request, scratch: Scratch) -> Shortlists:
        projected, norms = self._project(queries, self.axes, 1)
        # Rounding moves a projection by a share of the row's norm. For a point at a distance d,
        # that norm is at most d plus the query's.
        factor = self.rescaling.scale * (1 + self.relative_error)
        margins = 2 * self.relative_error * norms + 2 * UNDERFLOW
        inner = self._inner(request)
        lists = self.scan.empty_lists(len(queries), inner, scratch)

        def fill(some: Ints, wanted: Request) -> Array:
            """Scan for some queries. Their radii are true distances, before and after."""
            margin = margins[some]
            reach = (lists.radii[some] * factor + margin) * SAFETY
            own = Shortlists(lists.rows, lists.begins[some], lists.counts[some], reach)
            rows = read_only(projected[some].astype(np.float64))
            lower_bounds = self.scan.fill(own, rows, wanted, scratch)
            radii = np.where(own.radii > margin, (own.radii - margin) / factor, -1.0)
            lists.radii[some] = np.where(own.counts == self.size, np.inf, radii)
            lists.counts[some] = own.counts
            return lower_bounds

        lower_bounds = fill(np.arange(len(queries)), inner)
        if request.radius is None:
            room, scale = int(lists.counts.max()) + PADDING, self.scan.rescaling.scale
            spare = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room)
            stretch = factor * scale, margins * scale
            _cut_to_radius(self.points, queries, request.k, stretch, lists[:], lower_bounds, spare)
            if len(short := np.flatnonzero((lists.counts == 0) & (lists.radii > 0))):
                fill(short, inner._replace(radius=math.inf))  # Each keeps the radius that it has.
        lists.counts[lists.radii < 0] = 0
        return lists


def _most_axes(width: int) -> int:
    return min(AXIS_COUNTS[-1], width * 2 // 3)


def _projection_ns(job: Job, count: int) -> float:
    return job.width * (0.4 + count * TARGET.float_ns)


def _search_ns(job: Job) -> float:
    """The cost of finding the axes and trying them: products with a sample, and an `eigh`."""
    count = _most_axes(job.width)
    return 10 * SET_UP_NS + 4 * SAMPLE_SIZE * _projection_ns(job, count) + 200 * count**2


def _build_ns(job: Job, count: int) -> float:
    inner = InnerScan.build_ns(job._replace(width=count), False)
    return job.size * _projection_ns(job, count) + inner


def _query_ns(job: Job, count: int, kept: float) -> float:
    """The cost of a query that cannot rule out `kept` rows by `count` axes."""
    listing = InnerScan.scoring_ns(job._replace(width=count)) + LISTED_RATIO * kept * LISTING_NS
    measuring = (kept + (MEASURED_RATIO - 1) * job.k) * measure_ns(job)
    return 1.25 * (_projection_ns(job, count) + listing + measuring)  # Some are scanned twice.

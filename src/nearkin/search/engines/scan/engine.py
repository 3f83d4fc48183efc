"""The scans as engines: what they support and cost, and the layout of points for their kernel."""

import math
from typing import ClassVar

import numpy as np

from nearkin._util.threads import Scratch, map_chunks
from nearkin.data import Array, Floats, Ints
from nearkin.metrics import CHEBYSHEV, EUCLIDEAN, HAMMING, MANHATTAN, Formula
from nearkin.search.clusters import Clusters
from nearkin.search.engines.base import SET_UP_NS, Engine, Job
from nearkin.search.engines.brute_force import BruteForce
from nearkin.search.engines.rescaling import fit_rescaling
from nearkin.search.engines.scan.kernel import STRIP_PANELS, Buffers, Panels, ScanParams, scan
from nearkin.search.engines.scan.quantize import Quantizer, fits_shared_step, quantize_panels
from nearkin.search.engines.scan.tiles import (
    DOT_F32,
    DOT_I8,
    EIGHT_BIT,
    MAX_ABS_DIFF,
    MIN_F32,
    MIN_I8,
    NOT_EQUAL,
    PANEL,
    STRIP,
    TARGET,
    TILE_QUERIES,
)
from nearkin.search.rerank import PADDING, Request, Shortlists
from nearkin.search.sampling import SMALL_SAMPLE_SIZE, spread_indices
from nearkin.search.simd.vector import LANES

STRIP_BYTES = 1 << 18  # A strip stays in the second-level cache while all queries pass over it.
CHUNK_BYTES = 5e9  # What a core multiplies by a tile of queries in about a third of a second.
# Quantization errors point every way, so along one line they come to about 1 / sqrt(width) of their
# bound. With this multiple of that, under 1 radius in 1,000 is too small on Gaussian data.
ERROR_MARGIN = 2.5
INT8_RESOLUTION = 0.0065  # Times √width: the contrast at which a cluster's points all look alike.
FLOAT32_RESOLUTION = 1e-3


class Scan(Engine):
    """Scores every point, or every point of the clusters that a query cannot rule out."""

    kernel = staticmethod(scan)
    has_conservative_pass = True
    uses_clusters = True
    query_multiple = TILE_QUERIES
    tiles: ClassVar[dict[int, int]]  # The tile's operation for each norm.
    max_width: ClassVar[int]

    def __init__(
        self, points: Array, formula: Formula, threads: int | None, clusters: Clusters | None = None
    ) -> None:
        super().__init__(points, formula, threads, clusters)
        rescaling = fit_rescaling(points)
        if formula.norm == HAMMING:  # A count of columns has no scale.
            rescaling = rescaling._replace(scale=1.0)
        order = spread_indices(self.size, self.size)  # So that any first part is a fair sample.
        sizes = np.array([self.size])
        if clusters is not None:
            rescaling = rescaling._replace(origins=clusters.centres)
            order = order[np.argsort(clusters.labels[order], kind="stable")]
            sizes = np.bincount(clusters.labels, minlength=len(clusters.centres))
        some = order[spread_indices(self.size, SMALL_SAMPLE_SIZE)]
        sample = points[some] - rescaling.origins[0 if clusters is None else clusters.labels[some]]
        with np.errstate(over="ignore"):
            sample = np.clip(sample * rescaling.scale, -rescaling.limit, rescaling.limit)
        self.rescaling, self.quantizer = rescaling, Quantizer.fit(self.tiles[formula.norm], sample)
        self.panels = self._lay_out(order, sizes)

    def _lay_out(self, order: Ints, sizes: Ints) -> Panels:
        """Quantize the points in that order, with each cluster starting a new panel."""
        lengths = -(-sizes // PANEL)
        starts = np.concatenate([[0], np.cumsum(lengths)])
        rows = np.full(starts[-1] * PANEL, -1, np.int32)
        for start, part in zip(starts * PANEL, np.split(order, np.cumsum(sizes)), strict=True):
            rows[start : start + len(part)] = part
        origins = np.repeat(np.arange(len(sizes)), lengths)
        codes = _aligned((len(origins), self.quantizer.words, PANEL), np.int32)
        terms = _aligned((len(origins), 3, PANEL), np.float32)
        panel_norms = np.zeros(len(origins))

        def fill(start: int, stop: int) -> None:
            layout = rows[start * PANEL : stop * PANEL], origins[start:stop]
            out = codes[start:stop], terms[start:stop], panel_norms[start:stop]
            quantize_panels(self.points, self.quantizer, self.rescaling, layout, out, self._rows())

        map_chunks(fill, len(origins), max(1, 8192 // (self.width + 16)), self.threads)
        max_norms = np.zeros(len(sizes))
        np.maximum.at(max_norms, origins, panel_norms)
        return Panels(codes, terms, rows, starts, sizes, max_norms)

    def _rows(self) -> Array:
        """Room to quantize LANES rows."""
        return _aligned((LANES, (self.width // LANES + 2 | 1) * LANES), np.int32)

    @classmethod
    def supports(cls, formula: Formula, width: int) -> bool:
        return formula.norm in cls.tiles and not formula.excess and width <= cls.max_width

    @classmethod
    def build_ns(cls, job: Job, clustered: bool) -> float:
        return SET_UP_NS + job.size * (35 + job.width + clustered * (400 + 3 * job.width))

    @staticmethod
    def _query_ns(job: Job, clustered: bool, words: float, resolution: float) -> float:
        """The cost for rows of so many words, which blur together at that contrast."""
        steps, found = words * (1 if job.formula.norm == EUCLIDEAN else 2), job.estimate
        reranking, scoring = 700 + 40 * job.k, job.size * (steps + 7) / (3.4 * TARGET.lanes)
        if found is None or found.centres is None:
            return reranking + scoring
        if clustered:
            choosing = len(found.centres) * (25 + 0.3 * job.width)
            return reranking + 2 * found.share * scoring + choosing
        unresolved = found.share * (resolution / max(found.contrast, resolution)) ** 3
        return reranking + scoring + unresolved * BruteForce.query_ns(job)

    def _capacity(self, request: Request) -> int:
        """The longest shortlist that is worth keeping: beyond it, finer arithmetic is faster."""
        share = self.size // (16 if self.quantizer.kind in EIGHT_BIT else 4)
        extra = share if request.conservative else min(share, 512 + 2 * self.width)
        return 6 * request.k + 256 + extra

    def list_bytes(self, request: Request) -> int:
        return 12 * (self._capacity(request) + STRIP)

    def max_chunk(self) -> int:
        """So many queries that the points are seldom read from memory."""
        return TILE_QUERIES * min(80, max(1, int(CHUNK_BYTES // self.panels.codes.nbytes)))

    @property
    def sorts_queries(self) -> bool:
        return self.clusters is not None

    def sort_keys(self, queries: Floats) -> Array:
        assert self.clusters is not None
        return self.clusters.sort_keys(queries)

    def shortlist(self, queries: Floats, request: Request, scratch: Scratch) -> Shortlists:
        count, slots = len(queries), len(queries) + 2 * TILE_QUERIES
        optimistic = self.quantizer.kind in EIGHT_BIT and not request.conservative
        params = ScanParams(
            k=request.rank,
            radius=request.first_radius * self.rescaling.scale,
            conservative=request.conservative or request.radius is not None,
            error_share=min(1.0, ERROR_MARGIN / self.width**0.5) if optimistic else 1.0,
            capacity=self._capacity(request),
            max_forecast=3 * self._capacity(request._replace(conservative=True)),
            strip=min(STRIP_PANELS, max(1, STRIP_BYTES // self.panels.codes[0].nbytes)),
        )
        room = ((params.capacity + STRIP + PADDING) // LANES | 1) * LANES
        lists = Shortlists.empty(count, room, scratch)
        buffers = Buffers(
            lower_bounds=scratch.array("lower_bounds", (count, room), np.float32),
            estimates=scratch.array("estimates", (count, room), np.float32),
            shrink_at=np.empty(count, np.int64),
            queries=np.empty(slots, np.int64),
            words=np.zeros((slots + LANES, self.quantizer.words + 1), np.int32),
            terms=np.zeros((slots, 3), np.float32),
            stats=np.empty((slots, 3)),
            scores=_aligned((TILE_QUERIES + 1, STRIP), np.float32),
            hits=np.empty(TILE_QUERIES * STRIP_PANELS, np.int64),
            hit_places=np.empty(TILE_QUERIES * STRIP_PANELS + LANES, np.int32),
            row=self._rows()[0],
        )
        if self.clusters is None:
            visits = np.zeros(count, np.int64), np.zeros((count, 1))
        else:
            visits = self.clusters.visits(queries)
        scan(self.panels, self.quantizer, self.rescaling, queries, visits, params, buffers, lists)
        return lists


class Int8Scan(Scan):
    """A scan of the points quantized to 8 bits."""

    name = "int8"
    fallbacks = ("float32", "tree64")
    tiles: ClassVar = {EUCLIDEAN: DOT_I8, MANHATTAN: MIN_I8} if TARGET.levels else {}
    max_width = 100_000  # Sums of products of codes must fit 32 bits.

    @classmethod
    def suits(cls, points: Array, formula: Formula) -> bool:
        if formula.norm != MANHATTAN:
            return True
        sample = points[spread_indices(len(points), SMALL_SAMPLE_SIZE)].astype(np.float64)
        return fits_shared_step(sample - sample.mean(axis=0))

    @classmethod
    def query_ns(cls, job: Job, clustered: bool) -> float:
        # When k is a large share of wide points, reranking what 8 bits let through costs the most.
        if job.size < job.k * math.sqrt(job.width):
            return math.inf
        return cls._query_ns(job, clustered, job.width / 4, INT8_RESOLUTION * math.sqrt(job.width))


class Float32Scan(Scan):
    """A scan of the points rounded to float32, or for Hamming of their values' hashes."""

    name = "float32"
    fallbacks = ("tree64",)
    tiles: ClassVar = {
        EUCLIDEAN: DOT_F32,
        MANHATTAN: MIN_F32,
        CHEBYSHEV: MAX_ABS_DIFF,
        HAMMING: NOT_EQUAL,
    }
    max_width = 500_000  # The float32 error bound is linear, which holds only while it is small.

    @classmethod
    def query_ns(cls, job: Job, clustered: bool) -> float:
        if Int8Scan.name in job.engines and Int8Scan.query_ns(job, clustered) < math.inf:
            return math.inf  # The 8-bit scan goes first, and passes on what it cannot rank.
        return cls._query_ns(job, clustered, job.width, FLOAT32_RESOLUTION)


def _aligned(shape: tuple[int, ...], dtype: type) -> Array:
    """An empty array of 4-byte elements that starts a cache line, so no vector spans two."""
    size = math.prod(shape)
    block: Array = np.empty(size + LANES, dtype)
    start = -block.ctypes.data // 4 % LANES
    return block[start : start + size].reshape(shape)

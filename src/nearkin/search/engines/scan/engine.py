"""The scans as engines: what they support and cost, and the layout of points for their kernel."""

import math
from typing import ClassVar

import numpy as np

from nearkin._util.buffers import Scratch, aligned
from nearkin._util.threads import map_chunks
from nearkin.data import Array, Floats
from nearkin.metrics import CHEBYSHEV, EUCLIDEAN, HALF_SQUARED, HAMMING, MANHATTAN, Formula
from nearkin.search.clusters import HOME, Partition
from nearkin.search.engines.base import SET_UP_NS, Engine, Job
from nearkin.search.engines.brute_force import BruteForce
from nearkin.search.engines.rescaling import as_origins, fit_rescaling, rescaled
from nearkin.search.engines.scan.kernel import Panels, ScanParams, scan
from nearkin.search.engines.scan.layout import Layout, clustered_layout, flat_layout
from nearkin.search.engines.scan.quantize import Quantizer, quantize_panels
from nearkin.search.engines.scan.shortlist import HIT_WORDS, STRIP_PANELS, Buffers
from nearkin.search.engines.scan.targets import TARGET
from nearkin.search.engines.scan.tiles import (
    DOT_F32,
    DOT_I8,
    DOT_I16,
    EIGHT_BIT,
    ERROR,
    MAX_ABS_DIFF,
    MIN_F32,
    MIN_I8,
    MIN_I16,
    NOT_EQUAL,
    PANEL,
    SIXTEEN_BIT,
    SKIPS_WORDS,
    STRIP,
    TILE_QUERIES,
    has_tile,
)
from nearkin.search.rerank import PADDING, Request, Shortlists
from nearkin.search.sampling import SMALL_SAMPLE_SIZE, spread_indices
from nearkin.search.simd.vector import LANES

STRIP_BYTES = 1 << 18  # A strip stays in the second-level cache while all queries pass over it.
CHUNK_BYTES = 5e9  # What a core multiplies by a tile of queries in about a third of a second.
# Quantization errors point every way, so along one line they come to about 1 / sqrt(width) of their
# bound. With this multiple of that, under 1 radius in 1,000 is too small on Gaussian data.
ERROR_MARGIN = 2.5
INT8_RESOLUTION = 0.0065  # Times √width. See `Scan.resolution`.
FINE_RESOLUTION = 1e-3
SCORE_STEPS = 5  # Turning a tile's sums into hits takes as long as this many float32 steps.
CACHED_VALUES = 2e6  # Rows are measured half as fast once they leave the last cache.
ROTATION_GAIN = 0.85  # A rotation makes the build a third longer, so it must cut errors to this.


def measure_ns(job: Job) -> float:
    """The cost of measuring one row of a shortlist."""
    return 15 + job.width * (0.15 if job.size * job.width < CACHED_VALUES else 0.3)


class Scan(Engine):
    """Scores every point, or every point of the clusters that a query cannot rule out."""

    kernel = staticmethod(scan)
    has_conservative_pass = True
    uses_clusters = True
    query_multiple = TILE_QUERIES
    tiles: ClassVar[dict[int, int]]  # The tile's operation for each norm.
    max_width: ClassVar[int]
    max_peak: ClassVar[float]  # For Manhattan's one step: the largest value over a typical one.
    per_word: ClassVar[int]  # Values in 32 bits.
    blur: ClassVar[float] = 0.0  # How fast rounding lengthens a shortlist. See `_reranking_ns`.

    def __init__(
        self,
        points: Array,
        formula: Formula,
        threads: int | None,
        clusters: Partition | None = None,
    ) -> None:
        super().__init__(points, formula, threads, clusters)
        rescaling = fit_rescaling(points)
        if formula.norm == HAMMING:  # A count of columns has no scale.
            rescaling = rescaling._replace(scale=1.0)
        some = spread_indices(self.size, SMALL_SAMPLE_SIZE)
        if clusters is not None:
            rescaling = rescaling._replace(origins=as_origins(clusters.origins, points))
        sample = rescaled(points[some], rescaling, 0 if clusters is None else clusters.labels[some])
        if formula.code == HALF_SQUARED and not points[:, -1].any():
            sample = sample[:, :-1]  # That column marks rows of zeros. A lower bound may omit it.
        self.rescaling = rescaling
        self.quantizer = Quantizer.fit(self.tiles[formula.norm], sample, self.size)
        self.panels = self._lay_out(
            flat_layout(self.size) if clusters is None else clustered_layout(clusters)
        )

    def _lay_out(self, layout: Layout) -> Panels:
        """Quantize the points into their panels."""
        rows, targets, starts, sizes = layout
        origins = np.repeat(np.arange(len(sizes)), np.diff(starts))
        codes = aligned((len(origins), PANEL // LANES, self.quantizer.words, LANES), np.int32)
        terms = aligned((len(origins), 3, PANEL), np.float32)
        panel_norms = np.zeros(len(origins))

        def fill(start: int, stop: int, quantizer: Quantizer) -> None:
            part = rows[start:stop].ravel(), origins[start:stop], targets[start:stop]
            settings, out = (quantizer[:], self.rescaling[:]), (codes, terms, panel_norms)
            quantize_panels(self.points, settings, part, out, quantizer.workspace())

        if self.quantizer.kind == DOT_I8:  # One panel shows whether a rotation pays.
            panel, errors = int(starts[sizes.argmax()]), []
            for quantizer in self.quantizer, self.quantizer.with_rotation():
                fill(panel, panel + 1, quantizer)
                errors.append(np.log(terms[targets[panel], ERROR, : sizes.max()]).mean())
            if errors[1] < errors[0] + math.log(ROTATION_GAIN):
                self.quantizer = quantizer
        chunk = max(1, 16384 // (self.width + 16))
        map_chunks(lambda a, b: fill(a, b, self.quantizer), len(origins), chunk, self.threads)
        max_norms = np.zeros(len(sizes))
        np.maximum.at(max_norms, origins, panel_norms)
        placed = np.empty_like(rows)
        placed[targets] = rows
        signs = np.zeros(self.quantizer.words, np.int32)
        if self.quantizer.kind in SKIPS_WORDS:
            bits = np.bitwise_or.reduce(np.bitwise_or.reduce(codes, axis=0), axis=(0, 2))
            signs = bits & np.int32(-(1 << 31) | (self.quantizer.kind == MIN_I16) << 15)
        return Panels(codes, terms, placed.ravel(), starts, sizes, max_norms, signs)

    @classmethod
    def supports(cls, formula: Formula, width: int) -> bool:
        usable = formula.norm in cls.tiles and has_tile(TARGET, cls.tiles[formula.norm])
        return usable and not formula.excess and width <= cls.max_width

    @classmethod
    def suits(cls, points: Array, formula: Formula) -> bool:
        if formula.norm != MANHATTAN:
            return True
        sample = points[spread_indices(len(points), SMALL_SAMPLE_SIZE)].astype(np.float64)
        sizes = np.abs(sample - sample.mean(axis=0))
        return bool(sizes.max() <= cls.max_peak * np.sort(sizes.mean(axis=1))[len(sizes) // 2])

    @classmethod
    def build_ns(cls, job: Job, clustered: bool) -> float:
        return SET_UP_NS + job.size * (30 + job.width + clustered * (110 + 1.2 * job.width))

    @classmethod
    def scoring_ns(cls, job: Job) -> float:
        """The cost of scoring every point for one query."""
        kind = cls.tiles[job.formula.norm]
        word_ns = TARGET.byte_ns if kind in (*EIGHT_BIT, *SIXTEEN_BIT) else TARGET.float_ns
        steps = (
            job.width / cls.per_word * (1 if kind in (DOT_I8, DOT_I16, DOT_F32, MIN_I16) else 1.8)
        )
        return job.size * (steps * word_ns + SCORE_STEPS * TARGET.float_ns)

    @classmethod
    def query_ns(cls, job: Job, clustered: bool) -> float:
        found, scoring = job.estimate, cls.scoring_ns(job)
        if clustered and found and found.centres is not None:
            choosing = len(found.centres) * (25 + 0.3 * job.width)
            return (
                cls._reranking_ns(job, job.size * found.share)
                + 2 * found.share * scoring
                + choosing
            )
        cost = cls._reranking_ns(job, job.size) + scoring
        if found is None or found.centres is None:
            return cost
        resolution = cls.resolution(job.width)
        unresolved = found.share * (resolution / max(found.contrast, resolution)) ** 3
        return cost + unresolved * BruteForce.query_ns(job)

    @classmethod
    def _reranking_ns(cls, job: Job, rivals: float) -> float:
        """The cost of a shortlist from that many points, were they Gaussian.

        Their squared distances spread by 1 / √width of the mean, so the wider they are, the more
        come within the rounding error of the k-th.
        """
        sigmas = math.sqrt(2 * math.log(max(2, rivals / job.k)))
        listed = job.k * math.exp(min(cls.blur * math.sqrt(job.width) * sigmas, 5))
        listed = max(job.k, min(listed, rivals))
        return 400 + listed * 35 + (listed - job.k) * measure_ns(job)

    @staticmethod
    def resolution(width: int) -> float:
        """The contrast at which a cluster's points all look alike."""
        return FINE_RESOLUTION

    def _capacity(self, request: Request) -> int:
        """The longest shortlist that is worth keeping: beyond it, finer arithmetic is faster."""
        share = self.size // (16 if self.quantizer.kind in EIGHT_BIT else 4)
        extra = share if request.conservative else min(share, 512 + 2 * self.width)
        return 6 * request.k + 256 + extra

    def list_bytes(self, request: Request) -> int:
        return 16 * (self._capacity(request) + STRIP) + 8 * len(self.panels.sizes)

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
        lists = self.empty_lists(len(queries), request, scratch)
        self.fill(lists, queries, request, scratch)
        return lists

    def empty_lists(self, count: int, request: Request, scratch: Scratch) -> Shortlists:
        """Shortlists with the room that `fill` needs, and the radius that it starts from."""
        room = ((min(self._capacity(request) + STRIP, self.size) + PADDING) // LANES | 1) * LANES
        lists = Shortlists.empty(count, room, scratch)
        lists.begins[:] = np.arange(count) * room
        lists.counts[:], lists.radii[:] = 0, request.first_radius
        return lists

    def fill(self, lists: Shortlists, queries: Floats, request: Request, scratch: Scratch) -> Array:
        """Fill in empty shortlists, from their radii. Returns rescaled lower bounds for `rows`."""
        count, slots = len(queries), len(queries) + LANES
        padded = count + -count % LANES
        optimistic = self.quantizer.kind in (*EIGHT_BIT, MIN_I16) and not request.conservative
        params = ScanParams(
            k=request.rank,
            conservative=request.conservative or request.radius is not None,
            error_share=min(1.0, ERROR_MARGIN / self.width**0.5) if optimistic else 1.0,
            capacity=self._capacity(request),
            max_forecast=3 * self._capacity(request._replace(conservative=True)),
            strip=min(STRIP_PANELS, max(1, STRIP_BYTES // self.panels.codes[0].nbytes)),
        )
        workspace = self.quantizer.workspace()
        buffers = Buffers(
            lower_bounds=scratch.array("lower_bounds", lists.rows.shape, np.float32),
            estimates=scratch.array("estimates", lists.rows.shape, np.float32),
            biases=scratch.array("biases", lists.rows.shape, np.float32),
            reached=np.zeros((2, padded)),
            first_raw=np.empty(count, np.int64),
            shrink_at=np.empty(count, np.int64),
            queries=np.empty(slots, np.int32),
            words=np.zeros((slots // TILE_QUERIES, len(workspace[1]), TILE_QUERIES), np.int32),
            listed=np.empty((slots // TILE_QUERIES, self.quantizer.words), np.int32),
            blocks=np.empty((slots // TILE_QUERIES, 2), np.int64),
            terms=np.zeros((slots, 3), np.float32),
            stats=np.empty((slots, 3)),
            scores=aligned((TILE_QUERIES + 1, STRIP), np.float32),
            flags=np.empty(HIT_WORDS, np.int32),
            hits=np.empty(HIT_WORDS, np.int64),
            hit_places=np.empty(HIT_WORDS * (1 + PANEL) + 2 * LANES, np.int32),
            workspace=workspace,
        )
        visits = (
            np.full((1, padded), HOME) if self.clusters is None else self.clusters.visits(queries)
        )
        fields = self.panels[:], self.quantizer[:], self.rescaling[:], params[:], buffers[:]
        scan(fields, queries, visits, lists[:])
        return buffers.lower_bounds


class Int8Scan(Scan):
    """A scan of the points quantized to 8 bits."""

    name = "int8"
    fallbacks = ("int16", "float32", "tree64")
    tiles: ClassVar = {EUCLIDEAN: DOT_I8, MANHATTAN: MIN_I8}
    max_width = 100_000  # Sums of products of codes must fit 32 bits.
    per_word = 4
    max_peak = 9  # Gaussian values peak at 6 times their mean size, and MNIST's at 7.
    blur = 0.019 if TARGET.has_short_sums else 0.012

    @staticmethod
    def resolution(width: int) -> float:
        return INT8_RESOLUTION * math.sqrt(width)


class Int16Scan(Scan):
    """A scan of the points quantized to 16 bits."""

    name = "int16"
    fallbacks = ("float32", "tree64")
    tiles: ClassVar = {EUCLIDEAN: DOT_I16, MANHATTAN: MIN_I16}
    max_width = 100_000
    per_word = 2
    max_peak = 200  # Student's t with 2 degrees of freedom peaks at about 100, and gains threefold.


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
    per_word = 1

    @classmethod
    def suits(cls, points: Array, formula: Formula) -> bool:
        """For Euclidean the 16-bit scan is faster, and as fine: both subtract float32 squares."""
        return formula.norm != EUCLIDEAN or not Int16Scan.supports(formula, points.shape[1])

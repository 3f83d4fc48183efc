"""The engine for many columns: lays out coded points in panels, for `sweep` to score."""

import math

import numpy as np

from nearkin._util.threads import Scratch, map_chunks
from nearkin.data import Array, Floats, Ints
from nearkin.search.cells import Cells
from nearkin.search.codes import Coding, encode_panels
from nearkin.search.frame import FRAME_SAMPLE, find_frame, scattered
from nearkin.search.metrics import CHEBYSHEV, EUCLIDEAN, HAMMING, MANHATTAN, Metric
from nearkin.search.ranking import PADDING, Request, Shortlists
from nearkin.search.simd import LANES
from nearkin.search.sweep import WORDS, Panels, Plan, Work, sweep
from nearkin.search.tiles import (
    BYTES,
    EIGHT_BIT,
    GAP,
    LESSER,
    LESSER_BYTES,
    PANEL,
    PRODUCTS,
    STRIP,
    TILE_QUERIES,
    UNEQUAL,
)

BYTE_TILES = {EUCLIDEAN: BYTES, MANHATTAN: LESSER_BYTES}
FLOAT_TILES = {EUCLIDEAN: PRODUCTS, MANHATTAN: LESSER, CHEBYSHEV: GAP, HAMMING: UNEQUAL}
STRIP_BYTES = 1 << 18  # A strip stays in the second-level cache while all queries pass over it.
CHUNK_BYTES = 5e9  # What a core multiplies by a tile of queries in about a third of a second.
# Rounding errors point every way, so along one line they come to about 1 / sqrt(width) of their
# bound. With this multiple of that, under 1 guess in 1,000 fails on Gaussian data.
TRUST = 2.5


class Scan:
    """A scan of points rounded to 8 bits, or else to float32, about their cells' centres."""

    kernel = staticmethod(sweep)

    def __init__(
        self,
        points: Array,
        metric: Metric,
        eight_bit: bool,
        cells: Cells | None,
        threads: int | None,
    ) -> None:
        self.size, self.width = len(points), int(points.shape[1])
        self.cells, self.frame = cells, find_frame(points)
        if metric.code == HAMMING:  # A count of columns has no scale.
            self.frame = self.frame._replace(scale=1.0)
        order = scattered(self.size, self.size)  # So that any first part is a fair sample.
        sizes = np.array([self.size])
        if cells is not None:
            self.frame = self.frame._replace(origins=cells.centres)
            order = order[np.argsort(cells.members[order], kind="stable")]
            sizes = np.bincount(cells.members, minlength=len(cells.centres))
        some = order[scattered(self.size, FRAME_SAMPLE)]
        sample = points[some] - self.frame.origins[0 if cells is None else cells.members[some]]
        with np.errstate(over="ignore"):
            sample = np.clip(sample * self.frame.scale, -self.frame.edge, self.frame.edge)
        self.coding = Coding.of((BYTE_TILES if eight_bit else FLOAT_TILES)[metric.norm], sample)
        lengths = -(-sizes // PANEL)
        starts = np.concatenate([[0], np.cumsum(lengths)])
        rows = np.full(starts[-1] * PANEL, -1, np.int32)
        for start, part in zip(starts * PANEL, np.split(order, np.cumsum(sizes)), strict=True):
            rows[start : start + len(part)] = part
        origins = np.repeat(np.arange(len(sizes)), lengths)
        codes = aligned((len(origins), self.coding.words, PANEL), np.int32)
        terms = aligned((len(origins), 3, PANEL), np.float32)
        longest = np.zeros(len(origins))

        def fill(start: int, stop: int) -> None:
            layout = rows[start * PANEL : stop * PANEL], origins[start:stop]
            out = codes[start:stop], terms[start:stop], longest[start:stop]
            encode_panels(points, self.coding, self.frame, layout, out, self._spare())

        map_chunks(fill, len(origins), max(1, 8192 // (self.width + 16)), threads)
        reaches = np.zeros(len(sizes))
        np.maximum.at(reaches, origins, longest)
        self.panels = Panels(codes, terms, rows, starts, sizes, reaches)

    def _spare(self) -> Array:
        return aligned((LANES, (self.width // LANES + 2 | 1) * LANES), np.int32)

    def _capacity(self, request: Request) -> int:
        """The longest shortlist that is worth keeping: beyond it, finer arithmetic is faster."""
        share = self.size // (16 if self.coding.kind in EIGHT_BIT else 4)
        return (
            6 * request.k + 256 + (share if request.careful else min(share, 512 + 2 * self.width))
        )

    def list_bytes(self, request: Request) -> int:
        """The scratch memory that a query needs."""
        return 12 * (self._capacity(request) + STRIP)

    def chunk(self) -> int:
        """Queries to take at once, at most: so many that points are seldom read from memory."""
        return TILE_QUERIES * min(80, max(1, int(CHUNK_BYTES // self.panels.codes.nbytes)))

    @property
    def likes_order(self) -> bool:
        """Whether many queries are answered sooner in the order of their `homes`."""
        return self.cells is not None

    def homes(self, queries: Floats) -> Array:
        """A uint16 for each query. Those that are equal in it visit much the same cells."""
        return self.cells.likely_homes(queries) if self.cells else np.zeros(len(queries), np.uint16)

    def _visits(self, queries: Floats) -> tuple[Ints, Floats]:
        if self.cells is None:
            return np.zeros(len(queries), np.int64), np.zeros((len(queries), 1))
        return self.cells.visits(queries)

    def shortlist(self, queries: Floats, request: Request, scratch: Scratch) -> Shortlists:
        """Shortlists in the metric's `norm`."""
        count, slots = len(queries), len(queries) + 2 * TILE_QUERIES
        bold = self.coding.kind in EIGHT_BIT and not request.careful
        trust = min(1.0, TRUST / self.width**0.5) if bold else 1.0
        strip = min(WORDS, max(1, STRIP_BYTES // self.panels.codes[0].nbytes))
        hopeless = 3 * self._capacity(request._replace(careful=True))
        plan = Plan(request.k, request.careful, trust, self._capacity(request), hopeless, strip)
        room = ((plan.capacity + STRIP + PADDING) // LANES | 1) * LANES
        lists = Shortlists.empty(count, room, scratch)
        work = Work(
            lows=scratch.array("lows", (count, room), np.float32),
            guesses=scratch.array("guesses", (count, room), np.float32),
            crowded=np.empty(count, np.int64),
            members=np.empty(slots, np.int64),
            words=np.zeros((slots + LANES, self.coding.words + 1), np.int32),
            terms=np.zeros((slots, 3), np.float32),
            facts=np.empty((slots, 3)),
            scores=aligned((TILE_QUERIES + 1, STRIP), np.float32),
            hits=np.empty(TILE_QUERIES * WORDS, np.int64),
            events=np.empty(TILE_QUERIES * WORDS + LANES, np.int32),
            spare=self._spare()[0],
        )
        sweep(
            self.panels, self.coding, self.frame, queries, self._visits(queries), plan, work, lists
        )
        return lists


def aligned(shape: tuple[int, ...], dtype: type) -> Array:
    """An empty array of 4-byte elements that starts a cache line, so no vector spans two."""
    size = math.prod(shape)
    block: Array = np.empty(size + LANES, dtype)
    start = -block.ctypes.data // 4 % LANES
    return block[start : start + size].reshape(shape)

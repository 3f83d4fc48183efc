"""A scan of only those cells whose boxes a query's radius reaches."""

import math
from typing import ClassVar

import numpy as np

from nearkin._util.buffers import Scratch
from nearkin._util.jit import read_only
from nearkin.data import Array, Floats
from nearkin.metrics import EUCLIDEAN, HAMMING, MANHATTAN, Formula
from nearkin.search.cells import BOX_COLUMNS, box_distances, make_cells
from nearkin.search.clusters import Partition
from nearkin.search.engines.base import SET_UP_NS, Engine, Job
from nearkin.search.engines.rescaling import fit_rescaling
from nearkin.search.engines.scan.engine import Float32Scan, Int8Scan, Int16Scan, Scan
from nearkin.search.engines.scan.tiles import PANEL, STRIP, TILE_QUERIES
from nearkin.search.rerank import Request, Shortlists
from nearkin.search.sampling import spread_indices

# These were set on public tables, on learned distances, and on Gaussian points of 8 to 100 columns
# with even and uneven variance. They decide speed only.
MAX_WIDTH = 512
MAX_EUCLIDEAN_WIDTH = 128  # On wider rows, principal axes serve such data better.
MIN_CONTRAST = 0.05  # Below this, the points fill two or three dimensions, and a tree is faster.
MAX_CONTRAST = 0.5  # At this, a query visits every cell. Their share falls as the contrast squared.
CELL_SIZE = STRIP
MIN_CELLS = 16  # In the part of the points that well-separated clusters do not rule out already.
MIN_BATCH = 200  # Fewer queries leave most of a tile empty in most cells, so a tree is faster.
CELL_RATIO = 5  # A cell has room for this many times k, so that it alone gives a fair radius.
TRIAL_RATIO = 3  # The cells are built, on trial, if they may save this many times their cost.
TRIAL_QUERIES = 48
SPARSE_VISITS = 60  # If a query visits one cell in this many, half of each tile is empty.


def _cell_size(k: int) -> int:
    return max(CELL_SIZE, CELL_RATIO * k)


def _inner(points: Array, formula: Formula) -> type[Scan]:
    """The fastest scan that can rank near neighbours: for Manhattan, 8 bits seldom can."""
    fastest = Int8Scan if formula.norm == EUCLIDEAN else Int16Scan
    usable = fastest.supports(formula, points.shape[1]) and fastest.suits(points, formula)
    return fastest if usable else Float32Scan


class CellScan(Engine):
    """Scans the cells of a shallow k-d tree, each for all the queries that need it."""

    name = "cells"
    kernel = staticmethod(box_distances)
    fallbacks: ClassVar[tuple[str, ...]] = Int8Scan.fallbacks
    has_conservative_pass = True
    max_cold_trial_width = MAX_WIDTH
    query_multiple = TILE_QUERIES

    def __init__(
        self,
        points: Array,
        formula: Formula,
        threads: int | None,
        clusters: Partition | None = None,
        *,
        k: int = 1,
    ) -> None:
        super().__init__(points, formula, threads)
        self.cell_size = _cell_size(k)
        self.cells = make_cells(points, formula.norm, self.cell_size, threads)
        if formula.norm == MANHATTAN:  # One step must fit both a cell and the queries that visit.
            self.cells.origins[:] = fit_rescaling(points).origins
        self.scan = _inner(points, formula)(points, formula, threads, self.cells)

    @classmethod
    def supports(cls, formula: Formula, width: int) -> bool:
        return formula.norm != HAMMING and Float32Scan.supports(formula, width)

    @classmethod
    def build_ns(cls, job: Job, clustered: bool) -> float:
        return 3 * SET_UP_NS + job.size * (80 + 2 * job.width)

    @classmethod
    def query_ns(cls, job: Job, clustered: bool) -> float | None:
        found = job.estimate
        widest = MAX_EUCLIDEAN_WIDTH if job.formula.norm == EUCLIDEAN else MAX_WIDTH
        if not found or not MIN_CONTRAST <= found.contrast <= MAX_CONTRAST or job.width > widest:
            return math.inf
        large = job.size * found.share >= MIN_CELLS * _cell_size(job.k)
        return None if large and job.batch >= MIN_BATCH and not job.has_few_dimensions else math.inf

    @classmethod
    def trial(
        cls, points: Array, job: Job, budget_ns: float, threads: int | None, built: Engine | None
    ) -> tuple[Engine, float] | None:
        """Build it, and count the cells and the points that some queries visit.

        Cells that were cut for a far smaller k are cut again.
        """
        if not isinstance(built, cls) or 2 * built.cell_size < _cell_size(job.k):
            share = (job.estimate.contrast / MAX_CONTRAST) ** 2 if job.estimate else 0.0
            if budget_ns * (1 - share) < TRIAL_RATIO * cls.build_ns(job, False):
                return None
            built = cls(points, job.formula, threads, k=job.k)
        rows = job.size - 1 - spread_indices(job.size, TRIAL_QUERIES)
        queries = read_only(points[rows].astype(np.float64))
        radii = built.shortlist(queries, Request(job.k + 1, 0.0), Scratch()).radii
        if (radii < 0).mean() > 0.1:
            return None
        visited = (built.cells.visits(queries)[:, : len(rows)] <= radii).mean(axis=1)
        scanned = PANEL * float(visited @ np.diff(built.scan.panels.starts))
        cost = (
            built.scan.query_ns(job._replace(size=int(scanned) + 1, estimate=None), False)
            + float(visited.sum()) * (25 + 1.2 * job.width)
            + len(visited) * (2 + 0.25 * min(job.width, BOX_COLUMNS))
        )
        cost *= 1 + 1 / max(1.0, SPARSE_VISITS * float(visited.mean()))
        return (built, cost) if job.queries * cost <= budget_ns else None

    @property
    def sorts_queries(self) -> bool:
        return True

    def sort_keys(self, queries: Floats) -> Array:
        return self.scan.sort_keys(queries)

    def max_chunk(self) -> int:
        return self.scan.max_chunk()

    def list_bytes(self, request: Request) -> int:
        return self.scan.list_bytes(request)

    def shortlist(self, queries: Floats, request: Request, scratch: Scratch) -> Shortlists:
        return self.scan.shortlist(queries, request, scratch)

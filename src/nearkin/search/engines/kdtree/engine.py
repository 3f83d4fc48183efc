"""The k-d tree as an engine: what it supports, what it costs, and how its kernel is called."""

import math
from typing import ClassVar

import numpy as np

from nearkin._util.buffers import Scratch
from nearkin._util.jit import read_only
from nearkin.data import Array, Floats
from nearkin.metrics import HAMMING, Formula
from nearkin.search.clusters import TRIAL_QUERIES, Partition
from nearkin.search.engines.base import SET_UP_NS, Choice, Engine, Job
from nearkin.search.engines.kdtree.build import LEAF_SIZE, build_tree
from nearkin.search.engines.kdtree.kernel import fill_sort_keys, traverse
from nearkin.search.engines.kdtree.walks import Goal, Walks
from nearkin.search.engines.rescaling import fit_rescaling
from nearkin.search.rerank import PADDING, Request, Shortlists
from nearkin.search.sampling import spread_indices

ALWAYS_PRUNES = 6  # With this few columns a query opens few boxes, and no scan is faster.
MAX_WIDTH_WITH_EXCESS = 16  # If the norm only bounds the formula, shortlists grow with the width.
MAX_CONTRAST = 0.5  # Gaussian points reach this at 16 columns, where a tree is long beaten.
TRIAL_RATIO = 12  # It is tried if the job costs this many times what a failed trial would.
TRIAL_SHARE = 16  # A tree is first tried on one point in this many.
CACHED_BYTES = 1 << 19  # Sorting the queries pays only for a tree larger than a core's cache.
CHUNK_BYTES = 2.5e9  # What a core reads in about a quarter of a second.
CHUNK_QUERIES = 8192  # Enough that Python takes a small part of the time.


class KDTree(Engine):
    """A k-d tree of the points rounded to float32. `visits` counts the boxes that it has opened."""

    name = "tree"
    kernel = staticmethod(traverse)
    fallbacks: ClassVar[tuple[str, ...]] = ("tree64",)
    exclusive = True
    dtype: ClassVar[type] = np.float32

    def __init__(
        self,
        points: Array,
        formula: Formula,
        threads: int | None,
        clusters: Partition | None = None,
    ) -> None:
        super().__init__(points, formula, threads)
        self.visits = 0
        self.rescaling = fit_rescaling(points, self.dtype)
        self.nodes, self.levels = build_tree(points, self.rescaling, self.dtype, threads)
        # Rounding moves the query by eps/2 of its size, and a point by that of the query's size
        # and their distance. Each operation adds eps/2 of the distance, and squares may underflow.
        limits = np.finfo(self.dtype)
        eps, tiny = float(limits.eps), float(limits.tiny)
        self._errors = 1 + (self.width + 8) * eps, (self.width * tiny) ** 0.5, 2 * eps

    @classmethod
    def supports(cls, formula: Formula, width: int) -> bool:
        return formula.norm != HAMMING

    @classmethod
    def dominates(cls, job: Job) -> bool:
        widest = MAX_WIDTH_WITH_EXCESS if job.formula.excess else ALWAYS_PRUNES
        return job.width <= widest and not KDTree64.dominates(job)

    @classmethod
    def build_ns(cls, job: Job, clustered: bool) -> float:
        return SET_UP_NS + job.size * (2 + job.width) * 0.7 * math.log2(2 + job.size / LEAF_SIZE)

    @classmethod
    def query_ns(cls, job: Job, clustered: bool) -> float | None:
        """On many columns a tree pays only if the data has few intrinsic dimensions."""
        contrast = job.estimate.contrast if job.estimate else 1.0
        if job.has_few_dimensions:  # The boxes that queries opened in public tables.
            return (1 + job.k / 40) * (5 + 1200 * contrast**2) * cls._visit_ns(job)
        return None if contrast <= MAX_CONTRAST else math.inf

    @classmethod
    def _visit_ns(cls, job: Job) -> float:
        """The cost of opening one box, which is higher the less of the tree stays in cache."""
        row_bytes = job.width * np.dtype(cls.dtype).itemsize
        doublings = math.log2(max(1, job.size * row_bytes / 1.5e6))
        return 20 + 12 * doublings + row_bytes / 4 * min(4.5 + 0.7 * doublings, 8)

    @classmethod
    def trial(
        cls, points: Array, job: Job, budget_ns: float, threads: int | None, built: Engine | None
    ) -> tuple[Engine, float] | None:
        """Count the boxes that queries open: in a tree of a sample, and then in the whole one."""
        sampled = job.size >= 8 * LEAF_SIZE * TRIAL_SHARE
        at_risk_ns = 5 * SET_UP_NS + cls.build_ns(job, False) / (TRIAL_SHARE if sampled else 1)
        if built is None and budget_ns < TRIAL_RATIO * at_risk_ns:
            return None
        for kind in KDTree, KDTree64:
            tree = built if isinstance(built, KDTree) and type(built) is kind else None
            if tree is None and sampled:
                sample = read_only(points[spread_indices(job.size, job.size // TRIAL_SHARE)])
                visits = kind(sample, job.formula, threads)._mean_visits((job.k + 1) // 2)
                if visits is None:
                    continue
                # The more of a cluster is opened, the more nearly visits grow as the points do.
                share = job.estimate.share if job.estimate else 1.0
                opened = min(1, visits * 0.7 * LEAF_SIZE / (len(sample) * share))
                visits *= TRIAL_SHARE ** (0.1 + 0.65 * opened)
                queries_ns = job.queries * visits * kind._visit_ns(job)
                if queries_ns + kind.build_ns(job, False) > budget_ns:
                    return None
            tree = tree or kind(points, job.formula, threads)
            if (visits := tree._mean_visits(job.k)) is not None:
                cost = visits * kind._visit_ns(job)
                return (tree, cost) if job.queries * cost <= budget_ns else None
        return None

    def _mean_visits(self, k: int) -> float | None:
        """The boxes that a query like the points opens, or None if many such are given up."""
        rows = self.size - 1 - spread_indices(self.size, TRIAL_QUERIES)
        queries, before = read_only(self.points[rows].astype(np.float64)), self.visits
        lists = self.shortlist(queries, Request(min(k + 1, self.size), 0.0), Scratch())
        return (self.visits - before) / len(rows) if (lists.counts > 0).mean() > 0.7 else None

    def is_too_coarse(self, k: int) -> bool:
        return self._mean_visits(k) is None

    def _capacity(self, request: Request) -> int:
        """The longest shortlist that is worth keeping."""
        return 4 * request.k + (self.size // 2 if request.conservative else 0) + 512

    def list_bytes(self, request: Request) -> int:
        return 4 * (self._capacity(request) + LEAF_SIZE)

    def max_chunk(self) -> int:
        if self.width <= ALWAYS_PRUNES:
            return CHUNK_QUERIES
        return min(CHUNK_QUERIES, max(1, int(CHUNK_BYTES // self.nodes.columns.nbytes)))

    @property
    def sorts_queries(self) -> bool:
        return self.nodes.columns.nbytes > CACHED_BYTES

    def sort_keys(self, queries: Floats) -> Array:
        keys = np.empty(len(queries), np.uint16)
        point: Array = np.empty(self.width, self.dtype)
        fill_sort_keys(self.nodes[:], self.rescaling[:], queries, point, keys)
        return keys

    def shortlist(self, queries: Floats, request: Request, scratch: Scratch) -> Shortlists:
        room = self._capacity(request) + LEAF_SIZE + PADDING
        lists = Shortlists.empty(len(queries), room, scratch)
        walks = Walks.empty(len(queries), self.width, self.levels, room, self.dtype)
        stretch = math.exp(min(self.formula.excess * math.log(self.width), 20))
        first_radius = request.first_radius * self.rescaling.scale
        reach = (1 + 2 * request.tolerance) * stretch
        goal = Goal(request.rank, self.formula.norm, first_radius, reach, *self._errors)
        self.visits += traverse(
            self.nodes[:], self.rescaling[:], queries, goal[:], walks[:], lists[:]
        )
        return lists


class KDTree64(KDTree):
    """The same tree in float64, for points that float32 cannot tell apart."""

    name = "tree64"
    fallbacks = ()
    has_conservative_pass = True
    dtype = np.float64

    @classmethod
    def dominates(cls, job: Job) -> bool:
        """It is built only after coarser engines have failed, so from then on it stays."""
        return Choice(cls.name) in job.built

    @classmethod
    def query_ns(cls, job: Job, clustered: bool) -> float:
        return math.inf

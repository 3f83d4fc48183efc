"""The engine that shortlists every point: for small jobs, and for queries that others give up."""

import numpy as np

from nearkin._util.buffers import Scratch
from nearkin._util.jit import read_only
from nearkin._util.threads import map_chunks
from nearkin.data import Array, Floats, Ints
from nearkin.metrics import MINKOWSKI, Formula
from nearkin.search.answers import Answers, every_point
from nearkin.search.clusters import Partition
from nearkin.search.distance import NARROW
from nearkin.search.engines.base import Engine, Job
from nearkin.search.rerank import PADDING, Request, Shortlists

CHUNK_NS = 1e6  # Work that repays a trip through Python.
SLICE_NS = 5e5  # The part of one query's work that a thread takes at a time.
SLICE_QUERIES = 8


class BruteForce(Engine):
    """Has every point measured. If they are many, threads share out slices of them."""

    name = "direct"

    def __init__(
        self,
        points: Array,
        formula: Formula,
        threads: int | None,
        clusters: Partition | None = None,
    ) -> None:
        super().__init__(points, formula, threads)
        self.cost_ns = self.query_ns(Job(self.size, self.width, formula))

    @classmethod
    def supports(cls, formula: Formula, width: int) -> bool:
        return True

    @classmethod
    def build_ns(cls, job: Job, clustered: bool) -> float:
        return 0.0

    @classmethod
    def query_ns(cls, job: Job, clustered: bool = False) -> float:
        if job.formula.code == MINKOWSKI:
            return job.size * 25 * (job.width + 2)
        return job.size * (1 + job.width if job.width < NARROW else 5 + 0.22 * job.width)

    def _is_sliced(self, request: Request) -> bool:
        many = self.cost_ns > 4 * SLICE_NS and self.size > 64 * request.k
        return many and request.radius is None

    def schedule(self, count: int, request: Request) -> tuple[int, int | None]:
        if self._is_sliced(request):
            return SLICE_QUERIES, 1
        return max(1, int(CHUNK_NS / self.cost_ns)), self.threads

    def shortlist(self, queries: Floats, request: Request, scratch: Scratch) -> Shortlists:
        if not self._is_sliced(request):
            return every_point(len(queries), 0, self.size)

        def nearest_in_slice(start: int, stop: int) -> list[Ints]:
            part = request._replace(k=min(request.k, stop - start))
            found = Answers(self.points, self.formula, len(queries), part.k)
            left = np.arange(len(queries))
            while len(left):
                lists = every_point(len(left), start, stop)
                left = found.add(read_only(queries[left]), left, part, lists)
            starts, _, points = found.neighbourhoods()
            return np.split(points, starts[1:-1])

        step = max(int(self.size * SLICE_NS / self.cost_ns), 16 * request.k)
        slices = map_chunks(nearest_in_slice, self.size, step, self.threads)
        rows = [np.concatenate(parts) for parts in zip(*slices, strict=True)]
        counts = np.array([len(part) for part in rows])
        everything = np.concatenate([*rows, np.zeros(PADDING)]).astype(np.int32)
        return Shortlists(
            everything, np.cumsum(counts) - counts, counts, np.full(len(rows), np.inf)
        )

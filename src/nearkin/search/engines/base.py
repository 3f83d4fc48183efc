"""The interface of an engine.

Costs are in nanoseconds on one core. They were fitted by hand to timings of Gaussian and clustered
data, 2 to 1,024 columns wide, on an Ice Lake Xeon, a Zen 3 and a Zen 5. A wrong one costs time,
never an answer.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

from nearkin._util.buffers import Scratch
from nearkin._util.threads import thread_count
from nearkin.data import Array, Floats
from nearkin.metrics import Formula
from nearkin.search.clusters import ClusterEstimate, Partition
from nearkin.search.rerank import Request, Shortlists

SET_UP_NS = 3e5  # The Python that any build runs.
SCRATCH_BYTES = 60_000_000  # For the queries and shortlists of all threads, with 2 more a value.
MAX_CHUNK_VALUES = 1 << 20  # Values of queries that a thread converts at once.
FEW_COLUMNS, LOW_CONTRAST = 10, 0.14  # Gaussian points of 5 columns have about this contrast.


class Choice(NamedTuple):
    """An engine's name, and whether it is built on clusters."""

    name: str
    clustered: bool = False


class Job(NamedTuple):
    """All that is known when an engine is chosen."""

    size: int
    width: int
    formula: Formula
    k: int = 1
    queries: float = 1  # How many the index has had, with those that are waiting.
    engines: Mapping[str, type["Engine"]] = {}  # Those that support the formula and suit the data.
    built: frozenset[Choice] = frozenset()
    uncompiled: frozenset[str] = frozenset()  # Engines whose code is not in memory or on disk.
    unloaded: frozenset[str] = frozenset()  # Engines whose code is not in memory.
    compile_after_ns: float = 0.0  # The brute force that is done before an engine is compiled.
    estimate: ClusterEstimate | None = None  # None until the points have been sampled.
    trials: Mapping[str, float] = {}  # The cost of a query, where `Engine.trial` has found it.
    batch: float = math.inf  # How many queries are waiting.

    @property
    def has_few_dimensions(self) -> bool:
        """Whether the points are known to be narrow, unclustered, and to fill few dimensions."""
        found = self.estimate
        if found is None or found.centres is not None:
            return False
        return self.width <= FEW_COLUMNS and found.contrast <= LOW_CONTRAST


class Engine(ABC):
    """A structure over fixed points that shortlists the neighbours of queries.

    A subclass needs `name`, `supports`, `build_ns`, `query_ns` and `shortlist`; the rest tunes how
    it is chosen and run. Many threads call one engine at once.
    """

    name: ClassVar[str]  # The value of `engine=`.
    kernel: ClassVar[Any] = None  # Its slowest kernel to compile, as a staticmethod.
    # The engines that get the queries that this one gives up, in order. Brute force follows them.
    fallbacks: ClassVar[tuple[str, ...]] = ()
    has_conservative_pass: ClassVar[bool] = False  # See `Request.conservative`.
    uses_clusters: ClassVar[bool] = False
    exclusive: ClassVar[bool] = False  # Whether it is too large to keep beside another engine.
    max_cold_trial_width: ClassVar[int] = 64  # On wider rows, it is not compiled just for a trial.
    query_multiple: ClassVar[int] = 1  # Chunks of a multiple of this many queries waste no work.

    def __init__(
        self,
        points: Array,
        formula: Formula,
        threads: int | None,
        clusters: Partition | None = None,
    ) -> None:
        self.points, self.formula, self.threads, self.clusters = points, formula, threads, clusters
        self.size, self.width = len(points), int(points.shape[1])

    @classmethod
    @abstractmethod
    def supports(cls, formula: Formula, width: int) -> bool:
        """Whether it can search rows of that width by that formula, on this processor."""

    @classmethod
    def suits(cls, points: Array, formula: Formula) -> bool:
        """False if a quick look at the points shows that it would do badly."""
        return True

    @classmethod
    def dominates(cls, job: Job) -> bool:
        """Whether it is known to be the best for the job, so that no costs need be compared."""
        return False

    @classmethod
    @abstractmethod
    def build_ns(cls, job: Job, clustered: bool) -> float:
        """The cost of building it."""

    @classmethod
    @abstractmethod
    def query_ns(cls, job: Job, clustered: bool) -> float | None:
        """The cost of one query: infinite to decline the job, and None if only `trial` can tell.

        Measuring the k neighbours themselves is left out, as it is the same for every engine.
        """

    @classmethod
    def trial(
        cls, points: Array, job: Job, budget_ns: float, threads: int | None, built: "Engine | None"
    ) -> "tuple[Engine, float] | None":
        """An engine and its measured cost for a query, if it would do the job within the budget.

        `built` is the engine of this class that exists already, if any.
        """
        return None

    @abstractmethod
    def shortlist(self, queries: Floats, request: Request, scratch: Scratch) -> Shortlists:
        """The candidates for each of the prepared queries, with radii in `formula.norm`."""

    def is_too_coarse(self, k: int) -> bool:
        """Whether its rounding would make it give up many queries that are like the points."""
        return False

    @property
    def sorts_queries(self) -> bool:
        """Whether many queries are answered sooner in the order of their `sort_keys`."""
        return False

    def sort_keys(self, queries: Floats) -> Array:
        """A uint16 for each query. Those that are close in it read much the same memory."""
        raise NotImplementedError

    def max_chunk(self) -> int:
        """The most queries for one call of `shortlist`, during which Ctrl-C is not heard."""
        return 256

    def list_bytes(self, request: Request) -> int:
        """The scratch memory that one query needs."""
        return 4 * self.size

    def schedule(self, count: int, request: Request) -> tuple[int, int | None]:
        """How to share out `count` queries: the size of a chunk, and the number of threads."""
        memory = (SCRATCH_BYTES + self.points.size * 2) // max(2, thread_count(self.threads))
        most = max(1, min(self.max_chunk(), memory // (self.list_bytes(request) + 24 * self.width)))
        return self.even_chunk(count, most, max(1, most // 2)), self.threads

    def even_chunk(self, count: int, most: int, least: int) -> int:
        """A chunk size up to `most` that gives threads equal shares: several each, if `least`."""
        threads, multiple = thread_count(self.threads), self.query_multiple
        most = max(1, min(most, MAX_CHUNK_VALUES // self.width))
        rounds = max(-(-count // (most * threads)), min(4, count // (least * threads)))
        return min(most, max(-(-count // (rounds * threads * multiple)) * multiple, 1))

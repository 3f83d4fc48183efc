"""Chooses engines by their cost, and builds each only when the queries so far repay it."""

import math
from collections.abc import Callable, Iterator
from typing import ClassVar, NamedTuple

import numpy as np

from nearkin._util.jit import read_only, readiness
from nearkin._util.threads import ProcessLock, Scratch
from nearkin.data import Array, Floats
from nearkin.search.cells import PROBES, Cells, Survey, survey
from nearkin.search.codes import fits_a_grid
from nearkin.search.costs import LOAD, Costs
from nearkin.search.frame import FRAME_SAMPLE, scattered
from nearkin.search.metrics import HAMMING, MANHATTAN, MINKOWSKI, Metric
from nearkin.search.partition import LEAF
from nearkin.search.ranking import Request
from nearkin.search.scan import BYTE_TILES, Scan
from nearkin.search.tiles import TARGET
from nearkin.search.tree import ALWAYS_PRUNES, Tree

ENGINES = ("auto", "direct", "tree", "tree64", "int8", "float32")
TREES = {"tree": np.float32, "tree64": np.float64}
Engine = Tree | Scan

WIDEST_TREE = 16  # For a metric that has no scan, whose shortlists grow quickly with the width.
WIDEST_BYTES = 100_000  # Sums of products of 8-bit codes must fit 32 bits.
WIDEST_FLOATS = 500_000  # The float32 error bound is linear, which holds only while it is small.
INQUIRY = 8  # A better engine is looked for when the job costs this many times the looking.
TREE_CONTRAST = 0.5  # Gaussian points reach this at 16 columns, where a tree is long beaten.
SAMPLE_SHARE = 16  # A tree is first tried on one point in this many.
MANY = 1000  # Queries that are worth a trial of whether float32 is fine enough.


class Choice(NamedTuple):
    """An engine, whether it has cells, and its cost for each query."""

    name: str
    cells: bool = False
    cost: float = 0.0


class Planner:
    """The engines of one set of points.

    `patience` is the nanoseconds of direct search that a process does before it waits for an engine
    to compile. `assign` makes cells from centres.
    """

    _forgone: ClassVar[dict[type, float]] = {}  # Time spent for want of each engine's code.

    def __init__(
        self,
        points: Array,
        metric: Metric,
        threads: int | None,
        forced: str,
        patience: float,
        assign: Callable[[Floats], Cells],
    ) -> None:
        self.points, self.metric, self.threads = points, metric, threads
        self.forced, self.patience, self._assign = forced, patience, assign
        self.costs = Costs(len(points), width := points.shape[1], metric)
        self._trees = [] if metric.code == HAMMING else list(TREES)
        self._scans = [] if metric.code == MINKOWSKI or width > WIDEST_FLOATS else ["float32"]
        if self._scans and metric.norm in BYTE_TILES and TARGET.levels and width <= WIDEST_BYTES:
            self._scans.insert(0, "int8")
        self.survey = None if self._trees else Survey(1.0)
        self._cells: Cells | None = None
        self._engines: dict[tuple[str, bool], Engine] = {}
        self._choice = Choice("")
        self._asked = self._review = 0.0
        self._owed: dict[str, float] = {}
        self._eager = forced != "auto"
        self._lock = ProcessLock()

    def expect_many(self) -> None:
        """Have the next query build whatever would serve an endless stream of them."""
        self._asked, self._eager = 1e12, True

    def stages(self, k: int, left: Callable[[], int]) -> Iterator[tuple[Engine, bool]]:
        """The engines to try in turn, and whether each is to be careful.

        `left` tells how many queries are still unanswered. Those that outlast this go direct.
        """
        count = left()
        self._asked += count
        ladder = self._ladder(k, count)
        for name in ladder:
            first = name == ladder[0]
            if not left() or (ladder[0] not in TREES and name in TREES and 2 * left() < count):
                return  # A tree would not fit in memory beside scans that mostly do well.
            if engine := self._engine(name, self._choice.cells or not first, left(), first):
                doubtful = first and len(ladder) > 1 and count > MANY
                if doubtful and isinstance(engine, Tree) and self._probe(engine, k) is None:
                    continue
                yield engine, False
                if name != "tree" and left():
                    yield engine, True
            elif first:
                return

    def _ladder(self, k: int, count: int) -> list[str]:
        """The best engine for the job, and then those of finer arithmetic."""
        size, width, _ = self.costs
        if self.forced != "auto":
            self._choice = Choice(self.forced, cells=True)
            return [self.forced] if self.forced in self._trees + self._scans else []
        if ("tree64", False) in self._engines:
            return ["tree64"]
        narrow = bool(self._trees) and width <= (ALWAYS_PRUNES if self._scans else WIDEST_TREE)
        if size < 2 * k + LEAF or not (narrow or self._scans):
            return []
        if not self._has_code(Tree if narrow else Scan, count * self.costs.direct()):
            return []
        if not narrow and self._asked >= self._review:
            with self._lock.get():
                self._choice, self._review = self._cheapest(k, count), INQUIRY * self._asked
        if narrow or self._choice.name in TREES:
            return self._trees
        # When k is a large share of wide points, measuring what 8 bits let through costs the most.
        crowded = size < k * math.sqrt(width)
        return self._scans[-1 if crowded else 0 :] + self._trees[1:]

    def _has_code(self, kind: type[Engine], cost: float) -> bool:
        """Whether this process has now gone without an engine's code long enough to get it."""
        state = readiness(kind.kernel)
        if state == "loaded" or self._eager:
            return True
        self._forgone[kind] = self._forgone.get(kind, 0) + cost
        return self._forgone[kind] > (LOAD if state == "on disk" else self.patience)

    def _total(self, choice: Choice) -> float:
        built = choice[:2] in self._engines
        return self._asked * choice.cost + (0 if built else self.costs.build(*choice[:2]))

    def _cheapest(self, k: int, count: int) -> Choice:
        """The engine that would have been the cheapest for all the queries so far."""
        if self.metric.norm == MANHATTAN and "int8" in self._scans:
            sample = self.points[scattered(len(self.points), FRAME_SAMPLE)].astype(np.float64)
            if not fits_a_grid(sample - sample.mean(axis=0)):
                self._scans = ["float32"]
        name = self._scans[0]
        plain = Choice(name, False, self.costs.scan(name, k, Survey(1.0), False))
        if self._total(plain) < INQUIRY * self.costs.survey():
            return plain
        found = self._survey()
        scans = [
            Choice(name, cells, self.costs.scan(name, k, found, cells)) for cells in (False, True)
        ]
        best = min(scans[: 1 + (found.centres is not None)], key=self._total)
        if found.contrast > TREE_CONTRAST or self._total(best) < 2 * self._total(Choice("tree")):
            return best
        return (
            self._try_tree(k, best) if self._has_code(Tree, INQUIRY * count * best.cost) else best
        )

    def _try_tree(self, k: int, rival: Choice) -> Choice:
        """A tree if it beats `rival`, judged by the boxes that it opens: first on a sample."""
        size, budget = len(self.points), self._total(rival)
        for name, dtype in TREES.items():
            opening = self.costs.opening(np.dtype(dtype).itemsize)
            tree = self._engines.get((name, False))
            if tree is None and size >= 8 * LEAF * SAMPLE_SHARE:
                sample = read_only(self.points[scattered(size, size // SAMPLE_SHARE)])
                visits = self._probe(Tree(sample, self.metric, dtype, self.threads), k // 2)
                if visits is None:
                    continue
                # The more of a cluster is opened, the more nearly visits grow as the points do.
                opened = min(1, visits * 0.7 * LEAF / (len(sample) * self._survey().share))
                visits *= SAMPLE_SHARE ** (0.1 + 0.65 * opened)
                if self._total(Choice(name, False, visits * opening)) > budget:
                    break
            if not isinstance(tree, Tree):
                tree = Tree(self.points, self.metric, dtype, self.threads)
            if (visits := self._probe(tree, k)) is None:
                continue
            if self._asked * visits * opening > budget:
                break
            self._engines = {(name, False): tree}
            return Choice(name, False, visits * opening)
        return rival

    def _probe(self, tree: Tree, k: int) -> float | None:
        """The boxes that a query like the points opens, or None if the tree is too coarse."""
        rows = len(self.points) - 1 - scattered(len(self.points), PROBES)
        queries, before = read_only(self.points[rows].astype(np.float64)), tree.visits
        lists = tree.shortlist(queries, Request(min(k + 1, tree.size), 0.0), Scratch())
        return (tree.visits - before) / len(rows) if (lists.counts > 0).mean() > 0.7 else None

    def _survey(self) -> Survey:
        self.survey = self.survey or survey(self.points, Metric(self.metric.norm))
        return self.survey

    def _engine(self, name: str, cells: bool, count: int, first: bool) -> Engine | None:
        """An engine, once the queries that it could have had would repay its build."""
        key = name, cells and name not in TREES
        if engine := self._engines.get((name, True)) or self._engines.get(key):
            return engine
        with self._lock.get():
            self._owed[name] = self._owed.get(name, 0) + count * self.costs.direct()
            repaid = self._owed[name] > 1.5 * self.costs.build(*key) or (first and self._eager)
            if key not in self._engines and repaid:
                # Memory has room for the two scans together, but for a tree only by itself.
                others = set() if name in TREES else set(self._scans) - {name}
                self._engines = {
                    old: kept for old, kept in self._engines.items() if old[0] in others
                }
                self._engines[key] = self._build(*key)
            return self._engines.get(key)

    def _build(self, name: str, cells: bool) -> Engine:
        if name in TREES:
            return Tree(self.points, self.metric, TREES[name], self.threads)
        if cells and self._cells is None and (centres := self._survey().centres) is not None:
            self._cells = self._assign(centres)
        return Scan(
            self.points, self.metric, name == "int8", self._cells if cells else None, self.threads
        )

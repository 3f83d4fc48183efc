"""Chooses engines by what they would cost, and builds each only when the queries so far repay it.

Costs are nanoseconds on one core, fitted by hand to timings of Gaussian data on an Ice Lake Xeon.
A wrong estimate costs time, and never changes an answer.
"""

import math
from collections.abc import Callable, Iterator
from typing import ClassVar, NamedTuple

import numpy as np

from nearkin.data import Array, Floats
from nearkin.jit import readiness
from nearkin.search.cells import SAMPLE, Cells, Survey, survey
from nearkin.search.frame import scattered
from nearkin.search.metrics import EUCLIDEAN, HAMMING, MINKOWSKI, NARROW, Metric
from nearkin.search.partition import LEAF
from nearkin.search.ranking import Request
from nearkin.search.rows import frozen
from nearkin.search.scan import Scan
from nearkin.search.tiles import TARGET
from nearkin.search.tree import ALWAYS_PRUNES, Tree
from nearkin.threads import ProcessLock, Scratch

ENGINES = ("auto", "direct", "tree", "tree64", "int8", "float32")
TREES = {"tree": np.float32, "tree64": np.float64}
Engine = Tree | Scan

WIDEST_TREE = 64  # For a metric that has no scan.
WIDEST_BYTES = 100_000  # Sums of products of 8-bit codes must fit 32 bits.
WIDEST_FLOATS = 500_000  # The float32 error bound is linear, which holds only while it is small.
SET_UP = 3e5  # The Python that any build runs.
LOAD = 2e7  # Reading an engine's machine code from disk.
INQUIRY = 8  # A better engine is looked for when the job costs this many times the looking.
PROBES = 16
MANY = 1000  # Queries that are worth a trial of whether float32 is fine enough.
SAMPLE_SHARE = 16
BLUR = 0.04  # The contrast below which 8 bits cannot rank a cluster about a far origin.
TREE_CONTRAST = 0.5  # Gaussian points reach this at 16 columns, where a tree is long beaten.


class Choice(NamedTuple):
    """An engine, whether it has cells, and its cost for each query."""

    name: str
    cells: bool
    cost: float


class Planner:
    """The engines of one set of points.

    `patience` is the direct search that a process does before it waits for an engine to compile.
    `assign` makes cells from centres.
    """

    _forgone: ClassVar[dict[type, float]] = {}  # Direct search for want of an engine's code.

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
        self.size, self.width = size, width = len(points), int(points.shape[1])
        per_point = 0.5 + 0.6 * width if width < NARROW else 5 + 0.22 * width
        self.direct_cost = size * (25 * (width + 2) if metric.code == MINKOWSKI else per_point)
        self._trees = [] if metric.code == HAMMING else list(TREES)
        self._scans = [] if metric.code == MINKOWSKI or width > WIDEST_FLOATS else ["float32"]
        if self._scans and metric.norm == EUCLIDEAN and TARGET.levels and width <= WIDEST_BYTES:
            self._scans.insert(0, "int8")
        self.survey = None if self._trees else Survey(1.0)
        self._cells: Cells | None = None
        self._engines: dict[tuple[str, bool], Engine] = {}
        self._choices: dict[int, tuple[float, Choice]] = {}
        self._owed: dict[str, float] = {}
        self._asked = 0.0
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
        choice = self._choose(k, count)
        if choice is None:
            return
        ladder = self._trees if choice.name in TREES else self._scans + self._trees[1:]
        rungs = ladder[ladder.index(choice.name) :] if self.forced == "auto" else [choice.name]
        for name in rungs:
            first = name == choice.name
            if not left() or (choice.name not in TREES and name in TREES and 2 * left() < count):
                return  # A tree would not fit in memory beside scans that mostly do well.
            if engine := self._engine(name, choice.cells or not first, left(), first):
                doubtful = first and len(rungs) > 1 and count > MANY
                if doubtful and isinstance(engine, Tree) and self._probe(engine, k) is None:
                    continue
                yield engine, False
                if name != "tree" and left():
                    yield engine, True
            elif first:
                return

    def _choose(self, k: int, count: int) -> Choice | None:
        if self.forced != "auto":
            usable = self.forced in self._trees + self._scans
            return Choice(self.forced, True, 0) if usable else None
        if ("tree64", False) in self._engines:
            return Choice("tree64", False, 0)
        narrow = self.width <= (ALWAYS_PRUNES if self._scans else WIDEST_TREE)
        if self.size < 2 * k + LEAF or not (self._scans or (self._trees and narrow)):
            return None
        if not self._has_code(Tree if narrow and self._trees else Scan, count * self.direct_cost):
            return None
        if narrow and self._trees:
            return Choice("tree", False, 0)
        scale = k.bit_length() // 3
        if self._asked >= self._choices.get(scale, (0,))[0]:
            with self._lock.get():
                self._choices[scale] = 8 * self._asked, self._cheapest(k, count)
        return self._choices[scale][1]

    def _has_code(self, kind: type[Engine], cost: float) -> bool:
        """Whether this process has done enough direct search to repay getting an engine's code."""
        state = readiness(kind.kernel)
        if state == "loaded" or self._eager:
            return True
        self._forgone[kind] = self._forgone.get(kind, 0) + cost
        return self._forgone[kind] > (LOAD if state == "on disk" else self.patience)

    def _build_cost(self, name: str, cells: bool) -> float:
        if (name, cells) in self._engines:
            return 0
        if name in TREES:
            return SET_UP + self.size * (2 + self.width) * 0.7 * math.log2(2 + self.size / LEAF)
        return SET_UP + self.size * (35 + 1.3 * self.width + cells * (400 + 4 * self.width))

    def _total(self, choice: Choice) -> float:
        return self._build_cost(choice.name, choice.cells) + self._asked * choice.cost

    def _cheapest(self, k: int, count: int) -> Choice:
        """The engine that would have been the cheapest for all the queries so far."""
        name = self._scans[0]
        steps = (
            self.width / 4 if name == "int8" else self.width * (1 + (self.metric.norm != EUCLIDEAN))
        )
        scan = self.size * (steps + 7) / (3.4 * TARGET.lanes)
        ranking = 700 + 40 * k
        best = Choice(name, False, ranking + scan)
        looking = SET_UP + min(SAMPLE, self.size / 16) * 20 * (5 + 0.3 * self.width)
        if self._total(best) < INQUIRY * looking:
            return best
        contrast, centres, share = self._survey()
        if name == "int8":  # Where neighbours are as close as the rounding, few are told apart.
            blurred = share * (BLUR / max(contrast, BLUR)) ** 3
            best = best._replace(cost=best.cost + blurred * self.direct_cost)
        if centres is not None:
            homing = len(centres) * (25 + 0.3 * self.width)
            best = min(
                best, Choice(name, True, ranking + homing + 2 * share * scan), key=self._total
            )
        if contrast > TREE_CONTRAST or self._total(best) < 2 * self._build_cost("tree", False):
            return best
        # Getting a tree's code must be repaid by what the scan costs, not a direct search.
        if not self._has_code(Tree, count * best.cost * INQUIRY):
            return best
        return self._try_tree(k, best)

    def _try_tree(self, k: int, rival: Choice) -> Choice:
        """The tree if it beats `rival`, judged by the boxes that it opens: first on a sample."""
        sample = None
        if self.size >= 8 * LEAF * SAMPLE_SHARE and ("tree", False) not in self._engines:
            sample = frozen(self.points[scattered(self.size, self.size // SAMPLE_SHARE)])
        for name in self._trees:
            opening = (25 + 5 * self.width) * np.dtype(TREES[name]).itemsize / 4
            if sample is not None:
                tree = Tree(sample, self.metric, TREES[name], self.threads)
                if (visits := self._probe(tree, k // 2)) is None:
                    continue
                # The more of a tree is opened, the more nearly visits grow as the points do.
                growth = SAMPLE_SHARE ** (0.1 + 0.65 * min(1, visits * 0.7 * LEAF / len(sample)))
                if self._total(Choice(name, False, visits * growth * opening)) > self._total(rival):
                    break
            built = self._engines.get((name, False))
            tree = (
                built
                if isinstance(built, Tree)
                else Tree(self.points, self.metric, TREES[name], self.threads)
            )
            if (visits := self._probe(tree, k)) is None:
                continue
            if self._asked * visits * opening > self._total(rival):
                break
            self._engines = {(name, False): tree}
            return Choice(name, False, visits * opening)
        return rival

    def _probe(self, tree: Tree, k: int) -> float | None:
        """The boxes that a query like the points opens, or None if the tree is too coarse."""
        rows = self.size - 1 - scattered(self.size, PROBES)
        before = tree.visits
        lists = tree.shortlist(
            frozen(self.points[rows].astype(np.float64)),
            Request(min(k + 1, tree.size), 0.0),
            Scratch(),
        )
        return (tree.visits - before) / len(rows) if (lists.counts > 0).mean() > 0.7 else None

    def _survey(self) -> Survey:
        self.survey = self.survey or survey(self.points, Metric(self.metric.norm))
        return self.survey

    def _engine(self, name: str, cells: bool, count: int, first: bool) -> Engine | None:
        """An engine, once the queries that it could have had would repay its build."""
        key = name, cells and name not in TREES
        if engine := self._engines.get(key):
            return engine
        with self._lock.get():
            self._owed[name] = self._owed.get(name, 0) + count * self.direct_cost
            repaid = self._owed[name] > 1.5 * self._build_cost(*key) or (first and self._eager)
            if key not in self._engines and repaid:
                # Memory has room for the two scans together, but for a tree only by itself.
                others = [] if name in TREES else [other for other in self._scans if other != name]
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

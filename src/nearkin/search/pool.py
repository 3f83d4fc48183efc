"""The engines of one index: gathers what the planner asks to know, and builds what it chooses."""

import math
from collections.abc import Iterator

from nearkin._util.numba_internals import is_compiled, is_loaded
from nearkin._util.threads import ProcessLock
from nearkin.data import Array
from nearkin.metrics import HAMMING, Formula
from nearkin.search.batch import Batch
from nearkin.search.clusters import ClusterEstimate, Clusters, assign_clusters, estimate_clusters
from nearkin.search.engines import ENGINES
from nearkin.search.engines.base import Choice, Engine, Job
from nearkin.search.engines.brute_force import BruteForce
from nearkin.search.planner import LOOK_RATIO, plan

BUILD_RATIO = 1.5  # An engine is built when brute force in its place has cost this many builds.
FALLBACK_COMPILE_NS = 1e9  # And a fallback is compiled when that has cost a third of a compile.
RECHECK_GROWTH = 1.25  # A plan of brute force alone is reviewed when the queries grow by this much.
MANY_QUERIES = 1000  # Enough to be worth a check of whether an engine is too coarse.


class EnginePool:
    """Builds engines for prepared points as queries come in. All its state is the index's own.

    `forced` is the name of the one engine to use, or "auto". See `Job` for `compile_after_ns`.
    """

    def __init__(
        self,
        points: Array,
        formula: Formula,
        threads: int | None,
        forced: str,
        compile_after_ns: float,
    ) -> None:
        self.points, self.formula, self.threads = points, formula, threads
        self.forced, self.compile_after_ns = forced, compile_after_ns
        self.brute_force = BruteForce(points, formula, threads)
        self.built: dict[Choice, Engine] = {}
        self._eager = forced != "auto"  # Whether to build the first choice at once.
        self._queries = self._review_at = 0.0
        self._plans: dict[int, tuple[Choice, ...]] = {}  # By k, until a build or the next review.
        self._trials: dict[str, float] = {}
        self._trials_k = 0  # What they were made for. They say little about a far larger k.
        self._brute_force_ns: dict[str, float] = {}  # Spent for want of each engine.
        self._estimate: ClusterEstimate | None = None
        self._clusters: Clusters | None = None
        self._suitable: dict[str, type[Engine]] = {}
        self._lock = ProcessLock()

    def expect_many(self) -> None:
        """Have the next query build whatever would serve an endless stream of them."""
        self._queries, self._eager = 1e12, True

    def engines_for(self, batch: Batch) -> Iterator[Engine]:
        """The engines to run in turn. Each is chosen in view of the queries that are still left."""
        count, k = len(batch.left), batch.request.k
        self._queries += count
        choices = self._choices(k, count)
        for choice in choices:
            first, left = choice == choices[0], len(batch.left)
            evicts = ENGINES[choice.name].exclusive and not ENGINES[choices[0].name].exclusive
            if not left or (evicts and 2 * left < count):
                return  # An engine that answers most queries keeps its memory.
            if engine := self._get(choice, left, first):
                worth_checking = first and len(choices) > 1 and count > MANY_QUERIES
                if not (worth_checking and engine.is_too_coarse(k)):
                    yield engine
            elif first:
                return

    def _choices(self, k: int, count: int) -> tuple[Choice, ...]:
        if self.forced != "auto":
            kind = ENGINES[self.forced]
            return () if kind is BruteForce else (Choice(kind.name, kind.uses_clusters),)
        if self._queries < self._review_at and (known := self._plans.get(k)) is not None:
            return known
        with self._lock.get():
            if self._queries >= self._review_at or k > 2 * self._trials_k:
                self._plans, self._trials, self._review_at = {}, {}, math.inf
                self._trials_k = k
            choices = self._plans[k] = self._plan(k, count)
            growth = LOOK_RATIO if choices else RECHECK_GROWTH
            self._review_at = min(self._review_at, growth * self._queries)
            return choices

    def _plan(self, k: int, count: int) -> tuple[Choice, ...]:
        """Ask the planner, and find out what it wants to know, until it wants nothing more."""
        while True:
            job = self._job(k)._replace(batch=count)
            planned = plan(job)
            if planned.wants_estimate:
                self._sample()
            elif name := planned.wants_trial:
                self._trials[name] = math.inf
                built = self.built.get(Choice(name))
                found = ENGINES[name].trial(self.points, job, planned.cost_ns, self.threads, built)
                if found:
                    engine, self._trials[found[0].name] = found
                    self._make_room(type(engine))
                    self.built[Choice(engine.name)] = engine
            else:
                return planned.choices

    def _job(self, k: int) -> Job:
        self._suitable = self._suitable or {
            name: kind
            for name, kind in ENGINES.items()
            if kind.supports(self.formula, self.points.shape[1])
            and kind.suits(self.points, self.formula)
        }
        kernels = {name: kind.kernel for name, kind in self._suitable.items() if kind.kernel}
        return Job(
            size=len(self.points),
            width=self.points.shape[1],
            formula=self.formula,
            k=k,
            queries=self._queries,
            engines=self._suitable,
            built=frozenset(self.built),
            uncompiled=frozenset(name for name in kernels if not is_compiled(kernels[name])),
            unloaded=frozenset(name for name in kernels if not is_loaded(kernels[name])),
            compile_after_ns=0.0 if self._eager else self.compile_after_ns,
            estimate=self._estimate,
            trials=self._trials,
        )

    def _sample(self) -> ClusterEstimate:
        if self._estimate is None:
            norm = self.formula.norm
            if norm == HAMMING:  # The mean of some rows is no centre for a count of differences.
                self._estimate = ClusterEstimate(1.0)
            else:
                self._estimate = estimate_clusters(self.points, Formula(norm, norm))
        return self._estimate

    def _build(self, choice: Choice) -> Engine:
        points, formula, threads = self.points, self.formula, self.threads
        centres = self._sample().centres if choice.clustered else None
        if centres is None:
            return ENGINES[choice.name](points, formula, threads)
        self._clusters = self._clusters or assign_clusters(points, formula.norm, centres, threads)
        return ENGINES[choice.name](points, formula, threads, self._clusters)

    def _get(self, choice: Choice, count: int, first: bool) -> Engine | None:
        """An engine, once the queries that it could have had would repay its build."""
        if engine := self.built.get(Choice(choice.name, True)) or self.built.get(choice):
            return engine
        name, kind = choice.name, ENGINES[choice.name]
        with self._lock.get():
            spent = self._brute_force_ns.get(name, 0) + count * self.brute_force.cost_ns
            self._brute_force_ns[name] = spent
            job = Job(len(self.points), self.points.shape[1], self.formula)
            repaid = spent > BUILD_RATIO * kind.build_ns(job, choice.clustered)
            if not first and kind.kernel and not is_compiled(kind.kernel):
                repaid &= spent > max(self.compile_after_ns, FALLBACK_COMPILE_NS)
            if choice not in self.built and (repaid or (first and self._eager)):
                self._make_room(kind)
                self.built[choice] = self._build(choice)
            return self.built.get(choice)

    def _make_room(self, kind: type[Engine]) -> None:
        """Drop the engines that a new one replaces or cannot be kept beside, and plans for them."""
        self._plans = {}
        self.built = {
            choice: engine
            for choice, engine in self.built.items()
            if not (kind.exclusive or engine.exclusive or choice.name == kind.name)
        }

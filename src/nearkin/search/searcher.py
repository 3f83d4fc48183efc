"""What both indexes share: checks arguments, prepares rows for the metric, and runs a search."""

import functools
from numbers import Real

import numpy as np

from nearkin._util.buffers import aligned
from nearkin._util.jit import read_only
from nearkin._util.threads import map_chunks
from nearkin.data import Array, Floats, Ints
from nearkin.errors import NearkinError
from nearkin.metrics import ALIASES, INDEX_METRICS, METRICS, Metric
from nearkin.search.answers import Answers, Neighbourhoods, every_point
from nearkin.search.batch import Prepare, batches
from nearkin.search.distance import TIE_TOLERANCE, underflow, unit_rows
from nearkin.search.engines import ENGINES
from nearkin.search.engines.base import SET_UP_NS
from nearkin.search.pool import EnginePool
from nearkin.search.radius import RadiusAnswers
from nearkin.search.rerank import Request
from nearkin.search.rows import Sparse, as_csr, as_rows, check_rows

CHUNK_VALUES = 1 << 18  # Values that are converted and checked at once: they stay in cache.
ENGINE_CALL_NS = 4e4  # The Python on the way to an engine.
FIRST_ROOM = 32  # The k that sizes a radius query's first shortlist, which holds 500 or more.
RADIUS_SLACK = 1 + 1e-9  # Covers the rounding when a radius is converted, and that of `measure`.


def prepare(metric: Metric, rows: Array, out: Floats | None = None) -> Floats:
    """Checked, C-ordered rows in the form that `measure` takes; in `out` if it is given.

    `rows` come as float64, or for a metric that only normalizes them they may come as float32.
    """
    rows = read_only(rows)
    if metric.prepare:
        rows = read_only(np.ascontiguousarray(metric.prepare(rows), np.float64))
    if metric.normalizes:
        out = np.empty((len(rows), rows.shape[1] + 1)) if out is None else out
        unit_rows(rows, out)
        return read_only(out)
    if out is not None:
        out[:] = rows
    return rows


def _checked(rows: Array, name: str, first: int = 0, dtype: type = np.float64) -> Array:
    rows = read_only(np.ascontiguousarray(rows, dtype))
    check_rows(rows, name=name, first=first)
    return rows


def prepare_shared(rows: Array, metric: Metric, threads: int | None) -> Array:
    """`rows` themselves, checked, if `measure` can take them as they are; otherwise a copy."""
    usable = rows.dtype in (np.float32, np.float64) and rows.flags.c_contiguous
    if metric.changes_rows or not (usable and rows.flags.aligned):
        return prepare_copy(rows, metric, threads)
    _check_in_chunks(rows, "X", threads)
    return read_only(rows)


def _check_in_chunks(rows: Array, name: str, threads: int | None) -> None:
    if rows.dtype.kind == "f":
        chunk = max(1, CHUNK_VALUES // rows.shape[1])
        map_chunks(
            lambda a, b: check_rows(rows[a:b], name=name, first=a), len(rows), chunk, threads
        )


def prepare_copy(rows: Array, metric: Metric, threads: int | None) -> Array:
    """A checked copy of `rows` in the form that `measure` takes: float32 if that loses nothing."""
    narrow = np.can_cast(rows.dtype, np.float32) and not metric.prepare
    dtype = np.float32 if narrow else np.float64
    if metric.changes_rows:
        width = prepare(metric, _checked(rows[:1], "X", 0, dtype)).shape[1]
        copy = aligned((len(rows), width), np.float64)
    else:
        copy = aligned(rows.shape, dtype)

    def fill(start: int, stop: int) -> None:
        if metric.changes_rows:
            prepare(metric, _checked(rows[start:stop], "X", start, dtype), copy[start:stop])
        else:
            copy[start:stop] = rows[start:stop]
            if rows.dtype.kind == "f":
                check_rows(copy[start:stop], first=start)

    map_chunks(fill, len(rows), max(1, CHUNK_VALUES // 2 // rows.shape[1]), threads)
    return read_only(copy)


class Searcher:
    """Exact search among points that are prepared for the metric of that name.

    Queries of None are the points themselves. Distances are the formula's values, before any
    `Metric.to_distance`.
    """

    def __init__(
        self,
        points: Array,
        metric: str,
        p: float,
        threads: int | None,
        engine: str,
        compile_after_ns: float,
    ) -> None:
        self._settings = metric, p, threads, engine, compile_after_ns
        self.points, self.metric, self.threads = read_only(points), find_metric(metric), threads
        self.size, self.formula = len(points), self.metric.formula_for(p)
        self.pool = EnginePool(self.points, self.formula, threads, engine, compile_after_ns)
        self._prepare: Prepare = (
            functools.partial(prepare, self.metric) if self.metric.changes_rows else read_only
        )
        self._few_points = engine == "auto" and self.pool.brute_force.cost_ns < ENGINE_CALL_NS
        self._all = every_point(1, 0, len(points))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Engines are left out of a pickle: they suit one processor, and are soon built again."""
        return Searcher, (self.points, *self._settings)

    def nearest(self, Q: Array | None, k: int) -> tuple[Floats, Ints]:
        """Each query's k nearest points. With fewer points, the last columns are left unset."""
        answers = self._search(Q, Request(min(k, self.size), 0.0), k)
        return answers.distances, answers.points

    def tied(self, Q: Array, k: int) -> Neighbourhoods:
        """Each query's k nearest points, and those that are tied with the k-th."""
        return self._search(Q, Request(k, TIE_TOLERANCE), k).neighbourhoods()

    def within(self, Q: Array | None, radius: float, by_distance: bool) -> Neighbourhoods:
        """The points within `radius` of each query, by distance or else by number.

        A point that is its own query is left out.
        """
        rows, prepare_rows = self._queries(Q)
        to_norm, width = self.formula.to_norm, self.points.shape[1]
        reach = radius + 2 * underflow(self.formula)
        in_norm = (to_norm(reach, width) if to_norm else reach) * RADIUS_SLACK
        request = Request(min(FIRST_ROOM, self.size), 0.0, radius=in_norm)
        answers = RadiusAnswers(self.points, self.formula, len(rows), radius, by_distance)
        if self._few_points and 0 < len(rows) * self.pool.brute_force.cost_ns < SET_UP_NS:
            queries = prepare_rows(np.ascontiguousarray(rows, np.float64))
            answers.add(
                queries, np.arange(len(rows)), request, every_point(len(rows), 0, self.size)
            )
        else:
            for batch in batches(rows, prepare_rows, request, answers):
                batch.answer_within(self.pool.engines_for(batch), self.pool.brute_force)
        return answers.neighbourhoods(less_self=Q is None, threads=self.threads)

    def expect_many(self) -> None:
        """Have the next query build whatever would serve an endless stream of them."""
        self.pool.expect_many()

    def _queries(self, Q: Array | None) -> tuple[Array, Prepare]:
        """The checked queries, and what prepares them."""
        if Q is None:
            return self.points, read_only
        _check_in_chunks(Q, "Q", self.threads)
        return Q, self._prepare

    def _search(self, Q: Array | None, request: Request, width: int) -> Answers:
        if Q is not None and len(Q) == 1 and self._few_points:  # The shortest way through Python.
            answers = Answers(self.points, self.formula, 1, width)
            answers.add_one(self._prepare(_checked(Q, "Q")), request, self._all)
            return answers
        rows, prepare_rows = self._queries(Q)
        answers = Answers(self.points, self.formula, len(rows), width)
        for batch in batches(rows, prepare_rows, request, answers):
            batch.answer(self.pool.engines_for(batch), self.pool.brute_force)
        return answers


def find_metric(name: str) -> Metric:
    """The metric with that name or alias, in any letter case."""
    known = ALIASES.get(name.lower(), name.lower()) if isinstance(name, str) else None
    metrics = METRICS | INDEX_METRICS
    if known not in metrics:
        raise NearkinError(f"Unknown metric {name!r}. Choose one of: {', '.join(metrics)}.")
    return metrics[known]


def check_settings(shape: tuple[int, ...], metric: Metric, p: float, threads: int | None) -> None:
    """Refuse points that cannot be searched, and settings that mean nothing."""
    size, width = shape
    if metric.formula is None and not (isinstance(p, Real) and p >= 0.1):
        raise NearkinError(f"The Minkowski power p must be a number from 0.1 up, not {p!r}.")
    if size == 0 or width == 0:
        raise NearkinError(f"X needs a row and a column at least, but its shape is {size, width}.")
    if size >= 2**31 - 1024:
        raise NearkinError(f"X has {size:,} rows, but one index holds 2,147,000,000 at most.")
    if threads is not None and (not isinstance(threads, int | np.integer) or threads == 0):
        raise NearkinError(f"n_jobs must be a number of threads, or None for all, not {threads!r}.")


def check_engine(width: int, metric: Metric, p: float, engine: str) -> None:
    """Refuse an engine that cannot search dense rows of that width by that metric."""
    if engine == "auto":
        return
    formula = metric.formula_for(p)
    usable = ["auto", *(name for name, kind in ENGINES.items() if kind.supports(formula, width))]
    if engine not in usable:
        problem = f"Unknown engine {engine!r}."
        if engine in list(ENGINES):
            problem = (
                f"The engine {engine!r} cannot search {width:,} columns "
                f"by the {metric.name} metric on this processor."
            )
        raise NearkinError(f"{problem} Choose one of: {', '.join(usable)}.")


def check_queries(Q: object, width: int, sparse: bool) -> Array | Sparse:
    """`Q` as rows of that width. Its values are checked when it is searched."""
    rows = as_csr(Q, "Q") if sparse else as_rows(Q, "Q")
    if rows.shape[1] != width:
        raise NearkinError(f"Q has {rows.shape[1]} columns, but the index was built on {width}.")
    return rows


def check_k(k: int) -> int:
    """`k` as a number of neighbours."""
    if not (type(k) is int or isinstance(k, np.integer)) or k < 1:
        raise NearkinError(f"k must be a whole number from 1 up, not {k!r}.")
    return int(k)

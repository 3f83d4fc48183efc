"""What both indexes share: checks arguments, prepares rows for the metric, and runs a search."""

import functools
from numbers import Real

import numpy as np

from nearkin._util.jit import read_only
from nearkin._util.threads import map_chunks
from nearkin.data import Array, Floats
from nearkin.errors import NearkinError
from nearkin.metrics import ALIASES, METRICS, Metric
from nearkin.search.answers import Answers, every_point
from nearkin.search.batch import Prepare, batches
from nearkin.search.distance import unit_rows
from nearkin.search.engines import ENGINES
from nearkin.search.pool import EnginePool
from nearkin.search.rerank import Request
from nearkin.search.rows import as_rows, check_rows

CHUNK_VALUES = 1 << 18  # Values that are converted and checked at once: they stay in cache.
ENGINE_CALL_NS = 4e4  # The Python on the way to an engine.


def prepare(metric: Metric, rows: Floats, out: Floats | None = None) -> Floats:
    """Checked, C-ordered float64 rows in the form that `measure` takes; in `out` if it is given."""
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


def _checked(rows: Array, name: str, first: int = 0) -> Floats:
    rows = read_only(np.ascontiguousarray(rows, np.float64))
    check_rows(rows, name=name, first=first)
    return rows


def prepare_copy(rows: Array, metric: Metric, threads: int | None) -> Array:
    """A checked copy of `rows` in the form that `measure` takes: float32 if that loses nothing."""
    if metric.changes_rows:
        copy: Array = np.empty((len(rows), prepare(metric, _checked(rows[:1], "X")).shape[1]))
    else:
        copy = np.empty(
            rows.shape, np.float32 if np.can_cast(rows.dtype, np.float32) else np.float64
        )

    def fill(start: int, stop: int) -> None:
        if metric.changes_rows:
            prepare(metric, _checked(rows[start:stop], "X", start), copy[start:stop])
        else:
            copy[start:stop] = rows[start:stop]
            if rows.dtype.kind == "f":
                check_rows(copy[start:stop], first=start)

    map_chunks(fill, len(rows), max(1, CHUNK_VALUES // 2 // rows.shape[1]), threads)
    return read_only(copy)


class Searcher:
    """Exact search among points that are prepared for the metric of that name."""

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
        self.formula = self.metric.formula_for(p)
        self.pool = EnginePool(self.points, self.formula, threads, engine, compile_after_ns)
        self._prepare: Prepare = (
            functools.partial(prepare, self.metric) if self.metric.changes_rows else read_only
        )
        self._few_points = engine == "auto" and self.pool.brute_force.cost_ns < ENGINE_CALL_NS
        self._all = every_point(1, 0, len(points))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Engines are left out of a pickle: they suit one processor, and are soon built again."""
        return Searcher, (self.points, *self._settings)

    def search(self, Q: Array, request: Request, width: int) -> Answers:
        """The answers to the rows `Q`, in the first `request.k` of `width` columns.

        They hold the formula's values, before any `Metric.to_distance`.
        """
        answers = Answers(self.points, self.formula, len(Q), width)
        if len(Q) == 1 and self._few_points:  # The shortest way through Python.
            answers.add_one(self._prepare(_checked(Q, "Q")), request, self._all)
            return answers
        if Q.dtype.kind == "f":
            chunk = max(1, CHUNK_VALUES // Q.shape[1])
            map_chunks(
                lambda a, b: check_rows(Q[a:b], name="Q", first=a), len(Q), chunk, self.threads
            )
        for batch in batches(Q, self._prepare, request, answers):
            batch.answer(self.pool.engines_for(batch), self.pool.brute_force)
        return answers


def find_metric(name: str) -> Metric:
    """The metric with that name or alias, in any letter case."""
    known = ALIASES.get(name.lower(), name.lower()) if isinstance(name, str) else None
    if known not in METRICS:
        raise NearkinError(f"Unknown metric {name!r}. Choose one of: {', '.join(METRICS)}.")
    return METRICS[known]


def check_settings(
    shape: tuple[int, ...], metric: Metric, p: float, threads: int | None, engine: str
) -> None:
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


def check_queries(Q: object, width: int, k: int) -> Array:
    """`Q` as rows of that width. Its values are checked when it is searched."""
    rows = as_rows(Q, "Q")
    if rows.shape[1] != width:
        raise NearkinError(f"Q has {rows.shape[1]} columns, but the index was built on {width}.")
    if not (type(k) is int or isinstance(k, np.integer)) or k < 1:
        raise NearkinError(f"k must be a whole number from 1 up, not {k!r}.")
    return rows

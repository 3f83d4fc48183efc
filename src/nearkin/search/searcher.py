"""Runs a batch of queries through the engines on all threads, until each has a proven answer."""

import functools

import numpy as np

from nearkin._util.jit import read_only
from nearkin._util.threads import Scratch, map_chunks, thread_count
from nearkin.data import Array, Floats, Ints
from nearkin.errors import NearkinError
from nearkin.search.answers import Answers, every_point
from nearkin.search.cells import Cells, Survey, make_cells
from nearkin.search.metrics import COSINE, EUCLIDEAN, Metric, unit_rows
from nearkin.search.planner import ENGINES, Engine, Planner
from nearkin.search.ranking import PADDING, Request, Shortlists
from nearkin.search.rows import as_rows, check_rows
from nearkin.search.tiles import TARGET, TILE_QUERIES

BATCH = 1 << 18  # Queries whose order and progress are held at once.
CHUNK_VALUES = 1 << 18  # Values that are converted and checked at once: they stay in cache.
SCRATCH_BYTES = 60_000_000  # For the queries and shortlists of all threads, with 2 more a value.
DIRECT_CHUNK = 1e6  # Nanoseconds of direct search that repay a trip through Python.
SLICE = 5e5  # Nanoseconds of one query's direct search that a thread takes at a time.
SLICE_QUERIES = 8
SORTED_QUERIES = 64  # Fewer share too little of the cache to be worth sorting.
ENGINE_CALL = 4e4  # Nanoseconds of Python on the way to an engine.


def prepare(rows: Array, metric: Metric, name: str = "") -> Floats:
    """Rows in the form that `measure` takes, copied only if need be, and checked if named."""
    rows = read_only(np.ascontiguousarray(rows, np.float64))
    if name:
        check_rows(rows, name=name)
    if metric.code != COSINE:
        return rows
    units = np.empty((len(rows), rows.shape[1] + 1))
    unit_rows(rows, units)
    return read_only(units)


def prepare_copy(rows: Array, metric: Metric, threads: int | None) -> Array:
    """A checked copy of `rows` in the form that `measure` takes: float32 if that loses nothing."""
    cosine = metric.code == COSINE
    small = not cosine and np.can_cast(rows.dtype, np.float32)
    copy: Array = np.empty((len(rows), rows.shape[1] + cosine), np.float32 if small else np.float64)

    def fill(start: int, stop: int) -> None:
        if cosine:
            part = read_only(np.ascontiguousarray(rows[start:stop], np.float64))
            check_rows(part, first=start)
            unit_rows(part, copy[start:stop])
        else:
            copy[start:stop] = rows[start:stop]
            if rows.dtype.kind == "f":
                check_rows(copy[start:stop], first=start)

    map_chunks(fill, len(rows), max(1, CHUNK_VALUES // 2 // rows.shape[1]), threads)
    return read_only(copy)


class Searcher:
    """Exact search among points that are prepared for `metric`."""

    def __init__(
        self, points: Array, metric: Metric, threads: int | None, engine: str, patience: float = 0.0
    ) -> None:
        self.points, self.metric, self.threads = read_only(points), metric, threads
        cells = functools.partial(find_cells, self.points, metric, threads)
        self.planner = Planner(self.points, metric, threads, engine, patience, cells)
        self._few_points = engine == "auto" and self.planner.costs.direct() < ENGINE_CALL
        self._all = every_point(1, 0, len(points))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Engines are left out of a pickle: they suit one processor, and are soon built again."""
        return Searcher, (
            self.points,
            self.metric,
            self.threads,
            self.planner.forced,
            self.planner.patience,
        )

    def search(self, Q: Array, request: Request, width: int) -> Answers:
        """The answers to the rows `Q`, in the first `request.k` of `width` columns."""
        answers = Answers(self.points, self.metric, len(Q), width)
        if len(Q) == 1 and self._few_points:  # The shortest way through Python.
            answers.settle_one(prepare(Q, self.metric, "Q"), request, self._all)
            return answers
        if Q.dtype.kind == "f":
            chunk = max(1, CHUNK_VALUES // Q.shape[1])
            map_chunks(
                lambda a, b: check_rows(Q[a:b], name="Q", first=a), len(Q), chunk, self.threads
            )
        for start in range(0, len(Q), BATCH):
            self._search_batch(Q, np.arange(start, min(start + BATCH, len(Q))), request, answers)
        return answers

    def _search_batch(self, Q: Array, left: Ints, request: Request, answers: Answers) -> None:
        def unanswered() -> int:
            return len(left)

        for engine, careful in self.planner.stages(request.k, unanswered):
            left = self._run(engine, Q, left, request._replace(careful=careful), answers)
        while len(left):
            left = self._run_direct(Q, left, request, answers)

    def _take(self, Q: Array, places: Ints, scratch: Scratch) -> Floats:
        if places[-1] - places[0] == len(places) - 1 and (places[1:] > places[:-1]).all():
            rows = Q[places[0] : places[-1] + 1]
        else:
            rows = Q.take(places, axis=0) if Q.flags.c_contiguous else Q[places]
        if rows.dtype != np.float64:
            rows, narrow = scratch.array("queries", rows.shape, np.float64), rows
            rows[:] = narrow
        return prepare(rows, self.metric)

    def _chunk(self, count: int, most: int, least: int) -> int:
        """A chunk size that gives the threads equal shares, and several each if it may."""
        threads = thread_count(self.threads)
        most = max(1, min(most, 4 * CHUNK_VALUES // self.points.shape[1]))
        rounds = max(-(-count // (most * threads)), min(4, count // (least * threads)))
        return min(most, max(-(-count // (rounds * threads * TILE_QUERIES)) * TILE_QUERIES, 1))

    def _run(
        self, engine: Engine, Q: Array, left: Ints, request: Request, answers: Answers
    ) -> Ints:
        scratch = Scratch()
        if engine.likes_order and len(left) >= SORTED_QUERIES:
            homes = map_chunks(
                lambda start, stop: engine.homes(self._take(Q, left[start:stop], scratch)),
                len(left),
                self._chunk(len(left), 4096, 1024),
                self.threads,
            )
            left = left[np.argsort(np.concatenate(homes), kind="stable")]

        def run(start: int, stop: int) -> Ints:
            places = left[start:stop]
            queries = self._take(Q, places, scratch)
            lists = engine.shortlist(queries, request, scratch)
            lists = lists._replace(radii=self.metric.from_norm(lists.radii, Q.shape[1]))
            return answers.settle(queries, places, request, lists)

        memory = (SCRATCH_BYTES + self.points.size * 2) // max(2, thread_count(self.threads))
        each = engine.list_bytes(request) + 24 * Q.shape[1]
        most = max(1, min(engine.chunk(), memory // each))
        chunk = self._chunk(len(left), most, max(1, most // 2))
        return np.concatenate(map_chunks(run, len(left), chunk, self.threads))

    def _run_direct(self, Q: Array, left: Ints, request: Request, answers: Answers) -> Ints:
        """Measure every point. A query is put off only if others' ties fill the scratch."""
        size = len(self.points)
        cost = self.planner.costs.direct()
        sliced = cost > 4 * SLICE and size > 64 * request.k
        scratch = Scratch()
        threads = 1 if sliced else self.threads

        def run(start: int, stop: int) -> Ints:
            places = left[start:stop]
            queries = self._take(Q, places, scratch)
            lists = self._sift(queries, request) if sliced else every_point(len(places), 0, size)
            return answers.settle(queries, places, request, lists)

        chunk = SLICE_QUERIES if sliced else max(1, int(DIRECT_CHUNK / cost))
        return np.concatenate(map_chunks(run, len(left), chunk, threads))

    def _sift(self, queries: Floats, request: Request) -> Shortlists:
        """Shortlists of the answers within each slice of the points, which threads share out."""

        def run(start: int, stop: int) -> list[Ints]:
            part = request._replace(k=min(request.k, stop - start))
            found = Answers(self.points, self.metric, len(queries), part.k)
            left = np.arange(len(queries))
            while len(left):
                lists = every_point(len(left), start, stop)
                left = found.settle(read_only(queries[left]), left, part, lists)
            starts, _, points = found.neighbourhoods()
            return np.split(points, starts[1:-1])

        size = len(self.points)
        step = max(int(size * SLICE / self.planner.costs.direct()), 16 * request.k)
        slices = map_chunks(run, size, step, self.threads)
        rows = [np.concatenate(parts) for parts in zip(*slices, strict=True)]
        counts = np.array([len(part) for part in rows])
        everything = np.concatenate([*rows, np.zeros(PADDING)]).astype(np.int32)
        return Shortlists(
            everything, np.cumsum(counts) - counts, counts, np.full(len(rows), np.inf)
        )


def find_cells(points: Array, metric: Metric, threads: int | None, centres: Floats) -> Cells:
    """Cells of the points nearest to each centre, found by a search among the centres."""
    norm = Metric(metric.norm)
    engine = "int8" if norm.code == EUCLIDEAN and TARGET.levels else "float32"
    searcher = Searcher(centres.astype(points.dtype), norm, threads, engine)
    searcher.planner.survey = Survey(1.0)  # The centres get no cells of their own.
    nearest = searcher.search(points, Request(1, 0.0), 1)
    return make_cells(
        searcher.points.astype(np.float64), norm, nearest.distances[:, 0], nearest.points[:, 0]
    )


def check_settings(size: int, width: int, threads: int | None, engine: str) -> None:
    """Refuse points that cannot be searched, and settings that mean nothing."""
    if size == 0 or width == 0:
        raise NearkinError(f"X needs a row and a column at least, but its shape is {size, width}.")
    if size >= 2**31 - 1024:
        raise NearkinError(f"X has {size:,} rows, but one index holds 2,147,000,000 at most.")
    if threads is not None and (not isinstance(threads, int | np.integer) or threads == 0):
        raise NearkinError(f"n_jobs must be a number of threads, or None for all, not {threads!r}.")
    if engine not in ENGINES:
        raise NearkinError(f"Unknown engine {engine!r}. Choose one of: {', '.join(ENGINES)}.")


def check_queries(Q: object, width: int, k: int) -> Array:
    """`Q` as rows of that width. Its values are checked when it is searched."""
    rows = as_rows(Q, "Q")
    if rows.shape[1] != width:
        raise NearkinError(f"Q has {rows.shape[1]} columns, but the index was built on {width}.")
    if not (type(k) is int or isinstance(k, np.integer)) or k < 1:
        raise NearkinError(f"k must be a whole number from 1 up, not {k!r}.")
    return rows

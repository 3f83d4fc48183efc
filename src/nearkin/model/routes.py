"""The ways in which a row is answered: on all its columns, or on those that are known."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from nearkin.data import Bools, Dataset, Floats, Ints
from nearkin.learn.conformal import Calibration
from nearkin.learn.costs import Costs, cheapest
from nearkin.learn.known_columns import KnownColumns
from nearkin.learn.missing import InformativeMissing
from nearkin.learn.vote import probabilities
from nearkin.learn.voter import IndexedPoints, NeighborVoter, VoteResult
from nearkin.metrics import METRICS
from nearkin.model.blanked import NOTHING_KNOWN, Blanked, known_columns, levels_of
from nearkin.model.calibration import Fold, calibrate, make_folds
from nearkin.model.class_options import cost_table
from nearkin.model.fit import Fitted
from nearkin.model.predictions import Predictions
from nearkin.search import Neighbourhoods, check_rows, distinct_rows
from nearkin.search.masked import MaskedIndex
from nearkin.search.rows import is_sparse

# Cells of transformed rows held at once, which bounds the memory of a batch of any length.
BLOCK_CELLS = 1 << 22

# As `Route.query`.
Query: TypeAlias = Callable[[Floats, int], Iterator[Neighbourhoods]]


class Route(ABC):
    """A distance, a vote and a calibration, which together answer one kind of row."""

    fitted: Fitted
    voter: NeighborVoter
    power = 1.0  # See `learn.vote.probabilities`.

    @abstractmethod
    def queries(self, data: Dataset) -> Floats:
        """The rows as `query` takes them."""

    @abstractmethod
    def query(self, queries: Floats, depth: int) -> Iterator[Neighbourhoods]:
        """The `depth` nearest points and their ties, a block of queries at a time."""

    @abstractmethod
    def query_among(self, points: Ints) -> Query:
        """A search of these points alone."""

    @abstractmethod
    def column_distances(self, data: Dataset, others: Floats) -> Floats:
        """See `Transformer.column_distances`."""

    @cached_property
    @abstractmethod
    def calibration(self) -> Calibration: ...

    def unknown(self, rows: Floats) -> Bools:
        """The cells that the distance leaves out."""
        return np.zeros(rows.shape, dtype=bool)

    def search(
        self, data: Dataset, depth: int | None = None, query: Query | None = None
    ) -> Iterator[Neighbourhoods]:
        """The points that could vote on each row, or else `depth` of them, block by block."""
        width = 1 if is_sparse(data.rows) else self.fitted.transformer.width
        block = max(1, BLOCK_CELLS // width)
        for start in range(0, len(data), block):
            queries = self.queries(Dataset(data.schema, data.rows[start : start + block]))
            yield from (query or self.query)(queries, depth or self.voter.depth)

    def class_distances(self, data: Dataset, place: int) -> Floats:
        """The distances to the nearest row of one class and of any other, shape (2, rows)."""
        if place not in self._class_queries:
            own = self.fitted.training.targets == place
            sides = (np.unique(self.fitted.indexed.point_of_row[side]) for side in (own, ~own))
            self._class_queries[place] = [self.query_among(side) for side in sides if len(side)]
        distances = np.zeros((2, len(data)))
        for found, query in zip(distances, self._class_queries[place], strict=False):
            blocks = (near.distances[near.starts[:-1]] for near in self.search(data, 1, query))
            found[:] = np.concatenate([np.empty(0), *blocks])
        return distances

    @cached_property
    def _class_queries(self) -> dict[int, list[Query]]:
        return {}

    @cached_property
    def _costs(self) -> Costs:
        return cost_table(self.fitted.training, self.fitted.options)

    def vote(self, blocks: Iterable[Neighbourhoods]) -> VoteResult:
        if parts := list(map(self.voter.vote, blocks)):
            return VoteResult.concatenate(parts)
        return VoteResult(np.empty((0, len(self.voter.classes.sizes) or 2)), np.empty(0))

    def predictions(self, result: VoteResult) -> Predictions:
        (shares, nearest), classes = result, self.fitted.training.classes
        if self.fitted.training.regression:
            return Predictions(shares[:, 0].copy(), classes, shares[:, :0], nearest)
        chances = probabilities(shares, self.voter.params.smoothing, self.power)
        chosen = cheapest(chances, self._costs) if self._costs else shares.argmax(axis=1)
        return Predictions(classes[chosen], classes, chances, nearest)

    def answer(
        self, blocks: Iterable[Neighbourhoods], coverage: float | None
    ) -> tuple[Predictions, VoteResult]:
        """The answers for rows whose neighbours `search` gave, and the vote behind them."""
        result = self.vote(blocks)
        answers, training = self.predictions(result), self.fitted.training
        if coverage is not None and training.regression:
            intervals = self.calibration.intervals(result.shares, coverage)
            if training.targets.min() >= 0:
                intervals = intervals.clip(min=0)
            answers = replace(answers, intervals=intervals)
        elif coverage is not None:
            sets = self.calibration.sets(*result, coverage)
            sets[np.arange(len(sets)), result.shares.argmax(axis=1)] = True
            if self._costs:
                sets[np.arange(len(sets)), cheapest(answers.probabilities, self._costs)] = True
            answers = replace(answers, sets=sets)
        return answers, result


class CompleteRows(Route):
    """The model's own distance and vote."""

    def __init__(self, fitted: Fitted) -> None:
        # Without a model's cached parts, so that no cycle keeps its memory from being freed.
        self.fitted = Fitted(*(getattr(fitted, name) for name in Fitted.__dataclass_fields__))

    @cached_property
    def voter(self) -> NeighborVoter:  # type: ignore[override]
        fitted, training = self.fitted, self.fitted.training
        classes = training.weighted_classes(fitted.options.class_weight)
        rows = training.targets, training.weights
        return NeighborVoter(
            fitted.indexed, *rows, fitted.vote_params, classes, training.regression
        )

    def queries(self, data: Dataset) -> Floats:
        transformer = self.fitted.transformer.reading(data.schema)
        return transformer.transform(data.rows, self.fitted.indexed.threads)

    def query(self, queries: Floats, depth: int) -> Iterator[Neighbourhoods]:
        return self.fitted.indexed.search(queries, depth)

    def query_among(self, points: Ints) -> Query:
        indexed = self.fitted.indexed
        return IndexedPoints.of(indexed.points[points], indexed.distance, indexed.threads).search

    def column_distances(self, data: Dataset, others: Floats) -> Floats:
        distance, transformer = self.fitted.indexed.distance, self.fitted.transformer
        metric = METRICS[distance.metric]
        return transformer.reading(data.schema).column_distances(
            data.rows, others, metric, distance.p
        )

    @cached_property
    def folds(self) -> list[Fold]:
        return make_folds(self.fitted)

    @cached_property
    def calibration(self) -> Calibration:
        return calibrate(self.fitted, self.folds, self.voter.classes)


class _KnownCells:
    """What the levels of incomplete rows share. Each part is worked out when it is first needed."""

    def __init__(self, complete: CompleteRows, column_shares: Floats) -> None:
        self.complete, self.fitted, self.column_shares = complete, complete.fitted, column_shares

    def unknown(self, rows: Floats) -> Bools:
        missing = np.isnan(rows)
        counted = (self.column_shares > 0) | missing.all(axis=1, keepdims=True)
        return self._informative.unknown(missing) & counted

    @cached_property
    def _informative(self) -> InformativeMissing:
        training = self.fitted.training
        if not (missing := np.isnan(training.rows)).any():
            return InformativeMissing(np.empty(0, np.int64))
        samples = self.fitted.samples[0]
        stacked = self.fitted.indexed.distance.learned == "stacking"
        return InformativeMissing.fit(missing[samples.rows], samples, training.regression, stacked)

    @cached_property
    def columns(self) -> KnownColumns:
        return known_columns(self.fitted)

    @cached_property
    def index(self) -> MaskedIndex:
        return self.index_of(slice(None))

    def index_of(self, points: Ints | slice) -> MaskedIndex:
        indexed = self.fitted.indexed
        rows = self.fitted.training.rows[indexed.first_rows[points]]
        return self.columns.index(rows, indexed.threads)

    @cached_property
    def blanked(self) -> Blanked:
        return Blanked(self.fitted, self.complete.folds, self.column_shares, self.unknown)


class Level(Route):
    """The distance over a row's known columns, and the vote for so much being unknown."""

    def __init__(self, known: _KnownCells, level: int) -> None:
        self.known, self.level, self.fitted = known, level, known.fitted
        options, params = self.fitted.options, self.fitted.vote_params
        if level == NOTHING_KNOWN:  # Every row is tied, so they share the vote.
            params = replace(params, k=1, vote="uniform", smoothing=0.0)
        elif not (options.k and options.vote):
            params, self.power = known.blanked.choose_vote(level)
        self.voter = known.complete.voter.with_params(params)

    def unknown(self, rows: Floats) -> Bools:
        return self.known.unknown(rows)

    def queries(self, data: Dataset) -> Floats:
        unknown = self.unknown(data.rows) | (self.level == NOTHING_KNOWN)
        queries = self.known.columns.reading(data.schema).features(data.rows, unknown)
        check_rows(np.where(np.isnan(queries), 0.0, queries))
        return queries

    def query(self, queries: Floats, depth: int) -> Iterator[Neighbourhoods]:
        return self.known.index.query_tied(queries, depth)

    def query_among(self, points: Ints) -> Query:
        return self.known.index_of(points).query_tied

    def column_distances(self, data: Dataset, others: Floats) -> Floats:
        columns = self.known.columns.reading(data.schema)
        return columns.column_distances(data.rows[0], self.unknown(data.rows)[0], others)

    @cached_property
    def calibration(self) -> Calibration:
        return self.known.blanked.calibrate(self.level, self.voter.params, self.voter.classes)


class IncompleteRows:
    """Sends each row that has missing cells on its route."""

    def __init__(self, complete: CompleteRows, column_shares: Floats) -> None:
        self.known = _KnownCells(complete, column_shares)
        self._routes: dict[int, Route] = {-1: complete}

    def split(self, rows: Floats) -> tuple[list[tuple[Route, Floats]], Ints | None]:
        """See `Model.routes`. Equal rows are answered once, as they may tie with very many."""
        if not (unknown := self.known.unknown(rows)).any():
            return [(self._routes[-1], rows)], None
        first, distinct = distinct_rows(rows)
        rows, unknown = rows[first], unknown[first]
        levels = np.where(unknown.any(axis=1), levels_of(unknown, self.known.column_shares)[0], -1)
        order = np.lexsort((distinct_rows(unknown.astype(np.float64))[1], levels))
        parts = []
        for level in np.unique(levels).tolist():
            if level not in self._routes:
                self._routes[level] = Level(self.known, level)
            parts.append((self._routes[level], rows[order[levels[order] == level]]))
        return parts, np.argsort(order)[distinct]

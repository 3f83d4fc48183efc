"""The model: the one implementation behind every front end."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nearkin.data import Array, Dataset, Floats, Ints, Schema
from nearkin.errors import NearkinError
from nearkin.learn.conformal import Calibration
from nearkin.learn.settings import Distance, Options
from nearkin.learn.voter import IndexedPoints, NeighborVoter
from nearkin.metrics import METRICS
from nearkin.model.batches import batch_rows, batches
from nearkin.model.class_options import checked
from nearkin.model.fit import Fitted, fit_model
from nearkin.model.novelty import NoveltyDetector
from nearkin.model.pictures import Glyphs
from nearkin.model.predictions import Predictions
from nearkin.model.routes import CompleteRows, IncompleteRows, Route
from nearkin.model.texts import with_helpful_texts
from nearkin.model.training import Training
from nearkin.search import TIE_TOLERANCE, NeighborIndex

# A column that varies has at least this share of the distance, even if no typical row shows it.
LEAST_SHARE = 1e-6
HUGE = 1e100  # No ordinary scaling makes a smaller value too large to search for.


@dataclass(frozen=True, eq=False)
class Model(Fitted):
    """A fitted model that answers. It never changes, so threads can share it.

    New rows must have been read with `model.schema`.
    """

    def __post_init__(self) -> None:
        rows = self.training.weights.sum() / self.vote_params.unit
        if self.vote_params.k > rows * (1 + TIE_TOLERANCE):
            raise NearkinError(
                f"k is {self.vote_params.k}, but the model would hold only {rows:g} training "
                f"{'row' if rows == 1 else 'rows'} (n_samples={len(self.training)}).\n"
                "Choose a smaller k, or give it more rows."
            )

    @classmethod
    def fit(
        cls, data: Dataset, options: Options | None = None, threads: int | None = None
    ) -> Model:
        """Learn from labelled rows, choosing whatever `options` leaves open."""
        return cls.of(Training.of(data), options or Options(), threads)

    @classmethod
    def of(cls, training: Training, options: Options, threads: int | None) -> Model:
        options = checked(training, options.with_preset(training.schema.pictures))
        training = with_helpful_texts(training, options, threads)
        return cls(**vars(fit_model(training, options, threads)))

    def on_threads(self, threads: int | None) -> Model:
        """The same model, searching on this many threads."""
        if threads == self.indexed.threads:
            return self
        indexed = IndexedPoints(
            self.indexed.points, self.indexed.point_of_row, self.distance, threads
        )
        model = replace(self, indexed=indexed)
        vars(model).update({n: v for n, v in vars(self).items() if n == "novelty"})
        if "calibration" in vars(self.complete):
            vars(model.complete).update(
                {n: vars(self.complete)[n] for n in ("folds", "calibration")}
            )
        return model

    @property
    def schema(self) -> Schema:
        return self.training.schema

    @property
    def classes(self) -> Array:
        """The sorted labels; empty in regression."""
        return self.training.classes

    @property
    def distance(self) -> Distance:
        return self.indexed.distance

    @cached_property
    def complete(self) -> CompleteRows:
        """The route of rows in which no cell is unknown."""
        return CompleteRows(self)

    @cached_property
    def incomplete(self) -> IncompleteRows:
        """The routes of the other rows."""
        varies = self.novelty.lows < self.novelty.highs
        return IncompleteRows(self.complete, np.maximum(self.column_shares, varies * LEAST_SHARE))

    @property
    def voter(self) -> NeighborVoter:
        return self.complete.voter

    @property
    def calibration(self) -> Calibration:
        return self.complete.calibration

    @cached_property
    def novelty(self) -> NoveltyDetector:
        return NoveltyDetector.of(self.training, self.indexed, self.samples[0])

    @cached_property
    def column_shares(self) -> Floats:
        """Each column's share of the distance between two typical rows."""
        rows, distance = self.training.typical_rows, self.distance
        return self.transformer.column_shares(rows, METRICS[distance.metric], distance.p)

    @cached_property
    def row_index(self) -> NeighborIndex:
        """An index of the rows themselves, for callers who want exactly k of them."""
        indexed, distance = self.indexed, self.distance
        points = indexed.points[indexed.point_of_row]
        return NeighborIndex(points, distance.metric, p=distance.p, n_jobs=indexed.threads)

    def queries(self, data: Dataset) -> tuple[Array, Glyphs | None]:
        """The rows to search for and, for pictures, the glyphs that those rows are."""
        if data.schema.pictures != self.schema.pictures:
            kinds = ("pictures", "a table") if self.schema.pictures else ("a table", "pictures")
            raise NearkinError("This model was fitted on {}, so it cannot read {}.".format(*kinds))
        if self.schema.pictures:
            glyphs = Glyphs.find(self, data)
            return glyphs.rows, glyphs
        if data.rows.shape[1] != len(self.schema.columns) and self.schema.table:
            raise NearkinError(
                f"The model has {len(self.schema.columns)} columns, and these rows have "
                f"{data.rows.shape[1]}."
            )
        return data.rows, None

    def whole_queries(self, data: Dataset) -> Array:
        """As `queries`, for work that needs exactly one for each row or picture."""
        rows, glyphs = self.queries(data)
        return glyphs.one_each() if glyphs else rows

    def routes(
        self, rows: Array, schema: Schema
    ) -> tuple[list[tuple[Route, Dataset]], Ints | None]:
        """Some of the rows for each route, and each row's place among them, unless unchanged.

        `schema` is the rows' own.
        """
        if not self.schema.table or not np.count_nonzero(np.isnan(rows)):
            return [(self.complete, Dataset(schema, rows))], None
        parts, places = self.incomplete.split(rows)
        return [(route, Dataset(schema, some)) for route, some in parts], places

    def predict(
        self, data: Dataset, coverage: float | None = None, flag: bool = True
    ) -> Predictions:
        """An answer for each row. `flag` adds the unfamiliar flag and the counts of novel cells."""
        rows, glyphs = self.queries(data)
        routes, places = self.routes(rows, data.schema)
        with self.refusing_huge(data):
            parts = [route.answer(route.search(some), coverage) for route, some in routes]
        answers = self.joined(rows, data.schema, [part for part, _ in parts], places, flag)
        return glyphs.join_answers(answers) if glyphs else answers

    def predict_field(
        self, data: Dataset, field: str, coverage: float | None = None, flag: bool = False
    ) -> Array:
        """One field of the predictions, with the others held for only a batch at a time."""
        parts = [
            getattr(self.predict(part, coverage, flag), field)
            for part in batches(data, batch_rows(len(self.classes)))
        ]
        return np.asarray(parts[0]) if len(parts) == 1 else np.concatenate(parts)

    def joined(
        self, rows: Array, schema: Schema, parts: list[Predictions], places: Ints | None, flag: bool
    ) -> Predictions:
        """The answers of the routes as one, in the order of the rows."""
        answers = (
            parts[0] if places is None else Predictions.concatenate(parts, self.classes, places)
        )
        if not flag:
            return answers
        nearest = self._nearest_if_backdated(rows, schema, answers.nearest)
        unfamiliar, novel_cells = self.novelty.check(self.schema, rows, nearest)
        return replace(answers, unfamiliar=unfamiliar, novel_cells=novel_cells)

    def _nearest_if_backdated(self, rows: Array, schema: Schema, nearest: Floats) -> Floats:
        """Rows that may be far only for being late are measured again, at the last known time."""
        if self.schema.time_feature is None:
            return nearest
        earlier = self.novelty.backdated(self.schema, rows)
        again = np.asarray((earlier < rows).any(axis=1)) & (nearest > self.novelty.reach[0])
        if again.any():
            nearest = nearest.copy()
            nearest[again] = self.predict(Dataset(schema, earlier[again]), flag=False).nearest
        return nearest

    @contextmanager
    def refusing_huge(self, data: Dataset) -> Iterator[None]:
        """Name the cell that made a point too large to search for."""
        try:
            yield
        except NearkinError:
            if not self.schema.table or not len(rows := data.rows):
                raise
            spans = self.novelty.highs - self.novelty.lows
            with np.errstate(over="ignore"):
                sizes = np.nan_to_num(np.abs(rows) / np.where(spans > 0, np.minimum(spans, 1), 1))
            row, j = np.unravel_index(sizes.argmax(), sizes.shape)
            if sizes[row, j] < HUGE:
                raise
            raise NearkinError(
                f'Row {data.row_numbers[row]}: column "{self.schema.columns[j].name}" holds '
                f"{rows[row, j]:g}, which is too far from the training rows to measure.\n"
                "Correct the cell."
            ) from None

    def warm(self) -> None:
        """Do now all that the first prediction would otherwise wait for."""
        self.indexed.index.warm(self.voter.depth)
        row = self.training.dataset().take(np.arange(1))
        self.predict(row)
        if self.schema.table:
            self.predict(
                replace(row, rows=np.where(np.arange(row.rows.shape[1]), row.rows, np.nan))
            )

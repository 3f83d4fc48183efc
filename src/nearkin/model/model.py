"""The model: the one implementation behind every front end."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nearkin.data import Array, Dataset, Floats, Schema
from nearkin.errors import NearkinError
from nearkin.learn.conformal import Calibration
from nearkin.learn.settings import Distance, Options
from nearkin.learn.vote import probabilities
from nearkin.learn.voter import IndexedPoints, NeighborVoter, VoteResult
from nearkin.metrics import METRICS
from nearkin.model.calibration import calibrate
from nearkin.model.fit import Fitted, fit_model
from nearkin.model.novelty import NoveltyDetector
from nearkin.model.pictures import Glyphs
from nearkin.model.predictions import Predictions
from nearkin.model.training import Training
from nearkin.search import TIE_TOLERANCE, NeighborIndex, Neighbourhoods

# Cells of transformed rows held at once, which bounds the memory of a batch of any length.
BLOCK_CELLS = 1 << 22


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
        options = options.with_preset(training.schema.pictures)
        check_class_weight(training, options)
        return cls(**vars(fit_model(training, options, threads)))

    def on_threads(self, threads: int | None) -> Model:
        """The same model, searching on this many threads."""
        if threads == self.indexed.threads:
            return self
        indexed = IndexedPoints(
            self.indexed.points, self.indexed.point_of_row, self.distance, threads
        )
        model = replace(self, indexed=indexed)
        vars(model).update({n: v for n, v in vars(self).items() if n in ("novelty", "calibration")})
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
    def voter(self) -> NeighborVoter:
        training = self.training
        classes = training.weighted_classes(self.options.class_weight)
        return NeighborVoter(
            self.indexed, training.targets, training.weights, self.vote_params, classes
        )

    @cached_property
    def novelty(self) -> NoveltyDetector:
        return NoveltyDetector.of(self.training, self.indexed, self.samples[0])

    @cached_property
    def calibration(self) -> Calibration:
        return calibrate(self, self.voter.classes)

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
        if data.rows.shape[1] != len(self.schema.columns):
            raise NearkinError(
                f"The model has {len(self.schema.columns)} columns, and these rows have "
                f"{data.rows.shape[1]}."
            )
        return data.rows, None

    def whole_queries(self, data: Dataset) -> Array:
        """As `queries`, for work that needs exactly one for each row or picture."""
        rows, glyphs = self.queries(data)
        return glyphs.one_each() if glyphs else rows

    def search(self, rows: Array) -> Iterator[Neighbourhoods]:
        """The points that could vote on each of the rows that `queries` gave, block by block."""
        block = max(1, BLOCK_CELLS // self.transformer.width)
        for start in range(0, len(rows), block):
            points = self.transformer.transform(rows[start : start + block], self.indexed.threads)
            try:
                yield from self.voter.search(points)
            except NearkinError:
                self._refuse_largest(rows[start : start + block], start)
                raise

    def vote(self, blocks: Iterable[Neighbourhoods]) -> VoteResult:
        nothing = VoteResult(np.empty((0, max(1, len(self.classes)))), np.empty(0))
        return VoteResult.concatenate(list(map(self.voter.vote, blocks)) or [nothing])

    def column_distances(self, rows: Floats, others: Floats) -> Floats:
        """See `Transformer.column_distances`."""
        metric = METRICS[self.distance.metric]
        return self.transformer.column_distances(rows, others, metric, self.distance.p)

    def _refuse_largest(self, rows: Array, before: int) -> None:
        """Name the cell that made a point too large to search for."""
        if not self.schema.pictures:
            typical = self.training.typical_rows[:1]
            sizes = self.column_distances(typical, rows)
            row, j = np.unravel_index(np.nan_to_num(sizes, nan=np.inf).argmax(), sizes.shape)
            raise NearkinError(
                f'Row {before + row + 1}: column "{self.schema.columns[j].name}" holds '
                f"{rows[row, j]:g}, which is too far from the training rows to measure.\n"
                "Correct the cell."
            )

    def predict(
        self, data: Dataset, coverage: float | None = None, flag: bool = True
    ) -> Predictions:
        """An answer for each row. `flag` adds the unfamiliar flag and the counts of novel cells."""
        rows, glyphs = self.queries(data)
        answers = self.answers(rows, self.vote(self.search(rows)), coverage, flag)
        return glyphs.join_answers(answers) if glyphs else answers

    def answers(
        self, rows: Floats, result: VoteResult, coverage: float | None, flag: bool
    ) -> Predictions:
        shares, nearest = result
        sets = intervals = unfamiliar = novel_cells = None
        if self.training.regression:
            values, chances = shares[:, 0], shares[:, :0]
            if coverage is not None:
                intervals = self.calibration.intervals(values, coverage)
        else:
            values = self.classes[shares.argmax(axis=1)]
            chances = probabilities(shares, self.vote_params.smoothing)
            if coverage is not None:
                sets = self.calibration.sets(shares, coverage)
        if flag:
            unfamiliar, novel_cells = self.novelty.check(self.schema, rows, nearest)
        return Predictions(
            values, self.classes, chances, nearest, unfamiliar, novel_cells, sets, intervals
        )

    def warm(self) -> None:
        """Do now all that the first prediction would otherwise wait for."""
        self.indexed.index.warm(self.voter.depth)
        self.predict(self.training.dataset().take(np.arange(1)))


def check_class_weight(training: Training, options: Options) -> None:
    """Refuse a weight for a class that is not there while a class that is there has none."""
    weights = options.class_weight
    training.weighted_classes(weights)
    if weights is None or isinstance(weights, str):
        return
    unknown = [label for label in weights if training.find_class(label) is None]
    if unknown and len(weights) - len(unknown) < len(training.classes):
        raise NearkinError(
            f"A class weight is given for {unknown[0]!r}, which is not a class.\n"
            f"The classes are: {', '.join(map(str, training.classes[:20]))}."
        )

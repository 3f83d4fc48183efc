"""Novelty detection: tells rows that are like the training rows from unfamiliar ones."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from nearkin.data import Bools, Floats, Schema
from nearkin.learn.conformal import Calibration
from nearkin.learn.samples import UniqueSamples
from nearkin.learn.voter import IndexedPoints
from nearkin.model.training import Training
from nearkin.search import TIE_TOLERANCE
from nearkin.tables.distribution import bincount

# The share of rows like the training rows that pass as familiar.
FAMILIAR_SHARE = 0.99
# Training rows left out to measure that: about ten of them lie beyond the limit.
LEFT_OUT = 1000
# A value is far outside a column's range once it is this many ranges beyond either end.
FAR_RANGES = 0.5


class NovelCells(NamedTuple):
    """How many cells of each column held an unseen category, or a value far out of range."""

    unseen: Counter[str]
    far: Counter[str]

    def plus(self, other: "NovelCells") -> "NovelCells":
        return NovelCells(self.unseen + other.unseen, self.far + other.far)

    def notes(self) -> list[str]:
        kinds = {
            "a category that the training rows do not have": self.unseen,
            "a value far outside the training range": self.far,
        }
        return [
            f'Column "{name}": {count:,} {"row has" if count == 1 else "rows have"} {kind}.'
            for kind, counts in kinds.items()
            for name, count in counts.items()
        ]


class NoveltyDetector(NamedTuple):
    """The limits of what a model has seen.

    `lows` and `highs` bound each column. `seen` holds the number of training rows of each category,
    one column after another. `reach` is a 1-array: the farthest that a familiar row lies from the
    nearest training row.
    """

    lows: Floats
    highs: Floats
    seen: Floats
    reach: Floats

    @classmethod
    def of(
        cls, training: Training, indexed: IndexedPoints, samples: UniqueSamples
    ) -> "NoveltyDetector":
        validation = samples.take(slice(LEFT_OUT))
        if (
            training.schema.pictures
            and (inked := training.rows[validation.rows].any(axis=(1, 2))).any()
        ):
            validation = validation.take(np.flatnonzero(inked))  # A blank is far from everything.
        neighbors = indexed.leave_out(samples, validation, 1)
        found = np.diff(neighbors.starts) > 0
        nearest = neighbors.distances[neighbors.starts[:-1][found]]
        limit = Calibration(nearest, validation.capped_weights()[found]).threshold(FAMILIAR_SHARE)
        reach = np.array([min(limit, nearest.max(initial=0.0)) * (1 + TIE_TOLERANCE)])
        if training.schema.pictures:
            return cls(np.empty(0), np.empty(0), np.empty(0), reach)
        seen = []
        for column, cells in zip(training.schema.columns, training.rows.T, strict=True):
            if column.kind.categorical:
                present = ~np.isnan(cells)
                seen.append(
                    bincount(cells[present], training.weights[present], len(column.categories))
                )
        return cls.within(np.fmin.reduce(training.rows), np.fmax.reduce(training.rows), seen, reach)

    @classmethod
    def within(
        cls, lows: Floats, highs: Floats, seen: list[Floats], reach: Floats
    ) -> "NoveltyDetector":
        """From each column's least and greatest value, and the counts of the categories."""
        # A constant or empty column adds no distance, so no value in it is far.
        margins = np.where(highs > lows, (highs - lows) * FAR_RANGES, np.inf)
        return cls(lows - margins, highs + margins, np.concatenate([np.empty(0), *seen]), reach)

    def check(self, schema: Schema, rows: Floats, nearest: Floats) -> tuple[Bools, NovelCells]:
        """Which rows are unfamiliar. `schema` is the model's, and `nearest` a distance a row."""
        unfamiliar = nearest > self.reach[0]
        novel_cells = NovelCells(Counter(), Counter())
        if schema.pictures:
            return unfamiliar, novel_cells
        odd = (rows < self.lows) | (rows > self.highs)
        suspect = set(np.flatnonzero(odd.any(axis=0)).tolist())
        start = 0
        for j, column in enumerate(schema.columns):
            if column.kind.categorical:
                seen = self.seen[start : start + len(column.categories)]
                start += len(seen)
                cells = rows[:, j]
                known = np.append(seen > 0, False)[np.fmin(cells, len(seen)).astype(np.int64)]
                unseen = ~known & ~np.isnan(cells)
                if count := int(np.count_nonzero(unseen)):
                    novel_cells.unseen[column.name] = count
                    # Where many categories were seen only once, a new one is no surprise.
                    if (seen == 1).sum() <= (1 - FAMILIAR_SHARE) * seen.sum():
                        unfamiliar |= unseen
            elif j in suspect:
                novel_cells.far[column.name] = int(np.count_nonzero(odd[:, j]))
                unfamiliar |= odd[:, j]
        return unfamiliar, novel_cells

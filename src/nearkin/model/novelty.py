"""Novelty detection: tells rows that are like the training rows from unfamiliar ones."""

from collections import Counter
from itertools import compress
from typing import NamedTuple

import numpy as np

from nearkin._util.text import format_list
from nearkin.data import Bools, Floats, Schema
from nearkin.learn.conformal import quantile
from nearkin.learn.samples import UniqueSamples
from nearkin.learn.voter import IndexedPoints
from nearkin.model.explanation import cell_text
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

    `lows` and `highs` are each column's least and greatest value. `seen` holds the number of
    training rows of each category, one column after another. `reach` is a 1-array: the farthest
    that a familiar row lies from the nearest training row.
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
            and (
                inked := training.rows[validation.rows]
                .reshape(len(validation.rows), -1)
                .any(axis=1)
            ).any()
        ):
            validation = validation.take(np.flatnonzero(inked))  # A blank is far from everything.
        neighbors = indexed.leave_out(samples, validation, 1, training.regression)
        found = np.diff(neighbors.starts) > 0
        nearest = neighbors.distances[neighbors.starts[:-1][found]]
        weights = validation.capped_weights()[found]
        limit = quantile(nearest, weights, FAMILIAR_SHARE, weights.sum() / max(1, len(weights)))
        reach = np.array([min(limit, nearest.max(initial=0.0)) * (1 + TIE_TOLERANCE)])
        if not training.schema.table:
            return cls(np.empty(0), np.empty(0), np.empty(0), reach)
        seen = []
        for column, cells in zip(training.schema.columns, training.rows.T, strict=True):
            if column.kind.categorical:
                present = ~np.isnan(cells)
                seen.append(
                    bincount(cells[present], training.weights[present], len(column.categories))
                )
        ends = np.array([np.fmin.reduce(training.rows), np.fmax.reduce(training.rows)])
        ends[:, list(training.schema.contents)] = np.nan  # No hash is out of range.
        return cls.within(ends[0], ends[1], seen, reach)

    @classmethod
    def within(
        cls, lows: Floats, highs: Floats, seen: list[Floats], reach: Floats
    ) -> "NoveltyDetector":
        """From each column's least and greatest value, and the counts of the categories."""
        return cls(lows, highs, np.concatenate([np.empty(0), *seen]), reach)

    def backdated(self, schema: Schema, rows: Floats) -> Floats:
        """The rows with no date or time later than the training rows', if those run over time.

        Every future row is later, so that is nothing novel.
        """
        if schema.time is None or not schema.table:
            return rows
        moving = np.array([c.kind.temporal or c.name == schema.time.name for c in schema.columns])
        return np.where(moving & (rows > self.highs), self.highs, rows)

    def _far_outside(self, schema: Schema, rows: Floats) -> Bools:
        """The cells that are far beyond their column's range, or of a sign that it never had."""
        outside = (rows < self.lows) | (rows > self.highs)
        if not outside.any():
            return outside
        lows, highs = self.lows, self.highs
        # A constant column gives no measure of what is far, and a date has no sign.
        margins = np.where(highs > lows, (highs - lows) * FAR_RANGES, np.inf)
        signed = np.array([not column.kind.temporal for column in schema.columns])
        impossible = signed & (
            ((rows < 0) & (lows >= 0)) | ((rows > 0) & (lows < 0) & (highs <= 0))
        )
        return np.asarray(impossible | (rows < lows - margins) | (rows > highs + margins))

    def notes(self, schema: Schema, row: Floats, unknown: Bools) -> list[str]:
        """Sentences on the cells of a row that are unknown, or outside what training rows hold.

        `schema` is the row's own, which has its unseen categories.
        """
        notes = []
        if unknown.all():
            notes.append("No value is known, so every training row has an equal say.")
        elif unknown.any():
            names = format_list(compress(schema.features, unknown), show=str)
            notes.append(f"Not known, so not compared: {names}.")
        outside = np.flatnonzero((row < self.lows) | (self.backdated(schema, row) > self.highs))
        for j in outside:
            column = schema.columns[j]
            cell, low, high = (cell_text(column.value(v[j])) for v in (row, self.lows, self.highs))
            rest = (
                "which no training row has"
                if column.kind.categorical
                else f"outside the training range of {low} to {high}"
            )
            notes.append(f"{column.name} is {cell}, {rest}.")
        return notes

    def check(self, schema: Schema, rows: Floats, nearest: Floats) -> tuple[Bools, NovelCells]:
        """Which rows are unfamiliar. `schema` is the model's, and `nearest` a distance a row."""
        unfamiliar = nearest > self.reach[0]
        novel_cells = NovelCells(Counter(), Counter())
        if not schema.table:
            return unfamiliar, novel_cells
        unfamiliar |= np.isnan(rows).all(axis=1)
        odd = self._far_outside(schema, self.backdated(schema, rows))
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

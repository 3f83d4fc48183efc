"""Columns in which each cell is a list of numbers, such as an embedding."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from nearkin._util.text import pluralize, quote
from nearkin.data import Array, Column, Ints
from nearkin.errors import Message, Option
from nearkin.tables.contents.base import hash_cells
from nearkin.tables.contents.vectors import Vectors
from nearkin.tables.kinds.base import ColumnKind
from nearkin.tables.raw import BadCell, RawColumn, Values, read_list
from nearkin.tables.stats import FEW_VALUES, ColumnStats, Context

if TYPE_CHECKING:
    import polars as pl

WIDEST_VECTOR, LARGEST_NUMBER = 65_536, 1e30
SHOWN_NUMBERS = 3
# A plain matrix holds embeddings from the first width if its rows are equally long, to within the
# share below, and from the second if it is dense float32 whose columns spread about equally.
UNIT_WIDTH, DENSE_WIDTH, LENGTH_TOLERANCE, SPREAD_RATIO = 32, 256, 0.01, 3.0


class Vector(ColumnKind):
    """The column's contents have its width, and are float32 unless that would lose a digit."""

    name = "vector"
    contents = Vectors
    dtypes = ("vector",)

    def recognizes(self, text: str) -> bool:
        return text.lstrip().startswith("[") and read_list(text) is not None

    def detect(self, stats: ColumnStats) -> bool:
        """A few short lists that recur, such as [0, 10] and [10, 20], are categories."""
        if not stats.words or not self._is_most(stats):
            return False
        short = all(text.count(",") < 2 for text in stats.words)
        return not (short and len(stats.words) <= FEW_VALUES)

    def fit(self, stats: ColumnStats, context: Context) -> Column:
        lengths, numbers = stats.raw.lists
        width = int(np.bincount(lengths[lengths > 0], minlength=2)[1:].argmax()) + 1
        if width > WIDEST_VECTOR:
            raise BadCell(
                int(lengths.argmax()),
                f"column {quote(stats.name)} has a vector of {width:,} numbers, and the limit is "
                f"{WIDEST_VECTOR:,}",
                "Reduce the vectors first, such as by PCA.",
            )
        with np.errstate(over="ignore"):
            single = np.array_equal(numbers, numbers.astype(np.float32), equal_nan=True)
        none = np.empty((0, width), np.float32 if single else np.float64)
        return Column(stats.name, self, contents=Vectors(np.empty(0), none))

    def parse(self, column: Column, text: str) -> float | None:
        try:
            return float(self.parse_column(column, RawColumn.of_text(column.name, text))[1][0])
        except BadCell:
            return None

    def parse_column(self, column: Column, raw: RawColumn) -> tuple[Column, Values]:
        """An empty list, or one of nothing but gaps, is not known."""
        assert column.contents is not None
        width, (lengths, numbers) = column.contents.width, raw.lists
        if len(odd := np.flatnonzero((lengths != 0) & (lengths != width))):
            row = int(odd[0])
            found = pluralize(lengths[row], "number") if lengths[row] > 0 else quote(raw.cell(row))
            raise _refusal(column, row, f"{pluralize(width, 'number')}, but this cell has {found}")
        rows, vectors = np.flatnonzero(lengths), numbers.reshape(-1, width)
        if not (sound := (np.abs(vectors) <= LARGEST_NUMBER).all(axis=1)).all():
            _refuse_unsound(column, rows[~sound], vectors[~sound])
            rows, vectors = rows[sound], vectors[sound]
        vectors = np.ascontiguousarray(vectors, column.contents.values.dtype) + 0  # No -0.0.
        cells = np.full(len(lengths), np.nan)
        cells[rows] = hash_cells(vector.data for vector in vectors)
        return replace(column, contents=Vectors.of(cells[rows], vectors)), cells

    def exact(self, column: Column, cell: float) -> list[float]:
        assert column.contents is not None
        return list(column.contents[cell].tolist())

    def value(self, column: Column, cell: float) -> str:
        assert column.contents is not None
        return brief(column.contents[cell])

    def series(self, column: Column, cells: pl.Series) -> pl.Series:
        import polars as pl

        assert column.contents is not None
        places = np.searchsorted(column.contents.cells, cells.to_numpy())
        at = pl.Series(places).scatter(cells.is_null().arg_true(), None)
        return pl.Series(column.name, column.contents.values).gather(at)


def brief(vector: Array | list[float]) -> str:
    """The first few numbers of a vector, for people to read."""
    shown = [f"{number:.3g}" for number in vector[:SHOWN_NUMBERS]]
    return f"[{', '.join(shown + ['...'] * (len(vector) > SHOWN_NUMBERS))}]"


def _refusal(column: Column, row: int, problem: str) -> BadCell:
    start = f"column {quote(column.name)} holds vectors of {problem}"
    if column.contents is not None and len(column.contents.cells):
        return BadCell(row, start)
    advice = Message("Correct the cell, or leave the column out with ", Option("ignore"), ".")
    return BadCell(row, start, advice)


def _refuse_unsound(column: Column, rows: Ints, vectors: Array) -> None:
    if len(odd := np.flatnonzero(~np.isnan(vectors).all(axis=1))):
        vector = vectors[odd[0]]
        place = int((np.abs(vector) <= LARGEST_NUMBER).argmin())
        number = "missing" if np.isnan(vector[place]) else f"{vector[place]:g}"
        problem = f"numbers up to {LARGEST_NUMBER:g}, but number {place + 1} here is {number}"
        raise _refusal(column, int(rows[odd[0]]), problem)


def holds_embeddings(matrix: Array) -> bool:
    """Whether each row of a plain matrix is plainly one embedding, and not many measurements."""
    if matrix.dtype.kind != "f" or not UNIT_WIDTH <= matrix.shape[1] <= WIDEST_VECTOR:
        return False
    lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix, dtype=np.float64))
    if not lengths.max() < LARGEST_NUMBER or 2 * np.count_nonzero(matrix) < matrix.size:
        return False
    if np.ptp(lengths) < LENGTH_TOLERANCE * lengths.max() and abs(lengths.max() - 1) < 0.5:
        return True
    if matrix.itemsize > 4 or matrix.shape[1] < DENSE_WIDTH or (matrix % 1 == 0).all():
        return False
    narrow, wide = np.quantile(matrix.std(axis=0, dtype=np.float64), [0.05, 0.95])
    return bool(wide < SPREAD_RATIO * narrow)


VECTOR = Vector()

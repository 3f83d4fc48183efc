"""What every kind of column provides. A new kind needs only `name`, `parse` and `value`."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from nearkin._util.text import quote
from nearkin.data import Column, Floats
from nearkin.io.cells import as_text, is_missing
from nearkin.tables.contents.base import Contents
from nearkin.tables.dimensions import Cycle, Dimension, scaled_dimensions
from nearkin.tables.distribution import Distribution
from nearkin.tables.raw import BadCell, DType, RawColumn, Texts, Values
from nearkin.tables.stats import ColumnStats, Context

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class ColumnKind(ABC):
    """How a column is detected, parsed, shown and encoded. Every cell is held as one float64."""

    # Identifies the kind in model files and in output.
    name: ClassVar[str]
    # Whether a cell is a position in the column's `categories`, and so has no order.
    categorical: ClassVar[bool] = False
    # Whether a cell is a moment, in days since 1970.
    temporal: ClassVar[bool] = False
    # Whether a cell is a number of seconds.
    in_seconds: ClassVar[bool] = False
    # The words for a lesser and a greater value.
    sides: ClassVar[tuple[str, str]] = ("below", "above")
    # The dtypes with which a frame or a format declares a column to be of this kind.
    dtypes: ClassVar[tuple[DType, ...]] = ()
    # For a kind whose cells are hashes, the class that holds what they stand for.
    contents: ClassVar[type[Contents] | None] = None

    # Detecting, in training rows.

    def recognizes(self, text: str) -> bool:
        """Whether the cell could be one of this kind, in any notation."""
        return self.parse(Column("", self), text) is not None

    def detect(self, stats: ColumnStats) -> bool:
        """Whether a column of text is of this kind. By default, five cells in six must be."""
        return self._is_most(stats)

    def _is_most(self, stats: ColumnStats, zeros: int = 0) -> bool:
        """`zeros` are plain numbers that count for neither side."""
        others = stats.n_numbers - zeros
        total = others + stats.words.total()
        for text, count in stats.words.items():
            others += 0 if self.recognizes(text) else count
            if others > max(1, total // 6):
                return False
        return others < total

    def set_aside(self, stats: ColumnStats) -> str:
        """What the column is, such as "an id", if it should be no feature. Otherwise ""."""
        return ""

    def fit(self, stats: ColumnStats, context: Context) -> Column:
        """The column, with whatever parsing needs to know: its notation or its categories."""
        return Column(stats.name, self)

    # Parsing.

    @abstractmethod
    def parse(self, column: Column, text: str) -> float | None:
        """The value of a cell, or None if it is not one of this kind."""

    def parse_column(self, column: Column, raw: RawColumn) -> tuple[Column, Values]:
        """The value of each cell, NaN if it is missing, and the column with what they add to it."""
        if raw.dtype in self.dtypes:
            return column, raw.values
        return column, self._parse_texts(column, raw, raw.texts)

    def _parse_texts(self, column: Column, raw: RawColumn, texts: Texts) -> Floats:
        values = [self.parse(column, text) for text in texts.distinct]
        unread = (text for text, value in zip(texts.distinct, values, strict=True) if value is None)
        if bad := {text for text in unread if not is_missing(text)}:
            row = raw.first_row(bad)
            raise BadCell(row, self.complaint(column, raw.cell(row)))
        return texts.for_each_row([math.nan if value is None else value for value in values])

    def complaint(self, column: Column, text: str) -> str:
        """Why the column cannot hold a cell."""
        return f"column {quote(column.name)} holds {self.name}s, but this cell is {quote(text)}"

    def adapt(self, column: Column, head: ColumnStats, context: Context) -> Column:
        """The column in the notation that the first rows of a new file show."""
        return column

    def check(self, column: Column, raw: RawColumn, context: Context) -> None:  # noqa: B027
        """Raise `BadCell` at a new cell that could be read in two ways."""

    def takes_floats(self, column: Column, context: Context) -> bool:
        """Whether a reader may turn plain numbers such as 1.5 into floats, to save time."""
        return False

    # Showing.

    @abstractmethod
    def value(self, column: Column, cell: float) -> float | int | str:
        """A cell that is not missing, as its owner would write it."""

    def exact(self, column: Column, cell: float) -> Any:
        """As `value`, but whole, so that it is read back as the same cell."""
        return self.value(column, cell)

    def series(self, column: Column, cells: pl.Series) -> pl.Series:
        """The float64 cells as the column of a frame, which is read back as this kind."""
        import polars as pl

        texts = [None if cell is None else as_text(self.value(column, cell)) for cell in cells]
        return pl.Series(column.name, texts, pl.String)

    def kind_note(self, column: Column) -> str:
        """The heading under which a note lists the column after training, or ""."""
        return f"Read as {self.name}s"

    def notation_note(self, column: Column) -> str:
        """The same for a notation that is not the plainest, in training rows or new ones."""
        return ""

    # Encoding.

    def cycles(self, values: Floats) -> list[Cycle]:
        """The cycles that a column of these distinct, ascending values gives beside its trend."""
        return []

    def dimensions(self, j: int, found: Distribution, scale: str, power: float) -> list[Dimension]:
        """The coordinates that column `j` gives a point. By default, its scaled value."""
        return scaled_dimensions(j, found, scale)

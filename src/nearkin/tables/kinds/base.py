"""What every kind of column provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from nearkin.data import Column
from nearkin.tables.dimensions import Dimension, scaled_dimensions
from nearkin.tables.distribution import Distribution

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class ColumnKind(ABC):
    """How a column is recognised, parsed, shown and encoded. Every cell is held as one float64."""

    # Identifies the kind in model files and in output.
    name: ClassVar[str]
    # Whether a cell is a position in the column's `categories`, and so has no order.
    categorical: ClassVar[bool] = False
    # Whether a cell is a moment, in days since 1970.
    temporal: ClassVar[bool] = False

    @abstractmethod
    def value(self, column: Column, cell: float) -> float | int | str:
        """A cell that is not missing, as its owner would write it."""

    def series(self, column: Column, cells: pl.Series) -> pl.Series:
        """The float64 cells as the column of a frame, which is read back as this kind."""
        return cells

    def dimensions(self, j: int, found: Distribution, scale: str, power: float) -> list[Dimension]:
        """The coordinates that column `j` gives a point. By default, its scaled value."""
        return scaled_dimensions(j, found, scale)

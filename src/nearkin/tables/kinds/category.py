"""Columns of categories, booleans among them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from nearkin.data import Column
from nearkin.tables.dimensions import Dimension, one_hot_dimensions
from nearkin.tables.distribution import Distribution
from nearkin.tables.kinds.base import ColumnKind

if TYPE_CHECKING:
    import polars as pl


class Category(ColumnKind):
    """A cell is a position in the column's `categories`."""

    name = "category"
    categorical = True

    def value(self, column: Column, cell: float) -> str:
        return column.categories[int(cell)]

    def series(self, column: Column, cells: pl.Series) -> pl.Series:
        import polars as pl

        return pl.Series(column.name, column.categories, pl.String).gather(cells.cast(pl.UInt32))

    def dimensions(self, j: int, found: Distribution, scale: str, power: float) -> list[Dimension]:
        return one_hot_dimensions(j, found, scale, power)


CATEGORY = Category()

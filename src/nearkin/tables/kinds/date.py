"""Columns of dates, with or without a time of day."""

from __future__ import annotations

from datetime import timedelta
from typing import TYPE_CHECKING

from nearkin.data import EPOCH, MILLISECONDS_A_DAY, Column
from nearkin.tables.kinds.base import ColumnKind

if TYPE_CHECKING:
    import polars as pl


class Date(ColumnKind):
    """A cell is the days since 1970-01-01, to the millisecond."""

    name = "date"
    temporal = True

    def value(self, column: Column, cell: float) -> str:
        moment = EPOCH + timedelta(milliseconds=round(cell * MILLISECONDS_A_DAY))
        return moment.isoformat(sep=" ").removesuffix(" 00:00:00")

    def series(self, column: Column, cells: pl.Series) -> pl.Series:
        import polars as pl

        return (cells * MILLISECONDS_A_DAY).round().cast(pl.Int64).cast(pl.Datetime("ms"))


DATE = Date()

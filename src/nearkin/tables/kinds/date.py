"""Columns of dates, with or without a time of day."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING

from nearkin._util.text import quote
from nearkin.data import Column
from nearkin.io.cells import EPOCH, MILLISECONDS_A_DAY, as_text, date_readings, read_date
from nearkin.tables.decimal_mark import only
from nearkin.tables.kinds.base import ColumnKind
from nearkin.tables.raw import BadCell
from nearkin.tables.stats import ColumnStats, Context

if TYPE_CHECKING:
    import polars as pl

_OTHER_ORDER = {"dmy": "mdy", "mdy": "dmy"}
_ORDER_NOTES = {"dmy": "Read as dates, day first", "mdy": "Read as dates, month first"}


class Date(ColumnKind):
    """A cell is the days since 1970-01-01, to the millisecond. The notation is "dmy" or "mdy"."""

    name = "date"
    temporal = True
    dtypes = ("date",)

    def recognizes(self, text: str) -> bool:
        return read_date(text, "dmy") is not None

    def fit(self, stats: ColumnStats, context: Context) -> Column:
        if len(orders := _orders_shown(stats.words)) > 1:
            raise BadCell(
                stats.raw.first_row({orders["mdy"]}),
                f"column {quote(stats.name)} has {quote(orders['mdy'])} here and "
                f"{quote(orders['dmy'])} elsewhere",
                "Write its dates in one order, best year-month-day.",
            )
        return Column(stats.name, self, notation=only(orders))

    def parse(self, column: Column, text: str) -> float | None:
        other_order = _OTHER_ORDER.get(column.notation)
        if other_order and date_readings(text).keys() == {other_order}:
            return None  # It contradicts the order in which the rest of its column is read.
        return read_date(text, column.notation)

    def complaint(self, column: Column, text: str) -> str:
        start = super().complaint(column, text)
        if not date_readings(text):
            return start
        fault = "are the other" if column.notation else "could be either"
        return f"{start}, whose day and month {fault} way round (write year-month-day)"

    def adapt(self, column: Column, head: ColumnStats, context: Context) -> Column:
        return replace(column, notation=only(_orders_shown(head.words)) or column.notation)

    def value(self, column: Column, cell: float) -> str:
        return as_text(EPOCH + timedelta(milliseconds=round(cell * MILLISECONDS_A_DAY)))

    def series(self, column: Column, cells: pl.Series) -> pl.Series:
        import polars as pl

        return (cells * MILLISECONDS_A_DAY).round().cast(pl.Int64).cast(pl.Datetime("ms"))

    def kind_note(self, column: Column) -> str:
        return "" if column.notation else "Read as dates"

    def notation_note(self, column: Column) -> str:
        return _ORDER_NOTES.get(column.notation, "")


def _orders_shown(texts: Iterable[str]) -> dict[str, str]:
    """Each order of day and month that some cell can be read in alone, and such a cell."""
    found: dict[str, str] = {}
    for text in sorted(text for text in texts if not text[:4].isdecimal()):
        if len(readings := date_readings(text)) == 1 and "" not in readings:
            found.setdefault(next(iter(readings)), text)
    return found


DATE = Date()

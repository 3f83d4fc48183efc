"""Columns of dates, with or without a time of day."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING

import numpy as np

from nearkin._util.text import quote
from nearkin.data import Column, Floats
from nearkin.io.cells import EPOCH, MILLISECONDS_A_DAY, as_text, date_readings, read_date
from nearkin.io.times import DAY, read_duration
from nearkin.tables.decimal_mark import only
from nearkin.tables.dimensions import CURVE_BINS, Cycle, Dimension, cycle_dimensions
from nearkin.tables.distribution import Distribution
from nearkin.tables.kinds.base import ColumnKind
from nearkin.tables.raw import BadCell
from nearkin.tables.stats import ColumnStats, Context

if TYPE_CHECKING:
    import polars as pl

TIME_OF_DAY, WEEKDAY, SEASON = Cycle(DAY, DAY), Cycle(1, 7), Cycle(1, 365.2425)
# The days that dates must span to show each cycle. Part of a year is enough, because next year's
# rows will fall in it again; a few weeks would only repeat the trend.
_LEAST_SPAN = {TIME_OF_DAY: 1, WEEKDAY: 13, SEASON: 120}
_SHORTEST_MONTH = 28
# The notation of a workbook's times and durations in a model of format 1 or 2, which took them for
# dates. They count from 1899-12-31, and day 60 is Excel's 29 February 1900, which never was.
WORKBOOK_TIME, WORKBOOK_DAY_0, _FALSE_LEAP_DAY = "workbook time", -25_568, 60

_OTHER_ORDER = {"dmy": "mdy", "mdy": "dmy"}
_ORDER_NOTES = {"dmy": "Read as dates, day first", "mdy": "Read as dates, month first"}


class Date(ColumnKind):
    """A cell is the days since 1970-01-01, to the millisecond. The notation is "dmy" or "mdy"."""

    name = "date"
    temporal = True
    dtypes = ("date",)
    sides = ("before", "after")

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
        if column.notation == WORKBOOK_TIME and (seconds := read_duration(text)) is not None:
            start = WORKBOOK_DAY_0 - (seconds >= _FALSE_LEAP_DAY * DAY)
            return (start * MILLISECONDS_A_DAY + round(seconds * 1000)) / MILLISECONDS_A_DAY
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

    def cycles(self, values: Floats) -> list[Cycle]:
        return _cycles_shown(values)

    def dimensions(self, j: int, found: Distribution, scale: str, power: float) -> list[Dimension]:
        """The trend and, under a scale from which weights are learned, the cycles."""
        cycles = self.cycles(found.values) if scale in CURVE_BINS else []
        return super().dimensions(j, found, scale, power) + cycle_dimensions(j, cycles, scale)


def _cycles_shown(values: Floats) -> list[Cycle]:
    """The cycles in which these distinct, ascending dates vary, over a span that can show them."""
    if len(values) < 2:
        return []
    days = np.floor(values).astype(np.int64)
    monthly = np.diff(days).min() >= _SHORTEST_MONTH
    varies = {
        TIME_OF_DAY: np.ptp(np.round((values - days) * DAY)) > 0,
        WEEKDAY: np.ptp(days % 7) > 0 and not monthly,
        SEASON: np.ptp(days.astype("M8[D]").astype("M8[M]").astype(np.int64) % 12) > 0,
    }
    return [cycle for cycle in varies if varies[cycle] and np.ptp(values) >= _LEAST_SPAN[cycle]]


def _orders_shown(texts: Iterable[str]) -> dict[str, str]:
    """Each order of day and month that some cell can be read in alone, and such a cell."""
    found: dict[str, str] = {}
    for text in sorted(text for text in texts if not text[:4].isdecimal()):
        if len(readings := date_readings(text)) == 1 and "" not in readings:
            found.setdefault(next(iter(readings)), text)
    return found


DATE = Date()

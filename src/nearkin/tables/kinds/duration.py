"""Columns of lengths of time."""

from __future__ import annotations

from typing import TYPE_CHECKING

from nearkin.data import Column
from nearkin.io.cells import split_unit
from nearkin.io.times import MINUTE, format_duration, has_two_parts, read_duration
from nearkin.tables.kinds.base import ColumnKind
from nearkin.tables.stats import ColumnStats, Context

if TYPE_CHECKING:
    import polars as pl

# The notations of a column that has cells such as 1:30. Beside 1:02:30 or 1:30.5 they are minutes
# and seconds. Alone they may be hours and minutes, and so compare only with each other.
_MINUTES_FIRST, _TWO_PARTS = "m:ss", "0:00"


class Duration(ColumnKind):
    """A cell is a number of seconds."""

    name = "duration"
    dtypes = ("duration",)
    in_seconds = True

    def recognizes(self, text: str) -> bool:
        return read_duration(text) is not None

    def detect(self, stats: ColumnStats) -> bool:
        """Cells that all have one unit, such as "100 m", are numbers. A bare 0 needs no unit."""
        if not stats.words or not self._is_most(stats, zeros=int((stats.numbers() == 0).sum())):
            return False
        units = {split_unit(text)[1] for text in stats.words if self.recognizes(text)}
        return len(units) > 1 or units == {""}

    def fit(self, stats: ColumnStats, context: Context) -> Column:
        others = [text for text in stats.words if not has_two_parts(text)]
        notation = ""
        if len(others) < len(stats.words):
            others = list(filter(self.recognizes, others))
            notation = _MINUTES_FIRST * any(":" in t for t in others) if others else _TWO_PARTS
        return Column(stats.name, self, notation=notation)

    def parse(self, column: Column, text: str) -> float | None:
        if text.strip() == "0":
            return 0.0
        fits = column.notation == _MINUTES_FIRST or has_two_parts(text) == bool(column.notation)
        return read_duration(text) if fits else None

    def complaint(self, column: Column, text: str) -> str:
        start = super().complaint(column, text)
        if not self.recognizes(text):
            return start
        if column.notation:
            return f"{start}, and the others have two parts in unknown units (write it as 1:30)"
        return f"{start}, which may start with hours or with minutes (write it as 1:30:00)"

    def value(self, column: Column, cell: float) -> str:
        if column.notation != _TWO_PARTS:
            return format_duration(cell)
        return ("-" if cell < 0 else "") + "{}:{:02}".format(*divmod(round(abs(cell)), MINUTE))

    def series(self, column: Column, cells: pl.Series) -> pl.Series:
        import polars as pl

        if column.notation == _TWO_PARTS:
            return super().series(column, cells)
        return (cells * 1000).round().cast(pl.Int64).cast(pl.Duration("ms"))


DURATION = Duration()

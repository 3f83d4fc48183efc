"""Columns of times of day."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from nearkin.data import Column
from nearkin.io.times import DAY, format_duration, read_clock, read_duration
from nearkin.tables.dimensions import Cycle, Dimension, cycle_dimensions, missing_dimensions
from nearkin.tables.distribution import Distribution
from nearkin.tables.kinds.base import ColumnKind
from nearkin.tables.stats import ColumnStats, name_words

if TYPE_CHECKING:
    import polars as pl

_DURATION_NAME = re.compile(
    r"\b(?:duration|elapsed|length|lap|pace|split|runtime|took|taken|spent|wait|waiting|delay"
    r"|worked|total|(?:run|running|race|chip|net|gun|travel|talk|response) time)s?\b"
    r"|时长|用时|耗时|历时|工时|成绩"
)


class Clock(ColumnKind):
    """A cell is the seconds since midnight."""

    name = "clock time"
    dtypes = ("clock",)
    sides = ("before", "after")
    in_seconds = True

    def detect(self, stats: ColumnStats) -> bool:
        """A cell such as 1:30:00 is a duration by its column's name, or beside one of 25:00:00."""
        if not super().detect(stats):
            return False
        spans = [text for text in stats.words if read_duration(text) is not None]
        named = _DURATION_NAME.search(name_words(stats.name)) and 2 * len(spans) > len(stats.words)
        return not named and all(map(self.recognizes, spans))

    def parse(self, column: Column, text: str) -> float | None:
        return read_clock(text)

    def value(self, column: Column, cell: float) -> str:
        text = format_duration(cell % DAY).removesuffix(":00")
        return "0" * (text[1] == ":") + text

    def series(self, column: Column, cells: pl.Series) -> pl.Series:
        import polars as pl

        return ((cells * 1000).round().cast(pl.Int64) * 1_000_000).cast(pl.Time)

    def dimensions(self, j: int, found: Distribution, scale: str, power: float) -> list[Dimension]:
        cycles = [Cycle(1, DAY)] * (len(found.values) > 1)
        return cycle_dimensions(j, cycles, scale) + missing_dimensions(j, found, scale)


CLOCK = Clock()

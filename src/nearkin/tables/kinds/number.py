"""Columns of numbers, with or without a unit."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from nearkin._util.text import quote
from nearkin.data import Column, Floats
from nearkin.io.cells import is_missing, key, read_date, read_number, split_unit
from nearkin.tables.decimal_mark import DecimalMarks, marks_shown, refuse_ambiguous
from nearkin.tables.kinds.base import ColumnKind
from nearkin.tables.raw import SAMPLE_SIZE, BadCell, RawColumn, Values
from nearkin.tables.stats import FEW_VALUES, ColumnStats, Context, has_id_name, has_measure_name

if TYPE_CHECKING:
    import polars as pl

# The notation of a column that had no values in training, and so takes any cell in new rows.
NEVER_FILLED = "?"
# Fewer rows than this say too little about how their numbers are spread.
_MANY_ROWS = 50
# Measurements that lie a median step s apart tie in about one row of 3s. With this many rows for
# each unit of s, they escape every tie less than once in 4,000 tables.
_ROWS_PER_STEP = 25
# Rising numbers with wider steps are as likely to be prices or times.
_WIDEST_STEP = 100
# The middle half of the rows spans 0.5 of the range if they are spread evenly, and 0.3 or less if
# they are bell-shaped or skewed.
_EVEN_SPREAD = 0.4
_YEARS = (1500, 2100)


class Number(ColumnKind):
    """A cell is the number itself. The notation is the decimal mark, followed by any unit."""

    name = "number"
    dtypes = ("integer", "float")

    def recognizes(self, text: str) -> bool:
        return read_number(split_unit(text)[0]) is not None

    def detect(self, stats: ColumnStats) -> bool:
        """Also records the column's `unit`, and its `odd_word` if that is what rules it out."""
        stats.unit, numbers = _written_numbers(stats)
        count, words = stats.n_numbers + numbers.total(), stats.words - numbers
        if not count or not words:
            return count > 0
        plain = stats.numbers()[~np.isnan(stats.numbers())]
        fractions = bool((plain % 1).any() or marks_shown(numbers))
        if _are_slips(words, count, len(numbers) + len(np.unique(plain)), fractions):
            return count >= sum(n for text, n in words.items() if read_date(text, "dmy"))
        stats.odd_word = min(words) if count > words.total() else ""
        return False

    def set_aside(self, stats: ColumnStats) -> str:
        if not stats.nameless and not has_id_name(stats.name):
            # A look at the first rows rules most columns out as row numbers.
            first = stats.numbers(SAMPLE_SIZE)
            if (first != np.floor(first)).any() or len(set(first.tolist())) < len(first):
                return ""
        values = stats.numbers()[~np.isnan(stats.numbers())]
        if not len(values) or (values != np.floor(values)).any():
            return ""
        return "a row number" if _counts_rows(stats, values) else "an id" if stats.is_id() else ""

    def fit(self, stats: ColumnStats, context: Context) -> Column:
        if stats.kind is None:
            return Column(stats.name, self, notation=NEVER_FILLED)
        mark = context.once(_decimal_marks).learn(stats.raw, context)
        return Column(stats.name, self, notation=(mark or ".") + stats.unit if stats.unit else mark)

    def parse(self, column: Column, text: str) -> float | None:
        value = read_number(text, column.notation)
        return math.nan if value is None and column.notation == NEVER_FILLED else value

    def parse_column(self, column: Column, raw: RawColumn) -> tuple[Column, Values]:
        if raw.dtype in (*self.dtypes, "boolean"):
            if raw.has_infinity():
                row = int(np.isinf(np.asarray(raw.values)).argmax())
                raise BadCell(row, self.complaint(column, str(raw.values[row])))
            return column, raw.values
        values, rows, others = raw.plain("," if column.notation.startswith(",") else ".")
        if len(rows):
            values = values.copy()
            values[rows] = self._parse_texts(column, raw, others.texts)
        return column, values

    def complaint(self, column: Column, text: str) -> str:
        infinite = key(text).lstrip("+-") in ("inf", "infinity", "∞")
        return super().complaint(column, text) + ", and infinity has no distance" * infinite

    def adapt(self, column: Column, head: ColumnStats, context: Context) -> Column:
        if column.notation == NEVER_FILLED:
            return column
        mark = context.once(_decimal_marks).choose(head.raw, context, learned=column.notation[:1])
        if column.notation[1:] == "%" and head.raw.dtype == "text":
            _refuse_fractions(head.raw, mark)
        return replace(column, notation=mark + column.notation[1:])

    def check(self, column: Column, raw: RawColumn, context: Context) -> None:
        if raw.dtype == "text":
            refuse_ambiguous(raw, column.notation[:1], context)

    def takes_floats(self, column: Column, context: Context) -> bool:
        return column.notation[:1] != "," if column.notation else context.separator != ";"

    def value(self, column: Column, cell: float) -> float | int:
        return int(cell) if float(cell).is_integer() and abs(cell) < 2**53 else float(cell)

    def series(self, column: Column, cells: pl.Series) -> pl.Series:
        return cells

    def kind_note(self, column: Column) -> str:
        return "Read as numbers with a unit" if column.notation[1:] else ""

    def notation_note(self, column: Column) -> str:
        return "Read with a decimal comma" if column.notation.startswith(",") else ""


def _decimal_marks(context: Context) -> DecimalMarks:
    return DecimalMarks([stats for stats in context.columns if stats.kind == NUMBER], context)


def _written_numbers(stats: ColumnStats) -> tuple[str, Counter[str]]:
    """The column's unit, and those of its words that are numbers with that unit or none."""
    by_unit: dict[str, Counter[str]] = {}
    for text, count in stats.words.items():
        digits, unit = split_unit(text)
        if read_number(digits) is not None:
            by_unit.setdefault(unit, Counter())[text] = count
    bare = by_unit.pop("", Counter())
    if by_unit:
        unit = max(sorted(by_unit), key=lambda unit: by_unit[unit].total())
        # A unit is one that most cells have. "12k" among plain numbers is a stray word,
        # and a few such as 3G, 4G and 5G are categories.
        cells = by_unit[unit]
        if cells.total() > stats.n_numbers + bare.total() and len(cells) > 5 * unit.isalpha():
            return unit, bare + cells
    return "", bare


def _are_slips(words: Counter[str], numbers: int, distinct: int, fractions: bool) -> bool:
    """Whether words among numbers are slips, and not categories such as "5more" beside 2, 3, 4."""
    count = words.total()
    if distinct > FEW_VALUES / 2:
        return len(words) <= 3 or count < 0.15 * numbers or (fractions and count < numbers)
    return count < 0.05 * numbers or (count <= numbers and (count == 1 or fractions))


def _counts_rows(stats: ColumnStats, values: Floats) -> bool:
    """Whether whole numbers were handed out one to a row, and not measured."""
    count, ordered = len(values), np.sort(values)
    steps, span = np.diff(ordered), ordered[-1] - ordered[0] + 1
    if count < len(stats.raw) or not steps.all() or has_measure_name(stats.name):
        return False
    if span == count and ordered[0] in (0, 1):
        unnamed = stats.position == 0 and stats.name == "1"
        return count > FEW_VALUES or has_id_name(stats.name) or (unnamed and count >= 10)
    if count < _MANY_ROWS:
        return False
    if stats.position == 0 and span <= 2 * count:
        return True
    step = np.median(steps)
    # Equal steps, or multiples of one, are a grid on which something was measured.
    if step > _WIDEST_STEP or span == count or np.gcd.reduce(steps.clip(0, 2**53).astype(int)) > 1:
        return False
    if _YEARS[0] <= ordered[0] and ordered[-1] <= _YEARS[1]:
        return False
    even = ordered[3 * count // 4] - ordered[count // 4] >= _EVEN_SPREAD * span
    rising = stats.position == 0 and even and np.array_equal(values, ordered)
    return bool(count >= _ROWS_PER_STEP * step or rising)


def _refuse_fractions(head: RawColumn, mark: str) -> None:
    """Stop where a percentage may come as a fraction of one, as a workbook stores it."""
    texts = [text for text in head.texts.distinct if not is_missing(text)]
    values = [read_number(text, mark) for text in texts]
    if all(v is not None and abs(v) <= 1 for v in values) and any(v and v % 1 for v in values):
        raise BadCell(
            head.first_row(texts),
            f"column {quote(head.name)} held percentages in training. "
            "Here it has no % sign and no value above 1, so 0.5 may be 50% or 0.5%",
            "Write its cells with the % sign. A workbook does so when it is saved as CSV.",
        )


NUMBER = Number()

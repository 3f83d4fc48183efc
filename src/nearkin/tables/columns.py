"""Makes the features of a training table from the survey of its columns."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from nearkin._util.text import format_list, quote
from nearkin.data import Column, Ints
from nearkin.errors import NearkinError
from nearkin.io import cells
from nearkin.io.cells import BLANKS, EITHER_WAY, MARKERS, key
from nearkin.io.table import Table
from nearkin.tables.coding import BadCell, category_column, encode, spellings
from nearkin.tables.infer import Survey
from nearkin.tables.kinds import DATE, NUMBER
from nearkin.tables.notation import either_way, only, orders_shown
from nearkin.tables.series import as_strings, encode_series, is_date

_CODE = re.compile(r"[A-Z][A-Za-z]|[A-Z]{3,5}")


@contextmanager
def located(table: Table, lines: Ints, advice: str) -> Iterator[None]:
    """Turn a bad cell into an error that gives its line."""
    try:
        yield
    except BadCell as bad:
        raise NearkinError(f"{table.place(lines[bad.row])}: {bad.problem}.\n{advice}") from None


def as_argument(name: str) -> str:
    return name if re.fullmatch(r"[\w.\-]+", name) else quote(name)


def merged_note(name: str, spelled: dict[str, list[str]]) -> list[str]:
    """A note on the spellings that were counted as one, if there are any."""
    groups = sorted(group for group in spelled.values() if len(group) > 1)
    examples = "; ".join(" = ".join(map(quote, group[:3])) for group in groups[:3])
    more = "; and more" if len(groups) > 3 else ""
    return [f"In {quote(name)}, these count as one: {examples}{more}."] if groups else []


@dataclass
class Columns:
    """Settles each column's notation and missing values in the light of the other columns."""

    table: Table
    lines: Ints
    surveys: dict[str, Survey]
    decimal: str | None
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._numbers = [s for s in self.surveys.values() if s.kind == "number"]
        self._number_markers = {word for s in self._numbers for word in s.markers}
        self._markers = Counter(word for s in self.surveys.values() for word in s.markers)
        # Without a comma in any number, only a semicolon between cells raises a doubt.
        self._doubt = self.table.separator == ";" or any(
            "," in s.marks or s.either_way or s.mark == "," for s in self._numbers
        )
        if self._doubt and not self.decimal:
            for found in self._numbers:
                _add_plain_marks(found)
        self._mark = only(mark for s in self._numbers for mark in s.marks)

    def feature(self, found: Survey, *, as_category: bool) -> tuple[Column, pl.Series]:
        if as_category or found.kind == "text":
            spelled = spellings(found.texts, self.missing_words(found, label=False))
            self.notes += merged_note(found.name, spelled)
            if found.odd_word and not as_category:
                self.notes.append(
                    f"Read {quote(found.name)} as categories, because it has "
                    f"{quote(found.odd_word)} among its numbers."
                )
            column, values = encode(category_column(found.name, spelled), found.texts)
            return column, pl.Series(values)
        if found.kind == "empty":
            gaps = pl.Series(np.full(len(self.lines), np.nan))
            return Column(found.name, NUMBER, notation=cells.NEVER_FILLED), gaps
        advice = f"Correct the cell, or pass --categorical {as_argument(found.name)}."
        return self.dates(found, advice) if found.kind == "date" else self.numbers(found, advice)

    def missing_words(self, found: Survey, *, label: bool) -> Collection[str]:
        """The cells that mean "no value" in a column of categories or classes.

        "NA" does so where the rest of the file uses it that way, unless it looks like a code.
        """
        if found.kind in ("number", "date", "empty"):
            return (
                cells.MISSING - {"none", "-", "--"} if found.kind == "empty" else BLANKS | MARKERS
            )
        if not found.markers:
            return BLANKS
        others = [t.strip() for t in found.texts.distinct if key(t) not in BLANKS | MARKERS]
        codes = all(map(_CODE.fullmatch, others)) and any(len(t) == 2 for t in others)
        codes = codes and not {key(t) for t in others} <= {"yes", "no"}
        has_blanks = found.present < len(found.series)
        missing = {
            word
            for word in found.markers
            if word in self._number_markers or (not label and self._markers[word] > 1)
            if not has_blanks and not (codes and word == "na")
        }
        missing |= found.markers & {"nan", "<na>", "#n/a", "\\n"} if not label else set()
        for words, meaning in ((missing, "a missing value"), (found.markers - missing, "")):
            if spelt := sorted({t.strip() for t in found.texts.distinct if key(t) in words}):
                kept = (
                    f"{'a class' if label else 'a category'}. If it means no value, empty its cells"
                )
                self.notes.append(
                    f"In {quote(found.name)}, {format_list(spelt)} is {meaning or kept}."
                )
        return BLANKS | missing

    def numbers(self, found: Survey, advice: str) -> tuple[Column, pl.Series]:
        mark = self._decimal_mark(found)
        column = Column(
            found.name, NUMBER, notation=(mark or ".") + found.unit if found.unit else mark
        )
        plain = found.plain if (mark or ".") == found.mark else None
        with located(self.table, self.lines, advice):
            return encode_series(column, found.series, plain)

    def _decimal_mark(self, found: Survey) -> str:
        if found.plain is None or not (self._doubt or self.decimal):
            return ""
        if len(found.marks) > 1:
            text = as_strings(found.series)
            rare = "," if text.str.contains(",").sum() <= text.str.contains(r"\.").sum() else "."
            cell, other = found.marks[rare], found.marks["," if rare == "." else "."]
            raise NearkinError(
                f"{self._place(found, cell)}: column {quote(found.name)} has {quote(cell)} here "
                f"and {quote(other)} elsewhere.\nWrite its numbers with one decimal mark."
            )
        mark = self.decimal or only(found.marks) or self._mark
        if mark or not found.either_way:
            return mark
        separator, cell = self.table.separator, found.either_way
        if separator == "," or ("." in cell and separator != ";"):
            if "," in cell:
                self.notes.append(
                    f"In {quote(found.name)}, commas separate thousands, as in {quote(cell)}. "
                    "If they are decimal marks, pass --decimal ,"
                )
            return "."
        raise either_way(self._place(found, cell), found.name, cell)

    def dates(self, found: Survey, advice: str) -> tuple[Column, pl.Series]:
        order = ""
        if not is_date(found.series):
            texts = [t for t in found.texts.distinct if t.strip()[4:5] != "-"]
            orders = orders_shown(sorted(texts))
            if len(orders) > 1:
                raise NearkinError(
                    f"{self._place(found, orders['mdy'])}: column {quote(found.name)} has "
                    f"{quote(orders['mdy'])} here and {quote(orders['dmy'])} elsewhere.\n"
                    "Write its dates in one order, best year-month-day."
                )
            order = only(orders)
        with located(self.table, self.lines, advice):
            return encode_series(Column(found.name, DATE, notation=order), found.series)

    def _place(self, found: Survey, cell: str) -> str:
        return self.table.place(self.lines[(as_strings(found.series) == cell).arg_true()[0]])


def _add_plain_marks(found: Survey) -> None:
    """Add what the plainly written numbers, which the survey passed over, say about the mark."""
    if found.plain is None:
        return
    text = as_strings(found.series)
    marked = text.filter(pl.Series(found.plain.values == found.plain.values))
    marked = marked.filter(marked.str.contains(found.mark, literal=True))
    doubtful = marked.str.contains(EITHER_WAY)
    if not doubtful.all():
        found.marks.setdefault(found.mark, marked.filter(~doubtful)[0])
    if doubtful.any():
        found.either_way = found.either_way or marked.filter(doubtful)[0]

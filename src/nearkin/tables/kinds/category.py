"""Columns of categories, booleans among them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from typing import TYPE_CHECKING

from nearkin._util.text import format_list, quote
from nearkin.data import Column, fold
from nearkin.io.cells import BLANKS, MARKERS, key
from nearkin.tables.coding import (
    code_categories,
    find_categories,
    spelling_key,
    spelling_notes,
    spellings,
)
from nearkin.tables.dimensions import Dimension, one_hot_dimensions
from nearkin.tables.distribution import Distribution
from nearkin.tables.kinds.base import ColumnKind
from nearkin.tables.kinds.number import NUMBER
from nearkin.tables.raw import RawColumn, Values
from nearkin.tables.stats import FEW_VALUES, ColumnStats, Context

if TYPE_CHECKING:
    import polars as pl

FREE_TEXT = "free text"
_CODE = re.compile(r"[A-Z][A-Za-z]|[A-Z]{3,5}")


class Category(ColumnKind):
    """A cell is a position in the column's `categories`. An unseen one is added at their end."""

    name = "category"
    categorical = True
    dtypes = ("category", "boolean")

    def detect(self, stats: ColumnStats) -> bool:
        return True

    def set_aside(self, stats: ColumnStats) -> str:
        if (is_id := stats.is_id()) is not None:
            return "an id" if is_id else ""
        distinct = stats.n_distinct
        if distinct == len(stats.raw) >= 6:
            return FREE_TEXT if stats.raw.matches(r"\S \S").any() else "an id"
        return FREE_TEXT if distinct > FEW_VALUES and 2 * distinct > stats.n_present else ""

    def fit(self, stats: ColumnStats, context: Context) -> Column:
        texts, missing = stats.raw.texts, missing_words(stats, context, label=False)
        spelled = spellings(texts, missing, spelling_key(texts.distinct))
        context.notes += spelling_notes(stats.name, spelled)
        if stats.odd_word:
            context.notes.append(
                f"Read {quote(stats.name)} as categories, because it has "
                f"{quote(stats.odd_word)} among its numbers."
            )
        return Column(
            stats.name, self, tuple(sorted(sorted(s[0] for s in spelled.values()), key=fold))
        )

    def parse(self, column: Column, text: str) -> float | None:
        return find_categories(column.categories, [text], any_case=True)[0]

    def parse_column(self, column: Column, raw: RawColumn) -> tuple[Column, Values]:
        column, codes = code_categories(column, raw.texts.distinct)
        return column, raw.texts.for_each_row(codes)

    def value(self, column: Column, cell: float) -> str:
        return column.categories[int(cell)]

    def series(self, column: Column, cells: pl.Series) -> pl.Series:
        import polars as pl

        categories = pl.Series(column.name, column.categories, pl.Categorical)
        return categories.gather(cells.cast(pl.UInt32))

    def kind_note(self, column: Column) -> str:
        return "Read as categories"

    def dimensions(self, j: int, found: Distribution, scale: str, power: float) -> list[Dimension]:
        return one_hot_dimensions(j, found, scale, power)


def missing_words(stats: ColumnStats, context: Context, *, label: bool) -> Collection[str]:
    """The cells that mean "no value" in a column of categories or classes.

    "NA" does so where the rest of the table uses it that way, unless it looks like a code.
    """
    if stats.kind != CATEGORY:
        return BLANKS | MARKERS
    if not stats.markers:
        return BLANKS
    texts = stats.raw.texts.distinct
    others = [t.strip() for t in texts if key(t) not in BLANKS | MARKERS]
    codes = all(map(_CODE.fullmatch, others)) and any(len(t) == 2 for t in others)
    codes = codes and not {key(t) for t in others} <= {"yes", "no"}
    has_blanks = stats.n_present < len(stats.raw)
    among_numbers, n_columns = context.once(_markers_in_table)
    missing = {
        word
        for word in stats.markers
        if word in among_numbers or (not label and n_columns[word] > 1)
        if not has_blanks and not (codes and word == "na")
    }
    missing |= stats.markers & {"nan", "<na>", "#n/a", "\\n"} if not label else set()
    kept = f"{'a class' if label else 'a category'}. If it means no value, empty its cells"
    for words, meaning in ((missing, "a missing value"), (stats.markers - missing, kept)):
        if spelt := sorted({t.strip() for t in texts if key(t) in words}):
            context.notes.append(f"In {quote(stats.name)}, {format_list(spelt)} is {meaning}.")
    return BLANKS | missing


def _markers_in_table(context: Context) -> tuple[set[str], Counter[str]]:
    """The words such as "na" in columns of numbers, and how many columns have each such word."""
    among_numbers = {word for c in context.columns if c.kind == NUMBER for word in c.markers}
    return among_numbers, Counter(word for c in context.columns for word in c.markers)


CATEGORY = Category()

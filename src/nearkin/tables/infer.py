"""Infers the features of training rows and parses rows, whatever their source."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from nearkin._util.text import format_list, quote
from nearkin.data import Column, Floats, Schema
from nearkin.errors import Message, NearkinError, Option
from nearkin.io.cells import BLANKS, MARKERS
from nearkin.tables.coding import respelled
from nearkin.tables.kinds import CATEGORY, KINDS, NUMBER, TEXT, VECTOR, ColumnKind
from nearkin.tables.kinds.category import FREE_TEXT
from nearkin.tables.raw import RawColumn, Values
from nearkin.tables.stats import FEW_VALUES, ColumnStats, Context, has_id_name


def infer_column(
    raw: RawColumn, position: int, mark: str = ".", *, numeric: bool = False
) -> ColumnStats:
    """The statistics of a column, with its kind. With `numeric`, that is a number."""
    stats = ColumnStats(raw, position, mark)
    if not raw.is_null():
        stats.kind = _kind(stats)
        if numeric and raw.dtype not in ("date", "clock", "duration"):
            stats.kind = NUMBER
    return stats


def _kind(stats: ColumnStats) -> ColumnKind | None:
    if stats.raw.dtype != "text":
        return next(kind for kind in KINDS.values() if stats.raw.dtype in kind.dtypes)
    others = stats.raw.plain(stats.mark).others
    if (sample := others.sample_of_many()) and stats.n_numbers < len(others):
        # A sample spares looking at each cell of a long column of names or ids.
        kinds = [kind for kind in KINDS.values() if kind != TEXT]
        known = sum(any(kind.recognizes(text) for kind in kinds) for text in sample)
        if 4 * known < len(sample):
            return CATEGORY
    stats.count_words()
    if not stats.n_numbers and not stats.words and stats.missing <= BLANKS | MARKERS:
        return None
    return next(kind for kind in KINDS.values() if kind.detect(stats))


def set_aside(
    columns: Sequence[ColumnStats], wanted: Collection[str], where: str, context: Context
) -> dict[str, str]:
    """The columns that are no features, each with what it is. None of them is `wanted`."""
    asked = [stats for stats in columns if stats.name not in wanted]
    aside = {s.name: what for s in asked if s.kind and (what := s.kind.set_aside(s))}
    for name in find_texts(asked, alone=len(aside) == len(columns)):
        aside.pop(name, None)
    if len(columns) == 1 and columns[0].kind == NUMBER and not has_id_name(columns[0].name):
        return {}  # With nothing else to learn from, 1, 2, 3 is the measurement.
    notes = []
    for stats in asked:
        name = stats.name
        if name in aside:
            start = f"Set aside {quote(name)} as {aside[name]}. To use it, "
            how = _declare(name, context, stats.kind == NUMBER)
            if aside[name] == FREE_TEXT:
                how = Message("pass ", Option("text", name), ", or ", how)
            notes.append(Message(start, how, "."))
        elif (
            context.from_file
            and has_id_name(name)
            and stats.kind != VECTOR
            and stats.n_distinct > FEW_VALUES
        ):
            start = f"{quote(name)} is a feature, but has the name of an id. If it is one, pass "
            notes.append(Message(start, Option("group", name), " or ", Option("ignore", name), "."))
    if len(aside) == len(columns):
        lines = (Message("\n", note) for note in notes)
        raise NearkinError(f"{where} has no column to learn from.", *lines)
    context.notes += notes
    return aside


def find_texts(columns: Iterable[ColumnStats], alone: bool = False) -> list[str]:
    """Give the columns of sentences their kind, and name them. For `alone`, see `Text.detect`."""
    texts = [stats for stats in columns if stats.kind == CATEGORY and TEXT.detect(stats, alone)]
    for stats in texts:
        stats.kind, stats.optional = TEXT, True
    return [stats.name for stats in texts]


def _declare(name: str, context: Context, numeric: bool = False) -> str:
    """How this caller says that a column holds categories, or numbers."""
    if context.from_file:
        return Message("pass ", Option("numeric" if numeric else "categorical", name))
    return f"give the column a {'float' if numeric else 'categorical'} dtype in a data frame"


def fit_column(
    stats: ColumnStats, context: Context, *, categorical: bool = False
) -> tuple[Column, Values]:
    """A training column as a feature, and its values."""
    kind = stats.kind or NUMBER
    if categorical:
        kind, stats.odd_word = CATEGORY, ""
    with context.located("Correct the cell, or ", _declare(stats.name, context), "."):
        return kind.parse_column(kind.fit(stats, context), stats.raw)


def ordered_column(stats: ColumnStats, context: Context) -> tuple[Column, Floats]:
    """A column that is no feature, with its values. It adds no notes, and reads no categories."""
    if stats.kind in (None, CATEGORY, TEXT, VECTOR):
        return Column(stats.name, CATEGORY), np.full(len(stats.raw), np.nan)
    column, values = fit_column(stats, replace(context, columns=[stats], notes=[], _results={}))
    return column, np.asarray(values, np.float64)


def parse_columns(
    columns: Sequence[Column], raws: Iterable[RawColumn], context: Context
) -> tuple[list[Column], list[Values]]:
    """The values of new rows, and the columns with their contents and any unseen categories."""
    extended, values = [], []
    with context.located("Correct the cell, or leave it empty if the value is not known."):
        for column, raw in zip(columns, raws, strict=True):
            column.kind.check(column, raw, context)
            parsed, cells = column.kind.parse_column(column, raw)
            if len(parsed.categories) > len(column.categories) and not context.learning:
                parsed, cells = column.kind.parse_column(column, respelled(raw, column.categories))
            extended.append(parsed)
            values.append(cells)
    return extended, values


def all_numbers(schema: Schema) -> bool:
    """Whether rows that come as plain numbers need no parsing."""
    return all([column.kind.name == NUMBER.name for column in schema.columns])  # noqa: C419 (quicker)


def with_parsed(schema: Schema, parsed: Iterable[Column]) -> Schema:
    """The schema, with the categories and contents that its columns have after parsing new rows."""
    columns = tuple(
        old
        if new.categories is old.categories and new.contents is None
        else replace(old, categories=new.categories, contents=new.contents)
        for old, new in zip(schema.columns, parsed, strict=False)
    )
    return schema if columns == schema.columns else replace(schema, columns=columns)


def kind_notes(features: Sequence[Column], stats: Iterable[ColumnStats]) -> list[str]:
    """How the training columns were read."""
    notes = _grouped(features, lambda column: column.kind.kind_note(column))
    if empty := [s.name for s in stats if s.kind is None]:
        notes.append(f"These columns have no values, and so no effect: {format_list(empty)}.")
    return notes + notation_notes(features)


def notation_notes(columns: Sequence[Column]) -> list[str]:
    return _grouped(columns, lambda column: column.kind.notation_note(column))


def _grouped(columns: Sequence[Column], heading: Callable[[Column], str]) -> list[str]:
    groups: dict[str, list[str]] = {}
    for column in columns:
        groups.setdefault(heading(column), []).append(column.name)
    return [f"{what}: {format_list(names)}." for what, names in sorted(groups.items()) if what]

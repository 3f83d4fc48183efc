"""Finds how a table writes its numbers and dates: 1,234.5 or 1.234,5, and day or month first."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import polars as pl

from nearkin._util.text import format_list, quote
from nearkin.data import Column
from nearkin.errors import NearkinError
from nearkin.io import cells
from nearkin.io.table import Table


def either_way(place: str, name: str, cell: str) -> NearkinError:
    return NearkinError(
        f"{place}: in column {quote(name)}, the mark in {quote(cell)} may start "
        "decimals or separate thousands.\n"
        'Give the decimal mark of this file: --decimal "." or --decimal ",".'
    )


def notation_notes(columns: Sequence[Column]) -> list[str]:
    """Which columns were read in a notation that is not the plainest."""
    groups = {
        "Read as dates, day first": [c.name for c in columns if c.notation == "dmy"],
        "Read as dates, month first": [c.name for c in columns if c.notation == "mdy"],
        "Read with a decimal comma": [c.name for c in columns if c.notation[:1] == ","],
    }
    return [f"{what}: {format_list(names)}." for what, names in groups.items() if names]


def marks_shown(texts: Iterable[str]) -> dict[str, str]:
    """Each decimal mark that some cell can be read with alone, and such a cell."""
    found: dict[str, str] = {}
    for text in texts:
        if "," in text or "." in text:
            digits = cells.split_unit(text)[0]
            point, comma = (cells.number(digits, mark) is not None for mark in ".,")
            if point != comma:
                found.setdefault("." if point else ",", text)
    return found


def orders_shown(texts: Iterable[str]) -> dict[str, str]:
    """Each order of day and month that some cell can be read in alone, and such a cell."""
    found: dict[str, str] = {}
    for text in texts:
        if len(readings := cells.date_readings(text)) == 1 and "" not in readings:
            found.setdefault(next(iter(readings)), text)
    return found


def only(shown: Iterable[str]) -> str:
    """The one notation that was shown, or "" if none or both were."""
    notations = set(shown)
    return notations.pop() if len(notations) == 1 else ""


def head_texts(table: Table, name: str) -> list[str]:
    series = table.head[name]
    return series.drop_nulls().to_list() if series.dtype == pl.String else []


def plainly_numeric(table: Table, names: Iterable[str]) -> list[str]:
    """The columns whose first cells are all plain numbers, which can be parsed as they are read."""
    return [
        name
        for name in names
        if (series := table.head[name]).dtype == pl.String
        and series.cast(pl.Float64, strict=False).null_count() == series.null_count() < len(series)
    ]


def has_commas(table: Table, names: Iterable[str]) -> bool:
    """Whether the first cells of these columns have a comma between digits."""
    texts = (table.head[name] for name in names if table.head[name].dtype == pl.String)
    return any(series.str.contains(r"[0-9],[0-9]").any() for series in texts)

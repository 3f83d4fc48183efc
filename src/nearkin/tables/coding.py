"""Turns a column's cells into the float64 values of a Dataset, working once per distinct text.

Files, data frames and records all come through here, so that they agree about every cell.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nearkin._util.text import quote
from nearkin.data import Column, Floats, Ints, fold
from nearkin.io import cells
from nearkin.io.cells import BLANKS, MARKERS, key
from nearkin.tables.kinds import CATEGORY, NUMBER

_OTHER_ORDER = {"dmy": "mdy", "mdy": "dmy"}


class BadCell(Exception):
    """A cell that its column cannot hold. The caller knows where the row came from."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(row, problem)
        self.row, self.problem = row, problem


class Texts(NamedTuple):
    """A column as its distinct texts and, for each row, the position of its text."""

    distinct: list[str]
    codes: Ints

    @classmethod
    def of(cls, texts: Iterable[str]) -> Texts:
        seen: dict[str, int] = {}
        codes = [seen.setdefault(text, len(seen)) for text in texts]
        return cls(list(seen), np.array(codes, dtype=np.int64))

    @classmethod
    def of_numbers(cls, values: Floats) -> Texts:
        distinct, codes = np.unique(values, return_inverse=True)
        return cls([cells.as_text(value) for value in distinct.tolist()], codes)

    def counts(self) -> list[int]:
        counts: list[int] = np.bincount(self.codes, minlength=len(self.distinct)).tolist()
        return counts

    def first(self, positions: Sequence[int]) -> tuple[int, str]:
        """The first row that holds one of the texts at `positions`, and its text."""
        row = int(np.isin(self.codes, positions).argmax())
        return row, self.distinct[self.codes[row]]


def spellings(texts: Texts, missing: Collection[str] = BLANKS) -> dict[str, list[str]]:
    """The spellings of each category, the commonest first. Row order makes no difference."""
    found: dict[str, Counter[str]] = {}
    for text, count in zip(texts.distinct, texts.counts(), strict=True):
        if count and (form := key(text)) not in missing:
            found.setdefault(form, Counter())[cells.tidy(text)] += count
    return {
        form: [text for *_, text in sorted((-n, len(t), t) for t, n in counts.items())]
        for form, counts in found.items()
    }


def category_column(name: str, spelled: dict[str, list[str]]) -> Column:
    return Column(name, CATEGORY, tuple(sorted((s[0] for s in spelled.values()), key=fold)))


def _amount(form: str) -> float | None:
    """What a spreadsheet or a data frame would turn a category into, such as 7 for "007"."""
    if form in ("true", "false"):
        return float(form == "true")
    value = cells.number(form, ".")
    return value if value is not None and abs(value) < 2**53 else None


@lru_cache(maxsize=1024)
def _lookup(categories: tuple[str, ...]) -> dict[str | float, int]:
    lookup: dict[str | float, int] = {key(text): at for at, text in enumerate(categories)}
    amounts = [_amount(key(text)) for text in categories]
    times = Counter(amounts)
    lookup.update({a: at for at, a in enumerate(amounts) if a is not None and times[a] == 1})
    return lookup


def find_categories(categories: tuple[str, ...], texts: Iterable[str]) -> list[int | None]:
    """The position of each text among `categories`, by its spelling or else by its value."""
    lookup = _lookup(categories)
    found = []
    for form in map(key, texts):
        at = lookup.get(form)
        if at is None and (amount := _amount(form)) is not None:
            at = lookup.get(amount)
        found.append(at)
    return found


def code_categories(column: Column, texts: Sequence[str]) -> tuple[Column, list[float]]:
    """The code of each text, and the column with any unseen categories added at its end."""
    unseen: dict[str, tuple[int, str]] = {}
    codes: list[float] = []
    for text, at in zip(texts, find_categories(column.categories, texts), strict=True):
        if at is not None:
            codes.append(at)
        elif (form := key(text)) in BLANKS or form in MARKERS:
            codes.append(math.nan)
        else:
            entry = (len(column.categories) + len(unseen), cells.tidy(text))
            codes.append(unseen.setdefault(form, entry)[0])
    if unseen:
        added = tuple(text for _, text in unseen.values())
        column = replace(column, categories=column.categories + added)
    return column, codes


def read_value(column: Column, text: str) -> float | None:
    """A cell of a number or date column: NaN if it is missing, None if it is neither."""
    read = cells.read_date if column.kind.temporal else cells.read_number
    value = read(text, column.notation)
    other_order = _OTHER_ORDER.get(column.notation)
    if other_order and cells.date_readings(text).keys() == {other_order}:
        return None  # It contradicts the order in which the rest of its column is read.
    if value is None and (column.notation == cells.NEVER_FILLED or cells.is_missing(text)):
        return math.nan
    return value


def complaint(column: Column, text: str) -> str:
    """Why a number or date column cannot hold `text`."""
    start = f"column {quote(column.name)} holds {column.kind.name}s, but this cell is {quote(text)}"
    if column.kind.temporal and cells.date_readings(text):
        fault = "are the other" if column.notation else "could be either"
        return f"{start}, whose day and month {fault} way round (write year-month-day)"
    if key(text).lstrip("+-") in ("inf", "infinity", "∞"):
        return f"{start}, and infinity has no distance"
    return start


def encode(column: Column, texts: Texts) -> tuple[Column, Floats]:
    """The values of a column given as text, and the column with any unseen categories."""
    if column.kind.categorical:
        column, codes = code_categories(column, texts.distinct)
        return column, np.array(codes, dtype=np.float64)[texts.codes]
    values = [read_value(column, text) for text in texts.distinct]
    if bad := [at for at, value in enumerate(values) if value is None]:
        row, text = texts.first(bad)
        raise BadCell(row, complaint(column, text))
    return column, np.array(values, dtype=np.float64)[texts.codes]


def encode_numbers(column: Column, values: Floats) -> tuple[Column, Floats]:
    """As `encode`, for a column that came as numbers."""
    if column.kind != NUMBER:
        return encode(column, Texts.of_numbers(values))
    if (infinite := np.isinf(values)).any():
        row = int(infinite.argmax())
        raise BadCell(row, complaint(column, str(values[row])))
    return column, values

"""Tells which spellings are one category or label, and gives each category its code."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

from nearkin._util.text import quote
from nearkin.data import Column
from nearkin.io import cells
from nearkin.io.cells import BLANKS, MARKERS, key
from nearkin.tables.raw import Texts


def spellings(texts: Texts, missing: Collection[str] = BLANKS) -> dict[str, list[str]]:
    """The spellings of each category, the commonest first. Row order makes no difference."""
    found: dict[str, Counter[str]] = {}
    for text, count in texts.counts():
        if count and (form := key(text)) not in missing:
            found.setdefault(form, Counter())[cells.tidy(text)] += count
    return {
        form: [text for *_, text in sorted((-n, len(t), t) for t, n in counts.items())]
        for form, counts in found.items()
    }


def merged_note(name: str, spelled: dict[str, list[str]]) -> list[str]:
    """A note on the spellings that were counted as one, if there are any."""
    groups = sorted(group for group in spelled.values() if len(group) > 1)
    examples = "; ".join(" = ".join(map(quote, group[:3])) for group in groups[:3])
    more = "; and more" if len(groups) > 3 else ""
    return [f"In {quote(name)}, these count as one: {examples}{more}."] if groups else []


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

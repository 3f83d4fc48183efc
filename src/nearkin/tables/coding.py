"""Tells which spellings are one category or label, and gives each category its code.

Whether two spellings are one never depends on how often each occurs. So rows that are added to a
model fall into the categories and classes that they would have had in its training file.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain

from nearkin._util.text import quote
from nearkin.data import Column
from nearkin.io import cells
from nearkin.io.cells import BLANKS, MARKERS, cased_key, key
from nearkin.tables.raw import RawColumn, Texts

# In a code, case carries meaning: one or two letters (a, Mb, mW), or pairs of them (AaBb).
_CODE = re.compile(r"[a-z]{1,2}|(?:([a-z])[/|]?\1[ /]?)+")
_SHORT_WORDS = frozenset({"no", "ok", "ja", "si", "na"})
# A column with just these letters holds answers, and no codes.
_INITIALS = ({"y", "n"}, {"t", "f"}, {"m", "f"}, {"m", "w"}, {"j", "n"})


def _code_key(text: str) -> str:
    cased = cased_key(text)
    form = cased.lower()
    return cased if _CODE.fullmatch(form) and form not in _SHORT_WORDS else form


def spelling_key(*groups: Iterable[str]) -> Callable[[str], str]:
    """For a column with these texts, what gives the form that a category's spellings share."""
    letters: set[str] = set()
    for form in map(key, chain(*groups)):
        if form not in BLANKS and form not in MARKERS:
            letters.add(form)
            if len(form) > 1 or len(letters) > 2:
                return _code_key
    return key if letters in _INITIALS else _code_key


def spellings(
    texts: Texts, missing: Collection[str], form_of: Callable[[str], str]
) -> dict[str, list[str]]:
    """The spellings of each category, the commonest first. Row order makes no difference."""
    found: dict[str, Counter[str]] = {}
    for text, count in texts.counts():
        if count and (form := form_of(text)).lower() not in missing:
            found.setdefault(form, Counter())[cells.tidy(text)] += count
    return {
        form: [text for *_, text in sorted((-n, len(t), t) for t, n in counts.items())]
        for form, counts in found.items()
    }


def spelling_notes(name: str, spelled: dict[str, list[str]]) -> list[str]:
    """Notes on the spellings that count as one, and on the codes that differ only in case."""
    alike: dict[str, list[str]] = {}
    for form, group in spelled.items():
        alike.setdefault(form.lower(), []).append(group[0])
    notes = []
    for found, what, sign in (
        (spelled.values(), "count as one", " = "),
        (map(sorted, alike.values()), "differ only in case, and stay apart as codes", ", "),
    ):
        if groups := sorted(group for group in found if len(group) > 1):
            examples = "; ".join(sign.join(map(quote, group[:3])) for group in groups[:3])
            more = "; and more" if len(groups) > 3 else ""
            notes.append(f"In {quote(name)}, these {what}: {examples}{more}.")
    return notes


def _amount(form: str) -> float | None:
    """What a spreadsheet or a data frame would turn a category into, such as 7 for "007"."""
    if form in ("true", "false"):
        return float(form == "true")
    value = cells.number(form, ".")
    return value if value is not None and abs(value) < 2**53 else None


@lru_cache(maxsize=1024)
def _lookup(
    categories: tuple[str, ...], form_of: Callable[[str], str]
) -> dict[str | float | None, int]:
    """The position of each form and each amount that only one category has."""
    forms: list[str | float | None] = [*map(form_of, categories)]
    forms += [_amount(key(text)) for text in categories]
    times = Counter(forms)
    return {
        f: at % len(categories) for at, f in enumerate(forms) if f is not None and times[f] == 1
    }


@lru_cache(maxsize=1024)
def _positions(categories: tuple[str, ...]) -> dict[str, int]:
    return {text: at for at, text in enumerate(categories)}


def find_categories(
    categories: tuple[str, ...], texts: Collection[str], *, any_case: bool = False
) -> list[int | None]:
    """The position of each text among `categories`, by its spelling or else by its value.

    With `any_case`, a code that is not among them finds the one that differs only in case.
    """
    exact, lookup = _positions(categories), _lookup(categories, _code_key)
    any_case = any_case or spelling_key(categories, texts) is key
    found = []
    for text in texts:
        at = exact[text] if text in exact else lookup.get(_code_key(text))
        if at is None:
            at = lookup.get(_amount(key(text)))
        if at is None and any_case:
            at = _lookup(categories, key).get(key(text))
        found.append(at)
    return found


def respelled(raw: RawColumn, categories: tuple[str, ...]) -> RawColumn:
    """The column with "s" as "S", where only that is a category. For rows that are not learned."""
    distinct, codes = raw.texts
    found = zip(distinct, find_categories(categories, distinct, any_case=True), strict=True)
    texts = Texts([text if at is None else categories[at] for text, at in found], codes)
    return RawColumn(raw.name, raw.dtype, lambda: texts)


def code_categories(column: Column, texts: Sequence[str]) -> tuple[Column, list[float]]:
    """The code of each text, and the column with any unseen categories added at its end."""
    if all(map((exact := _positions(column.categories)).__contains__, texts)):
        return column, [exact[text] for text in texts]
    unseen: dict[str, tuple[int, str]] = {}
    codes: list[float] = []
    form_of = spelling_key(column.categories, texts)
    for text, at in zip(texts, find_categories(column.categories, texts), strict=True):
        if at is not None:
            codes.append(at)
        elif (form := key(text)) in BLANKS or form in MARKERS:
            codes.append(math.nan)
        else:
            entry = (len(column.categories) + len(unseen), cells.tidy(text))
            codes.append(unseen.setdefault(form_of(text), entry)[0])
    if unseen:
        added = tuple(text for _, text in unseen.values())
        column = replace(column, categories=column.categories + added)
    return column, codes

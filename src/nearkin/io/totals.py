"""Leaves out the rows that a spreadsheet's owner added below the table to sum it up or
comment on it."""

from __future__ import annotations

import re
from collections.abc import Callable

from nearkin._util.text import quote
from nearkin.io.cells import as_text, is_missing, key
from nearkin.io.table import HEAD_ROWS, Chunk, Table
from nearkin.io.values import is_value

_TOTAL = re.compile(r"(?:(?:grand )?totals?|sum|summe|gesamt|average|mean|合计|总计|итого):?")
_NOTE = re.compile(r"[*†#※]|(?:notes?|sources?|quelle|\w{0,2}(?:注|说明|来源)) ?:")
# So many words are a sentence, and no name or category.
_SENTENCE_WORDS = 6


def without_totals(
    chunk: Chunk,
    table: Table,
    notes: list[str],
    is_category: Callable[[str], bool] | None = None,
    before: int = 0,
) -> Chunk:
    """The last chunk of a table, without closing rows such as "Total" and footnotes.

    A word that `is_category` heads no such row. `before` rows came in earlier chunks.
    """
    while len(chunk) and before + len(chunk) > 2 and (word := _heading(chunk)):
        if is_category and is_category(word):
            break
        notes.append(f"Left out {table.unit} {chunk.lines[-1]}, which is headed {quote(word)}.")
        chunk = chunk.slice(0, len(chunk) - 1)
    return chunk


def _heading(chunk: Chunk) -> str | None:
    """The word that heads the last row, if it is that row's only word and no other row has it."""
    last = chunk.frame.row(-1)
    at = next((at for at, cell in enumerate(last) if cell is not None), 0)
    word = last[at]
    if (
        isinstance(word, str)
        and not any(map(as_text, last[at + 1 :]))
        and _is_footnote(word, chunk, at)
    ):
        return word
    if not isinstance(word, str) or not _TOTAL.fullmatch(key(word)):
        return None
    others = (cell for cell in last[at + 1 :] if isinstance(cell, str))
    if not all(is_value(cell) or is_missing(cell) for cell in others):
        return None
    return word if (chunk.frame.to_series(at) == word).sum() == 1 else None


def _is_footnote(text: str, chunk: Chunk, at: int) -> bool:
    """Whether a row's only cell starts as a note does, is a sentence, or is prose below numbers."""
    if at > 0 or chunk.frame.width < 2 or is_value(text) or is_missing(text):
        return False
    words = len(text.split()) if text.isascii() else max(len(text.split()), len(text) // 4)
    above = list(map(as_text, chunk.frame[:-1].head(HEAD_ROWS).to_series()))
    if 2 * sum(map(is_value, above)) > len(above):
        return words > 1
    plain = sum(len(cell) < len(text) / 2 for cell in above) > len(above) / 2
    return plain and (words >= _SENTENCE_WORDS or bool(_NOTE.match(key(text))))

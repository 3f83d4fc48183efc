"""Leaves out the rows that a spreadsheet's owner added below the table to sum it up."""

from __future__ import annotations

import re
from collections.abc import Callable

from nearkin._util.text import quote
from nearkin.io.cells import is_missing, is_value, key
from nearkin.io.table import Chunk, Table

_TOTAL = re.compile(r"(?:(?:grand )?totals?|sum|summe|gesamt|average|mean|合计|总计|итого):?")


def without_totals(
    chunk: Chunk,
    table: Table,
    notes: list[str],
    is_category: Callable[[str], bool] | None = None,
    before: int = 0,
) -> Chunk:
    """The last chunk of a table, without closing rows such as "Total" and "Average".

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
    if not isinstance(word, str) or not _TOTAL.fullmatch(key(word)):
        return None
    others = (cell for cell in last[at + 1 :] if isinstance(cell, str))
    if not all(is_value(cell) or is_missing(cell) for cell in others):
        return None
    return word if (chunk.frame.to_series(at) == word).sum() == 1 else None

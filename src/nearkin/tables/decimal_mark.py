"""Decides between 1,234.5 and 1.234,5, for training rows and new rows from every source.

Most cells can be read with one mark only. The decision matters for those such as 1,234.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from nearkin._util.text import quote
from nearkin.errors import Message, Option
from nearkin.io import cells
from nearkin.tables.raw import BadCell, RawColumn
from nearkin.tables.stats import ColumnStats, Context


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


def only(shown: Iterable[str]) -> str:
    """The one notation that was shown, or "" if none or both were."""
    notations = set(shown)
    return notations.pop() if len(notations) == 1 else ""


class DecimalMarks:
    """The evidence in a table's columns of numbers, and the mark that it gives each of them."""

    def __init__(self, columns: Sequence[ColumnStats], context: Context) -> None:
        # For each column: the marks that its cells prove, and a cell that reads either way.
        self.shown = {c.name: marks_shown(sorted(c.words)) for c in columns}
        self.ambiguous = {
            c.name: min(filter(cells.reads_either_way, c.words), default="") for c in columns
        }
        # Without a comma in any number, only a semicolon between cells raises a doubt.
        in_doubt = context.separator == ";" or any(
            "," in self.shown[c.name] or self.ambiguous[c.name] or c.mark == "," for c in columns
        )
        if not in_doubt:
            self.shown = {}
        elif not context.decimal:
            for stats in columns:
                self._add_plain_numbers(stats)
        self.shared = only(mark for marks in self.shown.values() for mark in marks)

    def _add_plain_numbers(self, stats: ColumnStats) -> None:
        raw = stats.raw
        if raw.dtype != "text":
            return
        marked = raw.matches(f"[{stats.mark}]") & ~np.isnan(stats.numbers())
        if not marked.any():
            return
        either = marked & raw.matches(cells.EITHER_WAY)
        if (certain := marked & ~either).any():
            self.shown[raw.name].setdefault(stats.mark, raw.cell(int(certain.argmax())))
        if either.any():
            self.ambiguous[raw.name] = self.ambiguous[raw.name] or raw.cell(int(either.argmax()))

    def choose(self, raw: RawColumn, context: Context, learned: str | None = None) -> str:
        """The column's mark, or "" if nothing settles it. New rows pass the one `learned`.

        What the caller states comes first, then the column's own cells, the other columns, the
        mark of training, and last the habit of comma-separated files.
        """
        separator, own = context.separator, self.shown.get(raw.name, {})
        if mark := context.decimal or only(own) or self.shared:
            return mark
        ambiguous = self.ambiguous.get(raw.name, "")
        if learned is None and not ambiguous:
            return ""
        if separator in (",", "") and "," not in ambiguous and "," not in own:
            return "."
        return learned or ("." if separator == "," else "")

    def learn(self, raw: RawColumn, context: Context) -> str:
        """As `choose`, for a whole training column, which must leave no cell in doubt."""
        if raw.dtype != "text":
            return ""
        if len(own := self.shown.get(raw.name, {})) > 1:
            rare, usual = ",." if raw.matches(",").sum() <= raw.matches("[.]").sum() else ".,"
            raise BadCell(
                raw.first_row({own[rare]}),
                f"column {quote(raw.name)} has {quote(own[rare])} here and "
                f"{quote(own[usual])} elsewhere",
                "Write its numbers with one decimal mark.",
            )
        mark, cell = self.choose(raw, context), self.ambiguous.get(raw.name, "")
        if context.decimal or own or self.shared or not cell:
            return mark
        if context.from_file and not mark and ("," in cell or context.separator == ";"):
            raise _either_way(raw, raw.first_row({cell}), context)
        if "," in cell:
            note = f"In {quote(raw.name)}, commas separate thousands, as in {quote(cell)}."
            if context.from_file:
                note = Message(note, " If they are decimal marks, pass ", Option("decimal", ","))
            context.notes.append(note)
        return "."


def refuse_ambiguous(raw: RawColumn, mark: str, context: Context) -> None:
    """Stop at a new cell such as 1,234 that `mark` does not settle."""
    if context.typed and mark == ",":
        # Whoever types 3.500 need not write numbers as the training file did.
        for row in raw.plain(mark).other_rows.tolist():
            if "." in raw.cell(row) and cells.reads_either_way(raw.cell(row)):
                raise _either_way(raw, row, context)
    elif context.from_file and not mark:
        ambiguous = raw.matches(cells.EITHER_WAY)
        if context.separator != ";":
            ambiguous = ambiguous & raw.matches(",")
        if ambiguous.any():
            raise _either_way(raw, int(ambiguous.argmax()), context)


def _either_way(raw: RawColumn, row: int, context: Context) -> BadCell:
    cell = raw.cell(row)
    advice = f"Write {quote(cell.replace('.', ','))} or {quote(cell.replace('.', ''))}."
    if context.from_file:
        point, comma = (Option("decimal", mark) for mark in ".,")
        advice = Message("Give the decimal mark of this file: ", point, " or ", comma, ".")
    return BadCell(
        row,
        f"in column {quote(raw.name)}, the mark in {quote(cell)} may start decimals or "
        "separate thousands",
        advice,
    )

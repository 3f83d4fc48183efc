"""Finds where a table starts, and whether its first row names the columns."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

from nearkin._util.text import pluralize, quote
from nearkin.errors import Message, NearkinError, Option
from nearkin.io.cells import is_missing, is_value, key, split_unit
from nearkin.io.options import ReadOptions, match_names, positions
from nearkin.io.table import check_size, unique_names

Row = Sequence[str]

_MAX_TITLE_ROWS = 50
# Rows from which a column is judged to hold numbers or words.
_PROFILE_ROWS = 12


@dataclass(frozen=True)
class Expected:
    """What the caller knows about a table before it is opened."""

    # Words that make the row that has them a header, in the form of `key`.
    header_words: Collection[str] = ()
    # For new rows: the columns that they need, and whether those are names and not positions.
    columns: Sequence[str] = ()
    named: bool = False
    # A further column that they may have.
    optional: str | None = None
    # The words that their cells may be, in the form of `key`, and a test for a row of such cells.
    cell_words: Collection[str] = ()
    is_row: Callable[[Row], bool] = lambda _: False


@dataclass(frozen=True)
class Header:
    """What stands at the top of a table."""

    names: list[str]
    named: bool
    # How many of the rows given come before the first row of data.
    start: int
    # How many cells a row must have. Any further ones stand under no name.
    required: int
    notes: list[str]


def find_header(
    rows: list[Row], lines: Sequence[int], where: str, options: ReadOptions, expected: Expected
) -> Header:
    """Judge the first rows of a table, none of which is blank."""
    widths = Counter(len(row) for row in rows if not row[0].startswith("#")) or Counter([1])
    width = max(widths, key=lambda width: (widths[width], width))
    check_size(where, 1, width)
    full = [row for row in rows if len(row) >= width]
    valued = _valued_columns(full[len(full) // 2 :][-_PROFILE_ROWS:], width)
    titles = next((at for at, row in enumerate(rows) if not _is_title(row, width, expected)), 0)
    top = _row_of_names(rows, expected)
    if top is None:
        top = _likeliest_header(rows, titles, width, valued)
    first, body = rows[top], rows[top + 1 :]
    named = options.header
    if named is None:
        named = _names_columns(first, body, width, options, expected)
    if named is None:
        word = first[max(range(len(first)), key=lambda at: (_is_word(first[at]), at in valued))]
        raise NearkinError(
            f"{where}, line {lines[top]}: this has both numbers and the word {quote(word)} above "
            "columns of numbers, so it may be a header or a row.\n"
            "Pass ",
            Option("header", True),
            ", or correct the cell.",
        )
    notes: list[str] = []
    if above := top if named else titles:
        text = " ".join(cell for cell in rows[0] if cell)
        notes.append(f"Skipped {pluralize(above, 'line')} above the table, starting {quote(text)}.")
    if not named:
        if options.header is None and not options.names:
            advice = Message("If the first row is one, pass ", Option("header", True), ".")
            notes.append(Message("Found no header. ", advice))
        if widths[len(rows[titles])] == widths[width]:
            width = len(rows[titles])
        return Header(positions(width), False, titles, width, notes)
    if options.header is None and not expected.columns and not valued:
        advice = Message("If it is data, pass ", Option("header", False), ".")
        notes.append(Message("Took the first row as the header. ", advice))
    written = _written_names(first, body, width)
    required = max((at + 1 for at, name in enumerate(written) if name.strip()), default=1)
    ruled = bool(valued and body) and not "".join(body[0]).strip("-=+ ")
    if ruled:
        notes.append("Skipped the row of dashes below the header.")
    return Header(unique_names(written, notes), True, top + 1 + ruled, required, notes)


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _is_word(cell: str) -> bool:
    return not is_missing(cell) and not is_value(cell)


def _has_unit(cell: str) -> bool:
    return bool(split_unit(cell)[1]) and is_value(cell)


def _even_steps(cells: list[str]) -> bool:
    if len(cells) < 3 or not all(re.fullmatch("[0-9]{1,9}", cell) for cell in cells):
        return False
    steps = {int(after) - int(before) for before, after in pairwise(cells)}
    return len(steps) == 1 and min(steps) > 0


def _valued_columns(rows: list[Row], width: int) -> set[int]:
    """The columns that hold mostly numbers or dates."""
    valued = set()
    for at in range(width):
        present = [row[at] for row in rows if at < len(row) and not is_missing(row[at])]
        if present and 2 * sum(map(is_value, present)) > len(present):
            valued.add(at)
    return valued


def _is_title(row: Row, width: int, expected: Expected) -> bool:
    if row[0].startswith(("#", "```")) and len(row) != width:
        return True
    lone = width > 1 and _filled(row) == 1 and _is_word(row[0])
    # Among new rows, one that has every separator is a row with a single known value.
    return lone and (len(row) < width or not expected.columns)


def _row_of_names(rows: list[Row], expected: Expected) -> int | None:
    """The first row that has the name of each expected column."""
    if expected.named and any(map(_is_word, expected.columns)):
        for at, row in enumerate(rows[:_PROFILE_ROWS]):
            if len(match_names(expected.columns, row)) == len(expected.columns):
                return at
    return None


def _likeliest_header(rows: list[Row], titles: int, width: int, valued: set[int]) -> int:
    """Of the rows above the first row of data, the one with the most distinct names."""
    best, most = None, 0
    for at in range(titles, min(len(rows), titles + _MAX_TITLE_ROWS)):
        row = rows[at]
        filled = _filled(row)
        if 2 * filled <= width or len(row) < width - 1 or _is_title(row, width, Expected()):
            continue
        under = [cell for j, cell in enumerate(row) if j in valued]
        words = sum(map(_is_word, under))
        if not words or words < sum(map(is_value, under)):
            if not valued and filled < width - 1 and at + 1 < len(rows):
                continue
            above = rows[titles:at]
            metadata = all(len(r) < width - 1 and _is_word(r[0]) for r in above)
            return best if best is not None else at if metadata else titles
        distinct = len({cell for cell in row[:width] if _is_word(cell)})
        if distinct > most:
            best, most = at, distinct
    return titles if best is None else best


def _names_columns(
    first: Row, body: list[Row], width: int, options: ReadOptions, expected: Expected
) -> bool | None:
    """Whether `first` is a header, or None if it could be either."""
    cells = [cell.strip() for cell in first]
    if expected.named and (verdict := _names_expected(cells, expected)) is not None:
        return verdict
    valued = _valued_columns(body[:_PROFILE_ROWS], len(cells))
    # "100m" is a name unless the cells below it have a unit too.
    names = {
        at
        for at in valued
        if _has_unit(cells[at])
        and not any(_has_unit(row[at]) for row in body[:_PROFILE_ROWS] if at < len(row))
    }
    words = sum(at in names or _is_word(cells[at]) for at in valued)
    numbers = sum(at not in names and is_value(cells[at]) for at in valued)
    if words and not numbers:
        return True
    below = {
        at: {key(row[at]) for row in body if at < len(row)}
        for at, cell in enumerate(cells)
        if at not in valued and not is_missing(cell)
    }
    recurring = {at for at in below if key(cells[at]) in below[at]}
    if any(
        key(cell) in expected.header_words and _is_word(cell) and at not in recurring
        for at, cell in enumerate(cells)
    ) or _counts_columns(cells, body, words):
        return True
    if words:
        return False if recurring else True if words > numbers else None
    if numbers or any(map(is_value, cells)):
        # Years or wavelengths in even steps, beside a word that its repetitive column never has.
        repetitive = any(4 * len(values) <= len(body) for values in below.values())
        return repetitive and not recurring and _even_steps([cells[at] for at in sorted(valued)])
    present = [key(cells[at]) for at in below]
    if 2 * len(recurring) >= max(1, len(present)) or len(set(present)) <= len(present) / 2:
        return False
    is_row = expected.columns and (expected.is_row(cells) or all(map(is_missing, cells)))
    return not options.names and not is_row


def _names_expected(cells: list[str], expected: Expected) -> bool | None:
    """Whether the cells are the expected column names, where those names can tell."""
    found = match_names([*expected.columns, *filter(None, [expected.optional])], cells)
    if all(name in found for name in expected.columns):
        return True
    return any(_is_word(name) and key(name) not in expected.cell_words for name in found) or None


def _counts_columns(cells: list[str], body: list[Row], words: int) -> bool:
    """Whether the row is 0, 1, 2 and so on, as pandas heads columns that have no names."""
    run = [cell for cell in cells if cell.isdecimal()]
    counting = ([str(at) for at in range(len(run))], positions(len(run)))
    if len(run) < 2 or len(run) < len(cells) - 2 or run not in counting:
        return False
    if words or len(body) < 5:
        return bool(words)
    columns = ([row[at] for row in body if at < len(row)] for at, c in enumerate(cells) if c in run)
    unlike = [not any(re.fullmatch(r"\s*-?\d+\s*", cell) for cell in cs) for cs in columns]
    if len(run) < len(cells):
        # The other cell is a name only if it is not one of its column's values.
        at = next(at for at, cell in enumerate(cells) if cell not in run)
        return any(unlike) and all(row[at].strip() != cells[at] for row in body if at < len(row))
    return any(unlike) or len(run) >= 8


def _written_names(first: Row, body: list[Row], width: int) -> list[str]:
    """The header's cells, fitted to rows that have more or fewer separators at their ends."""
    names = list(first)
    while len(names) > width and not names[-1].strip():
        names.pop()
    if len(names) >= width:
        return names
    wide = [row for row in body if len(row) == width]
    if not any(_filled(row[len(names) :]) for row in wide):
        return names + [""] * (width - len(names))
    starts = [row[0].strip() for row in wide]
    distinct_words = len(set(starts)) == len(starts) and all(map(_is_word, starts))
    if (
        len(names) == width - 1
        and len(body) > 2
        and (starts == positions(len(body)) or distinct_words)
    ):
        return ["", *names]  # R writes no name above its row names.
    return names

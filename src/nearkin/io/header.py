"""Finds where a table starts, and whether its first row names the columns."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from nearkin._util.text import pluralize, quote
from nearkin.errors import Message, NearkinError, Option
from nearkin.io import orange
from nearkin.io.cells import is_missing, key, split_unit
from nearkin.io.declared import Declared
from nearkin.io.options import ReadOptions, match_names, positions
from nearkin.io.table import check_size, unique_names
from nearkin.io.values import is_value

Row = Sequence[str]

_MAX_TITLE_ROWS = 50
# Rows from which a column is judged to hold numbers or words.
_PROFILE_ROWS = 12
_UNIT = re.compile(
    r"[(\[].+[)\]]|.*[%‰°$€£¥].*|(?:[kcdmµμn]?[mgls]|[km]?(?:pa|hz|w|wh|v|a|j|cal|mol)|h|hrs?|min"
    r"|(?:sec|second|minute|hour|day|week|month|year|yr|mile|lb|unit)s?|ft|in|oz|mph|bpm|ppm|mmhg"
    r"|usd|eur|gbp|cny|rmb|[千毫厘公万]?[米克斤升元里]|岁|年|天|小时|分钟|秒)[23]?(?:/\w+)*"
)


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
    # Whether all that they need is one text, so that a line may be one cell, whatever it holds.
    one_text: bool = False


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
    # How many of the rows before `start` stand below the names, such as a row of units.
    skipped: int = 0
    declared: Declared = field(default_factory=Declared)


def find_header(
    rows: list[Row], lines: Sequence[int], where: str, options: ReadOptions, expected: Expected
) -> Header:
    """Judge the first rows of a table, none of which is blank."""
    widths = Counter(len(row) for row in rows if not row[0].startswith("#")) or Counter([1])
    width = max(widths, key=lambda width: (widths[width], width))
    check_size(where, 1, width)
    if options.header is not False and (header := _orange_header(rows, lines, width)):
        return header
    full = [row for row in rows if len(row) >= width]
    valued = _valued_columns(full[len(full) // 2 :][-_PROFILE_ROWS:], width)
    titles = next((at for at, row in enumerate(rows) if not _is_title(row, width, expected)), 0)
    top = row_of_names(rows, expected)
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
    height = 1
    if named and (merged := _merged_names(rows, top, width, valued)):
        top, first = merged
        height, body = 2, rows[top + 2 :]
        notes.append("Joined the two rows of the header.")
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
    start = top + height
    skipped = _below_header(body, valued)
    if skipped:
        notes.append(f"Skipped the row of {skipped} below the header.")
    elif not options.categorical and _is_second_header(body, valued, expected):
        raise NearkinError(
            f"{where}, line {lines[start]}: this row has only words above columns of numbers, as a "
            "row of units or a second row of names has.\n"
            "Delete it, so that one row names the columns. If it is data, correct its cells."
        )
    names = unique_names(written, notes)
    return Header(names, True, start + bool(skipped), required, notes, int(bool(skipped)))


def _orange_header(rows: list[Row], lines: Sequence[int], width: int) -> Header | None:
    if len(rows[0]) != width:
        return None
    if prefixed := orange.prefixes(rows[0]):
        (written, types, flags), start = prefixed, 1
    elif len(rows) > 2:
        # A row of roles that has none is blank, and so is not among the rows.
        start = 3 if lines[2] == lines[1] + 1 else 2
        written, types, flags = list(rows[0]), list(rows[1]), list(rows[2]) * (start == 3)
        if not orange.are_type_rows(types, flags, rows[start:]):
            return None
    else:
        return None
    notes = ["Took the types and roles of the columns from the header, as Orange writes them."]
    names = unique_names(written, notes)
    return Header(names, True, start, width, notes, 0, orange.declarations(names, types, flags))


def _merged_names(
    rows: list[Row], top: int, width: int, valued: set[int]
) -> tuple[int, Row] | None:
    """The first row and the names of a header whose upper cells each span several lower ones."""
    for at in range(max(0, top - 1), min(top + 1, len(rows) - 2)):
        upper, lower = ([cell.strip() for cell in row[:width]] for row in rows[at : at + 2])
        if not len(upper) == len(lower) == width or _filled(upper) < 2 or any(map(is_value, lower)):
            continue
        spanned = [j for j in range(1, width) if not upper[j]]
        if at < top and (all(lower) or any(map(is_value, upper))):
            continue  # The upper row is a title, or the details of an export.
        if valued.intersection(spanned) and all(_is_word(lower[j]) for j in spanned):
            groups: list[str] = []
            for cell in upper:
                groups.append(cell or (groups[-1] if groups else ""))
            return at, [" ".join(pair).strip() for pair in zip(groups, lower, strict=True)]
    return None


def _below_header(body: list[Row], valued: set[int]) -> str:
    """What the first row holds if it is no data: "dashes" or "units". Otherwise ""."""
    if not valued or not body:
        return ""
    if not "".join(body[0]).strip("-=+ "):
        return "dashes"
    filled = {at: key(cell) for at, cell in enumerate(body[0]) if not is_missing(cell)}
    units = all(_UNIT.fullmatch(cell) and not is_value(cell) for cell in filled.values())
    return "units" if units and valued.intersection(filled) else ""


def _is_second_header(body: list[Row], valued: set[int], expected: Expected) -> bool:
    """Whether the first row has several words and no number where the others have only numbers."""
    words = [at for at in valued if body and at < len(body[0]) and _is_word(body[0][at])]
    if len(words) < min(2, len(valued)) or not words or any(map(is_value, body[0])):
        return False
    if any(key(body[0][at]) in expected.cell_words for at in words):
        return False
    below = (row[at] for row in body[1:] for at in words if at < len(row))
    return (len(words) > 1 or _filled(body[0]) == 1) and not any(map(_is_word, below))


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _is_word(cell: str) -> bool:
    return not is_value(cell) and not is_missing(cell)


def _has_unit(cell: str) -> bool:
    return bool(split_unit(cell)[1]) and is_value(cell)


def _even_steps(cells: list[str]) -> bool:
    if len(cells) < 3 or not all(re.fullmatch("[0-9]{1,9}", cell) for cell in cells):
        return False
    steps = {int(after) - int(before) for before, after in pairwise(cells)}
    return len(steps) == 1 and min(steps) > 0


def _valued_columns(rows: list[Row], width: int) -> set[int]:
    """The columns that hold mostly numbers, dates or times."""
    valued = set()
    for at in range(width):
        cells = [row[at] for row in rows if at < len(row)]
        others = [cell for cell in cells if not is_value(cell)]
        if len(cells) - len(others) > sum(not is_missing(cell) for cell in others):
            valued.add(at)
    return valued


def _is_title(row: Row, width: int, expected: Expected) -> bool:
    if row[0].startswith(("#", "```")) and len(row) != width:
        return True
    lone = width > 1 and _filled(row) == 1 and _is_word(row[0])
    # Among new rows, one that has every separator is a row with a single known value.
    return lone and (len(row) < width or not expected.columns)


def row_of_names(rows: list[Row], expected: Expected) -> int | None:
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
        words = set(filter(_is_word, row[:width]))
        n_words = sum(cell in words for cell in under)
        if not n_words or n_words < sum(cell not in words and is_value(cell) for cell in under):
            if not valued and filled < width - 1 and at + 1 < len(rows):
                continue
            above = rows[titles:at]
            metadata = all(len(r) < width - 1 and _is_word(r[0]) for r in above)
            return best if best is not None else at if metadata else titles
        distinct = len(words)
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
        at: set(map(key, {row[at] for row in body if at < len(row)}))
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

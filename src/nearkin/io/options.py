"""What a user can say about a table, and how a column is found from what they said."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from nearkin._util.text import format_list, quote
from nearkin.data import Task
from nearkin.errors import NearkinError, Option
from nearkin.io.cells import key

Source: TypeAlias = str | os.PathLike[str]
Col: TypeAlias = str | int

SPACES = " "
# Between the names in a list, as Latin and Chinese keyboards type it.
_COMMA = re.compile("[,，、]")
_DELIMITER_NAMES = {
    "\\t": "\t",
    "tab": "\t",
    "comma": ",",
    "semicolon": ";",
    "pipe": "|",
    "space": SPACES,
    "spaces": SPACES,
    "whitespace": SPACES,
}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. Whatever is not given is chosen from the data and noted.

    A column is given by its name or, if none has that name, by its position counted from 1.
    """

    label: Col | None = None
    id: Col | None = None
    group: Col | None = None
    ignore: Sequence[Col] = ()
    categorical: Sequence[Col] = ()
    numeric: Sequence[Col] = ()
    names: Sequence[str] = ()
    task: Task | None = None
    delimiter: str | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: Col | None = None
    # The decimal mark, "." or ",", for a file whose numbers could be read with either.
    decimal: str | None = None
    # Whether each row is a square picture, with a column for each pixel.
    pictures: bool | None = None
    # The column that orders the rows in time, or False if their order does not matter.
    time: Col | None = None
    # Columns to compare as free text, whatever they hold and whether or not that helps.
    text: Sequence[Col] = ()

    def __post_init__(self) -> None:
        for field in ("ignore", "categorical", "numeric", "text"):
            object.__setattr__(self, field, several(getattr(self, field)))
        names = _COMMA.split(self.names) if isinstance(self.names, str) else several(self.names)
        object.__setattr__(self, "names", tuple(str(name).strip() for name in names))
        if self.task not in (None, "classification", "regression"):
            raise NearkinError(
                Option("task"), f' is "classification" or "regression", not "{self.task}".'
            )
        if self.decimal not in (None, ".", ","):
            raise NearkinError(Option("decimal"), f' is "." or ",", not "{self.decimal}".')
        if self.delimiter is not None:
            delimiter = _DELIMITER_NAMES.get(self.delimiter.lower(), self.delimiter)
            if len(delimiter) != 1 or delimiter in '"\r\n':
                raise NearkinError(
                    Option("delimiter"), f" is one character, tab or space, not {quote(delimiter)}."
                )
            object.__setattr__(self, "delimiter", delimiter)
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
                codecs.getincrementaldecoder(self.encoding)
            except (LookupError, UnicodeError):
                raise NearkinError(
                    f"{quote(self.encoding)} is not a text encoding.\nPass ",
                    Option("encoding"),
                    " with a name such as utf-8, utf-16, gbk or cp1252.",
                ) from None


def several(columns: Col | Iterable[Col] | None) -> tuple[Col, ...]:
    """None, one column or many, as a tuple."""
    if columns is None:
        return ()
    return (columns,) if isinstance(columns, str | int) else tuple(columns)


def positions(count: int) -> list[str]:
    """The names of columns that have none."""
    return [str(position + 1) for position in range(count)]


def _letters(name: str) -> str:
    return re.sub(r"^#\s|[\s_.\-]+", "", key(name))


def match_names(wanted: Iterable[str], names: Sequence[str]) -> dict[str, str]:
    """The one of `names` that each wanted name means, for those that mean exactly one.

    The same spelling comes first, then another case, then other marks between the words.
    """
    free = dict.fromkeys(names)
    found = {name: name for name in wanted if name in free}
    for form in (key, _letters):
        if not (left := [name for name in wanted if name not in found]):
            break
        taken = set(found.values())
        by_form: dict[str, list[str]] = {}
        for name in free:
            if name not in taken:
                by_form.setdefault(form(name), []).append(name)
        for name in left:
            if len(matches := by_form.pop(form(name), [])) == 1:
                found[name] = matches[0]
    return found


def find_column(column: Col, names: Sequence[str], where: str, option: Option | str) -> str:
    """The name of the column that `option` was given."""
    text = str(column)
    if isinstance(column, str) and (found := match_names([text], names)):
        return found[text]
    if text.isdecimal() and 1 <= int(text) <= len(names):
        return names[int(text) - 1]
    thing = "sheet" if option == Option("sheet") else "column"
    raise NearkinError(
        f"{where} has no {thing} {quote(text)}. Its {thing}s are {format_list(names, 30)}.\nGive ",
        option,
        f" one of these names, or a position from 1 to {len(names)}.",
    )


def find_columns(
    columns: Iterable[Col], names: Sequence[str], where: str, option: Option | str
) -> list[str]:
    """As `find_column`, each once. "a,b" is two columns, unless one has that name."""
    found = []
    for column in columns:
        is_list = isinstance(column, str) and not match_names([column], names)
        parts = [part.strip() for part in _COMMA.split(str(column))] if is_list else [column]
        found += [find_column(part, names, where, option) for part in parts]
    return list(dict.fromkeys(found))

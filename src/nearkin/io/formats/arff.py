"""ARFF, the format of Weka."""

from __future__ import annotations

import re
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

import numpy as np

from nearkin._util.text import pluralize, quote
from nearkin.errors import NearkinError
from nearkin.io.cells import BLANKS, number
from nearkin.io.declared import Declared, Type
from nearkin.io.input import Input, content_lines
from nearkin.io.table import Table, check_size, text_frame, unique_names

_START = re.compile(rb"(?:[ \t]*(?:%[^\n]*)?\n)*+[ \t]*@relation\s", re.IGNORECASE)
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_BEFORE_COMMENT = re.compile(rf"(?:(?<!\w)(?:{_QUOTED})|[^%])*+")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|\w+)(.*)", re.IGNORECASE)
_CELL = re.compile(rf"(?:^|,)[ \t]*({_QUOTED}|[^,]*?)[ \t]*(?=,|$)")
_SPACED_CELL = re.compile(rf"{_QUOTED}|\S+")
_SPARSE_CELL = re.compile(rf"(\d+)\s+({_QUOTED}|[^,}}]+)")
_WEIGHT = re.compile(r"(?<=[,\s}])\{([^{}]*)\}$")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_TYPES: dict[str, Type | None] = {
    **dict.fromkeys(("numeric", "real", "integer"), "number"),
    "{": "category",
    "string": "text",
    "date": None,
}
# The fields of Java's date patterns, as `strptime` writes them.
_DATE_FIELDS = {
    **{"yy": "%y", "y": "%Y", "M": "%m", "MMM": "%b", "MMMM": "%B", "d": "%d", "D": "%j"},
    **{"E": "%a", "EEEE": "%A", "H": "%H", "h": "%I", "a": "%p", "m": "%M", "s": "%S"},
    **{"S": "%f", "Z": "%z", "X": "%z", "z": "%Z"},
}


class _Attribute(NamedTuple):
    name: str
    type: Type | None
    # The value of a cell that a sparse row leaves out.
    zero: str
    date_pattern: str


def recognizes(file: Input) -> bool:
    return bool(_START.match(file.first_block))


def read(file: Input) -> Table:
    """SciPy's reader has no strings, no sparse rows, no weights and no text beyond ASCII."""
    text, where = file.text(), file.where
    numbered = ((line, _without_comment(content)) for line, content in content_lines(text, "%"))
    attributes = []
    for line, content in numbered:
        if content.lower().startswith("@data"):
            break
        if not content.lower().startswith("@relation"):
            attributes.append(_attribute(content, f"{where}, line {line}"))
    check_size(where, text.count("\n"), len(attributes))
    dated = [(at, one) for at, one in enumerate(attributes) if one.date_pattern]
    rows, lines, weights = [], [], []
    for line, content in numbered:
        place = f"{where}, line {line}"
        row, weight = _row(content, attributes, place)
        for at, attribute in dated:
            row[at] = _iso_date(row[at].strip(), attribute, place)
        rows.append(row)
        lines.append(line)
        weights.append(weight)
    notes: list[str] = []
    names = unique_names([attribute.name for attribute in attributes], notes)
    types = {name: one.type for name, one in zip(names, attributes, strict=True) if one.type}
    declared = Declared(types, weights=np.array(weights) if {*weights} - {1} else None)
    table = Table.whole(where, text_frame(rows, names), np.array(lines, dtype=np.int64))
    return replace(table, notes=notes, decimal=".", declared=declared)


def _without_comment(content: str) -> str:
    match = _BEFORE_COMMENT.match(content) if "%" in content else None
    return match[0].rstrip() if match else content


def _attribute(content: str, place: str) -> _Attribute:
    if not (match := _ATTRIBUTE.fullmatch(content)):
        raise NearkinError(
            f"{place}: expected @attribute or @data, not {quote(content)}.\nCorrect the line."
        )
    name, written, rest = _unquoted(match[1]), match[2].lower(), match[3].strip()
    if written not in _TYPES:
        raise NearkinError(
            f"{place}: {quote(name)} has the type {quote(written)}, which cannot be read.\n"
            "Use numeric, string, date or a list of values."
        )
    zero = (_cells(rest.rstrip("}")) or [""])[0] if written == "{" else "0"
    return _Attribute(name, _TYPES[written], zero, _unquoted(rest) if written == "date" else "")


def _row(content: str, attributes: list[_Attribute], place: str) -> tuple[list[str], float]:
    """The cells of a dense or sparse row, and its weight."""
    weight: float | None = 1.0
    if content.endswith("}") and (match := _WEIGHT.search(content)):
        content, weight = content[: match.start()].rstrip().removesuffix(","), number(match[1], ".")
    if weight is None or weight < 0:
        raise NearkinError(f"{place}: this row's weight is not a number of 0 or more.\nCorrect it.")
    if content.startswith("{"):
        given = {int(at): _unquoted(cell) for at, cell in _SPARSE_CELL.findall(content)}
        row = [given.pop(at, one.zero) for at, one in enumerate(attributes)] + [*given.values()]
    else:
        row = _cells(content)
    if len(row) != len(attributes):
        raise NearkinError(
            f"{place}: this row has {pluralize(len(row), 'cell')}, but there are "
            f"{pluralize(len(attributes), 'attribute')}.\nGive each a value, ? if it is not known."
        )
    return row, weight


def _cells(content: str) -> list[str]:
    if "'" not in content and '"' not in content:
        return content.split("," if "," in content else None)
    pattern = _CELL if "," in re.sub(_QUOTED, "", content) else _SPACED_CELL
    return list(map(_unquoted, pattern.findall(content)))


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    if len(cell) > 1 and cell[0] in "'\"" and cell[-1] == cell[0]:
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), cell[1:-1])
    return cell


def _iso_date(cell: str, attribute: _Attribute, place: str) -> str:
    def field(match: re.Match[str]) -> str:
        return _DATE_FIELDS.get(match[0]) or _DATE_FIELDS[match[1]] if match[1] else match[2]

    if cell in BLANKS:
        return cell
    try:
        pattern = re.sub(r"([A-Za-z])\1*|'([^']*)'", field, attribute.date_pattern)
        return datetime.strptime(cell, pattern).isoformat()
    except (KeyError, ValueError, re.error):
        raise NearkinError(
            f"{place}: cannot read {quote(cell)} as a date of the form "
            f"{quote(attribute.date_pattern)}, which {quote(attribute.name)} declares.\n"
            "Correct the cell, or write the dates as yyyy-MM-dd."
        ) from None

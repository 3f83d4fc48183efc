"""JSON Lines, one JSON array of objects, and one object of columns."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from typing import Any

import numpy as np

from nearkin.errors import NearkinError
from nearkin.io.cells import as_text
from nearkin.io.input import Input, content_lines
from nearkin.io.table import Table, check_size, text_frame, unique_names

_JSON_COMMENTS = ("#", "//", "```")
# Arrays of cells are recognized too, so that they are refused and not read as delimited text.
_START = re.compile(
    rb"\s*+(?:(?:#|//|```)[^\n]*\s*)*+"
    rb'(?:(?:\[\s*)?\{\s*"|\[\s*\[\s*["\d-]|\[[^\[\]\n,]*,[^\[\]\n]*\],?[ \t]*\n)'
)
# An object that is spread over several lines.
_INDENTED = re.compile(r"\s*\{[ \t]*\n")


def recognizes(file: Input) -> bool:
    return file.options.delimiter is None and bool(_START.match(file.first_block))


def read(file: Input) -> Table:
    """An object on each line, or one array of objects. A key that a row lacks is missing."""
    text, where = file.text(), file.where
    # Numbers stay as written, like the cells of a CSV file.
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    whole = text.lstrip().startswith("[") and not re.search(r"\]\s*\n\[", text)
    whole = whole or bool(_INDENTED.match(text))
    unit = "line"
    records: list[Any] = []
    lines = []
    for line, content in [(1, text)] if whole else content_lines(text, _JSON_COMMENTS):
        try:
            records.append(decoder.decode(content))
        except (json.JSONDecodeError, RecursionError) as error:
            raise NearkinError(
                f"{where}, line {line + getattr(error, 'lineno', 1) - 1}: this is not valid JSON "
                f"({getattr(error, 'msg', 'nested too deeply')}).\n"
                "Write one object on each line, or one array of objects."
            ) from None
        lines.append(line)
    if len(records) == 1 and (rows := _rows_of(records[0], file)) is not None:
        records, lines, unit = rows, list(range(1, len(rows) + 1)), "row"
    keys: dict[str, None] = {}
    for line, record in zip(lines, records, strict=True):
        if not isinstance(record, dict):
            raise NearkinError(
                f"{where}, {unit} {line}: this is not a JSON object.\n"
                'Write each row as {"name": value, ...}.'
            )
        if not keys.keys() >= record.keys():
            keys.update(dict.fromkeys(record))
    check_size(where, len(records), len(keys))
    notes: list[str] = []
    names = unique_names([_json_text(name) for name in keys], notes)
    frame = text_frame(
        [[_json_text(record.get(name)) for name in keys] for record in records], names
    )
    return replace(Table.whole(where, frame, np.array(lines), unit), notes=notes, decimal=".")


def _rows_of(value: Any, file: Input) -> list[Any] | None:
    """The rows of a file that is one JSON value, or None if that value is itself a row."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else None
    nested = [cells for cells in value.values() if isinstance(cells, dict | list)]
    if not nested or (len(nested) < len(value) and file.expected.columns):
        return None
    lone = len(value) == 1 and not file.expected.one_text
    if lone and file.expected.is_row([_json_text(nested[0])]):
        return None  # One vector.
    # pandas writes each column as an object whose keys are the row numbers.
    columns = [dict(enumerate(cells)) if isinstance(cells, list) else cells for cells in nested]
    if len(columns) < len(value) or not all(
        column.keys() == columns[0].keys()
        and all(str(at).isdecimal() and not isinstance(c, dict | list) for at, c in column.items())
        for column in columns
    ):
        raise NearkinError(
            f"{file.where} is one JSON object with others nested in it, and not a list of rows.\n"
            "Write one object on each line, or one array of objects, as pandas does with "
            'orient="records".'
        )
    return [dict(zip(value, (c[at] for c in columns), strict=True)) for at in columns[0]]


def _json_text(value: object) -> str:
    text = (
        json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else as_text(value)
    )
    # JSON can spell half a character, which no encoding can hold.
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()

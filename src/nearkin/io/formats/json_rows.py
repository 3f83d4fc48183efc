"""JSON Lines, and one JSON array of objects."""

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
_START = re.compile(rb'\s*+(?:(?:#|//|```)[^\n]*\s*)*+(\[\s*)?\{\s*"')


def recognizes(file: Input) -> bool:
    return file.options.delimiter is None and bool(_START.match(file.first_block))


def read(file: Input) -> Table:
    """An object on each line, or one array of objects. A key that a row lacks is missing."""
    text, where = file.text(), file.where
    # Numbers stay as written, like the cells of a CSV file.
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    array = text.lstrip().startswith("[")
    unit = "row" if array else "line"
    records: list[Any] = []
    lines = []
    for line, content in [(1, text)] if array else content_lines(text, _JSON_COMMENTS):
        try:
            records.append(decoder.decode(content))
        except (json.JSONDecodeError, RecursionError) as error:
            raise NearkinError(
                f"{where}, line {line + getattr(error, 'lineno', 1) - 1}: this is not valid JSON "
                f"({getattr(error, 'msg', 'nested too deeply')}).\n"
                "Write one object on each line, or one array of objects."
            ) from None
        lines.append(line)
    if array:
        records, lines = records[0], list(range(1, len(records[0]) + 1))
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


def _json_text(value: object) -> str:
    text = (
        json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else as_text(value)
    )
    # JSON can spell half a character, which no encoding can hold.
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()

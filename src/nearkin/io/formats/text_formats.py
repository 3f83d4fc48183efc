"""Text formats that say what they hold: JSON Lines, ARFF and LIBSVM."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from nearkin._util.text import pluralize, quote
from nearkin.data import Schema
from nearkin.errors import NearkinError
from nearkin.io.cells import as_text, number
from nearkin.io.options import positions
from nearkin.io.table import Table, check_size, text_frame, unique_names

_JSON_COMMENTS = ("#", "//", "```")
JSON_START = re.compile(rb'\s*+(?:(?:#|//|```)[^\n]*\s*)*+(\[\s*)?\{\s*"')
ARFF_START = re.compile(rb"(?:[ \t]*(?:%[^\n]*)?\n)*+[ \t]*@relation\s", re.IGNORECASE)
LIBSVM_START = re.compile(
    rb"(?:[ \t]*(?:#[^\n]*|[+-]?\d+[ \t]*)?\n)*+[ \t]*(?:[+-]?[\d.]+(?:[eE][+-]?\d+)?[ \t]+)?"
    rb"(?:qid:\d+[ \t]+)?(?:(?:0|[1-9]\d*):[+-]?[\d.]+(?:[eE][+-]?\d+)?[ \t]*)++(?:#[^\n]*)?\n"
)
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
_ARFF_CELL = re.compile(rf"[ \t]*({_QUOTED}|[^,]*?)[ \t]*(?:,|(?=%)(?<=\s)|$)")
_SPARSE_CELL = re.compile(rf"(\d+)\s+({_QUOTED}|[^,}}]+)")


def _numbered(text: str, comment: str | tuple[str, ...]) -> Iterator[tuple[int, str]]:
    for line, content in enumerate(text.split("\n"), 1):
        if (content := content.strip()) and not content.startswith(comment):
            yield line, content


def read_json(text: str, where: str) -> Table:
    """An object on each line, or one array of objects. A key that a row lacks is a gap."""
    # Numbers stay as written, like the cells of a CSV file.
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    array = text.lstrip().startswith("[")
    unit = "row" if array else "line"
    records: list[Any] = []
    lines = []
    for line, content in [(1, text)] if array else _numbered(text, _JSON_COMMENTS):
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


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    if len(cell) > 1 and cell[0] in "'\"" and cell[-1] == cell[0]:
        return re.sub(r"\\(.)", r"\1", cell[1:-1])
    return cell


def _arff_cells(content: str) -> list[str]:
    if not re.search("['\"%]", content):
        return content.split("," if "," in content else None)
    cells, at = [], 0
    while (match := _ARFF_CELL.match(content, at)) is not None:
        cells.append(_unquoted(match[1]))
        at = match.end()
        if not match[0].endswith(","):
            break
    return cells


def read_arff(text: str, where: str) -> Table:
    """Weka's format. SciPy's reader has no strings, no sparse rows and no text beyond ASCII."""
    content_lines = _numbered(text, "%")
    written, nominal, zeros = [], [], []
    for line, content in content_lines:
        if content.lower().startswith("@data"):
            break
        if match := _ATTRIBUTE.fullmatch(content):
            written.append(_unquoted(match[1]))
            nominal.append(match[2].startswith("{"))
            zeros.append((_arff_cells(match[2].strip("{}")) or [""])[0] if nominal[-1] else "0")
        elif not content.lower().startswith("@relation"):
            raise NearkinError(
                f"{where}, line {line}: expected @attribute or @data, not {quote(content)}.\n"
                "Correct the line."
            )
    check_size(where, text.count("\n"), len(written))
    rows, lines = [], []
    for line, content in content_lines:
        if content.startswith("{"):
            given = {int(at): _unquoted(cell) for at, cell in _SPARSE_CELL.findall(content)}
            row = [given.pop(at, zero) for at, zero in enumerate(zeros)] + list(given.values())
        else:
            row = _arff_cells(content)
        if len(row) != len(written):
            raise NearkinError(
                f"{where}, line {line}: this row has {pluralize(len(row), 'cell')}, but there are "
                f"{pluralize(len(written), 'attribute')}.\nGive each a value, ? if it is not known."
            )
        rows.append(row)
        lines.append(line)
    notes: list[str] = []
    names = unique_names(written, notes)
    table = Table.whole(where, text_frame(rows, names), np.array(lines, dtype=np.int64))
    declared = frozenset(name for name, listed in zip(names, nominal, strict=True) if listed)
    return replace(table, notes=notes, decimal=".", categorical=declared)


def read_libsvm(text: str, where: str, schema: Schema | None) -> Table:
    """Rows such as "+1 1:0.7 3:-1". Columns are named by index, and the label is "label"."""
    from sklearn.datasets import load_svmlight_file

    lines, labels, rows = [], [], []
    for line, content in _numbered(text, "#"):
        label, *rest = content.split(None, 1)
        lines.append(line)
        labels.append(None if ":" in label else label)
        rows.append("0 " + (content if ":" in label else "".join(rest)))

    def load(some: list[str]) -> Any:
        return load_svmlight_file(io.BytesIO("\n".join(some).encode()), zero_based=True)[0]

    try:
        matrix = load(rows)
    except (ValueError, OverflowError):
        at = next((at for at, row in enumerate(rows) if not _is_sparse_row(row)), 0)
        raise NearkinError(
            f"{where}, line {lines[at]}: this is not a LIBSVM row.\n"
            "After the label, write index:number for each value, with the indices rising."
        ) from None
    # An index that no row uses is a column of zeros, which new rows may well have.
    known = [int(name) for name in (schema.features if schema else ()) if name.isdecimal()]
    width = max([matrix.shape[1], *(index + 1 for index in known)])
    check_size(where, len(rows), width - 1)
    matrix.resize(len(rows), width)
    first = 0 if 0 in known or (matrix.indices == 0).any() else 1
    frame = pl.from_numpy(
        matrix[:, first:].toarray(), ["0", *positions(width - 1)][first:], orient="row"
    )
    if any(labels):
        name = schema.label if schema and schema.label and schema.label not in frame else "label"
        frame.insert_column(0, pl.Series(name, labels, dtype=pl.String))
    return replace(Table.whole(where, frame, np.array(lines)), decimal=".")


def _is_sparse_row(row: str) -> bool:
    pairs = [pair.partition(":") for pair in row.partition("#")[0].split()[1:] if "qid" not in pair]
    if not all(
        i.isdecimal() and len(i) < 10 and "," not in v and number(v, ".") is not None
        for i, _, v in pairs
    ):
        return False
    indices = [int(index) for index, _, _ in pairs]
    return indices == sorted(set(indices))

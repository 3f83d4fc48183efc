"""ARFF, the format of Weka."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from nearkin._util.text import pluralize, quote
from nearkin.errors import NearkinError
from nearkin.io.input import Input, content_lines
from nearkin.io.table import Table, check_size, text_frame, unique_names

_START = re.compile(rb"(?:[ \t]*(?:%[^\n]*)?\n)*+[ \t]*@relation\s", re.IGNORECASE)
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
_ARFF_CELL = re.compile(rf"[ \t]*({_QUOTED}|[^,]*?)[ \t]*(?:,|(?=%)(?<=\s)|$)")
_SPARSE_CELL = re.compile(rf"(\d+)\s+({_QUOTED}|[^,}}]+)")


def recognizes(file: Input) -> bool:
    return bool(_START.match(file.first_block))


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


def read(file: Input) -> Table:
    """SciPy's reader has no strings, no sparse rows and no text beyond ASCII."""
    text, where = file.text(), file.where
    numbered = content_lines(text, "%")
    written, nominal, zeros = [], [], []
    for line, content in numbered:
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
    for line, content in numbered:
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

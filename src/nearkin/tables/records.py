"""New rows that a person typed or a program sent: a form, a JSON request or a prompt."""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping, Sequence

import numpy as np

from nearkin._util.text import format_list, quote
from nearkin.data import Column, Dataset, Schema
from nearkin.errors import NearkinError
from nearkin.io.options import match_names
from nearkin.tables.infer import all_numbers, parse_columns, with_parsed
from nearkin.tables.raw import BadCell, RawColumn, object_column
from nearkin.tables.stats import Context


def from_records(records: Sequence[Mapping[str, object]], schema: Schema) -> Dataset:
    """Rows for a model, from JSON values or text as typed. None and "" are missing values."""
    features = schema.features
    table = [_fields(record, features, row) for row, record in enumerate(records)]
    if table and all_numbers(schema) and all(_is_finite(cell) for row in table for cell in row):
        return Dataset(schema, np.array(table, dtype=np.float64))
    raws = (_checked(name, [row[at] for row in table]) for at, name in enumerate(features))
    context = Context(lambda row: f"Row {row + 1}", typed=True)
    columns, values = parse_columns(schema.columns, raws, context)
    rows = np.array(values, dtype=np.float64).reshape(len(columns), len(table))
    return Dataset(with_parsed(schema, columns), np.ascontiguousarray(rows.T))


def parse_cell(column: Column, text: str) -> float:
    """The value of one typed cell, NaN if it is left empty. A category must be a known one."""
    raws = (_checked(column.name, [cell]) for cell in [text])
    (extended,), (values,) = parse_columns([column], raws, Context(lambda _: "", typed=True))
    if extended.categories != column.categories:
        raise NearkinError(
            f"Column {quote(column.name)} has no category {quote(text)}.\n"
            f"Choose one of {format_list(column.categories, 20)}."
        )
    return float(values[0])


def _fields(record: object, features: list[str], row: int) -> list[object]:
    if not isinstance(record, Mapping):
        raise NearkinError(f"Row {row + 1} must give each field's name with its value.")
    try:
        return [record[name] for name in features]
    except KeyError:
        found = match_names(features, [name for name in record if isinstance(name, str)])
    if absent := [name for name in features if name not in found]:
        raise NearkinError(
            f"Row {row + 1} lacks {format_list(absent)}.\n"
            "Give every field, with null for a value that is not known."
        )
    return [record[found[name]] for name in features]


def _is_finite(cell: object) -> bool:
    return isinstance(cell, (float, int)) and abs(cell) <= sys.float_info.max


def _checked(name: str, cells: Sequence[object]) -> RawColumn:
    """The column, if it has none of what a lenient JSON parser lets through."""
    for row, cell in enumerate(cells):
        if isinstance(cell, float) and not math.isfinite(cell):
            raise BadCell(row, f"column {quote(name)} cannot hold {cell}, which is not finite")
        if isinstance(cell, str) and cell.encode(errors="ignore").decode() != cell:
            raise BadCell(row, f"column {quote(name)} has a cell that is not valid Unicode")
    return object_column(name, cells)

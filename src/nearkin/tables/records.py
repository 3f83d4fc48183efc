"""New rows that come as mappings, from a JSON request or a prompt."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real

import numpy as np

from nearkin._util.text import format_list, quote
from nearkin.data import Column, Dataset, Schema
from nearkin.errors import NearkinError
from nearkin.io.cells import as_text, reads_either_way
from nearkin.io.options import match_names
from nearkin.tables.coding import BadCell, code_categories, complaint, read_value
from nearkin.tables.kinds import NUMBER


def from_records(records: Sequence[Mapping[str, object]], schema: Schema) -> Dataset:
    """Rows for a model, from JSON values or text as typed. None and "" are missing values."""
    features = schema.features
    table = [_fields(record, features, row) for row, record in enumerate(records)]
    columns, values = [], []
    for at, column in enumerate(schema.columns):
        try:
            extended, cells = _encode(column, [fields[at] for fields in table])
        except BadCell as bad:
            raise NearkinError(f"Row {bad.row + 1}: {bad.problem}.") from None
        columns.append(extended)
        values.append(cells)
    if any(new is not old for new, old in zip(columns, schema.columns, strict=True)):
        schema = replace(schema, columns=tuple(columns))
    rows = np.array(values, dtype=np.float64).reshape(len(columns), len(table))
    return Dataset(schema, np.ascontiguousarray(rows.T))


def parse_cell(column: Column, text: str) -> float:
    """The value of one typed cell, NaN if it is left empty. A category must be a known one."""
    if _point_in_doubt(column, text):
        raise NearkinError(
            f"The point in {quote(text)} may start decimals or separate thousands.\n"
            f"Write {quote(text.replace('.', ','))} or {quote(text.replace('.', ''))}."
        )
    try:
        extended, (value,) = _encode(column, [text])
    except BadCell as bad:
        raise NearkinError(f"C{bad.problem[1:]}.") from None
    if extended is not column:
        raise NearkinError(
            f"Column {quote(column.name)} has no category {quote(text)}.\n"
            f"Choose one of {format_list(column.categories, 20)}."
        )
    return value


def _point_in_doubt(column: Column, text: str) -> bool:
    """Whether the cell is such as 1.234, in a column that was learned with decimal commas."""
    return column.notation[:1] == "," and "." in text and reads_either_way(text)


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


def _encode(column: Column, values: list[object]) -> tuple[Column, list[float]]:
    if not column.kind.categorical:
        return column, [_value(column, value, row) for row, value in enumerate(values)]
    return code_categories(column, [_text(column, value, row) for row, value in enumerate(values)])


def _text(column: Column, value: object, row: int) -> str:
    if isinstance(value, str):
        if not value.isascii() and value.encode(errors="ignore").decode() != value:
            raise BadCell(row, f"column {quote(column.name)} has a cell that is not valid Unicode")
    elif isinstance(value, Mapping | list | tuple):
        raise BadCell(row, f"column {quote(column.name)} takes one value, not a list or an object")
    elif isinstance(value, float) and not math.isfinite(value):
        raise BadCell(row, f"column {quote(column.name)} cannot hold {value}, which is not finite")
    return as_text(value)


def _value(column: Column, value: object, row: int) -> float:
    if column.kind == NUMBER and isinstance(value, float | int | Real):
        try:
            if math.isfinite(amount := float(value)):
                return amount
        except OverflowError:
            raise BadCell(row, f"column {quote(column.name)} has too large a number") from None
    text = _text(column, value, row)
    if _point_in_doubt(column, text):
        # JSON, and the page that sends it, write every number with a decimal point.
        column = replace(column, notation="." + column.notation[1:])
    if (read := read_value(column, text)) is None:
        raise BadCell(row, complaint(column, text))
    return read

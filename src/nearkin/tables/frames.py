"""Rows that come from a caller: data frames, arrays, and lists of rows or of dicts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from nearkin.data import Array, Column, Dataset, Floats, Schema
from nearkin.errors import NearkinError, Option
from nearkin.io.cells import as_text
from nearkin.io.options import Col, find_columns, positions
from nearkin.tables.dataframes import Frame, open_dataframe
from nearkin.tables.infer import (
    find_texts,
    fit_column,
    infer_column,
    kind_notes,
    ordered_column,
    parse_columns,
    set_aside,
    with_parsed,
)
from nearkin.tables.kinds import NUMBER, TEXT, ColumnKind
from nearkin.tables.matching import feature_positions
from nearkin.tables.order import with_order
from nearkin.tables.raw import RawColumn, array_column, object_column, python_value, stacked
from nearkin.tables.stats import ColumnStats, Context, has_id_name

_NUMERIC = "fiub"
# Nearly every column of pixels or counts repeats a value within this many rows.
_FIRST_ROWS = 64


def from_frame(
    X: Any, schema: Schema | None = None, *, learning: bool = False, text: Sequence[Col] = ()
) -> Dataset:
    """The rows of a data frame, a 2-D array, or a list of rows or of dicts, without labels.

    Without `schema`, a column's dtype decides its kind, and strings are inferred as in a file,
    unless `text` names their column. Ids and names are set aside, and `layout` still lists them.
    With `schema`, columns are matched by name if both sides have names, and otherwise by position.
    `learning` is for rows that will be added to the model. A C-ordered float64 array is not copied.
    """
    if schema is not None and (lone := _lone_column(X, schema)):
        columns, values = parse_columns(schema.columns, [lone], Context(_place))
        return Dataset(with_parsed(schema, columns), stacked(values))
    if schema is None:
        return _training_rows(_open(X), text)
    return _new_rows(_open(X, new=True), schema, learning)


def _new_rows(frame: Frame, schema: Schema, learning: bool) -> Dataset:
    """Plain numbers are taken as one block where that is quick, and the rest column by column."""
    columns = schema.columns
    order = feature_positions(frame.names, frame.width, schema)
    numbers = [j for j, column in enumerate(columns) if column.kind.name == NUMBER.name]
    block = None
    if len(numbers) == len(columns):
        if (block := _finite_block(frame, order)) is not None:
            return Dataset(schema, block)
    elif numbers and frame.short:
        block = _finite_block(frame, [order[j] for j in numbers])
    rest = sorted(set(range(len(columns))).difference(() if block is None else numbers))
    raws = (frame.column(order[j], columns[j].name) for j in rest)
    context = Context(_place, learning=learning)
    parsed, values = parse_columns([columns[j] for j in rest], raws, context)
    rows, extended = np.empty((len(values[0]), len(columns))), list(columns)
    for j, column, cells in zip(rest, parsed, values, strict=True):
        extended[j], rows[:, j] = column, cells
    if block is not None:
        rows[:, numbers] = block
    return Dataset(with_parsed(schema, extended), rows)


def holds_texts(X: Any, if_empty: bool = False) -> bool:
    """Whether X is a list, a series or a 1-D array of strings, which may have gaps."""
    flat = isinstance(X, list | tuple) or (getattr(X, "ndim", len(getattr(X, "shape", ()))) == 1)
    if not flat or isinstance(X, str):
        return False
    return next((isinstance(cell, str) for cell in X if as_text(python_value(cell))), if_empty)


def from_column(X: Any, kind: ColumnKind) -> Dataset:
    """Training rows of one column: some texts, or a matrix whose rows are vectors."""
    name = getattr(X, "name", None)
    named = isinstance(name, str) and bool(name)
    raw, context = _whole_column(str(name) if named else kind.name, X), Context(_place)
    column, cells = fit_column(ColumnStats(raw, kind=kind), context)
    return Dataset(Schema((column,), layout=(column.name,), named=named), stacked([cells]))


def _lone_column(X: Any, schema: Schema) -> RawColumn | None:
    """X as the cells of a model's only column, if that holds texts or vectors and X is no table."""
    if len(schema.columns) != 1 or (contents := schema.columns[0].contents) is None:
        return None
    name = schema.columns[0].name
    if schema.columns[0].kind == TEXT:
        if isinstance(X, str):
            raise NearkinError("X is one text, and a list of them is wanted.\nPass [text].")
        return _whole_column(name, X) if holds_texts(X, if_empty=True) else None
    if isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
        return None
    if hasattr(X, "columns") and (len(X.columns) != contents.width or name in X.columns):
        return None
    array = np.asarray(X) if hasattr(X, "shape") else X
    flat = isinstance(array, np.ndarray) and array.dtype.kind in _NUMERIC
    return _whole_column(name, _as_array(array) if flat else array)


def _whole_column(name: str, X: Any) -> RawColumn:
    if isinstance(X, np.ndarray) and X.dtype.kind in _NUMERIC:
        return array_column(name, X)
    with Context(_place).located():
        return object_column(name, X.to_list() if hasattr(X, "to_list") else list(X))


def _training_rows(frame: Frame, text: Sequence[Col]) -> Dataset:
    if frame.width == 0:
        raise NearkinError("X has no columns, and a model needs at least one.")
    plain = _number_schema(frame.width, frame.names)
    layout, named = plain.layout, plain.named
    texts = find_columns(text, layout, "X", Option("text"))
    rows = None if texts else _finite_block(frame, list(range(frame.width)))
    if rows is not None and not (named and _may_hold_ids(rows, layout)):
        return Dataset(plain, rows)
    context = Context(_place)
    with context.located():
        stats = [infer_column(frame.column(at, name), at) for at, name in enumerate(layout)]
    context.columns = stats
    # An id may come as text or as integers. Any other dtype says that the column is meant.
    wanted = {s.name for s in stats if not named or s.raw.dtype not in ("text", "integer")}
    for one in stats:
        one.kind = TEXT if one.name in texts else one.kind
    find_texts(s for s in stats if not named)
    aside = set_aside(stats, {*wanted, *texts}, "X", context)
    features, values = zip(
        *(fit_column(s, context) for s in stats if s.name not in aside), strict=True
    )
    return Dataset(
        Schema(features, ignored=tuple(aside), layout=layout, named=named),
        stacked(values),
        notes=(*context.notes, *kind_notes(features, stats)),
    )


def frame_order(data: Dataset, X: Any, time: Col | None, left_out: Sequence[str] = ()) -> Dataset:
    """The labelled rows of X with their order in time. `left_out` are ids that they do not list."""

    def read(name: str) -> tuple[Column, Floats]:
        frame = _open(X)
        at = (frame.names or ()).index(name)
        return ordered_column(infer_column(frame.column(at, name), at), Context(_place))

    return with_order(data, time, "X", [*data.schema.ignored, *left_out], read)


def frame_times(X: Any, schema: Schema) -> Floats | None:
    """The times of new rows, if a column that is no feature holds them and X has it."""
    if schema.time is None or schema.time_feature is not None:
        return None
    frame, name = _open(X), schema.time.name
    if name not in (names := frame.names or ()):
        return None
    raw = frame.column(names.index(name), name)
    if infer_column(raw, 0).kind != schema.time.kind:
        return None
    _, (values,) = parse_columns([schema.time], [raw], Context(_place))
    return np.asarray(values, np.float64)


def _may_hold_ids(rows: Floats, names: tuple[str, ...]) -> bool:
    """Only a column with the name of an id, or with whole numbers that never repeat, can be one."""
    first = np.sort(rows[:_FIRST_ROWS].T.copy())
    unique = np.flatnonzero((first[:, 1:] != first[:, :-1]).all(axis=1))
    whole = unique[(first[unique] == np.floor(first[unique])).all(axis=1)]
    asked = {*whole.tolist(), *_id_names(names)}
    return any(
        NUMBER.set_aside(ColumnStats(array_column(names[at], rows[:, at]), at)) for at in asked
    )


@lru_cache(maxsize=16)
def _id_names(names: tuple[str, ...]) -> list[int]:
    return [at for at, name in enumerate(names) if has_id_name(name)]


def _place(row: int) -> str:
    return f"X, row {row} (counted from 0)"


@lru_cache(maxsize=16)
def _number_schema(width: int, names: tuple[str, ...] | None) -> Schema:
    numbered = tuple(positions(width))
    layout = names or numbered
    columns = tuple(Column(name, NUMBER) for name in layout)
    return Schema(columns, layout=layout, named=layout != numbered)


def _finite_block(frame: Frame, picked: list[int]) -> Floats | None:
    """The fast path for plain numbers. Parsing column by column is left to explain an infinity."""
    if (block := frame.block(picked)) is None:
        return None
    rows = np.ascontiguousarray(block, dtype=np.float64)
    return None if block.dtype.kind == "f" and np.count_nonzero(np.isinf(rows)) else rows


def plain_rows(X: Any) -> Any:
    """A list of pandas rows as dicts, and masked cells as missing ones. NumPy would lose both."""
    if isinstance(X, list | tuple) and X:
        if all(hasattr(row, "iloc") for row in X) and any(isinstance(n, str) for n in X[0].index):
            return [dict(row.items()) for row in X]
        if all(isinstance(row, np.ma.MaskedArray) and row.shape == X[0].shape for row in X):
            X = np.ma.stack(X)
    if isinstance(X, np.ma.MaskedArray):
        blank = np.array(np.nan if X.dtype.kind in _NUMERIC else None)
        return np.where(np.ma.getmaskarray(X), blank, X.data)
    return X


def _open(X: Any, *, new: bool = False) -> Frame:
    X = plain_rows(X)
    if isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X):
        keys = list(dict.fromkeys(key for row in X for key in row))

        def cells(at: int) -> list[Any]:
            return [row.get(keys[at]) for row in X]

        names = tuple(map(str, keys))
        records = Frame(names, len(keys), lambda at, name: object_column(name, cells(at)))
        return records.by_cells(len(X), cells) if new else records
    if not isinstance(X, np.ndarray | list | tuple) and (frame := open_dataframe(X, new=new)):
        return frame
    array = _as_array(X)

    def block(picked: list[int]) -> Array | None:
        if array.dtype.kind not in _NUMERIC:
            return None
        return array if len(picked) == array.shape[1] else array[:, picked]

    return Frame(None, array.shape[1], lambda at, name: array_column(name, array[:, at]), block)


def _as_array(X: Any) -> Array:
    if hasattr(X, "toarray"):
        raise NearkinError("X is a sparse matrix, which is not supported.\nPass X.toarray().")
    try:
        array = np.asarray(X)
    except ValueError:
        raise NearkinError("The rows of X differ in length.\nGive each every column.") from None
    if array.dtype.kind in "US" and isinstance(X, list | tuple):
        array = np.array(X, dtype=object)
    if array.ndim != 2:
        raise NearkinError(
            f"X must be a table of rows, but it has the shape {array.shape}.\n"
            "Reshape your data: X.reshape(1, -1) for one row, X.reshape(-1, 1) for one column."
        )
    if array.dtype.kind == "c":
        raise NearkinError("Complex data not supported.\nPass its two parts as two columns.")
    return array

"""Rows that come from a caller: data frames, arrays and lists of rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from nearkin._util.text import format_list, pluralize, quote
from nearkin.data import MILLISECONDS_A_DAY, Array, Column, Dataset, Floats, Schema
from nearkin.errors import NearkinError
from nearkin.io import cells
from nearkin.io.cells import as_text
from nearkin.io.options import layouts, match_names, positions, require_features
from nearkin.tables.coding import BadCell, Texts, category_column, encode, encode_numbers, spellings
from nearkin.tables.kinds import DATE, KINDS, NUMBER

_NUMERIC = "fiub"
_FEW_ROWS = 50


class _Given(NamedTuple):
    """A caller's column: the kind that its type implies, and its cells."""

    kind: str
    cells: Floats | Texts


def from_frame(X: Any, schema: Schema | None = None) -> Dataset:
    """The rows of a data frame, a 2-D array or a list of rows, without labels.

    Without `schema`, each column's kind comes from its type. With it, columns are matched by name
    if both sides have names, and otherwise by position. A C-ordered float64 array is not copied.
    """
    if not isinstance(X, np.ndarray | list | tuple):
        import narwhals as nw

        _refuse_repeated_names(X)
        frame = nw.from_native(X, pass_through=True)
        if isinstance(frame, nw.LazyFrame):
            frame = frame.collect()
        if isinstance(frame, nw.DataFrame):
            return _from_data_frame(frame, schema)
    array = _as_array(X)
    schema, order = _place(None, array.shape[1], schema), _order(None, array.shape[1], schema)
    fitted = order is not None
    if array.dtype.kind in _NUMERIC and _all_numbers(schema):
        whole = order is None or len(order) == array.shape[1]
        return _numbers(array if whole else array[:, order], schema)
    picked = range(array.shape[1]) if order is None else order
    return _columns(lambda at: _array_column(array[:, at]), picked, len(array), schema, fitted)


def _refuse_repeated_names(X: Any) -> None:
    names = getattr(X, "columns", None) if hasattr(X, "iloc") else None
    if names is not None and not names.is_unique:
        twice = dict.fromkeys(map(str, names[names.duplicated()]))
        raise NearkinError(
            f"X has several columns named {format_list(twice)}.\nRename or drop them."
        )


def _as_array(X: Any) -> Array:
    if hasattr(X, "toarray"):
        raise NearkinError("X is a sparse matrix, which is not supported.\nPass X.toarray().")
    if isinstance(X, np.ma.MaskedArray):
        gap = np.array(np.nan if X.dtype.kind in _NUMERIC else None)
        X = np.where(np.ma.getmaskarray(X), gap, X.data)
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


@lru_cache(maxsize=16)
def _number_schema(width: int, names: tuple[str, ...] | None) -> Schema:
    numbered = tuple(positions(width))
    layout = names or numbered
    return Schema(
        tuple(Column(name, NUMBER) for name in layout), layout=layout, named=layout != numbered
    )


def _place(names: tuple[str, ...] | None, width: int, schema: Schema | None) -> Schema:
    """`schema`, or a new one whose columns are numbers until their cells say otherwise."""
    if schema is None and width == 0:
        raise NearkinError("X has no columns, and a model needs at least one.")
    return _number_schema(width, names) if schema is None else schema


def _order(names: tuple[str, ...] | None, width: int, schema: Schema | None) -> list[int] | None:
    """The position in X of each of the model's features."""
    if schema is None:
        return None
    if names is None and width == len(schema.columns):
        return list(range(width))
    features = schema.features
    if names is not None:
        found = match_names(features, names)
        if schema.named or len(found) == len(features):
            require_features(schema, found, "X")
            at = {name: position for position, name in enumerate(names)}
            return [at[found[name]] for name in features]
    # Only the features alone or the whole training file: any other width is too likely a slip.
    for layout in layouts(schema)[:3]:
        if len(layout) == width:
            at = {name: position for position, name in enumerate(layout)}
            return [at[name] for name in features]
    raise NearkinError(
        f"X has {pluralize(width, 'column')}, but the model needs {len(features):,}.\n"
        f"Give it {format_list(features)}, in that order."
    )


def _all_numbers(schema: Schema) -> bool:
    return all([column.kind == NUMBER for column in schema.columns])  # noqa: C419 (quicker)


def _numbers(array: Array, schema: Schema) -> Dataset:
    rows = np.ascontiguousarray(array, dtype=np.float64)
    if array.dtype.kind == "f" and np.isinf(rows).any():
        width = range(rows.shape[1])
        return _columns(lambda at: _Given("number", rows[:, at]), width, len(rows), schema, True)
    return Dataset(schema, rows)


def _columns(
    given: Callable[[int], _Given], order: Sequence[int], count: int, schema: Schema, fitted: bool
) -> Dataset:
    """Encode column by column. Unless `fitted`, each column takes the kind of its cells."""
    rows = np.empty((count, len(schema.columns)))
    columns = []
    for j, (column, at) in enumerate(zip(schema.columns, order, strict=True)):
        try:
            kind, values = given(at)
            if not fitted and kind != "number":
                column = Column(column.name, KINDS[kind])
                if isinstance(values, Texts) and kind == "category":
                    column = category_column(column.name, spellings(values))
            column, rows[:, j] = _encode(column, kind, values)
        except BadCell as bad:
            problem = bad.problem.replace("{column}", quote(column.name))
            raise NearkinError(f"X, row {bad.row} (counted from 0): {problem}.") from None
        columns.append(column)
    return Dataset(replace(schema, columns=tuple(columns)), rows)


def _encode(column: Column, kind: str, values: Floats | Texts) -> tuple[Column, Floats]:
    if isinstance(values, Texts):
        if column.kind == NUMBER and {*values.distinct} <= {"true", "false", ""}:
            amounts = {"true": 1.0, "false": 0.0, "": math.nan}
            return column, np.array([amounts[text] for text in values.distinct])[values.codes]
        return encode(column, values)
    if kind == "number":
        return encode_numbers(column, values)
    if column.kind.temporal:
        return column, values
    dates = Column(column.name, DATE)
    return encode(column, Texts.of(as_text(dates.value(day)) for day in values.tolist()))


def _array_column(values: Array) -> _Given:
    if values.dtype.kind in _NUMERIC:
        return _Given("number", values.astype(np.float64))
    if values.dtype.kind == "M":
        moments = values.astype("datetime64[ms]")
        days = moments.astype(np.int64) / MILLISECONDS_A_DAY
        return _Given("date", np.where(np.isnat(moments), np.nan, days))
    return _objects(values.tolist())


def _objects(values: list[Any]) -> _Given:
    """A column of Python objects, whose kind only its values can tell."""
    types = set(map(type, values))
    for kind in types:
        if issubclass(kind, dict | list | tuple | set | np.ndarray | complex):
            row = [type(value) for value in values].index(kind)
            raise BadCell(row, f"column {{column}} holds a {kind.__name__}, not a number or text")
    if not types <= {str, float, int, bool, type(None)}:
        values = [_python_value(value) for value in values]
        types = set(map(type, values))
    if types <= {float, int, type(None)}:
        return _Given("number", np.array(values, dtype=np.float64))
    texts = Texts.of(map(as_text, values))
    present = [text for text in texts.distinct if not cells.is_missing(text)]
    if any(issubclass(kind, date) for kind in types):
        return _Given("date", texts)
    numeric = all(
        cells.number(text, ".") is not None or text in ("inf", "-inf") for text in present
    )
    return _Given("number" if numeric and present else "category", texts)


def _python_value(value: Any) -> Any:
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, np.datetime64):
        return value.astype("datetime64[ms]").item()
    if isinstance(value, np.generic):
        return value.item()
    return (
        float(value) if isinstance(value, Real | Decimal) and not isinstance(value, int) else value
    )


def _from_data_frame(frame: Any, schema: Schema | None) -> Dataset:
    import narwhals as nw

    labels = frame.columns
    width = len(labels)
    names = tuple(map(str, labels)) if any(isinstance(name, str) for name in labels) else None
    schema, order = _place(names, width, schema), _order(names, width, schema)
    picked = list(range(width)) if order is None else order
    if _all_numbers(schema) and (array := _numeric_block(frame, picked)) is not None:
        return _numbers(array, schema)
    # A whole number past 2**53 keeps its digits only as text.
    categories = {at for at, c in zip(picked, schema.columns, strict=True) if c.kind.categorical}

    def given(at: int) -> _Given:
        series = frame.get_column(labels[at])
        dtype = series.dtype
        if dtype.is_numeric() and not (at in categories and dtype.is_integer()):
            return _Given("number", np.asarray(series.cast(nw.Float64).to_numpy(), np.float64))
        if dtype == nw.Datetime and dtype.time_zone:
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        if dtype == nw.Datetime:
            return _array_column(series.to_numpy())
        if dtype in (nw.String, nw.Categorical, nw.Enum, nw.Boolean) or dtype.is_integer():
            return _Given("category", _categories(series))
        return _objects(series.to_list())

    return _columns(given, picked, len(frame), schema, order is not None)


def _categories(series: Any) -> Texts:
    """pandas and Polars number a long column's values themselves, ten times as fast as a loop."""
    if len(series) > _FEW_ROWS and series.implementation.is_polars():
        from nearkin.tables.series import texts_of

        return texts_of(series.to_native())
    if len(series) > _FEW_ROWS and series.implementation.is_pandas():
        codes, values = series.to_native().factorize(use_na_sentinel=False)
        distinct = Texts.of(as_text(_python_value(value)) for value in values.tolist())
        return Texts(distinct.distinct, distinct.codes[codes])
    return Texts.of(as_text(_python_value(value)) for value in series.to_list())


def _numeric_block(frame: Any, picked: list[int]) -> Array | None:
    """The picked columns as one array, if they all hold numbers.

    pandas and Polars are asked directly, which spares a call through Narwhals for each column.
    """
    native = frame.to_native()
    whole = picked == list(range(frame.shape[1]))
    if frame.implementation.is_pandas():
        dtypes = native.dtypes.tolist()
        if all(isinstance(dtypes[at], np.dtype) and dtypes[at].kind in "fiu" for at in picked):
            return np.asarray((native if whole else native.iloc[:, picked]).to_numpy(np.float64))
    elif frame.implementation.is_polars():
        dtypes = native.dtypes
        if len(kinds := {dtypes[at] for at in picked}) == 1 and all(
            kind.is_float() or kind.is_integer() for kind in kinds
        ):
            return np.asarray((native if whole else native[:, picked]).to_numpy(order="c"))
    return None

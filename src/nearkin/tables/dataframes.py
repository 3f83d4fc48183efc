"""The columns of a data frame, of any library that Narwhals knows.

pandas and Polars are asked directly where they can be: on a few rows, a call through Narwhals for
each column takes several times as long as the prediction.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from nearkin._util.text import format_list
from nearkin.data import Array
from nearkin.errors import NearkinError
from nearkin.io.cells import as_text
from nearkin.tables.raw import RawColumn, Texts, array_column, object_column, python_value

# Up to this many rows, a loop over the cells ends sooner than pandas starts to work on a column.
_FEW_ROWS = 50
_FEW_CELLS = 500  # Up to this many numbers are sooner taken one by one than as a block.


class Frame(NamedTuple):
    """A caller's table, of whichever type."""

    names: tuple[str, ...] | None
    width: int
    # The column at a position, under a name.
    column: Callable[[int, str], RawColumn]
    # The columns at some positions as one array, if they all hold numbers.
    block: Callable[[list[int]], Array | None] = lambda _: None
    # Whether it has so few rows that a block of some columns comes sooner than each by itself.
    short: bool = False

    def by_cells(self, rows: int, cells: Callable[[int], list[Any]]) -> Frame:
        """The same few rows, taking from `cells` each column of plain strings and numbers.

        That loses what a dtype declares, so it is for new rows, whose kinds are known. `cells`
        is empty for a column that it does not serve.
        """

        def column(at: int, name: str) -> RawColumn:
            types = set(map(type, own := cells(at)))
            if types == {str}:
                return RawColumn(name, "text", lambda: Texts.of(own))
            plain = own and types <= {str, float, int, type(None)}
            return object_column(name, own) if plain else self.column(at, name)

        def block(picked: list[int]) -> Array | None:
            if rows * len(picked) > _FEW_CELLS or not all(columns := list(map(cells, picked))):
                return self.block(picked)
            if not set(map(type, chain(*columns))) <= {float, int}:
                return None
            array = np.array(columns).T
            return None if array.dtype.kind == "O" else array  # An integer is too large.

        return Frame(self.names, self.width, column, block, True) if 0 < rows <= _FEW_ROWS else self


def open_dataframe(X: Any, *, new: bool = False) -> Frame | None:
    """None if X is no data frame. A lazy one is collected. For `new`, see `Frame.by_cells`."""
    _refuse_repeated_names(X)
    if _is_frame_of("pandas", X):
        table = _Pandas(X)
        own = Frame(_names(table.labels), len(table.labels), table.column, table.block)
        return own.by_cells(len(X.index), lambda at: table.cells[at]) if new else own
    if _is_frame_of("polars", X):
        own = _polars_frame(X)
        return own.by_cells(X.height, lambda at: _polars_cells(X.to_series(at))) if new else own
    import narwhals as nw

    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        return None
    if _is_frame_of("pandas", native := frame.to_native()) or _is_frame_of("polars", native):
        return open_dataframe(native, new=new)
    labels: list[Any] = frame.columns
    return Frame(
        _names(labels),
        len(labels),
        lambda at, name: _series_column(name, frame.get_column(labels[at])),
    )


def _is_frame_of(library: str, X: Any) -> bool:
    return isinstance(X, getattr(sys.modules.get(library), "DataFrame", ()))


def _names(labels: list[Any]) -> tuple[str, ...] | None:
    return tuple(map(str, labels)) if any(isinstance(name, str) for name in labels) else None


def _refuse_repeated_names(X: Any) -> None:
    names = getattr(X, "columns", None) if hasattr(X, "iloc") else None
    if names is not None and not names.is_unique:
        twice = dict.fromkeys(map(str, names[names.duplicated()]))
        raise NearkinError(
            f"X has several columns named {format_list(twice)}.\nRename or drop them."
        )


class _Pandas:
    """A pandas frame, which is asked each thing once for all its columns."""

    def __init__(self, native: Any) -> None:
        self.native, self.labels = native, native.columns.tolist()

    @cached_property
    def _dtypes(self) -> list[Any]:
        return self.native.dtypes.tolist()  # type: ignore[no-any-return]

    @cached_property
    def cells(self) -> list[list[Any]]:
        if len(self.labels) == 1:  # pandas takes a lone column of integers and gaps through floats.
            return [self.native.iloc[:, 0].tolist()]
        return self.native.to_numpy(object).T.tolist()  # type: ignore[no-any-return]

    @cached_property
    def _wrapped(self) -> Any:
        import narwhals as nw

        return nw.from_native(self.native)

    def _holds_numbers(self, at: int) -> bool:
        return isinstance(dtype := self._dtypes[at], np.dtype) and dtype.kind in "fiu"

    def column(self, at: int, name: str) -> RawColumn:
        return _series_column(name, self._wrapped.get_column(self.labels[at]))

    def block(self, picked: list[int]) -> Array | None:
        if not all(map(self._holds_numbers, picked)):
            return None
        whole = picked == list(range(len(self.labels)))
        return np.asarray((self.native if whole else self.native.iloc[:, picked]).to_numpy(float))


def _polars_cells(series: Any) -> list[Any]:
    """A column's cells if Python's own types hold them as they are written; otherwise none."""
    import polars as pl

    plain = type(dtype := series.dtype) in (pl.Float64, pl.String, pl.Categorical, pl.Enum)
    return series.to_list() if plain or dtype.is_integer() else []


def _polars_frame(native: Any) -> Frame:
    import polars as pl

    from nearkin.tables.series import SeriesColumn, holds_lists

    def column(at: int, name: str) -> RawColumn:
        series = native.to_series(at)
        dtype = series.dtype
        if isinstance(dtype, pl.Object) or (dtype.is_nested() and not holds_lists(dtype)):
            return object_column(name, series.to_list())
        raw = SeriesColumn(series if series.name == name else series.alias(name))
        raw.dtype = "category" if type(dtype) in (pl.Categorical, pl.Enum) else raw.dtype
        return raw

    def block(picked: list[int]) -> Array | None:
        dtypes = native.dtypes
        kinds = {dtypes[at] for at in picked}
        if len(kinds) != 1 or not all(kind.is_float() or kind.is_integer() for kind in kinds):
            return None
        whole = picked == list(range(native.width))
        part = native if whole else native[:, picked]
        if str(*kinds).endswith("Int128"):  # NumPy has no such type.
            part = part.cast(pl.Float64)
        return np.asarray(part.to_numpy(order="c"))

    return Frame(_names(native.columns), native.width, column, block)


def _series_column(name: str, series: Any) -> RawColumn:
    """A column that Narwhals wraps."""
    import narwhals as nw

    dtype = series.dtype
    categorical = dtype in (nw.Categorical, nw.Enum)
    if dtype.is_numeric():
        values = np.asarray(series.cast(nw.Float64).to_numpy(), np.float64)
        integer = dtype.is_integer()
        return RawColumn(name, "integer" if integer else "float", lambda: _texts(series), values)
    if dtype == nw.Datetime:
        if dtype.time_zone:
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return array_column(name, series.to_numpy())
    if categorical or dtype == nw.String:
        return RawColumn(name, "category" if categorical else "text", lambda: _texts(series))
    return object_column(name, series.to_list())


def _texts(series: Any) -> Texts:
    """pandas factorizes a long column itself, ten times as fast as a loop."""
    if len(series) > _FEW_ROWS and series.implementation.is_pandas():
        codes, values = series.to_native().factorize(use_na_sentinel=False)
        distinct = _cell_texts(values.tolist())
        return Texts(distinct.distinct, distinct.codes[codes])
    return _cell_texts(series.to_list())


def _cell_texts(cells: list[Any]) -> Texts:
    return Texts.of(as_text(python_value(cell)) for cell in cells)

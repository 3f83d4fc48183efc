"""Columns of a table as numbers or text, with Polars doing the work that is done for every row."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from nearkin.data import MILLISECONDS_A_DAY, Array, Column, Floats, Ints
from nearkin.io.cells import as_text
from nearkin.tables.coding import BadCell, Texts, encode, encode_numbers
from nearkin.tables.kinds import NUMBER

# Up to this many cells, Python finds the distinct ones sooner than Polars starts to.
_FEW_CELLS = 2_000
# NumPy pads every string to the longest, so longer ones are kept as Python objects.
_WIDEST_STRING = 200


def as_strings(series: pl.Series) -> pl.Series:
    """Any column as text. 3.0 is "3", and a date has no time if that is midnight."""
    dtype = series.dtype
    if dtype == pl.String:
        return series
    if dtype.is_float():
        return series.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if dtype.is_nested() or dtype in (pl.Binary, pl.Duration, pl.Datetime, pl.Object):
        return pl.Series(series.name, [as_text(v) or None for v in series.to_list()], pl.String)
    return series.cast(pl.String)


def texts_of(series: pl.Series) -> Texts:
    if series.dtype.is_float():
        return Texts.of_numbers(series.cast(pl.Float64).to_numpy())
    text = as_strings(series)
    if text.null_count():
        text = text.fill_null("")
    if len(text) <= _FEW_CELLS:
        return Texts.of(text.to_list())
    # A sample usually has every value, which saves a pass over the column.
    distinct = text.gather_every(len(text) // _FEW_CELLS).unique()
    if (codes := text.cast(pl.Enum(distinct), strict=False)).null_count():
        distinct = pl.concat([distinct, text.filter(codes.is_null()).unique()])
        codes = text.cast(pl.Enum(distinct))
    return Texts(distinct.to_list(), codes.to_physical().to_numpy().astype(np.int64))


def written(series: pl.Series) -> Array:
    """The cells as a NumPy array of text, without outer spaces."""
    if series.dtype.is_float() and _all_whole(series.to_numpy()):
        series = series.cast(pl.Int64)  # Integers become text several times as fast.
    text = as_strings(series).fill_null("")
    if not series.dtype.is_numeric():
        text = text.str.strip_chars()
    width = max(1, int(text.str.len_chars().to_numpy().max(initial=0)))
    if width > _WIDEST_STRING:
        return text.to_numpy()
    padded = text.str.pad_end(width, "\0").str.join("").item()
    if padded.isascii():
        return np.frombuffer(padded.encode(), np.uint8).astype(np.uint32).view(f"U{width}")
    return np.frombuffer(bytearray(padded, "utf-32-le"), dtype=f"<U{width}")


def _all_whole(values: Floats) -> bool:
    return bool(((values == np.trunc(values)) & (np.abs(values) < 2**53)).all())


class Plain(NamedTuple):
    """A column's plainly written numbers, and the cells that need a closer look."""

    # NaN for an empty cell and for each of the others.
    values: Floats
    other_rows: Ints
    others: pl.Series


def plain_numbers(series: pl.Series, mark: str = ".") -> Plain:
    """Split a column of text. The cells taken here mean the same to `cells.number`."""
    text = series
    if mark == ",":
        # Swapped, a point stops the cast and a comma passes it.
        text = text.str.replace_many([".", ","], [",", "."]).str.replace(r"\.$", ",")
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count():
        numbers = text.str.strip_chars().cast(pl.Float64, strict=False)
    values = numbers.to_numpy()
    doubtful = ~np.isfinite(values)
    if series.null_count():
        doubtful &= series.is_not_null().to_numpy()
    rows = np.flatnonzero(doubtful)
    if len(rows):
        values = np.where(doubtful, np.nan, values)
    return Plain(values, rows, series.gather(rows))


def is_date(series: pl.Series) -> bool:
    return series.dtype in (pl.Date, pl.Datetime)


def encode_series(
    column: Column, series: pl.Series, plain: Plain | None = None
) -> tuple[Column, pl.Series]:
    """The float64 values of a table's column, and the column with any unseen categories added."""
    if column.kind.temporal and is_date(series):
        values = series.dt.epoch("ms").cast(pl.Float64).to_numpy() / MILLISECONDS_A_DAY
    elif column.kind != NUMBER:
        column, values = encode(column, texts_of(series))
    elif series.dtype.is_numeric() or series.dtype == pl.Boolean:
        numbers = series.cast(pl.Float64)
        if not math.isfinite(numbers.sum()):
            encode_numbers(column, numbers.to_numpy())
        return column, numbers
    else:
        values, rows, others = plain or plain_numbers(as_strings(series), column.notation[:1])
        try:
            if len(rows):
                values[rows] = encode(column, texts_of(others))[1]
        except BadCell as bad:
            raise BadCell(int(rows[bad.row]), bad.problem) from None
    return column, pl.Series(values)


def side_by_side(columns: list[pl.Series]) -> Floats:
    """Columns of float64 as one C-ordered array, with NaN for null."""
    frame = pl.DataFrame({str(at): series for at, series in enumerate(columns)})
    return frame.to_numpy(order="c", writable=True)

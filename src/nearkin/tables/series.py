"""A raw column that Polars holds, with Polars doing the work that is done for every row."""

from __future__ import annotations

import math
import re
from functools import cached_property

import numpy as np
import polars as pl

from nearkin.data import Array, Bools, Floats
from nearkin.io.cells import BLANKS, MILLISECONDS_A_DAY
from nearkin.io.table import as_strings
from nearkin.tables.raw import SAMPLE_SIZE, DType, Lists, Plain, RawColumn, Texts, Values, stacked

# Up to this many cells, Python and NumPy answer sooner than Polars starts to.
_FEW_CELLS = 2_000
# NumPy pads every string to the longest, so longer ones are kept as Python objects.
_WIDEST_STRING = 200
_DIGIT = re.compile("[0-9]")


class SeriesColumn(RawColumn):
    """Gives the answers of `RawColumn`, without making a Python string of each cell."""

    def __init__(self, series: pl.Series) -> None:
        dtype: DType = "text"
        values: Values = None
        stored = series.dtype
        if stored.is_numeric():
            dtype, values = "integer" if stored.is_integer() else "float", _floats(series)
        elif stored == pl.Boolean:
            dtype, values = "boolean", _floats(series)
        elif stored in (pl.Date, pl.Datetime):
            dtype = "date"
            values = series.dt.epoch("ms").cast(pl.Float64).to_numpy() / MILLISECONDS_A_DAY
        elif stored in (pl.Time, pl.Duration):
            dtype = "clock" if stored == pl.Time else "duration"
            microseconds = series.cast(pl.Duration("us")).to_physical().cast(pl.Float64)
            values = (microseconds.to_numpy() / 1000).round() / 1000
        elif holds_lists(stored):
            dtype, values = "vector", np.full(len(series), np.nan)
        super().__init__(series.name, dtype, lambda: _factorize(series), values)
        self.series = series

    def __len__(self) -> int:
        return len(self.series)

    @cached_property
    def _strings(self) -> pl.Series:
        return as_strings(self.series)

    @cached_property
    def _sample(self) -> pl.Series:
        return as_strings(self.series.gather_every(max(1, len(self) // SAMPLE_SIZE)))

    @cached_property
    def _repetitive(self) -> bool:
        """Whether it is quicker to look at each distinct cell than at each cell."""
        return len(self) > _FEW_CELLS and 5 * self._sample.n_unique() < len(self._sample)

    @cached_property
    def lists(self) -> Lists:
        if self.dtype != "vector":
            return super().lists
        cells = self.series.arr.to_list() if self.series.dtype == pl.Array else self.series
        lengths = cells.list.len().fill_null(0).to_numpy().astype(np.int64)
        numbers = cells.filter(lengths > 0).explode()
        numbers = numbers if numbers.dtype == pl.Float32 else numbers.cast(pl.Float64)
        return Lists(lengths, numbers.to_numpy()[: lengths.sum()])

    def cell(self, row: int) -> str:
        return self._strings[row] or ""

    def matches(self, pattern: str) -> Bools:
        return self._strings.str.contains(pattern).fill_null(False).to_numpy()

    def is_null(self) -> bool:
        return self.series.null_count() == len(self)

    def has_infinity(self) -> bool:
        finite = not isinstance(self.values, np.ndarray) and math.isfinite(self.values.sum())
        return not finite and super().has_infinity()

    def count(self) -> tuple[int, int]:
        if self.series.dtype.is_numeric():
            present = self.series.drop_nulls().drop_nans()
        elif len(self) <= _FEW_CELLS or self._repetitive:
            return super().count()
        else:
            present = self._strings.str.strip_chars().drop_nulls()
            present = present.filter(~present.is_in(list(BLANKS)))
        return len(present), present.n_unique()

    def sample_of_many(self) -> list[str]:
        if len(self) <= _FEW_CELLS or self._repetitive:
            return []
        distinct = self._strings.drop_nulls().unique()
        if len(distinct) <= 4 * SAMPLE_SIZE:
            return []
        return distinct.sort().gather_every(len(distinct) // SAMPLE_SIZE).to_list()

    def _few_words(self) -> bool:
        """Whether it is short and has no digit. Its first cell rules most other columns out."""
        if not 0 < len(self) <= _FEW_CELLS or _DIGIT.search(self.cell(0)):
            return False
        return not any(map(_DIGIT.search, self.texts.distinct))

    def _split(self, mark: str) -> Plain | None:
        if self._repetitive and np.isnan(_cast(self._sample, mark)).all():
            return super()._split(mark)
        if self._few_words():
            return None
        values = _cast(self._strings, mark)
        others = ~np.isfinite(values)
        if others.all():
            return None
        if self._strings.null_count():
            others &= self._strings.is_not_null().to_numpy()
        rows = np.flatnonzero(others)
        if not len(rows):
            return Plain(values, rows, RawColumn(self.name, "text", lambda: Texts.of(())))
        return Plain(np.where(others, np.nan, values), rows, SeriesColumn(self._strings[rows]))


def holds_lists(dtype: pl.DataType) -> bool:
    """Whether each cell is a list of numbers."""
    return isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric()


def _floats(series: pl.Series) -> Values:
    """A short column goes to NumPy once, where each later question costs less."""
    floats = series if type(series.dtype) is pl.Float64 else series.cast(pl.Float64)
    return floats.to_numpy() if len(floats) <= _FEW_CELLS else floats


def _cast(text: pl.Series, mark: str) -> Floats:
    if mark == ",":
        # Swapped, a point stops the cast and a comma passes it.
        text = text.str.replace_many([".", ","], [",", "."]).str.replace(r"\.$", ",")
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count():
        numbers = text.str.strip_chars().cast(pl.Float64, strict=False)
    return numbers.to_numpy()


def _factorize(series: pl.Series) -> Texts:
    if series.dtype.is_float():
        return Texts.of_array(series.cast(pl.Float64).to_numpy())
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


def column_stack(columns: list[Values]) -> Floats:
    """Columns of float64 as one C-ordered array, with NaN for null."""
    if columns and len(columns[0]) <= _FEW_CELLS:
        return stacked(columns)
    frame = pl.DataFrame({str(at): values for at, values in enumerate(columns)})
    return frame.to_numpy(order="c", writable=True)

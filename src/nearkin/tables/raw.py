"""A column as its source holds it, before anything is inferred or parsed.

Files, frames, arrays and records all hand their columns over in this form. It needs no Polars;
`series.SeriesColumn` answers the same questions faster for a column that Polars holds.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import time, timedelta
from decimal import Decimal
from functools import cached_property
from itertools import count
from numbers import Real
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from nearkin._util.text import quote
from nearkin.data import Array, Bools, Floats, Ints
from nearkin.errors import Option
from nearkin.io.cells import BLANKS, MILLISECONDS_A_DAY, as_text, is_missing
from nearkin.io.times import seconds_of

# What the source declares a column to hold. "text" declares nothing.
DType: TypeAlias = Literal[
    "text", "integer", "float", "boolean", "date", "clock", "duration", "category", "vector"
]
# One number for each row: a NumPy array, or a Polars series that would be slow to copy into one.
Values: TypeAlias = Any

# So many cells are enough to tell what a column with far more of them holds.
SAMPLE_SIZE = 500
_PLAIN = {
    ".": re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII),
    ",": re.compile(r"[+-]?(?:\d*,)?\d+(?:[eE][+-]?\d+)?", re.ASCII),
}
_NUMPY_DTYPES: dict[str, DType] = {"f": "float", "i": "integer", "u": "integer", "b": "boolean"}
_TIME_DTYPES: dict[type, DType] = {time: "clock", timedelta: "duration"}


class BadCell(Exception):
    """A cell that its column cannot hold. `Context.located` says where its row came from."""

    def __init__(self, row: int, problem: str, *advice: str | Option) -> None:
        super().__init__(row, problem)
        self.row, self.problem, self.advice = row, problem, advice


class Texts(NamedTuple):
    """A factorized column: its distinct texts and, for each row, the position of its text."""

    distinct: list[str]
    codes: Ints

    @classmethod
    def of(cls, texts: Iterable[str]) -> Texts:
        seen: defaultdict[str, int] = defaultdict(count().__next__)
        codes = np.fromiter(map(seen.__getitem__, texts), np.int64)
        return cls(list(seen), codes)

    @classmethod
    def of_array(cls, values: Array) -> Texts:
        distinct, codes = np.unique(values, return_inverse=True)
        return cls([as_text(value) for value in distinct.tolist()], codes)

    def counts(self) -> list[tuple[str, int]]:
        """Each distinct text, with the number of rows that hold it."""
        counts = np.bincount(self.codes, minlength=len(self.distinct)).tolist()
        return list(zip(self.distinct, counts, strict=True))

    def for_each_row(self, values: Sequence[Any], dtype: type = np.float64) -> Array:
        """One value for each distinct text, as one for each row."""
        return np.array(values, dtype=dtype)[self.codes]


class Plain(NamedTuple):
    """A text column's plain numbers, such as -1.5e3, and the cells that need a closer look."""

    # NaN for an empty cell and for each of the others.
    values: Floats
    other_rows: Ints
    others: RawColumn


class Lists(NamedTuple):
    """A column as lists of numbers: the length of each cell's, and all their numbers in turn.

    A length is 0 for a missing cell, and -1 for one that is no list of numbers.
    """

    lengths: Ints
    numbers: Array

    @classmethod
    def of(cls, cells: Sequence[Array | None]) -> Lists:
        lengths = np.array([-1 if cell is None else len(cell) for cell in cells], np.int64)
        filled = [cell for cell in cells if cell is not None and len(cell)]
        return cls(lengths, np.concatenate([np.empty(0, np.float32), *filled]))


def read_list(cell: Any) -> Array | None:
    """The numbers of a list, or of text such as "[1.5, 2]", "1.5,2" or "[1.5 2]"."""
    if not isinstance(cell, list | tuple | np.ndarray):
        text = as_text(python_value(cell)).strip()
        text = "" if is_missing(text) else text.removeprefix("[").removesuffix("]")
        cell = text.replace('"', "").replace("null", "nan").replace(",", " ").split()
    try:
        numbers = np.asarray(cell, np.float32 if getattr(cell, "dtype", "") == "f4" else np.float64)
    except (TypeError, ValueError, OverflowError):
        return None
    return numbers if numbers.ndim == 1 else None


class RawColumn:
    """`values` has the cells stored as numbers, dates (days since 1970) or times (seconds).

    It is NaN for the other cells, and None if there are no such cells.
    """

    def __init__(
        self, name: str, dtype: DType, factorize: Callable[[], Texts], values: Values = None
    ) -> None:
        self.name, self.dtype, self._factorize, self.values = name, dtype, factorize, values
        self._plain: dict[str, Plain | None] = {}

    @classmethod
    def of_text(cls, name: str, text: str) -> RawColumn:
        return RawColumn(name, "text", lambda: Texts.of([text]))

    def __len__(self) -> int:
        return len(self.texts.codes if self.values is None else self.values)

    @cached_property
    def texts(self) -> Texts:
        """Every cell as a file would hold it."""
        return self._factorize()

    @cached_property
    def lists(self) -> Lists:
        distinct = list(map(read_list, self.texts.distinct))
        return Lists.of([distinct[code] for code in self.texts.codes.tolist()])

    def cell(self, row: int) -> str:
        return self.texts.distinct[int(self.texts.codes[row])]

    def first_row(self, wanted: Collection[str]) -> int:
        """The first row that holds one of these texts."""
        found = [text in wanted for text in self.texts.distinct]
        return int(self.texts.for_each_row(found, bool).argmax())

    def matches(self, pattern: str) -> Bools:
        """Which cells contain the regular expression."""
        found = map(re.compile(pattern).search, self.texts.distinct)
        return self.texts.for_each_row(list(map(bool, found)), bool)

    def is_null(self) -> bool:
        """Whether the source itself marks every cell as absent."""
        return False

    def has_infinity(self) -> bool:
        return bool(np.count_nonzero(np.isinf(np.asarray(self.values))))

    def count(self) -> tuple[int, int]:
        """The number of cells that are not blank, and of distinct ones among them."""
        kept = [(text.strip(), n) for text, n in self.texts.counts() if text.strip() not in BLANKS]
        return sum(n for _, n in kept), len({text for text, _ in kept})

    def sample_of_many(self) -> list[str]:
        """An even sample of the sorted distinct texts, or none if there are few of them."""
        distinct = self.texts.distinct
        many = len(distinct) > 4 * SAMPLE_SIZE
        return sorted(distinct)[:: len(distinct) // SAMPLE_SIZE] if many else []

    def plain(self, mark: str) -> Plain:
        """The plain numbers under a decimal mark. They mean the same to `cells.number`."""
        if mark not in self._plain:
            self._plain[mark] = self._split(mark)
        return self._plain[mark] or Plain(*self._no_numbers, self)

    @cached_property
    def _no_numbers(self) -> tuple[Floats, Ints]:
        return np.broadcast_to(np.nan, len(self)), np.arange(len(self))

    def _split(self, mark: str) -> Plain | None:
        """None if no cell is a plain number."""
        distinct, codes = self.texts
        found = (_PLAIN[mark].fullmatch(text.strip()) for text in distinct)
        numbers = [float(match[0].replace(",", ".")) if match else None for match in found]
        stored = self.dtype == "text" and self.values is not None
        if not stored and numbers.count(None) == len(numbers):
            return None
        values = self.texts.for_each_row(numbers)
        if stored:
            values = np.where(np.isnan(self.values), values, self.values)
        rows = np.flatnonzero(~np.isfinite(values))
        values[rows] = math.nan
        others = (distinct[code] for code in codes[rows].tolist())
        return Plain(values, rows, RawColumn(self.name, "text", lambda: Texts.of(others)))


def list_column(name: str, lists: Lists, written: Callable[[int], object]) -> RawColumn:
    """A column of vectors, which no other kind takes. `written` gives a row's cell as it came."""

    def refuse() -> Texts:
        row = next(at for at in count() if isinstance(written(at), list | tuple | np.ndarray))
        raise _not_one_value(name, row, written(row))

    raw = RawColumn(name, "vector", refuse, np.full(len(lists.lengths), np.nan))
    vars(raw).update(lists=lists, cell=lambda row: str(written(row)))
    return raw


def _not_one_value(name: str, row: int, cell: object) -> BadCell:
    problem = f"holds a {type(cell).__name__}, but takes one value, a number or text"
    return BadCell(row, f"column {quote(name)} {problem}")


def array_column(name: str, array: Array) -> RawColumn:
    """A column of a NumPy array of any dtype. A matrix is a column of vectors."""
    if array.ndim == 2:
        lists = Lists(np.full(len(array), array.shape[1]), array.ravel())
        return list_column(name, lists, array.__getitem__)
    if dtype := _NUMPY_DTYPES.get(array.dtype.kind):
        return RawColumn(name, dtype, lambda: Texts.of_array(array), array)
    if array.dtype.kind == "m":
        array = array.astype("timedelta64[ms]")
    if array.dtype.kind != "M":
        return object_column(name, array.tolist())
    moments = array.astype("datetime64[ms]")
    days = np.where(np.isnat(moments), np.nan, moments.astype(np.int64) / MILLISECONDS_A_DAY)
    return RawColumn(name, "date", lambda: Texts.of_array(moments), days)


def object_column(name: str, objects: Sequence[Any]) -> RawColumn:
    """A column of Python objects. A number among them keeps its value, whatever the notation."""
    types = set(map(type, objects)) - {type(None)}
    if not types <= {str, float, int, bool}:
        for row, cell in enumerate(objects):
            if isinstance(cell, list | tuple | np.ndarray) and read_list(cell) is not None:
                lists = Lists.of(list(map(read_list, objects)))
                return list_column(name, lists, objects.__getitem__)
            if isinstance(cell, dict | list | tuple | set | np.ndarray | complex):
                raise _not_one_value(name, row, cell)
        objects = list(map(python_value, objects))
        types = set(map(type, objects)) - {type(None)}

    def factorize() -> Texts:
        return Texts.of(map(as_text, objects))

    for stored_as, dtype in _TIME_DTYPES.items():
        if any(issubclass(one, stored_as) for one in types) and all(
            isinstance(cell, stored_as) or not as_text(cell) for cell in objects
        ):
            seconds = [seconds_of(c) if isinstance(c, time | timedelta) else None for c in objects]
            return RawColumn(name, dtype, factorize, np.array(seconds, dtype=np.float64))
    if not types & {float, int, bool}:
        return RawColumn(name, "text", factorize)
    numeric = types <= {float, int}
    stored = objects if numeric else [c if isinstance(c, float | int) else None for c in objects]
    try:
        values = np.array(stored, dtype=np.float64)
    except OverflowError:
        row = max(range(len(stored)), key=lambda row: abs(stored[row] or 0))
        raise BadCell(row, f"column {quote(name)} has too large a number") from None
    if numeric:
        return RawColumn(name, "float" if float in types else "integer", factorize, values)
    # pandas writes a missing boolean as NaN.
    booleans = all(isinstance(cell, bool) or not as_text(cell) for cell in objects)
    return RawColumn(name, "boolean" if booleans and bool in types else "text", factorize, values)


def python_value(value: Any) -> Any:
    """A scalar of NumPy or pandas as the Python one, with None for a missing value."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, np.datetime64):
        return value.astype("datetime64[ms]").item()
    if isinstance(value, np.timedelta64):
        return value.astype("timedelta64[ms]").item()
    if isinstance(value, np.generic):
        return value.item()
    return (
        float(value) if isinstance(value, Real | Decimal) and not isinstance(value, int) else value
    )


def stacked(columns: Sequence[Values]) -> Floats:
    """Columns as one C-ordered array of float64."""
    rows = np.empty((len(columns[0]), len(columns)))
    for at, values in enumerate(columns):
        rows[:, at] = values
    return rows

"""What a column kind is told: the statistics of a column, and the table around it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from nearkin.data import Floats
from nearkin.errors import NearkinError, Option
from nearkin.io.cells import MARKERS, is_missing, key
from nearkin.tables.raw import BadCell, RawColumn

if TYPE_CHECKING:
    from nearkin.tables.kinds.base import ColumnKind

T = TypeVar("T")

# More distinct values than this are not taken for classes, codes or a short list of choices.
FEW_VALUES = 20
_ID_WORD = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uuid|guid)$|^id[\W_])|[a-z](?:Id|ID)$|(?:编号|序号|学号)$"
    r"|(?i:^(?:user|customer|client|patient|student|employee|account|order|sample|serial|record)"
    r"[ _]?(?:id|no\.?|number)$)"
)
_ROW_NUMBER_NAME = re.compile(
    r"#|no\.?|nr\.?|s\.? ?no\.?|index|idx|row[ _]?(?:number|num|no|names?)?|unnamed: ?0"
    r"|__index_level_0__|__null_dask_index__"
)

_MEASURE_NAME = re.compile(
    r"(?:^|[\W_])(?:year|age|price|cost|amount|salary|income|revenue|weight|height|length|depth"
    r"|distance|area|mile|km|population|time|timestamp|duration|second|minute|hour|day|week|month)"
    r"s?(?:$|[\W_])|年龄|年份|价|金额|收入|工资|面积|里程|时间|时长|小时|天数"
)


def has_measure_name(name: str) -> bool:
    return bool(_MEASURE_NAME.search(name_words(name)))


def name_words(name: str) -> str:
    """A column's name in lower case, with one space between its words however it parts them."""
    return re.sub(r"(?:[\W_]|(?<=[a-z])(?=[A-Z]))+", " ", name).lower().strip()


def has_id_name(name: str) -> bool:
    return bool(_ID_WORD.search(name) or _ROW_NUMBER_NAME.fullmatch(key(name)))


@dataclass
class ColumnStats:
    """The facts about one column. Row order changes none of them."""

    raw: RawColumn
    position: int = 0
    # The likelier decimal mark, under which plain numbers are told from the other cells.
    mark: str = "."
    # None for a column with no values.
    kind: ColumnKind | None = None
    # The cells that are neither missing nor plain numbers, with their counts.
    words: Counter[str] = field(default_factory=Counter)
    # The cells that may stand for a missing value, in the form of `key`.
    missing: set[str] = field(default_factory=set)
    # The unit that most of its numbers have.
    unit: str = ""
    # A word that keeps a column of mostly numbers from being one of numbers.
    odd_word: str = ""
    # A first column that the header leaves blank, as pandas and R do above their row names.
    nameless: bool = False
    # Text that was found, and not asked for.
    optional: bool = False

    def count_words(self) -> ColumnStats:
        """Fill in `words` and `missing`, which only a column of text has."""
        if self.raw.dtype == "text":
            for text, count in self.raw.plain(self.mark).others.texts.counts():
                if is_missing(text):
                    self.missing.add(key(text))
                else:
                    self.words[text] = count
        return self

    @property
    def name(self) -> str:
        return self.raw.name

    @property
    def markers(self) -> set[str]:
        """The words such as "na" that it has."""
        return self.missing & MARKERS

    def numbers(self, most: int | None = None) -> Floats:
        """The stored or plain number of each row, or of the first rows. NaN for other cells."""
        raw = self.raw
        values = raw.plain(self.mark).values if raw.dtype == "text" else raw.values
        return np.asarray(values[:most], dtype=np.float64)

    @cached_property
    def n_numbers(self) -> int:
        return len(self.raw) - int(np.count_nonzero(np.isnan(self.numbers())))

    @cached_property
    def _counts(self) -> tuple[int, int]:
        return self.raw.count()

    @property
    def n_present(self) -> int:
        """How many cells are not blank."""
        return self._counts[0]

    @property
    def n_distinct(self) -> int:
        return self._counts[1]

    def is_id(self) -> bool | None:
        """Whether its name and its counts make it an id. None where they do not tell."""
        named = self.nameless or has_id_name(self.name)
        if not named or not (2 * self.n_distinct > self.n_present or key(self.name) == "id"):
            return None
        # A bare "index" may be a measurement, unless no two rows share one.
        return bool(_ID_WORD.search(self.name)) or self.n_distinct == self.n_present


@dataclass
class Context:
    """The table that a column is part of, and the notes on what was decided about it."""

    # Says where a row is, for a message.
    place: Callable[[int], str]
    columns: Sequence[ColumnStats] = ()
    # Only a caller who reads a file has options such as `decimal` and `categorical`.
    from_file: bool = False
    # Whether a person typed the cells, one at a time.
    typed: bool = False
    # Whether a model may learn these new rows, so that a code such as "a" must not become "A".
    learning: bool = False
    # The character between cells, if the source has one.
    separator: str = ""
    # The decimal mark, if the caller or the format states it.
    decimal: str | None = None
    notes: list[str] = field(default_factory=list)
    _results: dict[object, Any] = field(default_factory=dict)

    def once(self, compute: Callable[[Context], T]) -> T:
        """A fact about the whole table, computed for the first column that needs it."""
        if compute not in self._results:
            self._results[compute] = compute(self)
        result: T = self._results[compute]
        return result

    @contextmanager
    def located(self, *advice: str | Option) -> Iterator[None]:
        """Turn a bad cell into an error that gives its place, and this advice if it has none."""
        try:
            yield
        except BadCell as bad:
            place, advice = self.place(bad.row), bad.advice or advice
            start = f"{place}: {bad.problem}" if place else bad.problem[0].upper() + bad.problem[1:]
            raise NearkinError(start, ".\n" if advice else ".", *advice) from None

"""Judges what each column of a training table holds. Row order never changes a judgement."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from nearkin.data import Floats
from nearkin.io import cells
from nearkin.io.cells import BLANKS, MARKERS, key
from nearkin.tables.coding import Texts
from nearkin.tables.notation import marks_shown
from nearkin.tables.series import Plain, as_strings, is_date, plain_numbers, texts_of

# More distinct values than this are not taken for classes, codes or a short list of choices.
FEW_VALUES = 20
# So many distinct cells are enough to tell what a column with far more of them holds.
_PROBE = 500
_ID_WORD = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uuid|guid)$|^id[\W_])|[a-z](?:Id|ID)$|(?:编号|序号|学号)$"
    r"|(?i:^(?:user|customer|client|patient|student|employee|account|order|sample|serial|record)"
    r"[ _]?(?:id|no\.?|number)$)"
)
_ROW_NUMBER_NAME = re.compile(
    r"#|no\.?|nr\.?|s\.? ?no\.?|index|idx|row[ _]?(?:number|num|no|names?)?|unnamed: ?0"
    r"|__index_level_0__|__null_dask_index__"
)
_MEASURE_NAME = re.compile(r"(?:^|[\W_])(?:year|age)s?(?:$|[\W_])")


def has_id_name(name: str) -> bool:
    return bool(_ID_WORD.search(name) or _ROW_NUMBER_NAME.fullmatch(key(name)))


@dataclass
class Survey:
    """The facts about one column."""

    series: pl.Series
    position: int
    kind: Literal["number", "date", "text", "empty"] = "empty"
    plain: Plain | None = None
    unit: str = ""
    # The decimal marks that its cells can be read with alone, each with such a cell.
    marks: dict[str, str] = field(default_factory=dict)
    # A cell such as 1,234, whose value depends on the decimal mark.
    either_way: str = ""
    # The words such as "na" that it has, in the form of `key`.
    markers: set[str] = field(default_factory=set)
    # A word in a column of text whose cells are otherwise mostly numbers.
    odd_word: str = ""
    mark: str = "."
    # A first column that the header leaves blank, as pandas and R do above their row names.
    nameless: bool = False

    @property
    def name(self) -> str:
        return self.series.name

    @cached_property
    def texts(self) -> Texts:
        return texts_of(self.series)

    @cached_property
    def _tally(self) -> tuple[int, int]:
        if self.series.dtype.is_numeric():
            numbers = self.series.drop_nulls().drop_nans()
            return len(numbers), numbers.n_unique()
        if self.repetitive:
            pairs = zip(self.texts.distinct, self.texts.counts(), strict=True)
            kept = [(text.strip(), count) for text, count in pairs if text.strip() not in BLANKS]
            return sum(count for _, count in kept), len({text for text, _ in kept})
        text = as_strings(self.series).str.strip_chars().drop_nulls()
        text = text.filter(~text.is_in(list(BLANKS)))
        return len(text), text.n_unique()

    @property
    def present(self) -> int:
        """How many cells are not blank."""
        return self._tally[0]

    @property
    def distinct(self) -> int:
        return self._tally[1]

    @cached_property
    def repetitive(self) -> bool:
        """Whether it is quicker to look at each distinct cell than at each cell."""
        sample = self.series.gather_every(max(1, len(self.series) // _PROBE))
        return len(self.series) > 4 * _PROBE and 5 * as_strings(sample).n_unique() < len(sample)

    def aside(self) -> str:
        """What the column is, if it is no feature: "a row number", "an id" or "free text"."""
        named = self.nameless or has_id_name(self.name)
        if self.kind == "number" and (named or not self._repeats_or_has_fractions()):
            values = self._values()
            values = values[~np.isnan(values)]
            if not len(values) or (values != np.floor(values)).any():
                return ""
            if self._counts_rows(values):
                return "a row number"
        if self.kind not in ("number", "text") or not (named or self.kind == "text"):
            return ""
        count, distinct = self.present, self.distinct
        if named and (2 * distinct > count or key(self.name) == "id"):
            # A bare "index" may be a measurement, unless no two rows share one.
            return "an id" if _ID_WORD.search(self.name) or distinct == count else ""
        if self.kind == "number":
            return ""
        if distinct == len(self.series) >= 6:
            return "free text" if as_strings(self.series).str.contains(r"\S \S").any() else "an id"
        return "free text" if distinct > FEW_VALUES and 2 * distinct > count else ""

    def _values(self) -> Floats:
        return self.plain.values if self.plain else self.series.cast(pl.Float64).to_numpy()

    def _repeats_or_has_fractions(self) -> bool:
        """A quick look, which rules most columns out as row numbers."""
        first = (
            self.plain.values[:_PROBE]
            if self.plain
            else self.series[:_PROBE].cast(pl.Float64).to_numpy()
        )
        with np.errstate(invalid="ignore"):
            return bool((first % 1 != 0).any()) or len(set(first.tolist())) < len(first)

    def _counts_rows(self, values: Floats) -> bool:
        """Whole numbers that never repeat and leave few gaps, as no measurement does."""
        count, low, span = len(values), values.min(), np.ptp(values) + 1
        if count < len(self.series) or not span <= 2 * count:
            return False
        if np.bincount((values - low).astype(np.int64)).max() > 1:
            return False
        if _MEASURE_NAME.search(key(self.name)):
            return False
        if span == count and low in (0, 1):
            unnamed = self.position == 0 and self.name == "1"
            return count > FEW_VALUES or has_id_name(self.name) or (unnamed and count >= 10)
        return self.position == 0 and count >= 50


def survey(series: pl.Series, position: int, mark: str, *, as_numbers: bool = False) -> Survey:
    """Look at a column. `mark` is the likelier decimal mark, which only saves time."""
    found = Survey(series, position, mark=mark)
    if series.null_count() == len(series):
        return found
    if series.dtype.is_numeric():
        found.kind = "number"
        return found
    if is_date(series) or series.dtype == pl.Boolean:
        found.kind = "date" if is_date(series) else "number" if as_numbers else "text"
        return found
    if found.repetitive:
        # Most such columns hold only words, and so need no value for each row.
        texts = found.texts
        if np.isnan(plain_numbers(pl.Series(texts.distinct), mark).values).all():
            _judge(found, list(zip(texts.distinct, texts.counts(), strict=True)), np.empty(0))
            if found.kind == "text" and not as_numbers:
                return found
    plain = found.plain = plain_numbers(as_strings(series), mark)
    values = plain.values[~np.isnan(plain.values)]
    tally = plain.others.alias("text").value_counts() if len(plain.others) else pl.DataFrame()
    if tally.height > 4 * _PROBE and len(values) < len(plain.others) and _mostly_words(tally):
        found.kind = "text"
    else:
        _judge(found, tally.rows(), values)
    if as_numbers:
        found.kind = "number"
    return found


def _mostly_words(tally: pl.DataFrame) -> bool:
    probe = tally["text"].sort().gather_every(tally.height // _PROBE).to_list()
    return 4 * sum(map(cells.is_value, probe)) < len(probe)


def _judge(found: Survey, others: list[tuple[str, int]], values: Floats) -> None:
    """Settle the kind from the plain numbers, and from each other text with its count."""
    numbers = len(values)
    units: dict[str, Counter[str]] = {}
    dates: Counter[str] = Counter()
    words: Counter[str] = Counter()
    for text, count in others:
        if cells.is_missing(text):
            found.markers.add(key(text))
        elif cells.read_date(text, "dmy") is not None:
            dates[text] = count
        elif cells.read_number((split := cells.split_unit(text))[0]) is not None:
            units.setdefault(split[1], Counter())[text] = count
        else:
            words[text] = count
    bare = units.pop("", Counter())
    if units:
        unit = max(sorted(units), key=lambda unit: units[unit].total())
        # A unit is one that most cells have. "12k" among plain numbers is a stray word,
        # and a few such as 3G, 4G and 5G are categories.
        if units[unit].total() > numbers + bare.total() and len(units[unit]) > 5 * unit.isalpha():
            found.unit = unit
            bare += units.pop(unit)
        for rest in units.values():
            words += rest
    numbers += bare.total()
    if dates.total() > numbers:
        stray = numbers + words.total()
        found.kind = "date" if stray <= max(1, dates.total() // 5) else "text"
    elif not numbers:
        found.kind = "text" if words or found.markers - BLANKS - MARKERS else "empty"
    else:
        words += dates
        distinct = len(bare) + (len(np.unique(values)) if words else 0)
        fractions = bool(words) and bool((values % 1).any() or marks_shown(bare))
        is_number = not words or _are_strays(words, numbers, distinct, fractions)
        found.kind = "number" if is_number else "text"
        if not is_number and numbers > words.total():
            found.odd_word = min(words)
        found.marks = marks_shown(sorted(bare))
        found.either_way = min(filter(cells.reads_either_way, bare), default="")
    found.markers &= MARKERS


def _are_strays(words: Counter[str], numbers: int, distinct: int, fractions: bool) -> bool:
    """Whether words among numbers are slips, and not categories such as "5more" beside 2, 3, 4."""
    count = words.total()
    if distinct > FEW_VALUES / 2:
        return len(words) <= 3 or count < 0.15 * numbers or (fractions and count < numbers)
    return count < 0.05 * numbers or (count <= numbers and (count == 1 or fractions))

"""Columns of free text."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from nearkin._util.text import quote
from nearkin.data import Column
from nearkin.io.cells import BLANKS, MARKERS, tidy
from nearkin.tables.contents.base import hash_cells
from nearkin.tables.contents.texts import Texts
from nearkin.tables.contents.words import UNSPACED
from nearkin.tables.kinds.base import ColumnKind
from nearkin.tables.raw import SAMPLE_SIZE, BadCell, RawColumn, Values
from nearkin.tables.stats import FEW_VALUES, ColumnStats, Context, has_id_name, name_words

LONGEST_TEXT = 1_000_000
# The notation of a column that nobody asked for, and that a model keeps only if it helps.
OPTIONAL = "optional"
# Cells with so many words on average are sentences: the first number if most words are in lower
# case, as those of names are not. Two Chinese characters count as a word.
PHRASE_WORDS, SENTENCE_WORDS = 3, 6
# Sentences that recur are categories, unless this share of the rows have one that no other has.
LEAST_UNIQUE = 0.1
_NAME = re.compile(r"name|\baddress|姓名|名字|名称|地址")
_MISSING = BLANKS | MARKERS


class Text(ColumnKind):
    """Only a feature is text, so `infer.set_aside` picks these among the columns of categories."""

    name = "text"
    contents = Texts

    def detect(self, stats: ColumnStats, alone: bool = False) -> bool:
        """Whether it holds sentences, and no names or ids. `alone`, a few words are enough."""
        if stats.raw.dtype != "text" or stats.nameless or has_id_name(stats.name):
            return False
        counts = [pair for pair in stats.raw.texts.counts() if _known(pair[0])]
        unique, total = sum(n == 1 for _, n in counts), sum(n for _, n in counts)
        varied = 2 * len(counts) > total or unique >= LEAST_UNIQUE * total
        if not varied or (len(counts) <= FEW_VALUES and not unique == total >= 6):
            return False
        sample = sorted(text for text, _ in counts)[:: 1 + len(counts) // SAMPLE_SIZE]
        joined = " ".join(text[:1000] for text in sample)
        spaced, unspaced = UNSPACED.subn(" ", joined)
        words = [word for word in spaced.split() if any(map(str.isalpha, word))]
        length = (len(words) + unspaced / 2) / len(sample)
        if length >= SENTENCE_WORDS or _NAME.search(name_words(stats.name)):
            return length >= SENTENCE_WORDS
        capitalised = sum(word[0].isupper() for word in words)
        return length > 1.5 if alone else length >= PHRASE_WORDS and 2 * capitalised <= len(words)

    def recognizes(self, text: str) -> bool:
        """Whether the cell is long enough to be no column's name."""
        return len(text.split()) + len(UNSPACED.findall(text)) / 2 > PHRASE_WORDS

    def fit(self, stats: ColumnStats, context: Context) -> Column:
        return Column(stats.name, self, notation=OPTIONAL * stats.optional)

    def parse(self, column: Column, text: str) -> float:
        return float(self.parse_column(column, RawColumn.of_text(column.name, text))[1][0])

    def parse_column(self, column: Column, raw: RawColumn) -> tuple[Column, Values]:
        written = raw.texts.distinct
        if len(longest := max(written, key=len, default="")) > LONGEST_TEXT:
            raise BadCell(
                raw.first_row({longest}),
                f"column {quote(column.name)} has a text of {len(longest):,} characters, and the "
                f"limit is {LONGEST_TEXT:,}",
                "Shorten it, or cut it into several rows.",
            )
        known = np.array(list(map(_known, written)), dtype=bool)
        texts = [tidy(text).replace("\r\n", "\n") for text in written]
        values, cells = np.array(texts, dtype=object)[known], np.full(len(texts), np.nan)
        cells[known] = hash_cells(text.encode(errors="surrogatepass") for text in values)
        return replace(column, contents=Texts.of(cells[known], values)), cells[raw.texts.codes]

    def value(self, column: Column, cell: float) -> str:
        assert column.contents is not None
        return str(column.contents[cell])

    def kind_note(self, column: Column) -> str:
        if column.notation == OPTIONAL:
            return "Read as text, which is used if it helps on held-out rows"
        return "Read as text"


def _known(text: str) -> bool:
    return tidy(text).lower() not in _MISSING


TEXT = Text()

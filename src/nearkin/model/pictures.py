"""Answers for pictures, each of which may show lines of glyphs, one glyph or none."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nearkin._util.text import pluralize
from nearkin.data import Array, Bools, Dataset, Floats, Ints
from nearkin.errors import NearkinError
from nearkin.model.explanation import Explanation, Sign, box_text
from nearkin.model.predictions import BLANK, Predictions
from nearkin.pictures.layout import Box, Layout, Symbol
from nearkin.pictures.transformer import PictureTransformer, Reference

if TYPE_CHECKING:
    from nearkin.model.model import Model

DIGITS = frozenset("0123456789")


@dataclass(frozen=True, eq=False)
class Glyphs:
    """The glyphs in some pictures, as `rows` to search for. For the fields, see `Queries`."""

    data: Dataset
    transformer: PictureTransformer
    rows: Array
    picture: Ints
    layouts: dict[int, Layout]

    @classmethod
    def find(cls, fitted: Model, data: Dataset) -> Self:
        transformer = fitted.transformer
        assert isinstance(transformer, PictureTransformer)
        labels = set(map(str, fitted.classes.tolist()))
        # Classes that are numbered on past 9 are something else, such as the letters of EMNIST.
        digits = labels <= DIGITS or (labels >= DIGITS and "10" not in labels)
        reference = Reference(fitted.indexed.index, lambda: float(fitted.novelty.reach[0]), digits)
        return cls(data, transformer, *transformer.query_rows(data.rows, reference))

    @cached_property
    def starts(self) -> Ints:
        """Each picture's first row, and then the number of rows."""
        return np.searchsorted(self.picture, np.arange(len(self.data) + 1))

    @cached_property
    def single(self) -> Bools:
        """Which pictures show one glyph and no sign."""
        single: Bools = np.diff(self.starts) == 1
        single[[at for at, layout in self.layouts.items() if len(layout.symbols) > 1]] = False
        return single

    def one_each(self) -> Array:
        """A row for each picture, for work that needs exactly one glyph in each.

        Connected ink counts as one even if the model would cut it: it may be new to the model.
        """
        others = np.flatnonzero(~self.single)
        for place in others.tolist():
            symbols = self.layouts[place].symbols
            if not symbols or not all(symbol.touching for symbol in symbols):
                name = f"Picture {place + 1}" if self.data.ids is None else self.data.ids[place]
                fault = f"shows {len(symbols)} separate characters" if symbols else "is blank"
                raise NearkinError(f"{name} {fault}.\nGive one character a picture.")
        rows = self.rows[self.starts[:-1]]
        if len(others):
            rows[others] = self.transformer.stored_rows(self.data.rows[others])
        return rows

    def join_answers(self, answers: Predictions) -> Predictions:
        """An answer for each picture, from those for the glyphs."""
        count, single = len(self.data), self.single
        notes = np.full(count, None, object)
        for place, layout in self.layouts.items():
            notes[place] = _unread_note(layout.unread)
        unfamiliar = answers.unfamiliar
        if unfamiliar is not None:
            unfamiliar = (np.bincount(self.picture, unfamiliar, count) > 0) | notes.astype(bool)
            unfamiliar |= np.diff(self.starts) == 0
        whole = replace(
            answers, unfamiliar=unfamiliar, confidence=self._confidence(answers), notes=notes
        )
        if single.all():
            return whole

        def spread(by_glyph: Array, other: object, dtype: Any = None) -> Array:
            by_picture = np.full((count, *by_glyph.shape[1:]), other, dtype or by_glyph.dtype)
            by_picture[single] = by_glyph[self.starts[:-1][single]]
            return by_picture

        values = spread(answers.values, BLANK, object)
        for place in np.flatnonzero(~single).tolist():
            labels = answers.values[self.starts[place] : self.starts[place + 1]]
            values[place] = _text(self.layouts[place], labels) or BLANK
        return replace(
            whole,
            values=values,
            probabilities=spread(answers.probabilities, np.nan),
            nearest=spread(answers.nearest, np.nan),
            sets=None if answers.sets is None else spread(answers.sets, False),
            intervals=None if answers.intervals is None else spread(answers.intervals, np.nan),
        )

    def join_explanations(self, parts: list[Explanation], whole: Predictions) -> list[Explanation]:
        """An explanation for each picture, whose answers are `whole`."""
        assert whole.unfamiliar is not None and whole.notes is not None
        explanations, remaining = [], iter(parts)
        for place, picture in enumerate(self.data.rows):
            height, width = picture.shape[:2]
            layout = self.layouts.get(place, Layout((Symbol(Box(0, 0, width, height)),)))
            placed: list[Explanation] = []
            signs = []
            for box, line, confidence, sign, _ in layout.symbols:
                if sign:
                    signs.append(Sign(sign, box, line, confidence, len(placed)))
                    continue
                part = next(remaining)
                chance = part.probabilities.get(part.prediction)
                sure = None if chance is None else chance * confidence
                placed.append(replace(part, box=box, line=line, confidence=sure))
            if self.single[place]:
                (explanation,) = placed
            else:
                sure = (
                    float(whole.confidence[place])
                    if placed and whole.confidence is not None
                    else None
                )
                explanation = Explanation(whole.values[place], True, parts=placed, confidence=sure)
            explanations.append(
                replace(
                    explanation,
                    unfamiliar=bool(whole.unfamiliar[place]),
                    notes=[*explanation.notes, *filter(None, [whole.notes[place]])],
                    size=(width, height),
                    signs=signs,
                    unread=list(layout.unread),
                )
            )
        return explanations

    def _confidence(self, answers: Predictions) -> Floats | None:
        """For each picture, the product over its symbols of being well cut and well classified."""
        if not len(answers.classes):
            return None
        chosen = answers.values[:, None] == answers.classes
        confidence = np.where(np.diff(self.starts) > 0, 1.0, np.nan)
        np.multiply.at(confidence, self.picture, (answers.probabilities * chosen).sum(axis=1))
        for place, layout in self.layouts.items():
            confidence[place] *= np.prod([symbol.confidence for symbol in layout.symbols])
        return confidence


def _text(layout: Layout, labels: Array) -> str:
    """The labels of a picture's glyphs with its signs, and a space between lines."""
    lines: dict[int, str] = {}
    remaining = map(str, labels)
    for symbol in layout.symbols:
        lines[symbol.line] = lines.get(symbol.line, "") + (symbol.sign or next(remaining))
    return " ".join(lines.values())


def _unread_note(unread: tuple[Box, ...]) -> str | None:
    if not unread:
        return None
    largest = max(unread, key=lambda box: box.right - box.left + box.bottom - box.top)
    where = "" if len(unread) == 1 else f" in {pluralize(len(unread), 'place')}, the largest"
    return f"Some ink was not read{where} at {box_text(largest)}."

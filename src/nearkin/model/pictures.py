"""Answers for pictures, each of which may show several glyphs or none."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from nearkin.data import Array, Dataset, Ints
from nearkin.errors import NearkinError
from nearkin.model.explanation import Explanation
from nearkin.model.fit import Fitted
from nearkin.model.predictions import BLANK, Predictions
from nearkin.pictures.transformer import PictureTransformer


@dataclass(frozen=True, eq=False)
class Glyphs:
    """The glyphs in some pictures, as `rows` to search for, and the picture that each is from."""

    data: Dataset
    rows: Array
    picture: Ints

    @classmethod
    def find(cls, fitted: Fitted, data: Dataset) -> Self:
        assert isinstance(fitted.transformer, PictureTransformer)
        return cls(data, *fitted.transformer.query_rows(data.rows))

    @property
    def counts(self) -> Ints:
        return np.bincount(self.picture, minlength=len(self.data))

    def one_each(self) -> Array:
        """The rows, for work that needs exactly one glyph in each picture."""
        for place in np.flatnonzero(self.counts != 1)[:1]:
            name = f"Picture {place + 1}" if self.data.ids is None else self.data.ids[place]
            count = self.counts[place]
            fault = f"shows {count} separate characters" if count else "is blank"
            raise NearkinError(f"{name} {fault}.\nGive one character a picture.")
        return self.rows

    def join_answers(self, answers: Predictions) -> Predictions:
        """An answer for each picture, from those for the glyphs."""
        counts, count = self.counts, len(self.data)
        if (counts == 1).all():
            return answers
        single = counts[self.picture] == 1

        def spread(by_glyph: Array, other: object, dtype: Any = None) -> Array:
            by_picture = np.full((count, *by_glyph.shape[1:]), other, dtype or by_glyph.dtype)
            by_picture[self.picture[single]] = by_glyph[single]
            return by_picture

        values = spread(answers.values, BLANK, object)
        for place in np.flatnonzero(counts > 1):
            values[place] = "".join(map(str, answers.values[self.picture == place]))
        unfamiliar = answers.unfamiliar
        if unfamiliar is not None:
            unfamiliar = (counts == 0) | (np.bincount(self.picture, unfamiliar, count) > 0)
        return replace(
            answers,
            values=values,
            probabilities=spread(answers.probabilities, np.nan),
            nearest=spread(answers.nearest, np.nan),
            unfamiliar=unfamiliar,
            sets=None if answers.sets is None else spread(answers.sets, False),
            intervals=None if answers.intervals is None else spread(answers.intervals, np.nan),
        )

    def join_explanations(self, parts: list[Explanation], whole: Predictions) -> list[Explanation]:
        """An explanation for each picture, whose answers are `whole`."""
        assert whole.unfamiliar is not None
        spans = pairwise(np.searchsorted(self.picture, np.arange(len(self.data) + 1)))
        return [
            parts[a] if b - a == 1 else Explanation(value, bool(flag), parts=parts[a:b])
            for (a, b), value, flag in zip(spans, whole.values, whole.unfamiliar, strict=True)
        ]

"""Vectors, which are their own coordinates."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from nearkin._util.checks import require, require_shape
from nearkin._util.text import pluralize
from nearkin.data import Array, Floats, Ints
from nearkin.tables.contents.base import BLOCK, SKETCH_WIDTH, Contents, Vectorizer

if TYPE_CHECKING:
    from nearkin.search.rows import Sparse


@dataclass(frozen=True, eq=False)
class Centring(Vectorizer):
    """The features are `(vector - centre) * scale`, where `scale` has one number."""

    about = "each vector taken as a whole"

    centre: Floats
    scale: Floats

    @classmethod
    def fit(cls, contents: Vectors, at: Ints, most: int) -> Self:
        vectors = contents.values[at[:BLOCK]]
        centre = vectors.sum(axis=0, dtype=np.float64) / max(1, len(vectors))
        weights, scale = np.empty((contents.width, 0), np.float32), 2**0.5 / contents.spread(at)
        return cls(weights, np.empty(0, np.float32), centre, np.array([scale]))

    @classmethod
    def for_coordinates(cls, contents: Vectors, at: Ints) -> Self:
        return cls.fit(contents, at[:0], 0)

    def features(self, contents: Vectors, at: Ints) -> Sparse:
        from scipy.sparse import csr_array

        cells = ((contents.values[at] - self.centre) * self.scale).astype(np.float32)
        columns = np.tile(np.arange(contents.width, dtype=np.int32), len(at))
        starts = np.arange(len(at) + 1) * contents.width
        return csr_array((cells.ravel(), columns, starts), cells.shape)

    def coordinates(self, contents: Vectors, at: Ints) -> Array:
        return contents.values[at]

    def validate(self, contents: Vectors) -> None:
        super().validate(contents)
        require(contents.values.ndim == 2 and contents.values.dtype in (np.float32, np.float64))
        require_shape(np.float64, (contents.width,), self.centre)
        require(self.scale.shape == (1,) and len(self.weights) == contents.width)


class Vectors(Contents):
    """`values` has a row of float32 or float64 for each."""

    vectorizer = Centring

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    def spread(self, at: Ints) -> float:
        if len(at) < 2:
            return 1.0
        return float(2 * self.values[at[:BLOCK]].var(axis=0, dtype=np.float64).sum()) ** 0.5 or 1.0

    def sketch(self, at: Ints) -> Floats:
        count = min(self.width, SKETCH_WIDTH)
        starts = np.arange(count) * self.width // count
        return np.add.reduceat(self.values[at].astype(np.float64), starts, axis=1)

    def describe(self) -> str:
        return f"{pluralize(self.width, 'number')} each"

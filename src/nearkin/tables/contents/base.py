"""The contents of one column, and the fitted map from them to features."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from xxhash import xxh3_64_intdigest

from nearkin._util.checks import require, require_shape
from nearkin.data import Array, Bools, Floats, Ints, Singles

if TYPE_CHECKING:
    from nearkin.search.rows import Sparse

# The coordinates of a sketch, and the contents that are worked on at a time.
SKETCH_WIDTH, BLOCK = 32, 4096


def hash_cells(contents: Iterable[Any]) -> Floats:
    """The cell of each buffer. The top 53 bits of a hash are exact in a float64."""
    return np.array([xxh3_64_intdigest(content) >> 11 for content in contents], np.float64)


@dataclass(frozen=True, eq=False)
class Contents(ABC):
    """Distinct contents in the ascending order of their `cells`, which is a random one."""

    vectorizer: ClassVar[type[Vectorizer]]

    cells: Floats
    values: Array

    @classmethod
    def of(cls, cells: Floats, values: Array) -> Self:
        """From contents that may repeat, in any order."""
        distinct, first = np.unique(cells, return_index=True)
        return cls(distinct, values[first])

    def __reduce__(self) -> tuple[type, tuple[Array, Array]]:
        return type(self), (self.cells, self.values)

    def __getitem__(self, cell: float) -> Any:
        (at,) = self.positions(np.array([cell]))
        return self.values[at]

    def find(self, cells: Floats) -> tuple[Bools, Ints]:
        """Which of the cells are here, and the positions of those."""
        at = np.searchsorted(self.cells, cells)
        found = at < len(self.cells)
        found[found] = self.cells[at[found]] == cells[found]
        return found, at[found]

    def positions(self, cells: Floats) -> Ints:
        """The distinct positions of the cells that are here, ascending."""
        return np.unique(self.find(cells)[1])

    def only(self, cells: Floats) -> Self:
        """Without any content that these cells do not stand for."""
        at = self.positions(cells)
        return self if len(at) == len(self.cells) else type(self)(self.cells[at], self.values[at])

    def joined(self, others: Sequence[Contents]) -> Self:
        parts: list[Contents] = [self, *others]
        cells, values = [one.cells for one in parts], [one.values for one in parts]
        return self.of(np.concatenate(cells), np.concatenate(values))

    def sketches(self, cells: Floats) -> Floats:
        """A few numbers for each cell, NaN for a gap, that are nearly equal where contents are."""
        found, at = self.find(cells)
        sketches = np.full((len(cells), min(self.width, SKETCH_WIDTH)), np.nan)
        for start in range(0, len(at), BLOCK):
            block = slice(start, start + BLOCK)
            sketches[np.flatnonzero(found)[block]] = self.sketch(at[block])
        return sketches

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of coordinates that a content gives a point."""

    @abstractmethod
    def spread(self, at: Ints) -> float:
        """The usual distance between the coordinates of two of these contents."""

    @abstractmethod
    def sketch(self, at: Ints) -> Floats:
        """A projection onto at most `SKETCH_WIDTH` coordinates, which nothing is fitted for."""

    @abstractmethod
    def describe(self) -> str:
        """What the contents are like, as a phrase that gives none of them away."""


@dataclass(frozen=True, eq=False)
class Vectorizer(ABC):
    """A fitted map from contents to sparse features, followed by `features @ weights + bias`.

    Each method takes the contents at some positions, and gives one the same bits in any batch.
    """

    # What `coordinates` does, as a phrase.
    about: ClassVar[str]

    weights: Singles
    bias: Singles

    @classmethod
    @abstractmethod
    def fit(cls, contents: Any, at: Ints, most: int) -> Self:
        """With no outputs yet. Where there is a choice of features, it keeps the `most` best."""

    @classmethod
    @abstractmethod
    def for_coordinates(cls, contents: Any, at: Ints) -> Self:
        """As `fit`, with all that `coordinates` needs."""

    @abstractmethod
    def features(self, contents: Any, at: Ints) -> Sparse:
        """Rows of float32, of a length of about 1."""

    @abstractmethod
    def coordinates(self, contents: Any, at: Ints) -> Array:
        """Shape (positions, `contents.width`). No label has a part in them."""

    def outputs(self, contents: Contents, at: Ints) -> Singles:
        """SciPy sums each sparse row in the order of its cells, as BLAS would not."""
        return np.asarray(self.features(contents, at) @ self.weights + self.bias)

    def with_outputs(self, weights: Array, bias: Array) -> Self:
        weights = np.ascontiguousarray(weights, np.float32)
        return replace(self, weights=weights, bias=bias.astype(np.float32))

    def forget(self, contents: Any) -> Self:
        """Without any trace of a word that these contents lack."""
        return self

    def validate(self, contents: Any) -> None:
        """Raise ValueError unless the arrays of a model file fit together."""
        require(self.bias.ndim == 1)
        require_shape(np.float32, (len(self.weights), len(self.bias)), self.weights)

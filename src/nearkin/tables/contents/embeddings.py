"""The vectorizers of a table's columns, with the contents in which they look cells up."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from nearkin.data import Array, Dataset, Floats, Ints, Schema
from nearkin.tables.contents.base import Contents, Vectorizer
from nearkin.transformer import prefixed, under


@dataclass(frozen=True, eq=False)
class Embeddings:
    """By the position of each column, in `Schema.name_order`: its vectorizer, and its contents in
    the training rows and then in any new ones.
    """

    vectorizers: dict[int, Vectorizer] = field(default_factory=dict)
    contents: dict[int, tuple[Contents, ...]] = field(default_factory=dict)

    @classmethod
    def of(cls, vectorizers: dict[int, Vectorizer], schema: Schema) -> Self:
        return cls(vectorizers, {j: (schema.contents[j],) for j in vectorizers})

    @classmethod
    def fit(cls, data: Dataset) -> Self:
        """Those that give `coordinates`."""
        vectorizers = {
            j: contents.vectorizer.for_coordinates(contents, contents.positions(data.rows[:, j]))
            for j, contents in data.schema.contents.items()
        }
        return cls.of(vectorizers, data.schema)

    def __bool__(self) -> bool:
        return bool(self.vectorizers)

    def reading(self, schema: Schema) -> Self:
        """See `Transformer.reading`."""
        both = {
            j: tuple(dict.fromkeys([*own, schema.contents[j]])) for j, own in self.contents.items()
        }
        return replace(self, contents=both)

    def refit(self, schema: Schema) -> Self:
        return self.of(self.vectorizers, schema)

    def forget(self, schema: Schema) -> Self:
        left = {j: one.forget(schema.contents[j]) for j, one in self.vectorizers.items()}
        return self.of(left, schema)

    def coordinates(self, j: int, cells: Floats) -> Floats:
        """A row for each cell of a column, of zeros for a gap."""
        blank = np.zeros(self.contents[j][0].width)
        return self._apply(j, cells, self.vectorizers[j].coordinates, blank)

    def outputs(self, j: int, cells: Floats) -> Floats:
        """The same for `Vectorizer.outputs`. A gap has no features."""
        return self._apply(j, cells, self.vectorizers[j].outputs, self.vectorizers[j].bias)

    def _apply(
        self, j: int, cells: Floats, work: Callable[[Contents, Ints], Array], blank: Array
    ) -> Floats:
        distinct, inverse = np.unique(cells, return_inverse=True)
        results = np.tile(blank.astype(np.float64), (len(distinct), 1))
        left = np.flatnonzero(~np.isnan(distinct))
        for contents in self.contents[j]:
            found, at = contents.find(distinct[left])
            if len(at):
                results[left[found]], left = work(contents, at), left[~found]
        assert not len(left), "New rows need a transformer that is `reading` their schema."
        return results[inverse]

    def arrays(self) -> dict[str, Array]:
        parts = (prefixed(f"columns.{j}.", vars(one)) for j, one in self.vectorizers.items())
        return {name: array for part in parts for name, array in part.items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], schema: Schema) -> Self:
        vectorizers = {}
        for j, contents in schema.contents.items():
            vectorizers[j] = contents.vectorizer(**under(f"columns.{j}.", arrays))
            vectorizers[j].validate(contents)
        return cls.of(vectorizers, schema)

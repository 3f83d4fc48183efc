"""The interface between a data set's rows and the points that are searched."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from nearkin.data import Array, Dataset, Floats, Ints, Schema
from nearkin.metrics import Metric

# Settings that JSON can hold, and arrays that hold no Python objects.
State: TypeAlias = tuple[dict[str, Any], dict[str, Array]]


class Transformer(ABC):
    """A fitted map from rows to points. It never changes, and it saves and describes itself."""

    # Identifies the class in a model file.
    name: ClassVar[str]

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of coordinates of a point."""

    @abstractmethod
    def transform(self, rows: Array, threads: int | None = 1) -> Floats:
        """C-ordered points, shape (rows, width). A row gives the same bits in any batch."""

    @abstractmethod
    def describe(self) -> str:
        """What is done to a row, as a phrase for `describe` and the report."""

    @abstractmethod
    def state(self) -> State:
        """All that a model file needs to rebuild this transformer."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: State, schema: Schema) -> Self:
        """The inverse of `state`. Kernels check no bounds, so this must raise ValueError unless
        every array has the type, shape and range that they expect.
        """

    @property
    def default_vote(self) -> tuple[int | None, str | None]:
        """A k and a vote that are known to suit these points, or None for each that is tuned."""
        return None, None

    @property
    def base(self) -> "Transformer":
        """This transformer less any scores of trained models, which need a whole row."""
        return self

    def with_base(self, base: "Transformer") -> "Transformer":
        """The inverse of `base`, for another one."""
        return base

    def reading(self, schema: Schema) -> Self:
        """This transformer, able to look up the texts and vectors of new rows with this schema."""
        return self

    def column_shares(self, rows: Floats, metric: Metric, p: float) -> Floats:
        """Each column's share of the distance between two of these rows, which are shuffled."""
        shifts = 1, 2, 3, 5
        others = np.concatenate([np.roll(rows, shift, axis=0) for shift in shifts])
        sums = self.column_distances(np.tile(rows, (len(shifts), 1)), others, metric, p).sum(axis=0)
        return np.asarray(sums / (sums.sum() or 1.0))

    def stored_rows(self, rows: Array) -> Array:
        """Training rows in the form that a model keeps and `transform` takes, one for each."""
        return rows

    def refit(self, data: Dataset, threads: int | None) -> Self:
        """The transformer for a model whose training rows have changed to `data`."""
        return self

    def forget(self, data: Dataset, codes: dict[int, Ints], threads: int | None) -> Self:
        """As `refit`, once rows have left: it must hold no value or category that `data` lacks.

        `codes` gives, for each column of categories, the new code of each old one, or -1.
        """
        return self.refit(data, threads)

    def worth_storing(self, schema: Schema) -> bool:
        """Whether a model file should hold the points, which loading otherwise computes again."""
        return True

    def column_distances(self, rows: Floats, others: Floats, metric: Metric, p: float) -> Floats:
        """What each column adds to the distance between each row and its counterpart in `others`.

        The result has the shape of `others`, and only its proportions have a meaning. `rows` may
        be a single row. This default changes one column at a time, and measures how far the point
        moves.
        """
        rows = np.broadcast_to(rows, others.shape)
        start, columns = self.transform(rows), np.arange(rows.shape[1])
        moves = (self.transform(np.where(columns == j, others, rows)) - start for j in columns)
        return np.column_stack([power_sums(move, metric, p) for move in moves])


def power_sums(differences: Floats, metric: Metric, p: float) -> Floats:
    """Each row's distance before its root is taken. Powers above 2 count as 2."""
    power = min(p if metric.power is None else metric.power, 2.0)
    sizes = np.abs(differences)
    return np.asarray((sizes**power if power else sizes > 0).sum(axis=1), np.float64)


def prefixed(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    """The arrays of one part of a state, named so that they can join those of the others."""
    return {prefix + name: array for name, array in arrays.items()}


def under(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    """The inverse of `prefixed`."""
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}

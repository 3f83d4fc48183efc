"""A SciPy sparse matrix as a data set, and as points. It is never scaled, and never made dense."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nearkin._util.checks import require
from nearkin.data import Array, Dataset, Floats, Schema
from nearkin.search.rows import Sparse, as_csr, check_rows
from nearkin.transformer import State, Transformer

CSR_PARTS = ("data", "indices", "indptr")


def from_sparse(X: Any, schema: Schema | None) -> Dataset:
    """Sparse rows, or dense ones for a model of sparse rows, with no labels."""
    rows = as_csr(X, "X")
    check_rows(rows)
    return Dataset(schema or Schema(named=False, sparse_columns=rows.shape[1]), rows)


def stack_rows(parts: list[Array]) -> Array:
    """Rows of one schema, dense or sparse, one part after another."""
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    from scipy.sparse import vstack

    stacked: Array = vstack(parts, format="csr")
    return stacked


def from_parts(parts: dict[str, Array], columns: int) -> Sparse:
    """The rows that these `CSR_PARTS` hold. Raises ValueError unless they fit together."""
    from scipy.sparse import csr_array

    shape = len(parts["indptr"]) - 1, columns
    rows = csr_array(tuple(parts[name] for name in CSR_PARTS), shape)
    rows.check_format()
    require(rows.dtype == np.float64 and rows.has_canonical_format)
    return rows


def shuffle_columns(rows: Sparse, random: np.random.Generator) -> Sparse:
    """Made-up rows, in which each column has moved down by a random number of rows."""
    cells = rows.tocoo()
    _, column = np.unique(cells.col, return_inverse=True)
    moves = random.integers(rows.shape[0], size=cells.nnz)[column]
    return type(rows)((cells.data, ((cells.row + moves) % rows.shape[0], cells.col)), rows.shape)


@dataclass(frozen=True)
class SparseTransformer(Transformer):
    """Leaves sparse rows as they are."""

    name = "sparse"

    columns: int

    @property
    def width(self) -> int:
        return self.columns

    def transform(self, rows: Array, threads: int | None = 1) -> Floats:
        return rows

    def describe(self) -> str:
        return "none, as the rows are sparse"

    def state(self) -> State:
        return {}, {}

    @classmethod
    def from_state(cls, state: State, schema: Schema) -> Self:
        require(schema.sparse_columns > 0)
        return cls(schema.sparse_columns)

    def worth_storing(self, schema: Schema) -> bool:
        return False

"""Turns the cells of a table into numbers on a common scale. Knows no labels."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from nearkin._util.checks import require, require_indices, require_shape
from nearkin._util.jit import inline, noalloc_kernel, read_only
from nearkin._util.threads import map_chunks
from nearkin.data import Array, Column, Dataset, Floats, Ints, Schema
from nearkin.tables.dimensions import (
    BINARY,
    COSINE,
    DIGIT,
    MISSING,
    SINE,
    VALUE,
    WAVES,
    Dimension,
    content_dimensions,
)
from nearkin.tables.distribution import (
    Distribution,
    nonuniform,
    value_counts,
)

# Columns are copied out of the rows in blocks of one cache line by this many rows.
BLOCK_COLUMNS, BLOCK_ROWS = 8, 4096


class Encoding(NamedTuple):
    """A list of `Dimension`s as one array for each field, which is what a kernel can read.

    The knots and ranks of dimension d are at `knot_starts[d]:knot_starts[d + 1]`, and the
    codebook of column j is likewise at `codebook_starts[j]:codebook_starts[j + 1]`.
    """

    columns: Ints
    roles: Ints
    offsets: Floats
    spans: Floats
    fills: Floats
    heights: Floats
    knot_starts: Ints
    knots: Floats
    ranks: Floats
    codebook_starts: Ints
    codebooks: Ints

    @classmethod
    def of(cls, dimensions: list[Dimension], schema: Schema) -> "Encoding":
        # Where no column varies, every row is at the same place on one dimension.
        dimensions = dimensions or [Dimension(0, MISSING, height=0.0)]
        columns, roles, offsets, spans, fills, heights, knots, ranks, _ = zip(
            *dimensions, strict=True
        )
        codebooks = [np.empty(0, np.int64)] * len(schema.columns)
        for dimension in dimensions:
            if dimension.role == DIGIT:
                codebooks[dimension.column] = dimension.codebook
        return cls(
            np.array(columns, dtype=np.int64),
            np.array(roles, dtype=np.int64),
            np.array(offsets, dtype=np.float64),
            np.array(spans, dtype=np.float64),
            np.array(fills, dtype=np.float64),
            np.array(heights, dtype=np.float64),
            np.cumsum([0, *map(len, knots)], dtype=np.int64),
            np.concatenate(knots),
            np.concatenate(ranks),
            np.cumsum([0, *map(len, codebooks)], dtype=np.int64),
            np.concatenate(codebooks),
        )

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], schema: Schema) -> "Encoding":
        """The fields in a model file. Raises ValueError unless the kernel can read them."""
        encoding = cls(*(arrays[name] for name in cls._fields))
        count, starts, books = len(encoding.columns), encoding.knot_starts, encoding.codebook_starts
        require_shape(np.float64, (count,), *encoding[2:6])
        require_shape(np.int64, (count,), encoding.columns, encoding.roles, starts[1:])
        require_shape(np.float64, (starts[-1],), encoding.knots, encoding.ranks)
        require_indices(encoding.columns, len(schema.columns))
        require_shape(np.int64, (len(schema.columns) + 1,), books)
        require_shape(np.int64, (books[-1],), encoding.codebooks)
        require(books[0] == 0 and np.diff(books).min() >= 0)
        knots = np.diff(starts)
        require(starts[0] == 0 and ((knots == 0) | (knots >= 2)).all())
        return encoding

    def apply(self, rows: Floats) -> Floats:
        """The encoded rows, shape (rows, dimensions), with 0 in each CONTENT dimension."""
        encoded = np.empty((len(rows), len(self.columns)))
        encode(read_only(np.ascontiguousarray(rows)), *self, encoded)
        return encoded

    def dimensions(self) -> list[Dimension]:
        """The inverse of `of`."""
        cuts = self.knot_starts[1:-1]
        curves = np.split(self.knots, cuts), np.split(self.ranks, cuts)
        codebooks = np.split(self.codebooks, self.codebook_starts[1:-1])
        fields = (field.tolist() for field in self[:6])
        return list(map(Dimension, *fields, *curves, (codebooks[j] for j in self.columns)))


class Scaling(NamedTuple):
    """How columns become dimensions: a scale, and what the metric asks of it.

    `power` is the metric's exponent, or 0 for one that only counts the columns that differ. Two
    different categories come out as far apart as the two ends of a scaled column of numbers.
    """

    scale: str
    power: float
    shift_invariant: bool

    def dimensions(self, j: int, column: Column, found: Distribution) -> list[Dimension]:
        """An empty column gets none, and neither does a constant one that adds no distance."""
        values, dimensions = found.values, []
        if len(values) + found.has_missing >= 2:
            if self.power == 0:  # Only equality counts, so a missing cell needs a value of its own.
                return [Dimension(j, VALUE, fill=values[0] - 1 - abs(values[0]))]
            if column.contents is not None:
                return content_dimensions(j, column.contents, found, self.scale, self.power)
            dimensions = column.kind.dimensions(j, found, self.scale, self.power)
            dimensions = [d for d in dimensions if column.cycles or d.role not in WAVES]
        origin_counts = self.scale == "none" and not self.shift_invariant
        if origin_counts and len(values) == 1 and column.ordered:
            return [Dimension(j, VALUE, fill=values[0]), *dimensions]
        return dimensions


def fit_encoding(data: Dataset, scaling: Scaling, threads: int | None = 1) -> Encoding:
    """Fit an encoding to training rows."""
    rows, columns = data.rows, data.schema.columns
    uneven = None if data.weights is None else nonuniform(data.weights)

    def dimensions(j: int, cells: Floats) -> list[Dimension]:
        missing = bool(np.isnan(cells.min()))
        plain = uneven is None and not missing and columns[j].ordered
        if plain and scaling.scale in ("none", "minmax"):
            # These scales need only the ends and the median, which take no sort.
            middle = (len(cells) - 1) // 2
            cells = np.array([cells.min(), np.partition(cells, middle)[middle], cells.max()])
        found = Distribution(*value_counts(cells, uneven), missing)
        return scaling.dimensions(j, columns[j], found)

    def work(start: int, stop: int) -> list[list[Dimension]]:
        block = np.empty((stop - start, len(rows)))
        for at in range(0, len(rows), BLOCK_ROWS):
            block[:, at : at + BLOCK_ROWS] = rows[at : at + BLOCK_ROWS, start:stop].T
        return list(map(dimensions, range(start, stop), block))

    threads = threads if len(rows) > BLOCK_ROWS else 1
    by_column = list(chain(*map_chunks(work, len(columns), BLOCK_COLUMNS, threads)))
    return Encoding.of([d for j in data.schema.name_order for d in by_column[j]], data.schema)


def encoding_of(
    distributions: Sequence[Distribution], schema: Schema, scaling: Scaling
) -> Encoding:
    """As `fit_encoding`, from distributions that are exact at `quantiles_used`."""
    found = (scaling.dimensions(j, schema.columns[j], distributions[j]) for j in schema.name_order)
    return Encoding.of(list(chain(*found)), schema)


@inline
def _rank_of(cell: float, knots: Floats, ranks: Floats, low: int, high: int) -> float:
    """Interpolate between the knots `low` to `high`, both included; flat beyond them."""
    cell = min(max(cell, knots[low]), knots[high])
    count = high - low
    while count > 1:
        half = count // 2
        low += half * (knots[low + half] <= cell)
        count -= half
    along = (cell - knots[low]) / (knots[low + 1] - knots[low])
    return ranks[low] + along * (ranks[low + 1] - ranks[low])  # type: ignore[no-any-return]


@inline
def _angle(cell: float, rate: float, period: float) -> float:
    """How far round its `Cycle` a cell is. A step that rounding left just short counts as whole."""
    steps = np.floor(cell * rate + abs(cell * rate) * 1e-14)
    return 2 * np.pi * (steps - np.floor(steps / period) * period) / period  # type: ignore[no-any-return]


@noalloc_kernel
def encode(
    rows: Floats,
    columns: Ints,
    roles: Ints,
    offsets: Floats,
    spans: Floats,
    fills: Floats,
    heights: Floats,
    knot_starts: Ints,
    knots: Floats,
    ranks: Floats,
    codebook_starts: Ints,
    codebooks: Ints,
    out: Floats,
) -> None:
    """Fill `out`, of shape (rows, dimensions), by the fields of an `Encoding`."""
    for i in range(len(rows)):
        for d in range(len(columns)):
            cell, role = rows[i, columns[d]], roles[d]
            if role == VALUE:
                if cell != cell:
                    cell = fills[d]
                if knot_starts[d] == knot_starts[d + 1]:
                    value = (cell - offsets[d]) / spans[d]
                else:
                    value = _rank_of(cell, knots, ranks, knot_starts[d], knot_starts[d + 1] - 1)
            elif role == MISSING:
                value = 1.0 if cell != cell else 0.0
            elif role == BINARY:
                value = 0.0 if cell == offsets[d] else 1.0 if cell == spans[d] else 0.5
            elif role in (SINE, COSINE):
                angle = offsets[d] * _angle(cell, fills[d], spans[d])
                value = 0.0 if cell != cell else np.sin(angle) if role == SINE else np.cos(angle)
            elif role == DIGIT:
                start, value = codebook_starts[columns[d]], 0.0
                if 0 <= cell < codebook_starts[columns[d] + 1] - start:
                    upper = np.floor(codebooks[start + int(cell)] / spans[d])
                    if upper - np.floor(upper / fills[d]) * fills[d] == offsets[d]:
                        value = 1.0
            else:
                value = 1.0 if cell == role else 0.0
            out[i, d] = value * heights[d]

"""Turns the cells of a table into numbers on a common scale. Knows no labels."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from nearkin._util.jit import inline, noalloc_kernel
from nearkin._util.threads import map_chunks
from nearkin.data import Column, Dataset, Floats, Ints, Schema
from nearkin.tables.dimensions import BINARY, HIGH_DIGIT, MISSING, VALUE, Dimension
from nearkin.tables.distribution import (
    Distribution,
    nonuniform,
    value_counts,
)

# Columns are copied out of the rows in blocks of one cache line by this many rows.
BLOCK_COLUMNS, BLOCK_ROWS = 8, 4096


class Encoding(NamedTuple):
    """A list of `Dimension`s as one array for each field, which is what a kernel can read.

    The knots and ranks of dimension d are at `knot_starts[d]:knot_starts[d + 1]`.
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


def fit_encoding(data: Dataset, scale: str, power: float, threads: int | None = 1) -> Encoding:
    """Fit an encoding to training rows. Constant and empty columns get no dimension.

    `power` is the metric's exponent, or 0 for one that only counts the columns that differ. Two
    different categories come out as far apart as the two ends of a scaled column of numbers.
    """
    rows, columns = data.rows, data.schema.columns
    uneven = None if data.weights is None else nonuniform(data.weights)

    def dimensions(j: int, cells: Floats) -> list[Dimension]:
        missing = bool(np.isnan(cells.min()))
        plain = uneven is None and not missing and not columns[j].kind.categorical
        if plain and scale in ("none", "minmax"):
            # These scales need only the ends and the median, which take no sort.
            middle = (len(cells) - 1) // 2
            cells = np.array([cells.min(), np.partition(cells, middle)[middle], cells.max()])
        return _column(
            j, columns[j], Distribution(*value_counts(cells, uneven), missing), scale, power
        )

    def work(start: int, stop: int) -> list[list[Dimension]]:
        block = np.empty((stop - start, len(rows)))
        for at in range(0, len(rows), BLOCK_ROWS):
            block[:, at : at + BLOCK_ROWS] = rows[at : at + BLOCK_ROWS, start:stop].T
        return list(map(dimensions, range(start, stop), block))

    threads = threads if len(rows) > BLOCK_ROWS else 1
    by_column = list(chain(*map_chunks(work, len(columns), BLOCK_COLUMNS, threads)))
    return _assemble([d for j in data.schema.name_order for d in by_column[j]])


def encoding_of(
    distributions: Sequence[Distribution], schema: Schema, scale: str, power: float
) -> Encoding:
    """As `fit_encoding`, from distributions that are exact at `quantiles_used`."""
    found = (
        _column(j, schema.columns[j], distributions[j], scale, power) for j in schema.name_order
    )
    return _assemble(list(chain(*found)))


def _column(
    j: int, column: Column, found: Distribution, scale: str, power: float
) -> list[Dimension]:
    if len(found.values) + found.has_missing < 2:
        return []
    if power == 0:  # Only equality counts, so a missing cell needs a value of its own.
        return [Dimension(j, VALUE, fill=found.values[0] - 1 - abs(found.values[0]))]
    return column.kind.dimensions(j, found, scale, power)


def extended(encoding: Encoding, other: Encoding) -> Encoding:
    """`encoding`, followed by the dimensions of `other` that tell apart what it cannot."""
    dimensions = _dimensions(encoding)
    known = {(d.column, d.role) for d in dimensions}
    known |= {
        (d.column, int(c)) for d in dimensions if d.role == BINARY for c in (d.offset, d.span)
    }
    return _assemble(
        dimensions + [d for d in _dimensions(other) if (d.column, d.role) not in known]
    )


def _dimensions(encoding: Encoding) -> list[Dimension]:
    cuts = encoding.knot_starts[1:-1]
    curves = np.split(encoding.knots, cuts), np.split(encoding.ranks, cuts)
    return list(map(Dimension, *(field.tolist() for field in encoding[:6]), *curves))


def _assemble(dimensions: list[Dimension]) -> Encoding:
    # Where no column varies, every row is at the same place on one dimension.
    dimensions = dimensions or [Dimension(0, MISSING, height=0.0)]
    columns, roles, offsets, spans, fills, heights, knots, ranks = zip(*dimensions, strict=True)
    return Encoding(
        np.array(columns, dtype=np.int64),
        np.array(roles, dtype=np.int64),
        np.array(offsets, dtype=np.float64),
        np.array(spans, dtype=np.float64),
        np.array(fills, dtype=np.float64),
        np.array(heights, dtype=np.float64),
        np.cumsum([0, *map(len, knots)], dtype=np.int64),
        np.concatenate(knots),
        np.concatenate(ranks),
    )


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
            elif role < 0:
                high = np.floor(cell / spans[d])
                digit = high if role == HIGH_DIGIT else cell - high * spans[d]
                value = 1.0 if digit == offsets[d] and cell < fills[d] else 0.0
            else:
                value = 1.0 if cell == role else 0.0
            out[i, d] = value * heights[d]

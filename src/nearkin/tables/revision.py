"""Revises the dimensions under a learned map as rows come and go, so that the map still holds."""

from itertools import groupby

import numpy as np

from nearkin.data import Dataset, Floats, Ints, Schema
from nearkin.tables.dimensions import BINARY, DIGIT, MISSING, VALUE, WAVES, Dimension
from nearkin.tables.distribution import Distribution, clip_bounds, nonuniform, value_counts
from nearkin.tables.encoding import Encoding


def extended(old: list[Dimension], fresh: list[Dimension], schema: Schema) -> list[Dimension]:
    """`old`, followed by dimensions that tell apart what only `fresh` can."""
    old = list(old)
    known = {(d.column, d.role) for d in old}
    known |= {(d.column, int(c)) for d in old if d.role == BINARY for c in (d.offset, d.span)}
    known |= {(d.column, VALUE) for d in old if d.role in WAVES}  # Its trend was left out, if any.
    in_digits = sorted({d.column for d in old if d.role == DIGIT})
    for j in in_digits:
        old = _with_digits_for(old, j, len(schema.columns[j].categories))

    def is_new(d: Dimension) -> bool:
        if (d.column, d.role) in known or (d.column in in_digits and d.role != MISSING):
            return False
        return d.role != BINARY or not {(d.column, d.offset), (d.column, d.span)} <= known

    return old + list(filter(is_new, fresh))


def _with_digits_for(dimensions: list[Dimension], j: int, categories: int) -> list[Dimension]:
    """Give each new category of column `j` unused digits, and add places where they run out."""
    top = max((d for d in dimensions if (d.column, d.role) == (j, DIGIT)), key=lambda d: d.span)
    unused = np.setdiff1d(np.arange(categories), top.codebook)
    codebook = np.concatenate([top.codebook, unused])[:categories]
    while top.span * top.fill < categories:
        top = top._replace(span=top.span * top.fill)
        dimensions = dimensions + [top._replace(offset=digit) for digit in range(int(top.fill))]
    return [d._replace(codebook=codebook) if d.column == j else d for d in dimensions]


def surviving(
    encoding: Encoding, data: Dataset, codes: dict[int, Ints], whitened: bool = False
) -> dict[int, Dimension]:
    """What is left of each dimension, by its position, once only the rows of `data` remain."""
    weights = None if data.weights is None else nonuniform(data.weights)
    revised = {}
    for j, own in groupby(enumerate(encoding.dimensions()), lambda pair: pair[1].column):
        left = Distribution(*value_counts(data.rows[:, j], weights), has_missing=False)
        for place, (at, d) in enumerate(own):
            found = recoded(d, codes[j]) if j in codes else restricted(d, left, not place, whitened)
            if found is not None:
                revised[at] = found
    return revised


def recoded(dimension: Dimension, codes: Ints) -> Dimension | None:
    """A dimension of categories under their new `codes`, or None if its own have gone."""
    if dimension.role == DIGIT:
        codebook = dimension.codebook
        return dimension._replace(codebook=codebook[codes[: len(codebook)] >= 0])
    if dimension.role == BINARY:
        low, high = (codes[int(c)] if c >= 0 else -1 for c in (dimension.offset, dimension.span))
        return dimension._replace(offset=low, span=high) if max(low, high) >= 0 else None
    if dimension.role >= 0:
        role = int(codes[dimension.role])
        return dimension._replace(role=role) if role >= 0 else None
    return dimension


def restricted(
    dimension: Dimension, left: Distribution, first: bool, whitened: bool
) -> Dimension | None:
    """A dimension of an ordered column that holds only the values `left`, or None if they are one.

    With knots, a column's `first` dimension is its straight line, and the others are bins of rank.
    Without, a `whitened` one holds a mean and a deviation, and any other the column's ends.
    """
    values, knots = left.values, dimension.knots
    if dimension.role != VALUE:
        return dimension
    if len(values) < 2:
        return None
    dimension = dimension._replace(fill=_nearest(values, dimension.fill))
    if len(knots) == 0:
        ends = dimension._replace(offset=values[0], span=values[-1] - values[0])
        return dimension if whitened else ends
    if first:
        return _with_bounds_of(dimension, left)
    # A knot gives way to the values on either side of it, so every value left keeps its rank.
    sides = np.append(np.searchsorted(values, knots, "right") - 1, np.searchsorted(values, knots))
    moved = np.unique(values.take(sides, mode="clip"))
    ranks = np.interp(moved, knots, dimension.ranks)
    return dimension._replace(knots=moved, ranks=ranks) if len(moved) > 1 else None


def _with_bounds_of(line: Dimension, left: Distribution) -> Dimension:
    """The same straight line, with new clip bounds if its own came from a value that has gone."""
    low, high = line.knots
    quarter = (high - low) / 4
    sources = low + quarter, high - quarter  # The inverse of `clip_bounds`.
    if all(abs(_nearest(left.values, source) - source) <= quarter * 1e-9 for source in sources):
        return line
    bounds = np.array(clip_bounds(left.values, left.mass))
    slope = (line.ranks[1] - line.ranks[0]) / (high - low)
    return line._replace(knots=bounds, ranks=line.ranks[0] + (bounds - low) * slope)


def _nearest(values: Floats, value: float) -> float:
    at = int(np.searchsorted(values, value))
    around = values[max(0, at - 1) : at + 1]
    return float(around[np.abs(around - value).argmin()])

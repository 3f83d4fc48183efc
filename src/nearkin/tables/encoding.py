"""Turns the cells of a table into numbers on a common scale. Knows no labels."""

import math
from collections.abc import Sequence
from itertools import chain, pairwise, product
from typing import NamedTuple

import numpy as np

from nearkin._util.jit import inline, noalloc_kernel
from nearkin._util.threads import map_chunks
from nearkin.data import Column, Floats, Ints
from nearkin.tables.distribution import (
    Distribution,
    clip_bounds,
    nonuniform,
    quantiles,
    value_counts,
)

# What a dimension holds, where it is not the code of one category.
VALUE, GAP, PAIR, HIGH_DIGIT, LOW_DIGIT = -1, -2, -3, -4, -5

# With more than this, a column's categories are spelled in two digits, to keep its rows narrow.
MAX_CATEGORIES = 256
# Rank scaling follows a column's distribution through this many points.
RANK_KNOTS = 64
# Columns are copied out of the rows in blocks of one cache line by this many rows.
TURNED_COLUMNS, TURNED_ROWS = 8, 4096

# The scales from which a curve is learned: a column of numbers becomes a straight line and this
# many stretches of its rank, which add up to a spread like that of a column scaled from 0 to 1.
STRETCHES = {"fine curve": 6, "rough curve": 1}
UNIFORM_DEVIATION = 12**-0.5


class Encoding(NamedTuple):
    """How to fill each dimension of an encoded row. All but the knots have shape (dimensions,).

    VALUE is `(cell - offset) / span`, or the cell's rank where the dimension has knots. GAP marks a
    missing cell. PAIR tells the two categories `offset` and `span` apart. A DIGIT marks the codes
    under `fill` that have the digit `offset` in base `span`. Any other role marks the category with
    that code. So an unseen category is equally far from all the known ones.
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


class _Dimension(NamedTuple):
    column: int
    role: int
    offset: float = 0.0
    span: float = 1.0
    fill: float = 0.0
    height: float = 1.0
    knots: Floats = np.empty(0)
    ranks: Floats = np.empty(0)


def fit_encoding(
    rows: Floats,
    weights: Floats,
    columns: Sequence[Column],
    scale: str,
    power: float,
    threads: int | None = 1,
) -> Encoding:
    """Fit an encoding to training rows. Constant and empty columns get no dimension.

    `power` is the metric's exponent, or 0 for one that only counts the columns that differ. Two
    different categories come out as far apart as the two ends of a scaled column of numbers.
    """
    uneven = nonuniform(weights)

    def dimensions(j: int, cells: Floats) -> list[_Dimension]:
        gaps = bool(np.isnan(cells.min()))
        plain = uneven is None and not gaps and columns[j].kind != "category"
        if plain and scale in ("none", "minmax"):
            # These scales need only the ends and the median, which take no sort.
            middle = (len(cells) - 1) // 2
            cells = np.array([cells.min(), np.partition(cells, middle)[middle], cells.max()])
        return _column(
            j, columns[j], Distribution(*value_counts(cells, uneven), gaps), scale, power
        )

    def work(start: int, stop: int) -> list[_Dimension]:
        block = np.empty((stop - start, len(rows)))
        for at in range(0, len(rows), TURNED_ROWS):
            block[:, at : at + TURNED_ROWS] = rows[at : at + TURNED_ROWS, start:stop].T
        return list(chain(*map(dimensions, range(start, stop), block)))

    threads = threads if len(rows) > TURNED_ROWS else 1
    return _assemble(list(chain(*map_chunks(work, len(columns), TURNED_COLUMNS, threads))))


def encoding_of(
    profiles: Sequence[Distribution], columns: Sequence[Column], scale: str, power: float
) -> Encoding:
    """As `fit_encoding`, from a profile of each column that is exact at `quantiles_used`."""
    pairs = enumerate(zip(columns, profiles, strict=True))
    return _assemble([d for j, pair in pairs for d in _column(j, *pair, scale, power)])


def quantiles_used(scale: str) -> Floats:
    """The shares of a column's weight at which this scale looks up a value."""
    return np.append(np.linspace(0, 1, RANK_KNOTS if scale == "rank" else 2), 0.5)


def _column(
    j: int, column: Column, profile: Distribution, scale: str, power: float
) -> list[_Dimension]:
    values, gaps = profile.values, profile.gaps
    # A balanced column of two values spans two standard deviations.
    width = 2.0 if scale == "standard" else 1.0
    if len(values) + gaps < 2:
        return []
    if power == 0:
        return [_Dimension(j, VALUE, fill=values[0] - 1 - abs(values[0]))]
    if column.kind == "category":
        return _categories(j, values, gaps, width, power)
    numbers = _numbers(j, profile, scale) if len(values) > 1 else []
    return numbers + [_Dimension(j, GAP, height=width / 2)] * gaps


def _categories(j: int, codes: Floats, gaps: bool, width: float, power: float) -> list[_Dimension]:
    if len(codes) == 2 and not gaps:
        return [_Dimension(j, PAIR, codes[0], codes[1], height=width)]
    mark = width * 0.5 ** (1 / power)
    if len(codes) <= MAX_CATEGORIES:
        return [_Dimension(j, role, height=mark) for role in [*map(int, codes), *[GAP] * gaps]]
    limit = int(codes[-1]) + 1
    base, height = math.isqrt(limit) + 1, width * 0.25 ** (1 / power)
    digits = product((HIGH_DIGIT, LOW_DIGIT), range(base))
    marks = [_Dimension(j, role, digit, base, limit, height) for role, digit in digits]
    return marks + [_Dimension(j, GAP, height=mark)] * gaps


def _numbers(j: int, profile: Distribution, scale: str) -> list[_Dimension]:
    if scale not in STRETCHES:
        return [_number(j, profile, scale)]
    # The line is flat beyond the fences, so that wild values neither set its slope nor fly off.
    bounds = np.array(clip_bounds(profile.values, profile.mass))
    tame = Distribution(np.clip(profile.values, *bounds), profile.mass, profile.gaps)
    mean, deviation = tame.mean_and_deviation()
    rank = _number(j, profile, "rank")._replace(height=0.5)
    line = rank._replace(knots=bounds, ranks=(bounds - mean) / deviation * UNIFORM_DEVIATION)
    ends = np.unique(np.linspace(0, len(rank.knots) - 1, STRETCHES[scale] + 1).round().astype(int))
    spans = [slice(low, high + 1) for low, high in pairwise(ends)]
    return [line, *(rank._replace(knots=rank.knots[at], ranks=rank.ranks[at]) for at in spans)]


def _number(j: int, profile: Distribution, scale: str) -> _Dimension:
    values, mass = profile.values, profile.mass
    fill = quantiles(values, mass, [0.5])[0]
    if scale == "none":
        return _Dimension(j, VALUE, fill=fill)
    span = values[-1] - values[0]
    if scale == "minmax":
        return _Dimension(j, VALUE, values[0], span, fill)
    if scale == "standard":
        return _Dimension(j, VALUE, *profile.mean_and_deviation(), fill)
    knots = values
    if len(values) > RANK_KNOTS:
        knots = np.unique(quantiles(values, mass, np.linspace(0, 1, RANK_KNOTS)))
        knots = np.union1d(knots, values[[0, -1]])
    ranks = ((np.cumsum(mass) - mass / 2) / mass.sum())[np.searchsorted(values, knots)]
    return _Dimension(j, VALUE, fill=fill, knots=knots, ranks=ranks)


def extended(encoding: Encoding, other: Encoding) -> Encoding:
    """`encoding`, followed by the dimensions of `other` that tell apart what it cannot."""
    dimensions = _dimensions(encoding)
    known = {(d.column, d.role) for d in dimensions}
    known |= {(d.column, int(c)) for d in dimensions if d.role == PAIR for c in (d.offset, d.span)}
    return _assemble(
        dimensions + [d for d in _dimensions(other) if (d.column, d.role) not in known]
    )


def _dimensions(encoding: Encoding) -> list[_Dimension]:
    cuts = encoding.knot_starts[1:-1]
    curves = np.split(encoding.knots, cuts), np.split(encoding.ranks, cuts)
    return list(map(_Dimension, *(field.tolist() for field in encoding[:6]), *curves))


def _assemble(dimensions: list[_Dimension]) -> Encoding:
    # Where no column varies, every row is at the same place on one dimension.
    dimensions = dimensions or [_Dimension(0, GAP, height=0.0)]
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
            elif role == GAP:
                value = 1.0 if cell != cell else 0.0
            elif role == PAIR:
                value = 0.0 if cell == offsets[d] else 1.0 if cell == spans[d] else 0.5
            elif role < 0:
                high = np.floor(cell / spans[d])
                digit = high if role == HIGH_DIGIT else cell - high * spans[d]
                value = 1.0 if digit == offsets[d] and cell < fills[d] else 0.0
            else:
                value = 1.0 if cell == role else 0.0
            out[i, d] = value * heights[d]

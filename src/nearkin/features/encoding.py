"""Turns the cells of a table into numbers on a common scale. Knows no labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearkin.data import Array, Column, Floats, Ints
from nearkin.jit import kernel

# What a dimension holds, where it is not the code of one category.
VALUE, GAP, PAIR = -1, -2, -3

# A column's rarer categories share one place, so that the width of a row stays bounded.
MAX_CATEGORIES = 256
# Rank scaling follows a column's distribution through this many points.
RANK_KNOTS = 64


class Encoding(NamedTuple):
    """How to fill each dimension of an encoded row. All but the knots have shape (dimensions,).

    VALUE is `(cell - offset) / span`, or the cell's rank where the dimension has knots. GAP marks a
    missing cell. PAIR tells the two categories `offset` and `span` apart. Any other role marks the
    category with that code, so that an unseen category is equally far from all the known ones.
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


def distribution(cells: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The distinct values present, ascending, and the weight of each, whatever the row order."""
    present = ~np.isnan(cells)
    cells, weights = cells[present] + 0.0, weights[present]
    if len(cells) == 0:
        return cells, weights
    if (weights == 1).all():
        cells = np.sort(cells)
    else:
        order = np.lexsort((weights, cells))
        cells, weights = cells[order], weights[order]
    starts = np.flatnonzero(np.concatenate(([True], cells[1:] != cells[:-1])))
    return cells[starts], np.add.reduceat(weights, starts)


def totals(codes: Array, weights: Floats, count: int = 0) -> Floats:
    """The weight that falls on each whole number from 0, at least `count` of them."""
    return np.asarray(np.bincount(codes.astype(np.int64, copy=False), weights, count), np.float64)


def quantiles(values: Floats, weights: Floats, shares: Sequence[float] | Floats) -> Floats:
    """The first of the ascending `values` at which each share of the weight is reached."""
    reached = np.cumsum(weights)
    return np.asarray(values[np.searchsorted(reached, np.multiply(shares, reached[-1]))])


def fit_encoding(
    rows: Floats, weights: Floats, columns: Sequence[Column], scale: str, power: float
) -> Encoding:
    """Fit an encoding to training rows. Constant and empty columns get no dimension.

    `power` is the metric's exponent, or 0 for one that only counts the columns that differ. Two
    different categories come out as far apart as the two ends of a scaled column of numbers.
    """
    # A balanced column of two values spans two standard deviations.
    width = 2.0 if scale == "standard" else 1.0
    lows, highs = rows.min(axis=0), rows.max(axis=0)  # NaN wherever a column has a gap
    dimensions: list[_Dimension] = []
    for j, column in enumerate(columns):
        gaps = bool(np.isnan(lows[j]))
        if column.kind != "category" and not gaps and scale in ("none", "minmax"):
            values, mass = np.unique([lows[j], highs[j]]), np.ones(2)
        else:
            values, mass = distribution(np.ascontiguousarray(rows[:, j]), weights)
        if len(values) + gaps < 2:
            continue
        if power == 0:
            dimensions.append(_Dimension(j, VALUE, fill=values[0] - 1 - abs(values[0])))
        elif column.kind == "category":
            dimensions += _categories(j, values, mass, gaps, width, power)
        else:
            if len(values) > 1:
                dimensions.append(_number(j, values, mass, scale))
            if gaps:
                dimensions.append(_Dimension(j, GAP, height=width / 2))
    return _assemble(dimensions or [_Dimension(0, GAP, height=0.0)])


def _categories(
    j: int, codes: Floats, mass: Floats, gaps: bool, width: float, power: float
) -> list[_Dimension]:
    if len(codes) == 2 and not gaps:
        return [_Dimension(j, PAIR, codes[0], codes[1], height=width)]
    commonest = np.sort(np.argsort(-mass, kind="stable")[:MAX_CATEGORIES])
    roles = [int(code) for code in codes[commonest]] + [GAP] * gaps
    return [_Dimension(j, role, height=width * 0.5 ** (1 / power)) for role in roles]


def _number(j: int, values: Floats, mass: Floats, scale: str) -> _Dimension:
    fill = quantiles(values, mass, [0.5])[0]
    if scale == "none":
        return _Dimension(j, VALUE, fill=fill)
    span = values[-1] - values[0]
    if scale == "minmax":
        return _Dimension(j, VALUE, values[0], span, fill)
    if scale == "standard":
        # Measured in spans, so that the squares of very large or small values stay in range.
        unit = (values - values[0]) / span
        mean = np.average(unit, weights=mass)
        deviation = np.sqrt(np.average((unit - mean) ** 2, weights=mass))
        return _Dimension(j, VALUE, values[0] + mean * span, deviation * span, fill)
    knots = values
    if len(values) > RANK_KNOTS:
        knots = np.unique(quantiles(values, mass, np.linspace(0, 1, RANK_KNOTS)))
        knots = np.union1d(knots, values[[0, -1]])
    ranks = ((np.cumsum(mass) - mass / 2) / mass.sum())[np.searchsorted(values, knots)]
    return _Dimension(j, VALUE, fill=fill, knots=knots, ranks=ranks)


def _assemble(dimensions: list[_Dimension]) -> Encoding:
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


@kernel
def rank_of(cell: float, knots: Floats, ranks: Floats, low: int, high: int) -> float:
    """Interpolate between the knots `low` to `high`, both included; flat beyond them."""
    cell = min(max(cell, knots[low]), knots[high])
    count = high - low
    while count > 1:
        half = count // 2
        low += half * (knots[low + half] <= cell)
        count -= half
    along = (cell - knots[low]) / (knots[low + 1] - knots[low])
    return ranks[low] + along * (ranks[low + 1] - ranks[low])  # type: ignore[no-any-return]


@kernel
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
                    value = rank_of(cell, knots, ranks, knot_starts[d], knot_starts[d + 1] - 1)
            elif role == GAP:
                value = 1.0 if cell != cell else 0.0
            elif role == PAIR:
                value = 0.0 if cell == offsets[d] else 1.0 if cell == spans[d] else 0.5
            else:
                value = 1.0 if cell == role else 0.0
            out[i, d] = value * heights[d]

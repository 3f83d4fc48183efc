"""The coordinates that a column can give a point: a scaled value, one-hot indicators, or cycles."""

from itertools import count, pairwise, product
from typing import NamedTuple

import numpy as np

from nearkin.data import Floats, Ints
from nearkin.tables.contents.base import Contents
from nearkin.tables.distribution import Distribution, clip_bounds, quantiles

# The roles of a `Dimension`. A role of 0 or more is the indicator of the category with that code.
VALUE, MISSING, BINARY, DIGIT, SINE, COSINE, CONTENT = -1, -2, -3, -4, -5, -6, -7
WAVES = (SINE, COSINE)
# With more categories than this, a code is written as one-hot digits, to keep points narrow.
MAX_CATEGORIES = 256
# The dimensions that such a column may take: 2 digits serve 1,024 categories, and 4 serve 65,536.
DIGIT_DIMENSIONS = 64
# Rank scaling follows a column's distribution through this many points.
RANK_KNOTS = 64
# The scales from which a monotone curve is learned: a column gives a straight line, and its rank
# cut into this many piecewise-linear bins.
CURVE_BINS = {"fine curve": 6, "rough curve": 1}
UNIFORM_DEVIATION = 12**-0.5
# Where weights are learned, a cycle has so many harmonics: enough for any pattern of seven days.
# The first has this height, at which they add about as much distance as one other column.
HARMONICS, FIRST_HARMONIC_HEIGHT = 3, 0.125


class Dimension(NamedTuple):
    """One coordinate of an encoded row: a function of one cell, times `height`.

    | Role | Function |
    |---|---|
    | VALUE | `(cell - offset) / span`, or with knots the line through them and their `ranks` |
    | MISSING | 1 for a missing cell |
    | BINARY | 0 for the category `offset`, 1 for the category `span`, and 0.5 for any other |
    | DIGIT | 1 where `codebook[cell] // span % fill` is `offset` |
    | SINE, COSINE | Harmonic `offset` of the `Cycle(fill, span)`, and 0 for a missing cell |
    | CONTENT | The next coordinate of the cell's text or vector, and 0 for a missing cell |

    VALUE takes a missing cell for `fill`. An unseen category is equally far from all the others.
    The digits of a column share one codebook, so that a category keeps them when its code changes.
    """

    column: int
    role: int
    offset: float = 0.0
    span: float = 1.0
    fill: float = 0.0
    height: float = 1.0
    knots: Floats = np.empty(0)
    ranks: Floats = np.empty(0)
    codebook: Ints = np.empty(0, np.int64)


class Cycle(NamedTuple):
    """A cell is counted in whole steps, `rate` for each of its units, and recurs after `period`."""

    rate: float
    period: float


def quantiles_used(scale: str) -> Floats:
    """The shares of a column's weight at which this scale looks up a value."""
    return np.append(np.linspace(0, 1, RANK_KNOTS if scale == "rank" else 2), 0.5)


def scaled_dimensions(j: int, found: Distribution, scale: str) -> list[Dimension]:
    """The scaled value of an ordered column, and an indicator if it has missing cells."""
    dimensions = []
    if len(found.values) > 1:
        dimensions = _curve(j, found, scale) if scale in CURVE_BINS else [_scaled(j, found, scale)]
    return dimensions + missing_dimensions(j, found, scale)


def missing_dimensions(j: int, found: Distribution, scale: str) -> list[Dimension]:
    """The indicator of an ordered column's missing cells, if it has any."""
    return [Dimension(j, MISSING, height=_range(scale) / 2)] * found.has_missing


def cycle_dimensions(j: int, cycles: list[Cycle], scale: str) -> list[Dimension]:
    """Fourier features. Under a plain scale they are a circle as wide as a scaled column."""
    count, height = (
        (HARMONICS, FIRST_HARMONIC_HEIGHT) if scale in CURVE_BINS else (1, _range(scale) / 2)
    )
    return [
        Dimension(j, role, harmonic, cycle.period, cycle.rate, height / harmonic)
        for cycle, harmonic, role in product(cycles, range(1, count + 1), WAVES)
    ]


def content_dimensions(
    j: int, contents: Contents, found: Distribution, scale: str, power: float
) -> list[Dimension]:
    """Two usual contents are about as far apart as two categories, and a gap is as far from any."""
    spread = contents.spread(contents.positions(found.values))
    extent = spread if scale == "none" else _range(scale)
    height = (
        1.0 if scale == "none" else contents.width ** (0.5 - 1 / min(power, 2)) * extent / spread
    )
    missing = [Dimension(j, MISSING, height=extent * 0.5**0.5)] * found.has_missing
    return [Dimension(j, CONTENT, height=height)] * contents.width + missing


def one_hot_dimensions(j: int, found: Distribution, scale: str, power: float) -> list[Dimension]:
    """Indicators that put two categories as far apart as the two ends of a scaled column."""
    codes, extent = found.values, _range(scale)
    if len(codes) == 2 and not found.has_missing:
        return [Dimension(j, BINARY, codes[0], codes[1], height=extent)]
    height = extent * 0.5 ** (1 / power)
    missing = [Dimension(j, MISSING, height=height)] * found.has_missing
    if len(codes) <= MAX_CATEGORIES:
        return [Dimension(j, int(code), height=height) for code in codes] + missing
    codebook = np.arange(int(codes[-1]) + 1)
    places, base = _digits_for(len(codebook))
    height = extent * (0.5 / places) ** (1 / power)
    return [
        Dimension(j, DIGIT, digit, base**place, base, height, codebook=codebook)
        for place, digit in product(range(places), range(base))
    ] + missing


def _digits_for(categories: int) -> tuple[int, int]:
    """The fewest digits that tell so many categories apart in `DIGIT_DIMENSIONS`, and the base."""
    places = next(n for n in count(2) if (DIGIT_DIMENSIONS // n) ** n >= categories)
    return places, next(base for base in count(2) if base**places >= categories)


def _range(scale: str) -> float:
    """The usual range of a scaled column. Two balanced values are two deviations apart."""
    return 2.0 if scale == "standard" else 1.0


def _curve(j: int, found: Distribution, scale: str) -> list[Dimension]:
    # The line is flat beyond the bounds, so that outliers neither set its slope nor fly off.
    bounds = np.array(clip_bounds(found.values, found.mass))
    mean, deviation = found._replace(
        values=np.clip(found.values, *bounds), moments=None
    ).mean_and_deviation()
    rank = _scaled(j, found, "rank")._replace(height=0.5)
    line = rank._replace(knots=bounds, ranks=(bounds - mean) / deviation * UNIFORM_DEVIATION)
    ends = np.unique(np.linspace(0, len(rank.knots) - 1, CURVE_BINS[scale] + 1).round().astype(int))
    bins = [slice(low, high + 1) for low, high in pairwise(ends)]
    return [line, *(rank._replace(knots=rank.knots[at], ranks=rank.ranks[at]) for at in bins)]


def _scaled(j: int, found: Distribution, scale: str) -> Dimension:
    values, mass = found.values, found.mass
    fill = quantiles(values, mass, [0.5])[0]
    if scale == "none":
        return Dimension(j, VALUE, fill=fill)
    if scale == "minmax":
        return Dimension(j, VALUE, values[0], values[-1] - values[0], fill)
    if scale == "standard":
        return Dimension(j, VALUE, *found.mean_and_deviation(), fill)
    knots = values
    if len(values) > RANK_KNOTS:
        knots = np.unique(quantiles(values, mass, np.linspace(0, 1, RANK_KNOTS)))
        knots = np.union1d(knots, values[[0, -1]])
    ranks = ((np.cumsum(mass) - mass / 2) / mass.sum())[np.searchsorted(values, knots)]
    return Dimension(j, VALUE, fill=fill, knots=knots, ranks=ranks)

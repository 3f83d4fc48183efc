"""What scaling needs to know of a column, in a form that does not depend on the order of rows."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from nearkin.data import Array, Floats

# Numbers from 0 to 1 are summed in two parts of this many steps, whose sums are whole and exact.
_PART = 1 << 26
# The share of a column at each end that may be outliers.
TAIL = 0.02


class Distribution(NamedTuple):
    """A column's distinct values, ascending, the weight of each, and whether any cell is missing.

    Values may be lumped together wherever no quantile is asked for; `moments` must then be given.
    """

    values: Floats
    mass: Floats
    has_missing: bool
    moments: tuple[Fraction, Fraction] | None = None

    def mean_and_deviation(self) -> tuple[float, float]:
        low, span = float(self.values[0]), float(self.values[-1] - self.values[0])
        sums = self.moments or moments(self.values, self.mass, low, span)
        mean, square = (part / Fraction(float(self.mass.sum())) for part in sums)
        variance = max(float(square - mean**2), _PART**-2)
        return low + float(mean) * span, variance**0.5 * span


def moments(values: Floats, mass: Floats, low: float, span: float) -> tuple[Fraction, Fraction]:
    """The weighted sums of `(values - low) / span` and of its square.

    Under whole weights these are exact to 52 bits, so the sums of shards add up to those of the
    whole table. Measuring in spans keeps the squares of huge or tiny values in range.
    """

    def total(shares: Floats) -> Fraction:
        coarse = np.floor(shares * _PART)
        fine = np.round((shares * _PART - coarse) * _PART)
        upper, lower = (Fraction(float((part * mass).sum())) for part in (coarse, fine))
        return (upper + lower / _PART) / _PART

    shares = (values - low) / span
    return total(shares), total(shares * shares)


def value_counts(cells: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """The distinct values present, ascending, and the weight of each, whatever the row order."""
    if weights is None:
        cells = np.sort(cells)
    else:
        order = np.lexsort((weights, cells))
        cells, weights = cells[order], weights[order]
    return sorted_value_counts(cells, weights)


def sorted_value_counts(cells: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """As `value_counts`, for cells that are in order already."""
    present = int(np.searchsorted(cells, np.nan))  # NaN sorts last.
    if present == 0:
        return np.empty(0), np.empty(0)
    new = np.ones(present + 1, dtype=bool)
    np.not_equal(cells[1:present], cells[: present - 1], out=new[1:present])
    bounds = np.flatnonzero(new)
    values = cells[bounds[:-1]] + 0.0  # -0.0 becomes 0.0
    if weights is None:
        return values, np.diff(bounds).astype(np.float64)
    return values, np.add.reduceat(weights[:present], bounds[:-1])


def nonuniform(weights: Floats) -> Floats | None:
    """The weights, or None where all are 1, which `value_counts` sorts far more quickly."""
    return None if (weights == 1).all() else weights


def bincount(codes: Array, weights: Floats, count: int = 0) -> Floats:
    """The weight that falls on each whole number from 0, at least `count` of them."""
    if (weights != np.round(weights)).any():  # Only whole numbers add up alike in any order.
        ascending = np.argsort(weights)
        codes, weights = codes[ascending], weights[ascending]
    return np.asarray(np.bincount(codes.astype(np.int64, copy=False), weights, count), np.float64)


def quantiles(values: Floats, weights: Floats, shares: Sequence[float] | Floats) -> Floats:
    """The first of the ascending `values` at which each share of the weight is reached."""
    reached = np.cumsum(weights)
    return np.asarray(values[np.searchsorted(reached, np.multiply(shares, reached[-1]))])


def clip_bounds(values: Floats, weights: Floats) -> tuple[float, float]:
    """Bounds that only outliers pass: well outside the bulk or, if that is flat, the range."""
    low, high = quantiles(values, weights, [TAIL, 1 - TAIL]).tolist()
    if low == high:
        low, high = values[[0, -1]].tolist()
    return low - (high - low) / 2, high + (high - low) / 2

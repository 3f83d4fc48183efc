"""The metrics, one record each. This module loads neither NumPy nor Numba, so help can list them.

A metric is three steps: prepare each row, apply a `Formula` to two prepared rows, and pass the
result through an increasing function. Only the formula is compiled code.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from nearkin.errors import NearkinError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Floats = NDArray[np.float64]

# The numbers by which kernels tell formulas and norms apart. Their order means nothing.
EUCLIDEAN, MANHATTAN, HALF_SQUARED, HAMMING, CHEBYSHEV, MINKOWSKI, JACCARD = range(7)
MAX_LATITUDE = math.pi / 2 + 1e-6  # A pole stays valid after rounding to float32.


class Formula(NamedTuple):
    """What `search.distance.measure` computes from two prepared rows, and how engines bound it.

    It is all that an engine knows of a metric, so it also decides which engines serve that metric.
    """

    code: int
    # The norm in which engines search: EUCLIDEAN, MANHATTAN, CHEBYSHEV, or HAMMING as a count.
    norm: int
    # Turns distances in `norm`, and the number of columns, into lower bounds on this formula.
    # None if they are such bounds already.
    from_norm: Callable[[Floats, int], Floats] | None = None
    p: float = 2.0
    # 0 if `norm` ranks points as this formula does. If not, the formula is at most
    # `columns ** excess` times the norm.
    excess: float = 0.0
    # The inverse of `from_norm`, for one radius.
    to_norm: Callable[[float, int], float] | None = None

    @property
    def kernel_args(self) -> tuple[int, float]:
        """The formula as kernels take it."""
        return self.code, self.p


def _half_square(radii: Floats, width: int) -> Floats:
    return radii * radii / 2


def _share_of_columns(radii: Floats, width: int) -> Floats:
    return radii / width


def _root_of_double(radius: float, width: int) -> float:
    return math.sqrt(2 * radius)


def _count_of_columns(radius: float, width: int) -> float:
    return radius * width


L1 = Formula(MANHATTAN, MANHATTAN)
L2 = Formula(EUCLIDEAN, EUCLIDEAN)
L_INF = Formula(CHEBYSHEV, CHEBYSHEV)
MISMATCH_SHARE = Formula(HAMMING, HAMMING, _share_of_columns, to_norm=_count_of_columns)
# Half the squared Euclidean distance, which is 1 - cos. Only for a metric that `normalizes`.
ONE_MINUS_COS = Formula(HALF_SQUARED, EUCLIDEAN, _half_square, to_norm=_root_of_double)
# Compares the sets of columns that are not 0, so its rows are always searched as sparse ones.
UNSHARED_SHARE = Formula(JACCARD, JACCARD)


def _minkowski(p: float) -> Formula:
    """L1, L2 or L_INF if it equals one; otherwise bounded by the nearest that is never larger."""
    power, bound = (1, L1) if p <= 1 else (2, L2) if p <= 2 else (math.inf, L_INF)
    return bound if p == power else Formula(MINKOWSKI, bound.norm, p=p, excess=1 / p - 1 / power)


class Metric(NamedTuple):
    """Everything that nearkin knows of a metric."""

    name: str
    description: str
    # The exponent under which columns add up: 0 where only the differing ones are counted, and
    # None where it is the caller's `p`.
    power: float | None
    # None for Minkowski's, which depends on `p`.
    formula: Formula | None
    aliases: tuple[str, ...] = ()
    # Maps read-only float64 rows to new rows, of any width. Each result must depend on its own row
    # alone, bit for bit.
    prepare: Callable[[Floats], Floats] | None = None
    # Whether rows are then scaled to length 1.
    normalizes: bool = False
    # Maps the formula's values to the reported distances. Points are ranked and tied by the former,
    # so this must grow at least in proportion: doubling a value at least doubles its distance.
    to_distance: Callable[[Floats], Floats] | None = None
    # The inverse of `to_distance`, for one radius. Without it a radius query measures every point.
    from_distance: Callable[[float], float] | None = None

    @property
    def changes_rows(self) -> bool:
        """Whether the formula is applied to other rows than the caller's."""
        return self.normalizes or self.prepare is not None

    @property
    def shift_invariant(self) -> bool:
        """Whether moving all rows by one vector is sure to keep every distance."""
        return not self.changes_rows

    def formula_for(self, p: float) -> Formula:
        """The formula, given the caller's Minkowski power."""
        return self.formula or _minkowski(float(p))


_ALL = (
    Metric("euclidean", "Euclidean (a straight line)", 2.0, L2, ("l2",)),
    Metric("manhattan", "Manhattan (the differences added up)", 1.0, L1, ("l1", "cityblock")),
    Metric("cosine", "cosine (the angle between rows)", 2.0, ONE_MINUS_COS, normalizes=True),
    Metric("hamming", "Hamming (the share of columns that differ)", 0.0, MISMATCH_SHARE),
    Metric("chebyshev", "Chebyshev (the largest difference)", math.inf, L_INF),
    Metric("minkowski", "Minkowski", None, None),
)
# The metrics that suit the columns of any table, which are those that a model offers.
METRICS = {metric.name: metric for metric in _ALL}
ALIASES = {alias: metric.name for metric in _ALL for alias in metric.aliases}


def _on_sphere(rows: Floats) -> Floats:
    """Latitudes and longitudes, in radians, as points on the sphere of radius 1."""
    import numpy as np

    if rows.shape[1] != 2:
        raise NearkinError(
            f"The haversine metric needs 2 columns, latitude and longitude, not {rows.shape[1]}."
        )
    latitude, longitude = np.ascontiguousarray(rows.T)
    for value in latitude[np.abs(latitude) > MAX_LATITUDE][:1]:
        raise NearkinError(
            f"The haversine metric takes radians, but a latitude is {value:g}, beyond ±π/2.\n"
            "Put latitude before longitude, and convert degrees with np.radians."
        )
    ring = np.cos(latitude)
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])


def _arc(chords: Floats) -> Floats:
    import numpy as np

    return 2 * np.arcsin(np.minimum(chords / 2, 1))


def _chord(arc: float) -> float:
    return 2 * math.sin(min(arc, math.pi) / 2)


# The metrics for rows of one special kind, which only an index offers.
INDEX_METRICS = {
    "haversine": Metric(
        "haversine",
        "haversine (the angle between two places on a sphere)",
        2.0,
        L2,
        prepare=_on_sphere,
        to_distance=_arc,
        from_distance=_chord,
    ),
    "jaccard": Metric(
        "jaccard", "Jaccard (the share of two sets not in both)", 0.0, UNSHARED_SHARE
    ),
}

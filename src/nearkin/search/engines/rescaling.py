"""Centres, scales and clips points, so that float32 can hold them and their squares."""

import math
from typing import NamedTuple

import numpy as np

from nearkin._util.jit import inline
from nearkin.data import Array, Floats
from nearkin.search.sampling import SMALL_SAMPLE_SIZE, spread_indices
from nearkin.search.simd.memory import masked_load
from nearkin.search.simd.vector import Lanes, convert, maximum, minimum


class Rescaling(NamedTuple):
    """The map `(x - origins[i]) * scale`, clipped to plus or minus `limit` in each column.

    There is one origin, or one for each cluster. The scale is a power of two, so it is exact.
    Clipping never moves two points apart, so a lower bound on a rescaled distance, divided by the
    scale, is a lower bound on the true one.

    The points' own type holds the origins and the scale, so float32 points need not be widened. If
    a difference overflows that type, it was beyond the limit anyway.
    """

    origins: Floats
    scale: float
    limit: float


def fit_rescaling(points: Array, dtype: type = np.float32) -> Rescaling:
    """A rescaling that puts typical points near the origin, and lets no sum of squares overflow."""
    sample = points[spread_indices(len(points), SMALL_SAMPLE_SIZE)].astype(np.float64)
    # The middle half's mean ignores outliers, and is exact for a constant column after the clip.
    middle = np.sort(sample, axis=0)[len(sample) // 4 : len(sample) - len(sample) // 4]
    origin = as_origins(np.clip(middle.mean(axis=0), middle[0], middle[-1]), points)
    extents = np.sort(np.abs(sample - origin).max(axis=1))
    exponent, own = math.frexp(extents[len(extents) // 2] or extents[-1])[1], np.finfo(points.dtype)
    scale = 2.0 ** -max(exponent, own.minexp, -900)
    limit = math.sqrt(float(np.finfo(dtype).max) / points.shape[1]) / 64
    return Rescaling(origin[None], scale, min(limit, float(own.max) * scale))


def as_origins(origins: Floats, points: Array) -> Floats:
    """Origins, rounded to values that the points' type holds."""
    return origins.astype(points.dtype).astype(np.float64)


def rescaled(rows: Array, rescaling: Rescaling, origins: Array | int = 0) -> Array:
    """Rows as float32, rescaled about one of the origins, or each about its own."""
    with np.errstate(over="ignore"):
        values = rows - rescaling.origins[origins].astype(rows.dtype)
        values *= rescaling.scale
    return np.asarray(values.clip(-rescaling.limit, rescaling.limit, out=values), np.float32)


@inline
def load_origin(rows: Array, column: int, lanes: int, rescaling: Rescaling, origin: int) -> Lanes:
    """A vector of an origin's coordinates from `column` on, in the type of `rows`."""
    place = origin * rows.shape[1] + column
    return convert(masked_load(rescaling.origins, place, lanes), rows.dtype)


@inline
def load_rescaled(
    rows: Array, row: int, column: int, lanes: int, rescaling: Rescaling, origin: Lanes
) -> Lanes:
    """A float32 vector of a row's coordinates from `column` on, with 0 outside the bits `lanes`."""
    values = (masked_load(rows, row * rows.shape[1] + column, lanes) - origin) * rescaling.scale
    return minimum(maximum(convert(values, np.float32), -rescaling.limit), rescaling.limit)

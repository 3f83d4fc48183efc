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
    """

    origins: Floats
    scale: float
    limit: float


def fit_rescaling(points: Array, dtype: type = np.float32) -> Rescaling:
    """A rescaling that puts typical points near the origin, and lets no sum of squares overflow."""
    sample = points[spread_indices(len(points), SMALL_SAMPLE_SIZE)].astype(np.float64)
    # The middle half's mean ignores outliers, and is exact for a constant column after the clip.
    middle = np.sort(sample, axis=0)[len(sample) // 4 : len(sample) - len(sample) // 4]
    origin = np.clip(middle.mean(axis=0), middle[0], middle[-1])
    extents = np.sort(np.abs(sample - origin).max(axis=1))
    exponent = math.frexp(extents[len(extents) // 2] or extents[-1])[1]
    limit = math.sqrt(float(np.finfo(dtype).max) / points.shape[1]) / 64
    return Rescaling(origin[None], 2.0 ** -max(exponent, -900), limit)


def rescaled(rows: Array, rescaling: Rescaling, origins: Array | int = 0) -> Array:
    """Rows as float32, rescaled about one of the origins, or each about its own."""
    values = rows - rescaling.origins[origins]
    with np.errstate(over="ignore"):
        values *= rescaling.scale
    return np.asarray(values.clip(-rescaling.limit, rescaling.limit, out=values), np.float32)


@inline
def load_rescaled(
    rows: Array, row: int, column: int, lanes: int, rescaling: Rescaling, origin: int
) -> Lanes:
    """A float64 vector of a row's coordinates from `column` on, with 0 outside the bits `lanes`."""
    width = rows.shape[1]
    values = convert(masked_load(rows, row * width + column, lanes), np.float64)
    values = (
        values - masked_load(rescaling.origins, origin * width + column, lanes)
    ) * rescaling.scale
    return minimum(maximum(values, -rescaling.limit), rescaling.limit)

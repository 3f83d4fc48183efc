"""Moves and scales points to where float32 can hold them."""

import math
from typing import NamedTuple

import numpy as np

from nearkin._util.jit import inline
from nearkin.data import Array, Floats, Ints
from nearkin.search.memory import load_some
from nearkin.search.simd import Lanes, convert, maximum, minimum

FRAME_SAMPLE = 63  # An origin need only be among the points.
GOLDEN = 0.6180339887498949


class Frame(NamedTuple):
    """Coordinates `(x - origins[i]) * scale`, each cut off at plus or minus `edge`.

    The scale is a power of two, so it is exact. Cutting off never moves two points apart, so a
    lower bound on a distance in the frame is a lower bound on the true one.
    """

    origins: Floats
    scale: float
    edge: float


def scattered(total: int, count: int) -> Ints:
    """The first `count` numbers of a shuffle of `range(total)` that covers the range evenly."""
    stride = round(total * GOLDEN)
    while math.gcd(stride, total) != 1:
        stride += 1
    numbers = np.arange(0, min(count, total) * stride, stride)
    return numbers - numbers // total * total


def find_frame(points: Array, dtype: type = np.float32) -> Frame:
    """A frame in which typical points are near the origin and no sum of squares overflows."""
    sample = points[scattered(len(points), FRAME_SAMPLE)].astype(np.float64)
    # The middle half's mean ignores outliers, and is exact for a constant column after the clip.
    middle = np.sort(sample, axis=0)[len(sample) // 4 : len(sample) - len(sample) // 4]
    origin = np.clip(middle.mean(axis=0), middle[0], middle[-1])
    reaches = np.sort(np.abs(sample - origin).max(axis=1))
    exponent = math.frexp(reaches[len(reaches) // 2] or reaches[-1])[1]
    edge = math.sqrt(float(np.finfo(dtype).max) / points.shape[1]) / 64
    return Frame(origin[None], 2.0 ** -max(exponent, -900), edge)


@inline
def framed(rows: Array, row: int, column: int, lanes: int, frame: Frame, origin: int) -> Lanes:
    """A float64 vector of a row's coordinates from `column` on, with 0 outside the bits `lanes`."""
    width = rows.shape[1]
    values = convert(load_some(rows, row * width + column, lanes), np.float64)
    values = (values - load_some(frame.origins, origin * width + column, lanes)) * frame.scale
    return minimum(maximum(values, -frame.edge), frame.edge)

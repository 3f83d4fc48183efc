"""Samples of rows that need no random generator, so every run takes the same ones."""

import math

import numpy as np

from nearkin.data import Ints

SMALL_SAMPLE_SIZE = 63  # Enough to find an origin among the points, and their rough range.
GOLDEN = 0.6180339887498949


def spread_indices(total: int, count: int) -> Ints:
    """The first `count` of a permutation of `range(total)` whose every prefix is spread evenly."""
    stride = round(total * GOLDEN)
    while math.gcd(stride, total) != 1:
        stride += 1
    numbers = np.arange(0, min(count, total) * stride, stride)
    return numbers - numbers // total * total

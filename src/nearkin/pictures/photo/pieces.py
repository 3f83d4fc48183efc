"""A piece of ink and its box: a connected component, a part of one, or several together."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from xxhash import xxh3_128_intdigest

from nearkin.data import Floats, Pixels
from nearkin.pictures.photo.redraw import pen_width

INKED = 70  # The level from which a pixel is ink. Fainter ones only soften its edge.
# The ink of a plain stroke spreads from its axis by under these shares of its width and length.
PLAIN_PEN, PLAIN_BEND = 0.35, 0.03
PLAIN_LENGTH = 1.4  # It is at most this many times as long as the diagonal of its box.


@dataclass(eq=False)
class Piece:
    """Some ink. `levels` covers its box and a margin of one pixel."""

    levels: Pixels
    top: int
    left: int
    bottom: int
    right: int
    area: int
    # The component that it was cut from, if any.
    whole: "Piece | None" = None

    @classmethod
    def of(cls, levels: Pixels, top: int, left: int, whole: "Piece | None" = None) -> Self:
        """The ink of an array that has a margin, and whose corner lies at `top` and `left`."""
        inked = levels > INKED
        rows, columns = np.flatnonzero(inked.any(axis=1)), np.flatnonzero(inked.any(axis=0))
        y, x, bottom, right = int(rows[0]), int(columns[0]), int(rows[-1]) + 1, int(columns[-1]) + 1
        own, area = levels[y - 1 : bottom + 1, x - 1 : right + 1], int(np.count_nonzero(inked))
        return cls(own, top + y, left + x, top + bottom, left + right, area, whole)

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def size(self) -> int:
        return max(self.height, self.width)

    @cached_property
    def content(self) -> Hashable:
        """Equal for pieces with the same levels."""
        return self.levels.shape, xxh3_128_intdigest(self.levels.tobytes())

    @cached_property
    def centre(self) -> float:
        """The column of its centroid."""
        mass = self.levels.sum(axis=0, dtype=np.int64)
        return float(self.left - 0.5 + mass @ np.arange(len(mass)) / mass.sum())

    @cached_property
    def pen(self) -> float:
        """The width of its strokes."""
        return pen_width(self.levels > INKED)

    @cached_property
    def is_plain(self) -> bool:
        """Whether it is a dot or one fairly straight stroke, as a 1 is and most clutter too."""
        if self.area > self.pen * (PLAIN_LENGTH * np.hypot(self.height, self.width) + 2 * self.pen):
            return False
        y, x = np.nonzero(self.levels > INKED)
        down, across = y - y.mean(), x - x.mean()
        yy, xy, xx = (down * down).sum(), (down * across).sum(), (across * across).sum()
        least = ((xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)) / len(y)
        return bool(least < (PLAIN_PEN * self.pen + PLAIN_BEND * self.size) ** 2)

    @property
    def is_shaped(self) -> bool:
        """Whether it is more than a blot or a plain stroke, and so was surely written."""
        return self.size > 4 * self.pen and not self.is_plain


def join(pieces: Sequence[Piece]) -> Piece:
    """Several pieces as one."""
    if len(pieces) == 1:
        return pieces[0]
    top, left = min(p.top for p in pieces), min(p.left for p in pieces)
    bottom, right = max(p.bottom for p in pieces), max(p.right for p in pieces)
    levels = np.zeros((bottom - top + 2, right - left + 2), np.uint8)
    for p in pieces:
        under = levels[p.top - top : p.bottom - top + 2, p.left - left : p.right - left + 2]
        np.maximum(under, p.levels, out=under)
    return Piece(levels, top, left, bottom, right, sum(p.area for p in pieces))


def boxes(pieces: Sequence[Piece]) -> Floats:
    """The tops, lefts, bottoms and rights: shape (4, n)."""
    return np.array([(p.top, p.left, p.bottom, p.right) for p in pieces], float).reshape(-1, 4).T


def gaps(some: Sequence[Piece], others: Sequence[Piece]) -> tuple[Floats, Floats]:
    """The gaps down and across between each of some boxes and each other; negative if none."""
    a, b = boxes(some)[:, :, None], boxes(others)[:, None]
    down, across = np.maximum(a[:2], b[:2]) - np.minimum(a[2:], b[2:])
    return down, across


def typical(values: Sequence[float], pieces: Sequence[Piece]) -> float:
    """The median of a value for each piece, weighted by their ink."""
    order = np.argsort(values, kind="stable")
    total = np.cumsum([pieces[n].area for n in order])
    return float(values[order[np.searchsorted(total, total[-1] / 2)]])

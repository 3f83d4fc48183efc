"""The recipe that turns the rows of a table into the points that are searched."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearkin.data import Floats, Ints
from nearkin.features.encoding import Encoding, encode
from nearkin.jit import kernel
from nearkin.threads import map_chunks

# Cells encoded in one task: the scratch rows stay in the second-level cache.
CHUNK_CELLS = 1 << 16


@dataclass(frozen=True, eq=False)
class TableRecipe:
    """An encoding and, for a learned distance, a linear map of the encoded row.

    A point is each encoded dimension times its gain, less those whose gain is zero, followed by the
    blends `encoded @ mix`. `gains` has shape (dimensions,) and `mix` (dimensions, blends).
    """

    encoding: Encoding
    gains: Floats
    mix: Floats

    @classmethod
    def plain(cls, encoding: Encoding) -> "TableRecipe":
        width = len(encoding.columns)
        return cls(encoding, np.ones(width), np.empty((width, 0)))

    @cached_property
    def kept(self) -> Ints:
        return np.flatnonzero(self.gains)

    @cached_property
    def is_plain(self) -> bool:
        return self.mix.size == 0 and bool((self.gains == 1).all())

    @property
    def width(self) -> int:
        return len(self.kept) + int(self.mix.shape[1])

    def encode(self, rows: Floats) -> Floats:
        encoded = np.empty((len(rows), len(self.gains)))
        encode(_frozen(rows), *self.encoding, encoded)
        return encoded

    def transform(self, rows: Floats, threads: int | None = 1) -> Floats:
        """Points of shape (rows, width). A row gives the same bits in any batch."""
        points = np.empty((len(rows), self.width))

        def work(start: int, stop: int) -> None:
            if self.is_plain:
                encode(_frozen(rows[start:stop]), *self.encoding, points[start:stop])
            else:
                encoded = self.encode(rows[start:stop])
                _project(encoded, self.kept, self.gains, self.mix, points[start:stop])

        map_chunks(work, len(rows), max(1, CHUNK_CELLS // len(self.gains)), threads)
        return points

    def column_gaps(self, differences: Floats, columns: int, power: float) -> Floats:
        """What each column would add to a distance on its own, before the root is taken.

        `differences` holds differences of encoded rows; the result has shape (len, columns).
        """
        gaps = np.zeros((len(differences), columns))
        for column in np.unique(self.encoding.columns):
            own = self.encoding.columns == column
            part = differences[:, own]
            moved = np.abs(np.hstack([part * self.gains[own], part @ self.mix[own]]))
            gaps[:, column] = (moved**power if power else moved > 0).sum(axis=1)
        return gaps

    def carried_to(self, encoding: Encoding) -> "TableRecipe":
        """The same learned map on a refitted encoding. New dimensions get the median gain."""
        if self.is_plain:
            return TableRecipe.plain(encoding)
        known = {key: d for d, key in enumerate(zip(*self.encoding[:2], strict=True))}
        old = np.array([known.get(key, -1) for key in zip(*encoding[:2], strict=True)])
        sizes = np.sqrt(self.gains**2 + (self.mix**2).sum(axis=1))
        gains = np.where(old >= 0, self.gains[old], np.median(sizes[sizes > 0]))
        recipe = TableRecipe(encoding, gains, self.mix[old] * (old >= 0)[:, None])
        return recipe if recipe.width else TableRecipe.plain(encoding)


def _frozen(rows: Floats) -> Floats:
    """A read-only view, so that one compiled kernel serves writable and read-only rows alike."""
    view = rows.view()
    view.flags.writeable = False
    return view


@kernel
def _project(encoded: Floats, kept: Ints, gains: Floats, mix: Floats, out: Floats) -> None:
    """Each blend is summed in the order of the dimensions, which a matrix product does not keep."""
    for i in range(len(encoded)):
        for place in range(len(kept)):
            out[i, place] = encoded[i, kept[place]] * gains[kept[place]]
        blends = out[i, len(kept) :]
        for b in range(len(blends)):
            blends[b] = 0.0
        for d in range(len(gains)):
            value = encoded[i, d]
            if value != 0.0:
                for b in range(len(blends)):
                    blends[b] += value * mix[d, b]

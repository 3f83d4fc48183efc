"""The recipe that turns the rows of a table into the points that are searched."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearkin._util.jit import noalloc_kernel, read_only
from nearkin._util.threads import map_chunks
from nearkin.data import Floats, Ints
from nearkin.tables.encoding import Encoding, encode, extended

# Cells encoded in one task: the scratch rows stay in the second-level cache.
CHUNK_CELLS = 1 << 16


@dataclass(frozen=True, eq=False)
class TableTransformer:
    """An encoding and, for a learned distance, a linear map of the encoded row.

    Each encoded dimension, times its gain, is added to its slot of the point; the slot -1 is none.
    After the slots come the blends, `encoded @ mix`. `gains` and `slots` have shape (dimensions,),
    and `mix` (dimensions, blends).
    """

    encoding: Encoding
    gains: Floats
    slots: Ints
    mix: Floats

    @classmethod
    def plain(cls, encoding: Encoding) -> "TableTransformer":
        width = len(encoding.columns)
        return cls(encoding, np.ones(width), np.arange(width), np.empty((width, 0)))

    @cached_property
    def width(self) -> int:
        return int(self.slots.max()) + 1 + int(self.mix.shape[1])

    @cached_property
    def _is_plain(self) -> bool:
        same = (self.gains == 1) & (self.slots == np.arange(len(self.slots)))
        return self.mix.size == 0 and bool(same.all())

    def encode(self, rows: Floats) -> Floats:
        encoded = np.empty((len(rows), len(self.gains)))
        encode(read_only(np.ascontiguousarray(rows)), *self.encoding, encoded)
        return encoded

    def transform(self, rows: Floats, threads: int | None = 1) -> Floats:
        """Points of shape (rows, width). A row gives the same bits in any batch."""
        rows, points = np.ascontiguousarray(rows), np.empty((len(rows), self.width))

        def work(start: int, stop: int) -> None:
            if self._is_plain:
                encode(read_only(rows[start:stop]), *self.encoding, points[start:stop])
            else:
                encoded = self.encode(rows[start:stop])
                _project(encoded, self.gains, self.slots, self.mix, points[start:stop])

        map_chunks(work, len(rows), max(1, CHUNK_CELLS // len(self.gains)), threads)
        return points

    def column_gaps(self, differences: Floats, columns: int, power: float) -> Floats:
        """What each column would add to a distance on its own, before the root is taken.

        `differences` holds differences of encoded rows; the result has shape (len, columns).
        """
        gaps = np.zeros((len(differences), columns))
        for column, (own, effects) in self._effects.items():
            moved = np.abs(differences[:, own] @ effects)
            gaps[:, column] = (moved**power if power else moved > 0).sum(axis=1)
        return gaps

    @cached_property
    def _effects(self) -> dict[int, tuple[Ints, Floats]]:
        """Each column's dimensions, and the matrix by which they move a point."""
        effects = {}
        for column in np.unique(self.encoding.columns).tolist():
            own = np.flatnonzero(self.encoding.columns == column)
            slots = self.slots[own]
            direct = (slots[:, None] == np.unique(slots[slots >= 0])) * self.gains[own, None]
            effects[column] = own, np.hstack([direct, self.mix[own]])
        return effects

    def extended(self, plain: Encoding) -> "TableTransformer":
        """The same learned map, with a slot at the median gain for whatever `plain` adds to it."""
        encoding = extended(self.encoding, plain)
        added = len(encoding.columns) - len(self.gains)
        sizes = np.where(self.slots >= 0, self.gains, np.linalg.norm(self.mix, axis=1))
        return TableTransformer(
            encoding,
            np.append(self.gains, np.full(added, np.median(sizes))),
            np.append(self.slots, self.slots.max() + 1 + np.arange(added)),
            np.vstack([self.mix, np.zeros((added, self.mix.shape[1]))]),
        )


@noalloc_kernel
def _project(encoded: Floats, gains: Floats, slots: Ints, mix: Floats, out: Floats) -> None:
    """Sums run in the order of the dimensions, which a matrix product would not keep."""
    blends = mix.shape[1]
    first = out.shape[1] - blends
    for i in range(len(encoded)):
        for place in range(out.shape[1]):
            out[i, place] = 0.0
        for d in range(len(gains)):
            value = encoded[i, d]
            if slots[d] >= 0:
                out[i, slots[d]] += value * gains[d]
            for b in range(blends):
                out[i, first + b] += value * mix[d, b]

"""Lets an index store a repeated row once, and still answer with row numbers."""

import math

import numpy as np

from nearkin._util.jit import noalloc_kernel, read_only
from nearkin._util.threads import map_chunks
from nearkin.data import Array, Floats, Ints
from nearkin.search.rows import row_hashes

# A sample of 8 √n rows has 32 repeats for each further copy that the average row has.
SAMPLE_ROOTS = 8
REPEATS_TO_MERGE = 24
FEWEST_ROWS = 256  # Among fewer, looking for repeats takes longer than measuring them.


def repeats_often(points: Array) -> bool:
    """Whether a sample shows so many repeated rows that each is better stored once."""
    size = len(points)
    if size < FEWEST_ROWS:
        return False
    count = min(size, SAMPLE_ROOTS * math.isqrt(size))
    draws = row_hashes(np.arange(count, dtype=np.float64)[:, None]) % np.uint64(size)
    chosen = np.sort(draws.view(np.int64))
    hashes = np.sort(row_hashes(points[chosen[np.diff(chosen, prepend=-1) > 0]]))
    return int(np.count_nonzero(hashes[1:] == hashes[:-1])) >= REPEATS_TO_MERGE


@noalloc_kernel
def _list_copies(inverse: Ints, starts: Ints, rows: Array) -> None:
    """Sort rows by their point. `starts` comes in as where each point's rows end."""
    for row in range(len(inverse) - 1, -1, -1):
        starts[inverse[row]] -= 1
        rows[starts[inverse[row]]] = row


@noalloc_kernel
def _expand(
    distances: Floats, found: Ints, starts: Ints, rows: Array, nearest: tuple[Floats, Ints]
) -> None:
    """Replace each query's nearest points by their first k rows, by distance and then row.

    Points are numbered by their first rows, so the k first points hold the k first rows.
    """
    k = found.shape[1]
    for query in range(len(found)):
        for at in range(len(nearest[0])):
            nearest[0][at], nearest[1][at] = distances[query, at], found[query, at]
        count = 0
        for at in range(len(nearest[0])):
            distance, point = nearest[0][at], nearest[1][at]
            if count == k and distances[query, k - 1] < distance:
                break
            for copy in range(starts[point], starts[point + 1]):
                row, place = rows[copy], count
                while (
                    place
                    and distances[query, place - 1] == distance
                    and found[query, place - 1] > row
                ):
                    place -= 1
                    if place + 1 < k:
                        found[query, place + 1] = found[query, place]
                if place == k:
                    break
                found[query, place] = row
                if count < k:
                    distances[query, count] = distance
                    count += 1


class Copies:
    """The rows at each of `size` distinct points: point i has `rows[starts[i]:starts[i + 1]]`."""

    def __init__(self, inverse: Ints, size: int) -> None:
        self.starts = np.cumsum(np.bincount(inverse, minlength=size + 1))
        self.rows = np.empty(len(inverse), np.int32)
        _list_copies(inverse, self.starts, self.rows)

    def inverse(self) -> Ints:
        """The point of each row."""
        points = np.empty(len(self.rows), np.int64)
        points[self.rows] = np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))
        return points

    def expand(self, distances: Floats, found: Ints, threads: int | None) -> None:
        """Turn each query's nearest points into its nearest rows, in place."""
        k = found.shape[1]
        points = min(k, len(self.starts) - 1)
        starts, rows = read_only(self.starts), read_only(self.rows)

        def run(start: int, stop: int) -> None:
            nearest = np.empty(points), np.empty(points, np.int64)
            _expand(distances[start:stop], found[start:stop], starts, rows, nearest)

        map_chunks(run, len(found), 1 + (1 << 16) // k, threads)

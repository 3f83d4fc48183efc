"""The definition of distance between sparse rows."""

from typing import NamedTuple

import numpy as np

from nearkin._util.jit import inline, noalloc_kernel
from nearkin.data import Floats, Ints
from nearkin.metrics import EUCLIDEAN, HALF_SQUARED, JACCARD, MANHATTAN
from nearkin.search.distance import SAFE_SUM
from nearkin.search.simd.memory import get
from nearkin.search.simd.vector import abs, maximum, sqrt

PAST_THE_END = 2**63 - 1  # Later than any column.


class SparseRows(NamedTuple):
    """CSR form: row i has `values[starts[i]:starts[i + 1]]`, in those `columns`, which ascend."""

    starts: Ints
    columns: Ints
    values: Floats


@inline
def _merge(
    points: SparseRows, row: int, queries: SparseRows, query: int, code: int, unit: float
) -> tuple[float, float, int]:
    """The sum over two rows' differences in that unit, the largest, and the columns in both."""
    a, a_stop = get(points.starts, row), get(points.starts, row + 1)
    b, b_stop = get(queries.starts, query), get(queries.starts, query + 1)
    total, largest, shared = 0.0, 0.0, 0
    while (a < a_stop) | (b < b_stop):
        left = get(points.columns, a) if a < a_stop else PAST_THE_END
        right = get(queries.columns, b) if b < b_stop else PAST_THE_END
        x = get(points.values, a) if left <= right else 0.0
        q = get(queries.values, b) if right <= left else 0.0
        difference = abs(x - q) / unit
        total += difference if code == MANHATTAN else difference * difference
        largest = maximum(largest, difference)
        shared += left == right
        a += left <= right
        b += right <= left
    return total, largest, shared


@inline
def measure_pair(points: SparseRows, row: int, queries: SparseRows, query: int, code: int) -> float:
    """The distance between two rows: a float64 sum of direct differences, in column order."""
    stored = get(points.starts, row + 1) - get(points.starts, row)
    own = get(queries.starts, query + 1) - get(queries.starts, query)
    if (stored == 0 or own == 0) and (code == HALF_SQUARED) | (code == JACCARD):
        return 1.0 if stored + own else 0.0
    total, largest, shared = _merge(points, row, queries, query, code, 1.0)
    if code == JACCARD:
        return float((stored + own - 2 * shared) / (stored + own - shared))
    if code == HALF_SQUARED:  # Rows with no column in common all tie, free of rounding.
        return total * 0.5 if shared else 1.0
    if code == EUCLIDEAN and total < SAFE_SUM and largest > 0:
        return float(largest * sqrt(_merge(points, row, queries, query, code, largest)[0]))
    return float(sqrt(total)) if code == EUCLIDEAN else total


@noalloc_kernel
def unit_rows(starts: Ints, values: Floats) -> None:
    """Scale each row to length 1, in place. Proportional rows get the same bits."""
    for row in range(len(starts) - 1):
        peak = squares = np.float64(0)
        for at in range(starts[row], starts[row + 1]):
            peak = maximum(peak, abs(values[at]))
        for at in range(starts[row], starts[row + 1]):
            values[at] /= peak
            squares += values[at] * values[at]
        factor = 1 / sqrt(squares)
        for at in range(starts[row], starts[row + 1]):
            values[at] *= factor

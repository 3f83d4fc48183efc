"""A float32 matrix product for kernels, which gives a row the same bits in any batch."""

import numpy as np

from nearkin._util.jit import inline
from nearkin.data import Array
from nearkin.search.simd.memory import get, masked_load, store
from nearkin.search.simd.vector import LANES, first_lanes, full, multiply_add

ROWS = 6  # Multiplied at once, so that their sums fill the registers.


@inline
def multiply(rows: Array, matrix: Array, out: Array, first: int) -> None:
    """Write `rows[:ROWS, :len(matrix)] @ matrix` to `out`, from the flat place `first` on.

    All three are C-ordered. Whole vectors are written, with 0 beyond the matrix's last column.
    """
    (count, width), apart, step = matrix.shape, rows.shape[1], out.shape[1]
    for column in range(0, width, LANES):
        lanes = first_lanes(width - column)
        a = b = c = d = e = f = full(np.float32(0), LANES)
        for term in range(count):
            weights = masked_load(matrix, term * width + column, lanes)
            a = multiply_add(weights, full(get(rows, term), LANES), a)
            b = multiply_add(weights, full(get(rows, apart + term), LANES), b)
            c = multiply_add(weights, full(get(rows, 2 * apart + term), LANES), c)
            d = multiply_add(weights, full(get(rows, 3 * apart + term), LANES), d)
            e = multiply_add(weights, full(get(rows, 4 * apart + term), LANES), e)
            f = multiply_add(weights, full(get(rows, 5 * apart + term), LANES), f)
        at = first + column
        store(out, at, a)
        store(out, at + step, b)
        store(out, at + 2 * step, c)
        store(out, at + 3 * step, d)
        store(out, at + 4 * step, e)
        store(out, at + 5 * step, f)

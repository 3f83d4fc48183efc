"""Checks rows of numbers, and finds the repeated ones by hashing their content."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearkin._util.jit import inline, noalloc_kernel, read_only
from nearkin.data import Array, Ints
from nearkin.errors import NearkinError
from nearkin.search.simd.memory import get, load, prefetch
from nearkin.search.simd.vector import LANES, abs, first_lanes

LARGEST = 1e150  # Squares of differences, summed over ten million columns, still fit a float64.
READ_AHEAD = 1024  # Values. The processor itself does not look beyond the end of a page.
GOLDEN, MIX_A, MIX_B = map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))
HALF = np.uint64(32)

Sparse: TypeAlias = Any  # A SciPy sparse array or matrix, which has no annotations.


def is_sparse(rows: Any) -> bool:
    """Whether `rows` is a SciPy sparse array or matrix. Asking does not load SciPy."""
    return hasattr(rows, "tocsr")


def as_csr(rows: Any, name: str) -> Sparse:
    """A float64 CSR copy of dense or sparse rows, with columns in order and no 0 stored."""
    from scipy.sparse import csr_array

    if is_sparse(rows):
        _check_form(rows, name)
        given = rows.tocsr()
        copy = csr_array((given.data, given.indices, given.indptr), given.shape, copy=True)
        try:
            copy.check_format()
        except ValueError as error:
            raise NearkinError(f"{name} is not a valid sparse matrix: {error}.") from None
        copy.sum_duplicates()
        copy.data = copy.data.astype(np.float64, copy=False)
        if not copy.data.all():
            copy.eliminate_zeros()
        return copy
    dense = as_rows(rows, name)
    places, width = np.flatnonzero(dense != 0), dense.shape[1]
    starts = np.searchsorted(places, np.arange(len(dense) + 1) * width)
    values = dense.take(places).astype(np.float64, copy=False)
    return csr_array((values, places - places // width * width, starts), dense.shape)


def as_rows(rows: Any, name: str) -> Array:
    """`rows` as a two-dimensional array of real numbers, not copied if it is one already."""
    if type(rows) is np.ndarray and rows.ndim == 2 and rows.dtype.kind == "f":
        return rows
    if is_sparse(rows):
        raise NearkinError(
            f"{name} is a sparse matrix, but the index holds dense rows.\n"
            f"Pass {name}.toarray(), or build the index on sparse rows."
        )
    if isinstance(rows, np.ma.MaskedArray):
        rows = np.ma.filled(rows.astype(np.float64), np.nan)
    try:
        array = np.asarray(rows)
        if array.dtype.kind == "O":
            array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise NearkinError(f"{name} must be rows of numbers, all of one length: {error}") from None
    _check_form(array, name)
    return array


def _check_form(array: Array | Sparse, name: str) -> None:
    if array.dtype.kind not in "fiub":
        raise NearkinError(f"{name} must hold real numbers, but its type is {array.dtype}.")
    if array.ndim != 2:
        raise NearkinError(
            f"{name} must have the shape (rows, columns), not {array.shape}.\n"
            "For one row use reshape(1, -1), and for one column reshape(-1, 1)."
        )


@noalloc_kernel
def _all_usable(rows: Array) -> bool:
    largest, unusable = rows.dtype.type(min(LARGEST, np.finfo(rows.dtype).max)), 0
    whole = rows.size // LANES * LANES
    for at in range(0, whole, LANES):
        prefetch(rows, at + READ_AHEAD)
        unusable |= ~(abs(load(rows, at, LANES)) <= largest)
    for at in range(whole, rows.size):
        unusable |= not abs(get(rows, at)) <= largest
    return not unusable & first_lanes(LANES)


def _known_usable(X: Array) -> bool:
    """Whether the kernel can read the values, and finds no fault."""
    readable = X.dtype.char in "fd" and X.dtype.isnative and X.flags.c_contiguous
    return readable and _all_usable(read_only(X))


def check_rows(X: Array | Sparse, *, name: str = "X", first: int = 0) -> None:
    """Refuse NaN, infinity, and values whose squares would overflow. One limit fits all metrics.

    A message calls the rows `name`, and counts them from `first`.
    """
    if X.dtype.kind != "f":
        return
    if is_sparse(X):
        rows: Sparse = X
        rows = rows.tocsr()
        if _known_usable(rows.data[None]):
            return
        for at in np.flatnonzero(~(np.abs(rows.data) <= np.float64(LARGEST)))[:1]:
            row = np.searchsorted(rows.indptr, at, side="right") - 1
            raise _unusable(rows.data[at], f"{name}[{first + row}, {rows.indices[at]}]")
        return
    if _known_usable(X):
        return
    for row, column in np.argwhere(~(np.abs(X) <= np.float64(LARGEST)))[:1]:
        raise _unusable(X[row, column], f"{name}[{first + row}, {column}]")


def _unusable(value: float, place: str) -> NearkinError:
    if np.isnan(value):
        return NearkinError(f"{place} is NaN.\nFill in or drop missing values first.")
    if np.isinf(value):
        return NearkinError(f"{place} is infinite.\nCorrect the value, or drop its row.")
    return NearkinError(
        f"{place} is {value:g}, so large that its square would overflow.\n"
        f"Scale the column to within ±{LARGEST:g}."
    )


@inline
def _mix(state: np.uint64) -> np.uint64:
    state = (state ^ (state >> HALF)) * MIX_A
    state = (state ^ (state >> HALF)) * MIX_B
    return state ^ (state >> HALF)


@noalloc_kernel
def _hash_rows(rows: Array, seed: np.uint64, out: Array) -> None:
    """Mix each value with a key for its column, and add them up: no value waits for another."""
    for row in range(len(rows)):
        state, key = seed, _mix(seed + GOLDEN)
        for column in range(rows.shape[1]):
            value = np.float64(rows[row, column])
            key += GOLDEN
            state += _mix(
                np.float64(value + 0.0 if value == value else np.nan).view(np.uint64) ^ key
            )
        out[row] = _mix(state)


def row_hashes(X: Array | Sparse, seed: int = 0) -> NDArray[np.uint64]:
    """A well-mixed hash of each row's content alone. All NaNs are equal, and so are both zeros.

    A sparse row's hash does not depend on how it is stored, but is not that of its dense form.
    """
    if is_sparse(X):
        rows = as_csr(X, "X")
        sums = np.zeros(rows.nnz + 1, np.uint64)
        np.cumsum(row_hashes(np.column_stack([rows.indices, rows.data]), seed), out=sums[1:])
        halves = np.diff(sums[rows.indptr]).view(np.uint32).reshape(-1, 2)
        return row_hashes(halves.astype(np.float64), seed)
    hashes = np.empty(len(X), np.uint64)
    _hash_rows(read_only(np.ascontiguousarray(X)), np.uint64(int(seed) % 2**64), hashes)
    return hashes


@noalloc_kernel
def _number_rows(rows: Array, slots: Ints, table: Array, first: Ints) -> int:
    """Replace each row's slot in an open hash table by the number of its distinct row."""
    count = 0
    for row in range(len(rows)):
        if row + 16 < len(rows):
            prefetch(table, slots[row + 16] & len(table) - 1)
        slot = slots[row] & len(table) - 1
        mark = slots[row] >> 32 << 32  # Part of the hash, which spares most looks at other rows.
        while table[slot]:
            if table[slot] >> 32 << 32 == mark:
                other = first[table[slot] - mark - 1]
                same = True
                for column in range(rows.shape[1]):
                    a, b = rows[row, column], rows[other, column]
                    same &= (a == b) | ((a != a) & (b != b))
                if same:
                    break
            slot = slot + 1 & len(table) - 1
        else:
            first[count] = row
            count += 1
            table[slot] = mark + count
        slots[row] = table[slot] - mark - 1
    return count


def _distinct_sparse_rows(rows: Sparse) -> tuple[Ints, Ints]:
    """Group rows by their hashes, with one seed after another until each group's rows are equal."""
    seed = 0
    while True:
        halves = row_hashes(rows, seed).view(np.uint32).reshape(-1, 2)
        first, inverse = distinct_rows(halves.astype(np.float64))
        rebuilt = rows[first[inverse]]
        if all(
            np.array_equal(getattr(rows, part), getattr(rebuilt, part), equal_nan=True)
            for part in ("indptr", "indices", "data")
        ):
            return first, inverse
        seed += 1


def distinct_rows(X: Array | Sparse) -> tuple[Ints, Ints]:
    """The first row number of each distinct row, ascending, and the distinct row of each row.

    All NaNs are equal, and so are 0.0 and -0.0. Hashes only find rows; their values are compared.
    """
    if is_sparse(X):
        return _distinct_sparse_rows(as_csr(X, "X"))
    X = read_only(np.ascontiguousarray(X))
    inverse = row_hashes(X).view(np.int64)
    first = np.empty(len(X), np.int64)
    table = np.zeros(1 << (len(X) * 5 // 4).bit_length(), np.int64)
    return first[: _number_rows(X, inverse, table, first)].copy(), inverse

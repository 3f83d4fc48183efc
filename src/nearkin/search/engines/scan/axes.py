"""Finds the principal axes of a sample, and how many rows a bound from the first few would keep.

All of it decides speed only. `contract` makes any matrix safe for that bound. BLAS is held to one
thread, as its idle ones would spin while the search runs.
"""

import numpy as np

from nearkin._util.threads import map_chunks, one_blas_thread
from nearkin.data import Array, Floats

GLANCE_ROWS = 48
TRIAL_QUERIES = 48
NEAR_RANK, FAR_RANK = 3, 16  # The neighbours in a sample that show how distances grow with rank.
TINY = 1e-30
LEAST_EIGENVALUE = 1e-13  # Relative to the largest: below it, float32's rounding decides an axis.
CHUNK_PRODUCTS = 50_000_000  # About a millisecond.


def _product(rows: Array, matrix: Array, threads: int | None) -> Array:
    """`rows @ matrix`, on nearkin's own threads."""
    chunk = max(len(rows) // 4, CHUNK_PRODUCTS // matrix.size, 1)
    with one_blas_thread(wait=False):
        return np.vstack(map_chunks(lambda a, b: rows[a:b] @ matrix, len(rows), chunk, threads))


def _directions(rows: Array) -> Array:
    """Rows at length 1, so that no outlier claims an axis."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return np.asarray(rows / np.maximum(lengths, TINY**0.5)[:, None])


def effective_dimension(rows: Array) -> float:
    """The participation ratio of centred rows: their width if the variance is spread evenly."""
    directions = _directions(rows)
    cosines = np.triu(np.einsum("ik,jk->ij", directions, directions), 1)
    return len(rows) * (len(rows) - 1) / 2 / max(float((cosines * cosines).sum()), TINY)


def principal_axes(rows: Array, count: int, threads: int | None) -> Array:
    """About the leading axes of centred rows, shape (width, count), by one subspace iteration.

    They are the left singular vectors of the covariance times some of the rows.
    """
    rows = _directions(rows)
    start = np.resize(rows, (count, rows.shape[1]))
    span = _product(rows.T, _product(rows, start.T, threads), threads).astype(np.float64)
    with one_blas_thread(wait=False):
        squares, turn = np.linalg.eigh(span.T @ span)
        lengths = np.sqrt(np.maximum(squares, LEAST_EIGENVALUE * squares[-1] + TINY))
        return np.asarray(span @ (turn / lengths)[:, ::-1], np.float32)


def contract(axes: Array) -> Array:
    """Float32 axes, scaled down until no vector grows when it is projected on them.

    The squared norm of a matrix A is at most the largest row sum of |AᵀA|. Rounding each entry of A
    by a relative 2⁻²⁴ adds at most 2⁻²⁴ √count to its norm.
    """
    axes = axes.astype(np.float64)
    with one_blas_thread(wait=False):
        norm = np.sqrt(np.abs(axes.T @ axes).sum(axis=1).max() + TINY)
    return np.asarray(axes / (norm * (1 + 2.0**-23 * axes.shape[1] ** 0.5)), np.float32)


def _squared_distances(rows: Array) -> Array:
    """From each of the first TRIAL_QUERIES rows to each of the others."""
    sizes = np.einsum("ij,ij->i", rows, rows)
    with one_blas_thread(wait=False):
        products = rows[:TRIAL_QUERIES] @ rows[TRIAL_QUERIES:].T
    return np.asarray(sizes[:TRIAL_QUERIES, None] + sizes[TRIAL_QUERIES:] - 2 * products)


def kept_shares(
    rows: Array, axes: Array, counts: list[int], share: float, threads: int | None
) -> list[Floats]:
    """For each count of axes, the share of the rows that each of a few queries could not rule out.

    A query's radius is that of its nearest `share` of the rows. Since a sample may hold none of
    those, it is extrapolated by a power law from the nearest that the sample does hold.
    """
    squares = np.maximum(np.sort(_squared_distances(rows)), TINY)
    wanted = share * squares.shape[1]
    growth = np.log(squares[:, FAR_RANK - 1]) - np.log(squares[:, NEAR_RANK - 1])
    power = np.median(growth) / np.log((FAR_RANK - 0.5) / (NEAR_RANK - 0.5))
    rank = min(max(NEAR_RANK, int(wanted)), squares.shape[1])
    limits = squares[:, rank - 1 : rank] * min(1, wanted / (rank - 0.5)) ** power
    projected = _product(rows, axes, threads)
    return [(_squared_distances(projected[:, :count]) <= limits).mean(axis=1) for count in counts]

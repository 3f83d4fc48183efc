"""Finds repeated rows by hashing their content."""

import numpy as np


def _bits(X):
    return np.where(np.isnan(X), np.nan, X + 0.0).view(np.uint64)


def row_hashes(X, seed=0):
    """A hash of each row's content alone, uint64 of shape (n,)."""
    state = np.full(len(X), (int(seed) * 0x9E3779B97F4A7C15 + 1) % 2**64, np.uint64)
    for column in _bits(X).T:
        state ^= column
        for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
            state = (state ^ (state >> np.uint64(31))) * np.uint64(factor)
        state ^= state >> np.uint64(31)
    return state


def distinct_rows(X):
    """The first row number of each distinct row, and the distinct row of each row."""
    seen = {}
    inverse = np.array([seen.setdefault(row.tobytes(), len(seen)) for row in _bits(X)], np.int64)
    return np.unique(inverse, return_index=True)[1], inverse

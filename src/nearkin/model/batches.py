"""Cuts new rows into batches whose answers take little memory, however many the classes."""

from collections.abc import Iterator
from dataclasses import replace

from nearkin.data import Dataset

# Probabilities in one batch: 16 MB as numbers, and some ten times that on the way to text.
ANSWER_CELLS = 1 << 21


def batch_rows(classes: int) -> int:
    """The most rows to answer at once, given that each gets a probability for every class."""
    return max(1, ANSWER_CELLS // max(1, classes))


def batches(data: Dataset, size: int) -> Iterator[Dataset]:
    """The rows in runs of at most `size`. There is always at least one."""
    if len(data) <= size:
        yield data
        return
    data = replace(data, numbers=data.row_numbers)  # Else each run would count from 1.
    for start in range(0, len(data), size):
        yield data.take(range(start, min(start + size, len(data))))

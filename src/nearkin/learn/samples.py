"""The training rows as tuning sees them: merged, grouped for cross-validation, and shuffled."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from nearkin.data import Array, Bools, Dataset, Floats, Ints
from nearkin.search import distinct_rows, row_hashes
from nearkin.tables.distribution import bincount, value_counts

# A repeated row is a copy if fewer than this many such rows would be expected by chance.
CHANCE_REPEATS = 0.01
# Among this many distinct rows, the pattern of their counts can show that they were copied.
TELLING_ROWS = 100
# A count that so many rows share is common enough to be compared with the counts beside it.
COMMON_COUNT = 40
# The quantile of the weights at which the weight of a copied sample is capped.
CAP_QUANTILE = 0.95


class UniqueSamples(NamedTuple):
    """Distinct combinations of row, target and group, shuffled by a seeded hash of their content.

    So the first n are a random subset that no order of the rows changes, and a weight of w gives
    the same samples as w copies. `rows` is a row that stands for each sample.

    `cv_groups` says what is left out together. A number from 0 up is a group, or a row with its
    copies, and leaves as a whole. A negative number belongs to one sample whose repeats are by
    chance, so only one unit of its weight leaves.
    """

    rows: Ints
    targets: Floats
    weights: Floats
    cv_groups: Ints

    def take(self, at: Ints | Bools | slice) -> "UniqueSamples":
        return UniqueSamples(self.rows[at], self.targets[at], self.weights[at], self.cv_groups[at])

    def capped_weights(self) -> Floats:
        """How much each sample counts in a score: its weight, but no outlying number of copies."""
        most = max(1.0, np.quantile(self.weights, CAP_QUANTILE, method="lower"))
        return np.where(self.cv_groups >= 0, np.minimum(self.weights, most), self.weights)

    def copies(self) -> float:
        """The weight that makes one piece of evidence: 2 if every row was doubled."""
        pieces = np.where(self.cv_groups >= 0, self.capped_weights(), np.minimum(self.weights, 1.0))
        return float((pieces * pieces).sum() / pieces.sum())

    def effective_weights(self) -> Floats:
        """The capped weights, on the scale on which a row and its copies count as one."""
        return np.asarray(self.capped_weights() / self.copies(), dtype=np.float64)

    def folds(self, count: int) -> Ints:
        """A fold for each sample, which keeps each CV group together."""
        _, first, group = np.unique(self.cv_groups, return_index=True, return_inverse=True)
        turn = np.empty(len(first), dtype=np.int64)
        turn[np.argsort(first)] = np.arange(len(first))
        return turn[group] % count


def unique_samples(
    data: Dataset, targets: Floats, seed: int, unit: float
) -> tuple[UniqueSamples, Ints]:
    """The samples of some rows, and the sample of each row. A weight of `unit` is one row."""
    content, groups = data.schema.in_name_order(data.rows), _group_numbers(data.groups)
    weights = (np.ones(len(data)) if data.weights is None else data.weights) / unit
    if data.schema.pictures:
        digests = [xxh3_64_intdigest(picture.tobytes()) >> 11 for picture in data.rows]
        content = np.array(digests, dtype=np.float64)[:, None]
    first, distinct = distinct_rows(content)
    # The top 53 bits of a hash are exact in a float64.
    digest = (row_hashes(content, seed) >> np.uint64(11)).astype(np.float64)
    grouping = np.zeros(len(content)) if groups is None else groups
    rows, sample = distinct_rows(np.column_stack([distinct, targets, grouping]))
    order = np.argsort(row_hashes(np.column_stack([digest, targets, grouping])[rows], seed))
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    rows, sample = rows[order], place[sample]
    mass = bincount(sample, weights, len(rows))
    copied = np.ones(len(first), dtype=bool)
    if not data.schema.pictures:  # No picture recurs by chance.
        copied = _copied(content, first, bincount(distinct[rows], mass))
    cv_groups = np.where(copied[distinct[rows]], distinct[rows], -1 - np.arange(len(rows)))
    if groups is not None:
        cv_groups = np.where(groups[rows] >= 0, len(first) + groups[rows], cv_groups)
    return UniqueSamples(rows, targets[rows], mass, cv_groups), sample


def _group_numbers(names: Array | None) -> Ints | None:
    """A number for each row's group, or -1 where it has none."""
    if names is None or (names == names[0]).all():  # One group keeps nothing apart.
        return None
    return np.where(names == "", -1, np.unique(names, return_inverse=True)[1])


def _copied(content: Floats, first: Ints, mass: Floats) -> Bools:
    """Which distinct rows are repeated because they were copied, and not by chance.

    A copy flatters whatever finds it, so it must leave with its original. A chance repeat is
    evidence, and stays. Chance is judged as if the columns were independent.
    """
    repeated = mass > 1
    if not repeated.any():
        return repeated
    if len(mass) >= TELLING_ROWS and not _could_be_drawn(mass):
        return repeated
    total = mass.sum()
    suspects = np.flatnonzero(repeated)
    expected = np.full(len(suspects), total)
    for column in content.T:
        cells = np.nan_to_num(column[first], nan=np.inf)
        values, counts = value_counts(cells, mass)
        expected *= counts[np.searchsorted(values, cells[suspects])] / total
        if expected.max() < CHANCE_REPEATS:
            break
    repeated[suspects] = expected < CHANCE_REPEATS
    return repeated


def _could_be_drawn(counts: Floats) -> bool:
    """Whether rows drawn one at a time, from any source, could well have these counts.

    Such counts are a mixture of Poisson variables, so if f(c) rows occur c times, then
    f(c - 1) f(c + 1) (c + 1) / c is at least f(c) squared, up to noise. Copying leaves spikes.
    """
    if (counts != np.round(counts)).any():
        return False
    often = Counter(dict(zip(*map(np.ndarray.tolist, value_counts(counts, None)), strict=True)))
    return all(
        3 * (often[c - 1] + 2) * (often[c + 1] + 2) * (c + 1) / c >= rows**2
        for c, rows in often.items()
        if c >= 2 and rows >= COMMON_COUNT
    )

"""The training rows as tuning sees them: merged, grouped for cross-validation, and shuffled."""

from typing import NamedTuple

import numpy as np

from nearkin.data import Array, Bools, Dataset, Floats, Ints
from nearkin.learn.copies import copied
from nearkin.learn.near_copies import near_copy_groups
from nearkin.search import distinct_rows, row_hashes
from nearkin.tables.contents.base import hash_cells
from nearkin.tables.distribution import bincount

# The quantile of the weights at which the weight of a copied sample is capped.
CAP_QUANTILE = 0.95
# A class of this many samples has a cap of its own, so that it can be weighted as a whole.
LEAST_CLASS = 5


class UniqueSamples(NamedTuple):
    """Distinct combinations of row, target and group, shuffled by a seeded hash of their content.

    So the first n are a random subset that no order of the rows changes, and a weight of w gives
    the same samples as w copies. `rows` is a row that stands for each sample.

    `cv_groups` says what is left out together. A number from 0 up is a group, or a row with its
    copies and near-copies, and leaves as a whole. A negative number belongs to one sample whose
    repeats are by chance, so only one unit of its weight leaves.
    """

    rows: Ints
    targets: Floats
    weights: Floats
    cv_groups: Ints

    def take(self, at: Ints | Bools | slice) -> "UniqueSamples":
        return UniqueSamples(self.rows[at], self.targets[at], self.weights[at], self.cv_groups[at])

    def renumbered(self) -> "UniqueSamples":
        """For rows that were gathered in the order of the samples, one for each."""
        return self._replace(rows=np.arange(len(self.rows)))

    def capped_weights(self) -> Floats:
        """How much each sample counts in a score: its weight, but no outlying number of copies."""
        most = max(1.0, np.quantile(self.weights, CAP_QUANTILE, method="lower"))
        if self.weights.max() <= most:
            return self.weights
        _, target, sizes = np.unique(self.targets, return_inverse=True, return_counts=True)
        ranked = self.weights[np.lexsort((self.weights, target))]
        by_class = ranked[np.cumsum(sizes) - sizes + (CAP_QUANTILE * (sizes - 1)).astype(int)]
        caps = np.maximum(most, by_class * (sizes >= LEAST_CLASS))[target]
        return np.where(self.cv_groups >= 0, np.minimum(self.weights, caps), self.weights)

    def copies(self) -> float:
        """The weight that makes one piece of evidence: 2 if every row was doubled."""
        pieces = np.where(self.cv_groups >= 0, self.capped_weights(), np.minimum(self.weights, 1.0))
        return float((pieces * pieces).sum() / pieces.sum())

    def k_step(self) -> int:
        """Copies say no more than their original, so k goes up in steps of this many rows."""
        return max(1, round(self.copies()))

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
    data: Dataset, targets: Floats, seed: int, unit: float, suspects: Bools | None = None
) -> tuple[UniqueSamples, Ints]:
    """The samples of some rows, and the sample of each row. A weight of `unit` is one row.

    Near-copies are looked for if many rows have them or, given `suspects`, if many of those do.
    """
    content, groups = data.schema.in_name_order(data.rows), _group_numbers(data.groups)
    weights = (np.ones(len(data)) if data.weights is None else data.weights) / unit
    if data.schema.pictures:
        content = hash_cells(picture.tobytes() for picture in data.rows)[:, None]
    first, distinct = distinct_rows(content)
    # The top 53 bits of a hash are exact in a float64.
    digest = (row_hashes(content, seed) >> np.uint64(11)).astype(np.float64)
    grouping = np.zeros(len(data)) if groups is None else groups
    rows, sample = distinct_rows(np.column_stack([distinct, targets, grouping]))
    order = np.argsort(row_hashes(np.column_stack([digest, targets, grouping])[rows], seed))
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    rows, sample = rows[order], place[sample]
    mass = bincount(sample, weights, len(rows))
    row = distinct[rows]
    cv_groups = row  # No picture or sparse row recurs by chance.
    if data.schema.table and (groups is None or groups.min() < 0):
        regression = data.schema.task == "regression"
        # One sample for each distinct row, in the seeded order.
        leaders = np.sort(np.unique(row, return_index=True)[1])
        row = np.argsort(row[leaders])[row]
        content = _sketched(data, rows[leaders]) if data.schema.contents else content[rows[leaders]]
        screened = np.arange(len(first)) if suspects is None else np.unique(row[sample[suspects]])
        near = near_copy_groups(content, targets[rows[leaders]], regression, screened)
        together = np.bincount(near)[near[row]] > 1
        together |= copied(content, row, targets[rows], mass, regression)
        cv_groups = np.where(together, near[row], -1 - np.arange(len(rows)))
    if groups is not None:
        cv_groups = np.where(groups[rows] >= 0, len(first) + groups[rows], cv_groups)
    return UniqueSamples(rows, targets[rows], mass, cv_groups), sample


def _sketched(data: Dataset, at: Ints) -> Floats:
    """Some rows in name order, with a sketch in place of each hash, which shows no likeness."""
    contents, cells = data.schema.contents, data.rows[at].T
    order = data.schema.name_order
    return np.column_stack(
        [contents[j].sketches(cells[j]) if j in contents else cells[j] for j in order]
    )


def _group_numbers(names: Array | None) -> Ints | None:
    """A number for each row's group, or -1 where it has none."""
    if names is None or (names == names[0]).all():  # One group keeps nothing apart.
        return None
    return np.where(names == "", -1, np.unique(names, return_inverse=True)[1])

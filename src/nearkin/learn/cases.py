"""The training rows as tuning sees them: merged, and in an order that their content decides."""

from typing import NamedTuple

import numpy as np

from nearkin.data import Bools, Floats, Ints
from nearkin.features.profile import distribution, totals
from nearkin.learn.slate import members
from nearkin.search import distinct_rows, row_hashes

# A repeated row is a copy if fewer than this many such rows would be expected by chance.
CHANCE_REPEATS = 0.01
# Among this many distinct rows, counts that all share a factor are no accident.
COMMON_FACTOR_ROWS = 100


class Cases(NamedTuple):
    """Distinct combinations of row, target and group, shuffled by a seeded hash of their content.

    So the first n cases are a seeded sample that no order of the rows changes, and a weight of w
    gives the same cases as w copies. `owners` says what leaves together; see `Ballots`.
    """

    rows: Ints
    targets: Floats
    weights: Floats
    owners: Ints

    def take(self, at: Ints | Bools | slice) -> "Cases":
        return Cases(self.rows[at], self.targets[at], self.weights[at], self.owners[at])

    def copies(self) -> int:
        """How many times the typical case was copied."""
        repeats = self.weights[self.owners >= 0]
        return max(1, round(np.median(repeats))) if len(repeats) > len(self.rows) / 2 else 1

    def evidence(self) -> Floats:
        """The weights, on the scale on which a case and its copies count as one."""
        return np.asarray(self.weights / self.copies(), dtype=np.float64)

    def folds(self, count: int) -> Ints:
        """A fold for each case, which keeps an owner's cases together."""
        _, first, owner = np.unique(self.owners, return_index=True, return_inverse=True)
        turn = np.empty(len(first), dtype=np.int64)
        turn[np.argsort(first)] = np.arange(len(first))
        return turn[owner] % count


def merge_cases(
    content: Floats, targets: Floats, weights: Floats, groups: Ints | None, seed: int, unique: bool
) -> tuple[Cases, Ints]:
    """The cases of some rows, and the case of each row.

    `unique` says that no row can recur by chance, so that every repeat is a copy.
    """
    first, kind = distinct_rows(content)
    # The top 53 bits of a hash are exact in a float64.
    digest = (row_hashes(content, seed) >> np.uint64(11)).astype(np.float64)
    grouping = np.zeros(len(content)) if groups is None else groups
    rows, case = distinct_rows(np.column_stack([kind, targets, grouping]))
    order = np.argsort(row_hashes(np.column_stack([digest, targets, grouping])[rows], seed))
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    rows, case = rows[order], place[case]
    mass = _sums(case, weights, len(rows))
    if groups is not None:
        return Cases(rows, targets[rows], mass, groups[rows]), case
    copied = np.ones(len(first), dtype=bool)
    if not unique:
        copied = _copied(content, first, totals(kind[rows], mass))
    owners = np.where(copied[kind[rows]], kind[rows], -1 - np.arange(len(rows)))
    return Cases(rows, targets[rows], mass, owners), case


def _sums(case: Ints, weights: Floats, count: int) -> Floats:
    """The weight of each case, added up in an order that the row order does not decide."""
    if (weights == np.round(weights)).all():
        return totals(case, weights, count)
    ascending = np.argsort(weights)
    starts, rows = members(case[ascending], count)
    return np.add.reduceat(weights[ascending][rows], starts[:-1])


def _copied(content: Floats, first: Ints, mass: Floats) -> Bools:
    """Which distinct rows are repeated because they were copied, and not by chance.

    A copy flatters whatever finds it, so it must leave with its original. A chance repeat is
    evidence, and stays. Chance is judged as if the columns were independent.
    """
    repeated = mass > 1
    if not repeated.any():
        return repeated
    whole = (mass == np.round(mass)).all()
    if whole and len(mass) >= COMMON_FACTOR_ROWS and np.gcd.reduce(mass.astype(np.int64)) > 1:
        return repeated
    total = mass.sum()
    suspects = np.flatnonzero(repeated)
    expected = np.full(len(suspects), total)
    for column in content.T:
        cells = np.nan_to_num(column[first], nan=np.inf)
        values, counts = distribution(cells, mass)
        expected *= counts[np.searchsorted(values, cells[suspects])] / total
        if expected.max() < CHANCE_REPEATS:
            break
    repeated[suspects] = expected < CHANCE_REPEATS
    return repeated

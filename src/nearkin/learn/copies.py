"""Tells rows that repeat because they were copied from rows that repeat by chance.

A copy flatters whatever finds it, so it must leave with its original. A chance repeat is evidence,
and stays.
"""

from collections import Counter

import numpy as np

from nearkin.data import Bools, Floats, Ints
from nearkin.search import distinct_rows
from nearkin.tables.distribution import bincount, value_counts

# A repeated row is a copy if fewer than this many such rows would be expected by chance.
CHANCE_REPEATS = 0.01
# Among this many distinct rows, the pattern of their counts can show that they were copied.
TELLING_ROWS = 100
# A count that so many rows share is common enough to be compared with the counts beside it.
COMMON_COUNT = 40
# A resample is looked for where no column has more values than this, in classes with so many
# repeated rows. Its identical pairs outnumber those of chance by this factor, which honest
# projections of the public tables onto a few columns rarely reach.
FEW_VALUES, LEAST_REPEATED, RESAMPLE_EXCESS = 12, 15, 2.5


def copied(rows: Floats, row: Ints, targets: Floats, weights: Floats, regression: bool) -> Bools:
    """Which samples were copied. Sample i is the distinct row `rows[row[i]]` with `targets[i]`."""
    mass = bincount(row, weights)
    repeated = mass > 1
    if not repeated.any() or (len(mass) >= TELLING_ROWS and not _could_be_drawn(mass)):
        return repeated[row]
    suspects, total, few_values = np.flatnonzero(repeated), mass.sum(), True
    # Chance is first judged as if the columns were independent.
    expected = np.full(len(suspects), total)
    for column in rows.T:
        cells = np.nan_to_num(column, nan=np.inf)
        values, counts = value_counts(cells, mass)
        expected *= counts[np.searchsorted(values, cells[suspects])] / total
        few_values &= len(values) <= FEW_VALUES
        if expected.max() < CHANCE_REPEATS:
            return repeated[row]
    repeated[suspects] = expected < CHANCE_REPEATS
    found = repeated[row]
    if few_values:
        classes = np.zeros(len(row), np.int64) if regression else targets.astype(np.int64)
        for number in np.flatnonzero(np.bincount(classes, weights > 1) >= LEAST_REPEATED):
            own = classes == number
            if _resampled(rows[row[own]], targets[own], weights[own], mass[row[own]]):
                # The same row in another class came by chance, as it will among new rows.
                found |= own & (weights > 1)
    return found


def _resampled(rows: Floats, targets: Floats, weights: Floats, mass: Floats) -> bool:
    """Whether far more pairs of these samples' rows are identical than are almost so.

    Chance that makes identical pairs also makes pairs that differ in just one column, or in just
    the target. Copying does not. `mass` is the weight of each sample's row under any target.
    """
    squares, cells = (weights**2).sum(), np.column_stack([rows, targets])
    chance = (weights * (mass - weights)).sum() * 2
    for j in range(rows.shape[1]):
        shares = bincount(distinct_rows(cells[:, [j]])[1], weights) / weights.sum()
        if len(shares) > 1:
            rest = bincount(distinct_rows(np.delete(cells, j, axis=1))[1], weights)
            agree = (shares**2).sum()
            chance = max(chance, ((rest**2).sum() - squares) * agree / (1 - agree))
    return bool(squares - weights.sum() > RESAMPLE_EXCESS * chance)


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

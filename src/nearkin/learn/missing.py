"""Tells a missing value that says something about the label from one that is just not known."""

from typing import NamedTuple, Self

import numpy as np

from nearkin.data import Bools, Floats, Ints
from nearkin.learn.samples import UniqueSamples
from nearkin.search import DistinctIndex, distinct_rows
from nearkin.tables.distribution import bincount

Z_99 = 2.326  # Missing values tell about the label where chance explains them less than 1 in 100.
LEAST_MISSING = 5  # Fewer rows than this make the test unsound, and are too few to vote.
LEAST_TO_LEARN = 50
# The share of the training rows whose pattern of missing values must count as usual.
USUAL_SHARE = 0.95


class InformativeMissing(NamedTuple):
    """The `columns` in which being missing depends on the label, and the patterns in which they
    are missing together. A usual pattern differs from one of those in at most `tolerance` columns.
    """

    columns: Ints
    patterns: DistinctIndex | None = None
    tolerance: float = 0.0

    @classmethod
    def fit(cls, missing: Bools, samples: UniqueSamples, regression: bool, stacked: bool) -> Self:
        """`missing` has a row for each sample. The predictors of a `stacked` distance have learned
        what to expect of a row with a common gap, so there every such gap counts as telling.
        """
        weights = samples.effective_weights()
        tested = np.flatnonzero(missing.any(axis=0))
        telling = [_depends(missing[:, j], samples.targets, weights, regression) for j in tested]
        common = stacked & (missing[:, tested].sum(axis=0) >= LEAST_TO_LEARN)
        columns = tested[np.array(telling, dtype=bool) | common]
        if len(columns) == 0:
            return cls(columns)
        patterns = missing[:, columns].astype(np.float64)
        first, pattern_of = distinct_rows(patterns)
        index = DistinctIndex(patterns[first], "manhattan", threads=1)
        near = index.query_tied(patterns[first], 2)
        to_other = np.where(np.bincount(pattern_of) > 1, 0, near.distances[near.starts[1:] - 1])
        return cls(columns, index, np.quantile(to_other[pattern_of], USUAL_SHARE, method="lower"))

    def unknown(self, missing: Bools) -> Bools:
        """The missing cells that tell nothing. In a row with no value at all, that is every one."""
        unknown = missing.copy()
        if self.patterns is not None:
            patterns = missing[:, self.columns].astype(np.float64)
            first, pattern_of = distinct_rows(patterns)
            near = self.patterns.query_tied(patterns[first], 1)
            usual = (near.distances[near.starts[:-1]] <= self.tolerance)[pattern_of]
            unknown[np.ix_(usual & ~missing.all(axis=1), self.columns)] = False
        return unknown


def _depends(missing: Bools, targets: Floats, weights: Floats, regression: bool) -> bool:
    """A chi-squared test of independence: n R² has as many degrees of freedom as regressors."""
    total, count = weights.sum(), weights[missing].sum()
    if min(count, total - count) < LEAST_MISSING:
        return False
    if regression:  # Ranges of the target stand in for classes.
        targets = np.digitize(targets, np.quantile(targets, [0.25, 0.5, 0.75])).astype(np.float64)
    sizes, share = bincount(targets, weights), count / total
    excess = (bincount(targets, weights * missing) - share * sizes)[sizes > 0]
    statistic, freedom = (
        (excess**2 / sizes[sizes > 0]).sum() / (share * (1 - share)),
        len(excess) - 1,
    )
    # Wilson and Hilferty's approximation of the quantile.
    variance = 2 / (9 * max(freedom, 1))
    return bool(freedom and statistic > freedom * (1 - variance + Z_99 * variance**0.5) ** 3)

"""Conformal prediction: sets and intervals from the vote's errors on calibration samples."""

from typing import NamedTuple

import numpy as np

from nearkin.data import Bools, Floats
from nearkin.errors import NearkinError
from nearkin.learn.voter import VoteResult
from nearkin.search import TIE_TOLERANCE

# Intervals are calibrated apart for up to this many ranges of the predicted value, each with at
# least this many samples, with which a range's coverage is within about 3 points of 90%.
RANGES, SAMPLES_A_RANGE = 7, 100
# This share of the mean error is added to the neighbours' spread, as few neighbours may agree by
# chance.
SPREAD_FLOOR = 0.5
TIE_BREAK = 1e-4  # Less than the difference that one vote makes to a share.


class Calibration(NamedTuple):
    """Samples whose own labels had no part in their votes.

    `votes` has shape (n, 2): the share of a sample's own class and the distance to its nearest
    row, or its predicted value and its neighbours' standard deviation. `unit` is the weight of one
    independent row.
    """

    votes: Floats
    targets: Floats
    weights: Floats
    unit: float

    def sets(self, shares: Floats, nearest: Floats, coverage: float) -> Bools:
        """For each row and class, whether that class is plausible.

        A class is ruled out where its share is lower than nearly all of its own samples had, so
        the coverage holds for each class. One with too few samples for that is ruled out only below
        all of them. Among equal shares, such as the many of 0, the row that is further from its
        nearest neighbour keeps the class longer.
        """
        _check(coverage)
        sets = np.ones(shares.shape, dtype=bool)
        if coverage * (self.weights.sum() + self.unit) > self.weights.sum():
            return sets
        order, usual = np.argsort(self.targets, kind="stable"), self.votes[:, 1].mean() or 1.0

        def nonconformity(share: Floats, distance: Floats) -> Floats:
            return TIE_BREAK * usual / (usual + distance) - share

        for own in np.split(order, np.flatnonzero(np.diff(self.targets[order])) + 1):
            c, scores = int(self.targets[own[0]]), nonconformity(*self.votes[own].T)
            limit = min(quantile(scores, self.weights[own], coverage, self.unit), scores.max())
            sets[:, c] = nonconformity(shares[:, c], nearest) <= limit + 10 * TIE_TOLERANCE
        return sets

    def intervals(self, votes: Floats, coverage: float) -> Floats:
        """The low and high end for each vote, shape (rows, 2).

        The margin is a multiple of the neighbours' spread. The multiple is found for each range of
        predicted values, and interpolated between their middles.
        """
        _check(coverage)
        if len(self.weights) == 0:
            return np.tile([-np.inf, np.inf], (len(votes), 1))
        order = np.lexsort((self.targets, *self.votes.T[::-1]))
        (values, spreads), weights = self.votes[order].T, self.weights[order]
        errors = np.abs(values - self.targets[order])
        floor = SPREAD_FLOOR * np.average(errors, weights=weights) or np.finfo(float).tiny
        scores, reached = errors / (spreads + floor), np.cumsum(weights) - weights / 2
        least = max(SAMPLES_A_RANGE, 2 / (1 - coverage)) * self.unit
        count = int(np.clip(weights.sum() // least, 1, RANGES))
        # Equal predictions are in one range.
        ranges = (reached * count // weights.sum())[np.searchsorted(values, values)]
        middles, multiples = [], []
        for at in (ranges == one for one in np.unique(ranges)):
            middles.append(np.average(values[at], weights=weights[at]))
            multiples.append(quantile(scores[at], weights[at], coverage, self.unit))
        multiple = np.interp(votes[:, 0], middles, multiples) if max(multiples) < np.inf else np.inf
        margins = multiple * (votes[:, 1] + floor)
        return np.column_stack([votes[:, 0] - margins, votes[:, 0] + margins])


def match_quantiles(values: Floats, source: Floats, target: Floats) -> Floats:
    """The values that have the ranks in `target` that these have in `source`, of equal size."""
    source, target = np.sort(source, axis=None), np.sort(target, axis=None)
    distinct, first, counts = np.unique(source, return_index=True, return_counts=True)
    return np.asarray(np.interp(values, distinct, target[first + counts // 2]))


def own_votes(result: VoteResult, targets: Floats, regression: bool) -> Floats:
    """What a `Calibration` keeps of the vote on samples with these targets."""
    if regression:
        return result.shares
    own = result.shares[np.arange(len(targets)), targets.astype(np.int64)]
    return np.column_stack([own, result.nearest])


def quantile(scores: Floats, weights: Floats, coverage: float, unit: float) -> float:
    """The score that a new row of weight `unit` stays under with this chance, or infinity."""
    order = np.argsort(scores, kind="stable")
    # The new row counts too, and might be the worst.
    place = np.searchsorted(np.cumsum(weights[order]), coverage * (weights.sum() + unit))
    return float(scores[order[place]]) if place < len(scores) else np.inf


def _check(coverage: float) -> None:
    if not 0 < coverage < 1:
        raise NearkinError(f"The coverage must be between 0 and 1, such as 0.9, not {coverage}.")

"""Conformal prediction: sets and intervals from the vote's errors on calibration rows."""

from typing import NamedTuple

import numpy as np

from nearkin.data import Bools, Floats
from nearkin.errors import NearkinError
from nearkin.learn.samples import UniqueSamples
from nearkin.search import TIE_TOLERANCE


class Calibration(NamedTuple):
    """The nonconformity score of each calibration sample, and its weight."""

    scores: Floats
    weights: Floats

    def threshold(self, coverage: float) -> float:
        """The score that a new row stays under with this chance, infinite if rows are too few."""
        if not 0 < coverage < 1:
            raise NearkinError(
                f"The coverage must be between 0 and 1, such as 0.9, not {coverage}."
            )
        order = np.argsort(self.scores, kind="stable")
        reached = np.cumsum(self.weights[order])
        if len(reached) == 0:
            return np.inf
        # The new row counts too, and might be the worst.
        place = np.searchsorted(reached, coverage * reached[-1] * (1 + 1 / len(reached)))
        return float(self.scores[order[place]]) if place < len(reached) else np.inf

    def sets(self, shares: Floats, coverage: float) -> Bools:
        """For each row and class, whether the class is plausible at this coverage."""
        return 1 - shares <= self.threshold(coverage) + 10 * TIE_TOLERANCE

    def intervals(self, values: Floats, coverage: float) -> Floats:
        """The low and high end for each predicted value, shape (rows, 2)."""
        margin = self.threshold(coverage)
        return np.column_stack([values - margin, values + margin])


def nonconformity(shares: Floats, validation: UniqueSamples, regression: bool) -> Floats:
    """The share of the vote that missed each sample's class, or the absolute error."""
    if regression:
        return np.abs(shares[:, 0] - validation.targets)
    return 1 - shares[np.arange(len(shares)), validation.targets.astype(np.int64)]

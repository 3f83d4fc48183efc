"""How well the probabilities of one class put its rows first, and how true they are."""

from typing import Any, NamedTuple, Self

import numpy as np

from nearkin.data import Bools, Floats, Ints
from nearkin.tables.distribution import bincount

# The head of a ranking that is reported.
TOP_SHARE = 0.1
# Classes are unequal where the largest has this many times the rows of another, as at 60 to 40.
UNEQUAL_RATIO = 1.5
# No more classes than these are ranked, and none with fewer rows.
RANKED_CLASSES, LEAST_ROWS = 5, 5
CALIBRATION_BINS = 10


class Ranking(NamedTuple):
    """Each distinct probability from the highest down, with the weight of the rows that have it.

    `hits` is the part of that weight that belongs to the class.
    """

    probabilities: Floats
    weights: Floats
    hits: Floats

    @classmethod
    def of(cls, probabilities: Floats, positive: Bools, weights: Floats) -> Self:
        counted = weights > 0
        levels, level = np.unique(-np.nan_to_num(probabilities[counted]), return_inverse=True)
        sums = (
            bincount(level, mass[counted], len(levels)) for mass in (weights, weights * positive)
        )
        return cls(-levels, *sums)

    @property
    def share(self) -> float:
        """The class's share of all rows, which is the precision of a random order."""
        return float(self.hits.sum() / self.weights.sum())

    @property
    def taken(self) -> Floats:
        """The share of all rows down to each probability."""
        return np.asarray(self.weights.cumsum() / self.weights.sum())

    @property
    def recall(self) -> Floats:
        return np.asarray(self.hits.cumsum() / self.hits.sum())

    @property
    def precision(self) -> Floats:
        return np.asarray(self.hits.cumsum() / self.weights.cumsum())

    def recall_at(self, taken: Floats | float) -> Floats:
        """The share of the class among the first rows. Tied rows at the cut count in proportion."""
        return np.asarray(np.interp(taken, np.append(0, self.taken), np.append(0, self.recall)))

    def calibration(self) -> tuple[Floats, Floats, Floats]:
        """For each band of probability that has rows: their mean, true share and weight."""
        band = np.minimum(self.probabilities * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
        parts = self.probabilities * self.weights, self.hits, self.weights
        said, true, weights = (np.bincount(band, part)[np.unique(band)] for part in parts)
        return said / weights, true / weights, weights

    def scores(self) -> dict[str, Any]:
        return {
            "share": self.share,
            "average_precision": float(np.average(self.precision, weights=self.hits)),
            "recall_in_top_tenth": float(self.recall_at(TOP_SHARE)),
        }


def rare_classes(rows: Ints, sizes: Floats) -> list[int]:
    """The classes that are worth ranking, the rarest first, from their rows and their weight."""
    rare = (sizes > 0) & (sizes * UNEQUAL_RATIO <= sizes.max()) & (rows >= LEAST_ROWS)
    return [int(c) for c in np.argsort(sizes, kind="stable") if rare[c]][:RANKED_CLASSES]

"""Splits rows that run over time into earlier and latest ones, and compares the losses."""

from typing import NamedTuple, Self

import numpy as np

from nearkin.data import Bools, Floats, Ints
from nearkin.learn.samples import UniqueSamples

LATEST_SHARE = 0.2
# Fewer rows on either side measure nothing.
LEAST_ROWS = 10
# The forward test is clearly worse if its mean loss is higher by so many standard errors, which
# chance does under once in 100 times, and by this factor, which a large table needs as well.
STANDARD_ERRORS, LEAST_RATIO = 2.5, 1.1


def forward_round(times: Floats, units: Ints, least: int) -> tuple[Ints, Ints] | None:
    """Strictly earlier rows to learn from, `least` or more, and about the latest fifth to test on.

    Rows that share a number in `units` stay on one side, and a row with no time is on neither.
    """
    distinct, counts = np.unique(times[~np.isnan(times)], return_counts=True)
    if len(distinct) < 2:
        return None
    later = 1 - np.cumsum(counts[:-1]) / counts.sum()
    cut = distinct[1 + np.abs(later - LATEST_SHARE).argmin()]
    earlier, test = times < cut, times >= cut
    learn = earlier & ~np.isin(units, units[test])
    if 2 * learn.sum() < earlier.sum():  # Most groups go on to the end, so only some are tested.
        test &= np.isin(units, np.unique(units[test])[:: round(1 / LATEST_SHARE)])
        learn = earlier & ~np.isin(units, units[test])
    if learn.sum() < max(least, LEAST_ROWS) or test.sum() < LEAST_ROWS:
        return None
    return np.flatnonzero(learn), np.flatnonzero(test)


class MeanLoss(NamedTuple):
    """A test's mean loss, and the variance of that mean."""

    mean: float
    variance: float

    @classmethod
    def of(cls, losses: Floats, weights: Floats) -> "MeanLoss":
        shares = weights / weights.sum()
        mean = float((shares * losses).sum())
        return cls(mean, float(((shares * (losses - mean)) ** 2).sum()))

    def clearly_above(self, other: "MeanLoss") -> bool:
        chance = STANDARD_ERRORS * (self.variance + other.variance) ** 0.5
        return bool(self.mean > max(other.mean + chance, other.mean * LEAST_RATIO))


class Timeline(NamedTuple):
    """The time of each sample, and whether it is on either side of `forward_round`."""

    times: Floats
    earlier: Bools
    latest: Bools

    @classmethod
    def of(
        cls, row_times: Floats, samples: UniqueSamples, sample_of_row: Ints, first: int
    ) -> Self | None:
        """None unless the `first` samples have enough on both sides."""
        times = np.full(len(samples.rows), np.nan)
        np.fmax.at(times, sample_of_row, row_times)
        if (sides := forward_round(times, samples.cv_groups, 0)) is None:
            return None
        earlier, latest = (np.isin(np.arange(len(times)), side) for side in sides)
        enough = min(earlier[:first].sum(), latest[:first].sum()) >= LEAST_ROWS
        return cls(times, earlier, latest) if enough else None

    def folds(self, samples: UniqueSamples, count: int) -> Ints:
        """As `UniqueSamples.folds`, for the first samples, but each fold is a stretch of time."""
        _, group = np.unique(samples.cv_groups, return_inverse=True)
        ends = np.full(group.max() + 1, -np.inf)
        np.fmax.at(ends, group, self.times[: len(group)])
        ranks = np.searchsorted(np.sort(ends[group]), ends[group])
        return ranks * count // len(group)


def validation_split(
    samples: UniqueSamples, count: int, timeline: Timeline | None
) -> tuple[UniqueSamples, UniqueSamples]:
    """Of the first samples, those that vote, and those of the first `count` that are voted on.

    On a timeline, the earlier ones vote on the latest. Otherwise all vote, and each is left out.
    """
    first = samples.take(slice(count))
    if timeline is None:
        return samples, first
    earlier, latest = timeline.earlier[: len(samples.rows)], timeline.latest[: len(first.rows)]
    return samples.take(earlier), first.take(latest)

"""The forward test: learn from the earlier rows, and test on the latest."""

from typing import Any, NamedTuple

import numpy as np

from nearkin._util.text import format_quantity, quote
from nearkin.data import Floats, Ints
from nearkin.errors import Message, Option

LATEST_SHARE = 0.2
# Fewer rows on either side measure nothing.
LEAST_ROWS = 10
# The forward test is clearly worse if its mean loss is higher by so many standard errors, which
# chance does under once in 100 times, and by this factor, which a large table needs as well.
STANDARD_ERRORS, LEAST_RATIO = 2.5, 1.1
# What the JSON has of each of the two tests, where the task has it.
FIGURES = ("tested", "errors", "error_rate", "error_interval", "cost", "rmse", "mae", "r2")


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


class ForwardTest(NamedTuple):
    """The `FIGURES` and the method of both tests. The forward one is the headline if `worse`."""

    column: str
    worse: bool
    forward: dict[str, Any]
    random: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        return {
            "time": self.column,
            "headline": "forward_test" if self.worse else "random_split",
            "forward_test": self.forward,
            "random_split": self.random,
        }

    def lines(self) -> list[str]:
        """Both figures and why they differ, or one line that says that they agree."""
        forward, random = _in_words(self.forward), _in_words(self.random)
        if not self.worse:
            return [f"The forward test agrees: {forward} on {self.forward['method']}."]
        return [
            f"The latest rows are harder: {forward}, against {random} in a random split.",
            Message(
                f"The rows change with {quote(self.column)}, and a random split learns from rows "
                "as late as those that it tests. Expect the first figure on future rows. If new "
                "rows will come from the same period, pass ",
                Option("time", False),
                ".",
            ),
        ]


def _in_words(figures: dict[str, Any]) -> str:
    if "rmse" in figures:
        r2 = "" if figures["r2"] is None else f" (R² {figures['r2']:z.3f})"
        return f"RMSE {format_quantity(figures['rmse'])}{r2}"
    cost = f" (cost {format_quantity(figures['cost'])})" if "cost" in figures else ""
    return f"{figures['error_rate']:.1%} errors{cost}"

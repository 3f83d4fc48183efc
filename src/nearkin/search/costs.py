"""What each way of searching costs, in nanoseconds on one core.

The figures were fitted by hand to timings of Gaussian and clustered data, 2 to 1,024 columns wide,
on an Ice Lake Xeon. A wrong one costs time, and never changes an answer.
"""

import math
from typing import NamedTuple

from nearkin.search.cells import GLANCE, PROBES, Survey
from nearkin.search.metrics import EUCLIDEAN, MINKOWSKI, NARROW, Metric
from nearkin.search.partition import LEAF
from nearkin.search.tiles import TARGET

SET_UP = 3e5  # The Python that any build runs.
LOAD = 2e7  # Reading an engine's machine code from disk.
BLUR = 0.0065  # Times √width: the contrast at which 8 bits tell none of a cluster's points apart.


class Costs(NamedTuple):
    """The costs for `size` points of `width` columns."""

    size: int
    width: int
    metric: Metric

    def direct(self) -> float:
        """One query that measures every point."""
        if self.metric.code == MINKOWSKI:
            return self.size * 25 * (self.width + 2)
        return self.size * (1 + self.width if self.width < NARROW else 5 + 0.22 * self.width)

    def survey(self) -> float:
        """A first look at a sample."""
        return SET_UP + GLANCE * PROBES * (5 + 0.3 * self.width)

    def build(self, name: str, cells: bool) -> float:
        """Building an engine."""
        if name.startswith("tree"):
            return SET_UP + self.size * (2 + self.width) * 0.7 * math.log2(2 + self.size / LEAF)
        return SET_UP + self.size * (35 + self.width + cells * (400 + 3 * self.width))

    def scan(self, name: str, k: int, found: Survey, cells: bool) -> float:
        """One query of a scan."""
        steps = (
            self.width * (1 if self.metric.norm == EUCLIDEAN else 2) / (4 if name == "int8" else 1)
        )
        ranking, scoring = 700 + 40 * k, self.size * (steps + 7) / (3.4 * TARGET.lanes)
        if found.centres is None:
            return ranking + scoring
        if cells:
            return (
                ranking + 2 * found.share * scoring + len(found.centres) * (25 + 0.3 * self.width)
            )
        blur = BLUR * math.sqrt(self.width) if name == "int8" else 1e-3
        blurred = found.share * (blur / max(found.contrast, blur)) ** 3
        return ranking + scoring + blurred * self.direct()

    def opening(self, itemsize: int) -> float:
        """Opening one box of a tree, which is slower the less of the tree stays in cache."""
        doublings = math.log2(max(1, self.size * self.width * itemsize / 1.5e6))
        return 25 + self.width * itemsize / 4 * min(5 + 3 * doublings, 18)

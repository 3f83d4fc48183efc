"""The metrics, one record each. This module loads no kernel, so the help text can list them."""

import math
from typing import NamedTuple


class Metric(NamedTuple):
    """What the layers above the search know of a metric."""

    name: str
    description: str
    # The exponent under which columns add up: 0 where only the differing ones are counted, and
    # None where it is the caller's `p`.
    power: float | None
    aliases: tuple[str, ...] = ()
    # Whether rows are scaled to length 1 before they are compared.
    normalizes: bool = False


_ALL = (
    Metric("euclidean", "Euclidean (a straight line)", 2.0, ("l2",)),
    Metric("manhattan", "Manhattan (the differences added up)", 1.0, ("l1", "cityblock")),
    Metric("cosine", "cosine (the angle between rows)", 2.0, normalizes=True),
    Metric("hamming", "Hamming (the share of columns that differ)", 0.0),
    Metric("chebyshev", "Chebyshev (the largest difference)", math.inf),
    Metric("minkowski", "Minkowski", None),
)
METRICS = {metric.name: metric for metric in _ALL}
ALIASES = {alias: metric.name for metric in _ALL for alias in metric.aliases}

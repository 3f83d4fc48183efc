"""The answer of least expected cost, where some mistakes cost more than others."""

from typing import TypeAlias

import numpy as np

from nearkin.data import Floats, Ints
from nearkin.search import TIE_TOLERANCE

# The cost of a mistake by the positions of (true class, answer). Any other mistake costs 1.
Costs: TypeAlias = dict[tuple[int, int], float]


def cheapest(probabilities: Floats, costs: Costs) -> Ints:
    """For each row, the class of least expected cost and, among equals, the most probable."""
    expected = 1 - probabilities
    for (true, answer), cost in sorted(costs.items()):
        expected[:, answer] += (cost - 1) * probabilities[:, true]
    tied = expected <= expected.min(axis=1, keepdims=True) + TIE_TOLERANCE
    return np.asarray(np.where(tied, probabilities, -1).argmax(axis=1))


def incurred(truth: Ints, answers: Ints | int, costs: Costs) -> Floats:
    """What each answer cost. A right one costs nothing."""
    paid: Floats = (truth != answers).astype(np.float64)
    for (true, answer), cost in costs.items():
        paid[(truth == true) & (answers == answer)] = cost
    return paid

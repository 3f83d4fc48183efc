"""Chooses k and the vote from one leave-one-out search."""

from typing import NamedTuple

import numpy as np

from nearkin.data import Floats
from nearkin.learn.cases import Cases
from nearkin.learn.electorate import Space
from nearkin.learn.settings import Options, Rule
from nearkin.learn.slate import Slate
from nearkin.learn.vote import Classes, probabilities, tally

# Each is about a third more than the last: the score changes little between such steps.
K_VALUES = (1, 2, 3, 4, 5, 7, 9, 12, 16, 21, 28, 37, 49, 65)
SMOOTHINGS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1)


class Scored(NamedTuple):
    rule: Rule
    loss: float


def candidate_rules(options: Options, cases: Cases) -> list[Rule]:
    """The rules to try, in order of preference where they score the same."""
    votes = [options.vote] if options.vote else ["linear", "distance", "uniform"]
    if options.k:
        return [Rule(options.k, vote) for vote in votes]
    # Copies say no more than their original, so k counts them as one.
    repeats = cases.weights[cases.owners >= 0]
    step = max(1, round(np.median(repeats))) if len(repeats) > len(cases.rows) / 2 else 1
    most = cases.weights.sum() / 2
    ks = [k * step for k in K_VALUES if k * step <= most] or [1]
    return [Rule(k, vote) for vote in votes for k in ks]


def losses(shares: Floats, probes: Cases, classes: Classes) -> Floats:
    """The Brier score of each probe, or its squared error in regression."""
    if len(classes.sizes) == 0:
        return (shares[:, 0] - probes.targets) ** 2
    right = shares[np.arange(len(shares)), probes.targets.astype(np.int64)]
    return np.asarray(np.einsum("ij,ij->i", shares, shares) - 2 * right + 1)


def best_rule(slate: Slate, probes: Cases, rules: list[Rule], classes: Classes) -> Scored:
    """The rule with the least mean loss on the slate of some rows that were left out."""
    scores = [
        float(
            np.average(losses(tally(slate, rule, classes), probes, classes), weights=probes.weights)
        )
        for rule in rules
    ]
    best = int(np.argmin(scores))
    return Scored(rules[best], scores[best])


def choose_rule(
    space: Space, cases: Cases, probes: Cases, options: Options, classes: Classes
) -> Rule:
    """The best rule for `probes` left out of `cases`, with the smoothing of least log loss."""
    rules = candidate_rules(options, cases)
    slate = space.leave_out(cases, probes, max(rule.needed for rule in rules))
    rule = best_rule(slate, probes, rules, classes).rule
    if len(classes.sizes) < 2:
        return rule
    shares = tally(slate, rule, classes)
    right = np.arange(len(shares)), probes.targets.astype(np.int64)
    # No run of right answers shows that the next is certain: Laplace's rule of succession.
    least = min(0.5, 2 / (len(shares) + 2))
    smoothings = [least, *(amount for amount in SMOOTHINGS if amount > least)]
    fits = [np.sum(np.log(probabilities(shares, s)[right]) * probes.weights) for s in smoothings]
    return Rule(rule.k, rule.vote, smoothings[int(np.argmax(fits))])

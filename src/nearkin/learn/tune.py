"""Chooses k and the vote from one leave-one-out search."""

from dataclasses import replace

import numpy as np

from nearkin.data import Floats
from nearkin.features.profile import totals
from nearkin.learn.cases import Cases
from nearkin.learn.electorate import NO_SHIFTS, Space
from nearkin.learn.settings import Options, Rule
from nearkin.learn.slate import Slate
from nearkin.learn.vote import Classes, probabilities, tally
from nearkin.threads import map_chunks

# Each is about a third more than the last: the score changes little between such steps.
K_VALUES = (1, 2, 3, 4, 5, 7, 9, 12, 16, 21, 28, 37, 49, 65)
# Distances are compared under fewer rules, which is enough to rank them.
SCREENING_KS = (1, 3, 7, 16, 37)
# No k is tried that might take over half of this many cases, or of all, to reach.
DEEPEST = 2000
# A vote that removes less than this share of the loss of guessing knows next to nothing.
LEAST_SKILL = 0.05
SMOOTHINGS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1)
# Probes times rules in one task: enough to hide the cost of handing it to a thread.
TASK_VOTES = 10_000


def screen(
    space: Space,
    cases: Cases,
    probes: Cases,
    options: Options,
    classes: Classes,
    shifts: Floats = NO_SHIFTS,
) -> Floats:
    """The loss of each probe under the best of a few rules: what a distance is judged by."""
    rules = _rules(options, cases, SCREENING_KS, ("linear", "quadratic"))
    slate = space.leave_out(cases, probes, max(rule.needed for rule in rules), shifts)
    return _best(slate, probes, rules, classes, space.threads)[1]


def choose_rule(
    space: Space,
    cases: Cases,
    probes: Cases,
    options: Options,
    classes: Classes,
    shifts: Floats = NO_SHIFTS,
) -> Rule:
    """The best rule for `probes` left out of `cases`, with the smoothing of least log loss."""
    rules = _rules(options, cases, K_VALUES, ("linear", "quadratic", "distance", "uniform"))
    slate = space.leave_out(cases, probes, max(rule.needed for rule in rules), shifts)
    rule, losses = _best(slate, probes, rules, classes, space.threads)
    if not options.vote and round(cases.copies()) > 1 and _uninformed(losses, probes, classes):
        # What looks like copies may be a design that repeats each of its rows. Other rows say
        # nothing here, so an exact match is all there is to go by.
        rule = replace(rule, vote="distance")
    if len(classes.sizes) == 0:
        return rule
    shares = tally(slate, rule, classes)
    right = np.arange(len(shares)), probes.targets.astype(np.int64)
    # No run of right answers shows that the next is certain: Laplace's rule of succession.
    least = min(0.5, 2 / (len(shares) + 2))
    smoothings = [least, *(amount for amount in SMOOTHINGS if amount > least)]
    fits = [np.sum(np.log(probabilities(shares, s)[right]) * probes.say()) for s in smoothings]
    return replace(rule, smoothing=smoothings[int(np.argmax(fits))])


def _uninformed(losses: Floats, probes: Cases, classes: Classes) -> bool:
    """Whether the vote does next to no better than a guess that looks at no column."""
    say = probes.say()
    if len(classes.sizes):
        guessing = 1 - ((totals(probes.targets, say) / say.sum()) ** 2).sum()
    else:
        guessing = np.cov(probes.targets, aweights=say, ddof=0)
    return bool(np.average(losses, weights=say) > (1 - LEAST_SKILL) * guessing)


def _rules(
    options: Options, cases: Cases, ks: tuple[int, ...], votes: tuple[str, ...]
) -> list[Rule]:
    """The rules to try, in order of preference where they score the same."""
    # Copies say no more than their original, so k counts them as one.
    step = max(1, round(cases.copies()))
    most = np.sort(cases.weights)[:DEEPEST].sum() / 2
    tried = [options.k] if options.k else [k * step for k in ks if k * step <= most] or [1]
    return [Rule(k, vote) for vote in ([options.vote] if options.vote else votes) for k in tried]


def _best(
    slate: Slate, probes: Cases, rules: list[Rule], classes: Classes, threads: int | None
) -> tuple[Rule, Floats]:
    """The rule of least mean loss, and each probe's loss: its Brier score or squared error."""

    def losses(rule: Rule) -> Floats:
        shares = tally(slate, rule, classes)
        if len(classes.sizes) == 0:
            return (shares[:, 0] - probes.targets) ** 2
        shares[np.arange(len(shares)), probes.targets.astype(np.int64)] -= 1
        return np.asarray(np.einsum("ij,ij->i", shares, shares))

    chunk = max(1, TASK_VOTES // len(probes.rows))
    parts = map_chunks(lambda a, b: list(map(losses, rules[a:b])), len(rules), chunk, threads)
    table = np.concatenate(parts)
    best = int((table * probes.say()).sum(axis=1).argmin())
    return rules[best], table[best]

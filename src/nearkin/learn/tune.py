"""Chooses k and the vote from one leave-one-out search."""

from dataclasses import replace

import numpy as np

from nearkin._util.threads import map_chunks
from nearkin.data import Floats
from nearkin.learn.neighbor_targets import NeighborTargets
from nearkin.learn.samples import UniqueSamples
from nearkin.learn.settings import Options, VoteParams
from nearkin.learn.vote import ClassWeights, probabilities, vote_shares
from nearkin.learn.voter import NO_SHIFTS, IndexedPoints
from nearkin.tables.distribution import bincount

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


def validation_losses(
    indexed: IndexedPoints,
    samples: UniqueSamples,
    validation: UniqueSamples,
    options: Options,
    classes: ClassWeights,
    shifts: Floats = NO_SHIFTS,
) -> Floats:
    """The loss of each probe under the best of a few rules: what a distance is judged by."""
    grid = _rules(options, samples, SCREENING_KS, ("linear", "quadratic"))
    neighbors = indexed.leave_out(
        samples, validation, max(vote_params.needed for vote_params in grid), shifts
    )
    return _best(neighbors, validation, grid, classes, indexed.threads)[1]


def choose_vote(
    indexed: IndexedPoints,
    samples: UniqueSamples,
    validation: UniqueSamples,
    options: Options,
    classes: ClassWeights,
    shifts: Floats = NO_SHIFTS,
) -> VoteParams:
    """The best rule for `probes` left out of `cases`, with the smoothing of least log loss."""
    grid = _rules(options, samples, K_VALUES, ("linear", "quadratic", "distance", "uniform"))
    neighbors = indexed.leave_out(
        samples, validation, max(vote_params.needed for vote_params in grid), shifts
    )
    vote_params, losses = _best(neighbors, validation, grid, classes, indexed.threads)
    if (
        not options.vote
        and round(samples.copies()) > 1
        and _uninformed(losses, validation, classes)
    ):
        # What looks like copies may be a design that repeats each of its rows. Other rows say
        # nothing here, so an exact match is all there is to go by.
        vote_params = replace(vote_params, vote="distance")
    if len(classes.sizes) == 0:
        return vote_params
    shares = vote_shares(neighbors, vote_params, classes)
    right = np.arange(len(shares)), validation.targets.astype(np.int64)
    # No run of right answers shows that the next is certain: Laplace's rule of succession.
    least = min(0.5, 2 / (len(shares) + 2))
    smoothings = [least, *(amount for amount in SMOOTHINGS if amount > least)]
    fits = [
        np.sum(np.log(probabilities(shares, s)[right]) * validation.capped_weights())
        for s in smoothings
    ]
    return replace(vote_params, smoothing=smoothings[int(np.argmax(fits))])


def _uninformed(losses: Floats, validation: UniqueSamples, classes: ClassWeights) -> bool:
    """Whether the vote does next to no better than a guess that looks at no column."""
    say = validation.capped_weights()
    if len(classes.sizes):
        guessing = 1 - ((bincount(validation.targets, say) / say.sum()) ** 2).sum()
    else:
        guessing = np.cov(validation.targets, aweights=say, ddof=0)
    return bool(np.average(losses, weights=say) > (1 - LEAST_SKILL) * guessing)


def _rules(
    options: Options, samples: UniqueSamples, ks: tuple[int, ...], votes: tuple[str, ...]
) -> list[VoteParams]:
    """The rules to try, in order of preference where they score the same."""
    # Copies say no more than their original, so k counts them as one.
    step = max(1, round(samples.copies()))
    most = np.sort(samples.weights)[:DEEPEST].sum() / 2
    tried = [options.k] if options.k else [k * step for k in ks if k * step <= most] or [1]
    return [
        VoteParams(k, vote) for vote in ([options.vote] if options.vote else votes) for k in tried
    ]


def _best(
    neighbors: NeighborTargets,
    validation: UniqueSamples,
    grid: list[VoteParams],
    classes: ClassWeights,
    threads: int | None,
) -> tuple[VoteParams, Floats]:
    """The rule of least mean loss, and each probe's loss: its Brier score or squared error."""

    def losses(vote_params: VoteParams) -> Floats:
        shares = vote_shares(neighbors, vote_params, classes)
        if len(classes.sizes) == 0:
            return (shares[:, 0] - validation.targets) ** 2
        shares[np.arange(len(shares)), validation.targets.astype(np.int64)] -= 1
        return np.asarray(np.einsum("ij,ij->i", shares, shares))

    chunk = max(1, TASK_VOTES // len(validation.rows))
    parts = map_chunks(lambda a, b: list(map(losses, grid[a:b])), len(grid), chunk, threads)
    table = np.concatenate(parts)
    best = int((table * validation.capped_weights()).sum(axis=1).argmin())
    return grid[best], table[best]

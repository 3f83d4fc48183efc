"""Chooses k and the vote, by scoring a grid of them on one leave-one-out search."""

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
# In order of preference, where they score the same.
VOTES = ("linear", "quadratic", "distance", "uniform")
# A coarser grid, which is enough to rank distances.
COARSE_KS, COARSE_VOTES = (1, 3, 7, 16, 37), VOTES[:2]
# No k is tried that might take over half of this many samples, or of all, to reach.
DEEPEST = 2000
# A vote that removes less than this share of the loss of guessing knows next to nothing.
LEAST_SKILL = 0.05
SMOOTHINGS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1)
# Votes in one task: enough to hide the cost of handing it to a thread.
TASK_VOTES = 10_000


class Tuner:
    """Scores votes on the `validation` samples, each left out of all the `samples`."""

    def __init__(
        self,
        samples: UniqueSamples,
        validation: UniqueSamples,
        options: Options,
        classes: ClassWeights,
    ) -> None:
        self.samples, self.validation = samples, validation
        self.options, self.classes = options, classes
        self.weights, self.regression = validation.capped_weights(), len(classes.sizes) == 0

    def losses(self, indexed: IndexedPoints, shifts: Floats = NO_SHIFTS) -> Floats:
        """Each validation sample's loss under the best of a few votes, which judges a distance."""
        return self._search(indexed, shifts, COARSE_KS, COARSE_VOTES)[2]

    def choose_vote(self, indexed: IndexedPoints, shifts: Floats = NO_SHIFTS) -> VoteParams:
        """The best k and vote, with the smoothing of least log loss."""
        neighbors, params, losses = self._search(indexed, shifts, K_VALUES, VOTES)
        repeated = round(self.samples.copies()) > 1 and np.median(self.samples.weights) > 1
        if not self.options.vote and repeated and self._no_skill(losses):
            # What looks like copies may be a design that repeats each of its rows. Other rows say
            # nothing here, so an exact match is all there is to go by.
            params = replace(params, vote="distance")
        if self.regression:
            return params
        shares = vote_shares(neighbors, params, self.classes)
        right = np.arange(len(shares)), self.validation.targets.astype(np.int64)
        # No run of right answers shows that the next is certain: Laplace's rule of succession.
        least = min(0.5, 2 / (len(shares) + 2))
        smoothings = [least, *(amount for amount in SMOOTHINGS if amount > least)]
        fits = [np.sum(np.log(probabilities(shares, s)[right]) * self.weights) for s in smoothings]
        return replace(params, smoothing=smoothings[int(np.argmax(fits))])

    def _search(
        self, indexed: IndexedPoints, shifts: Floats, ks: tuple[int, ...], votes: tuple[str, ...]
    ) -> tuple[NeighborTargets, VoteParams, Floats]:
        """The neighbours, the best of a grid, and each sample's Brier score or squared error."""
        grid, targets = self._grid(ks, votes), self.validation.targets
        needed = max(params.needed for params in grid)
        neighbors = indexed.leave_out(
            self.samples, self.validation, needed, self.regression, shifts
        )

        def losses(params: VoteParams) -> Floats:
            shares = vote_shares(neighbors, params, self.classes)
            if self.regression:
                return (shares[:, 0] - targets) ** 2
            shares[np.arange(len(shares)), targets.astype(np.int64)] -= 1
            return np.asarray(np.einsum("ij,ij->i", shares, shares))

        def work(start: int, stop: int) -> list[Floats]:
            return list(map(losses, grid[start:stop]))

        chunk = max(1, TASK_VOTES // len(targets))
        table = np.concatenate(map_chunks(work, len(grid), chunk, indexed.threads))
        best = int((table * self.weights).sum(axis=1).argmin())
        return neighbors, grid[best], table[best]

    def _grid(self, ks: tuple[int, ...], votes: tuple[str, ...]) -> list[VoteParams]:
        k, vote = self.options.k, self.options.vote
        # Copies say no more than their original, so k counts them as one.
        step = max(1, round(self.samples.copies()))
        most = np.sort(self.samples.weights)[:DEEPEST].sum() / 2
        tried = [k] if k else [k * step for k in ks if k * step <= most] or [1]
        return [VoteParams(k, one) for one in ([vote] if vote else votes) for k in tried]

    def _no_skill(self, losses: Floats) -> bool:
        """Whether the vote does next to no better than a guess that looks at no column."""
        targets, weights = self.validation.targets, self.weights
        if self.regression:
            guessing = np.cov(targets, aweights=weights, ddof=0)
        else:
            guessing = 1 - ((bincount(targets, weights) / weights.sum()) ** 2).sum()
        return bool(np.average(losses, weights=weights) > (1 - LEAST_SKILL) * guessing)

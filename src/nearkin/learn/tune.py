"""Chooses k and the vote, by scoring a grid of them on one leave-one-out search."""

from dataclasses import replace

import numpy as np

from nearkin._util.threads import map_chunks
from nearkin.data import Floats
from nearkin.learn.forward import MeanLoss
from nearkin.learn.neighbor_targets import NeighborTargets
from nearkin.learn.samples import UniqueSamples
from nearkin.learn.settings import Options, VoteParams
from nearkin.learn.vote import ClassWeights, vote_shares
from nearkin.learn.voter import NO_SHIFTS, IndexedPoints
from nearkin.tables.distribution import bincount

# Each is about a third more than the last: the score changes little between such steps.
K_VALUES = (1, 2, 3, 4, 5, 7, 9, 12, 16, 21, 28, 37, 49, 65)
# On a larger table these are tried next, if the best k so far is among them.
DEEP_KS = (37, 49, 65, 90, 120, 160, 220, 300, 400)
LEAST_SAMPLES_TO_DEEPEN = 2000
# More neighbours take more time, so the least k is taken whose loss is within this of the best.
DEEP_TOLERANCE = 0.001
# Where all classes but one have under this share of the rows, it takes far more to find a few.
RARE_SHARE, RARE_KS = 0.02, (3, 7, 16, 37, 90, 220, 500, 1000, 2000, 4000)
# Of the samples that validate, only so many of the largest class are then needed.
COMMON_SAMPLES = 400
# Fewer of the others could not show that a large k outvotes a class that lies close together.
LEAST_RARE_SAMPLES = 5
# In order of preference, where they score the same.
VOTES = ("linear", "quadratic", "distance", "uniform")
# A coarser grid, which is enough to rank distances.
COARSE_KS, COARSE_VOTES = (1, 3, 7, 16, 37), VOTES[:2]
# No k is tried that might take over half of this many samples, or of all, to reach.
DEEPEST = 8000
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
        self.evidence = len(self.weights)  # How many samples the validation stands for.

    def losses(
        self, indexed: IndexedPoints, shifts: Floats = NO_SHIFTS, ks: tuple[int, ...] = COARSE_KS
    ) -> Floats:
        """Each validation sample's loss under the best of a few votes, which judges a distance."""
        return self._best(indexed, shifts, self._grid(ks, COARSE_VOTES))[2]

    def choose_vote(self, indexed: IndexedPoints, shifts: Floats = NO_SHIFTS) -> VoteParams:
        """The best k and vote, with the smoothing of least log loss."""
        neighbors, params, losses = self._best(indexed, shifts, self._grid(K_VALUES, VOTES))
        repeated = self.samples.k_step() > 1 and np.median(self.samples.weights) > 1
        if not self.options.vote and repeated and self._no_skill(losses):
            # What looks like copies may be a design that repeats each of its rows. Other rows say
            # nothing here, so an exact match is all there is to go by.
            params = replace(params, vote="distance")
        elif not self.options.k and len(self.samples.rows) >= LEAST_SAMPLES_TO_DEEPEN:
            if self._has_rare_class():
                return self._for_rare_class(indexed, shifts)
            if params.k >= DEEP_KS[0] and self.options.effort == "auto":
                neighbors, params = self._deepened(indexed, shifts) or (neighbors, params)
        if self.regression:
            return params
        return replace(params, smoothing=self._log_losses(neighbors, params)[1])

    def _deepened(
        self, indexed: IndexedPoints, shifts: Floats
    ) -> tuple[NeighborTargets, VoteParams] | None:
        """None if the samples are too light for so many neighbours."""
        if (grid := self._grid(DEEP_KS, COARSE_VOTES))[-1].k <= K_VALUES[-1]:
            return None
        neighbors, grid, table = self._by_k(indexed, shifts, grid)
        losses = (table * self.weights).sum(axis=1)
        return neighbors, grid[int(np.argmax(losses <= losses.min() * (1 + DEEP_TOLERANCE)))]

    def _has_rare_class(self) -> bool:
        sizes = self.classes.sizes
        if len(sizes) < 2 or 1 - sizes.max() / sizes.sum() >= RARE_SHARE:
            return False
        return bool((self.validation.targets != sizes.argmax()).sum() >= LEAST_RARE_SAMPLES)

    def _for_rare_class(self, indexed: IndexedPoints, shifts: Floats) -> VoteParams:
        """Few samples decide this, so the largest k within a standard error of the best wins."""
        common = self.validation.targets == self.classes.sizes.argmax()
        kept = ~common | (np.cumsum(common) <= COMMON_SAMPLES)
        few = Tuner(self.samples, self.validation.take(kept), self.options, self.classes)
        few.weights = (
            np.where(common, common.sum() / max(1, common[kept].sum()), 1.0)[kept] * few.weights
        )
        few.evidence = len(kept)
        shifts = shifts[: len(kept)][kept] if shifts.size else shifts
        neighbors, grid, table = few._by_k(indexed, shifts, self._grid(RARE_KS, COARSE_VOTES[:1]))
        best = table[(table * few.weights).sum(axis=1).argmin()]
        excesses = (MeanLoss.of(losses - best, few.weights) for losses in table)
        params = grid[int(np.flatnonzero([one.mean <= one.variance**0.5 for one in excesses])[-1])]
        return replace(params, smoothing=few._log_losses(neighbors, params)[1])

    def _by_k(
        self, indexed: IndexedPoints, shifts: Floats, grid: list[VoteParams]
    ) -> tuple[NeighborTargets, list[VoteParams], Floats]:
        """The neighbours, the grid in order of k, and each sample's loss under each of its votes.

        For classes that is the log loss, which, unlike the Brier score, sees small probabilities.
        """
        neighbors, grid = self._search(indexed, shifts, grid), sorted(grid, key=lambda one: one.k)

        def losses(at: int, _: int) -> Floats:
            if self.regression:
                return self._squared(neighbors, grid[at])
            return self._log_losses(neighbors, grid[at])[0]

        return neighbors, grid, np.array(map_chunks(losses, len(grid), 1, indexed.threads))

    def _log_losses(self, neighbors: NeighborTargets, params: VoteParams) -> tuple[Floats, float]:
        """Each validation sample's log loss under the best smoothing, and that smoothing."""
        shares = vote_shares(neighbors, params, self.classes)
        own = shares[np.arange(len(shares)), self.validation.targets.astype(np.int64)]
        # No run of right answers shows that the next is certain: Laplace's rule of succession.
        least = min(0.5, 2 / (self.evidence + 2))
        smoothings = [least, *(amount for amount in SMOOTHINGS if amount > least)]
        table = np.array([-np.log(own * (1 - s) + s / shares.shape[1]) for s in smoothings])
        best = int((table * self.weights).sum(axis=1).argmin())
        return table[best], smoothings[best]

    def _squared(self, neighbors: NeighborTargets, params: VoteParams) -> Floats:
        """Each validation sample's Brier score or squared error."""
        shares, targets = vote_shares(neighbors, params, self.classes), self.validation.targets
        if self.regression:
            return (shares[:, 0] - targets) ** 2
        shares[np.arange(len(shares)), targets.astype(np.int64)] -= 1
        return np.asarray(np.einsum("ij,ij->i", shares, shares))

    def _search(
        self, indexed: IndexedPoints, shifts: Floats, grid: list[VoteParams]
    ) -> NeighborTargets:
        needed = max(params.needed for params in grid)
        return indexed.leave_out(self.samples, self.validation, needed, self.regression, shifts)

    def _best(
        self, indexed: IndexedPoints, shifts: Floats, grid: list[VoteParams]
    ) -> tuple[NeighborTargets, VoteParams, Floats]:
        """The neighbours, the best of a grid, and `_squared` under it."""
        neighbors = self._search(indexed, shifts, grid)

        def work(start: int, stop: int) -> list[Floats]:
            return [self._squared(neighbors, params) for params in grid[start:stop]]

        chunk = max(1, TASK_VOTES // len(self.weights))
        table = np.concatenate(map_chunks(work, len(grid), chunk, indexed.threads))
        best = int((table * self.weights).sum(axis=1).argmin())
        return neighbors, grid[best], table[best]

    def _grid(self, ks: tuple[int, ...], votes: tuple[str, ...]) -> list[VoteParams]:
        k, vote = self.options.k, self.options.vote
        step = self.samples.k_step()
        most = np.sort(self.samples.weights)[:DEEPEST].sum() / 2
        tried = [k] if k else [k * step for k in ks if k * step <= most] or [1]
        return [VoteParams(k, one) for one in ([vote] if vote else votes) for k in tried]

    def guessing_loss(self) -> float:
        """The loss of the best guess that looks at no column."""
        targets, weights = self.validation.targets, self.weights
        if self.regression:
            return float(np.cov(targets, aweights=weights, ddof=0))
        return float(1 - ((bincount(targets, weights) / weights.sum()) ** 2).sum())

    def _no_skill(self, losses: Floats) -> bool:
        mean = np.average(losses, weights=self.weights)
        return bool(mean > (1 - LEAST_SKILL) * self.guessing_loss())

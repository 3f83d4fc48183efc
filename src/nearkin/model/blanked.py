"""The vote on rows with unknown cells, which are compared on their known columns alone.

The less is known, the more neighbours it takes. So such rows fall into levels by the share of the
distance that they lack, and each level has a vote that is tuned on blanked training samples.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from nearkin.data import Bools, Dataset, Floats, Ints
from nearkin.learn.conformal import Calibration, own_votes
from nearkin.learn.known_columns import KnownColumns
from nearkin.learn.neighbor_targets import (
    NeighborTargets,
    PointTargets,
    collect_targets,
    concatenate,
    truncate,
)
from nearkin.learn.samples import UniqueSamples
from nearkin.learn.settings import VoteParams
from nearkin.learn.vote import ClassWeights, probabilities, vote_shares
from nearkin.learn.voter import VoteResult, depth_without_group
from nearkin.model.calibration import Fold
from nearkin.model.fit import TUNING_SAMPLES, Fitted

# The middle of each level. One more level holds the rows of which nothing is known.
LEVELS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
NOTHING_KNOWN = len(LEVELS)
# A blanked sample counts for a level by a Gaussian of its distance from it, of this deviation.
LEVEL_WIDTH = 0.15
BLANKED_SAMPLES = 2500
# The samples that vote on them. A larger table would choose a slightly larger k.
VOTING_SAMPLES = 20_000
K_VALUES = (1, 2, 3, 5, 8, 13, 21, 34, 55, 90, 145, 230)
# Powers to which the shares of the vote may be raised, as in temperature scaling.
POWERS = (1.0, 0.9, 1.1, 0.8, 1.25, 0.7, 1.4, 0.6, 1.6, 0.5, 0.4, 0.3)


def known_columns(fitted: Fitted) -> KnownColumns:
    sample = fitted.samples[0].take(slice(TUNING_SAMPLES))
    rows = fitted.training.rows[sample.rows]
    data = Dataset(fitted.training.schema, rows, weights=sample.capped_weights())
    return KnownColumns.fit(fitted.transformer.base, fitted.indexed.distance, data)


def levels_of(unknown: Bools, column_shares: Floats) -> tuple[Ints, Floats]:
    """Each row's level, and the share of the distance that its unknown columns have."""
    lacking = np.round((unknown * column_shares).sum(axis=1), 9)
    nearest = np.abs(lacking[:, None] - LEVELS).argmin(axis=1)
    return np.where((unknown | (column_shares == 0)).all(axis=1), NOTHING_KNOWN, nearest), lacking


class Blanked:
    """Held-out training samples with random columns blanked, and the neighbours that they find."""

    def __init__(
        self,
        fitted: Fitted,
        folds: list[Fold],
        column_shares: Floats,
        find_unknown: Callable[[Floats], Bools],
    ) -> None:
        self.fitted, self.folds, self.column_shares = fitted, folds, column_shares
        self.find_unknown = find_unknown
        self.voting = folds[0].voting.take(slice(VOTING_SAMPLES))
        options, step = fitted.options, self.voting.k_step()
        ks = [k * step for k in K_VALUES if k * step <= self.voting.weights.sum() / 2] or [1]
        base = replace(fitted.vote_params, vote=options.vote or "quadratic")
        self.grid = [replace(base, k=k) for k in ([options.k] if options.k else ks)]

    def choose_vote(self, level: int) -> tuple[VoteParams, float]:
        """The k, and then the power of the shares, of least Brier score or squared error."""
        training = self.fitted.training
        if not len(self.folds[0].held.rows):
            return self.fitted.vote_params, 1.0
        weights = self._weights(level)
        params = self.grid[int((self._losses * weights).sum(axis=1).argmin())]
        if training.regression:
            return params, 1.0
        shares = vote_shares(self._found[1], params, training.unweighted_classes)
        losses = (self._loss(probabilities(shares, params.smoothing, p)) for p in POWERS)
        return params, POWERS[np.argmin([(loss * weights).sum() for loss in losses])]

    def calibrate(self, level: int, params: VoteParams, classes: ClassWeights) -> Calibration:
        regression, unit = self.fitted.training.regression, self.voting.copies()
        if level == NOTHING_KNOWN or not len(self.folds[0].held.rows):
            held = self.voting.take(np.argsort(self.voting.targets, kind="stable"))
            count, weights = len(held.rows), held.capped_weights()
            everyone = NeighborTargets(np.array([0, count]), np.zeros(count), *held[1:3])
            shares = vote_shares(everyone, params, classes)
            result = VoteResult(np.broadcast_to(shares, (count, shares.shape[1])), np.zeros(count))
        else:
            held, weights = self._found[0], self._weights(level)
            result = VoteResult.of(self._found[1], params, classes)
        votes = own_votes(result, held.targets, regression)
        return Calibration(votes, held.targets, weights, unit)

    def _weights(self, level: int) -> Floats:
        held, _, lacking = self._found
        squares = ((lacking - LEVELS[level]) / LEVEL_WIDTH) ** 2
        return np.asarray(held.capped_weights() * np.exp((squares.min() - squares) / 2))

    @cached_property
    def _losses(self) -> Floats:
        classes = self.fitted.training.unweighted_classes
        return np.array([self._loss(vote_shares(self._found[1], p, classes)) for p in self.grid])

    def _loss(self, shares: Floats) -> Floats:
        targets = self._found[0].targets
        if self.fitted.training.regression:
            return np.asarray(((shares[:, 0] - targets) / (np.ptp(targets) or 1.0)) ** 2)
        own = shares[np.arange(len(shares)), targets.astype(np.int64)]
        return np.asarray((shares**2).sum(axis=1) - 2 * own)

    @cached_property
    def _found(self) -> tuple[UniqueSamples, NeighborTargets, Floats]:
        """The blanked samples, their neighbours, and the share of the distance that each lacks."""
        training, voting = self.fitted.training, self.voting
        random = np.random.default_rng(self.fitted.options.seed)
        at_points = PointTargets(np.arange(len(voting.rows) + 1), *voting[1:], training.regression)
        needed = max(params.needed for params in self.grid)
        samples, neighbors, lacking = [], [], []
        for fitted, held, _ in self.folds:
            held = held.take(np.arange(BLANKED_SAMPLES // len(self.folds)) % len(held.rows))
            rows, known = training.rows[held.rows], known_columns(fitted)
            rows[self._random_blanks(len(rows), random)] = np.nan
            unknown = self.find_unknown(rows)
            index = known.index(training.rows[voting.rows], fitted.indexed.threads)
            depth, done = depth_without_group(at_points, needed), 0
            for near in index.query_tied(known.features(rows, unknown), depth):
                groups = held.cv_groups[done : (done := done + len(near.starts) - 1)].copy()
                found = collect_targets(near, at_points, groups)
                neighbors.append(truncate(found, needed))
            samples.append(held)
            lacking.append(levels_of(unknown, self.column_shares)[1])
        every = UniqueSamples(*map(np.concatenate, zip(*samples, strict=True)))
        return every, concatenate(neighbors), np.concatenate(lacking)

    def _random_blanks(self, count: int, random: np.random.Generator) -> Bools:
        """From one of the columns that count to all but one, each number equally often."""
        columns = [j for j in self.fitted.training.schema.name_order if self.column_shares[j]]
        ranks = random.random((count, len(columns))).argsort(axis=1)
        unknown = np.zeros((count, len(self.column_shares)), dtype=bool)
        unknown[:, columns] = ranks < random.integers(1, max(2, len(columns)), (count, 1))
        return unknown

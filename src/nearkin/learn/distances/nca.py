"""Learns how much each dimension and each blend counts, by descent on the soft vote."""

from typing import NamedTuple

import numpy as np

from nearkin.data import Floats, Ints
from nearkin.learn.distances.nca_gradient import Singles, scatter, soft_vote_gradient
from nearkin.learn.samples import UniqueSamples

# The constants below were chosen by cross-validation on 35 public and synthetic tables. The mean
# error rose by under 0.2 points with half the steps, or with the holds halved or doubled.
STEPS, STEP_SIZE, AVERAGED_STEPS = 50, 0.12, 20
BATCH_QUERIES, BATCH_POINTS = 96, 512
# The mean distance at the start. Votes fall by a factor of e in each unit of it.
START_DISTANCE = 8.0
# How firmly each kind of log-gain is held at 0. The evidence of the rows is set against these.
OVERALL_HOLD, COLUMN_HOLD, DIMENSION_HOLD, BLEND_HOLD = 20.0, 4.0, 8.0, 2.0
# Under squares, one large gain can take over a distance, and so fits noise more easily.
EUCLIDEAN_HOLD = 3.0
# A wider table takes fewer queries a step, so that a step costs no more than at this width.
FULL_BATCH_WIDTH = 200


class Features(NamedTuple):
    """Encoded cases, the slot and column of each dimension, and the cases' blends with shifts."""

    encoded: Floats
    slots: Ints
    columns: Ints
    blends: Floats
    shifts: Floats


def fit_feature_weights(
    problem: Features, samples: UniqueSamples, euclidean: bool, regression: bool, seed: int
) -> tuple[Floats, Floats]:
    """A gain for each dimension and for each blend.

    A log-gain is a sum of parts: one for all, one for its column and one of its own. So a column's
    dimensions move together unless the rows give reason to part them.
    """
    soft = _SoftVote(problem, samples, euclidean, regression)
    _, column = np.unique(problem.columns, return_inverse=True)
    sizes = [1, int(column.max()) + 1, len(column), problem.blends.shape[1]]
    holds = np.repeat([OVERALL_HOLD, COLUMN_HOLD, DIMENSION_HOLD, BLEND_HOLD], sizes)
    holds *= (EUCLIDEAN_HOLD if euclidean else 1.0) / samples.effective_weights().sum()
    kind, first_own = np.repeat(np.arange(4), sizes), 1 + sizes[1]
    start = START_DISTANCE / soft.mean_distance()

    def gains(parts: Floats) -> Floats:
        logs = parts[0] + parts[first_own:]
        logs[: len(column)] += parts[1 + column] + np.log(start)
        return np.asarray(np.exp(logs))

    random = np.random.default_rng(seed)
    parts, drift, spread, average = np.zeros((4, len(holds)))
    for step in range(1, STEPS + 1):
        by_gain = soft.gradient(gains(parts), random.permutation(len(samples.rows))[:BATCH_POINTS])
        by_column = np.bincount(column, by_gain[: len(column)])
        gradient = np.concatenate([[by_gain.sum()], by_column, by_gain]) + holds * parts
        # Adam, with a floor from each kind's mean, so that a part with little say moves little.
        drift = 0.8 * drift + 0.2 * gradient
        spread = 0.95 * spread + 0.05 * gradient**2
        floor = 0.1 * (np.bincount(kind, spread, 4) / np.maximum(sizes, 1))[kind]
        scale = np.sqrt((spread + floor) / (1 - 0.95**step)) + 1e-9
        parts = parts - STEP_SIZE * drift / (1 - 0.8**step) / scale
        if step > STEPS - AVERAGED_STEPS:
            average = average + parts / AVERAGED_STEPS
    learned = gains(average)
    return learned[: len(column)], learned[len(column) :]


class _SoftVote:
    """The soft vote's loss on a batch of cases, as a function of the log-gains."""

    def __init__(
        self, problem: Features, samples: UniqueSamples, euclidean: bool, regression: bool
    ) -> None:
        both = np.hstack([problem.encoded, problem.blends])
        self.values = (both - both.mean(axis=0)).astype(np.float32)
        self.shifts = problem.shifts.astype(np.float32)
        self.dimensions, self.direct = len(problem.slots), int(problem.slots.max()) + 1
        self.slots = np.append(problem.slots, self.direct + np.arange(problem.blends.shape[1]))
        self.euclidean, self.regression, self.cv_groups = euclidean, regression, samples.cv_groups
        targets, weights = samples.targets, samples.effective_weights()
        if regression:
            targets = (targets - targets.mean()) / targets.std()
        self.targets = targets.astype(np.float32)
        self.weights = (weights / weights.mean()).astype(np.float32)
        # A case's chance repeats vote on it, thinned like the other points by the batch.
        repeats = np.where(samples.cv_groups < 0, np.maximum(weights - 1, 0), 0) / weights.mean()
        self.own_weights = (repeats * min(1, BATCH_POINTS / len(weights))).astype(np.float32)
        self.queries = max(16, min(BATCH_QUERIES, BATCH_QUERIES * FULL_BATCH_WIDTH // self.direct))

    def _placed(self, values: Singles, gains: Singles) -> Singles:
        points = np.zeros((self.slots[-1] + 1, len(values)), dtype=np.float32)
        scatter(values, gains, self.slots, points)
        return points

    def mean_distance(self) -> float:
        """Between neighbours in the cases' shuffled order, at gains of 1 and without the blends."""
        points = self._placed(self.values[:BATCH_POINTS], np.ones(len(self.slots), np.float32))
        gaps = np.diff(points[: self.direct], axis=1)
        return float(np.linalg.norm(gaps, 2 if self.euclidean else 1, axis=0).mean()) or 1.0

    def gradient(self, gains: Floats, batch: Ints) -> Floats:
        asked = batch[: self.queries]
        values, singles = self.values[batch], gains.astype(np.float32)
        points = self._placed(values, singles)
        queries = points[:, : len(asked)].copy()
        shifts = self.shifts[asked].T
        queries[self.direct :] += shifts * singles[self.dimensions :, None]
        by_query, by_point = np.empty_like(queries), np.zeros_like(points)
        soft_vote_gradient(
            queries,
            points,
            self.targets[batch],
            self.weights[batch],
            self.own_weights[batch],
            self.cv_groups[batch],
            self.euclidean,
            self.regression,
            np.empty((2, len(batch)), dtype=np.float32),
            by_query,
            by_point,
        )
        by_point[:, : len(asked)] += by_query
        by_gain = np.einsum("dn,nd->d", by_point[self.slots], values).astype(np.float64)
        by_gain[self.dimensions :] += (by_query[self.direct :] * shifts).sum(axis=1)
        return np.asarray(by_gain * gains / len(asked))

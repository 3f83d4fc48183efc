"""Learns feature weights by neighbourhood components analysis (NCA), with Adam on mini-batches."""

from typing import NamedTuple

import numpy as np

from nearkin.data import Floats, Ints, Singles
from nearkin.learn.distances.nca_gradient import nca_gradient, scatter
from nearkin.learn.samples import UniqueSamples

# The constants below were chosen by cross-validation on 35 public and synthetic tables. The mean
# error rose by under 0.2 points with half the steps, or with the penalties halved or doubled.
STEPS, STEP_SIZE, AVERAGED_STEPS = 50, 0.12, 20
BATCH_QUERIES, BATCH_POINTS = 96, 512
# The mean distance at the start. Votes fall by a factor of e in each unit of it.
START_DISTANCE = 8.0
# The L2 penalty on each part of a log-weight, in rows' worth of evidence.
OVERALL_L2, COLUMN_L2, DIMENSION_L2, LDA_L2 = 20.0, 4.0, 8.0, 2.0
# Under squares, one large weight can take over a distance, and so fits noise more easily.
EUCLIDEAN_L2 = 3.0
# A wider table takes fewer queries a step, so that a step costs no more than at this width.
FULL_BATCH_WIDTH = 200


class Features(NamedTuple):
    """Encoded samples, each dimension's output and column, and the LDA projections."""

    encoded: Floats
    outputs: Ints
    columns: Ints
    projections: Floats
    shifts: Floats
    # The dimensions that have no weight of their own, beside that of their column.
    tied: Ints = np.empty(0, np.int64)


def fit_feature_weights(
    features: Features, samples: UniqueSamples, euclidean: bool, regression: bool, seed: int
) -> tuple[Floats, Floats]:
    """A weight for each dimension and for each LDA axis.

    A log-weight is a sum of parts: one for all, one for its column and one of its own. So a
    column's dimensions move together unless the rows give reason to part them.
    """
    objective = _Objective(features, samples, euclidean, regression)
    _, column = np.unique(features.columns, return_inverse=True)
    sizes = [1, int(column.max()) + 1, len(column), features.projections.shape[1]]
    penalties = np.repeat([OVERALL_L2, COLUMN_L2, DIMENSION_L2, LDA_L2], sizes)
    penalties *= (EUCLIDEAN_L2 if euclidean else 1.0) / samples.effective_weights().sum()
    kind, first_own = np.repeat(np.arange(4), sizes), 1 + sizes[1]
    start = START_DISTANCE / objective.mean_distance()

    def scales(parts: Floats) -> Floats:
        logs = parts[0] + parts[first_own:]
        logs[: len(column)] += parts[1 + column] + np.log(start)
        return np.asarray(np.exp(logs))

    random = np.random.default_rng(seed)
    parts, momentum, variance, average = np.zeros((4, len(penalties)))
    for step in range(1, STEPS + 1):
        by_weight = objective.gradient(
            scales(parts), random.permutation(len(samples.rows))[:BATCH_POINTS]
        )
        by_column = np.bincount(column, by_weight[: len(column)])
        gradient = np.concatenate([[by_weight.sum()], by_column, by_weight]) + penalties * parts
        gradient[first_own + features.tied] = 0
        # Adam, with a floor from each kind's mean, so that a weak part moves little.
        momentum = 0.8 * momentum + 0.2 * gradient
        variance = 0.95 * variance + 0.05 * gradient**2
        floor = 0.1 * (np.bincount(kind, variance, 4) / np.maximum(sizes, 1))[kind]
        scale = np.sqrt((variance + floor) / (1 - 0.95**step)) + 1e-9
        parts = parts - STEP_SIZE * momentum / (1 - 0.8**step) / scale
        if step > STEPS - AVERAGED_STEPS:
            average = average + parts / AVERAGED_STEPS
    learned = scales(average)
    return learned[: len(column)], learned[len(column) :]


class _Objective:
    """The NCA loss on a batch of samples, as a function of the log-weights."""

    def __init__(
        self, features: Features, samples: UniqueSamples, euclidean: bool, regression: bool
    ) -> None:
        both = np.hstack([features.encoded, features.projections])
        self.values = (both - both.mean(axis=0)).astype(np.float32)
        self.shifts = features.shifts.astype(np.float32)
        self.dimensions, self.direct = len(features.outputs), int(features.outputs.max()) + 1
        self.outputs = np.append(
            features.outputs, self.direct + np.arange(features.projections.shape[1])
        )
        self.euclidean, self.regression, self.cv_groups = euclidean, regression, samples.cv_groups
        targets, weights = samples.targets, samples.effective_weights()
        if regression:
            targets = (targets - targets.mean()) / targets.std()
        self.targets = targets.astype(np.float32)
        self.weights = (weights / weights.mean()).astype(np.float32)
        # A sample's chance repeats vote on it, thinned like the other points by the batch.
        repeats = np.where(samples.cv_groups < 0, np.maximum(weights - 1, 0), 0) / weights.mean()
        self.own_weights = (repeats * min(1, BATCH_POINTS / len(weights))).astype(np.float32)
        self.queries = max(16, min(BATCH_QUERIES, BATCH_QUERIES * FULL_BATCH_WIDTH // self.direct))

    def _points(self, values: Singles, scales: Singles) -> Singles:
        points = np.zeros((self.outputs[-1] + 1, len(values)), dtype=np.float32)
        scatter(values, scales, self.outputs, points)
        return points

    def mean_distance(self) -> float:
        """Between successive samples, which are shuffled, at weights of 1 and without LDA axes."""
        points = self._points(self.values[:BATCH_POINTS], np.ones(len(self.outputs), np.float32))
        steps = np.diff(points[: self.direct], axis=1)
        return float(np.linalg.norm(steps, 2 if self.euclidean else 1, axis=0).mean()) or 1.0

    def gradient(self, scales: Floats, batch: Ints) -> Floats:
        queried = batch[: self.queries]
        values, singles = self.values[batch], scales.astype(np.float32)
        points = self._points(values, singles)
        queries = points[:, : len(queried)].copy()
        shifts = self.shifts[queried].T
        queries[self.direct :] += shifts * singles[self.dimensions :, None]
        by_query, by_point = np.empty_like(queries), np.zeros_like(points)
        nca_gradient(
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
        by_point[:, : len(queried)] += by_query
        by_weight = np.einsum("dn,nd->d", by_point[self.outputs], values).astype(np.float64)
        by_weight[self.dimensions :] += (by_query[self.direct :] * shifts).sum(axis=1)
        return np.asarray(by_weight * scales / len(queried))

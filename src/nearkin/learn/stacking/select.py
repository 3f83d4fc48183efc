"""Decides whether a distance gains by scores, and how much they should count in it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nearkin._util.progress import progress
from nearkin.data import Dataset, Floats, Singles
from nearkin.learn.distances.base import Candidate, Problem
from nearkin.learn.forward import MeanLoss, validation_split
from nearkin.learn.samples import UniqueSamples
from nearkin.learn.stacking.fit import LEAST_ROWS, fit_scores, make_examples
from nearkin.learn.stacking.linear import fit_linear
from nearkin.learn.stacking.scores import Scores, as_scores
from nearkin.learn.stacking.transformer import StackedTransformer
from nearkin.learn.tune import Tuner
from nearkin.learn.vote import ClassWeights
from nearkin.learn.voter import IndexedPoints
from nearkin.tables.transformer import TableTransformer

# The distance in scores between two typical rows, as a multiple of the rest of their distance, and
# the factor by which its loss is multiplied when weights are compared: a left-out sample has the
# scores of one fold, and a new row gains a little more from those of four. A weight of 3 was no
# more accurate, and on a small table its nearest rows no longer look alike.
WEIGHTS = {0.1: 1.0, 0.3: 0.995, 1.0: 0.99}
KS = (3, 7, 16, 37, 90, 160)
VOTING_SAMPLES, VALIDATION_SAMPLES = 50_000, 2000
# The weights, the k and the voters for a table of only texts and vectors. Their distances vary
# little, so a score needs more weight to tell; and their points are wide, so fewer are searched.
CONTENT_TRIALS = {0.3: 1.0, 1.0: 0.99, 2.0: 0.98}, (3, 7, 16, 37, 65), 15_000
# A distance whose loss is under this share of the targets' variance leaves nothing to gain.
NEGLIGIBLE_LOSS = 1e-3
# A column of text is tried at these weights, and must gain so many standard errors at one.
TRIED_WEIGHTS, CLEAR_GAIN = (0.3, 1.0), 1.5


def stack(
    problem: Problem,
    samples: UniqueSamples,
    base: Candidate,
    classes: ClassWeights,
    scores: Scores | None = None,
) -> Candidate:
    """The distance with scores if that does better on left-out samples, and else as it is.

    `samples` are all of them. The predictors are trained here, unless their `scores` are given.
    """
    table, distance = base.transformer, base.distance
    suits = distance.metric in ("manhattan", "euclidean") and problem.options.effort == "auto"
    if not (suits and problem.learnable and isinstance(table, TableTransformer)):
        return base
    if scores is None and len(samples.rows) < LEAST_ROWS and not table.embeddings:
        return base
    only_contents = problem.data.schema.only_contents
    weights, ks, most = CONTENT_TRIALS if only_contents else (WEIGHTS, KS, VOTING_SAMPLES)
    voting = samples.take(slice(most))
    rows, voting = problem.data.rows[voting.rows], voting.renumbered()
    count = min(len(problem.sample), len(rows) if problem.timeline else VALIDATION_SAMPLES)
    tuner = Tuner(*validation_split(voting, count, problem.timeline), problem.options, classes)

    def loss(points: Floats) -> float:
        indexed = IndexedPoints.of(points, distance, problem.threads)
        losses = tuner.losses(indexed, base.left_out(problem), ks)
        return float(np.average(losses, weights=tuner.weights))

    points = table.transform(rows, problem.threads)
    if (without := loss(points)) <= NEGLIGIBLE_LOSS * tuner.guessing_loss():
        return base
    if (scores := scores or fit_scores(problem, samples, base)) is None:
        return base
    trial = _Trial.of(scores(rows, problem.threads), points, distance.power)
    with progress("Weighing the scores"):
        losses = {weight: loss(trial.points(weight)) for weight in weights}
    if not (gaining := [weight for weight in weights if losses[weight] < without]):
        return base
    best = min(gaining, key=lambda weight: weights[weight] * losses[weight])
    stacked = StackedTransformer(table, scores, best * trial.unit)
    return Candidate(replace(distance, learned="stacking"), stacked, base.shifts)


def scores_help(
    problem: Problem, samples: UniqueSamples, base: Candidate, classes: ClassWeights, data: Dataset
) -> bool:
    """Whether a distance does clearly better with a linear score of the contents of other columns.

    `data` has those columns. The score learns from `samples`, of which the problem's are the first.
    """
    data, count = Dataset(data.schema, data.rows[samples.rows]), len(problem.sample)
    if (examples := make_examples(problem, np.arange(len(data)), samples)) is None:
        return False
    logits = fit_linear(data, examples, problem.options.seed, problem.threads)[1][:count]
    own = as_scores(logits.astype(np.float64), examples.classes)
    trial = _Trial.of(own, base.transformer.transform(problem.sample.rows), base.distance.power)
    held = samples.take(slice(count)).renumbered()
    tuner = Tuner(held, held, problem.options, classes)

    def losses(weight: float) -> Floats:
        indexed = IndexedPoints.of(trial.points(weight), base.distance, problem.threads)
        return tuner.losses(indexed, base.shifts)

    without = losses(0.0)
    excesses = (MeanLoss.of(losses(weight) - without, tuner.weights) for weight in TRIED_WEIGHTS)
    return any(excess.mean + CLEAR_GAIN * excess.variance**0.5 < 0 for excess in excesses)


class _Trial(NamedTuple):
    """Scores beside other coordinates. Times `unit`, they spread as far as those do."""

    scores: Floats
    others: Floats
    unit: float

    @classmethod
    def of(cls, scores: Singles, others: Floats, power: float) -> "_Trial":
        doubles = scores.astype(np.float64)
        return cls(doubles, others, _spread(others, power) / _spread(doubles, power))

    def points(self, weight: float) -> Floats:
        return np.hstack([self.scores * (weight * self.unit), self.others])


def _spread(points: Floats, power: float) -> float:
    """The mean distance between successive points, which are shuffled."""
    steps = np.diff(points[: 2 * VALIDATION_SAMPLES], axis=0)
    return float(np.linalg.norm(steps, power, axis=1).mean()) or 1.0

"""Chooses the settings that the user left open, and turns the training rows into points."""

import math
from dataclasses import dataclass, replace

import numpy as np

from nearkin._util.progress import progress
from nearkin.data import Bools, Floats, Ints
from nearkin.learn.distances.base import Candidate, Problem
from nearkin.learn.forward import Timeline, validation_split
from nearkin.learn.samples import UniqueSamples
from nearkin.learn.select import choose_distance, harder_forward
from nearkin.learn.settings import Options, VoteParams
from nearkin.learn.stacking.scores import Scores
from nearkin.learn.stacking.select import stack
from nearkin.learn.tune import Tuner
from nearkin.learn.voter import IndexedPoints
from nearkin.model.training import Training
from nearkin.search import TIE_TOLERANCE
from nearkin.tables.distribution import clip_bounds, value_counts
from nearkin.transformer import Transformer

# Samples that choose the settings of a larger table.
TUNING_SAMPLES = 4000


@dataclass(frozen=True, eq=False)
class Fitted:
    """What fitting produces. `used_in_tuning` marks the rows whose labels chose any setting."""

    options: Options
    training: Training
    transformer: Transformer
    indexed: IndexedPoints
    vote_params: VoteParams
    used_in_tuning: Bools

    @property
    def samples(self) -> tuple[UniqueSamples, Ints]:
        """The unique training samples, and the sample of each row."""
        return self.training.unique_samples(self.options.seed, self.vote_params.unit)


def fit_model(
    training: Training, options: Options, threads: int | None, scores: Scores | None = None
) -> Fitted:
    """Choose the open settings from the training rows alone. For `scores`, see `stack`."""
    unit, classes = unit_weight(training.weights, options.k), training.unweighted_classes
    problem = Problem(training.dataset(), None, options, threads)
    samples, used = None, np.zeros(len(training), dtype=bool)
    with progress("Fitting") as show:
        if options.open:
            samples, sample_of_row = training.unique_samples(options.seed, unit)
            samples = winsorized(samples, training)
            used = np.isin(samples.cv_groups, samples.cv_groups[:TUNING_SAMPLES])[sample_of_row]
            if not (options.metric and options.scale):
                problem = replace(problem, samples=samples.take(slice(TUNING_SAMPLES)))
        show(0.05)
        chosen = choose_distance(problem, classes)
        if samples and (timeline := timeline_if_harder(training, options, unit, chosen)):
            problem = replace(problem, timeline=timeline)
            chosen = choose_distance(problem, classes)
            chosen = chosen._replace(distance=replace(chosen.distance, forward=True))
        if problem.samples is not None and len(problem.samples.rows) == TUNING_SAMPLES:
            chosen = chosen._replace(transformer=chosen.transformer.refit(problem.data, threads))
        show(0.1)
        if samples:
            chosen = stack(problem, samples, chosen, classes, scores)
        show(0.9)
        transformer = chosen.transformer
        vote = VoteParams(options.k or 1, options.vote or "uniform")
        training = training.with_rows(transformer.stored_rows(training.rows))
        points = transformer.transform(training.rows, threads)
        indexed = IndexedPoints.of(points, chosen.distance, threads)
        if samples and not (options.k and options.vote):
            split = validation_split(samples, TUNING_SAMPLES, problem.timeline)
            tuner = make_tuner(training, transformer, options, *split)
            vote = tuner.choose_vote(indexed, chosen.left_out(problem))
    return Fitted(options, training, transformer, indexed, replace(vote, unit=unit), used)


def timeline_if_harder(
    training: Training, options: Options, unit: float, candidate: Candidate
) -> Timeline | None:
    """The samples' times, if they have any, and the latest are harder under this distance."""
    if training.times is None:
        return None
    samples, sample_of_row = training.unique_samples(options.seed, unit)
    if (timeline := Timeline.of(training.times, samples, sample_of_row, TUNING_SAMPLES)) is None:
        return None
    if candidate.distance.forward:
        return timeline
    tuning = winsorized(samples, training).take(slice(TUNING_SAMPLES))
    problem = Problem(training.dataset(), tuning, options, 1)
    harder = harder_forward(problem, candidate, timeline, training.unweighted_classes)
    return timeline if harder else None


def make_tuner(
    training: Training,
    transformer: Transformer,
    options: Options,
    samples: UniqueSamples,
    validation: UniqueSamples,
) -> Tuner:
    """A tuner of whatever neither the user nor the transformer fixes of k and the vote."""
    k, vote = transformer.default_vote
    k = options.k or (k and min(k, len(samples.rows)))
    options = replace(options, k=k, vote=options.vote or vote)
    if training.schema.only_contents:  # Hundreds of neighbours were slow, and no more accurate.
        options = replace(options, effort="quick")
    return Tuner(samples, validation, options, training.unweighted_classes)


def unit_weight(weights: Floats, k: int | None) -> float:
    """The weight that counts as one row: 1, unless the weights are too small to be counts.

    Weights that sum to 1 would otherwise make every row vote, even at k = 1.
    """
    if k is None:
        return min(1.0, float(np.median(weights)))
    if weights.sum() > 2 * k:  # Spares most tables the exact sum.
        return 1.0
    total = math.fsum(weights)
    return 1.0 if total > k * (1 + TIE_TOLERANCE) else min(1.0, total / len(weights))


def winsorized(samples: UniqueSamples, training: Training) -> UniqueSamples:
    """With a quantity at about unit size, and outliers pulled in so that they decide no setting."""
    if not training.regression:
        return samples
    low, high = clip_bounds(*value_counts(samples.targets, None))
    return samples._replace(targets=(samples.targets.clip(low, high) - low) / ((high - low) or 1.0))

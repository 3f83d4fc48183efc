"""Chooses the settings that the user left open, and turns the training rows into points."""

import math
from dataclasses import dataclass, replace

import numpy as np

from nearkin.data import Bools, Floats, Ints
from nearkin.learn.distances.base import Problem
from nearkin.learn.samples import UniqueSamples
from nearkin.learn.select import choose_distance
from nearkin.learn.settings import Options, VoteParams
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


def fit_model(training: Training, options: Options, threads: int | None) -> Fitted:
    """Choose the open settings from the training rows alone."""
    unit = _unit_weight(training.weights, options.k)
    samples = tuning = None
    used = np.zeros(len(training), dtype=bool)
    if options.open:
        samples, sample_of_row = training.unique_samples(options.seed, unit)
        if training.regression:
            samples = samples._replace(targets=_winsorized(samples.targets))
        tuning = samples.take(slice(TUNING_SAMPLES))
        used = np.isin(samples.cv_groups, tuning.cv_groups)[sample_of_row]

    data, fixed = training.dataset(), options.metric and options.scale
    problem = Problem(data, None if fixed else tuning, options, threads)
    distance, transformer, shifts, _ = choose_distance(problem, training.unweighted_classes)
    if problem.samples is not None and len(problem.samples.rows) == TUNING_SAMPLES:
        transformer = transformer.refit(data, threads)
    training = training.with_rows(transformer.stored_rows(training.rows))
    indexed = IndexedPoints.of(transformer.transform(training.rows, threads), distance, threads)

    if samples is None or tuning is None or (options.k and options.vote):
        vote = VoteParams(options.k or 1, options.vote or "uniform")
    else:
        vote = make_tuner(training, transformer, options, samples, tuning).choose_vote(
            indexed, shifts
        )
    return Fitted(options, training, transformer, indexed, replace(vote, unit=unit), used)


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
    return Tuner(samples, validation, options, training.unweighted_classes)


def _unit_weight(weights: Floats, k: int | None) -> float:
    """The weight that counts as one row: 1, unless the weights are too small to be counts.

    Weights that sum to 1 would otherwise make every row vote, even at k = 1.
    """
    if k is None:
        return min(1.0, float(np.median(weights)))
    if weights.sum() > 2 * k:  # Spares most tables the exact sum.
        return 1.0
    total = math.fsum(weights)
    return 1.0 if total > k * (1 + TIE_TOLERANCE) else min(1.0, total / len(weights))


def _winsorized(targets: Floats) -> Floats:
    """Targets of about unit size, with outliers pulled in so that they decide no setting."""
    low, high = clip_bounds(*value_counts(targets, None))
    return (np.clip(targets, low, high) - low) / ((high - low) or 1.0)

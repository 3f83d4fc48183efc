"""Calibrates prediction sets and intervals on rows that had no part in choosing the settings."""

import numpy as np

from nearkin.data import Floats, Ints
from nearkin.learn.conformal import Calibration, nonconformity
from nearkin.learn.samples import UniqueSamples
from nearkin.learn.settings import Options, VoteParams
from nearkin.learn.tune import choose_vote
from nearkin.learn.vote import ClassWeights, vote_shares
from nearkin.learn.voter import IndexedPoints
from nearkin.model.fit import TUNING_SAMPLES, Fitted, fit_model, with_default_vote

# With this many, a 90% set's true coverage is within about a point of 90%.
CALIBRATION_SAMPLES = 3000
FOLDS = 5
# Where no more than this share of the samples were used in tuning, the others are enough.
MOST_USED_SHARE = 0.25


def calibrate(fitted: Fitted, options: Options, classes: ClassWeights) -> Calibration:
    samples, shares = out_of_sample_votes(fitted, options, classes)
    scores = nonconformity(shares, samples, fitted.training.regression)
    return Calibration(scores, samples.capped_weights())


def out_of_sample_votes(
    fitted: Fitted, options: Options, classes: ClassWeights
) -> tuple[UniqueSamples, Floats]:
    """Some of the training samples, and the vote on each under settings that it did not choose.

    A sample that was not used in tuning is simply left out of its own vote. For the others, the
    settings are chosen again, once for each fold, without that fold.
    """
    samples, sample_of_row = fitted.training.unique_samples(options.seed, fitted.vote_params.unit)
    used = np.isin(samples.cv_groups, samples.cv_groups[sample_of_row[fitted.used_in_tuning]])
    eligible = ~used if used.mean() <= MOST_USED_SHARE else np.ones_like(used)
    chosen = np.flatnonzero(eligible)[:CALIBRATION_SAMPLES]
    folds = np.where(used, samples.folds(FOLDS), -1)
    shares = np.zeros((len(chosen), max(1, len(classes.sizes))))
    for fold in np.unique(folds[chosen]):
        indexed, vote = fitted.indexed, fitted.vote_params
        if fold >= 0:
            rows = np.flatnonzero(folds[sample_of_row] != fold)
            if len(rows) == 0:
                continue
            indexed, vote = _tuned_on(rows, fitted, options, samples, samples.take(folds != fold))
        held = folds[chosen] == fold
        neighbors = indexed.leave_out(samples, samples.take(chosen[held]), vote.needed)
        shares[held] = vote_shares(neighbors, vote, classes)
    return samples.take(chosen), shares


def _tuned_on(
    rows: Ints, fitted: Fitted, options: Options, samples: UniqueSamples, own: UniqueSamples
) -> tuple[IndexedPoints, VoteParams]:
    """All the training points and the vote, under settings chosen on `rows`, whose samples are
    `own`.
    """
    training, threads = fitted.training, fitted.indexed.threads
    if training.schema.pictures:  # The original pictures are gone, so only the vote is tuned.
        options = with_default_vote(options, fitted.transformer, samples)
        tuning, classes = own.take(slice(TUNING_SAMPLES)), training.unweighted_classes
        return fitted.indexed, choose_vote(fitted.indexed, samples, tuning, options, classes)
    other = fit_model(training.take(rows), options, threads)
    points = other.transformer.transform(training.rows, threads)
    return IndexedPoints.of(points, other.indexed.distance, threads), other.vote_params

"""Calibrates prediction sets and intervals on rows that had no part in choosing the settings."""

import numpy as np

from nearkin.data import Floats, Ints
from nearkin.learn.conformal import Calibration, nonconformity
from nearkin.learn.samples import UniqueSamples
from nearkin.learn.settings import VoteParams
from nearkin.learn.vote import ClassWeights, vote_shares
from nearkin.learn.voter import IndexedPoints
from nearkin.model.fit import TUNING_SAMPLES, Fitted, fit_model, make_tuner

# With this many, a 90% set's true coverage is within about a point of 90%.
CALIBRATION_SAMPLES = 3000
FOLDS = 5
# Where no more than this share of the samples were used in tuning, the others are enough.
MOST_USED_SHARE = 0.25


def calibrate(fitted: Fitted, classes: ClassWeights) -> Calibration:
    samples, shares = out_of_sample_votes(fitted, classes)
    scores = nonconformity(shares, samples, fitted.training.regression)
    return Calibration(scores, samples.capped_weights())


def out_of_sample_votes(fitted: Fitted, classes: ClassWeights) -> tuple[UniqueSamples, Floats]:
    """Some of the training samples, and the vote on each under settings that it did not choose.

    A sample that was not used in tuning is simply left out of its own vote. For the others, the
    settings are chosen again, once for each fold, without that fold.
    """
    samples, sample_of_row = fitted.samples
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
            indexed, vote = _tuned_on(rows, fitted, samples.take(folds != fold))
        held = folds[chosen] == fold
        neighbors = indexed.leave_out(samples, samples.take(chosen[held]), vote.needed)
        shares[held] = vote_shares(neighbors, vote, classes)
    return samples.take(chosen), shares


def _tuned_on(rows: Ints, fitted: Fitted, own: UniqueSamples) -> tuple[IndexedPoints, VoteParams]:
    """Every training point, and the vote, as tuned on `rows`, whose samples are `own`."""
    options, training, threads = fitted.options, fitted.training, fitted.indexed.threads
    if training.schema.pictures:  # The original pictures are gone, so only the vote is tuned.
        tuning = own.take(slice(TUNING_SAMPLES))
        tuner = make_tuner(training, fitted.transformer, options, fitted.samples[0], tuning)
        return fitted.indexed, tuner.choose_vote(fitted.indexed)
    other = fit_model(training.take(rows), options, threads)
    points = other.transformer.transform(training.rows, threads)
    return IndexedPoints.of(points, other.indexed.distance, threads), other.vote_params

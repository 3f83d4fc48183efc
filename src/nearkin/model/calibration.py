"""Finds training samples, and settings that they had no part in, on which to calibrate."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nearkin._util.progress import progress
from nearkin.data import Ints
from nearkin.learn.conformal import Calibration, match_quantiles, own_votes
from nearkin.learn.distances.base import Candidate
from nearkin.learn.samples import UniqueSamples
from nearkin.learn.stacking.scores import Scores
from nearkin.learn.stacking.transformer import StackedTransformer
from nearkin.learn.vote import ClassWeights
from nearkin.learn.voter import IndexedPoints, NeighborVoter, VoteResult
from nearkin.model.fit import TUNING_SAMPLES, Fitted, fit_model, make_tuner, timeline_if_harder
from nearkin.tables.sparse import shuffle_columns

# With this many, a 90% set's true coverage is within about a point of 90%.
CALIBRATION_SAMPLES = 3000
# Each class adds its own up to this many, for about two points, within a limit for all classes.
CLASS_SAMPLES, MOST_CLASS_SAMPLES = 300, 20_000
FOLDS = 5
REFERENCE_ROWS = 500
# Where no more than this share of the samples were used in tuning, the others are enough.
MOST_USED_SHARE = 0.25
# So many are enough for a stacked distance, which otherwise has one fold: half its samples.
ENOUGH_UNUSED = 1000


class Fold(NamedTuple):
    """All the training rows, under settings that the `held` samples had no part in, and the samples
    that vote on those.
    """

    fitted: Fitted
    held: UniqueSamples
    voting: UniqueSamples


def make_folds(fitted: Fitted) -> list[Fold]:
    """The model itself for samples that were not used in tuning. For the others, the settings are
    chosen again, once for each fold, without that fold. Where the latest samples are harder than
    the rest, they are the one fold, and only earlier ones vote.
    """
    samples, sample_of_row = fitted.samples
    training, scores = fitted.training, _scores(fitted)
    used = np.isin(samples.cv_groups, samples.cv_groups[sample_of_row[fitted.used_in_tuning]])
    numbers = np.where(used, samples.folds(FOLDS), -1)
    eligible = np.ones_like(used)
    if scores:  # Predictors take too long to train again, so what steered them is never held.
        eligible = ~scores.chose(training.rows[samples.rows])
    if used.mean() <= MOST_USED_SHARE or (scores and (eligible & ~used).sum() >= ENOUGH_UNUSED):
        eligible &= ~used
    elif scores:
        numbers = np.where(eligible, 0, -1)
    candidate = Candidate(fitted.indexed.distance, fitted.transformer.base)
    timeline = timeline_if_harder(training, fitted.options, fitted.vote_params.unit, candidate)
    if timeline:
        eligible, numbers = timeline.latest, np.where(timeline.earlier, -1, 0)
    at = np.flatnonzero(eligible)
    chosen = np.arange(len(at)) < CALIBRATION_SAMPLES
    if classes := len(training.classes):
        each = min(CLASS_SAMPLES, MOST_CLASS_SAMPLES // classes)
        chosen |= _rank_in_class(samples.targets[at].astype(np.int64)) < each
    held, folds = at[chosen], []
    voting = samples.take(timeline.earlier) if timeline else samples
    with progress("Calibrating"):
        for number in np.unique(numbers[held]):
            rows = np.flatnonzero(numbers[sample_of_row] != number)
            own = samples.take(held[numbers[held] == number])
            if number < 0:
                folds.append(Fold(fitted, own, voting))
            elif len(rows):
                other = _tuned_on(rows, fitted, samples.take(numbers != number))
                folds.append(Fold(other, own, voting))
    return folds or [Fold(fitted, samples.take(slice(0)), voting)]


def _scores(fitted: Fitted) -> Scores | None:
    transformer = fitted.transformer
    return transformer.scores if isinstance(transformer, StackedTransformer) else None


def calibrate(fitted: Fitted, folds: list[Fold], classes: ClassWeights) -> Calibration:
    """The vote on each held sample, which is left out of it.

    A fold may have chosen another k or distance, under which votes are more or less one-sided than
    the model's. So its shares, or in regression its spreads, are put on the model's scale, by
    matching their quantiles on made-up rows that neither has seen.
    """
    samples, regression = fitted.samples[0], fitted.training.regression
    votes, reference = [np.empty((0, 2))], None
    for fold, held, voting in (fold for fold in folds if len(fold.held.rows)):
        params = fold.vote_params
        neighbors = fold.indexed.leave_out(voting, held, params.needed, regression)
        own = own_votes(VoteResult.of(neighbors, params, classes), held.targets, regression)
        if fold.transformer is not fitted.transformer:
            reference = _reference_votes(fitted, classes) if reference is None else reference
            shares, nearest = _reference_votes(fold, classes)
            if regression:
                own[:, 1] = match_quantiles(own[:, 1], shares[:, 1], reference.shares[:, 1])
            else:
                own[:, 0] = match_quantiles(own[:, 0], shares, reference.shares)
                own[:, 1] *= reference.nearest.mean() / (nearest.mean() or 1.0)
        votes.append(own)
    held = UniqueSamples(*map(np.concatenate, zip(*(fold.held for fold in folds), strict=True)))
    weights = held.capped_weights() if len(held.rows) else held.weights
    return Calibration(np.concatenate(votes), held.targets, weights, samples.copies())


def _reference_votes(fitted: Fitted, classes: ClassWeights) -> VoteResult:
    """The vote on rows that take each cell from another random training sample."""
    training, random = fitted.training, np.random.default_rng(fitted.options.seed)
    order, rows = training.schema.name_order, fitted.samples[0].rows
    if training.schema.sparse_columns:
        made_up = shuffle_columns(training.rows[random.choice(rows, REFERENCE_ROWS)], random)
    else:
        made_up = np.empty((REFERENCE_ROWS, len(order)))
        made_up[:, order] = training.rows[random.choice(rows, made_up.shape), order]
    voter = NeighborVoter(
        fitted.indexed,
        training.targets,
        training.weights,
        fitted.vote_params,
        classes,
        training.regression,
    )
    blocks = fitted.indexed.search(fitted.transformer.transform(made_up), voter.depth)
    return VoteResult.concatenate(list(map(voter.vote, blocks)))


def _rank_in_class(classes: Ints) -> Ints:
    order, ranks = np.argsort(classes, kind="stable"), np.empty_like(classes)
    ranks[order] = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
    return ranks


def _tuned_on(rows: Ints, fitted: Fitted, own: UniqueSamples) -> Fitted:
    """The same training rows, under the settings that `rows`, whose samples are `own`, choose."""
    options, training, threads = fitted.options, fitted.training, fitted.indexed.threads
    other, scores = fitted, _scores(fitted)
    if not training.schema.pictures:  # The original pictures are gone, so only their vote is tuned.
        options = options if scores else replace(options, effort="quick")
        other = fit_model(training.take(rows), options, threads, scores)
        points = other.transformer.transform(training.rows, threads)
        other = replace(other, indexed=IndexedPoints.of(points, other.indexed.distance, threads))
    if training.schema.pictures or scores:  # Half the rows would choose too small a k for all.
        sides = fitted.samples[0], own.take(slice(TUNING_SAMPLES))
        tuner = make_tuner(training, other.transformer, options, *sides)
        other = replace(other, vote_params=tuner.choose_vote(other.indexed))
    params = replace(other.vote_params, unit=fitted.vote_params.unit)
    return replace(other, training=training, vote_params=params)

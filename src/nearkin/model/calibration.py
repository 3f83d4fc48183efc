"""Votes on training rows that had no say in the settings, for prediction sets and intervals."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nearkin.data import Floats, Ints
from nearkin.learn.conformal import Calibration, surprise
from nearkin.learn.distances.pictures import filled_by
from nearkin.learn.samples import UniqueSamples
from nearkin.learn.settings import VoteParams
from nearkin.learn.tune import choose_rule
from nearkin.learn.vote import vote_shares
from nearkin.learn.voter import IndexedPoints
from nearkin.model.fit import SAMPLE_CASES, settle
from nearkin.tables.transformer import TableTransformer

if TYPE_CHECKING:
    from nearkin.model.model import Model

# With this many, a 90% set's true coverage is within about a point of 90%.
PROBES = 3000
FOLDS = 5
# Where no more than this share of the cases chose the settings, the others can speak for them.
SPARE_SHARE = 0.25


def calibrate(model: Model) -> Calibration:
    validation, shares = honest_votes(model)
    return Calibration(
        surprise(shares, validation, model.training.regression), validation.capped_weights()
    )


def honest_votes(model: Model) -> tuple[UniqueSamples, Floats]:
    """A sample of the training cases, and the vote on each under settings that it did not choose.

    A case that chose nothing is simply left out of its own vote. For the others, the settings are
    chosen again, once for each fold, without that fold.
    """
    samples, sample_of_row = model.training.samples(model.options.seed, model.vote_params.unit)
    used_in_tuning = np.isin(
        samples.cv_groups, samples.cv_groups[sample_of_row[model.used_in_tuning]]
    )
    classes = model.voter.classes
    sampled = np.flatnonzero(
        ~used_in_tuning if used_in_tuning.mean() <= SPARE_SHARE else np.ones_like(used_in_tuning)
    )[:PROBES]
    folds = np.where(used_in_tuning, samples.folds(FOLDS), -1)
    shares = np.zeros((len(sampled), max(1, len(model.classes))))
    for fold in np.unique(folds[sampled]):
        indexed, vote_params = model.indexed, model.vote_params
        if fold >= 0:
            others = np.flatnonzero(folds[sample_of_row] != fold)
            if len(others) == 0:
                continue
            indexed, vote_params = _chosen_by(model, others, samples, samples.take(folds != fold))
        held = folds[sampled] == fold
        neighbors = indexed.leave_out(samples, samples.take(sampled[held]), vote_params.needed)
        shares[held] = vote_shares(neighbors, vote_params, classes)
    return samples.take(sampled), shares


def _chosen_by(
    model: Model, rows: Ints, samples: UniqueSamples, voters: UniqueSamples
) -> tuple[IndexedPoints, VoteParams]:
    """Every training row, placed under the settings that `rows`, or their cases, choose."""
    threads = model.indexed.threads
    if not isinstance(model.transformer, TableTransformer):
        options = filled_by(model.transformer, model.options, samples)
        validation, classes = voters.take(slice(SAMPLE_CASES)), model.training.even_classes
        return model.indexed, choose_rule(model.indexed, samples, validation, options, classes)
    other = settle(model.training.take(rows), model.options, threads)
    points = other.transformer.transform(model.training.rows, threads)
    return IndexedPoints.of(points, other.indexed.distance, threads), other.vote_params

"""Votes on training rows that had no say in the settings, for prediction sets and intervals."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nearkin.data import Floats, Ints
from nearkin.features.table import TableRecipe
from nearkin.learn.calibrate import Calibration, surprise
from nearkin.learn.cases import Cases
from nearkin.learn.electorate import Space
from nearkin.learn.settings import Rule
from nearkin.learn.tune import choose_rule
from nearkin.learn.vote import tally
from nearkin.model.pictures import filled_by
from nearkin.model.settle import SAMPLE_CASES, settle

if TYPE_CHECKING:
    from nearkin.model.core import Model

# With this many, a 90% set's true coverage is within about a point of 90%.
PROBES = 3000
FOLDS = 5
# Where no more than this share of the cases chose the settings, the others can speak for them.
SPARE_SHARE = 0.25


def calibrate(model: Model) -> Calibration:
    probes, shares = honest_votes(model)
    return Calibration(surprise(shares, probes, model.training.regression), probes.say())


def honest_votes(model: Model) -> tuple[Cases, Floats]:
    """A sample of the training cases, and the vote on each under settings that it did not choose.

    A case that chose nothing is simply left out of its own vote. For the others, the settings are
    chosen again, once for each fold, without that fold.
    """
    cases, case_of_row = model.training.cases(model.options.seed, model.rule.unit)
    chose = np.isin(cases.owners, cases.owners[case_of_row[model.chose]])
    classes = model.electorate.classes
    sampled = np.flatnonzero(~chose if chose.mean() <= SPARE_SHARE else np.ones_like(chose))[
        :PROBES
    ]
    folds = np.where(chose, cases.folds(FOLDS), -1)
    shares = np.zeros((len(sampled), max(1, len(model.classes))))
    for fold in np.unique(folds[sampled]):
        space, rule = model.space, model.rule
        if fold >= 0:
            others = np.flatnonzero(folds[case_of_row] != fold)
            if len(others) == 0:
                continue
            space, rule = _chosen_by(model, others, cases, cases.take(folds != fold))
        held = folds[sampled] == fold
        slate = space.leave_out(cases, cases.take(sampled[held]), rule.needed)
        shares[held] = tally(slate, rule, classes)
    return cases.take(sampled), shares


def _chosen_by(model: Model, rows: Ints, cases: Cases, voters: Cases) -> tuple[Space, Rule]:
    """Every training row, placed under the settings that `rows`, or their cases, choose."""
    threads = model.space.threads
    if not isinstance(model.recipe, TableRecipe):
        options = filled_by(model.recipe, model.options, cases)
        probes, classes = voters.take(slice(SAMPLE_CASES)), model.training.even_classes
        return model.space, choose_rule(model.space, cases, probes, options, classes)
    other = settle(model.training.take(rows), model.options, threads)
    points = other.recipe.transform(model.training.rows, threads)
    return Space.of(points, other.space.distance, threads), other.rule

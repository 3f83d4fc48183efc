"""Trains the predictors of a table in folds, and blends them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nearkin._util.threads import map_chunks
from nearkin.data import Dataset, Floats, Ints
from nearkin.learn.distances.base import Candidate, Problem
from nearkin.learn.samples import UniqueSamples
from nearkin.learn.stacking.backpropagation import fit_networks
from nearkin.learn.stacking.inputs import Design
from nearkin.learn.stacking.linear import Linear, fit_linear
from nearkin.learn.stacking.logistic import fit_logistic
from nearkin.learn.stacking.scores import PREDICTORS, Predictor, Scores, as_scores
from nearkin.learn.stacking.training import FOLDS, Examples
from nearkin.learn.stacking.trees import fit_trees
from nearkin.metrics import METRICS
from nearkin.search import distinct_rows
from nearkin.tables.dimensions import VALUE
from nearkin.tables.transformer import TableTransformer

# Smaller tables are left to the additive distance, which fits in a tenth of the time.
LEAST_ROWS, LEAST_FOLD = 2000, 100
# The samples that the predictors learn from, and the most cells that those may have.
MOST_SAMPLES, MOST_CELLS = 200_000, 8_000_000
# Each class adds a coordinate, and each column about ten inputs.
MOST_CLASSES, MOST_LINEAR_CLASSES, MOST_COLUMNS = 100, 1000, 500
# A predictor's share of the blend is one of these.
SHARES = np.linspace(0, 1, 11)
TYPICAL_ROWS = 256


def fit_scores(problem: Problem, samples: UniqueSamples, base: Candidate) -> Scores | None:
    """The scores that these samples teach, or None if the table does not suit them."""
    schema, seed, threads = problem.data.schema, problem.options.seed, problem.threads
    samples = samples.take(slice(min(MOST_SAMPLES, MOST_CELLS // len(schema.columns))))
    data = Dataset(schema, problem.data.rows[samples.rows])
    first, distinct = distinct_rows(data.rows)
    if (examples := make_examples(problem, distinct, samples)) is None:
        return None
    nonlinear = len(first) >= LEAST_ROWS and _suits_nonlinear(data, examples)
    if not nonlinear and not schema.contents:
        return None
    distance, table = base.distance, base.transformer
    assert isinstance(table, TableTransformer)
    dimensions = table.encoding.dimensions()
    trend = any((d.column, d.role) == (schema.time_feature, VALUE) for d in dimensions)
    design, at = Design.of(data, examples, trend, threads), np.flatnonzero(examples.validating)
    trained: dict[str, Sequence[Predictor]] = {}
    outputs: dict[str, Floats] = {}

    def enter(name: str, models: Sequence[Predictor]) -> None:
        if models:
            trained[name], outputs[name] = models, _out_of_fold(models, design, examples, threads)

    if schema.contents:
        design = design.with_logits(*fit_linear(data, examples, seed, threads))
        enter("linear", [Linear(np.ones(len(schema.contents), np.float32))] * FOLDS)
    if nonlinear:
        enter("logistic", fit_logistic(design, examples))
        enter("trees", fit_trees(design, examples, seed, threads))
        rival = min((examples.loss(own[at], at) for own in outputs.values()), default=np.inf)
        shares = table.column_shares(data.rows[:TYPICAL_ROWS], METRICS[distance.metric], distance.p)
        enter("network", fit_networks(design, examples, shares, rival, seed, threads))
    weights, blend = _blend(outputs, examples)
    predictors = {
        name: PREDICTORS[name].mean(trained[name], weights[name])  # type: ignore[arg-type]
        for name in PREDICTORS
        if weights.get(name)
    }
    held = as_scores(blend, examples.classes)
    scores = Scores(design.inputs, predictors, examples.classes, np.array(schema.name_order))
    scores = scores.holding(data.rows, held, examples.validating)
    # Like the examples, any other training rows are scored by one fold, in a quarter of the time.
    rest = replace(scores, predictors=scores.first_fold).refit(problem.data, threads)
    return replace(rest, predictors=predictors)


def _suits_nonlinear(data: Dataset, examples: Examples) -> bool:
    """Whether to train trees and a network. Texts and vectors alone give them too few inputs."""
    return bool(
        not data.schema.only_contents
        and data.rows.shape[1] <= MOST_COLUMNS
        and examples.classes <= MOST_CLASSES
        and np.bincount(examples.folds).min() >= LEAST_FOLD
    )


def _blend(outputs: dict[str, Floats], examples: Examples) -> tuple[dict[str, float], Floats]:
    """The weight of each predictor, and their blend. Each in turn takes its best share."""
    (first, blend), *others = outputs.items()
    weights, at = {first: 1.0}, np.flatnonzero(examples.validating)
    for name, own in others:
        losses = [examples.loss(s * own[at] + (1 - s) * blend[at], at) for s in SHARES]
        share = float(SHARES[np.argmin(losses)])
        weights = {other: weight * (1 - share) for other, weight in weights.items()} | {name: share}
        blend = share * own + (1 - share) * blend
    return weights, blend


def make_examples(problem: Problem, distinct: Ints, samples: UniqueSamples) -> Examples | None:
    """None if they can teach nothing. Samples with equal rows share a number in `distinct`."""
    targets, timeline = samples.targets, problem.timeline
    classes = 0 if problem.regression else int(targets.max()) + 1
    first = np.unique(distinct, return_index=True)[1]
    folds = timeline.folds(samples, FOLDS) if timeline else samples.folds(FOLDS)
    folds = folds[first[distinct]]  # Equal rows share their scores, and so their fold.
    if np.ptp(targets) == 0 or classes > MOST_LINEAR_CLASSES or len(np.unique(folds)) < FOLDS:
        return None
    weights = samples.effective_weights()
    targets = targets if classes else (targets - targets.mean()) / targets.std()
    return Examples(targets, weights / weights.mean(), folds, classes)


def _out_of_fold(
    predictors: Sequence[Predictor], design: Design, examples: Examples, threads: int | None
) -> Floats:
    """For each example, the outputs of the predictor that did not learn from it."""
    outputs = np.zeros((len(design.matrix), examples.outputs))

    def work(fold: int, _: int) -> None:
        own = examples.folds == fold
        found = outputs[own]
        predictors[fold].add_to(found, design.matrix[own])
        outputs[own] = found

    map_chunks(work, len(predictors), 1, threads)
    return outputs

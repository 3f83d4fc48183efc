"""Trains the predictors of a table in folds, and blends them."""

import numpy as np

from nearkin._util.threads import map_chunks
from nearkin.data import Dataset, Floats, Singles
from nearkin.learn.distances.base import Candidate, Problem
from nearkin.learn.samples import UniqueSamples
from nearkin.learn.stacking.backpropagation import fit_networks
from nearkin.learn.stacking.inputs import Design
from nearkin.learn.stacking.scores import PREDICTORS, Predictor, Scores, as_scores
from nearkin.learn.stacking.training import FOLDS, Examples
from nearkin.learn.stacking.trees import fit_trees
from nearkin.metrics import METRICS
from nearkin.search import distinct_rows
from nearkin.tables.dimensions import VALUE
from nearkin.tables.transformer import TableTransformer

# With fewer different rows, the gain was within the noise of choosing it.
LEAST_ROWS, LEAST_FOLD = 2000, 100
# The samples that the predictors learn from, and the most cells that those may have.
MOST_SAMPLES, MOST_CELLS = 200_000, 8_000_000
# Each class adds a coordinate, and each column about ten inputs.
MOST_CLASSES, MOST_COLUMNS = 100, 500
# The trees' share of the blend is one of these.
SHARES = np.linspace(0, 1, 11)
TYPICAL_ROWS = 256


def fit_scores(problem: Problem, samples: UniqueSamples, base: Candidate) -> Scores | None:
    """The scores that these samples teach, or None if the table does not suit them."""
    schema, seed, threads = problem.data.schema, problem.options.seed, problem.threads
    samples = samples.take(slice(min(MOST_SAMPLES, MOST_CELLS // len(schema.columns))))
    data = Dataset(schema, problem.data.rows[samples.rows])
    if (examples := _examples(problem, data.rows, samples)) is None:
        return None
    distance, table = base.distance, base.transformer
    assert isinstance(table, TableTransformer)
    shares = table.column_shares(data.rows[:TYPICAL_ROWS], METRICS[distance.metric], distance.p)
    dimensions = table.encoding.dimensions()
    trend = any((d.column, d.role) == (schema.time_feature, VALUE) for d in dimensions)
    design = Design.of(data, examples, trend, threads)
    trained: dict[str, list[Predictor]] = {
        "trees": [*fit_trees(design, examples, seed, threads)],
        "network": [*fit_networks(design, examples, shares, seed, threads)],
    }
    trees, network = (
        _out_of_fold(one, design.matrix, examples, threads) for one in trained.values()
    )
    at, share = np.flatnonzero(examples.validating), 0.0
    if trained["trees"]:
        share = min(SHARES, key=lambda s: examples.loss(s * trees[at] + (1 - s) * network[at], at))
    predictors = {
        name: PREDICTORS[name].mean(trained[name], weight)  # type: ignore[arg-type]
        for name, weight in zip(trained, (share, 1 - share), strict=True)
        if weight
    }
    held = as_scores(share * trees + (1 - share) * network, examples.classes)
    scores = Scores(design.inputs, predictors, examples.classes, np.array(schema.name_order))
    return scores.holding(data.rows, held, examples.validating).refit(problem.data, threads)


def _examples(problem: Problem, rows: Floats, samples: UniqueSamples) -> Examples | None:
    targets, timeline = samples.targets, problem.timeline
    classes = 0 if problem.regression else int(targets.max()) + 1
    _, distinct = distinct_rows(rows)
    first = np.unique(distinct, return_index=True)[1]
    if len(first) < LEAST_ROWS or classes > MOST_CLASSES or rows.shape[1] > MOST_COLUMNS:
        return None
    folds = timeline.folds(samples, FOLDS) if timeline else samples.folds(FOLDS)
    folds = folds[first[distinct]]  # Equal rows share their scores, and so their fold.
    if np.ptp(targets) == 0 or np.bincount(folds, minlength=FOLDS).min() < LEAST_FOLD:
        return None
    weights = samples.effective_weights()
    targets = targets if classes else (targets - targets.mean()) / targets.std()
    return Examples(targets, weights / weights.mean(), folds, classes)


def _out_of_fold(
    predictors: list[Predictor], matrix: Singles, examples: Examples, threads: int | None
) -> Floats:
    """For each example, the outputs of the predictor that did not learn from it."""
    outputs = np.zeros((len(matrix), examples.outputs))

    def work(fold: int, _: int) -> None:
        own = examples.folds == fold
        found = outputs[own]
        predictors[fold].add_to(found, matrix[own])
        outputs[own] = found

    map_chunks(work, len(predictors), 1, threads)
    return outputs

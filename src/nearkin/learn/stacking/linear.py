"""A linear model of a table's texts and vectors. It is to them what target encoding is to a
category: a few inputs that say what each tells about the label.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from nearkin._util.checks import require, require_shape
from nearkin._util.jit import noalloc_kernel
from nearkin.data import Array, Dataset, Floats, Ints, Singles
from nearkin.learn.stacking.training import FOLDS, Examples, train
from nearkin.search.rows import Sparse
from nearkin.tables.contents.base import Contents, Vectorizer
from nearkin.tables.contents.embeddings import Embeddings

# A column has no more weights than this, nor more terms.
MOST_WEIGHTS, MOST_TERMS = 1 << 22, 1 << 18
# The learning rate grows with the examples, between these. Stopping early stands in for a penalty,
# so a small table takes many short steps. They were set by the loss on reviews, on definitions, and
# on sentence embeddings of those.
LEAST_RATE, MOST_RATE, EXAMPLES_AT_RATE_1 = 0.25, 1.5, 5000
# A squared error has four times the curvature of a log loss, which has less with more classes.
REGRESSION_RATE = 0.25
# The examples that are gone through in all, in at least and at most so many epochs.
STEPS, LEAST_EPOCHS, MOST_EPOCHS, PATIENCE = 300_000, 3, 200, 1


class Linear(NamedTuple):
    """Adds up the last inputs, which are each column's logits, with a weight for each column."""

    weights: Singles

    def add_to(self, outputs: Floats, inputs: Singles) -> None:
        blocks = np.hsplit(inputs[:, -len(self.weights) * outputs.shape[1] :], len(self.weights))
        for weight, block in zip(self.weights, blocks, strict=True):
            outputs += weight * block

    @classmethod
    def mean(cls, models: Sequence[Self], weight: float) -> Self:
        return cls(models[0].weights * np.float32(weight))

    def first_fold(self) -> Self:
        return self

    def validate(self, inputs: int, outputs: int) -> None:
        require_shape(np.float32, (len(self.weights),), self.weights)
        require(0 < len(self.weights) * outputs <= inputs)


def fit_linear(
    data: Dataset, examples: Examples, seed: int, threads: int | None
) -> tuple[Embeddings, Singles]:
    """The mean of the folds' models, and each example's logits from the one that did not learn
    from it, a column after another. `data` has a row for each example.
    """
    from scipy.sparse import csr_array, hstack

    most = min(MOST_TERMS, MOST_WEIGHTS // examples.outputs)
    vectorizers, blocks = {}, []
    for j, contents in data.schema.contents.items():
        cells = data.rows[:, j]
        vectorizers[j] = contents.vectorizer.fit(contents, contents.positions(cells), most)
        blocks.append(_features(vectorizers[j], contents, cells))
    features = hstack([*blocks, csr_array(np.ones((len(data), 1), np.float32))], format="csr")
    trainers = [_Trainer(features, examples, fold, seed) for fold in range(FOLDS)]
    epochs = int(np.clip(STEPS // len(data), LEAST_EPOCHS, MOST_EPOCHS))
    train(trainers, epochs, PATIENCE, "Fitting a linear model", threads)
    mean = np.mean([trainer.best for trainer in trainers], axis=0)
    held, start = np.empty((len(data), len(blocks), examples.outputs), np.float32), 0
    for place, (j, block) in enumerate(zip(vectorizers, blocks, strict=True)):
        own = slice(start, start := start + block.shape[1])
        vectorizers[j] = vectorizers[j].with_outputs(mean[own], mean[-1] / len(blocks))
        for fold, trainer in enumerate(trainers):
            at = np.flatnonzero(examples.folds == fold)
            held[at, place] = block[at] @ trainer.best[own] + trainer.best[-1] / len(blocks)
    return Embeddings.of(vectorizers, data.schema), held.reshape(len(data), -1)


def _features(vectorizer: Vectorizer, contents: Contents, cells: Floats) -> Sparse:
    """A row for each cell, which is empty for a gap."""
    found, at = contents.find(cells)
    rows = vectorizer.features(contents, at)
    starts = rows.indptr[np.append(0, np.cumsum(found))]
    return type(rows)((rows.data, rows.indices, starts), (len(cells), rows.shape[1]))


class _Trainer:
    """The last feature is 1 in every row, and its weights are the bias."""

    def __init__(self, features: Sparse, examples: Examples, fold: int, seed: int) -> None:
        self.examples, self.random = examples, np.random.default_rng([seed, fold])
        self.learning, self.held = examples.split(fold)
        self.rows = features.indptr.astype(np.int64), features.indices, features.data
        self.validation = features[self.held]
        self.best = self.weights = np.zeros((features.shape[1], examples.outputs), np.float32)
        self.squares = np.ones(features.shape[1], np.float32)
        self.rate = float(np.clip(len(examples.folds) / EXAMPLES_AT_RATE_1, LEAST_RATE, MOST_RATE))
        self.rate *= math.log2(examples.classes) ** 0.6 if examples.classes else REGRESSION_RATE

    def advance(self) -> float:
        order, examples = self.random.permutation(self.learning), self.examples
        state = self.weights, self.squares, np.empty(examples.outputs, np.float32)
        _adagrad(order, *self.rows, *examples[:2], examples.classes, self.rate, *state)
        return examples.loss(self.validation @ self.weights, self.held)

    def keep(self) -> None:
        self.best = self.weights.copy()


@noalloc_kernel
def _adagrad(
    order: Ints,
    starts: Ints,
    features: Array,
    values: Singles,
    targets: Floats,
    example_weights: Floats,
    classes: int,
    rate: float,
    weights: Singles,
    squares: Singles,
    errors: Singles,
) -> None:
    """One epoch of AdaGrad. `squares` has 1 plus the squared gradients of each feature so far."""
    count = len(errors)
    for i in order:
        for c in range(count):
            errors[c] = 0
        for cell in range(starts[i], starts[i + 1]):
            own, value = weights[features[cell]], values[cell]
            for c in range(count):
                errors[c] += value * own[c]
        if classes > 2:
            top, total = errors[0], np.float32(0)
            for c in range(count):
                top = max(top, errors[c])
            for c in range(count):
                errors[c] = math.exp(errors[c] - top)
                total += errors[c]
            for c in range(count):
                errors[c] = errors[c] / total - (c == targets[i])
        else:
            errors[0] = ((1 + math.tanh(errors[0] / 2)) / 2 if classes else errors[0]) - targets[i]
        size = np.float32(0)
        for c in range(count):
            errors[c] = errors[c] * example_weights[i] * (abs(errors[c]) > 1e-7)  # No subnormals.
            size += errors[c] * errors[c]
        for cell in range(starts[i], starts[i + 1]):
            feature, value = features[cell], values[cell]
            squares[feature] += value * value * size
            own, step = weights[feature], np.float32(rate) * value / np.sqrt(squares[feature])
            for c in range(count):
                own[c] -= step * errors[c]

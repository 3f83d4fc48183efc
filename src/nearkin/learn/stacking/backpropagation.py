"""Trains a network for each fold: AdamW on mini-batches, with a moving average of the weights."""

import math
from itertools import pairwise

import numpy as np

from nearkin._util.jit import noalloc_kernel
from nearkin.data import Floats, Singles
from nearkin.learn.stacking.inputs import Design
from nearkin.learn.stacking.network import ONE, ZERO, Networks, gate
from nearkin.learn.stacking.training import FOLDS, Examples, train

# The constants below were chosen by the loss on 26 tables. Muon and SOAP, in place of AdamW, were
# no more accurate in the same time.
LAYERS, BATCH, LEARNING_RATE, WARM_UP_STEPS = 3, 256, 0.02, 10
# The width of a layer, by the least number of examples that it is for.
WIDTHS = {0: 64, 5000: 96, 12_000: 128}
# Weight decay undoes what was learned so many epochs ago, which suits tables of any size.
DECAY_EPOCHS = 15
# The average of the weights reaches back over about this share of the steps so far.
AVERAGED_SHARE = 0.1
LEAST_STEPS_A_ROUND, MOST_STEPS_A_ROUND, PATIENCE = 20, 100, 5
EPOCHS, MOST_STEPS = 120, 8000
# A network whose loss after so many steps is still so many times the trees' would add little.
TRIAL_STEPS, HOPELESS = 1000, 1.1
# Each column is scaled by this power of its share of the additive distance, but none by less than
# a floor, as that distance misses interactions. Equal scales let noise columns be fitted.
IMPORTANCE_POWER, LEAST_IMPORTANCE = 0.75, 0.2

MOMENTUM, MEMORY = np.float32(0.9), np.float32(0.99)
# Keeps the moments of a unit that never fires from becoming subnormal numbers, which are slow.
TINY = np.float32(1e-15)
EPSILON = np.float32(1e-8)


def fit_networks(
    design: Design, examples: Examples, shares: Floats, rival: float, seed: int, threads: int | None
) -> list[Networks]:
    """The network of each fold. `shares` has each column's share of the additive distance, and
    `rival` is the loss of the trees on the samples that validate.
    """
    importance = np.maximum(
        (shares * np.count_nonzero(shares)) ** IMPORTANCE_POWER, LEAST_IMPORTANCE
    )
    scales = (design.scales * importance[design.inputs.columns]).astype(np.float32)
    means = design.matrix.mean(axis=0, dtype=np.float64).astype(np.float32)
    matrix = np.ones((len(design.matrix), len(scales) + 1), np.float32)
    np.subtract(design.matrix, means, out=matrix[:, :-1])
    matrix[:, :-1] *= scales
    spread = math.sqrt(np.einsum("ij,ij", matrix, matrix, dtype=np.float64) / len(matrix))
    epoch = len(matrix) * (FOLDS - 1) / FOLDS / BATCH
    steps = int(np.clip(epoch, LEAST_STEPS_A_ROUND, MOST_STEPS_A_ROUND))
    trainers = [_Trainer(matrix, spread, examples, fold, steps, seed) for fold in range(FOLDS)]
    rounds = math.ceil(min(EPOCHS * epoch, MOST_STEPS) / steps)
    deadline = math.ceil(TRIAL_STEPS / steps), HOPELESS * rival
    train(trainers, rounds, PATIENCE, "Training a network", threads, deadline)
    return [trainer.result(means, scales) for trainer in trainers]


class _Trainer:
    """The last input is 1 in every row, and is the first layer's bias."""

    def __init__(
        self, matrix: Singles, spread: float, examples: Examples, fold: int, steps: int, seed: int
    ) -> None:
        self.matrix, self.examples, self.steps, self.step = matrix, examples, steps, 0
        self.learning, self.held = examples.split(fold)
        self.responses, self.weights = examples.responses, examples.weights.astype(np.float32)
        self.random, self.queue = np.random.default_rng([seed, fold]), self.learning[:0]
        width = max(width for least, width in WIDTHS.items() if len(matrix) >= least)
        self.shapes = list(pairwise([matrix.shape[1], *[width] * LAYERS, examples.outputs]))
        count = sum(map(math.prod, self.shapes))
        self.state = np.zeros((5, count), np.float32)
        self.layers, self.gradients, self.averaged = map(self._as_layers, self.state[:3])
        deviations = [0.7 / spread] + [width**-0.5] * (LAYERS - 1)
        for layer, deviation in zip(self.layers, deviations, strict=False):
            layer[:] = self.random.normal(0, deviation, layer.shape)
        if examples.classes:  # Start at the size of each class, which matters for a rare one.
            sizes = np.bincount(
                examples.targets[self.learning].astype(np.int64), None, examples.classes
            )
            logs = np.log((sizes + 1) / (sizes[0] + 1))
            self.layers[-1][0] = logs - logs.mean() if examples.classes > 2 else logs[1]
        self.best = self.state[2] = self.state[0]

    def _as_layers(self, flat: Singles) -> list[Singles]:
        parts = np.split(flat, np.cumsum(list(map(math.prod, self.shapes)))[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def advance(self) -> float:
        decay = min(BATCH / (len(self.learning) * DECAY_EPOCHS), 0.02)
        for _ in range(self.steps):
            if len(self.queue) < BATCH:
                self.queue = self.random.permutation(self.learning)
            batch, self.queue = self.queue[:BATCH], self.queue[BATCH:]
            self.backpropagate(self.matrix[batch], self.responses[batch], self.weights[batch])
            self.step += 1
            warm = min(1, self.step / WARM_UP_STEPS)
            unbiased = math.sqrt(1 - float(MEMORY) ** self.step) / (
                1 - float(MOMENTUM) ** self.step
            )
            amounts = LEARNING_RATE * warm * unbiased, 1 - decay * warm
            _adamw(*self.state, *map(np.float32, (*amounts, 1 / (1 + AVERAGED_SHARE * self.step))))
        return self.examples.loss(_forward(self.matrix[self.held], self.averaged)[0], self.held)

    def backpropagate(self, inputs: Singles, responses: Singles, weights: Singles) -> None:
        """Set `gradients` to those of the weighted log loss, or of half the squared error."""
        outputs, units, slopes = _forward(inputs, self.layers)
        if self.examples.classes > 2:
            outputs = np.exp(outputs - outputs.max(axis=1, keepdims=True))
            outputs /= outputs.sum(axis=1, keepdims=True)
        elif self.examples.classes:
            outputs = (1 + np.tanh(outputs / 2)) / 2
        errors = (outputs - responses) * weights[:, None]
        for at in reversed(range(len(self.layers))):
            np.matmul(units[at].T, errors, out=self.gradients[at])
            if at:
                errors = np.dot(errors, self.layers[at].T)
                errors *= slopes[at - 1]

    def keep(self) -> None:
        self.best = self.state[2].copy()

    def result(self, means: Singles, scales: Singles) -> Networks:
        """The best network, for inputs that are neither centred nor scaled."""
        first, *hidden, last = self._as_layers(self.best)
        weights = first[:-1] * scales[:, None]
        bias = first[-1] - (weights * means[:, None]).sum(axis=0)
        return Networks(weights[None], bias[None], np.stack(hidden)[None], last[None])


def _forward(
    inputs: Singles, layers: list[Singles]
) -> tuple[Singles, list[Singles], list[Singles]]:
    """The outputs, what went into each layer, and the slopes of each hidden layer's units."""
    units, slopes = [inputs], []
    for layer in layers[:-1]:
        units.append(units[-1] @ layer)
        slopes.append(np.empty_like(units[-1]))
        _activate(units[-1], slopes[-1])
    return units[-1] @ layers[-1], units, slopes


@noalloc_kernel
def _activate(units: Singles, slopes: Singles) -> None:
    for i in range(len(units)):
        row, own = units[i], slopes[i]
        for j in range(len(row)):
            step, slope = gate(row[j])
            own[j] = step + row[j] * slope
            row[j] *= step
        row[0], own[0] = ONE, ZERO


@noalloc_kernel
def _adamw(
    weights: Singles,
    gradient: Singles,
    averaged: Singles,
    mean: Singles,
    square: Singles,
    rate: np.float32,
    kept: np.float32,
    newest: np.float32,
) -> None:
    for i in range(len(weights)):
        slope = gradient[i] + TINY
        mean[i] += (ONE - MOMENTUM) * (slope - mean[i])
        square[i] += (ONE - MEMORY) * (slope * slope - square[i])
    for i in range(len(weights)):
        weights[i] = weights[i] * kept - rate * mean[i] / (np.sqrt(square[i]) + EPSILON)
    for i in range(len(weights)):
        averaged[i] += newest * (weights[i] - averaged[i])

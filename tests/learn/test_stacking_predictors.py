"""The kernels give what the trees and the network were trained to give."""

import builtins

import numpy as np
import pytest

from nearkin.learn.stacking import backpropagation, trees
from nearkin.learn.stacking.inputs import Design
from nearkin.learn.stacking.training import FOLDS, Examples

ROWS, INPUTS = 600, 7


def problem(classes):
    random = np.random.default_rng(classes)
    matrix = random.normal(size=(ROWS, INPUTS)).astype(np.float32)
    signal = (matrix[:, 1] * matrix[:, 2] + matrix[:, 4]).astype(np.float64)
    targets = np.digitize(signal, np.arange(classes - 1)).astype(float) if classes else signal
    return matrix, Examples(
        targets, random.uniform(0.5, 1.5, ROWS), np.arange(ROWS) % FOLDS, classes
    )


def outputs_of(predictor, matrix, examples):
    outputs = np.zeros((len(matrix), examples.outputs))
    predictor.add_to(outputs, matrix)
    return outputs


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_arrays_give_what_lightgbm_gives(classes, monkeypatch):
    (matrix, examples), boosters, train = problem(classes), [], trees.train
    monkeypatch.setattr(
        trees, "train", lambda own, *rest: (boosters.extend(own), train(own, *rest))
    )
    used = np.arange(INPUTS) > 0
    models = trees.fit_trees(Design(None, matrix, used, None), examples, 0, 1)
    expected = [
        one.booster.predict(matrix[:, used], num_iteration=one.best, raw_score=True)
        for one in boosters
    ]
    found = outputs_of(trees.Trees.mean(models, 0.5), matrix, examples)
    assert found == pytest.approx(np.mean(expected, axis=0).reshape(found.shape) / 2, abs=1e-5)


def test_inputs_that_cannot_be_split_give_no_trees():
    matrix, examples = problem(0)
    design = Design(None, np.zeros_like(matrix), np.ones(INPUTS, bool), None)
    assert trees.fit_trees(design, examples, 0, 1) == []


def test_without_openmp_there_is_a_warning_and_no_trees(monkeypatch):
    def without(name, *rest, real=builtins.__import__):
        if name == "lightgbm":
            raise OSError("libomp.dylib not found")
        return real(name, *rest)

    matrix, examples = problem(2)
    monkeypatch.setattr(builtins, "__import__", without)
    with pytest.warns(UserWarning, match="brew install libomp"):
        assert (
            trees.fit_trees(Design(None, matrix, np.ones(INPUTS, bool), None), examples, 0, 1) == []
        )


def trainer_of(classes):
    matrix, examples = problem(classes)
    matrix[:, -1] = 1
    trainer = backpropagation._Trainer(matrix, 2.0, examples, 0, 20, 0)
    trainer.advance()
    return matrix, examples, trainer


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_gradient_is_the_slope_of_the_loss(classes):
    matrix, examples, trainer = trainer_of(classes)
    trainer.backpropagate(matrix, examples.responses, trainer.weights)

    def loss():
        outputs = backpropagation._forward(matrix, trainer.layers)[0]
        return examples.loss(outputs, np.arange(ROWS)) / (1 if classes else 2)

    for layer, gradient in zip(trainer.layers, trainer.gradients, strict=True):
        step = 1e-2 * gradient / np.linalg.norm(gradient)
        layer += step
        above = loss()
        layer -= 2 * step
        below = loss()
        layer += step
        assert (above - below) / 2 == pytest.approx((gradient * step).sum(), rel=0.02)


@pytest.mark.parametrize("classes", [0, 3])
def test_the_kernel_gives_the_trained_network_and_the_same_bits_in_any_batch(classes):
    matrix, examples, trainer = trainer_of(classes)
    trainer.keep()
    means, scales = np.random.default_rng(0).uniform(1, 2, (2, INPUTS - 1)).astype(np.float32)
    network, raw = trainer.result(means, scales), matrix[:, :-1] / scales + means
    found = outputs_of(network, raw, examples)
    assert found == pytest.approx(backpropagation._forward(matrix, trainer.averaged)[0], abs=1e-4)
    assert np.array_equal(outputs_of(network, raw[5:6], examples), found[5:6])

"""Measures a model's error on rows that it did not learn from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.data import Array, Dataset, Ints
from nearkin.errors import NearkinError
from nearkin.learn.settings import Options
from nearkin.model.core import Model
from nearkin.model.describe import settings
from nearkin.model.predictions import Predictions
from nearkin.model.scores import classification_scores, regression_scores, warnings
from nearkin.model.splits import plan
from nearkin.model.training import Training, as_text

Predictor = Callable[[Model, Dataset], Predictions]


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The tested rows in their own order, the answers, and the scores.

    Row i of `tested` is row `positions[i]` of its data set, and `models[rounds[i]]` answered it.
    """

    tested: Dataset
    positions: Ints
    predictions: Predictions
    models: list[Model]
    rounds: Ints
    method: str
    scores: dict[str, Any]
    notes: list[str]
    warnings: list[str]

    def mistakes(self) -> Ints:
        """Positions in `tested` of the wrong answers, the surest or the furthest off first."""
        values, truth = self.predictions.values, self.tested.labels
        if self.tested.schema.task == "regression":
            return np.argsort(-np.abs(values - truth), kind="stable")
        wrong = np.flatnonzero(as_text(values) != as_text(truth))
        sureness = np.nan_to_num(self.predictions.probabilities[wrong]).max(axis=1)
        return wrong[np.argsort(-sureness, kind="stable")]

    def to_dict(self) -> dict[str, Any]:
        """Plain values. `settings` are the first round's, as each round chooses its own."""
        each = [settings(model) for model in self.models]
        rest = {"settings": each[0], "settings_by_fold": each, "warnings": self.warnings}
        return {"method": self.method} | self.scores | rest


def evaluate(
    data: Dataset,
    options: Options,
    *,
    test: Dataset | None = None,
    holdout: float | None = None,
    folds: int | None = None,
    shuffle: bool = True,
    threads: int | None = None,
    predict: Predictor = Model.predict,
) -> Evaluation:
    """Test on `test`, which was read with the schema of `data`, or else on rows held out of it."""
    training = Training.of(data)
    notes: list[str]
    if test is not None:
        if holdout is not None or folds is not None or not shuffle:
            raise NearkinError(
                "--test names the rows to test on: leave out --holdout, --folds and --no-shuffle."
            )
        if len(test) == 0:
            raise NearkinError("There are no rows to test on.")
        models, parts = [Model.of(training, options, threads)], [np.arange(len(test))]
        method, notes = "a separate test set", []
    else:
        rounds, method, notes = plan(training, holdout, folds, shuffle, options.seed)
        models = [Model.of(training.take(learn), options, threads) for learn, _ in rounds]
        parts = [training.numbers[held] - 1 for _, held in rounds]
    source = data if test is None else test
    answers = [
        predict(m, source if test else source.take(at)) for m, at in zip(models, parts, strict=True)
    ]

    order = np.argsort(np.concatenate(parts))
    positions = np.concatenate(parts)[order]
    round_of = np.repeat(np.arange(len(parts)), list(map(len, parts)))[order]
    tested = test or source.take(positions)
    predictions = Predictions.joined(answers, training.classes, order)
    if test is not None and predictions.oddities:
        notes += predictions.oddities.notes()
    if test is not None and (seen := int((predictions.nearest == 0).sum())) > len(test) / 2:
        notes.append(
            f"{seen:,} of the {len(test):,} test rows match a training row exactly. If they are "
            "the same rows, the error is too low."
        )
    guesses = np.concatenate([baseline(model.training) for model in models])[round_of]
    scores = score(tested.labels, predictions, guesses)
    found = warnings(scores, options.class_weight == "balanced", len(models[0].options.open) < 4)
    return Evaluation(
        tested, positions, predictions, models, round_of, method, scores, notes, found
    )


def baseline(training: Training) -> Array:
    """The best answer that looks at no column, as a 1-array: the commonest class, or the mean."""
    if training.regression:
        return np.array([np.average(training.targets, weights=training.weights)])
    return training.classes[[training.even_classes.sizes.argmax()]]


def score(truth: Array, predictions: Predictions, guesses: Array) -> dict[str, Any]:
    """The scores of some predictions, beside those of the baseline's `guesses`."""
    if len(predictions.classes) == 0:
        return regression_scores(truth, predictions.values, guesses)
    places = {name: place for place, name in enumerate(as_text(predictions.classes).tolist())}

    def numbered(labels: Array) -> Ints:
        distinct, inverse = np.unique(
            as_text(labels) if labels.dtype == object else labels, return_inverse=True
        )
        return np.array([places.setdefault(n, len(places)) for n in as_text(distinct).tolist()])[
            inverse
        ]

    numbers = [numbered(labels) for labels in (truth, predictions.values, guesses)]
    chances = np.pad(
        predictions.probabilities, [(0, 0), (0, len(places) - len(predictions.classes))]
    )
    return classification_scores(list(places), numbers[0], numbers[1], numbers[2], chances)

"""Measures a model's error on rows that it did not learn from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nearkin._util.progress import progress
from nearkin._util.text import quote
from nearkin.data import Array, Bools, Dataset, Floats, Ints
from nearkin.errors import NearkinError, Option
from nearkin.evaluation.caveats import Caveat, caveats
from nearkin.evaluation.forward import FIGURES, ForwardTest
from nearkin.evaluation.ranking import Ranking
from nearkin.evaluation.scores import classification_scores, cost_scores, regression_scores
from nearkin.evaluation.splits import Plan, copied_from, plan
from nearkin.learn.costs import Costs, cheapest, incurred
from nearkin.learn.forward import MeanLoss, forward_round
from nearkin.learn.settings import Options
from nearkin.learn.vote import ClassWeights
from nearkin.model.class_options import checked, cost_table, without_lost_classes
from nearkin.model.describe import settings
from nearkin.model.model import Model
from nearkin.model.predictions import Predictions
from nearkin.model.texts import text_notes
from nearkin.model.training import Training, as_text

Predictor = Callable[[Model, Dataset], Predictions]

SEPARATE = "a separate test set"


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The tested rows in their own order, the answers, and the scores.

    Row i of `tested` is row `positions[i]` of its data set, and `models[rounds[i]]` answered it.
    Where the rows run over time, this is the headline test, and `forward_test` has both.
    """

    tested: Dataset
    positions: Ints
    predictions: Predictions
    models: list[Model]
    rounds: Ints
    method: str
    scores: dict[str, Any]
    notes: list[str]
    forward_test: ForwardTest | None = None

    @classmethod
    def of_one(
        cls, test: Dataset, predictions: Predictions, model: Model, prior: Floats
    ) -> "Evaluation":
        """One model's answers for a separate test set. For `prior`, see `prior_of`."""
        notes = predictions.novel_cells.notes() if predictions.novel_cells else []
        notes += text_notes(model.schema)
        scores = score(test, predictions, prior, cost_table(model.training, model.options))
        copies = predictions.nearest == 0
        if test.schema.table:
            # Where most rows match exactly, the files may be the same, even if chance could do it.
            copies &= copies.mean() > 0.5
            copies |= copied_from(
                model.training, test.only(model.schema.features), model.options.seed
            )
        scores |= _without(copies, test, predictions)
        positions, rounds = np.arange(len(test)), np.zeros(len(test), dtype=np.int64)
        return cls(test, positions, predictions, [model], rounds, SEPARATE, scores, notes)

    @property
    def row_numbers(self) -> Ints:
        """The number that finds each tested row in its file."""
        return self.positions + 1 if self.tested.numbers is None else self.tested.numbers

    @property
    def warnings(self) -> list[Caveat]:
        forward = self.forward_test is not None and self.forward_test.worse
        return caveats(self.scores, self.models[0].options, forward)

    def ranking(self, name: str) -> Ranking:
        """The tested rows in order of their probability of one class, which is named as text."""
        own = as_text(self.predictions.classes) == name
        probabilities = self.predictions.probabilities[:, own].sum(axis=1)
        return Ranking.of(probabilities, as_text(self.tested.labels) == name, _weights(self.tested))

    def mistakes(self) -> Ints:
        """Positions in `tested` of the wrong answers, the surest or the furthest off first."""
        values, truth = self.predictions.values, self.tested.labels
        if self.tested.schema.task == "regression":
            return np.argsort(-np.abs(values - truth), kind="stable")
        wrong = np.flatnonzero(as_text(values) != as_text(truth))
        given = as_text(values[wrong])[:, None] == as_text(self.predictions.classes)
        sureness = np.nan_to_num(self.predictions.probabilities[wrong] * given).sum(axis=1)
        return wrong[np.argsort(-sureness, kind="stable")]

    def to_dict(self) -> dict[str, Any]:
        """Plain values. `settings` are the first round's, as each round chooses its own."""
        each = [settings(model) for model in self.models]
        rest = {"settings": each[0], "settings_by_fold": each, "warnings": self.warnings}
        both = self.forward_test.to_dict() if self.forward_test else {}
        return {"method": self.method} | self.scores | both | rest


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
    if test is not None:
        _check_varied(training)
        if holdout is not None or folds is not None or not shuffle:
            raise NearkinError(
                Option("test"),
                " names the rows to test on: leave out ",
                Option("holdout"),
                ", ",
                Option("folds"),
                " and ",
                Option("shuffle", False),
                ".",
            )
        if len(test) == 0:
            raise NearkinError("There are no rows to test on.")
        model = Model.of(training, options, threads)
        answers = predict(model, test.only(model.schema.features))
        return Evaluation.of_one(test, answers, model, prior_of(training))

    split = plan(training, holdout, folds, shuffle, options)
    _check_varied(training)
    options = checked(training, options)
    random = _run(split, data, training, options, threads, predict)
    time, times = training.schema.time, training.times
    if time is None or times is None or not shuffle:
        return random
    if (latest := forward_round(times, split.units, options.k or 0)) is None:
        few = f"There are too few earlier or later rows by {quote(time.name)} for a forward test."
        return replace(random, notes=[*random.notes, few])
    start = time.value(float(times[latest[1]].min()))
    method = f"the latest rows ({quote(time.name)} from {start}), learning from earlier ones"
    split = split._replace(rounds=[latest], method=method)
    forward = _run(split, data, training, options, threads, predict)
    costs = cost_table(training, options)
    worse = _mean_loss(forward, costs).clearly_above(_mean_loss(random, costs))
    worse &= forward.scores.get("rmse", 0) >= random.scores.get("rmse", 0)
    both = ForwardTest(time.name, worse, _figures(forward), _figures(random))
    return replace(forward if worse else random, forward_test=both)


def _figures(evaluation: Evaluation) -> dict[str, Any]:
    scores = evaluation.scores
    return {"method": evaluation.method} | {
        name: scores[name] for name in FIGURES if name in scores
    }


def _mean_loss(evaluation: Evaluation, costs: Costs) -> MeanLoss:
    """Of what each answer costs, or of the size of each miss: squares would be far noisier."""
    tested, answers, classes = (
        evaluation.tested,
        evaluation.predictions.values,
        evaluation.predictions.classes,
    )
    if len(classes):
        truth, said = (np.searchsorted(classes, labels) for labels in (tested.labels, answers))
        return MeanLoss.of(incurred(truth, said, costs), _weights(tested))
    return MeanLoss.of(np.abs(answers - tested.labels), _weights(tested))


def _run(
    split: Plan,
    data: Dataset,
    training: Training,
    options: Options,
    threads: int | None,
    predict: Predictor,
) -> Evaluation:
    """Fit and test in each round of a plan."""
    rounds, method, notes, _, originals = split
    models = []
    with progress() as show:
        for done, (learn, _) in enumerate(rounds):
            show(done / len(rounds), f"Fold {done + 1} of {len(rounds)}" * (len(rounds) > 1))
            part = training.take(learn)
            models.append(Model.of(part, without_lost_classes(options, training, part), threads))
    parts = [training.numbers[held] - 1 for _, held in rounds]
    answers = [
        predict(model, data.take(at).only(model.schema.features))
        for model, at in zip(models, parts, strict=True)
    ]
    notes = [*notes, *text_notes(*(model.schema for model in models))]
    order = np.argsort(np.concatenate(parts))
    positions = np.concatenate(parts)[order]
    round_of = np.repeat(np.arange(len(parts)), list(map(len, parts)))[order]
    tested, predictions = (
        data.take(positions),
        Predictions.concatenate(answers, training.classes, order),
    )
    # One guess for all the folds: each fold's own commonest class is the one that its test lacks.
    prior = prior_of(training, slice(None) if len(models) > 1 else rounds[0][0])
    if originals is not None:
        originals = originals[np.concatenate([held for _, held in rounds])[order]]
    scores = score(tested, predictions, prior, cost_table(training, options), originals)
    return Evaluation(tested, positions, predictions, models, round_of, method, scores, notes)


def _check_varied(training: Training) -> None:
    if np.ptp(training.targets) == 0:
        raise NearkinError(
            f"Every row has the label {quote(str(training.labels(slice(1))[0]))}, so there is "
            "nothing to tell apart.\nCheck ",
            Option("label"),
            ", or add rows with another label.",
        )


def prior_of(training: Training, at: Ints | slice = slice(None)) -> Floats:
    """What some rows tell with no look at a column: the size of each class, or [the mean]."""
    targets, weights = training.targets[at], training.weights[at]
    if training.regression:
        return np.array([np.average(targets, weights=weights)])
    return ClassWeights.of(targets, weights, len(training.classes)).sizes


def score(
    tested: Dataset,
    predictions: Predictions,
    prior: Floats,
    costs: Costs,
    originals: Ints | None = None,
) -> dict[str, Any]:
    """The scores of some predictions, beside those of the best answer given only the `prior`.

    Rows that share a number in `originals` are copies, which make no figure more certain.
    """
    truth, weights = tested.labels, _weights(tested)
    weighted = {"weighted": bool(np.ptp(weights))}
    if len(predictions.classes) == 0:
        return regression_scores(truth, predictions.values, prior[0], weights) | weighted
    places = {name: place for place, name in enumerate(as_text(predictions.classes).tolist())}

    def numbered(labels: Array) -> Ints:
        sortable = as_text(labels) if labels.dtype == object else labels
        distinct, inverse = np.unique(sortable, return_inverse=True)
        numbers = [places.setdefault(name, len(places)) for name in as_text(distinct).tolist()]
        return np.array(numbers)[inverse]

    labels, guessed = (numbered(truth), numbered(predictions.values)), int(prior.argmax())
    chances = np.pad(
        predictions.probabilities, [(0, 0), (0, len(places) - len(predictions.classes))]
    )
    # Kish's effective sample size.
    masses = weights if originals is None else np.bincount(originals, weights)
    independent = float(masses.sum() ** 2 / (masses**2).sum())
    scores = classification_scores(list(places), labels, guessed, chances, weights, independent)
    if costs:
        constant = int(cheapest(prior[None] / prior.sum(), costs)[0])
        scores |= cost_scores(list(places), labels, constant, costs, weights)
    return scores | weighted


def _weights(tested: Dataset) -> Floats:
    return np.ones(len(tested)) if tested.weights is None else tested.weights


def _without(copies: Bools, test: Dataset, predictions: Predictions) -> dict[str, Any]:
    """The number of test rows that are copies, and the error rate or RMSE of the others."""
    weights, values, rest = _weights(test) * ~copies, predictions.values, None
    if weights.any() and len(predictions.classes):
        rest = float(np.average(as_text(values) != as_text(test.labels), weights=weights))
    elif weights.any():
        rest = float(np.average((values - test.labels) ** 2, weights=weights) ** 0.5)
    return {"copies": int(copies.sum()), "without_copies": rest}

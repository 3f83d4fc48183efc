"""The classifier and the regressor."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_consistent_length, column_or_1d

from nearkin.data import Array, Bools, Floats
from nearkin.estimators.base import AUTO, KNNBase
from nearkin.io.options import Col
from nearkin.model.file import storage
from nearkin.model.what_if import WhatIf, what_if


class KNNClassifier(ClassifierMixin, KNNBase):  # type: ignore[misc]
    """Exact k-nearest-neighbour classification that chooses its own settings.

    Parameters
    ----------
    n_neighbors : int or "auto"
        How many rows vote. Rows tied with the last of them share its vote.
    metric : "auto", "euclidean", "manhattan", "cosine", "hamming", "chebyshev" or "minkowski"
    weights : "auto", "uniform", "distance", "linear" or "quadratic"
        Equal votes, votes of 1 / distance, votes that fall in a straight line to zero at the
        distance of the next row, or the square of those.
    scale : "auto", "none", "minmax", "standard" or "rank"
        Only "auto" also learns how much each column counts. For pictures, "none" is raw pixels.
    p : float or None
        The exponent of the Minkowski metric, which is 2 if None. Alone, it asks for that metric.
    class_weight : None, "balanced" or a dict of label to weight
        Multiplies each class's votes.
    costs : None or a dict of (true label, answer) to cost
        What such a mistake costs; any other costs 1. `predict` then gives the answer of least
        expected cost. The probabilities do not change.
    effort : "auto" or "quick"
        On a table of thousands of rows, "auto" also trains boosted trees and a small network, and
        adds their scores to the distance if that helps. "quick" does not, and takes about a second.
    time : None, False, or a column's name or position from 1
        The column that orders the rows in time. None finds it, and False says that none does.
    text : None, or one or several columns' names or positions from 1
        Columns to compare as free text. None finds those of sentences, and uses any that help.
    n_jobs : int or None
        Threads; None means every core. It never changes an answer.
    random_state : int, default 0
        Seeds the samples on which settings are chosen.
    """

    _task = "classification"

    def __init__(
        self,
        n_neighbors: int | str = AUTO,
        *,
        metric: str = AUTO,
        weights: str = AUTO,
        scale: str = AUTO,
        p: float | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        costs: Mapping[tuple[Any, Any], float] | None = None,
        effort: str = AUTO,
        time: Col | None = None,
        text: Col | Sequence[Col] | None = None,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        super().__init__(
            n_neighbors,
            metric=metric,
            weights=weights,
            scale=scale,
            p=p,
            effort=effort,
            time=time,
            text=text,
            n_jobs=n_jobs,
            random_state=random_state,
        )
        self.class_weight = class_weight
        self.costs = costs

    @property
    def classes_(self) -> Array:
        """The sorted labels."""
        return self._model.classes

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class, shape (rows, classes).

        Without `costs`, the largest is `predict`'s.
        """
        return self._predict(X, "probabilities")

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of right answers. A blank picture is a wrong one."""
        if not self._model.schema.pictures:
            return float(super().score(X, y, sample_weight))
        answers, truth = self.predict(X), column_or_1d(np.asarray(y))
        check_consistent_length(answers, truth, sample_weight)
        right = answers.astype(object) == truth.astype(object)
        return float(np.average(right, weights=sample_weight))

    def predict_set(self, X: Any, coverage: float = 0.9) -> Bools:
        """Which classes are plausible, shape (rows, classes).

        For rows like the training rows, the true class is marked with a chance of about `coverage`.
        """
        return self._predict(X, "sets", coverage)

    def what_if(self, X: Any, target: Any = None, fixed: Col | Iterable[Col] = ()) -> list[WhatIf]:
        """For each row, the fewest changes found that give the class `target`, or any other answer.

        The new values are those of one training row, and the columns in `fixed` never change. It
        describes the model, not causes.
        """
        return what_if(self._model, self._rows(X), target, fixed)


class KNNRegressor(RegressorMixin, KNNBase):  # type: ignore[misc]
    """Exact k-nearest-neighbour regression that chooses its own settings.

    It takes the parameters of `KNNClassifier`, less `class_weight` and `costs`, and predicts the
    mean of the neighbours' targets, weighted by their votes.
    """

    _task = "regression"

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """A low and a high end, shape (rows, 2), that hold the truth with about this chance."""
        return self._predict(X, "intervals", coverage)


def load(path: str | os.PathLike[str], n_jobs: int | None = None) -> KNNClassifier | KNNRegressor:
    """Open a saved model as a fitted estimator. Loading never runs code from the file."""
    model = storage.load(path, n_jobs)
    return (
        KNNRegressor._around(model) if model.training.regression else KNNClassifier._around(model)
    )

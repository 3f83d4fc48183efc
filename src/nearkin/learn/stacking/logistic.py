"""Logistic regression on the inputs, for two classes of which one has few rows to learn from."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from nearkin._util.checks import require_shape
from nearkin._util.threads import one_blas_thread
from nearkin.data import Floats, Singles
from nearkin.learn.stacking.inputs import Design
from nearkin.learn.stacking.training import FOLDS, Examples

# From so many examples of the smaller class, the network does all that this could.
MOST_EXAMPLES = 1000
# scikit-learn's C, the inverse of the ridge penalty.
FREEDOM = 0.1


class Logistic(NamedTuple):
    """A weight for each input, and then the bias."""

    weights: Floats

    def add_to(self, outputs: Floats, inputs: Singles) -> None:
        outputs[:, 0] += (inputs * self.weights[:-1]).sum(axis=1) + self.weights[-1]

    @classmethod
    def mean(cls, models: Sequence[Self], weight: float) -> Self:
        return cls(np.mean([model.weights for model in models], axis=0) * weight)

    def first_fold(self) -> Self:
        return self

    def validate(self, inputs: int, outputs: int) -> None:
        require_shape(np.float64, (inputs + 1,), self.weights)


def fit_logistic(design: Design, examples: Examples) -> list[Logistic]:
    """The model of each fold, or none if they do not suit the problem."""
    if examples.classes != 2:
        return []
    sizes = np.bincount(2 * examples.folds + examples.targets.astype(np.int64), None, 2 * FOLDS)
    sizes = sizes.reshape(FOLDS, 2)
    if sizes.sum(axis=0).min() > MOST_EXAMPLES or not (sizes.sum(axis=0) - sizes).all():
        return []
    from sklearn.linear_model import LogisticRegression

    means, models = design.matrix.mean(axis=0, dtype=np.float64), []
    for fold in range(FOLDS):
        at = examples.split(fold)[0]
        scaled = ((design.matrix[at] - means) * design.scales).astype(np.float32)
        model = LogisticRegression(C=FREEDOM, tol=1e-6, max_iter=60)
        with one_blas_thread(), warnings.catch_warnings(action="ignore"):  # It may stop early.
            model.fit(scaled, examples.targets[at], examples.weights[at])
        weights = model.coef_[0] * design.scales
        models.append(Logistic(np.append(weights, model.intercept_[0] - (weights * means).sum())))
    return models

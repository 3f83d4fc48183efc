"""A distance that is not linear, added as docs/architecture.md describes."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest

import nearkin
from nearkin.learn import distances
from nearkin.learn.distances.base import Candidate, Learner
from nearkin.learn.settings import Distance
from nearkin.transformer import Transformer


@dataclass(frozen=True, eq=False)
class Product(Transformer):
    name = "product"
    width = 1
    columns: np.ndarray

    def transform(self, rows, threads=1):
        return rows[:, self.columns].prod(axis=1, keepdims=True)

    def describe(self):
        return "the product of some columns"

    def state(self):
        return {}, {"columns": self.columns}

    @classmethod
    def from_state(cls, state, schema):
        return cls(state[1]["columns"])


def candidates(problem):
    distance = Distance("euclidean", "none", learned="product")
    return [partial(Candidate, distance, Product(np.arange(5)))] if problem.learnable else []


def test_a_new_learner_is_chosen_explained_saved_and_edited(monkeypatch, tmp_path):
    learners = [*distances.LEARNERS, Learner(candidates, Product)]
    monkeypatch.setattr(distances, "LEARNERS", learners)
    X = np.random.default_rng(0).normal(size=(500, 6))
    y = X[:, :5].prod(axis=1) > 0
    nearkin.KNNClassifier().fit(X[:300], y[:300]).save(tmp_path / "model")
    fitted = nearkin.load(tmp_path / "model").add(X[300:400], y[300:400]).remove([1])
    assert fitted.score(X[400:], y[400:]) > 0.95
    assert "the product of some columns" in fitted.describe()
    assert fitted.feature_importances_[5] == 0 < fitted.feature_importances_[:5].min()
    (why,) = fitted.explain(X[-1:])
    assert sum(why.neighbours[0].gaps.values()) == pytest.approx(1)
    assert fitted.predict_set(X[400:]).sum(axis=1).mean() < 1.2

import numpy as np
import pytest
from sklearn.base import clone

import nearkin
from nearkin import KNNClassifier, NearkinError
from nearkin.model import batches

COSTS = {("c", "a"): 8, ("c", "b"): 5, ("a", "b"): 0.5}
MATRIX = np.array([[0, 0.5, 1], [1, 0, 1], [8, 5, 0]])


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3))
    y = np.array(list("abc"))[np.digitize(X[:, 0] + rng.normal(size=500), [0, 1.7])]
    Q = X[300:].copy()
    Q[::3, 1] = Q[::7, 0] = np.nan
    Q[1] = np.nan
    return X[:300], y[:300], Q


def fitted(table, costs=COSTS):
    return KNNClassifier(15, scale="standard", costs=costs).fit(*table[:2])


def test_the_answer_has_the_least_expected_cost_and_the_probabilities_stay(table):
    plain, clf, Q = fitted(table, None), fitted(table), table[2]
    assert np.array_equal(clf.predict_proba(Q), plain.predict_proba(Q))
    expected, answers = clf.predict_proba(Q) @ MATRIX, clf.predict(Q)
    at = np.arange(len(Q)), np.searchsorted(clf.classes_, answers)
    assert expected[at] == pytest.approx(expected.min(axis=1))
    assert (answers != plain.predict(Q)).sum() > 20
    assert clf.predict_set(Q, 0.5)[at].all()
    assert [why.prediction for why in clf.explain(Q[:30])] == answers[:30].tolist()


def test_costs_of_one_change_no_answer_even_in_a_tied_vote(table):
    X, y, Q = table
    clf = KNNClassifier(2, weights="uniform", scale="none")
    even = clone(clf).set_params(costs={("a", "b"): 1})
    assert np.array_equal(even.fit(X, y).predict(Q), clf.fit(X, y).predict(Q))


def test_costs_outlast_saving_and_adding(table, tmp_path):
    X, _, Q = table
    clf = fitted(table).add(X[:1] + 9, ["A"])
    clf.save(tmp_path / "m.nearkin")
    loaded = nearkin.load(tmp_path / "m.nearkin")
    assert loaded.costs == COSTS and np.array_equal(loaded.predict(Q), clf.predict(Q))
    assert '"c" taken for "a" costs 8' in loaded.describe()


def test_a_removed_class_leaves_no_trace_in_the_costs(table, tmp_path):
    X, y, _ = table
    y = np.where(y == "c", "secret", y)
    clf = KNNClassifier(3, costs={("secret", "a"): 8, ("a", "b"): 2}).fit(X, y)
    clf.remove(np.flatnonzero(y == "secret") + 1).save(tmp_path / "m.nearkin")
    assert b"secret" not in (tmp_path / "m.nearkin").read_bytes()
    assert nearkin.load(tmp_path / "m.nearkin").costs == {("a", "b"): 2}


def test_labels_that_are_numpy_numbers_can_have_costs(table, tmp_path):
    X, y, _ = table
    costs = {(np.int64(1), np.int64(0)): np.float32(4)}
    KNNClassifier(3, costs=costs).fit(X, (y == "c").astype(int)).save(tmp_path / "m.nearkin")
    assert nearkin.load(tmp_path / "m.nearkin").costs == {(1, 0): 4}


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        ({("c", "z"): 2}, '"z", which is not a class'),
        ({("c", "c"): 2}, "a right answer costs nothing"),
        ({("c", "a"): -1}, "finite number of 0 or more"),
        ({("c", "a"): np.nan}, "finite number of 0 or more"),
        ({("c", "a"): 2, ("C", "a"): 3}, "two amounts"),
        ({"c": 2}, "true class, answer"),
        ([[0, 1], [1, 0]], "true class, answer"),
    ],
)
def test_a_cost_that_cannot_be_meant_is_refused(table, costs, message):
    with pytest.raises(NearkinError, match=message):
        fitted(table, costs)


def test_an_estimator_holds_the_probabilities_of_one_batch_at_a_time(table, monkeypatch):
    clf, Q, sizes = fitted(table), table[2], []
    whole, predict = clf.predict(Q), type(clf.model_).predict
    monkeypatch.setattr(batches, "ANSWER_CELLS", 90)
    monkeypatch.setattr(
        type(clf.model_),
        "predict",
        lambda m, d, *rest: sizes.append(len(d)) or predict(m, d, *rest),
    )
    assert np.array_equal(clf.predict(Q), whole) and max(sizes) == 30


def test_a_what_if_reaches_the_answer_that_the_costs_give(table):
    clf, rows = fitted(table), table[0][:12]
    for row, answer, change in zip(rows.copy(), clf.predict(rows), clf.what_if(rows), strict=True):
        row[[int(name) - 1 for name in change.changes]] = list(change.changes.values())
        assert clf.predict([row])[0] == change.prediction != answer


def test_the_surest_mistakes_are_those_whose_answer_was_most_probable(table):
    found = nearkin.evaluate(*table[:2], k=15, scale="standard", costs=COSTS).evaluation
    answers, wrong = found.predictions, found.mistakes()
    given = answers.probabilities[wrong, np.searchsorted(answers.classes, answers.values[wrong])]
    assert (np.diff(given) <= 0).all() and given.min() < 0.3

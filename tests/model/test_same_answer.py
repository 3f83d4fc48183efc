"""The same data gives the same answer, bit for bit."""

import pickle

import numpy as np
import pytest
from made_up_tables import noisy, people, textbook

import nearkin
from nearkin import KNNClassifier, KNNRegressor


def answers(fitted, X):
    return fitted.predict_proba(X) if hasattr(fitted, "predict_proba") else fitted.predict(X)


def check_same_answer(make, X, y, path):
    fitted = make().set_params(n_jobs=1).fit(X, y)
    queries = X[np.random.default_rng(0).permutation(len(y))[:300]]
    expected = answers(fitted, queries)
    order = np.random.default_rng(1).permutation(len(y))
    fitted.save(path)
    others = {
        "shuffled, on three threads": make().set_params(n_jobs=3).fit(X[order], y[order]),
        "loaded": nearkin.load(path),
        "pickled": pickle.loads(pickle.dumps(fitted)),
    }
    for name, other in others.items():
        np.testing.assert_array_equal(answers(other, queries), expected, name)
        np.testing.assert_array_equal(other.unfamiliar(queries), fitted.unfamiliar(queries), name)
    one_by_one = [answers(fitted, queries[i : i + 1])[0] for i in range(25)]
    np.testing.assert_array_equal(one_by_one, expected[:25])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("make", [KNNClassifier, lambda: textbook(4, scale="standard")])
@pytest.mark.parametrize("table", [people, noisy])
def test_order_batch_threads_and_saving_change_nothing(table, make, seed, tmp_path):
    check_same_answer(make, *table(seed=seed), tmp_path / "model")


def test_they_change_nothing_in_regression(tmp_path):
    X, _ = people()
    y = X["member"].to_numpy() + np.random.default_rng(0).random(len(X))
    check_same_answer(KNNRegressor, X, y, tmp_path / "model")


@pytest.mark.parametrize("name", ["tables/car.csv", "tables/titanic.csv", "large/skin.csv.gz"])
def test_they_change_nothing_on_real_tables_rich_in_ties(name, data_dir, tmp_path):
    data = nearkin.read(data_dir / name)
    check_same_answer(KNNClassifier, data.X, data.y, tmp_path / "model")


@pytest.mark.parametrize("make", [KNNClassifier, lambda: textbook(5, scale="rank")])
@pytest.mark.parametrize("table", [people, noisy])
def test_a_weight_is_that_many_copies(table, make):
    X, y = table()
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    copies = np.repeat(np.arange(len(y)), weights)
    weighted, copied = make().fit(X, y, sample_weight=weights), make().fit(X[copies], y[copies])
    np.testing.assert_array_equal(weighted.predict_proba(X), copied.predict_proba(X))
    np.testing.assert_array_equal(weighted.predict_set(X), copied.predict_set(X))


def test_fractional_weights_in_any_order_give_the_same_answer():
    X, y = people()
    random = np.random.default_rng(0)
    weights, order = random.uniform(0.1, 3, len(y)), random.permutation(len(y))
    first = KNNClassifier().fit(X, y, sample_weight=weights)
    second = KNNClassifier().fit(X[order], y[order], sample_weight=weights[order])
    np.testing.assert_array_equal(first.predict_proba(X), second.predict_proba(X))


def test_changing_the_callers_array_after_fit_changes_nothing():
    X, y = noisy()
    queries = X[:20].copy()
    fitted = textbook().fit(X, y)
    expected = fitted.explain(queries)
    X[:], y[:] = 0, 0
    assert fitted.explain(queries) == expected


@pytest.mark.parametrize("scale", ["auto", "standard"])
def test_the_order_of_named_columns_keeps_every_probability(scale):
    X, y = people(300)
    one, other = (KNNClassifier(scale=scale).fit(frame, y) for frame in (X, X[:, ::-1]))
    np.testing.assert_array_equal(one.predict_proba(X), other.predict_proba(X))
    np.testing.assert_array_equal(one.predict_set(X), other.predict_set(X))
    assert one.feature_importances_ == pytest.approx(other.feature_importances_[::-1])

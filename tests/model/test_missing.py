"""Rows with missing cells are answered from the columns that are known."""

import numpy as np
import pytest
from made_up_tables import noisy, people, textbook

import nearkin
from nearkin import KNNClassifier, KNNRegressor, samples


@pytest.fixture(scope="module")
def dating():
    data = samples.dating()
    return KNNClassifier().fit(data.rows, data.y), data, samples.dating(2000, seed=1)


def blanked(X, share):
    return np.where(np.random.default_rng(0).random(X.shape) < share, np.nan, X)


def test_a_row_with_nothing_known_gets_the_class_shares_and_is_unfamiliar(dating):
    fitted, data, _ = dating
    (why,) = fitted.explain([[np.nan] * 3])
    shares = np.unique(data.y, return_counts=True)[1] / len(data)
    assert list(why.probabilities.values()) == pytest.approx(shares)
    assert why.unfamiliar and not why.near_in + why.far_in and "No value is known" in str(why)
    assert fitted.predict_set([[np.nan] * 3]).all()


def test_a_quantity_with_nothing_known_is_the_mean():
    X, _ = noisy()
    fitted = KNNRegressor().fit(X, X[:, 0])
    assert fitted.predict([[np.nan] * 6]) == pytest.approx(X[:, 0].mean())
    assert fitted.predict_interval([[np.nan] * 6])[0] == pytest.approx([-1.64, 1.64], abs=0.3)


@pytest.mark.parametrize("unknown", [[0], [1], [2], [0, 1], [0, 2], [1, 2]])
def test_answers_are_as_good_as_a_model_of_the_known_columns_and_no_surer(dating, unknown):
    fitted, data, test = dating
    rows, known = test.rows.copy(), np.delete(np.arange(3), unknown)
    rows[:, unknown] = np.nan
    accuracy = fitted.score(rows, test.y)
    alone = KNNClassifier().fit(data.rows[:, known], data.y).score(test.rows[:, known], test.y)
    assert accuracy > alone - 0.03
    assert fitted.predict_proba(rows).max(axis=1).mean() == pytest.approx(accuracy, abs=0.05)


@pytest.mark.parametrize("share", [0.2, 0.5, 0.8])
def test_confidence_and_coverage_hold_with_any_share_blanked(share):
    fitted, (X, y) = KNNClassifier().fit(*noisy(600)), noisy(2000, seed=1)
    X = blanked(X, share)
    assert fitted.predict_proba(X).max(axis=1).mean() == pytest.approx(fitted.score(X, y), abs=0.04)
    assert fitted.predict_set(X)[np.arange(len(y)), y].mean() > 0.87


def test_an_axis_that_mixes_columns_survives_the_loss_of_one():
    random = np.random.default_rng(0)
    size, shape = random.normal(size=(2, 1200))
    X = size[:, None] + random.normal(0, 0.03, (1200, 5))
    X[:, 0] += 0.15 * shape
    fitted = KNNClassifier().fit(X[:600], shape[:600] > 0)
    X[:, 1] = np.nan
    assert fitted.score(X[600:], shape[600:] > 0) > 0.88


def test_a_missing_value_that_tells_about_the_label_still_tells():
    X, y = noisy(600)
    y[::5], X[::5, 2] = 2, np.nan
    fitted = KNNClassifier().fit(X[:300], y[:300])
    X[:, 5] = np.nan
    assert (fitted.predict(X[300::5]) == 2).mean() > 0.9
    assert fitted.unfamiliar([[np.nan] * 6])


def test_a_few_chance_gaps_in_training_do_not_make_a_gap_a_typical_value():
    X, y = noisy(900, noise=0)
    y = np.where(np.abs(X[:, 0]) < 0.4, 2, y)
    fitted = KNNClassifier().fit(blanked(X, 0.02), y)
    assert fitted.predict_proba([[np.nan, 0.0]])[0, 2] == pytest.approx((y == 2).mean(), abs=0.15)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "cosine"])
def test_fixed_settings_give_the_answers_of_the_known_columns_alone(metric):
    (X, y), (new, _) = noisy(), noisy(50, seed=1)
    alone = textbook(metric=metric).fit(X[:, 1:], y).predict_proba(new[:, 1:])
    new[:, 0] = np.nan
    np.testing.assert_allclose(textbook(metric=metric).fit(X, y).predict_proba(new), alone)


def test_batches_row_order_threads_and_saving_keep_the_answers(tmp_path):
    (X, y), new = noisy(), blanked(noisy(600, seed=1)[0], 0.2)
    new[:250, 0], new[:250, 1:] = np.nan, noisy(250, seed=2)[0][:, 1:]
    fitted = KNNClassifier().fit(X, y)
    whole = fitted.predict_proba(new)
    KNNClassifier(n_jobs=1).fit(X[::-1], y[::-1]).save(tmp_path / "model")
    other = nearkin.load(tmp_path / "model")
    np.testing.assert_array_equal(
        np.vstack([other.predict_proba([r]) for r in new[::9]]), whole[::9]
    )
    explained = [list(why.probabilities.values()) for why in fitted.explain(new[::9])]
    np.testing.assert_array_equal(explained, whole[::9])


def test_an_explanation_leaves_out_the_unknown_column_and_says_so():
    fitted = KNNClassifier().fit(*people())
    (why,) = fitted.explain([{"age": 30, "town": None, "member": True}])
    assert why.notes == ["Not known, so not compared: town."]
    assert "town" not in why.near_in + why.far_in
    assert {one.values["town"] for one in why.neighbours} == {"Leeds", "Oslo", "西安"}
    assert not any(one.gaps["town"] for one in why.neighbours)
    for label, share in why.votes.items():
        assert sum(n.share for n in why.neighbours if n.label == label) == pytest.approx(share)


def test_kneighbors_finds_the_rows_that_vote():
    X, y = noisy()
    fitted, row = KNNClassifier(5, weights="uniform").fit(X, y), blanked(X[:1], 0.5)
    distances, positions = fitted.kneighbors(row)
    voters = fitted.explain(row)[0].neighbours
    assert positions[0].tolist() == [one.row for one in voters]
    assert distances[0].tolist() == [one.distance for one in voters]

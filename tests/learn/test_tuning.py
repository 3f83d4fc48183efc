import numpy as np
import pytest
from made_up_tables import noisy, people, textbook

from nearkin import KNNClassifier, KNNRegressor


def error(fitted, X, y):
    return np.mean(fitted.predict(X) != y)


def test_the_learned_distance_sees_past_noise_columns():
    (X, y), test = noisy(400, noise=30), noisy(1000, noise=30, seed=1)
    fitted = KNNClassifier().fit(X, y)
    assert error(fitted, *test) < 0.19 < 0.25 < error(textbook(9).fit(X, y), *test)
    assert set(np.argsort(fitted.feature_importances_)[-2:]) == {0, 1}


def test_it_learns_a_rule_that_no_line_can_draw():
    X = np.random.default_rng(0).uniform(-1, 1, (1500, 10))
    y = X[:, 0] * X[:, 1] > 0
    assert error(KNNClassifier().fit(X[:600], y[:600]), X[600:], y[600:]) < 0.1


def test_regression_learns_a_distance_too():
    X = np.random.default_rng(0).uniform(-1, 1, (900, 12))
    y = np.sin(3 * X[:, 0]) + X[:, 1] ** 2
    assert KNNRegressor().fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.93


@pytest.mark.parametrize(
    ("given", "setting"),
    [
        ({"n_neighbors": 6}, {"k": 6}),
        ({"metric": "chebyshev"}, {"metric": "chebyshev", "learned": "none"}),
        ({"metric": "euclidean"}, {"metric": "euclidean"}),
        ({"metric": "hamming"}, {"metric": "hamming"}),
        ({"weights": "distance"}, {"vote": "distance"}),
        ({"scale": "minmax"}, {"scale": "minmax", "learned": "none"}),
    ],
)
def test_what_the_user_fixes_stays_fixed(given, setting):
    assert KNNClassifier(**given).fit(*people()).settings_.items() >= setting.items()


def test_copied_rows_do_not_flatter_a_small_k():
    (X, y), test = noisy(), noisy(1000, seed=1)
    once = KNNClassifier().fit(X, y)
    twice = KNNClassifier().fit(np.vstack([X, X]), np.append(y, y))
    assert twice.settings_["k"] >= once.settings_["k"] > 5
    assert error(twice, *test) < error(once, *test) + 0.01


def test_true_repeats_count_as_evidence():
    random = np.random.default_rng(0)
    X = random.integers(0, 40, (600, 1))
    y = random.integers(0, 2, 40)[X[:, 0]]
    assert error(KNNClassifier().fit(X, y), X, y) == 0


def test_rows_of_a_group_do_not_vouch_for_each_other():
    X, y = noisy(80)
    groups = np.repeat(np.arange(80), 5)
    X = X[groups] + np.random.default_rng(0).normal(0, 0.001, (400, 6))
    uniform = KNNClassifier(weights="uniform")
    assert uniform.fit(X, y[groups], groups=np.arange(400)).settings_["k"] < 5
    assert uniform.fit(X, y[groups], groups=groups).settings_["k"] > 10


def test_weights_that_sum_to_one_work_like_equal_weights():
    X, y = noisy()
    tiny = KNNClassifier().fit(X, y, sample_weight=np.full(len(y), 1 / len(y)))
    np.testing.assert_allclose(tiny.predict_proba(X), KNNClassifier().fit(X, y).predict_proba(X))


def test_automatic_probabilities_are_never_flat():
    X = np.append(np.arange(50.0), np.arange(50.0) + 1000)[:, None]
    chances = KNNClassifier().fit(X, X[:, 0] > 500).predict_proba(X)
    assert 0 < chances.min() < chances.max() < 1


def test_a_category_outside_the_tuning_sample_still_counts(monkeypatch):
    monkeypatch.setattr("nearkin.model.fit.TUNING_SAMPLES", 40)
    X, y = people(400)
    X[7, "town"] = "Lima"
    fitted = KNNClassifier().fit(X, y)
    seen, unseen = X[7], X[7].with_columns(town=np.array(["Quito"]))
    assert fitted.kneighbors(seen, 1)[0] == 0 < fitted.kneighbors(unseen, 1)[0]


RISING, HALVES = np.arange(30.0)[:, None], [1] * 15 + [0] * 15


@pytest.mark.parametrize("estimator", [KNNClassifier, KNNRegressor])
@pytest.mark.parametrize(
    ("X", "y", "mean"),
    [
        (np.zeros((1, 2)), [1], 1),
        (np.zeros((30, 2)), [1] * 20 + [0] * 10, 2 / 3),
        (np.full((30, 2), np.nan), [1] * 20 + [0] * 10, 2 / 3),
        (RISING, [1] * 30, 1),
        (RISING * 1e140, HALVES, 1),
        (RISING * 1e-200, HALVES, 1),
    ],
    ids=["one row", "constant", "empty", "one label", "huge", "tiny"],
)
def test_degenerate_tables_give_the_plain_answer(estimator, X, y, mean):
    (why,) = estimator().fit(X, y).explain(X[:1])
    assert why.prediction == pytest.approx(1 if estimator is KNNClassifier else mean)
    assert sum(one.share * one.label for one in why.neighbours) == pytest.approx(mean)


def test_where_all_labels_differ_each_row_gets_its_own_and_no_class_is_ruled_out():
    fitted = KNNClassifier().fit(np.eye(30), range(30))
    assert fitted.predict(np.eye(30)).tolist() == list(range(30))
    assert fitted.predict_set(np.eye(30)).all()


def threshold_table(columns, seed):
    X = np.random.default_rng(seed).normal(size=(800, columns))
    return X, (X[:, 0] > 0.5) | (np.abs(X[:, 1]) > 1.2)


@pytest.mark.parametrize("columns", [20, 120])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda X: np.exp(3 * X),
        lambda X: np.where(np.random.default_rng(5).random(X.shape) < 0.002, 9999, X),
    ],
    ids=["skew", "wild cells"],
)
def test_skew_and_wild_cells_do_not_swamp_the_distance(columns, spoil):
    (X, y), (new, truth) = threshold_table(columns, 0), threshold_table(columns, 1)
    assert error(KNNClassifier().fit(spoil(X), y), spoil(new), truth) < 0.1


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_few_groups_still_get_a_learned_distance(count):
    (X, y), test = noisy(400, noise=30), noisy(1000, noise=30, seed=1)
    fitted = KNNClassifier().fit(X, y, groups=np.arange(400) % count)
    assert error(fitted, *test) < 0.19
    assert fitted.predict_set(test[0]).sum(axis=1).mean() < 1.5
    assert fitted.unfamiliar(test[0]).mean() < 0.05


def test_rows_without_a_group_are_not_one_group():
    X, y = noisy()
    groups = np.where(np.arange(300) < 4, [1.0, 2.0] * 150, np.nan)
    samples, _ = KNNClassifier().fit(X, y, groups=groups).model_.training.unique_samples(0)
    assert len(set(samples.cv_groups)) == 298


def test_hundreds_of_categories_are_all_told_apart():
    codes = np.arange(1800) % 600
    X, y = (
        np.strings.add("zone ", codes.astype(str))[:, None],
        np.random.default_rng(0).integers(0, 2, 600)[codes],
    )
    assert error(textbook().fit(X, y), X, y) == error(KNNClassifier().fit(X, y), X, y) == 0


@pytest.mark.parametrize("size", [1e-200, 1e100])
def test_the_size_of_the_targets_does_not_matter(size):
    X, _ = noisy(100)
    plain = KNNRegressor().fit(X, X[:, 0]).predict(X)
    np.testing.assert_allclose(
        KNNRegressor().fit(X, X[:, 0] * size).predict(X) / size, plain, atol=0.02
    )

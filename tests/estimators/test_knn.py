import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from made_up_tables import noisy, people, textbook
from sklearn.base import clone
from sklearn.ensemble import AdaBoostClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearkin import KNNClassifier, KNNRegressor, NearkinError, load, samples


@parametrize_with_checks([KNNClassifier(), KNNRegressor()])
def test_scikit_learns_own_checks_pass(estimator, check):
    check(estimator)


def test_it_works_in_a_pipeline_under_a_grid_search():
    pipeline = make_pipeline(StandardScaler(), textbook())
    search = GridSearchCV(pipeline, {"knnclassifier__n_neighbors": [1, 25]}).fit(*noisy())
    assert search.best_params_ == {"knnclassifier__n_neighbors": 25}
    assert not hasattr(clone(search.best_estimator_[-1]), "classes_")


def test_groups_reach_fit_through_metadata_routing():
    X, y = noisy(90)
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = KNNClassifier().set_fit_request(groups=True)
        scores = cross_val_score(
            estimator, X, y, cv=GroupKFold(2), params={"groups": np.arange(90) // 3}
        )
    assert scores.mean() > 0.7


def test_pandas_and_polars_frames_agree_in_any_column_order():
    X, y = people()
    expected = KNNClassifier().fit(X, y).predict_proba(X)
    fitted = KNNClassifier().fit(X.to_pandas(), pd.Series(y, dtype="category"))
    assert fitted.feature_names_in_.tolist() == ["age", "town", "member"]
    np.testing.assert_array_equal(fitted.predict_proba(X[["town", "member", "age"]]), expected)
    with pytest.raises(NearkinError, match="town"):
        fitted.predict(X.drop("town"))


@pytest.mark.parametrize("dtype", ["Int64", "boolean", "string", "category", object])
def test_labels_of_any_pandas_type_come_back_as_they_were(dtype):
    y = pd.Series([0, 1]).astype(dtype)
    assert textbook(1).fit([[0], [1]], y).predict([[0], [1]]).tolist() == y.tolist()


@pytest.mark.parametrize("y", [["a", None], pd.Series(["a", None]), [1.0, np.nan]])
def test_a_missing_label_is_refused(y):
    with pytest.raises(ValueError, match=r"missing|NaN"):
        textbook(1).fit([[0], [1]], y)


@pytest.mark.parametrize("kind", ["Classifier", "Regressor"])
def test_several_labels_for_a_row_name_the_classes_that_take_them(kind):
    estimator = {"Classifier": KNNClassifier, "Regressor": KNNRegressor}[kind]()
    with pytest.raises(NearkinError, match=rf"\(3, 3\).\n.*nearkin.neighbors.KNeighbors{kind}"):
        estimator.fit(np.eye(3), np.eye(3))


@pytest.mark.parametrize(
    "wrong",
    [
        {"n_neighbors": 0},
        {"n_neighbors": 2.5},
        {"n_neighbors": 99},
        {"metric": "x"},
        {"weights": len},
        {"p": 0.5},
        {"n_jobs": 0},
    ],
)
def test_a_bad_parameter_is_refused_at_fit(wrong):
    with pytest.raises(NearkinError):
        KNNClassifier(**wrong).fit(*noisy(20))


def test_the_model_does_not_import_scikit_learn():
    program = (
        "import sys, nearkin.evaluation.evaluate, nearkin.learn.select;"
        "print('sklearn' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"


def test_a_value_too_far_to_measure_names_its_column():
    X, y = people()
    with pytest.raises(NearkinError, match='Row 1: column "age"'):
        textbook().fit(X, y).predict([{"age": 1e308, "town": "Oslo", "member": True}])


def test_a_blank_picture_is_a_wrong_answer_and_has_no_neighbours():
    digits = samples.digits(drawn=0).take(range(100))
    fitted, pictures = KNNClassifier().fit(digits), np.stack([digits.rows[3], 0 * digits.rows[3]])
    assert fitted.score(pictures, [3, 3]) == 0.5
    assert [why.prediction for why in fitted.explain(pictures[1:])] == ["blank"]
    with pytest.raises(NearkinError, match="Picture 2 is blank"):
        fitted.kneighbors(pictures)


def test_a_column_that_is_set_aside_still_counts_as_input():
    X, y = noisy(noise=0)
    frame = pd.DataFrame({"id": np.arange(len(y)), "a": X[:, 0], "b": X[:, 1]})
    fitted = KNNClassifier().fit(frame, y)
    assert (fitted.n_features_in_, list(fitted.feature_names_in_)) == (3, ["id", "a", "b"])
    assert fitted.feature_importances_[0] == 0 and 'Not features: "id"' in fitted.describe()
    np.testing.assert_array_equal(fitted.predict(frame.to_numpy()), fitted.predict(frame))


@pytest.mark.parametrize("p", [1, 2, 3])
def test_p_alone_asks_for_the_minkowski_metric(p, tmp_path):
    fitted = KNNClassifier(5, p=p).fit(*noisy(60))
    assert fitted.settings_.items() >= {"metric": "minkowski", "p": p}.items()
    fitted.save(tmp_path / "m")
    assert clone(load(tmp_path / "m")).fit(*noisy(60)).settings_ == fitted.settings_


@pytest.mark.parametrize(
    "idle",
    [
        {"metric": "cosine", "p": 3},
        {"metric": "manhattan", "p": 2},
        {"metric": "hamming", "scale": "rank"},
    ],
)
def test_a_parameter_that_would_have_no_effect_is_refused(idle):
    with pytest.raises(NearkinError, match="no effect"):
        KNNClassifier(**idle).fit(*noisy(20))


def test_pictures_are_scored_against_a_column_of_labels():
    digits = samples.digits(drawn=0).take(range(60))
    assert textbook(1).fit(digits).score(digits.rows, digits.y[:, None]) == 1


def test_weighting_the_rows_of_a_rare_class_finds_as_much_as_weighting_the_class():
    X = np.random.default_rng(0).normal(size=(5000, 4))
    y = X[:, 0] + X[:, 1] + np.random.default_rng(1).normal(size=5000) > 2.85
    rare, X, y = X[1500:][y[1500:]], X[:1500], y[:1500]
    by_class = KNNClassifier(class_weight={True: 19}).fit(X, y).predict(rare).mean()
    by_row = KNNClassifier().fit(X, y, sample_weight=1 + 18 * y).predict(rare).mean()
    assert by_row > max(0.7, by_class - 0.08)


@pytest.mark.parametrize("k", [1, 5])
def test_weights_that_sum_to_one_make_a_model_at_a_fixed_k(k):
    (X, y), (new, truth) = noisy(), noisy(seed=1)
    tiny = textbook(k).fit(X, y, sample_weight=np.full(300, 1 / 300))
    np.testing.assert_allclose(tiny.predict_proba(new), textbook(k).fit(X, y).predict_proba(new))
    assert AdaBoostClassifier(textbook(k), n_estimators=3).fit(X, y).score(new, truth) > 0.65


def test_a_constant_column_counts_under_unscaled_cosine():
    X = [[1, 1], [1, 2], [1, 10], [1, 20]]
    distances, _ = textbook(1, metric="cosine").fit(X, [0, 0, 1, 1]).kneighbors(X[:1], 4)
    assert distances[0] == pytest.approx([0, 0.0513, 0.2260, 0.2585], abs=1e-3)


def test_add_gives_the_categories_that_one_fit_would():
    X, y = pd.DataFrame({"allele": list("aabbAA")}), [0, 0, 1, 1, 2, 2]
    fitted = textbook(1).fit(X[:4], y[:4]).add(X[4:], y[4:])
    assert fitted.predict(X).tolist() == textbook(1).fit(X, y).predict(X).tolist() == y


def test_tied_targets_in_regression_give_their_mean_from_few_entries():
    random = np.random.default_rng(0)
    X, y = random.integers(0, 2, (20_000, 3)), random.normal(size=20_000)
    fitted = KNNRegressor().fit(X, y + X @ [1, 2, 4])
    assert fitted.predict([[1, 0, 0]])[0] == pytest.approx(1 + y[X @ [1, 2, 4] == 1].mean())
    assert len(fitted.model_.voter.point_targets.targets) == 16

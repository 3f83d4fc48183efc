import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from nearkin import KNNClassifier, KNNRegressor, NearkinError, evaluate, load, plots

WORDS = 400


def documents(count=300, seed=0, width=WORDS):
    """Counts of words, a third of which are the topic's own, in texts of unequal length."""
    random = np.random.default_rng(seed)
    topics = random.integers(3, size=count)
    rows = np.repeat(np.arange(count), random.integers(10, 120, count))
    own = topics[rows] * 20 + random.integers(20, size=len(rows))
    words = np.where(random.random(len(rows)) < 1 / 3, own, random.integers(WORDS, size=len(rows)))
    return sparse.csr_array((np.ones(len(rows)), (rows, words)), (count, width)), topics


@pytest.mark.parametrize("metric", ["cosine", "euclidean", "manhattan"])
def test_sparse_rows_get_the_answers_of_their_dense_form(metric):
    (X, y), new = documents(), documents(50, 1)[0]
    found = KNNClassifier(metric=metric).fit(X, y)
    dense = KNNClassifier(found.settings_["k"], metric=metric, scale="none")
    dense.set_params(weights=found.settings_["vote"]).fit(X.toarray(), y)
    for form in (new, new.toarray()):
        np.testing.assert_array_equal(found.predict(form), dense.predict(form))
        np.testing.assert_allclose(found.kneighbors(form)[0], dense.kneighbors(form)[0])
    np.testing.assert_allclose(found.kneighbors()[0], dense.kneighbors()[0])


def test_the_settings_are_chosen_and_sets_hold_their_coverage():
    (X, y), (new, truth) = documents(), documents(500, 1)
    fitted = KNNClassifier().fit(X, y)
    assert fitted.settings_["metric"] == "cosine"
    assert fitted.settings_["k"] > 1
    assert fitted.score(new, truth) > 0.95
    assert fitted.predict_set(new, 0.9)[np.arange(500), truth].mean() > 0.87
    assert "sparse" in fitted.describe()


def test_regression_gives_intervals():
    (X, y), (new, truth) = documents(), documents(500, 1)
    noise = np.random.default_rng(2).normal(size=800)
    fitted, truth = KNNRegressor().fit(X, y * 10 + noise[:300]), truth * 10 + noise[300:]
    low, high = fitted.predict_interval(new, 0.9).T
    assert fitted.score(new, truth) > 0.85
    assert 0.84 < np.mean((low <= truth) & (truth <= high)) < 0.96


def test_the_order_of_rows_and_the_sparse_format_change_nothing():
    (X, y), new = documents(), documents(50, 1)[0]
    order = np.random.default_rng(0).permutation(len(y))
    other = KNNClassifier(n_jobs=1).fit(sparse.coo_matrix(X[order], dtype=np.int32), y[order])
    expected = KNNClassifier().fit(X, y).predict_proba(new)
    np.testing.assert_array_equal(other.predict_proba(new.tocsc()), expected)


def test_a_row_that_shares_no_column_is_unfamiliar_and_gets_the_class_shares():
    X, y = documents(width=WORDS + 1)
    fitted, new = KNNClassifier().fit(X, y), np.zeros((2, WORDS + 1))
    new[0, -1] = 1
    assert fitted.unfamiliar(new).all()
    np.testing.assert_allclose(fitted.predict_proba(new), [np.bincount(y) / len(y)] * 2, atol=0.01)


def test_an_explanation_names_the_shared_columns():
    X = sparse.csr_array([[3.0, 0, 4, 0], [0, 1, 0, 0], [0, 1, 0, 1]])
    fitted = KNNClassifier(1, metric="euclidean").fit(X, ["a", "b", "b"])
    (found,) = fitted.explain(sparse.csr_array([[3.0, 0, 0, 3]]))
    assert (found.prediction, found.values) == ("b", {"1": 3, "4": 3})
    assert (found.near_in, found.far_in) == (["4"], ["1", "2"])
    (only,) = found.neighbours
    assert (only.id, only.values) == (3, {"1": 0, "2": 1, "4": 1})
    assert only.gaps == pytest.approx({"1": 9 / 14, "2": 1 / 14, "4": 4 / 14})
    assert "Near in: 4." in str(found)


def test_a_model_is_saved_pickled_and_edited(tmp_path):
    (X, y), (more, labels) = documents(), documents(50, 1)
    X, y = X[np.arange(330) % 300], y[np.arange(330) % 300]
    fitted = KNNClassifier().fit(X, y)
    expected = fitted.predict_proba(more)
    fitted.save(tmp_path / "model.nearkin")
    for again in (load(tmp_path / "model.nearkin"), pickle.loads(pickle.dumps(fitted))):
        np.testing.assert_array_equal(again.predict_proba(more), expected)
        assert again.add(more, labels).kneighbors(more, 1)[1].ravel().tolist() == [*range(330, 380)]
        np.testing.assert_array_equal(again.remove(range(331, 381)).predict_proba(more), expected)


def test_memory_follows_the_stored_cells_and_not_the_width(tmp_path):
    def whole_job(width):
        X, y = documents(width=width)
        fitted = KNNClassifier().fit(X, y)
        fitted.save(tmp_path / "model.nearkin")
        return fitted.predict_set(X[:9]), fitted.explain(X[:9])

    whole_job(WORDS)
    tracemalloc.start()
    try:
        whole_job(2**30)
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()
    assert (tmp_path / "model.nearkin").stat().st_size < 1e6


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"scale": "standard"}, "not scaled"), ({"metric": "chebyshev"}, "cannot search a sparse")],
)
def test_a_setting_that_needs_dense_rows_is_refused(settings, message):
    with pytest.raises(NearkinError, match=message):
        KNNClassifier(**settings).fit(*documents())


def test_evaluate_takes_sparse_rows():
    for test in (None, documents(100, 1)):
        scores = evaluate(*documents(), test=test)
        assert scores.error_rate < 0.08
        assert "300 rows, 400 features" in repr(scores)


def test_work_that_needs_a_table_says_so():
    X, y = documents()
    fitted = KNNClassifier().fit(X, y)
    for work in (lambda: fitted.what_if(X), lambda: plots.pairs(fitted)):
        with pytest.raises(NearkinError, match="are a sparse matrix"):
            work()

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_tables import noisy, textbook
from naive_vote import naive_class, naive_votes
from sklearn.neighbors import KNeighborsClassifier

from nearkin import KNNRegressor, NearkinError
from nearkin.learn.settings import VOTES


def grid(seed, rows):
    """Points on a coarse grid of tenths, whose ties differ in the last bits."""
    random = np.random.default_rng(seed)
    X = np.vstack([random.integers(0, 4, (rows, 2)), [[0, 0], [3, 3]]]) * 0.1
    return X, random.integers(0, 3, len(X)), random.integers(0, 7, (12, 2)) * 0.05


@given(st.integers(0, 999), st.integers(8, 60), st.integers(1, 10), st.sampled_from(VOTES))
def test_the_vote_follows_the_tie_rules(seed, rows, k, vote):
    X, y, queries = grid(seed, rows)
    fitted = textbook(k, weights=vote).fit(X, y)
    labels, shares = zip(*(naive_class(X, y, query, k, vote) for query in queries), strict=True)
    assert fitted.predict(queries).tolist() == list(labels)
    np.testing.assert_allclose(fitted.predict_proba(queries), shares, atol=1e-7)
    assert fitted.classes_[fitted.predict_proba(queries).argmax(axis=1)].tolist() == list(labels)


@given(st.integers(0, 999), st.integers(1, 10), st.sampled_from(VOTES))
def test_regression_is_the_mean_under_the_same_votes(seed, k, vote):
    X, y, queries = grid(seed, 30)
    means = [naive_votes(X, query, k, vote)[0] @ y for query in queries]
    fitted = textbook(k, KNNRegressor, weights=vote).fit(X, y)
    np.testing.assert_allclose(fitted.predict(queries), means, atol=1e-7)


@pytest.mark.parametrize("vote", ["uniform", "distance"])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "chebyshev", "minkowski"])
def test_without_ties_it_agrees_with_scikit_learn(vote, metric):
    (X, y), (queries, _) = noisy(), noisy(40, seed=1)
    p = {"p": 3} if metric == "minkowski" else {}
    theirs = KNeighborsClassifier(5, weights=vote, metric=metric, **p).fit(X, y)
    ours = textbook(5, weights=vote, metric=metric, **p).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries))
    np.testing.assert_array_equal(ours.kneighbors(queries)[1], theirs.kneighbors(queries)[1])
    np.testing.assert_array_equal(ours.kneighbors()[1], theirs.kneighbors()[1])


@pytest.mark.parametrize(
    ("places", "labels", "winner"),
    [
        ([1, -2, 9], ["b", "a", "a"], "b"),
        ([1, -1, 9], ["b", "a", "b"], "b"),
        ([1, -1, 9], ["b", "a", "c"], "a"),
    ],
    ids=["the nearer row", "the larger class", "the first label"],
)
def test_a_tied_vote_goes_to(places, labels, winner):
    assert textbook(2).fit(np.array(places)[:, None], labels).predict([[0]]) == [winner]


def test_any_number_of_tied_rows_share_the_last_vote():
    X = np.vstack([np.zeros(600), np.eye(600)])
    y = ["near"] + ["a"] * 450 + ["b"] * 150
    shares = textbook(2).fit(X, y).predict_proba(np.zeros((1, 600)))
    np.testing.assert_allclose(shares, [[0.375, 0.125, 0.5]])


def test_fractional_weights_reach_as_far_as_k_needs():
    X, y = np.arange(10.0)[:, None], [0] * 4 + [1] * 6
    fitted = textbook(2).fit(X, y, sample_weight=np.full(10, 0.25))
    np.testing.assert_allclose(fitted.predict_proba([[-1]]), [[0.5, 0.5]], atol=1e-8)


def test_class_weights_multiply_the_votes():
    X, y = [[0], [1], [2], [9]], ["a", "a", "b", "a"]
    weighted = textbook(class_weight={"b": 6}).fit(X, y)
    np.testing.assert_allclose(weighted.predict_proba([[0]]), [[0.25, 0.75]])
    balanced = textbook(class_weight="balanced").fit(X, y)
    np.testing.assert_allclose(balanced.predict_proba([[0]]), [[0.4, 0.6]])


def test_a_weight_for_a_misspelt_class_is_refused():
    with pytest.raises(NearkinError, match="'bb', which is not a class"):
        textbook(1, class_weight={"bb": 2}).fit([[0], [1]], ["a", "b"])

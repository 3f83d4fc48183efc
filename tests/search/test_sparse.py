import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from search import oracle
from search.engines import assert_same
from search.oracle import KINDS, assert_nearest, assert_within, draw

from nearkin import NearkinError
from nearkin.search import TIE_TOLERANCE, DistinctIndex, NeighborIndex, distinct_rows, row_hashes
from nearkin.search import rows as rows_module

SPARSE_METRICS = ["euclidean", "manhattan", "cosine", "jaccard"]


def thinned(kind, size, width):
    """Rows in which a few columns are common and most are rare. Some hold only zeros."""
    rng = np.random.default_rng(1)
    shares = 0.7 / np.arange(1, width + 1)
    X, Q = (rows * (rng.random(rows.shape) < shares) for rows in draw(kind, size, width, queries=8))
    Q[0], Q[1], X[size // 2] = X[0], 0, 0
    return X, Q


@pytest.mark.parametrize("metric", SPARSE_METRICS)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("size", "width"), [(1300, 40), (9, 300)])
def test_sparse_rows_match_the_oracle_on_awkward_data(kind, metric, size, width):
    X, Q = thinned(kind, size, width)
    points, queries = sparse.csr_array(X), sparse.csr_array(Q)
    index = NeighborIndex(points, metric)
    distances, rows = index.query(queries, size)  # Nothing can be pruned from this answer.
    assert_nearest(X, Q, (distances, rows), metric)

    def where(inside):
        return np.append(0, inside.sum(axis=1).cumsum()), distances[inside], rows[inside]

    for k in (k for k in (1, 5, 18, 200) if k < size):
        assert_same(index.query(queries, k), (distances[:, :k], rows[:, :k]))
        tied = where(distances <= distances[:, [k - 1]] * (1 + TIE_TOLERANCE))
        assert_same(DistinctIndex(points, metric).query_tied(queries, k), tied)
    for radius in 0, distances[-1, 5], np.inf:
        assert_same(index.query_radius_csr(queries, radius), where(distances <= radius))
        assert_within(X, Q, radius, index.query_radius(queries, radius), metric)


@pytest.mark.parametrize("metric", SPARSE_METRICS)
def test_rows_that_float32_cannot_tell_apart_are_ranked_exactly(metric):
    rng = np.random.default_rng(0)
    X = rng.normal(size=300) * (1 + rng.normal(size=(700, 300)) * 1e-7)
    index = NeighborIndex(sparse.csr_array(X), metric)
    assert_same(index.query(X[:9], 4), [part[:, :4] for part in index.query(X[:9], 700)])


@pytest.mark.parametrize("metric", SPARSE_METRICS)
def test_format_threads_and_pickling_change_no_bit_and_the_input_is_untouched(metric):
    X, _ = thinned("tenths", 1100, 30)
    X *= 10
    expected = NeighborIndex(sparse.csr_array(X), metric, n_jobs=1).query(X, 5)
    _, column = np.nonzero(np.ones_like(X))  # Each value, 0 too, in two halves and out of order.
    halves = np.repeat(X[:, ::-1].ravel() / 2, 2), np.repeat(29 - column, 2), np.arange(1101) * 60
    untidy = sparse.csr_matrix(halves, X.shape, copy=True)
    for rows in untidy, sparse.coo_array(X), sparse.csc_matrix(X), sparse.lil_array(X):
        index = pickle.loads(pickle.dumps(NeighborIndex(rows, metric, n_jobs=3, copy=False)))
        assert_same(index.query(rows, 5), expected)
    assert_same((untidy.data, untidy.indices, untidy.indptr), halves)


@pytest.mark.parametrize("metric", SPARSE_METRICS)
def test_answers_too_long_for_one_part_are_joined_in_order(metric):
    X, _ = thinned("gaussian", 700, 25)
    index = NeighborIndex(sparse.csr_array(X), metric, n_jobs=2)
    distances, rows = index.query(None, 699)
    assert_same(index.query_radius_csr(None, np.inf)[1:], (distances.ravel(), rows.ravel()))
    by_number = index.query_radius_csr(None, np.inf, by_distance=False)
    np.testing.assert_array_equal(by_number.points, np.sort(rows).ravel())
    true = [oracle.distances(X, X[row], metric)[rows[row]] for row in (0, 350, 699)]
    np.testing.assert_allclose(distances[[0, 350, 699]], true, atol=1e-12)


def test_jaccard_takes_dense_rows_as_sets():
    X, Q = thinned("bits", 600, 20)
    assert_nearest(X, Q, NeighborIndex(X > 0, "jaccard").query(Q * 7, 9), "jaccard")


def test_a_matrix_of_zeros_and_no_queries_are_searched():
    index = NeighborIndex(sparse.csr_array((3, 5)))
    assert_same(index.query([[3, 0, 4, 0, 0]], 2), ([[5, 5]], [[0, 1]]))
    assert index.query(sparse.csr_array((0, 5)), 2)[1].shape == (0, 2)
    assert [part.tolist() for part in index.query_radius(None, 0)[1]] == [[1, 2], [0, 2], [0, 1]]


def test_memory_follows_the_stored_values_and_not_the_shape():
    columns = np.random.default_rng(0).integers(3000, size=15_000) * 10**8
    X = sparse.csr_array((np.ones(15_000), columns, np.arange(3001) * 5), (3000, 10**12))
    NeighborIndex(X[:9], "cosine").query(None, 3)
    tracemalloc.start()
    distances, _ = NeighborIndex(X, "cosine", n_jobs=1).query(None, 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert distances.max() < 1
    assert peak < 8e6


def test_sparse_rows_are_hashed_and_numbered_by_content():
    X, _ = thinned("bits", 400, 9)
    X[:2, 3] = np.nan
    stored_zeros = sparse.csr_array(X + 1)
    stored_zeros.data -= 1
    assert_same(distinct_rows(stored_zeros), distinct_rows(X))
    hashes = row_hashes(sparse.coo_matrix(X), 5)
    np.testing.assert_array_equal(row_hashes(stored_zeros[::-1], 5), hashes[::-1])
    assert len(set(hashes.tolist())) == len(distinct_rows(X)[0])
    assert not set(hashes.tolist()) & set(row_hashes(stored_zeros, 6).tolist())


def test_sparse_rows_with_equal_hashes_stay_apart(monkeypatch):
    def colliding(X, seed=0):
        return row_hashes(X, seed) * np.uint64(seed > 0)

    monkeypatch.setattr(rows_module, "row_hashes", colliding)
    assert distinct_rows(sparse.csr_array([[1, 0], [0, 1], [1, 0]]))[1].tolist() == [0, 1, 0]


EYE = sparse.eye_array(3, format="csr")


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: NeighborIndex(EYE, "chebyshev"), "chebyshev metric cannot search a sparse"),
        (lambda: NeighborIndex(EYE, "minkowski", p=3), "minkowski metric cannot"),
        (lambda: DistinctIndex(EYE, "haversine"), "haversine metric cannot"),
        (lambda: NeighborIndex(EYE, engine="tree"), "only the engine 'auto'"),
        (lambda: NeighborIndex(EYE * 1j), "real numbers"),
        (lambda: NeighborIndex(EYE[:0]), "needs a row and a column"),
        (lambda: NeighborIndex(sparse.csr_array([[0, 0], [0, np.nan]])), r"X\[1, 1\] is NaN"),
        (lambda: NeighborIndex(EYE).query([[0, 0, np.inf]], 1), r"Q\[0, 2\] is infinite"),
        (lambda: NeighborIndex(EYE).query(EYE[:, :2], 1), "Q has 2 columns"),
        (lambda: NeighborIndex(EYE).query(EYE[0], 1), "reshape"),
        (lambda: NeighborIndex(sparse.csr_array(([1], [7], [0, 1]), (1, 3))), "not a valid sparse"),
    ],
)
def test_a_mistake_gets_a_clear_error(mistake, words):
    with pytest.raises(NearkinError, match=words):
        mistake()

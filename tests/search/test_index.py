import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from search.engines import agreed_answer, assert_same, engines_for
from search.oracle import assert_nearest, draw
from sklearn.metrics import pairwise_distances

from nearkin import KNNClassifier, NearkinError
from nearkin.search import METRICS, DistinctIndex, NeighborIndex, rerank

X, Q = draw("gaussian", 300, 6)


@pytest.mark.parametrize("metric", [*METRICS, "l1", "l2", "cityblock"])
def test_distances_are_those_of_scikit_learn(metric):
    rows, queries = X.round(), Q[4:].round()
    rows[0] = 0
    expected = pairwise_distances(
        queries, rows, metric, **({"p": 3} if metric == "minkowski" else {})
    )
    distances, found = NeighborIndex(rows, metric, p=3).query(queries, len(rows))
    np.testing.assert_allclose(distances, np.take_along_axis(expected, found, 1), atol=1e-12)


@pytest.mark.parametrize(("p", "twin"), [(1, "manhattan"), (2, "euclidean"), (np.inf, "chebyshev")])
def test_minkowski_has_the_same_bits_as_the_metric_that_it_equals(p, twin):
    np.testing.assert_array_equal(
        NeighborIndex(X, "minkowski", p=p).query(Q), NeighborIndex(X, twin).query(Q)
    )


def test_proportional_rows_and_rows_of_zeros_are_at_cosine_distance_0_from_their_like():
    index = NeighborIndex([[0, 0, 0], [3, 7, 11], [21, 49, 77]], "cosine")
    distances, rows = index.query([[9, 21, 33], [0, 0, 0]], 3)
    assert distances.tolist() == [[0, 0, 1], [0, 1, 1]]
    assert rows.tolist() == [[1, 2, 0], [0, 1, 2]]


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8", "i1", "u2", "i8", "?", "O"])
@pytest.mark.parametrize(
    "layout", [np.asarray, np.asfortranarray, lambda rows: rows.repeat(2, 1)[:, ::2]]
)
def test_any_type_and_layout_gives_the_answer_of_its_float64_values(dtype, layout):
    rows = layout(np.abs(X * 3).astype(dtype))
    plain = rows.astype(np.float64, order="C")
    np.testing.assert_array_equal(
        NeighborIndex(rows).query(rows[:9]), NeighborIndex(plain).query(plain[:9])
    )


@pytest.mark.parametrize("engine", engines_for("euclidean"))
def test_float32_rows_are_searched_exactly(engine):
    rows, queries = draw("clusters", 2000, 20)
    rows = rows.astype(np.float32)
    assert_nearest(rows, queries, NeighborIndex(rows, engine=engine).query(queries))


@pytest.mark.parametrize("k", [1, 7, 150, 2000])
def test_repeated_rows_come_back_in_row_order_among_all_that_are_as_far(k):
    rows = np.random.default_rng(0).integers(3, size=(2000, 3))
    index = NeighborIndex(rows, "manhattan")
    assert len(index._searcher.points) == 27
    true = np.abs(rows[:20, None] + 0.5 - rows).sum(axis=2)
    distances, found = index.query(rows[:20] + 0.5, k)
    np.testing.assert_array_equal(found, np.argsort(true, kind="stable")[:, :k])
    np.testing.assert_array_equal(distances, np.sort(true)[:, :k])


def test_repeated_queries_are_searched_once_and_keep_their_own_row_numbers(monkeypatch):
    rows = np.random.default_rng(0).integers(12, size=(3000, 2)).astype(float)
    index, queries = NeighborIndex(rows), rows[:1000] + 0.25
    alone = zip(*(index.query(query[None], 5) for query in queries), strict=True)
    nearest, counts = index._searcher.nearest, []
    monkeypatch.setattr(
        index._searcher, "nearest", lambda Q, k: counts.append(len(Q)) or nearest(Q, k)
    )
    assert_same(index.query(queries, 5), map(np.concatenate, alone))
    assert counts == [len(np.unique(queries, axis=0))]
    queries[900, 1] = np.nan
    with pytest.raises(NearkinError, match=r"Q\[900, 1\]"):
        index.query(queries, 5)


@pytest.mark.parametrize("k", [96, 97, 255, 257, 600, 3000])
@pytest.mark.parametrize("levels", [1, 3, 40, 10**6])
@pytest.mark.parametrize("unit", [1.0, 2.0**-40, 2.0**-1074])
def test_a_long_answer_is_in_order_however_its_distances_crowd(k, levels, unit):
    """The values tie, differ in their last bits alone, or are subnormal."""
    rows = np.random.default_rng(0).integers(levels, size=3000) * unit + (unit > 1e-300)
    found = DistinctIndex(rows[:, None], "manhattan", engine="direct").query_tied([[0.0]], k)
    np.testing.assert_array_equal(found.points[:k], np.argsort(rows, kind="stable")[:k])
    np.testing.assert_array_equal(found.distances, np.sort(rows)[: len(found.points)])


def test_changing_the_callers_rows_changes_no_answer():
    rows = X.copy()
    index = NeighborIndex(rows)
    rows[:] = 0
    assert rows.flags.writeable
    assert_nearest(X, Q, index.query(Q))


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4"])
@pytest.mark.parametrize("order", "CF")
def test_without_a_copy_floats_in_c_order_are_read_where_they_are(dtype, order):
    rows = (X * 99).astype(dtype, order=order)
    index = NeighborIndex(rows, copy=False)
    assert np.shares_memory(index._searcher.points, rows) == (order == "C" and dtype != "i4")
    assert rows.flags.writeable
    assert_nearest(rows, Q, index.query(Q))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "jaccard"])
@pytest.mark.parametrize("levels", [2, 9, 1000])
@pytest.mark.parametrize("k", [1, 6, 399])
def test_no_queries_means_each_row_less_itself(metric, levels, k):
    rows = np.random.default_rng(0).integers(levels, size=(400, 3))
    index = NeighborIndex(rows, metric)
    distances, found = index.query(rows, 400)
    others = found != np.arange(400)[:, None]
    expected = [part[others].reshape(400, 399)[:, :k] for part in (distances, found)]
    np.testing.assert_array_equal(index.query(None, k), expected)


def test_haversine_is_exact_across_the_poles_and_the_date_line():
    rng = np.random.default_rng(0)
    places = rng.uniform(-1, 1, (3000, 2)) * [np.pi / 2, np.pi]
    places[:500] = [0.9, np.pi] + rng.normal(size=(500, 2)) * 1e-6
    queries = np.vstack([places[495:505], [[0.9, -np.pi], [np.pi / 2, 0], [-np.pi / 2, 3]]])
    assert_nearest(places, queries, agreed_answer(places, queries, 7, "haversine"), "haversine")


@pytest.mark.parametrize("metric", ["haversine", "jaccard"])
def test_a_model_refuses_the_metrics_that_do_not_suit_a_table(metric):
    with pytest.raises(NearkinError, match="euclidean"):
        KNNClassifier(metric=metric).fit(X[:, :2], X[:, 2] > 0)


def test_a_pickled_index_gives_the_same_answers():
    index, distinct = NeighborIndex(X, "cosine", engine="tree"), DistinctIndex(X, engine="tree")
    before = index.query(Q), distinct.query_tied(Q, 3).points
    index, distinct = pickle.loads(pickle.dumps((index, distinct)))
    np.testing.assert_array_equal(index.query(Q), before[0])
    np.testing.assert_array_equal(distinct.query_tied(Q, 3).points, before[1])


def test_mapped_points_are_neither_copied_nor_compiled_for(tmp_path):
    expected = DistinctIndex(X).query_tied(Q, 3)
    forms = len(rerank.rerank.signatures)
    np.save(tmp_path / "points.npy", X)
    mapped = np.load(tmp_path / "points.npy", mmap_mode="r")
    index = DistinctIndex(mapped)
    np.testing.assert_array_equal(index.query_tied(Q, 3).points, expected.points)
    assert np.shares_memory(index._searcher.points, mapped)
    assert len(rerank.rerank.signatures) == forms


def test_an_engine_is_built_only_once_single_queries_have_repaid_it():
    points, queries = draw("gaussian", 50_000, 3, queries=200)
    DistinctIndex(points[:99], engine="tree").query_tied(queries, 1)
    index = DistinctIndex(points)
    built = []
    for query in queries:
        index.query_tied([query], 5)
        built.append(bool(index._searcher.pool.built))
    assert not built[0]
    assert built[-1]


def test_no_queries_give_empty_answers_and_k_is_capped_for_distinct_points():
    assert [part.shape for part in NeighborIndex(X).query(Q[:0], 3)] == [(0, 3), (0, 3)]
    assert DistinctIndex(X).query_tied(Q[:0], 3).starts.tolist() == [0]
    assert DistinctIndex(X[:4]).query_tied(Q[:2], 9).starts.tolist() == [0, 4, 8]


def test_memory_does_not_grow_with_the_number_of_queries():
    index = NeighborIndex(X[:, :2], n_jobs=1, engine="tree")
    peaks = []
    for count in (10, 300_000, 900_000):
        queries = np.random.default_rng(0).random((count, 2), np.float32)
        tracemalloc.start()
        index.query(queries, 1)
        peaks.append(tracemalloc.get_traced_memory()[1] - 16 * count)
        tracemalloc.stop()
    assert peaks[2] < 1.1 * peaks[1] < 40e6


def spoilt(rows, value):
    rows = rows.copy()
    rows[-1, 2] = value
    return rows


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(
    ("value", "words"), [(np.nan, "NaN"), (-np.inf, "infinite"), (1e160, "overflow")]
)
def test_a_value_that_cannot_be_measured_is_named_with_its_place(value, words, metric):
    with pytest.raises(NearkinError, match=rf"X\[299, 2\] is .*{words}"):
        NeighborIndex(spoilt(X, value), metric)
    for count in (1, 12):
        with pytest.raises(NearkinError, match=rf"Q\[{count - 1}, 2\] is .*{words}"):
            DistinctIndex(X, metric).query_tied(spoilt(Q[:count], value), 3)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: NeighborIndex(X).query(Q[:, :5]), "Q has 5 columns, but the index was built on 6"),
        (lambda: NeighborIndex(X).query(Q, 301), "k is 301, but the index has only 300 rows"),
        (lambda: NeighborIndex(X).query(Q, 0), "k must be a whole number"),
        (lambda: NeighborIndex(X).query(Q, 2.5), "k must be a whole number"),
        (lambda: NeighborIndex(X).query(Q[0]), "reshape"),
        (lambda: NeighborIndex(X).query(np.ma.masked_less(Q, 0)), "NaN"),
        (lambda: NeighborIndex(X[:0]), "needs a row and a column"),
        (lambda: NeighborIndex([[1, 2], [3]]), "all of one length"),
        (lambda: NeighborIndex([["a"]]), "real numbers"),
        (lambda: NeighborIndex(X + 1j), "real numbers"),
        (lambda: NeighborIndex(X).query(sparse.csr_array(Q)), "toarray"),
        (lambda: NeighborIndex(X).query(None, 300), "only 299 other rows"),
        (lambda: NeighborIndex(X).query_radius(Q, -1), "radius r must be a number from 0 up"),
        (lambda: NeighborIndex(X).query_radius(Q, np.nan), "radius r must be"),
        (lambda: NeighborIndex(X).query_radius(Q, [1, 2]), "radius r must be"),
        (lambda: NeighborIndex(spoilt(X, np.nan), copy=False), r"X\[299, 2\] is NaN"),
        (lambda: NeighborIndex(X, "haversine"), "needs 2 columns"),
        (lambda: NeighborIndex([[51.5, -0.1]], "haversine"), "latitude is 51.5.*\n.*np.radians"),
        (lambda: NeighborIndex([[1, 2]], "haversine").query([[51.5, 0]], 1), "takes radians"),
        (lambda: NeighborIndex(X, "dice"), "Choose one of: euclidean"),
        (lambda: NeighborIndex(X, "minkowski", p=0), "power p"),
        (lambda: NeighborIndex(X, n_jobs=0), "n_jobs"),
        (lambda: NeighborIndex(X, engine="ball"), "Unknown engine"),
        (lambda: NeighborIndex(X, "hamming", engine="tree"), "hamming.*auto, direct, float32"),
        (lambda: NeighborIndex(X, "chebyshev", engine="int8"), "'int8' cannot search"),
        (lambda: DistinctIndex(X, "minkowski", 3, engine="float32"), "'float32' cannot search"),
        (lambda: NeighborIndex(np.ones((2, 100_001)), engine="int8"), "100,001 columns"),
    ],
)
def test_a_mistake_gets_a_clear_error(mistake, words):
    with pytest.raises(NearkinError, match=words):
        mistake()

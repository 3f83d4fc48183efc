import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from search.engines import ALL, agreed_answer, assert_same, engines_for
from search.oracle import KINDS, assert_nearest, distances, draw

from nearkin._util.buffers import Scratch
from nearkin._util.jit import read_only
from nearkin.search import METRICS, TIE_TOLERANCE, DistinctIndex, NeighborIndex
from nearkin.search.clusters import assign_clusters
from nearkin.search.engines import ENGINES
from nearkin.search.engines.brute_force import BruteForce
from nearkin.search.rerank import Request


def check_all_engines(X, Q, k, metric, p=3.0):
    assert_nearest(X, Q, agreed_answer(X, Q, k, metric, p), metric, p)


def test_the_oracle_refuses_a_wrong_row_a_wrong_distance_and_a_wrong_order():
    X, Q = [[0.0], [1.0], [-1.0], [5.0]], [[0.0]]
    assert_nearest(X, Q, np.array([[[0, 1, 1]], [[0, 1, 2]]]))
    for wrong in [[0, 1, 5], [0, 1, 3]], [[0, 1, 2], [0, 1, 2]], [[0, 1, 1], [0, 2, 1]]:
        with pytest.raises(AssertionError):
            assert_nearest(X, Q, np.array(wrong)[:, None])


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kind", KINDS)
def test_every_engine_matches_the_oracle_on_awkward_data(kind, metric):
    check_all_engines(*draw(kind, 1500, 3, queries=8), 5, metric)
    check_all_engines(*draw(kind, 700, 70 if metric != "minkowski" else 9, queries=7), 20, metric)


@settings(max_examples=100)
@given(
    kind=st.sampled_from(list(KINDS)),
    metric=st.sampled_from(list(METRICS)),
    size=st.integers(1, 1300),
    width=st.sampled_from([1, 2, 4, 7, 8, 15, 16, 17, 33, 64, 130]),
    share=st.sampled_from([0, 0.01, 0.1, 0.5, 1]),
    p=st.sampled_from([0.5, 1.5, 4, 300]),
    seed=st.integers(0, 99),
)
def test_every_engine_matches_the_oracle_at_any_shape(kind, metric, size, width, share, p, seed):
    X, Q = draw(kind, size, width, seed, queries=5)
    check_all_engines(X, Q, max(1, int(size * share)), metric, p)


def build_engines(X, metric):
    formula = METRICS[metric].formula
    for kind in (ENGINES[name] for name in engines_for(metric)):
        yield kind(X, formula, 1)
        if kind.uses_clusters and metric != "hamming":
            yield kind(X, formula, 1, assign_clusters(X, formula.norm, X[:: len(X) // 6], 1))


def check_shortlists(X, Q, metric, k, few_axes=False):
    """The fewest lists that an engine gave, and the fewest whose radius held k points.

    The principal axes promise the second only where a few of them hold most of the variance.
    """
    table = [distances(X, query, metric) for query in Q]
    tallies = []
    for engine in build_engines(X, metric):
        lists = engine.shortlist(Q, Request(k, TIE_TOLERANCE), Scratch())
        radii = lists.radii / (X.shape[1] if metric == "hamming" else 1)
        proven = 0
        for true, begin, count, radius in zip(table, *lists[1:3], radii, strict=True):
            if count:
                listed = set(lists.rows[begin : begin + count].tolist())
                within = set(np.flatnonzero(true <= radius).tolist())
                assert len(listed) == count
                assert within <= listed
                proven += len(within) >= k
        promised = few_axes or engine.name != "pca"
        tallies.append((np.count_nonzero(lists.counts), proven if promised else len(Q)))
    return np.min(tallies, axis=0)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "hamming"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("width", [2, 130])
def test_a_shortlist_holds_every_point_within_its_radius(width, kind, metric):
    X, Q = map(read_only, draw(kind, 900, width, seed=1, queries=30))
    most = 0.8 * len(Q)  # Some queries are far away, and an estimated radius may fall short.
    # An engine gives up when too many points look alike, but a list has room for all of 200.
    assert check_shortlists(X[:200], Q, metric, 8)[0] >= most
    _, proven = check_shortlists(X, Q, metric, 8, kind == "few axes" or width == 2)
    if kind in ("few axes", "gaussian", "offset", "huge") and metric != "hamming":
        assert proven >= most


@pytest.mark.parametrize(
    ("engine", "metric", "kind", "width"),
    [
        ("tree", "euclidean", "heavy tails", 3),
        ("tree", "minkowski", "offset", 3),
        ("tree", "euclidean", "tiny", 3),
        ("tree64", "manhattan", "tight clusters", 3),
        ("int8", "euclidean", "outliers", 40),
        ("int8", "euclidean", "tight clusters", 40),
        ("int8", "cosine", "heavy tails", 100),
        ("int8", "manhattan", "offset", 41),
        ("int16", "euclidean", "mixed units", 40),
        ("int16", "cosine", "gaussian", 257),
        ("int16", "manhattan", "few axes", 70),
        ("cells", "euclidean", "heavy tails", 6),
        ("cells", "manhattan", "offset", 9),
        ("cells", "chebyshev", "clusters", 40),
        ("pca", "euclidean", "few axes", 130),
        ("pca", "cosine", "few axes", 130),
        ("float32", "euclidean", "sorted", 40),
        ("float32", "manhattan", "huge", 40),
        ("float32", "chebyshev", "clusters", 40),
        ("float32", "hamming", "tenths", 40),
    ],
)
def test_engines_answer_by_themselves_without_a_direct_search(
    engine, metric, kind, width, monkeypatch
):
    if engine not in ALL:
        pytest.skip("this processor has no such tile")
    X, Q = draw(kind, 4000, width, queries=200)
    index = NeighborIndex(X, metric, p=3, engine=engine)
    direct, shortlist = [], BruteForce.shortlist

    def spy(self, queries, *rest):
        if self is index._searcher.pool.brute_force:
            direct.extend(queries)
        return shortlist(self, queries, *rest)

    monkeypatch.setattr(BruteForce, "shortlist", spy)
    index.query(Q, 10)
    assert len(direct) <= 4


@pytest.mark.parametrize(
    ("kind", "width"),
    [
        ("tight clusters", 3),
        ("gaussian", 7),
        ("clusters", 12),
        ("clusters", 70),
        ("mixed units", 40),
        ("bits", 24),
        ("few axes", 200),
    ],
)
def test_a_large_automatic_search_is_exact_whatever_the_threads_and_batches(kind, width):
    X, Q = draw(kind, 12_000, width, queries=3000)
    index = DistinctIndex(X, threads=3)
    index.warm()
    whole = index.query_tied(Q, 10)
    part = DistinctIndex(X, threads=1, engine="direct").query_tied(Q[:100], 10)
    end = part.starts[-1]
    assert_same((whole.starts[:101], whole.distances[:end], whole.points[:end]), part)
    assert_same(index.query_tied(Q[:1], 10)[1:], (values[: part.starts[1]] for values in part[1:]))
    found = NeighborIndex(X, n_jobs=2).query(Q, 10)
    assert_same(found, (values[whole.starts[:-1, None] + np.arange(10)] for values in whole[1:]))


def test_a_few_queries_on_many_points_are_searched_in_slices_with_all_their_ties():
    X = np.random.default_rng(0).integers(3, size=(300_000, 16)).astype(float)
    starts, distances, points = DistinctIndex(X, "manhattan", engine="direct").query_tied(X[:3], 4)
    for query, start, stop in zip(X, starts[:-1], starts[1:], strict=False):
        true = np.abs(X - query).sum(axis=1)
        order = np.argsort(true, kind="stable")
        np.testing.assert_array_equal(points[start:stop], order[true[order] <= true[order[3]]])
        np.testing.assert_array_equal(distances[start:stop], true[points[start:stop]])


@pytest.mark.parametrize("engine", ["direct", *ALL, "auto"])
def test_ties_are_measured_from_the_kth_distance_and_never_chained(engine):
    near = 1 + np.array([0, 0.5, 0.9, 1.4, 1.8]) * TIE_TOLERANCE
    X = np.concatenate([np.arange(2.0, 500), near[::-1], [0.5]])[:, None]
    found = DistinctIndex(X, engine=engine).query_tied([[0.0]], 2)
    assert found.points.tolist() == [503, 502, 501, 500]


@pytest.mark.parametrize("engine", ["direct", *ALL, "auto"])
def test_there_is_no_limit_to_the_number_of_ties(engine):
    X = np.eye(1200)
    found = DistinctIndex(X, engine=engine).query_tied(X[:40], 2)
    assert (np.diff(found.starts) == 1200).all()
    assert found.points[1200:2400].tolist() == [1, 0, *range(2, 1200)]


@pytest.mark.parametrize(
    ("engine", "width"), [("int8", 100_000), ("int16", 100_000), ("auto", 140_000)]
)
def test_very_wide_rows_overflow_no_sum(engine, width):
    if engine not in [*ALL, "auto"]:
        pytest.skip("this processor has no such tile")
    X = np.random.default_rng(0).choice([-1.0, 1.0], size=(4, width))
    assert_nearest(X, X, NeighborIndex(X, engine=engine).query(X, 2))


FLOAT32_EXTREMES = {
    "overflowing differences": lambda rng, shape: (rng.random(shape) ** 4 * 2 - 1) * 3.4e38,
    "subnormal": lambda rng, shape: rng.normal(size=shape) * 1e-42,
    "every size": lambda rng, shape: (
        rng.normal(size=shape) * 10 ** rng.uniform(-44, 37, (shape[0], 1))
    ),
    "neighbouring floats": lambda rng, shape: 2.0**23 + rng.integers(9, size=shape),
    "tight clusters": lambda rng, shape: KINDS["clusters"](rng, shape) + 1e6,
}


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "cosine"])
@pytest.mark.parametrize("kind", FLOAT32_EXTREMES)
@pytest.mark.parametrize("width", [3, 70])
def test_float32_rows_give_the_bits_of_their_float64_copy(width, kind, metric):
    both = FLOAT32_EXTREMES[kind](np.random.default_rng(0), (920, width))
    X, Q = read_only(both[:900].astype(np.float32)), read_only(both[900:])
    expected = NeighborIndex(X.astype(np.float64), metric, engine="direct").query(Q, 8)
    assert_same(agreed_answer(X, Q, 8, metric), expected)
    if metric != "cosine":
        assert check_shortlists(X[:200], Q, metric, 8)[0] > 0

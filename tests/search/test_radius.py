import tracemalloc

import numpy as np
import pytest
from search.engines import assert_same, built, engines_for
from search.oracle import KINDS, assert_within, draw

from nearkin.search import METRICS, NeighborIndex
from nearkin.search.engines.brute_force import BruteForce


def check_all_engines(X, Q, metric, ranks):
    """At radii that some row lies exactly on, all engines give the start of the full ranking."""
    direct = NeighborIndex(X, metric, p=3, engine="direct")
    distances, rows = direct.query(Q, len(X))
    indexes = [NeighborIndex(X, metric, p=3, engine=name) for name in engines_for(metric)]
    for radius in [0, *distances[-1, ranks], np.inf]:
        inside = distances <= radius
        expected = np.append(0, inside.sum(axis=1).cumsum()), distances[inside], rows[inside]
        for index in [direct, *indexes]:
            assert_same(index.query_radius_csr(Q, radius), expected)
        assert_within(X, Q, radius, direct.query_radius(Q, radius), metric, 3)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kind", KINDS)
def test_every_engine_finds_all_within_a_radius_on_awkward_data(kind, metric):
    check_all_engines(*draw(kind, 1500, 3, queries=6), metric, [5, 900])
    check_all_engines(*draw(kind, 500, 140 if metric != "minkowski" else 9, queries=6), metric, [9])


def test_haversine_radii_are_angles():
    places = np.random.default_rng(0).uniform(-1, 1, (1506, 2)) * [np.pi / 2, np.pi]
    check_all_engines(places[6:], places[:6], "haversine", [0, 40, 1400])


@pytest.mark.parametrize("engine", engines_for("euclidean"))
@pytest.mark.parametrize("kind", ["gaussian", "clusters"])
def test_an_engine_answers_short_and_long_lists_without_brute_force(engine, kind, monkeypatch):
    X, Q = draw(kind, 30_000, 8)
    direct, index = NeighborIndex(X, engine="direct"), NeighborIndex(X, engine=engine)
    radii = direct.query(Q[4:5], 2500)[0][0, [3, -1]]
    expected = [direct.query_radius_csr(Q[4:], radius) for radius in radii]
    index.query(Q, 1)
    monkeypatch.delattr(BruteForce, "shortlist")
    for radius, answer in zip(radii, expected, strict=True):
        assert_same(index.query_radius_csr(Q[4:], radius), answer)
    assert built(index) == [engine]


@pytest.mark.parametrize("engine", ["direct", "tree", "float32"])
@pytest.mark.parametrize("kind", ["gaussian", "tenths"])
def test_each_row_can_get_the_others_in_row_order(engine, kind):
    X, _ = draw(kind, 5000, 4)
    index = NeighborIndex(X, engine=engine, n_jobs=2)
    radius = 0.6 if kind == "gaussian" else 0.1
    starts, distances, rows = index.query_radius_csr(X, radius)
    queries = np.repeat(np.arange(len(X)), np.diff(starts))
    order = np.lexsort((rows, queries))
    order = order[(rows != queries)[order]]
    expected = starts - np.arange(len(starts)), distances[order], rows[order]
    assert_same(index.query_radius_csr(None, radius, by_distance=False), expected)


def test_no_queries_and_no_neighbours_give_empty_answers():
    X, Q = draw("gaussian", 300, 3)
    assert [len(part) for part in NeighborIndex(X).query_radius(Q[:0], 1)] == [0, 0]
    distances, rows = NeighborIndex(X).query_radius(Q[4:], 0)
    assert [part.shape for part in (*distances, *rows)] == [(0,)] * 16
    assert (distances[0].dtype, rows[0].dtype) == (np.float64, np.int64)


@pytest.mark.parametrize("engine", ["tree", "float32"])
def test_one_crowded_query_does_not_cost_memory_for_every_query(engine):
    rng = np.random.default_rng(0)
    X = np.vstack([rng.random((20_000, 2)) * 1e-3, rng.random((20_000, 2)) * 100 + 1])
    index = NeighborIndex(X, n_jobs=1, engine=engine)
    index.query_radius(X[-9:], 0.1)
    tracemalloc.start()
    found = index.query_radius_csr(X[19_999:], 0.1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.starts[1] == 20_000
    assert peak < 40e6

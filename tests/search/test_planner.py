import math

import numpy as np
import pytest
from search.engines import ALL, built
from search.oracle import draw

from nearkin._util.jit import read_only
from nearkin.metrics import METRICS
from nearkin.search import DistinctIndex, NeighborIndex, distinct, pool
from nearkin.search.clusters import ClusterEstimate
from nearkin.search.engines import ENGINES
from nearkin.search.engines.base import Choice, Job
from nearkin.search.engines.kdtree import engine as tree_engine
from nearkin.search.planner import plan

SCAN = "int8" if "int8" in ALL else "float32"
FINE = "int16" if "int16" in ALL else "float32"
SHAPELESS = ClusterEstimate(0.9)


def job(width, metric="euclidean", size=100_000, k=10, queries=10_000, **known):
    formula = METRICS[metric].formula_for(3)
    engines = {name: kind for name, kind in ENGINES.items() if kind.supports(formula, width)}
    return Job(size, width, formula, k, queries, engines, **known)


@pytest.mark.parametrize(
    ("given", "first"),
    [
        (job(3), [Choice("tree")]),
        (job(3, built={Choice("tree64")}), [Choice("tree64")]),
        (job(3, size=70), []),
        (job(3, "hamming"), [Choice("float32")]),
        (job(12, "minkowski"), [Choice("tree")]),
        (job(40, "minkowski"), []),
        (job(64, estimate=SHAPELESS), [Choice(SCAN)]),
        (job(64, "chebyshev", estimate=SHAPELESS), [Choice("float32")]),
        (job(1024, size=2000, k=100), [Choice(FINE)]),
        (job(64, estimate=ClusterEstimate(0.1, np.zeros((20, 64)), 0.05)), [Choice(SCAN, True)]),
        (job(9, estimate=ClusterEstimate(0.1)), [Choice("tree")]),
        (job(9, queries=20, estimate=ClusterEstimate(0.1)), [Choice(SCAN)]),
        (job(20, estimate=ClusterEstimate(0.1), trials={"tree": 500}), [Choice("tree")]),
        (job(20, estimate=ClusterEstimate(0.1), trials={"tree": math.inf}), [Choice(SCAN)]),
    ],
)
def test_the_first_engine_follows_from_what_is_known(given, first):
    assert list(plan(given).choices[:1]) == first


def test_only_a_large_job_pays_for_a_sample_and_only_a_promising_one_for_a_trial():
    assert plan(job(20)).wants_estimate
    assert not plan(job(20, size=1000, queries=10)).wants_estimate
    assert plan(job(20, estimate=ClusterEstimate(0.1))).wants_trial == "cells"
    assert plan(job(20, estimate=ClusterEstimate(0.1), batch=1)).wants_trial == "tree"
    assert plan(job(20, estimate=SHAPELESS)).wants_trial is None
    assert plan(job(9, estimate=ClusterEstimate(0.1))).wants_trial is None


@pytest.mark.parametrize(("size", "k"), [(40_000, 1), (40_000, 10), (4000, 10)])
def test_a_tree_that_would_lose_is_never_built_whole(size, k, monkeypatch):
    sizes, build = [], tree_engine.build_tree
    monkeypatch.setattr(
        tree_engine, "build_tree", lambda X, *rest: sizes.append(len(X)) or build(X, *rest)
    )
    X, given = draw("gaussian", size, 30)[0], job(30, size=size, k=k, queries=1000)
    assert ENGINES["tree"].trial(read_only(X), given, 1000 * size * 0.8, 1, None) is None
    assert sizes == ([size // 16] if size > 4000 else [])


@pytest.mark.parametrize("width", [3, 64])
def test_a_small_model_never_waits_for_a_compile_but_a_large_one_does(width):
    cold = {"uncompiled": set(ALL), "compile_after_ns": distinct.COMPILE_AFTER_NS}
    assert plan(job(width, size=3000, queries=3000, **cold)) == plan(job(width, size=1))
    assert plan(job(width, **cold)).choices


@pytest.mark.parametrize("patience", [0, distinct.COMPILE_AFTER_NS])
def test_a_tree_is_never_compiled_for_a_trial_on_wide_rows(patience):
    known = {
        "estimate": ClusterEstimate(0.1),
        "trials": dict.fromkeys(["pca", "cells"], math.inf),
        "queries": 1e7,
    }
    cold = {"uncompiled": {"tree", "tree64"}, "compile_after_ns": patience}
    assert plan(job(128, **known)).wants_trial == "tree"
    assert plan(job(128, **known, **cold)).wants_trial is None
    assert plan(job(20, **known, **cold)).wants_trial == "tree"


def test_a_few_queries_that_a_scan_gives_up_compile_no_tree(monkeypatch):
    monkeypatch.setattr(pool, "is_compiled", lambda kernel: kernel is not ENGINES["tree"].kernel)
    X, Q = draw("gaussian", 4000, 128, queries=600)
    Q[::5] *= 1e12
    index = DistinctIndex(X)
    index.query_tied(Q, 3)
    assert SCAN in built(index)
    assert "tree64" not in built(index)


@pytest.mark.parametrize(("kind", "wanted"), [("few axes", True), ("gaussian", False)])
def test_a_sample_decides_whether_principal_axes_are_used(kind, wanted):
    index = DistinctIndex(draw(kind, 10_000, 400)[0])
    index.warm()
    assert ("pca" in built(index)) == wanted


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_many_queries_on_columns_of_uneven_variance_get_the_scan_of_cells(metric):
    X = np.random.default_rng(0).normal(size=(70_000, 20)) / np.arange(1, 21) ** 1.6
    NeighborIndex(X[:100], engine="cells").query(X[:1])
    index = DistinctIndex(X[:60_000], metric)
    index.query_tied(X[60_000:], 30)
    assert "cells" in built(index)


def test_cells_that_were_cut_for_a_small_k_are_cut_again_for_a_large_one():
    X = np.random.default_rng(0).normal(size=(70_000, 20)) / np.arange(1, 21) ** 1.3
    NeighborIndex(X[:100], engine="cells").query(X[:1])
    index, sizes = NeighborIndex(X[:60_000], "manhattan"), []
    for k in 10, 300, 10:
        index.query(X[60_000:], k)
        sizes.append(index._searcher.pool.built[Choice("cells")].cell_size)
    assert sizes == [512, 1500, 1500]


def test_an_index_plans_alike_whatever_other_indexes_have_done(monkeypatch):
    monkeypatch.setattr(pool, "is_compiled", lambda kernel: False)
    monkeypatch.setattr(distinct, "COMPILE_AFTER_NS", 1e7)
    X, Q = draw("gaussian", 2000, 3, queries=500)  # Each batch is 4e6 of brute force.
    for _ in range(4):
        index = DistinctIndex(X)
        index.query_tied(Q, 3)
        assert not built(index)
    for _ in range(2):
        index.query_tied(Q, 3)
    assert built(index) == ["tree"]


def test_a_small_index_gets_an_engine_whose_code_is_at_hand():
    X, Q = draw("gaussian", 1000, 3, queries=200)
    NeighborIndex(X, engine="tree").query(Q)
    index = DistinctIndex(X)
    index.query_tied(Q, 3)
    assert built(index) == ["tree"]


def test_a_small_job_does_not_load_an_engine_from_disk_but_a_larger_one_does():
    on_disk = {"unloaded": set(ALL), "compile_after_ns": distinct.COMPILE_AFTER_NS}
    assert not plan(job(3, size=1000, queries=1000, **on_disk)).choices
    assert plan(job(3, size=3000, queries=3000, **on_disk)).choices

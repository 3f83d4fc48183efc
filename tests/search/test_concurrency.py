import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from search.oracle import draw

from nearkin.search import NeighborIndex
from nearkin.search.pool import EnginePool

X, Q = draw("gaussian", 5000, 3, queries=9000)


def test_many_threads_share_one_index_and_build_its_engine_once(monkeypatch):
    expected = NeighborIndex(X, engine="direct").query(Q[:800])
    builds, build = [], EnginePool._build
    monkeypatch.setattr(EnginePool, "_build", lambda *given: builds.append(1) or build(*given))
    index = NeighborIndex(X, n_jobs=2, engine="tree")
    with ThreadPoolExecutor(8) as pool:
        parts = list(pool.map(index.query, np.split(Q[:800], 40)))
    np.testing.assert_array_equal(np.concatenate(parts, axis=1), expected)
    assert len(builds) == 1


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_search_even_if_its_parent_was_building():
    expected = NeighborIndex(X, n_jobs=2, engine="tree").query(Q)
    index = NeighborIndex(X, n_jobs=2, engine="tree")
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(index.query(Q), expected), daemon=True
    )
    with index._searcher.pool._lock.get():
        child.start()
    child.join(60)
    assert child.exitcode == 0

"""The k-d tree's own mechanisms: walks that share a loop, and limits from the minima of groups."""

import numpy as np
import pytest
from search.engines import TREES
from search.oracle import distances

from nearkin._util.buffers import Scratch
from nearkin._util.jit import read_only
from nearkin.search import METRICS
from nearkin.search.engines import ENGINES
from nearkin.search.engines.kdtree.build import LEAF_SIZE
from nearkin.search.engines.kdtree.walks import MOST_WALKS
from nearkin.search.rerank import Request
from nearkin.search.simd.vector import LANES

EVERY_WAY_TO_A_LIMIT = [1, 2, LANES, LANES + 1, 90]
NORMS = ["euclidean", "manhattan", "chebyshev"]


def build(X, metric="euclidean", engine="tree"):
    return ENGINES[engine](read_only(X), METRICS[metric].formula, 1)


def shortlists(tree, Q, k):
    """The rows and the radius for each query."""
    rows, *rest = tree.shortlist(read_only(Q), Request(k, 0.0), Scratch())
    return [
        (rows[begin : begin + count].tolist(), radius)
        for begin, count, radius in zip(*rest, strict=True)
    ]


def assert_proven(X, query, k, metric, listed, radius):
    true = distances(X, query, metric)
    within = set(np.flatnonzero(true <= radius).tolist())
    assert len(set(listed)) == len(listed)
    assert within <= set(listed)
    assert len(within) >= k


@pytest.mark.parametrize("k", EVERY_WAY_TO_A_LIMIT)
def test_a_walk_is_the_same_whichever_walks_share_its_loop_or_gave_up_in_its_slot(k):
    rng = np.random.default_rng(0)
    X, Q = rng.normal(size=(12_000, 3)), rng.normal(size=(6 * MOST_WALKS, 3))
    X[:3000] = Q[::5] = 9  # So many ties that these queries are given up.
    tree = build(X)
    together = shortlists(tree, Q, k)
    assert together == [shortlists(tree, query[None], k)[0] for query in Q]
    for number, (listed, radius) in enumerate(together):
        if number % 5:
            assert_proven(X, Q[number], k, "euclidean", listed, radius)
            assert len(listed) <= 2 * k + LANES
        else:
            assert (listed, radius) == ([], -1)


@pytest.mark.parametrize("k", range(1, LANES + 2))
def test_a_radius_holds_k_points_when_the_nearest_share_their_groups(k):
    X = np.arange(float(LEAF_SIZE)).reshape(LANES, -1).T.reshape(-1, 1)  # One leaf, in this order.
    Q = np.array([[-1.0]])
    assert_proven(X, Q[0], k, "euclidean", *shortlists(build(X), Q, k)[0])


@pytest.mark.parametrize("engine", TREES)
@pytest.mark.parametrize("metric", NORMS)
@pytest.mark.parametrize("k", EVERY_WAY_TO_A_LIMIT)
def test_no_point_is_lost_at_the_edge_of_the_radius(k, metric, engine):
    """Points lie on shells about the query, as far apart as the tree's rounding errors."""
    rng = np.random.default_rng(k)
    eps = np.finfo(ENGINES[engine].dtype).eps
    for away in (0, 0.5, 30):
        query, directions = rng.normal(size=3) * away, rng.normal(size=(400, 3))
        directions /= distances(directions, np.zeros(3), metric)[:, None]
        shells = query + directions * (1 + eps * (1 + away) * rng.uniform(0, 100, (400, 1)))
        others = rng.normal(size=(600, 3))
        X = np.vstack([shells, others[distances(others, query, metric) > 2]])
        found = shortlists(build(X, metric, engine), query[None], k)[0]
        assert_proven(X, query, k, metric, *found)


def test_a_deep_tree_of_skewed_points_is_walked_down_and_up_again():
    X = np.random.default_rng(0).lognormal(0, 4, (200_000, 1))
    tree, Q = build(X, engine="tree64"), X[:40] * 1.0001
    assert tree.levels >= 4
    for query, found in zip(Q, shortlists(tree, Q, 5), strict=True):
        assert_proven(X, query, 5, "euclidean", *found)


@pytest.mark.parametrize("size", [1, LEAF_SIZE, LEAF_SIZE + 1, 1000, 1100, 30_000])
def test_every_point_is_in_the_tree_once_and_every_box_fits_its_points_exactly(size):
    nodes = build(np.random.default_rng(0).standard_t(2, (size, 3))).nodes
    assert sorted(nodes.rows[:size]) == list(range(size))
    for cuts, boxes in zip(nodes.cuts, nodes.boxes, strict=True):
        for child in range(len(cuts) - 1):
            points = nodes.columns[:, cuts[child] : cuts[child + 1]]
            assert (boxes[:, 0, child] == points.min(axis=1, initial=np.inf)).all()
            assert (boxes[:, 1, child] == points.max(axis=1, initial=-np.inf)).all()

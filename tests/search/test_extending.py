"""A new metric is one record, and a new engine one class, with no change to anything else."""

import math
import pickle

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from search.engines import agreed_answer, assert_same, built
from search.oracle import assert_nearest, draw
from sklearn.metrics.pairwise import haversine_distances

from nearkin import NearkinError
from nearkin.metrics import HAMMING, L2, METRICS, ONE_MINUS_COS, Metric
from nearkin.search import DistinctIndex, NeighborIndex
from nearkin.search.engines import ENGINES
from nearkin.search.engines.base import Engine
from nearkin.search.rerank import PADDING, Shortlists


def on_sphere(rows):
    latitude, longitude = rows.T
    ring = np.cos(latitude)
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])


def arc(chords):
    return 2 * np.arcsin(np.minimum(chords / 2, 1))


def centred(rows):
    return rows - rows.mean(axis=1, keepdims=True)


GREAT_CIRCLE = Metric("great circle", "on a sphere", 2.0, L2, prepare=on_sphere, to_distance=arc)
CORRELATION = Metric("correlation", "1 - r", 2.0, ONE_MINUS_COS, prepare=centred, normalizes=True)


@pytest.mark.parametrize(
    ("metric", "width", "oracle"),
    [
        (GREAT_CIRCLE, 2, haversine_distances),
        (CORRELATION, 40, lambda Q, X: cdist(Q, X, "correlation")),
    ],
)
def test_a_new_metric_is_exact_on_every_engine(metric, width, oracle, monkeypatch):
    monkeypatch.setitem(METRICS, metric.name, metric)
    X, Q = np.split(np.random.default_rng(0).uniform(-1.5, 1.5, (3040, width)), [3000])
    true = oracle(Q, X)
    distances, rows = agreed_answer(X, Q, 10, metric.name)
    np.testing.assert_array_equal(rows, np.argsort(true)[:, :10])
    np.testing.assert_allclose(distances, np.sort(true)[:, :10], rtol=1e-9)
    assert_same(DistinctIndex(X, metric.name).query_tied(Q[:1], 10)[1:], (distances[0], rows[0]))
    within = NeighborIndex(X, metric.name).query_radius(Q[:1], distances[0, -1])
    assert_same([part[0] for part in within], (distances[0], rows[0]))
    repeated = pickle.loads(pickle.dumps(NeighborIndex(np.tile(X[:300], (9, 1)), metric.name)))
    np.testing.assert_allclose(repeated.query(Q, 9)[0].T, [true[:, :300].min(axis=1)] * 9, 1e-9)


@pytest.mark.parametrize("metric", METRICS)
def test_a_record_says_whether_a_shift_changes_its_distances(metric):
    X = np.random.default_rng(0).integers(9, size=(50, 4))
    here, there = (NeighborIndex(rows, metric, p=3).query(rows, 50)[0] for rows in (X, X + 16))
    assert np.array_equal(here, there) == METRICS[metric].shift_invariant


class SortedColumn(Engine):
    """Shortlists a window of the points in the order of column 0, which bounds any p-norm."""

    name = "sorted"

    def __init__(self, points, formula, threads, clusters=None):
        super().__init__(points, formula, threads)
        order = np.argsort(points[:, 0])
        self.rows = np.pad(order, (0, PADDING)).astype(np.int32)
        self.values = np.concatenate([[-np.inf], points[order, 0], [np.inf]])

    @classmethod
    def supports(cls, formula, width):
        return formula.norm != HAMMING

    @classmethod
    def build_ns(cls, job, clustered):
        return 10 * job.size

    @classmethod
    def query_ns(cls, job, clustered):
        return 50 * job.k if job.width == 7 else math.inf

    def shortlist(self, queries, request, scratch):
        x = queries[:, 0]
        middle = np.searchsorted(self.values[1:-1], x)
        begins = np.maximum(middle - 2 * request.k, 0)
        ends = np.minimum(middle + 2 * request.k, self.size)
        radii = np.minimum(x - self.values[begins], self.values[ends + 1] - x) * (1 - 1e-9)
        return Shortlists(self.rows, begins, ends - begins, radii)


@pytest.mark.parametrize("engine", ["sorted", "auto"])
@pytest.mark.parametrize("spread", [1e-6, 1])
def test_a_new_engine_is_chosen_by_its_costs_and_checked_like_any(engine, spread, monkeypatch):
    monkeypatch.setitem(ENGINES, SortedColumn.name, SortedColumn)
    X, Q = (rows * [1, *[spread] * 6] for rows in draw("gaussian", 2000, 7, queries=50))
    index = NeighborIndex(X, engine=engine)
    assert_nearest(X, Q, index.query(Q, 5))
    assert built(index) == ["sorted"]
    with pytest.raises(NearkinError, match="'sorted' cannot search"):
        NeighborIndex(X, "hamming", engine="sorted")

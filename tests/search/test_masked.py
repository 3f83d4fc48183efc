import numpy as np
import pytest
from scipy.spatial.distance import cdist

from nearkin.search import masked
from nearkin.search.masked import MaskedIndex, Projection

DIRECT, K = 5, 4


def draw(kind, count, random):
    X = random.normal(size=(count, 8))
    X[:, 1] += X[:, 0]
    return {"plain": X, "ties": X.round(), "offset": X + 1e6, "huge": X * 1e30, "tiny": X * 1e-30}[
        kind
    ]


def neighbours(index, Q):
    found = list(index.query_tied(Q, K))
    return [
        (near.points[a:b], near.distances[a:b])
        for near in found
        for a, b in zip(near.starts, near.starts[1:], strict=False)
    ]


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("kind", ["plain", "ties", "offset", "huge", "tiny"])
def test_neighbours_are_those_of_a_regression_on_the_known_features(kind, metric, monkeypatch):
    random = np.random.default_rng(0)
    X, Q, coefficients = draw(kind, 300, random), draw(kind, 40, random), random.normal(size=(8, 2))
    Q[random.random(Q.shape) < 0.4] = np.nan
    covariance = np.cov(X.T)
    projection = Projection(DIRECT, coefficients, np.linalg.inv(covariance))
    index = MaskedIndex(X, projection, metric, 2.0, 2)
    found = neighbours(index, Q)
    for query, (points, distances) in zip(Q, found, strict=True):
        known = ~np.isnan(query)
        fitted = np.linalg.solve(covariance[known][:, known], covariance[known] @ coefficients)
        matrix = np.hstack([np.eye(8)[known][:, :DIRECT], fitted])
        name = metric.replace("manhattan", "cityblock")
        true = cdist(np.zeros((1, 7)), (X - query)[:, known] @ matrix, name)[0]
        kth = np.sort(true)[K - 1]
        assert set(np.flatnonzero(true <= kth)) <= set(points)
        np.testing.assert_allclose(distances, np.sort(true)[: len(points)], 1e-6, 1e-6 * kth)
        assert distances[-1] <= distances[K - 1] * (1 + 1e-9)

    monkeypatch.setattr(masked, "SHARED_MASK", 1)
    for one, other in zip(found, neighbours(index, Q), strict=True):
        np.testing.assert_array_equal(one, other)

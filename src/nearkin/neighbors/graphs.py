"""scikit-learn's two graph functions. They fit our estimator, and leave the rest to it."""

from typing import Any

from sklearn import neighbors
from sklearn.base import BaseEstimator

from nearkin.neighbors.estimators import NearestNeighbors


def kneighbors_graph(
    X: Any,
    n_neighbors: int,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """`sklearn.neighbors.kneighbors_graph`, on nearkin's search."""
    shared = {"n_neighbors": n_neighbors, "metric": metric, "p": p, "metric_params": metric_params}
    fitted = _fitted(X, n_jobs, shared)
    return neighbors.kneighbors_graph(fitted, mode=mode, include_self=include_self, **shared)


def radius_neighbors_graph(
    X: Any,
    radius: float,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """`sklearn.neighbors.radius_neighbors_graph`, on nearkin's search."""
    shared = {"radius": radius, "metric": metric, "p": p, "metric_params": metric_params}
    fitted = _fitted(X, n_jobs, shared)
    return neighbors.radius_neighbors_graph(fitted, mode=mode, include_self=include_self, **shared)


def _fitted(X: Any, n_jobs: int | None, parameters: dict[str, Any]) -> Any:
    if isinstance(X, BaseEstimator):
        return X
    return NearestNeighbors(n_jobs=n_jobs, **parameters).fit(X)

"""Takes over the searches of scikit-learn's estimators, and leaves them all the rest.

Whatever `Backend` does not answer, a mistaken argument too, goes to scikit-learn's own search.
"""

# mypy: disable-error-code="misc"
# scikit-learn has no annotations, so to mypy each class here is a subclass of Any.

from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config, neighbors
from sklearn.neighbors._base import KNeighborsMixin, NeighborsBase, RadiusNeighborsMixin
from sklearn.utils.validation import validate_data

from nearkin.neighbors.backend import Backend, serves
from nearkin.search import Neighbourhoods
from nearkin.search.index import split_rows


class Search(NeighborsBase):
    """Fits as scikit-learn does, but builds none of its trees for a metric that an index has."""

    algorithm: str
    _backend: Backend | None = None

    def _fit(self, X: Any, y: Any = None) -> Any:
        self._backend, algorithm = None, self.algorithm
        given = X._tree if isinstance(X, NeighborsBase) else X  # A tree brings its own metric.
        has_tree = isinstance(given, neighbors.KDTree | neighbors.BallTree)
        if has_tree or not serves(self.metric, self.metric_params):
            return super()._fit(X, y)
        try:
            if algorithm == "auto" or self._suits_tree(X):
                self.algorithm = "brute"
            super()._fit(X, y)
        finally:
            self.algorithm = algorithm
        p = self.effective_metric_params_.get("p", 2)
        self._backend = Backend(self._fit_X, self.effective_metric_, p)
        return self

    def _suits_tree(self, X: Any) -> bool:
        """Whether scikit-learn would build the tree that is asked for, with no error or warning."""
        p = (self.metric_params or {}).get("p", self.p) if self.metric == "minkowski" else 2
        known = self.metric in neighbors.VALID_METRICS[self.algorithm]
        return known and isinstance(p, Real) and float(p) >= 1 and not sparse.issparse(X)

    def _validate_queries(self, X: Any, *, for_index: bool) -> Any:
        simple = type(X) is np.ndarray and X.ndim == 2 and X.dtype.char in "fd" and len(X)
        if X is None or (for_index and simple and not hasattr(self, "feature_names_in_")):
            return X  # An index checks the width and the values itself, and much sooner.
        return validate_data(self, X, accept_sparse="csr", reset=False, order="C")


class KNeighborsSearch(KNeighborsMixin, Search):
    """`kneighbors`, on which scikit-learn builds its graphs and votes."""

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The distances to each query's nearest rows, and their numbers, as in scikit-learn."""
        if self._backend is None:
            return super().kneighbors(X, n_neighbors, return_distance)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        found = self._backend.nearest(self._validate_queries(X, for_index=True), k, self.n_jobs)
        if found is None:
            queries = self._validate_queries(X, for_index=False)
            return self._backend.fallback(self).kneighbors(queries, k, return_distance)
        return found if return_distance else found[1]


class RadiusSearch(RadiusNeighborsMixin, Search):
    """`radius_neighbors`, and its graph, which needs no array for each query."""

    def radius_neighbors(
        self,
        X: Any = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """The distances to the rows within a radius, and their numbers, as in scikit-learn."""
        if self._backend is None or (sort_results and not return_distance):
            return super().radius_neighbors(X, radius, return_distance, sort_results)
        radius = self.radius if radius is None else radius
        found = self._within(X, radius, sort_results)
        if found is None:
            queries, plain = (
                self._validate_queries(X, for_index=False),
                self._backend.fallback(self),
            )
            return plain.radius_neighbors(queries, radius, return_distance, sort_results)
        rows = split_rows(found.points, found.starts)
        return (split_rows(found.distances, found.starts), rows) if return_distance else rows

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: Any = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """The rows within a radius of each query, as a CSR graph, as in scikit-learn."""
        weighted, valid = mode == "distance", mode in ("connectivity", "distance")
        found = self._within(X, radius, weighted and sort_results) if valid else None
        if found is None:
            return super().radius_neighbors_graph(X, radius, mode, sort_results)
        if not weighted:
            found.distances.fill(1)
        as_array = get_config().get("sparse_interface") == "sparray"
        return (sparse.csr_array if as_array else sparse.csr_matrix)(
            (found.distances, found.points, found.starts),
            shape=(len(found.starts) - 1, self.n_samples_fit_),
        )

    def _within(self, X: Any, radius: Any, by_distance: bool) -> Neighbourhoods | None:
        radius = self.radius if radius is None else radius
        if self._backend is None or not isinstance(radius, Real):
            return None
        queries = self._validate_queries(X, for_index=True)
        return self._backend.within(queries, float(radius), by_distance, self.n_jobs)


class VoteOnSearch(Search):
    """Keeps a classifier off scikit-learn's shortcut, which searches and votes in one step."""

    def predict(self, X: Any) -> Any:
        """The class of each query, by scikit-learn's vote."""
        return super(VoteOnSearch, self._without_shortcut()).predict(X)

    def predict_proba(self, X: Any) -> Any:
        """Each class's share of each query's vote, as in scikit-learn."""
        return super(VoteOnSearch, self._without_shortcut()).predict_proba(X)

    def _without_shortcut(self) -> Any:
        """A shallow copy that does not say "brute", which is when the shortcut is taken."""
        if self._backend is None:
            return self
        view: Any = object.__new__(type(self))
        vars(view).update(vars(self), _fit_method="index")
        return view

"""scikit-learn's seven estimators. Each keeps its parent's parameters, validation and vote."""

# mypy: disable-error-code="misc"
# scikit-learn has no annotations, so to mypy each class here is a subclass of Any.

from typing import Any

from sklearn import neighbors

from nearkin.neighbors.mixins import KNeighborsSearch, RadiusSearch, VoteOnSearch

FEW_CLASSES = 100  # With more, a table of probabilities takes longer than SciPy's `mode`.


class NearestNeighbors(KNeighborsSearch, RadiusSearch, neighbors.NearestNeighbors):
    """`sklearn.neighbors.NearestNeighbors`, on nearkin's search."""


class KNeighborsClassifier(VoteOnSearch, KNeighborsSearch, neighbors.KNeighborsClassifier):
    """`sklearn.neighbors.KNeighborsClassifier`, on nearkin's search."""

    def predict(self, X: Any) -> Any:
        """The class of each query: with equal weights, the first that is the most probable."""
        simple = self._backend and self.weights == "uniform" and not self.outputs_2d_
        if simple and len(self.classes_) <= FEW_CLASSES:
            return self.classes_[self.predict_proba(X).argmax(axis=1)]
        return super().predict(X)


class KNeighborsRegressor(KNeighborsSearch, neighbors.KNeighborsRegressor):
    """`sklearn.neighbors.KNeighborsRegressor`, on nearkin's search."""


class KNeighborsTransformer(KNeighborsSearch, neighbors.KNeighborsTransformer):
    """`sklearn.neighbors.KNeighborsTransformer`, on nearkin's search."""


class RadiusNeighborsClassifier(VoteOnSearch, RadiusSearch, neighbors.RadiusNeighborsClassifier):
    """`sklearn.neighbors.RadiusNeighborsClassifier`, on nearkin's search."""


class RadiusNeighborsRegressor(RadiusSearch, neighbors.RadiusNeighborsRegressor):
    """`sklearn.neighbors.RadiusNeighborsRegressor`, on nearkin's search."""


class RadiusNeighborsTransformer(RadiusSearch, neighbors.RadiusNeighborsTransformer):
    """`sklearn.neighbors.RadiusNeighborsTransformer`, on nearkin's search."""

"""The scikit-learn estimators."""

from nearkin.estimators.knn import KNNClassifier, KNNRegressor, load

__all__ = ["KNNClassifier", "KNNRegressor", "load"]

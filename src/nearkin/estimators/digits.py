"""The picture features as a scikit-learn transformer."""

from typing import Any, Self

from sklearn.base import BaseEstimator, TransformerMixin

from nearkin.data import Floats
from nearkin.features.pictures import PictureRecipe, as_pictures


class DigitFeatures(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Pictures of handwriting in, rows of stroke directions out."""

    def __init__(self, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        self.recipe_ = PictureRecipe.candidates(as_pictures(X), raw_pixels=False)[0]
        return self

    def transform(self, X: Any) -> Floats:
        return self.recipe_.transform(self.recipe_.standardise(as_pictures(X)), self.n_jobs)

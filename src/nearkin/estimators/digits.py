"""The features for handwriting, as a scikit-learn transformer."""

from typing import Any, Self

from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from nearkin.data import Floats
from nearkin.pictures.pixels import as_pictures
from nearkin.pictures.transformer import PictureTransformer


class DigitFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Describes handwriting by its stroke directions, whatever its place, slant, size and colour.

    X is an array of shape (n, height, width), (n, height, width, channels) or (n, side²), of any
    numeric type and range, or a list of arrays or Pillow images of any sizes. Photos are cleaned.
    Each picture gives one row, and a blank one gives zeros.

    `fit` needs no labels. From 512 or more distinct scans of 16 to 32 pixels it learns a whitening,
    and rows have 128 columns; otherwise they have 784 columns and unit length.

    Parameters
    ----------
    n_jobs : int or None, default None
        Threads to use: every core for None or -1. The result never depends on it.
    """

    def __init__(self, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn which differences between these pictures matter little. `y` is ignored."""
        self.transformer_ = PictureTransformer.for_strokes(as_pictures(X))
        self._n_features_out = self.transformer_.width
        if getattr(X, "ndim", 1) > 1 or hasattr(X, "columns"):
            self.n_features_in_ = X.shape[1]
        elif hasattr(self, "n_features_in_"):
            del self.n_features_in_
        return self

    def transform(self, X: Any) -> Floats:
        """A row for each picture. The pictures need not be the size of those in `fit`."""
        check_is_fitted(self)
        return self.transformer_.transform(
            self.transformer_.stored_rows(as_pictures(X)), self.n_jobs
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

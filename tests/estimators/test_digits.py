import pickle

import numpy as np
import pytest
from made_up_photos import photo, written
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from nearkin import DigitFeatures, NearkinError

DIGITS = load_digits()


def test_in_a_pipeline_it_halves_the_errors_of_raw_pixels():
    X, y = DIGITS.data, DIGITS.target
    ours, raw = (
        (clone(model).fit(X[:900], y[:900]).predict(X[900:]) != y[900:]).sum()
        for model in (
            make_pipeline(DigitFeatures(), KNeighborsClassifier(3)),
            KNeighborsClassifier(3),
        )
    )
    assert ours <= raw / 2


def test_flat_squares_stacks_and_pickled_copies_give_the_same_named_rows():
    features = DigitFeatures().fit(DIGITS.images[:20])
    rows = features.transform(DIGITS.images[:20])
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(features)).transform(DIGITS.data[:20]), rows
    )
    assert features.set_output(transform="polars").transform(DIGITS.data[:20]).shape == (20, 784)


def test_a_blank_picture_gives_zeros_and_others_unit_length():
    rows = DigitFeatures().fit_transform([np.full((50, 40), 255), DIGITS.images[0]])
    np.testing.assert_allclose(np.linalg.norm(rows, axis=1), [0, 1], atol=1e-5)


def test_it_must_be_fitted_first():
    with pytest.raises(NotFittedError):
        DigitFeatures().transform(DIGITS.images[:2])


def test_one_photo_is_never_read_as_a_picture_for_each_of_its_lines():
    features, image = DigitFeatures().fit(DIGITS.data[:20]), photo(written("3"))
    np.testing.assert_array_equal(features.transform(image), features.transform([image]))
    with pytest.raises(NearkinError, match="one colour picture"):
        features.transform(np.asarray(image))


def test_a_pipeline_knows_how_many_columns_came_in():
    assert make_pipeline(DigitFeatures()).fit(DIGITS.data[:20]).n_features_in_ == 64

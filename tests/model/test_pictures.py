"""A saved model holds rows that the features of its day made, so those must not drift.

formats/pictures-1.nearkin is KNNClassifier().fit(*drawn_digits(20)), with a recipe whose whitening
is 16 axes of one learned on drawn_digits(600). Never write it again: add a file beside it.
"""

from pathlib import Path

import numpy as np
import pytest
from made_up_photos import photo, written

import nearkin


@pytest.fixture(scope="module")
def saved():
    return nearkin.load(Path(__file__).parent / "formats" / "pictures-1.nearkin")


def test_a_picture_model_of_format_version_1_opens_and_answers(saved):
    photos = [photo(written("3"), noise=2), photo(None), photo(written("20"), ruled=40)]
    assert saved.predict(photos).tolist() == [3, "blank", "20"]


def test_todays_features_put_its_pictures_where_they_were_saved(saved):
    model = saved.model_
    glyphs, _ = model.queries(model.training.dataset())
    points = model.indexed.points[model.indexed.point_of_row]
    np.testing.assert_allclose(model.transformer.transform(glyphs, 1), points, atol=1e-5)


def test_a_blank_training_picture_is_named():
    pictures = [photo(written("3")), photo(None, noise=2), photo(written("8"))]
    fitted = nearkin.KNNClassifier(1).fit(pictures, [3, 3, 8])
    assert fitted.model_.training.blank_notes() == ['Blank training pictures, best removed: "2".']
    assert fitted.remove(2).model_.training.blank_notes() == []

import numpy as np
import pytest
from made_up_photos import STROKES, written
from PIL import Image

import nearkin
from nearkin import samples
from nearkin.data import Dataset
from nearkin.model.model import Model
from nearkin.pictures.pen import drawn_digits
from nearkin.pictures.pixels import as_pictures


@pytest.fixture(scope="module")
def answer():
    model = Model.fit(samples.digits())
    return lambda pictures: model.predict(Dataset(model.schema, as_pictures(pictures)))


def test_the_synthetic_digits_are_seeded_even_and_declared():
    pictures, labels = drawn_digits(30)
    data = samples.digits(drawn=30)
    np.testing.assert_array_equal(data.rows[1797:], pictures)
    assert np.bincount(labels).tolist() == [3] * 10
    assert "30 synthetic" in data.notes[1]


@pytest.mark.parametrize("pen", [0.03, 0.1])
def test_the_demo_model_reads_plain_drawings_and_finds_them_familiar(answer, pen):
    found = answer([written(digit, pen=pen) for digit in STROKES])
    assert found.values.tolist() == list(range(10))
    assert not found.unfamiliar.any()


def test_the_demo_model_reads_the_writers_of_another_data_set(answer, data_dir):
    data = nearkin.read(data_dir / "digits/usps.npz/train").take(np.arange(200))
    found = answer([Image.fromarray(~np.pad(one, 4)).resize((96, 96)) for one in data.X])
    assert (found.values != data.y).mean() < 0.04

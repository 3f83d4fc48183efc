import io

import numpy as np
import pytest
from PIL import Image, ImageDraw

import nearkin
from nearkin.data import Schema
from nearkin.pictures.colours import colour_features
from nearkin.pictures.pen import drawn_digits
from nearkin.pictures.pixels import as_grey, as_pictures, as_rgb
from nearkin.pictures.read.decode import decode_picture
from nearkin.pictures.thumbnails import thumbnail
from nearkin.pictures.transformer import PictureTransformer

# Of equal brightness.
COLOURS = {"red": (200, 60, 60), "green": (40, 142, 60), "blue": (70, 90, 240)}


def shapes(labels, seed, side=48, noise=6, paper=235, fill=COLOURS.get):
    """A disc, or for the label "square" a square, of any size and anywhere."""
    rng, pictures = np.random.default_rng(seed), []
    for label in labels:
        image = Image.new("RGB", (side, side), (paper,) * 3)
        size = rng.uniform(0.2, 0.6) * side
        x, y = rng.uniform(0, side - size, 2)
        draw = ImageDraw.Draw(image)
        (draw.rectangle if label == "square" else draw.ellipse)(
            (x, y, x + size, y + size), fill(label)
        )
        pictures.append(np.asarray(image) + rng.normal(0, noise, (side, side, 3)))
    return np.clip(pictures, 0, 255).astype(np.uint8)


LABELS = np.array(["red", "green"] * 30)


@pytest.fixture(scope="module")
def model():
    return nearkin.KNNClassifier().fit(shapes(LABELS, 0), LABELS)


@pytest.mark.parametrize("side", [24, 64, 200])
@pytest.mark.parametrize(("paper", "noise"), [(255, 0), (0, 0), (102, 0), (102, 10), (200, 20)])
def test_red_and_green_discs_of_equal_brightness_are_told_apart(side, paper, noise):
    model = nearkin.KNNClassifier().fit(shapes(LABELS, 0, side, noise, paper), LABELS)
    assert np.array_equal(model.predict(shapes(LABELS, 1, side, noise, paper)), LABELS)


def test_the_model_says_that_it_uses_colour(model):
    assert "colour" in model.settings_["pictures"]
    assert model.settings_["pictures"] in model.describe()


def test_colour_is_left_out_where_it_tells_nothing():
    rng, labels = np.random.default_rng(0), ["disc", "square"] * 60
    pictures = shapes(labels, 0, noise=0, fill=lambda _: tuple(rng.integers(160, size=3).tolist()))
    model = nearkin.KNNClassifier().fit(pictures, labels)
    assert "colour" not in model.settings_["pictures"]
    assert np.array_equal(model.predict(pictures), model.predict(as_grey(pictures)))


@pytest.mark.parametrize("scale", [1, 3])
def test_handwriting_is_read_by_its_shape_even_if_the_pen_gives_the_class_away(scale):
    digits, labels = drawn_digits(120)
    ink = digits.repeat(scale, axis=1).repeat(scale, axis=2)[..., None] / 255
    pens = np.where(labels[:, None] % 2, (20, 30, 160), (20, 20, 20))[:, None, None]
    pictures = (ink * pens + (1 - ink) * (250, 245, 200)).astype(np.uint8)
    coloured, grey = (
        nearkin.KNNClassifier().fit(X[:80], labels[:80]).predict_proba(X[80:])
        for X in (pictures, as_grey(pictures))
    )
    assert np.array_equal(coloured, grey, equal_nan=True)


def test_grey_pictures_are_held_in_one_channel_however_they_come():
    grey = as_grey(shapes(LABELS[:2], 0))
    file = io.BytesIO()
    Image.fromarray(grey[0]).convert("RGB").save(file, "PNG")
    assert np.array_equal(as_pictures(as_rgb(grey)), grey)
    assert np.array_equal(decode_picture(file.getvalue(), "a.png"), grey[0])
    assert as_grey(grey) is grey


def test_an_answer_depends_on_neither_the_batch_nor_the_order_of_training(model):
    colour = shapes(LABELS[:2], 2)
    mixed = [colour[0], as_grey(colour)[1], shapes(["green"], 3, side=90)[0]]
    alone = np.concatenate([model.predict_proba([picture]) for picture in mixed])
    backwards = nearkin.KNNClassifier().fit(shapes(LABELS, 0)[::-1], LABELS[::-1])
    assert np.array_equal(model.predict_proba(mixed), alone)
    assert np.array_equal(model.predict_proba(mixed[:2]), alone[:2])
    assert np.array_equal(backwards.predict_proba(mixed), alone)
    assert model.unfamiliar(mixed)[1]


def test_colour_lasts_through_save_add_remove_and_explain(model, tmp_path):
    model.save(tmp_path / "discs.nearkin")
    loaded, new = nearkin.load(tmp_path / "discs.nearkin"), shapes(list(COLOURS), 4)
    assert np.array_equal(loaded.predict_proba(new), model.predict_proba(new))
    loaded.add(shapes(["blue"] * 30, 5), ["blue"] * 30).remove([1, 2])
    assert loaded.predict(new).tolist() == list(COLOURS)
    explanation = loaded.explain(new)[2]
    assert (explanation.prediction, explanation.size) == ("blue", (48, 48))
    shown = thumbnail(loaded.model_.training.rows[-1]).astype(int)
    assert (shown[..., 2] - shown[..., 0]).max() > 100


@pytest.mark.parametrize("kind", ["colours", "edges", "pixels"])
def test_each_kind_of_colour_features_is_saved_and_sees_colour(kind):
    made = PictureTransformer(kind, (20, 20), extent=0, colour=True)
    loaded = PictureTransformer.from_state(made.state(), Schema(pictures=True))
    pictures = shapes(LABELS[:2], 0)
    points = made.transform(made.stored_rows(pictures))
    assert points.shape == (2, made.width)
    assert np.array_equal(loaded.transform(loaded.stored_rows(pictures)), points)
    assert not np.allclose(made.transform(made.stored_rows(as_grey(pictures))), points)


def test_the_histogram_has_unit_length_for_the_most_extreme_colours():
    corners = np.array(list(np.ndindex(2, 2, 2)), np.uint8).reshape(8, 1, 1, 3) * np.uint8(255)
    features = colour_features(corners)
    assert np.allclose(np.square(features).sum(axis=1), 1)
    assert len(np.unique(features, axis=0)) == 7  # Black and white have no colour.

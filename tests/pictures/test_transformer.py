import json

import numpy as np
import pytest
from made_up_photos import encoded, photo, written
from PIL import Image
from sklearn.datasets import load_digits

import nearkin
from nearkin.data import Schema
from nearkin.pictures import gradients as kernels
from nearkin.pictures.pen import drawn_digits
from nearkin.pictures.pixels import as_pictures
from nearkin.pictures.read.sources import decode_picture
from nearkin.pictures.scans import enlarge
from nearkin.pictures.transformer import PictureTransformer, Reference, synthetic_reference
from nearkin.search import DistinctIndex

PICTURES = Schema(pictures=True)


@pytest.fixture(scope="module")
def small():
    return as_pictures(load_digits().images[:600])


@pytest.fixture(scope="module")
def scans(small):
    return enlarge(small)


@pytest.fixture(scope="module")
def transformer(scans):
    (only,) = PictureTransformer.candidates(scans, raw_pixels=False)
    return only


def query_rows(transformer, pictures):
    """The glyphs and their pictures, as a model of some synthetic digits finds them."""
    points = transformer.transform(transformer.stored_rows(drawn_digits(100)[0]), 1)
    index = DistinctIndex(points, "euclidean", 2.0, 1)
    reach = index.query_tied(points, 2).distances.max()
    return transformer.query_rows(pictures, Reference(index, lambda: reach, True))[:2]


def naive_features(glyph):
    """The features by their definition, in float64 and with none of the product's code."""
    from scipy import ndimage

    y, x = np.indices(glyph.shape).reshape(2, -1)
    weights = glyph.ravel()
    (xx, xy), (_, yy) = np.cov(x, y, aweights=weights, bias=True)
    slant = xy / (yy + 0.1)
    spread = np.sqrt([xx - slant * xy + 0.1, yy + 0.1])
    across, down = np.sqrt(spread * spread.max()) * kernels.SPAN / 32
    i, j = np.indices((34, 34)) - 16.5
    rows = np.average(y, weights=weights) + i * down
    columns = np.average(x, weights=weights) + j * across + slant * i * down
    plane = ndimage.map_coordinates(glyph * 1.0, [rows, columns], order=1, mode="grid-constant")
    dy, dx = (ndimage.sobel(plane, axis)[1:-1, 1:-1] for axis in (0, 1))
    apart = (np.arctan2(dy, dx)[..., None] * 8 / np.pi - np.arange(16) + 8) % 16 - 8
    shares = (1 - abs(apart)).clip(min=0) * np.hypot(dx, dy)[..., None]
    offsets = (np.arange(32)[:, None] + 0.5) * 7 / 32 - np.arange(7) - 0.5
    window = np.exp(-0.5 * (offsets / kernels.BLUR) ** 2)
    row = np.einsum("ia,ijd,jb->adb", window, shares, window, optimize=True).ravel() ** 0.375
    return row / np.linalg.norm(row)


def test_the_compiled_features_match_their_definition(scans):
    rows = PictureTransformer().transform(scans[:20], 1)
    assert np.linalg.norm(rows - [*map(naive_features, scans[:20])], axis=1).max() < 0.02


def test_a_row_has_the_same_bits_in_any_batch_and_on_any_threads(transformer, scans):
    for one in (transformer, PictureTransformer(), PictureTransformer("edges", extent=0)):
        rows = one.transform(scans, 1)
        assert rows.shape == (len(scans), one.width)
        assert rows.flags.c_contiguous
        np.testing.assert_array_equal(one.transform(scans[::-1], 3)[::-1], rows)
        np.testing.assert_array_equal(one.transform(scans[301:302], 1), rows[301:302])
        assert one.transform(scans[:0], 1).shape == (0, one.width)


def test_the_transformer_ignores_row_order_and_copies_and_survives_json(transformer, scans):
    (other,) = PictureTransformer.candidates(np.concatenate([scans[::-1], scans[:9]]), False)
    settings, arrays = other.state()
    loaded = PictureTransformer.from_state((json.loads(json.dumps(settings)), arrays), PICTURES)
    assert loaded.state()[0] == transformer.state()[0] and transformer.whitening is not None
    np.testing.assert_array_equal(loaded.whitening, transformer.whitening)


@pytest.mark.parametrize(
    ("changed", "arrays"),
    [({"kind": "x"}, {}), ({"shape": (10**9, 32)}, {}), ({}, {"mix": np.zeros((3, 3))})],
)
def test_a_damaged_transformer_is_refused(changed, arrays):
    with pytest.raises(ValueError):
        PictureTransformer.from_state((PictureTransformer().state()[0] | changed, arrays), PICTURES)


def test_a_training_picture_gives_the_one_glyph_that_was_stored(transformer, small, scans):
    photos = as_pictures([photo(written("3"), noise=3), written("8", 90), small[0]])
    for pictures in (small, scans, photos):
        glyphs, owner = query_rows(transformer, pictures)
        np.testing.assert_array_equal(owner, np.arange(len(pictures)))
        np.testing.assert_array_equal(glyphs, transformer.stored_rows(pictures))


def test_polarity_and_contrast_do_not_change_a_scan(transformer, scans):
    ink = transformer.stored_rows(scans).astype(int)
    np.testing.assert_array_equal(transformer.stored_rows(~scans), ink)
    np.testing.assert_allclose(transformer.stored_rows(scans // 2 + 60), ink, atol=3)


def test_blanks_and_numbers_keep_their_places_in_a_batch(transformer, scans):
    pictures = as_pictures([scans[0], written("507", 60), np.zeros((32, 32)), scans[1]])
    assert query_rows(transformer, pictures)[1].tolist() == [0, 1, 1, 1, 3]
    assert transformer.stored_rows(pictures).any(axis=(1, 2)).tolist() == [True, True, False, True]


def test_two_digits_in_a_picture_as_small_as_a_scan_are_two_glyphs(transformer):
    pictures = as_pictures(
        [photo(written(text, 14, 0.12, 0.15), (28, 28)) for text in ("11", "42")]
    )
    assert query_rows(transformer, pictures)[1].tolist() == [0, 0, 1, 1]


def test_every_mnist_test_digit_is_one_glyph(data_dir):
    pictures = nearkin.read(data_dir / "mnist/t10k-images-idx3-ubyte.gz").X
    np.testing.assert_array_equal(
        PictureTransformer().query_rows(pictures, synthetic_reference())[1], np.arange(10_000)
    )


@pytest.mark.parametrize("size", [(32, 32), (90, 60)])
def test_classes_that_are_drawn_in_pieces_are_not_read_as_numbers(size):
    texts = ("1", "11", "7", "17")
    pictures = as_pictures([photo(written(text, size[1] // 2, 0.12, 0.1), size) for text in texts])
    transformer = PictureTransformer.candidates(pictures, raw_pixels=False)[0]
    np.testing.assert_array_equal(
        query_rows(transformer, pictures)[0], transformer.stored_rows(pictures)
    )


def test_the_book_keeps_raw_pixels_and_fits_a_photo_to_them(small):
    (raw,) = PictureTransformer.candidates(small, raw_pixels=True)
    np.testing.assert_array_equal(raw.transform(raw.stored_rows(small), 1), small.reshape(-1, 64))
    (glyph,), _ = query_rows(raw, as_pictures([photo(written("1"))]))
    assert glyph[:, 3:5].max(axis=1).min() > 100
    assert not glyph[:, [0, -1]].any()


def bars(rng, labels):
    """Thin strokes whose class is their place."""
    pictures = np.zeros((len(labels), 20, 20), np.uint8)
    for picture, label in zip(pictures, labels, strict=True):
        top = rng.integers(1, 6)
        picture[top : top + rng.integers(9, 14), 3 + 6 * label + rng.integers(2)] = 255
    return pictures


def tints(rng, labels):
    """Noise whose class is its brightness."""
    return rng.normal(90 + 12 * labels[:, None, None], 30, (len(labels), 20, 20)).clip(0, 255)


def stripes(rng, labels):
    """Gratings whose class is their direction, at any phase."""
    y, x = np.indices((40, 40))
    angle, phase = labels[:, None, None] * 1.0, rng.uniform(0, 7, (len(labels), 1, 1))
    wave = np.sin(0.6 * (x * np.cos(angle) + y * np.sin(angle)) + phase)
    return rng.normal(128 + 40 * wave, 25).clip(0, 255)


@pytest.mark.parametrize("make", [bars, tints, stripes])
def test_pictures_that_are_not_handwriting_do_as_well_as_raw_pixels(make):
    y = np.arange(180) % 3
    X = make(np.random.default_rng(0), y)
    automatic, raw = (
        nearkin.KNNClassifier(scale=scale).fit(X[:120], y[:120]).score(X[120:], y[120:])
        for scale in ("auto", "none")
    )
    assert automatic >= raw > 0.7


def test_a_model_of_large_clean_digits_still_cleans_photos():
    digits = load_digits()
    X = [
        Image.fromarray(np.pad(one, 2)).resize((48, 48)) for one in as_pictures(digits.images[:200])
    ]
    model = nearkin.KNNClassifier().fit(as_pictures(X), digits.target[:200])
    shot = decode_picture(encoded(photo(written("3"), shadow=0.4, noise=3), "JPEG"), "x")
    assert model.predict(shot[None]).tolist() == [3]


def test_the_books_digits_are_read_with_three_errors_at_most(data_dir):
    train, test = (
        nearkin.read(data_dir / f"book/digits.zip/{n}Digits") for n in ("training", "test")
    )
    assert (nearkin.KNNClassifier().fit(train.X, train.y).predict(test.X) != test.y).sum() <= 3

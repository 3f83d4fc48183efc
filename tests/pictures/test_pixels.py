import numpy as np
import pytest
from PIL import Image

from nearkin.errors import NearkinError
from nearkin.pictures.pixels import KEPT_PIXELS, as_pictures

RAMP = np.linspace(0, 1, 64).reshape(1, 8, 8)
GREY = np.rint(RAMP * 255).astype(np.uint8)


@pytest.mark.parametrize(
    "form",
    [
        GREY,
        RAMP,
        RAMP * 16,
        RAMP * 255,
        RAMP * 2 - 1,
        RAMP.astype(np.float32),
        GREY.astype(np.int64),
        GREY.astype(np.uint16) * 257,
        GREY.reshape(1, 64),
        GREY[..., None],
        GREY[:, None],
        np.stack([GREY] * 3, axis=3),
        np.stack([GREY] * 3, axis=1),
        np.stack([GREY] * 3 + [np.full_like(GREY, 255)], axis=3),
        GREY.tolist(),
        [Image.fromarray(GREY[0]).convert("RGB")],
    ],
)
def test_every_range_and_layout_gives_the_same_grey(form):
    pictures = as_pictures(form)
    assert pictures.dtype == np.uint8
    np.testing.assert_array_equal(pictures, GREY)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32])
def test_bitmaps_become_black_and_white(dtype):
    np.testing.assert_array_equal(as_pictures(np.eye(4, dtype=dtype)[None])[0], np.eye(4) * 255)


def test_a_picture_does_not_depend_on_its_batch_and_is_converted_once():
    batch = np.concatenate([RAMP, RAMP * 16, RAMP * 200, RAMP * 0, RAMP - 3])
    together = as_pictures(batch)
    np.testing.assert_array_equal(together, [as_pictures(one[None])[0] for one in batch])
    np.testing.assert_array_equal(as_pictures(together), together)


def test_sizes_may_differ_and_large_pictures_are_reduced():
    pictures = as_pictures([np.zeros((4, 5)), np.zeros((1500, 2000, 3), np.uint8)])
    assert [picture.shape for picture in pictures] == [(4, 5), (750, 1000)]
    assert pictures[1].size <= KEPT_PIXELS


def test_ink_as_bright_as_its_ground_stays_visible():
    picture = np.full((8, 8, 3), (0, 130, 0), np.uint8)
    picture[2:6, 4] = (255, 0, 0)
    assert np.ptp(as_pictures([picture])) == 255


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (np.zeros((3, 10)), r"shape \(3, 10\)"),
        (np.zeros((0, 8, 8)), "does not hold pictures"),
        ([], "no pictures"),
        (["7.png"], "nearkin.read"),
        (np.concatenate([RAMP, RAMP * np.nan]), "Picture 1 holds NaN"),
    ],
)
def test_what_is_no_picture_is_refused_with_the_reason(bad, message):
    with pytest.raises(NearkinError, match=message):
        as_pictures(bad)


@pytest.mark.parametrize("white", [1, 9, 16, 17, 20, 21, 255])
def test_whole_numbers_give_the_same_picture_in_every_dtype(white):
    picture = np.rint(RAMP * white)
    expected = np.rint(picture * 255 / (1 if white == 1 else 16)) if white <= 16 else picture
    for dtype in (np.uint8, np.int64, np.float64):
        np.testing.assert_array_equal(as_pictures(picture.astype(dtype)), expected)


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_deeper_pictures_keep_their_greys(bits):
    deep = np.rint(GREY[0] / 255 * (2**bits - 1)).astype(np.uint16)
    np.testing.assert_array_equal(as_pictures(Image.fromarray(deep)), GREY)


def test_a_dark_picture_of_eight_bits_stays_dark():
    np.testing.assert_array_equal(as_pictures(Image.fromarray(GREY[0] // 32)), GREY // 32)

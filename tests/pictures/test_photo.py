import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_photos import STROKES, encoded, photo, written
from PIL import Image, ImageDraw, ImageOps
from scipy import ndimage
from sklearn.datasets import load_digits

from nearkin import clean_digits
from nearkin.pictures.photo import morphology
from nearkin.pictures.pixels import as_pictures
from nearkin.pictures.read.sources import decode_picture
from nearkin.pictures.transformer import PictureTransformer, Reference
from nearkin.search import DistinctIndex

WHITE = (255, 255, 255)
# The options of `written`, and those of `photo`.
TROUBLES = {
    "hard shadow": ({}, {"shadow": 0.55, "shadow_blur": 3, "noise": 3}),
    "uneven light": ({}, {"fade": 0.5, "noise": 6}),
    "ruled paper": ({}, {"ruled": 45, "tilt": 5, "noise": 3, "shadow": 0.3}),
    "squared paper": ({}, {"ruled": 40, "squared": True, "tilt": -3, "noise": 3}),
    "black lines": ({}, {"ruled": 70, "rule": (30, 30, 40), "noise": 2}),
    "pencil": ({"pen": 0.02}, {"ink": (160, 160, 160), "shadow": 0.4, "noise": 2}),
    "marker": ({"pen": 0.17}, {"noise": 3}),
    "hairline": ({"pen": 0.005}, {"paper": WHITE}),
    "yellow ink": ({}, {"ink": (250, 230, 0), "paper": WHITE}),
    "chalk": ({}, {"ink": (220, 220, 220), "paper": (30, 60, 45), "fade": 0.3, "noise": 4}),
    "small in a corner": ({"height": 30}, {"at": (0.93, 0.08), "noise": 3, "dust": 6}),
    "sheet on a desk": ({"height": 120}, {"desk": (70, 45, 30), "noise": 3}),
    "shaded sheet on a desk": ({"height": 120}, {"desk": (70, 45, 30), "shadow": 0.5, "noise": 2}),
    "steep lines": ({"height": 100}, {"ruled": 40, "tilt": 17, "rule": (90, 110, 170), "noise": 2}),
}


@pytest.fixture(scope="module")
def read():
    """Reads a picture by the nearest of ten clean digits."""
    transformer = PictureTransformer()
    known = transformer.transform(np.concatenate([clean_digits(written(d)) for d in STROKES]), 1)
    return lambda picture: "".join(
        map(str, (transformer.transform(clean_digits(picture), 1) @ known.T).argmax(axis=1))
    )


@pytest.mark.parametrize(("seed", "trouble"), list(enumerate(TROUBLES)))
def test_digits_are_read_through_the_troubles_of_a_photo(read, seed, trouble):
    pen, scene = TROUBLES[trouble]
    for text in (str(seed % 10), str((seed + 3) % 10), f"{seed + 40}"):
        image = photo(written(text, **pen), (480, 360), seed=seed, **scene)
        assert read(decode_picture(encoded(image, "JPEG", quality=85), "x")) == text


@pytest.mark.parametrize("text", ["11", "2027", "1111", "408", "90210", "1", "4", "7", "9"])
@pytest.mark.parametrize("margin", [0, 12])
def test_closely_cropped_writing_is_read_whole_from_left_to_right(read, text, margin):
    mask = written(text, 120, 0.04)
    image = ImageOps.invert(ImageOps.expand(mask.crop(mask.getbbox()), margin + 9 * (text == "1")))
    assert read(image) == text


@pytest.mark.parametrize("digit", "2358")
def test_a_broken_stroke_leaves_one_digit(read, digit):
    mask = written(digit)
    ImageDraw.Draw(mask).line([(0, 70), (200, 90)], 0, 8)
    ImageDraw.Draw(mask).line([(0, 160), (200, 150)], 0, 8)
    assert read(photo(mask, noise=2)) == digit


def test_a_zero_that_is_cracked_in_two_is_one_digit(read):
    mask = written("0").resize((180, 224))
    ImageDraw.Draw(mask).line([(90, 0), (90, 224)], 0, 10)
    assert read(photo(mask, noise=2)) == "0"


@pytest.mark.parametrize("colour", [(0, 0, 0), WHITE, (200, 0, 0)])
def test_ink_on_a_transparent_ground_is_seen(read, colour):
    image = Image.new("RGBA", written("5").size, colour)
    image.putalpha(written("5"))
    assert read(decode_picture(encoded(image), "x")) == "5"


@pytest.mark.parametrize("shape", ["rectangle", "ellipse"])
@pytest.mark.parametrize("inset", [0, 40])
def test_a_frame_is_not_part_of_the_digit(read, shape, inset):
    image = photo(written("3", 120), (300, 300), paper=WHITE)
    getattr(ImageDraw.Draw(image), shape)((inset, inset, 299 - inset, 299 - inset), None, 0, 3)
    assert read(image) == "3"


@pytest.mark.parametrize(
    "scene",
    [
        {},
        {"paper": (0, 0, 0)},
        {"noise": 6, "fade": 0.4},
        {"shadow": 0.5, "noise": 2},
        {"ruled": 50, "squared": True, "noise": 2},
        {"desk": (60, 40, 30), "noise": 2},
        {"dust": 4, "paper": WHITE},
        {"ruled": 25, "tilt": -5, "rule": (90, 110, 170), "shadow": 0.5, "noise": 2},
        {"ruled": 40, "tilt": 17, "noise": 4},
        {"ruled": 200, "rule": (40, 40, 40), "noise": 2},
        {"ruled": 60, "squared": True, "tilt": 9, "desk": (70, 45, 30), "noise": 2},
    ],
)
def test_paper_with_no_writing_is_blank(scene):
    assert clean_digits(photo(None, **scene)).shape == (0, 32, 32)


@pytest.mark.parametrize("ruled", [0, 40])
def test_the_margin_of_an_empty_page_is_not_a_one(ruled):
    page = photo(None, ruled=ruled, tilt=2, noise=3)
    ImageDraw.Draw(page).line([(90, 0), (95, 480)], (200, 90, 90), 2)
    assert len(clean_digits(page)) == 0


@pytest.mark.parametrize("form", ["PNG", "JPEG"])
@pytest.mark.parametrize("side", [28, 64])
def test_a_small_noisy_picture_is_blank_unless_it_is_written_on(read, form, side):
    for mask, text in ((None, ""), (written("3", side * 2 // 3, 0.12), "3")):
        for noise in (5, 15):
            image = photo(mask, (side, side), noise=noise)
            assert read(decode_picture(encoded(image, form), "x")) == text


def test_the_thin_stem_of_a_tall_nine_is_not_ruling(read):
    assert read(ImageOps.invert(written("9", 220, 0.01))) == "9"


@pytest.mark.parametrize("side", [48, 200])
def test_an_enlarged_coarse_scan_is_one_glyph_in_either_polarity(side):
    for n, scan in enumerate(as_pictures(load_digits().images[:80])):
        image = Image.fromarray(~scan if n % 3 else scan).resize((32, 32))
        assert len(clean_digits(image.resize((side, side)))) == 1


@given(
    st.sampled_from([1, 2, 3, 5, 20, 33, 50, 130]),
    st.sampled_from([1, 2, 4, 7, 32, 49, 110, 900]),
    st.sampled_from([0, 1, 6]),
    st.sampled_from([2, 3, 256]),
)
def test_any_picture_at_all_gives_standard_glyphs(height, width, blur, levels):
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(height, width)), blur)
    steps = np.floor((field - field.min()) / (np.ptp(field) + 1e-9) * levels)
    pictures = as_pictures([steps * 255 / (levels - 1)])
    with np.errstate(all="raise", under="ignore"):
        for transformer in [*PictureTransformer.candidates(pictures, False), PictureTransformer()]:
            points = transformer.transform(transformer.stored_rows(pictures), 1)
            reference = Reference(DistinctIndex(points, "euclidean", 2.0, 1), lambda: 1.0, True)
            glyphs, owner, _ = transformer.query_rows(pictures, reference)
            assert glyphs.shape == (len(owner), *transformer.shape)
            assert np.isfinite(transformer.transform(glyphs, 1)).all()


@pytest.mark.parametrize("reach", [1, 2, 7, 40])
def test_the_doubling_filters_match_sliding_ones(reach):
    picture = np.random.default_rng(0).integers(0, 256, (30, 45), np.uint8)
    size, margin = 2 * reach + 1, 2 * reach
    closed = ndimage.grey_closing(np.pad(picture, margin, "edge"), size)
    np.testing.assert_array_equal(
        morphology.close(picture, reach), closed[margin:-margin, margin:-margin]
    )
    np.testing.assert_array_equal(
        morphology.erode(picture, reach), ndimage.minimum_filter(picture, size, mode="nearest")
    )

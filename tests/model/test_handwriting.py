import json

import numpy as np
import pytest
from made_up_pages import contact, empty_page, mistakes, page
from made_up_photos import photo, written
from PIL import Image, ImageDraw, ImageOps
from scipy import ndimage

import nearkin
from nearkin.cli.explain import predict_with_reasons
from nearkin.data import Dataset
from nearkin.pictures.pen import drawn_digits
from nearkin.pictures.pixels import as_pictures


@pytest.fixture(scope="module")
def reader():
    return nearkin.KNNClassifier().fit(*drawn_digits(1000))


def read(reader, picture):
    return str(reader.predict([picture])[0])


def lines_of(*texts, height=50, tilt=0):
    masks = [written(text, height) for text in texts]
    sheet = Image.new("L", (max(mask.width for mask in masks), 2 * height * len(masks)))
    for n, mask in enumerate(masks):
        sheet.paste(mask, (0, 2 * height * n))
    return sheet.rotate(tilt, Image.Resampling.BICUBIC, expand=True)


def apart(text, pens):
    """A drawing of digits whose ink is this many pen's widths apart, or overlaps if negative."""
    sheet, gap = Image.new("L", (200 * len(text) + 100, 224)), 12 * pens
    for n, mask in enumerate(map(written, text)):
        left = contact(np.asarray(sheet), np.asarray(mask), max(gap, 0)) + min(gap, 0) if n else 20
        sheet.paste(255, (int(left), 0), mask)
    return ImageOps.invert(ImageOps.expand(sheet, 30))


@pytest.mark.parametrize("tilt", [0, 9, -16])
def test_every_line_is_read_from_top_to_bottom(reader, tilt):
    picture = photo(lines_of("40712", "295836", "6301", tilt=tilt), shadow=0.3, noise=2, ruled=45)
    assert read(reader, picture) == "40712 295836 6301"


def test_lines_of_different_sizes_and_slopes_are_all_read(reader):
    sheet = Image.new("L", (600, 440))
    sheet.paste(lines_of("2468", height=90, tilt=6), (20, 10))
    sheet.paste(lines_of("35790", height=30, tilt=-7), (60, 280))
    assert read(reader, photo(sheet, noise=2)) == "2468 35790"


@pytest.mark.parametrize("text", ["10", "17", "41", "11", "13800138000"])
def test_digits_a_pen_apart_stay_apart(reader, text):
    assert read(reader, apart(text, 1)) == text


@pytest.mark.parametrize("text", ["20", "36", "52"])
def test_digits_that_touch_are_cut_apart(reader, text):
    assert ndimage.label(np.asarray(apart(text, -0.3)) < 128)[1] == 1
    assert read(reader, apart(text, -0.3)) == text
    assert len(nearkin.clean_digits(apart(text, -0.3))) == len(text)


@pytest.mark.parametrize("text", ["3.14", "-5", "-0.25", ".5", "12-34", "3,14"])
def test_signs_are_read_as_written(reader, text):
    assert read(reader, photo(written(text, 90, gap=0.1), noise=2)) == text


@pytest.mark.parametrize("digit", "0123456789")
def test_a_dashed_digit_is_one_digit(reader, digit):
    mask = written(digit)
    for top in range(20, 220, 36):
        ImageDraw.Draw(mask).line([(0, top), (200, top + 30)], 0, 9)
    assert read(reader, photo(mask, noise=2)) == digit


@pytest.mark.parametrize("digit", "2345689")
def test_a_digit_that_is_cracked_across_and_down_is_one_digit(reader, digit):
    mask = written(digit)
    ImageDraw.Draw(mask).line([(0, 100), (200, 108)], 0, 8)
    ImageDraw.Draw(mask).line([(80, 0), (66, 224)], 0, 8)
    assert read(reader, photo(mask, noise=2)) == digit


def test_lines_that_all_but_touch_are_not_read_as_columns(reader):
    sheet = Image.new("L", (300, 300))
    for n, text in enumerate(["6208", "3592", "8063", "2950"]):
        sheet.paste(255, (0, 66 * n), written(text, 56))
    assert read(reader, photo(sheet, noise=2)) == "6208 3592 8063 2950"


@pytest.mark.parametrize("below", [-4, 12])
def test_an_underline_does_not_spoil_a_number(reader, below):
    picture = photo(written("47194", 60), noise=2)
    ImageDraw.Draw(picture).line([(160, 270 + below), (480, 272 + below)], (30, 30, 40), 3)
    assert read(reader, picture) == "47194"


def test_the_loose_bar_of_a_five_is_not_a_sign(reader):
    mask = written("55", 100)
    for left in (22, 120):
        ImageDraw.Draw(mask).rectangle((left, 0, left + 6, 20), 0)
    assert read(reader, photo(mask, noise=2)) == "55"


@pytest.mark.parametrize(("tilt", "desk"), [(0, None), (10, None), (0, (70, 45, 30))])
def test_each_digit_has_its_box_in_the_picture_as_given(reader, tilt, desk):
    mask = lines_of("4071", "2958", tilt=tilt)
    (whole,) = reader.explain([photo(mask, desk=desk, noise=2)])
    assert [(part.prediction, part.line) for part in whole.parts] == [
        (int(digit), 1 + n // 4) for n, digit in enumerate("40712958")
    ]
    ink = np.asarray(photo(mask).convert("L")) < 128
    covered = np.zeros_like(ink)
    for left, top, right, bottom in (part.box for part in whole.parts):
        covered[top - 1 : bottom + 1, left - 1 : right + 1] = True
        assert 45 < bottom - top < 70 and right - left < 55
    assert whole.size == (640, 480) and not (ink & ~covered).any()


def test_a_number_is_as_sure_as_all_its_symbols_together(reader):
    (whole,) = reader.explain([photo(written("-4.2", 90, gap=0.1))])
    assert [(sign.text, sign.position) for sign in whole.signs] == [("-", 0), (".", 1)]
    assert whole.confidence == pytest.approx(
        np.prod([one.confidence for one in whole.parts + whole.signs])
    )
    assert 0.5 < whole.confidence < 1
    plain = json.loads(json.dumps(whole.to_dict()))
    assert plain["size"] == {"width": 640, "height": 480}
    assert plain["signs"][0]["box"]["right"] < plain["parts"][0]["box"]["left"]
    assert "Prediction: -4.2 (confidence" in str(whole) and "on line 1, at x " in str(whole)


def test_writing_that_is_not_read_makes_the_picture_unfamiliar(reader):
    clean, marked = (photo(written("72", 90), at=(0.5, 0.2), noise=2) for _ in range(2))
    ImageDraw.Draw(marked).line([(250, 380), (380, 383)], (30, 30, 40), 5)
    first, second = reader.explain([clean, marked])
    assert (first.prediction, first.unfamiliar, first.notes) == ("72", False, [])
    assert (second.prediction, second.unfamiliar) == ("72", True)
    np.testing.assert_allclose(second.unread, [(250, 377, 381, 386)], atol=3)
    assert second.notes[0].startswith("Some ink was not read at x 2")


@pytest.mark.parametrize("text", ["49", "11"])
@pytest.mark.parametrize("scene", [{}, {"noise": 2, "ruled": 50, "shadow": 0.3}])
@pytest.mark.parametrize("strength", [0.12, 0.2, 0.3, 0.4])
def test_pencil_beside_marker_is_read_or_noted(reader, text, scene, strength):
    sheet = Image.new("L", (300, 300))
    sheet.paste(written("72", 90, pen=0.1))
    sheet.paste(round(255 * strength), (0, 200), written(text, 80))
    (whole,) = reader.explain([photo(sheet, ink=(10, 10, 10), **scene)])
    if whole.prediction != f"72 {text}":
        assert whole.prediction in ("72", f"72 {text[0]}", f"72 {text[1]}")
        assert whole.unfamiliar and whole.notes[0].startswith("Some ink was not read")
        assert all(box.top > 280 for box in whole.unread)


@pytest.mark.parametrize("tilt", [0, 4, -9])
def test_squared_paper_and_shadows_are_not_taken_for_pale_writing(reader, tilt):
    scene = {"ruled": 40, "squared": True, "shadow": 0.45, "shadow_blur": 5, "noise": 4}
    (whole,) = reader.explain([photo(lines_of("4072", "958", tilt=-tilt), tilt=tilt, **scene)])
    assert (whole.prediction, whole.unread) == ("4072 958", [])


def test_a_mark_unlike_any_digit_makes_the_page_unfamiliar(reader):
    clean, marked = (photo(written("4072", 70), at=(0.6, 0.4), noise=2) for _ in range(2))
    ImageDraw.Draw(marked).text((110, 147), "E", (30, 30, 40), font_size=88)
    assert [one.unfamiliar for one in reader.explain([clean, marked])] == [False, True]


def test_a_box_for_each_digit_is_no_writing(reader):
    picture = photo(written("3141592653", 40, gap=0.75), (800, 300))
    for left in 400 + 56.8 * np.arange(-5, 5):
        ImageDraw.Draw(picture).rectangle((left + 3, 115, left + 53, 185), None, (30, 30, 40), 2)
    (whole,) = reader.explain([picture])
    assert (whole.prediction, whole.unread) == ("3141592653", [])


def test_a_digit_that_is_joined_to_a_frame_is_not_lost_in_silence(reader):
    picture = photo(written("315", 100))
    ImageDraw.Draw(picture).rectangle((120, 140, 520, 340), None, (30, 30, 40), 4)
    ImageDraw.Draw(picture).line([(322, 140), (322, 195)], (30, 30, 40), 6)
    (whole,) = reader.explain([picture])
    assert whole.unfamiliar and len(whole.unread) == 1


def test_the_table_of_answers_has_confidences_boxes_and_notes(reader):
    marked = photo(written("72", 90), at=(0.5, 0.2))
    ImageDraw.Draw(marked).line([(250, 380), (380, 383)], (30, 30, 40), 5)
    pictures = as_pictures([marked, photo(None), drawn_digits(4)[0][3]])
    data = Dataset(reader.model_.schema, pictures)
    answers, reasons = predict_with_reasons(reader.model_, data, None)
    table = answers.to_frame(data)
    assert table.columns[-3:] == ["unfamiliar", "confidence", "note"]
    assert table["confidence"].is_null().to_list() == [False, True, False]
    assert table["confidence"][2] == table["p_3"][2]
    assert table["note"].is_null().to_list() == [False, True, True]
    assert reasons["lines"].to_list() == ["1 / 1", None, "1"]
    assert reasons["boxes"][2] == "0 0 32 32"


def test_classes_that_are_not_digits_are_kept_whole():
    shapes = {
        "三": [(10, 10, 90, 10), (20, 50, 80, 50), (0, 95, 100, 95)],
        "一": [(0, 50, 100, 52)],
        "i": [(50, 0, 50, 8), (50, 35, 50, 100)],
        "m": [(0, 30, 0, 100), (0, 35, 100, 35), (50, 35, 50, 100), (100, 35, 100, 100)],
        "l": [(50, 0, 50, 100)],
        "n": [(20, 30, 20, 100), (20, 35, 80, 35), (80, 35, 80, 100)],
    }
    rng = np.random.default_rng(0)

    def draw(name):
        image = Image.new("L", (160, 160), 255)
        for stroke in shapes[name]:
            ImageDraw.Draw(image).line((rng.normal(stroke, 1.5) + 30).tolist(), 0, 8)
        return image

    names = list(shapes) * 5
    model = nearkin.KNNClassifier().fit(list(map(draw, names)), names)
    assert model.model_.transformer.numbers
    assert model.predict(list(map(draw, names))).tolist() == names


def test_a_new_shape_can_be_taught_though_it_would_be_cut():
    model, shape = nearkin.KNNClassifier(1).fit(*drawn_digits(300)), apart("20", -0.3)
    assert read(model, shape) == "20"
    assert read(model.add([shape], [88]), shape) == "88"
    with pytest.raises(nearkin.NearkinError, match="2 separate characters"):
        model.add([apart("20", 3)], [88])


def test_empty_pages_are_blank(reader):
    rng = np.random.default_rng(0)
    assert {read(reader, empty_page(rng)) for _ in range(5)} == {"blank"}


def test_a_made_up_page_is_read(reader):
    scans, labels = drawn_digits(1100)
    picture, text = page(
        scans[1000:], labels[1000:], "close", np.random.default_rng(0), shape=(6, 8)
    )
    assert mistakes(read(reader, picture), text) <= 1


@pytest.mark.parametrize(("ours", "count"), [("12 3", 0), ("123", 1), ("172 8", 2), ("", 4)])
def test_mistakes_are_counted_as_edits(ours, count):
    assert mistakes(ours, "12 3") == count

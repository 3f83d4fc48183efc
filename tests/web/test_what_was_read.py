import numpy as np
import pytest
from made_up_photos import encoded, photo, written
from PIL import Image, ImageDraw

from nearkin.web import schemas

DIGITS = "4072958631"


def marked():
    """A photo of 7.2, and a stroke that is not read."""
    picture = photo(written("7.2", 90, gap=0.1), at=(0.5, 0.2), noise=2)
    ImageDraw.Draw(picture).line([(250, 380), (380, 383)], (30, 30, 40), 5)
    return picture


def ask(client, picture, explain=False):
    reply = client.post(f"/predict/image?explain={explain}", content=encoded(picture))
    schemas.Answers.model_validate_json(reply.content)
    return reply.json()["predictions"][0], len(reply.content)


def test_places_and_notes_are_given_even_where_neighbours_are_withheld(connect, digit_model):
    whole, _ = ask(connect(digit_model, neighbours=False), marked())
    assert (whole["prediction"], whole["size"]) == ("7.2", {"width": 640, "height": 480})
    assert whole["notes"][0].startswith("Some ink was not read")
    assert [box["top"] for box in whole["unread"]] == [pytest.approx(377, abs=3)]
    (seven, two), (point,) = whole["parts"], whole["signs"]
    assert set(seven) == {"prediction", "probabilities", "unfamiliar", "confidence", "box", "line"}
    assert seven["box"]["right"] < point["box"]["left"] < two["box"]["left"]
    sure = np.prod([one["confidence"] for one in (seven, point, two)])
    assert whole["confidence"] == pytest.approx(sure)


def test_a_hundred_digits_get_neighbours_only_for_the_least_sure(connect, digit_model):
    sheet = Image.new("L", (440, 640))
    for line in range(10):
        sheet.paste(written(DIGITS, 40), (0, 64 * line))
    whole, length = ask(connect(digit_model), photo(sheet, (700, 900), noise=2), explain=True)
    assert [part["line"] for part in whole["parts"]] == [1 + n // 10 for n in range(100)]
    ranked = sorted(whole["parts"], key=lambda part: part["confidence"])
    assert [bool(part["neighbours"]) for part in ranked] == [True] * 20 + [False] * 80
    assert length < 200_000


def test_the_page_marks_what_was_read_where(page, visit, digit_model, tmp_path):
    from playwright.sync_api import expect

    marked().save(tmp_path / "marked.png")
    visit(digit_model)
    page.set_input_files("#photo", tmp_path / "marked.png")
    expect(page.locator("#boxes b")).to_have_text(["7", "2", "."])
    expect(page.locator("#boxes .box").first).to_contain_text("%")
    expect(page.locator("#notes")).to_contain_text("Some ink was not read")
    pad, box = (page.locator(one).bounding_box() for one in ("#boxes", "#boxes .unread"))
    corner = [(box[axis] - pad[axis]) / pad["width"] * 640 for axis in "xy"]
    assert corner == pytest.approx([250, 377 + (640 - 480) / 2], abs=5)

    page.mouse.move(pad["x"] + pad["width"] / 2, pad["y"] + pad["height"] / 4)
    page.mouse.down()
    page.mouse.move(pad["x"] + pad["width"] / 2, pad["y"] + pad["height"] * 3 / 4)
    page.mouse.up()
    expect(page.locator("#boxes .box")).to_have_count(1)
    expect(page.locator("#boxes b")).to_have_text("1")
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("#boxes")).to_be_empty()

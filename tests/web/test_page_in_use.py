"""What happens around an answer: waiting, reloading, dropping files, and a phone's screen."""

import json
import re
import shlex
from dataclasses import replace

import httpx
from PIL import Image
from playwright.sync_api import expect
from showcase import FIXED, MATH, digits, mixed, numbers

from nearkin.model.model import Model

SMALL_PHONE = {"width": 375, "height": 667}


def swipe(page, *spots):
    """Move a finger through these spots of the pad, each a pair of shares of its side."""
    box, session = page.locator("#pad").bounding_box(), page.context.new_cdp_session(page)
    for at, (x, y) in enumerate(spots):
        spot = {"x": box["x"] + x * box["width"], "y": box["y"] + y * box["height"]}
        kind = "touchMove" if at else "touchStart"
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [spot]})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def drop(page, selector, *paths):
    page.locator(selector).scroll_into_view_if_needed()
    box, session = page.locator(selector).bounding_box(), page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        event = {"type": kind, "x": box["x"] + 20, "y": box["y"] + 20, "data": data}
        session.send("Input.dispatchDragEvent", event)


def test_an_old_answer_is_marked_until_the_new_one_comes(page, visit, table_model):
    visit(table_model)
    page.get_by_role("button", name="Typical values").click()
    expect(page.locator("#answer")).to_be_visible()
    held = []
    page.route("**/predict", lambda route: held.append(route))
    page.get_by_label(MATH).fill("4")
    expect(page.locator("#answer")).to_have_css("opacity", "0.35")
    page.keyboard.press("Tab")
    expect(page.locator("#progress")).to_have_text("Working…")
    held[0].continue_()
    expect(page.locator("#answer")).to_have_css("opacity", "1")
    expect(page.locator("#progress")).to_be_empty()


def test_the_form_outlasts_a_visit_to_the_api_whose_command_works(page, visit, table_model):
    visit(table_model)
    page.get_by_label(MATH).fill("4.5")
    page.get_by_role("link", name="API").click()
    expect(page.get_by_role("button", name="Copy").first).to_be_visible()
    _, address, *_, body = shlex.split(page.locator(".command pre").first.inner_text())
    assert address == page.url.replace("docs", "predict")
    sample = json.loads(page.inner_text("#reply"))
    assert httpx.post(address, content=body, trust_env=False).json() == sample
    page.go_back()
    expect(page.get_by_label(MATH)).to_have_value("4.5")
    page.get_by_role("button", name="Clear").click()
    page.reload()
    expect(page.get_by_label(MATH)).to_have_value("")


def test_a_quantity_has_its_name_its_range_and_the_digits_that_matter(page, visit):
    data = numbers(200)
    schema = replace(data.schema, label="pressure", task="regression")
    visit(Model.fit(replace(data, schema=schema, y=1012 + data.rows[:, 0]), FIXED))
    page.get_by_role("button", name="Typical values").click()
    number = r"101\d(\.\d\d?)?"
    verdict = re.compile(f"^pressure = {number} 90% range: {number} to {number}$")
    expect(page.locator(".verdict")).to_have_text(verdict)


def test_an_empty_form_is_answered(page, visit, table_model):
    visit(table_model)
    page.get_by_role("button", name="Predict").click()
    expect(page.locator(".verdict")).to_contain_text("$label$ = ")
    expect(page.locator("#notes")).to_contain_text(re.compile("not known|No value is known"))


def test_rows_are_numbered_and_columns_can_be_kept(page, visit, table_model, tmp_path):
    mixed().X[:2].with_columns(room=12).write_csv(tmp_path / "new.csv")
    visit(table_model)
    drop(page, "#drop", tmp_path / "new.csv")
    page.get_by_text("Columns to keep").click()
    page.get_by_label("room").check()
    expect(page.locator("#preview th").nth(1)).to_have_text("room")
    with page.expect_download() as download:
        page.click("#download")
    lines = download.value.path().read_text().splitlines()
    assert [line.split(",")[:2] for line in lines] == [["row", "room"], ["1", "12"], ["2", "12"]]


def test_every_picture_of_a_dropped_folder_is_answered(page, visit, digit_model, tmp_path):
    (tmp_path / "scans/more").mkdir(parents=True)
    (tmp_path / "scans/.DS_Store").write_text("x")
    names = ["scans/2.png", "scans/10.png", "scans/more/2.png", "alone.png"]
    for name, picture in zip(names, digits(4).rows, strict=True):
        Image.fromarray(picture).save(tmp_path / name)
    visit(digit_model)
    drop(page, "#pad", tmp_path / "scans", tmp_path / "alone.png")
    expect(page.locator("#preview td:nth-child(1)")).to_have_text(names)
    expect(page.locator("#preview td:nth-child(2)")).to_have_text(list("0123"))


def test_on_a_small_phone_the_answer_is_in_view_and_a_swipe_spares_a_photo(
    page, visit, digit_model, tmp_path
):
    page.set_viewport_size(SMALL_PHONE)
    visit(digit_model)
    page.evaluate("addEventListener('touchmove', (e) => (window.held = e.defaultPrevented))")
    swipe(page, (0.3, 0.2), (0.7, 0.2), (0.45, 0.8))
    expect(page.locator("#glance strong")).to_have_text("7")
    expect(page.locator("#glance")).to_be_in_viewport(ratio=1)
    assert page.evaluate("held")  # Or else the stroke is a fling, which swallows the next tap.
    page.reload()
    expect(page.locator("#glance strong")).to_have_text("7")
    page.tap("#clear")
    expect(page.locator("#glance")).to_be_empty()

    Image.fromarray(digits(5).rows[4]).save(tmp_path / "four.png")
    page.set_input_files("#photo", tmp_path / "four.png")
    expect(page.locator("#glance strong")).to_have_text("4")
    swipe(page, (0.5, 0.9), (0.5, 0.5), (0.5, 0.1))
    page.wait_for_function("() => scrollY > 0")
    expect(page.locator("#glance strong")).to_have_text("4")

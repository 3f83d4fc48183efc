from dataclasses import replace

from chromium import fits_a_phone
from PIL import Image
from playwright.sync_api import expect
from showcase import FIXED, IMAGE, MATH, SCRIPT, digits, mixed, numbers

from nearkin.data import Column
from nearkin.model.model import Model
from nearkin.tables.kinds import NUMBER
from nearkin.tables.records import from_records

SEVEN = [(0.3, 0.2), (0.7, 0.2), (0.45, 0.8)]


def on_pad(page, stroke):
    box = page.locator("#pad").bounding_box()
    return [(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in stroke]


def test_the_form_is_filled_by_keyboard_and_keeps_names_as_text(page, visit, table_model):
    visit(table_model, name=IMAGE)
    typed = {MATH: "0.1", SCRIPT: IMAGE, "joined": "2023-01-05", "__proto__": "50000"}
    page.get_by_label(MATH).focus()
    for text in ("0.1", IMAGE[0], "2023-01-05", "50000"):
        page.keyboard.type(text)
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expected = table_model.predict(from_records([typed], table_model.schema))
    expect(page.locator("#prediction")).to_have_text(expected.values[0])
    expect(page.locator("#probabilities .bar")).to_have_count(3)
    expect(page.locator("#voters tbody tr")).to_have_count(1 + 3)
    expect(page.locator("#voters .own")).to_have_text("yours" + "".join(typed.values()))
    expect(page.locator("#voters")).to_contain_text("<b>person")
    expect(page.locator("#unfamiliar")).to_be_hidden()
    assert page.locator("main img, main script").count() == 0
    assert fits_a_phone(page)

    page.get_by_label("__proto__").fill("9000000")
    page.keyboard.press("Enter")
    expect(page.locator("#unfamiliar")).to_be_visible()
    page.get_by_role("link", name="API").click()
    expect(page.locator("pre").first).to_contain_text(SCRIPT)
    assert fits_a_phone(page)


def test_a_bad_value_marks_its_field_and_removes_the_old_answer(page, visit, table_model):
    visit(table_model)
    page.get_by_role("button", name="Typical values").click()
    expect(page.locator("#answer")).to_be_visible()
    page.get_by_label("joined").fill("soon")
    page.keyboard.press("Tab")
    expect(page.locator("#problem")).to_contain_text('Column "joined" holds dates')
    expect(page.get_by_label("joined")).to_have_attribute("aria-invalid", "true")
    expect(page.locator("#answer")).to_be_hidden()
    # Chromium itself logs every refusal.
    page.complaints[:] = [line for line in page.complaints if "422" not in line]


def test_an_uploaded_table_is_previewed_and_downloaded(page, visit, table_model):
    visit(table_model, neighbours=False)
    file = {"name": f"{IMAGE}.csv", "mimeType": "text/csv"}
    page.set_input_files("#file", file | {"buffer": mixed().X.write_csv().encode()})
    expect(page.locator("#batch-status")).to_contain_text(f"{IMAGE}.csv: 90 answers")
    expect(page.locator("#preview tbody tr")).to_have_count(10)
    with page.expect_download() as download:
        page.click("#download")
    assert len(download.value.path().read_text().splitlines()) == 1 + 90
    page.get_by_role("button", name="Predict").click()
    expect(page.locator("#notes")).to_contain_text("4 empty fields")
    expect(page.locator("#neighbours")).to_be_hidden()


def test_a_wide_model_of_a_quantity_reads_back_its_own_decimal_commas(page, visit):
    data = numbers(30, columns=200)
    data.rows[:, 0] = 1.234
    columns = (Column("price", NUMBER, notation=","), *data.schema.columns[1:])
    schema = replace(data.schema, columns=columns, task="regression")
    visit(Model.fit(replace(data, schema=schema, y=data.y * 0 + 2.5), FIXED))
    with page.expect_response("**/predict") as reply:
        page.get_by_role("button", name="Typical values").click()
    assert reply.value.json()["predictions"][0]["values"]["price"] == 1.234
    expect(page.locator("#prediction")).to_have_text("2.5")
    expect(page.locator("#voters-note")).to_contain_text("30 of 200 columns")
    assert fits_a_phone(page)


def test_a_digit_is_read_while_it_is_drawn_with_the_mouse(page, visit, digit_model):
    # Chromium can hold toBlob back for a second, which would leave an old answer on show.
    page.add_init_script("HTMLCanvasElement.prototype.toBlob = () => {}")
    visit(digit_model)
    first, *rest = on_pad(page, SEVEN)
    page.mouse.move(*first)
    page.mouse.down()
    for spot in rest:
        page.mouse.move(*spot)
    expect(page.locator("#prediction")).to_have_text("7")
    page.mouse.up()
    expect(page.locator("#voters img").first).to_be_visible()
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("#answer")).to_be_hidden()


def test_a_digit_is_drawn_by_touch_or_keyboard_or_uploaded(page, visit, digit_model, tmp_path):
    visit(digit_model)
    assert fits_a_phone(page)
    touch = page.context.new_cdp_session(page)
    for kind, (x, y) in zip(("Start", "Move", "Move"), on_pad(page, SEVEN), strict=True):
        event = {"type": f"touch{kind}", "touchPoints": [{"x": x, "y": y}]}
        touch.send("Input.dispatchTouchEvent", event)
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect(page.locator("#prediction")).to_have_text("7")

    page.focus("#pad")
    for key in ["Delete", "Space", *["ArrowUp"] * 11]:
        page.keyboard.press(key)
    expect(page.locator("#prediction")).to_have_text("1")

    Image.fromarray(digits(5).rows[4]).save(tmp_path / "four.png")
    page.set_input_files("#photo", tmp_path / "four.png")
    expect(page.locator("#prediction")).to_have_text("4")
    assert fits_a_phone(page)

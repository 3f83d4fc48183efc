"""The report says what is so, in figures and names that can be told apart."""

import re
from dataclasses import replace

import numpy as np
import pytest
from showcase import FIXED, LONG_NAMES, mixed, numbers

from nearkin.cli import run
from nearkin.errors import NearkinError
from nearkin.evaluation.diagnose import suspects
from nearkin.model.model import Model
from nearkin.report import write_report
from nearkin.report.jinja import cell, label_decimals, quantity


@pytest.fixture(autouse=True)
def small_pair_grid(monkeypatch):
    monkeypatch.setattr("nearkin.report.content.PAIRED_COLUMNS", 1)


def text_of(path):
    html = path.read_text(encoding="utf-8")
    return " ".join(re.sub(r"<style>.*</style>|<[^>]*>", "", html, flags=re.S).split())


def with_quantity(data, y):
    return replace(data, schema=replace(data.schema, task="regression"), y=y)


def test_a_quantity_keeps_the_digits_in_which_its_values_differ():
    assert quantity(1012.4312, label_decimals(np.linspace(1011, 1014, 50))) == "1012.43"
    assert quantity(26.4598, label_decimals(np.linspace(5, 50, 50))) == "26.5"
    assert [quantity(value, 0) for value in (180_000.4, 0.01234, 0.0)] == ["180000", "0.0123", "0"]
    assert label_decimals(np.array([1012.43, 1012.5, 1012.61])) == 2
    assert cell(101_325.43) == "101325.43"


def test_right_answers_are_not_listed_as_mistakes(tmp_path):
    data = numbers(200, columns=1)
    data.rows[:, 0] = np.arange(200) % 4
    write_report(with_quantity(data, data.rows[:, 0] * 0.1), tmp_path / "r.html", options=FIXED)
    text = text_of(tmp_path / "r.html")
    assert "made no mistakes" in text and "but the model said" not in text


def test_a_quantity_that_is_mostly_zero_has_only_its_real_slip_to_check():
    data = numbers(600)
    noise = np.random.default_rng(0).uniform(500, 1500, 600)
    y = np.where(data.rows[:, 0] > 0.7, noise, 0.0)
    y[7] = 100_000
    found = suspects(Model.fit(with_quantity(data, y), FIXED))
    assert found[0].id == 8 and len(found) <= 3


def test_a_rare_scattered_class_is_not_taken_for_wrong_labels():
    data = replace(numbers(600, classes=1), y=(np.arange(600) % 20 == 0).astype(int))
    assert suspects(Model.fit(data, FIXED)) == []


def test_the_k_of_the_test_is_told_from_that_of_the_model(tmp_path):
    data = numbers(120)
    data.y[::4] ^= 1
    options = replace(FIXED, k=None)
    write_report(data, tmp_path / "r.html", options=options)
    text = text_of(tmp_path / "r.html")
    low, high, k = map(int, re.search(r"from (\d+) to (\d+), where .*? has (\d+)", text).groups())
    assert k == Model.fit(data, options).vote_params.k
    used = [int(found) for found in re.findall(r"voted, with k = (\d+)", text)]
    assert len(used) == 12 and low <= min(used) <= max(used) <= high


def test_a_mistake_has_the_number_of_its_row_in_the_file(tmp_path):
    data = replace(numbers(80), numbers=np.arange(80) * 2 + 1)
    data.rows[4], data.y[4] = (0.0, -0.5), 1
    write_report(data, tmp_path / "r.html", options=FIXED)
    assert "Row 9 is 1, but the model said 0" in text_of(tmp_path / "r.html")


def test_with_a_test_file_each_row_names_its_file_and_a_leak_stands_by_the_error(tmp_path):
    data = numbers(60)
    data.y[4] = 1
    old, new, report = (str(tmp_path / name) for name in ("old.csv", "new.csv", "r.html"))
    for path in (old, new):
        data.X.with_columns(label=data.y).write_csv(path)
    assert run(["report", old, "--test", new, "--preset", "book", "-o", report]) == 0
    text = text_of(tmp_path / "r.html")
    assert "Row 5 in new.csv is 1" in text and "Row in old.csv" in text
    assert text.index("the error is too low") < text.index("How the file was read")


@pytest.mark.parametrize("name", ["r.pdf", "r.DOCX"])
def test_a_name_that_promises_another_format_is_refused(tmp_path, name):
    with pytest.raises(NearkinError, match="written as HTML"):
        write_report(mixed(), tmp_path / name)
    assert list(tmp_path.iterdir()) == []


def test_long_names_stay_whole_on_a_phone_and_print_opens_every_mistake(page, tmp_path):
    data = numbers(120, classes=len(LONG_NAMES))
    data = replace(data, y=np.array(LONG_NAMES)[np.roll(data.y, 1) * (np.arange(120) % 9 > 0)])
    write_report(data, tmp_path / "r.html", options=FIXED)
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((tmp_path / "r.html").as_uri())
    table = page.get_by_role("region", name="Results by class")
    table.scroll_into_view_if_needed()
    table.evaluate("(box) => box.scrollTo(1000, 0)")
    edges = table.bounding_box()
    for name in table.locator("tbody .name").all():
        box = name.bounding_box()
        assert edges["x"] <= box["x"] < box["x"] + box["width"] <= edges["x"] + edges["width"]
    scales = page.evaluate("[...document.images].map((i) => i.width / i.getAttribute('width'))")
    assert min(scales) > 0.74
    last = page.locator("details table").last
    assert not last.evaluate("(table) => table.checkVisibility()")
    page.emulate_media(media="print")
    assert last.evaluate("(table) => table.checkVisibility()")

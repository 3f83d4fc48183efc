"""Reasons and what-if in the API and on the page, and their absence where rows are withheld."""

import json
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect
from showcase import FIXED, MATH, SCRIPT, mixed, numbers

from nearkin.model.explain import explain
from nearkin.model.model import Model
from nearkin.model.what_if import CAVEAT, what_if
from nearkin.tables.records import from_records

ROW = {MATH: 4.5, SCRIPT: "plain", "joined": "2023-01-01", "__proto__": 50_000}


def test_the_api_gives_what_the_library_does(connect, table_model):
    question = {"target": MATH, "fixed": ["joined"]}
    body = {"rows": [ROW], "explain": True, "what_if": question}
    (answer,) = connect(table_model).post("/predict", json=body).json()["predictions"]
    data = from_records([ROW], table_model.schema)
    assert answer["reason"] == explain(table_model, data)[0].reason
    assert answer["what_if"] == what_if(table_model, data, **question)[0].to_dict()
    assert answer["what_if"]["prediction"] == MATH


@pytest.mark.parametrize(
    ("rows", "question", "words"),
    [
        (11, {}, "up to 10 rows"),
        (1, {"target": "maybe"}, "not a class"),
        (1, {"fixed": ["height"]}, 'no column "height"'),
        (1, True, 'Field "what_if"'),
    ],
)
def test_a_bad_or_costly_question_is_refused(connect, table_model, rows, question, words):
    reply = connect(table_model).post("/predict", json={"rows": [ROW] * rows, "what_if": question})
    assert reply.status_code == 422 and words in reply.json()["detail"]


def test_openapi_describes_the_question_in_place(connect, table_model):
    body = connect(table_model).get("/openapi.json").json()["paths"]["/predict"]["post"]
    text = json.dumps(body["requestBody"])
    assert '"fixed"' in text and "$ref" not in text


@pytest.mark.parametrize("given", [{"neighbours": False}, {"host": "0.0.0.0"}])
def test_reasons_and_what_if_are_withheld_with_the_neighbours(connect, table_model, given):
    client = connect(table_model, **given)
    for asked in ({"what_if": {}}, {"what_if": {"target": "maybe"}}, {"explain": True}):
        reply = client.post("/predict", json={"rows": [ROW]} | asked)
        assert reply.status_code == 403 and list(reply.json()) == ["detail"]
    (answer,) = client.post("/predict", json={"rows": [ROW]}).json()["predictions"]
    assert list(answer) == ["prediction", "probabilities", "unfamiliar"]
    table = ",".join(f'"{name}"' for name in ROW) + "\n" + ",".join(map(str, ROW.values()))
    reply = client.post("/predict/file?name=a.csv&explain=true&what_if=true", content=table)
    assert reply.status_code == 200
    for text in (reply.text, client.get("/").text, client.get("/docs").text):
        assert not any(word in text for word in ("person ", "median", "what-if", "what_if"))


def find(page):
    page.get_by_role("button", name="Find the fewest changes").click()
    return page.locator("#changes")


@pytest.mark.parametrize("width", [375, 1200])
def test_the_page_gives_a_reason_and_applies_the_changes(page, visit, table_model, width):
    page.set_viewport_size({"width": width, "height": 800})
    visit(table_model)
    expect(page.locator("#what-if")).to_be_hidden()
    page.get_by_role("button", name="Typical values").click()
    expect(page.locator("#reason")).to_contain_text("nearest rows")
    wanted = next(c for c in table_model.classes.tolist() if c != page.inner_text("#prediction"))
    page.get_by_label("Wanted answer").select_option(label=wanted)
    expect(find(page)).to_contain_text(CAVEAT)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.get_by_role("button", name="Apply to the form").click()
    expect(page.locator("#prediction")).to_have_text(wanted)
    expect(page.locator("#prediction")).to_be_in_viewport()
    expect(find(page)).to_have_text(f"The answer is {wanted} already.")
    expect(page.locator("#apply")).to_be_hidden()


def test_columns_are_held_a_decimal_comma_is_kept_and_an_old_finding_goes(page, visit):
    data = numbers(60)
    columns = tuple(replace(column, notation=",") for column in data.schema.columns)
    data = replace(data, schema=replace(data.schema, columns=columns), rows=data.rows.round(3))
    visit(Model.fit(data, FIXED))
    page.locator("#field-1").fill("0")
    page.locator("#field-2").fill("-1")
    page.get_by_role("button", name="Predict", exact=True).click()
    page.get_by_text("Columns to hold fixed").click()
    page.get_by_role("checkbox", name="c1").check()
    expect(find(page)).to_contain_text("No change was found")
    page.get_by_role("checkbox", name="c1").uncheck()
    expect(find(page)).to_contain_text("If c1 were")
    page.locator("#field-1").fill("0,1")
    expect(page.locator("#changes")).to_be_empty()
    expect(page.locator("#apply")).to_be_hidden()
    find(page)
    page.get_by_role("button", name="Apply to the form").click()
    expect(page.locator("#prediction")).to_have_text("1")
    assert "," in page.locator("#field-2").input_value()


def test_the_page_shows_the_answer_that_costs_choose_though_it_is_less_likely(page, visit):
    data = replace(numbers(4, 1), rows=np.array([[1.0], [2], [3], [50]]))
    visit(Model.fit(data, replace(FIXED, costs={(1, 0): 10})))
    page.locator("#field-1").fill("2")
    page.get_by_role("button", name="Predict", exact=True).click()
    expect(page.locator("#prediction")).to_have_text("1")
    expect(page.locator("#confidence")).to_have_text("33% likely")
    expect(page.locator("#reason")).to_contain_text("least expected cost")


def test_a_quantity_has_a_reason_and_no_what_if(page, visit):
    visit(Model.fit(mixed("regression"), FIXED))
    page.get_by_role("button", name="Typical values").click()
    expect(page.locator("#reason")).to_contain_text("weighted mean")
    expect(page.locator("#what-if")).to_have_count(0)

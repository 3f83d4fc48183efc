"""An upload that can be read in two ways: parameters in the API, and controls on the page."""

import io
import re

import numpy as np
import pytest
import xlsxwriter
from chromium import fits_a_phone
from playwright.sync_api import expect

from nearkin.data import Column, Dataset, Schema
from nearkin.learn.settings import Options
from nearkin.model.model import Model
from nearkin.tables.kinds import NUMBER

# 3.500 is "small" with a decimal point, and "large" with a decimal comma.
AMBIGUOUS = b"size;weight\n3.500;1,000\n"


@pytest.fixture(scope="module")
def model():
    schema = Schema((Column("size", NUMBER), Column("weight", NUMBER)), "kind")
    rows = np.array([[3.0, 1.0], [3500.0, 1.0]])
    return Model.fit(
        Dataset(schema, rows, np.array(["small", "large"])), Options(k=1, preset="book")
    )


def workbook():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        for name, size in (("May", 3), ("June", 3500)):
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, ["size", "weight"])
            sheet.write_row(1, 0, [size, 1])
    return file.getvalue()


def upload(page, name, content):
    page.set_input_files("#file", {"name": name, "mimeType": "text/plain", "buffer": content})


@pytest.mark.parametrize(
    ("name", "content", "query"),
    [
        ("a.csv", AMBIGUOUS, {"decimal": ","}),
        ("a.xlsx", workbook(), {"sheet": "June"}),
        ("a.csv", "size,weight\n3500,1\n".encode("cp037"), {"encoding": "cp037"}),
        ("a.csv", b"size~weight\n3500~1\n", {"delimiter": "~"}),
        ("a.csv", b"1,3500\n", {"header": "false", "names": "weight,size"}),
    ],
    ids=["decimal", "sheet", "encoding", "delimiter", "names"],
)
def test_the_query_says_how_a_file_is_read(connect, model, name, content, query):
    client, plain = connect(model), {"name": name, "summary": True}
    assert (
        client.post("/predict/file", params=plain, content=content)
        .json()
        .get("preview", [[""]])[0][0]
        != "large"
    )
    reply = client.post("/predict/file", params=plain | query, content=content).json()
    assert [row[0] for row in reply["preview"]] == ["large"]


def test_a_refusal_lists_the_parameters_that_may_settle_it(connect, model):
    reply = connect(model).post("/predict/file?name=mine.csv", content=AMBIGUOUS)
    assert reply.status_code == 422
    assert reply.json()["options"] == [{"name": "decimal", "value": mark} for mark in ".,"]
    assert "mine.csv" in reply.json()["detail"] and "--" not in reply.json()["detail"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("encoding", "zip"),
        ("encoding", "a\0"),
        ("decimal", "x"),
        ("header", "maybe"),
        ("names", "a"),
    ],
)
def test_a_bad_parameter_is_refused_by_name(connect, model, name, value):
    reply = connect(model).post("/predict/file", params={name: value}, content=b"size,weight\n3,1")
    assert reply.status_code == 422 and name in reply.json()["detail"]


def test_the_page_offers_the_control_that_settles_a_refusal(page, visit, model):
    visit(model)
    expect(page.locator("#read-options")).to_be_hidden()
    upload(page, "mine.csv", AMBIGUOUS)
    expect(page.locator("#batch-problem")).to_contain_text("“point” or “comma”")
    expect(page.locator("#batch-problem")).not_to_contain_text(re.compile("--|`"))
    expect(page.locator("#read-options .field:visible")).to_have_count(1)
    assert fits_a_phone(page)
    page.get_by_label("Decimal mark").select_option("comma")
    page.get_by_role("button", name="Read the file again").click()
    expect(page.locator("#preview td").nth(1)).to_have_text("large")
    expect(page.locator("#batch-problem")).to_be_hidden()

    upload(page, "next.csv", b"size,weight\n3.5,1\n")
    expect(page.locator("#batch-status")).to_contain_text("next.csv: 1 answer")
    expect(page.locator("#preview td").nth(1)).to_have_text("small")
    expect(page.locator("#read-options")).to_be_hidden()
    # Chromium itself logs every refusal.
    page.complaints[:] = [line for line in page.complaints if "422" not in line]


def test_the_page_offers_the_control_that_a_note_points_to(page, visit, model):
    visit(model)
    upload(page, "months.xlsx", workbook())
    expect(page.locator("#batch-notes")).to_contain_text("set “Sheet”")
    page.get_by_label("Sheet").fill("June")
    page.keyboard.press("Enter")
    expect(page.locator("#preview td").nth(1)).to_have_text("large")

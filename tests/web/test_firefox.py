"""The main flows of the page and the report, in a second browser."""

from firefox import eventually
from PIL import Image
from showcase import FIXED, digits, mixed

from nearkin.report import write_report
from nearkin.tables.records import from_records


def test_the_form_answers_and_outlasts_a_reload(firefox, serve, table_model):
    address = serve(table_model)
    firefox.open(address, 375, 667)
    firefox.click("#field-1")
    firefox.type("2.1")
    firefox.click("#typical")
    fields = "[...document.querySelectorAll('[data-column]')].map((field) => field.value).join('|')"
    row = dict(zip(table_model.schema.features, firefox.value(fields).split("|"), strict=True))
    (expected,) = table_model.predict(from_records([row], table_model.schema)).values
    assert firefox.text("#prediction") == expected
    assert firefox.text("#voters .own").split()[1] == "2.1"
    assert firefox.fits_its_width()
    firefox.open(f"{address}docs")
    assert firefox.text(".command pre").startswith(f"curl {address}predict ")
    firefox.open(address)
    assert firefox.value("document.querySelector('#field-1').value") == "2.1"
    assert firefox.text("#prediction") == expected


def test_several_tables_are_answered(firefox, serve, table_model, tmp_path):
    for name in ("a.csv", "b.csv"):
        mixed().X.write_csv(tmp_path / name)
    firefox.open(serve(table_model))
    firefox.choose("#file", tmp_path / "a.csv", tmp_path / "b.csv")
    assert firefox.text("#preview tbody tr").split()[:2] == ["a.csv", "1"]
    assert firefox.text("#batch-status").startswith("2 files: 180 answers")


def test_a_drawing_and_a_photo_are_read(firefox, serve, digit_model, tmp_path):
    firefox.open(serve(digit_model))
    firefox.drag("#pad", (-75, -110), (75, -110), (-20, 110))
    eventually(lambda: firefox.text("#prediction") == "7", "a 7")
    Image.fromarray(digits(5).rows[4]).save(tmp_path / "four.png")
    firefox.choose("#photo", tmp_path / "four.png")
    eventually(lambda: firefox.text("#prediction") == "4", "a 4")


def test_the_report_shows_its_figures_and_opens_a_mistake(firefox, tmp_path):
    write_report(mixed(), tmp_path / "r.html", options=FIXED)
    firefox.open((tmp_path / "r.html").as_uri(), 375, 667)
    assert firefox.value("[...document.images].filter((image) => image.naturalWidth).length") == 3
    firefox.click("details:nth-of-type(3) summary")
    assert "this row" in firefox.text("details:nth-of-type(3) table")
    assert firefox.fits_its_width()

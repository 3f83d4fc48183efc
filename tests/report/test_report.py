import re
from dataclasses import replace

import pytest
from chromium import fits_a_phone
from showcase import BOOK, FIXED, IMAGE, MATH, SCRIPT, digits, mixed, numbers, shapes

from nearkin.errors import NearkinError
from nearkin.evaluation.evaluate import evaluate
from nearkin.plots.analysis import Analysis
from nearkin.report import write_report
from nearkin.report.content import report_content
from nearkin.report.jinja import share


def opened(page, path):
    page.context.set_offline(True)
    page.goto(path.as_uri())
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    return page.inner_text("main")


def test_the_report_opens_offline_and_keeps_names_as_text(page, tmp_path):
    data = mixed()
    write_report(data, tmp_path / "r.html", title=IMAGE, options=FIXED)
    text = opened(page, tmp_path / "r.html")
    scores = evaluate(data, FIXED).scores
    for rate in ("error_rate", "baseline_error_rate"):
        assert f"{scores[rate]:.1%}" in page.inner_text(".figures")
    assert page.inner_text("h1") == IMAGE
    assert all(name in text for name in (SCRIPT, MATH, "<b>person ", data.notes[0]))
    assert page.locator("script, [onerror]").count() == 0
    assert page.locator("h2").count() == 6
    assert page.locator("details").first.locator("tbody tr").count() == 1 + FIXED.k
    assert fits_a_phone(page)
    assert [path.name for path in tmp_path.iterdir()] == ["r.html"]


def test_a_report_on_pictures_shows_the_mistakes_and_the_doubtful_labels(page, tmp_path):
    data = digits()
    data.y[10] = 7  # It is a 0.
    write_report(data, tmp_path / "r.html", options=BOOK)
    assert "Picture 11 is 7, but the model said 0" in opened(page, tmp_path / "r.html")
    assert page.locator("#labels img[alt='Picture 11']").count() == 1
    assert page.locator("details").first.locator("img").count() == 1 + 3
    assert fits_a_phone(page)


def test_a_wrong_label_is_found_and_its_neighbours_are_the_true_rows():
    data = numbers(80)
    data.rows[4], data.y[4] = (0.0, -0.5), 1
    report = report_content(Analysis(data, options=FIXED), None)
    assert (5, 1, 0) in [(row.id, row.label, other) for row, other, _ in report["suspects"]]
    assert 5 in [case.row.id for case in report["mistakes"]]
    for case in report["mistakes"]:
        assert case.row.id not in [one.id for one in case.neighbours]
        for row in (case.row, *case.neighbours):
            assert (row.cells, row.label) == (data.rows[row.id - 1].tolist(), data.y[row.id - 1])


@pytest.mark.parametrize("shape", [name for name in shapes() if name != "mixed"])
def test_every_shape_of_table_gets_a_whole_report(shape, tmp_path, monkeypatch):
    monkeypatch.setattr("nearkin.report.content.PAIRED_COLUMNS", 1)
    write_report(shapes()[shape], tmp_path / "r.html", options=FIXED)
    html = (tmp_path / "r.html").read_text(encoding="utf-8")
    text = re.sub(r"<style>.*</style>|<[^>]*>", " ", html, flags=re.S)
    assert "The baseline" in text
    assert not re.search(r"\b(nan|None|inf)\b|np\.", text)


def test_a_model_that_is_no_better_than_guessing_says_so(tmp_path):
    data = numbers(60, columns=1)
    write_report(replace(data, rows=data.rows * 0), tmp_path / "r.html", options=FIXED)
    assert "no better than the baseline" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_large_quantities_are_written_out(tmp_path):
    data = mixed("regression")
    data = replace(data, y=(data.y * 1e5).round())
    write_report(data, tmp_path / "r.html", options=FIXED)
    html = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert f"off by {evaluate(data, FIXED).scores['mae']:,.0f}" in html
    assert f"to {data.y.max():.0f}," in html


def test_a_report_that_fails_leaves_the_old_file(tmp_path):
    path = tmp_path / "r.html"
    path.write_text("old")
    with pytest.raises(NearkinError, match="too few"):
        write_report(numbers(1), path)
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]


def test_a_share_is_never_rounded_into_none_or_all():
    parts = 0, 1e-5, 0.25, 0.99999, 1
    assert list(map(share, parts)) == ["0.0%", "<0.1%", "25.0%", ">99.9%", "100.0%"]

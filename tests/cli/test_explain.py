"""The columns and sheets that explain the answers."""

from dataclasses import replace

import numpy as np
import openpyxl
import polars as pl
import pytest
from showcase import BOOK, FIXED, MATH, digits, mixed, numbers

from nearkin import NearkinError
from nearkin.cli.explain import predict_with_reasons, split_sheets, what_if_frame
from nearkin.io import write
from nearkin.model.explain import explain
from nearkin.model.model import Model
from nearkin.model.predictions import beside


def sheets(model, *parts):
    with write.table_writer("out.xlsx") as writer:
        for data in parts:
            answers, reasons = predict_with_reasons(model, data, None, writer.workbook)
            writer.write(*split_sheets(beside(answers.to_frame(data), reasons)))
    tables = (list(sheet.values) for sheet in openpyxl.load_workbook("out.xlsx"))
    return [[dict(zip(rows[0], row, strict=True)) for row in rows[1:]] for rows in tables]


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_workbook_has_one_readable_column_and_a_row_for_each_neighbour(task):
    data = mixed(task)
    model = Model.fit(data, FIXED)
    first, second = sheets(model, data.take(range(7)), data.take(range(7, 12)))
    assert list(first[0])[-2:] == ["unfamiliar", "reason"]
    for number, (answer, why) in enumerate(zip(first, explain(model, data), strict=False), 2):
        own = [line for line in second if line["sheet_row"] == number]
        assert answer["reason"] == why.reason
        assert {line["answer_who"] for line in own} == {answer["who"]}
        assert [(line["neighbour"], line[MATH]) for line in own] == [
            (one.id, one.values[MATH]) for one in why.neighbours
        ]


def test_voters_beyond_the_list_share_one_row_and_a_users_column_keeps_apart_from_ours():
    data = numbers(150, 1)
    schema = replace(data.schema, columns=(replace(data.schema.columns[0], name="share"),))
    data = replace(data, schema=schema, rows=np.zeros((150, 1)))
    _, second = sheets(Model.fit(data, FIXED), data.take([0]))
    assert sum(line["share"] for line in second) == pytest.approx(1)
    assert [second[-1][name] for name in ("note", "neighbour", "share_input")] == [
        "50 more",
        None,
        None,
    ]


def test_a_blank_picture_has_no_neighbours_even_in_a_batch_of_its_own():
    data = digits(60)
    blank = replace(data.take([0]), rows=np.zeros_like(data.rows[:1]))
    first, second = sheets(Model.fit(data, BOOK), blank, data.take([1]))
    assert first[0]["reason"] == "No writing was found."
    assert [(line["sheet_row"], line["character"]) for line in second] == [(3, 1)] * 3


def test_too_many_neighbours_for_a_sheet_are_refused_and_leave_no_file(monkeypatch, tmp_path):
    monkeypatch.setattr(write, "EXCEL_ROWS", 20)
    with pytest.raises(NearkinError, match='sheet "Neighbours" needs more'):
        sheets(Model.fit(mixed(), FIXED), mixed().take(range(10)))
    assert not list(tmp_path.iterdir())


def test_other_formats_get_the_reason_before_the_lists():
    _, reasons = predict_with_reasons(Model.fit(mixed(), FIXED), mixed(), None)
    assert reasons.columns[:2] == ["reason", "neighbours"]
    assert split_sheets(reasons)[1] is None


def test_what_if_has_the_same_columns_whether_or_not_a_row_needs_changes():
    frame = what_if_frame(Model.fit(mixed(), FIXED), mixed().take([0, 2]), "_under", None)
    assert set(frame.dtypes) == {pl.String}
    assert frame["what_if_prediction"].to_list() == ["_under", None]


def test_ask_says_what_would_change_the_answer(nearkin, model):
    printed = nearkin("ask m.nearkin --what-if", typed="209\nblue\n").out
    assert "If height were 1" in printed and "the answer would be no" in printed
    printed = nearkin("ask m.nearkin --what-if no --fix height", typed="209\nblue\n").out
    assert "No change was found that gives no, with height held fixed." in printed
    refusal = nearkin("ask m.nearkin --what-if maybe", status=2).err
    assert "not a class" in refusal and "usually" not in refusal

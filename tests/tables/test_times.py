"""Clock times and durations are read as such, from every source."""

from datetime import date, time, timedelta

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

import nearkin
from nearkin.io.times import read_clock, read_duration
from nearkin.reading import read_rows
from nearkin.tables.frames import from_frame
from nearkin.tables.records import from_records


def seconds(hours, minutes=0, rest=0):
    return hours * 3600 + minutes * 60 + rest


def table(name, cells):
    return f"{name},class\n" + "".join(f'"{c}",{"ab"[n % 2]}\n' for n, c in enumerate(cells))


def kinds(data):
    return [column.kind.name for column in data.schema.columns]


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("9:05", (9, 5)),
        ("21:05:30.5", (21, 5, 30.5)),
        ("9:05 PM", (21, 5)),
        ("9:05\u202fa.m.", (9, 5)),
        ("12:10 AM", (0, 10)),
        ("12pm", (12,)),
        ("24:00", (0,)),
        ("下午3：05", (15, 5)),
        ("3:05:00 下午", (15, 5)),
        ("上午9点半", (9, 30)),
        ("中午11:30", (11, 30)),
        ("晚上12点", (0,)),
        ("15时5分7秒", (15, 5, 7)),
    ],
)
def test_clock_times_are_read_as_people_write_them(text, parts):
    assert read_clock(text) == seconds(*parts)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("26:30:00", (26, 30)),
        ("-0:01:30", (0, -1, -30)),
        ("1:02.5", (0, 1, 2.5)),
        ("1h 30m", (1, 30)),
        ("2 Hours, 5 Minutes", (2, 5)),
        ("1小时30分钟", (1, 30)),
        ("P1DT1.5H", (25, 30)),
        ("1 day, 2:03:04", (26, 3, 4)),
        ("-1 days +23:00:00", (-1,)),
    ],
)
def test_durations_are_read_as_people_and_programs_write_them(text, parts):
    assert read_duration(text) == seconds(*parts)


@pytest.mark.parametrize("text", ["9", "9:5", "9:61", "13:00 AM", "P", "PT", "P1M", "3D", "", "-"])
def test_other_cells_are_neither(text):
    assert read_clock(text) is None and read_duration(text) is None


@pytest.mark.parametrize(
    ("name", "cells", "kind", "first"),
    [
        ("start", ["1:30:00", "9:05:00", "NA"], "clock time", seconds(1, 30)),
        ("start", ["1:30:00", "9:05:00", "25:00:00"], "duration", seconds(1, 30)),
        ("callDuration", ["1:30:00", "0:05:00", "0"], "duration", seconds(1, 30)),
        ("x", ["59:10", "1:02:03", "48:00"], "duration", seconds(0, 59, 10)),
        ("x", ["2h", "45m", "90m"], "duration", seconds(2)),
        ("x", [f"{n}00 m" for n in range(1, 9)], "number", 100),
    ],
)
def test_the_column_settles_what_its_cells_are(saved, name, cells, kind, first):
    data = nearkin.read(saved(table(name, cells * 2)), label="class")
    for read in (data, from_frame(data.X)):
        assert kinds(read) == [kind] and read.rows[0, 0] == first


@pytest.mark.parametrize(("cells", "new"), [(["26:30:00"], "1:30"), (["45:10"], "1:30:00")])
def test_a_duration_in_units_that_cannot_be_told_is_refused(saved, cells, new):
    schema = nearkin.read(saved(table("x", cells * 4))).schema
    assert schema.columns[0].value(from_records([{"x": cells[0]}], schema).rows[0, 0]) == cells[0]
    with pytest.raises(nearkin.NearkinError, match="write it as"):
        from_records([{"x": new}], schema)


def test_a_first_row_of_times_is_no_header(saved):
    rows = "9:05,1h 5m,a\n10:15,2h 5m,b\n11:25,3h 5m,c\n"
    assert len(nearkin.read(saved(rows))) == 3
    assert nearkin.read(saved(f"start,span,kind\n{rows}")).schema.features == ["start", "span"]


def test_typed_columns_give_the_same_cells_from_every_source(tmp_path):
    columns = {
        "a": [time(9, 5), time(0), None, time(23, 59, 59, 500_000)],
        "b": [timedelta(hours=30), None, timedelta(days=70, seconds=1), timedelta(0)],
        "c": [timedelta(minutes=n) for n in range(4)],
        "d": [date(1901, 3, n + 1) for n in range(4)],
        "class": list("abab"),
    }
    book = openpyxl.Workbook()
    for row in (list(columns), *zip(*columns.values(), strict=True)):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    polars, pandas = pl.DataFrame(columns), pd.DataFrame(columns)
    polars.write_parquet(tmp_path / "t.parquet")
    pandas.to_csv(tmp_path / "t.csv", index=False)
    paths = [tmp_path / name for name in ("t.xlsx", "t.parquet", "t.csv")]
    sources = [*map(nearkin.read, paths), *map(from_frame, (polars, pandas, polars.to_dicts()))]
    sources += [read_rows(path, sources[0].schema, keep=["b"]) for path in paths]
    expected = [[32700, 0, np.nan, 86399.5], [108_000, np.nan, 6_048_001, 0], [0, 60, 120, 180]]
    for data in sources:
        assert kinds(data)[:4] == ["clock time", "duration", "duration", "date"]
        np.testing.assert_array_equal(data.rows.T[:3], expected)
    assert from_frame(np.array([[90 * 10**9]], "m8[ns]")).rows.tolist() == [[90]]


@pytest.mark.parametrize("scale", ["auto", "minmax"])
def test_a_minute_before_midnight_is_next_to_one_after_it(scale, tmp_path):
    rows = [{"at": f"{hour}:{minute}"} for hour in range(22) for minute in (10, 40)]
    y = ["night" if n < 8 else "day" for n in range(len(rows))]
    nearkin.KNNClassifier(1, scale=scale).fit(rows, y).save(tmp_path / "m.nearkin")
    (why,) = nearkin.load(tmp_path / "m.nearkin").explain([{"at": "11:59 PM"}])
    assert (why.prediction, why.values) == ("night", {"at": "23:59"})
    assert why.neighbours[0].values == {"at": "00:10"}


def test_a_duration_is_a_label_to_predict_in_seconds(saved):
    path = saved("km,took\n" + "".join(f"{n}.5,{n}h 30m\n" for n in range(30)))
    data = nearkin.read(path)
    assert data.schema.task == "regression" and data.y[2] == seconds(2, 30)
    assert read_rows(path, data.schema, labelled=True).y.tolist() == data.y.tolist()

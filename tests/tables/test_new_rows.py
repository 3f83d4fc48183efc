"""New rows are read with a model's schema: from files, frames, arrays and records."""

import gzip
import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest

from nearkin import NearkinError, read
from nearkin.io.formats import parquet
from nearkin.io.options import ReadOptions
from nearkin.reading import read_batches, read_rows
from nearkin.tables.frames import from_frame
from nearkin.tables.records import from_records, parse_cell

TRAINING = """id,miles,city,zone,member,joined,class
001,1.5,York,01,true,2024-01-02,a
002,,Leeds,02,false,2024-03-04,b
003,4,,,TRUE,,a
"""
YORK = [2.5, 1, 0, 1, 19724]
RECORD = {"miles": 2.5, "city": "york", "zone": 1, "member": True, "joined": "2024-01-02"}


@pytest.fixture
def path(saved):
    return saved(TRAINING)


@pytest.fixture
def data(path):
    return read(path, categorical="zone")


@pytest.fixture
def schema(data):
    return data.schema


@pytest.mark.parametrize(
    "content",
    [
        "miles,city,zone,member,joined\n2.5,York,01,true,2024-01-02",
        "Joined;extra;MEMBER;zone;city ;miles\n02.01.2024;x;True;1;york;2,5\n",
        "Title,,,,\nmiles,city,zone,member,joined\n2.5,York,01,true,2024-01-02",
        "2.5,York,01,true,2024-01-02\n",
        "2.5,York,01,true,2024-01-02,a\n",
        "009,2.5,York,01,true,2024-01-02\n",
        "009,2.5,York,01,true,2024-01-02,a\n",
        "009,2.5,York,01,true,2024-01-02,a,\n",
        '{"joined": "2024-01-02", "miles": 2.5, "city": "York", "zone": 1, "member": true}',
    ],
)
def test_one_row_is_placed_by_name_or_by_position(saved, schema, content):
    new = read_rows(saved(content), schema)
    assert (new.rows.tolist(), new.y, new.schema) == ([YORK], None, schema)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("miles,city,zone,joined\n1,York,1,\n", 'lacks the column "member"'),
        ("2.5,York\n", "2 columns and no header"),
        ("miles,city,zone,member,joined\n", "no rows"),
        ("miles,city,zone,member,joined\n\nfar,York,1,true,\n", 'line 3.*"miles".*"far"'),
        ("miles,city,zone,member,joined\n1,York,1,true,1/2/2024\n", "line 2.*either way"),
    ],
)
def test_rows_that_do_not_fit_stop_the_run(saved, schema, content, message):
    with pytest.raises(NearkinError, match=message):
        read_rows(saved(content), schema)


def test_a_model_without_names_takes_rows_with_or_without_a_header(saved):
    schema = read(saved("1.5,2,a\n2.5,3,b\n")).schema
    for content in ("1,2\n", "1 2 a\n", "x,y\n1,2\n"):
        assert read_rows(saved(content), schema).rows.tolist() == [[1, 2]]


def test_a_row_of_words_alone_is_not_taken_for_a_header(saved):
    schema = read(saved("colour,size,class\nred,big,yes\nblue,small,no\n")).schema
    assert read_rows(saved("red,small\n"), schema).rows.tolist() == [[1, 1]]


def test_ids_and_kept_columns_stay_as_written_and_unseen_categories_are_added(saved, schema):
    content = "id,miles,city,zone,member,joined\n007,1.50,Hull,9,NA,\n"
    new = read_rows(saved(content), schema, keep=["miles", 3])
    assert (new.ids.tolist(), new.kept.rows()) == (["007"], [("1.50", "Hull")])
    assert new.schema.columns[1].categories == ("Leeds", "York", "Hull")
    np.testing.assert_array_equal(new.rows, [[1.5, 2, 2, np.nan, np.nan]])


def test_the_notation_of_training_settles_doubtful_cells(saved):
    schema = read(saved("x;when;y\n1,5;13/02/2024;a\n2,5;14/02/2024;b\n")).schema
    assert read_rows(saved("x;when\n1.234;01/02/2024\n"), schema).rows.tolist() == [[1234, 19754]]
    shown = read_rows(saved("x,when\n1.234,02/01/2024\n0.5,02/13/2024\n"), schema)
    assert shown.rows[0].tolist() == [1.234, 19754]


def test_a_column_that_training_left_empty_takes_any_cell(saved):
    schema = read(saved("x,note,y\n1.5,,a\n2.5,,b\n")).schema
    np.testing.assert_array_equal(read_rows(saved("x,note\n1,hello\n"), schema).rows, [[1, np.nan]])


@pytest.mark.parametrize(
    ("classes", "written", "labels"),
    [
        (["Yes", "no"], ["yes", "NO.", "maybe"], ["Yes", "no", "maybe"]),
        ([1, 2], ["1.0", "2", "", "3"], [1, 2, 3]),
        (["+1", "-1"], ["1", "-1"], ["+1", "-1"]),
        (["1", "x"], ["1", "2"], ["1", "2"]),
        ([False, True], ["TRUE", "false"], [True, False]),
        (["NA", "EU"], ["NA"], ["NA"]),
    ],
)
def test_new_labels_take_the_spelling_and_type_of_the_classes(saved, classes, written, labels):
    schema = read(saved("x,y\n1.5,a\n2.5,b\n")).schema
    path = saved("x,y\n" + "".join(f"1,{label}\n" for label in written))
    y = read_rows(path, schema, labelled=True, classes=classes).y.tolist()
    assert (y, type(y[0])) == (labels, type(labels[0]))


def test_labels_are_required_when_asked_for(saved):
    schema = read(saved("x,y\n1.5,a\n2.5,b\n")).schema
    with pytest.raises(NearkinError, match='lacks the label column "y"'):
        read_rows(saved("x,z\n1,a\n"), schema, labelled=True)
    assert read_rows(saved("x,z\n1,a\n"), schema, ReadOptions(label="z"), labelled=True).y == ["a"]


def test_new_libsvm_rows_may_lack_indices_and_labels(saved):
    schema = read(saved("1 1:0.5 3:2\n2 2:1\n")).schema
    for content in ("2:4\n", "1 2:4 9:1\n"):
        assert read_rows(saved(content), schema).rows.tolist() == [[0, 4, 0]]


@pytest.mark.parametrize("form", ["csv", "gzip", "parquet"])
def test_batches_add_up_to_the_whole_file(saved, small_blocks, monkeypatch, form):
    monkeypatch.setattr(parquet, "SLICE_CELLS", 900)
    schema = read(saved("id,x,city,y\n1,1.5,York,a\n2,2.5,Bath,b\n")).schema
    cities = [f"town {(1500 - at) // 400}" for at in range(1500)]
    frame = pl.DataFrame({"id": range(1500), "x": np.arange(1500) / 4, "city": cities})
    text = frame.write_csv().encode()
    path = saved(gzip.compress(text) if form == "gzip" else text)
    if form == "parquet":
        frame.write_parquet(path)
    done = []
    batches = list(read_batches(path, schema, batch_rows=100, progress=done.append))
    assert max(map(len, batches)) == 100
    assert done == sorted(done) and done[-1] == pytest.approx(1)
    assert pl.concat([batch.X for batch in batches]).equals(frame.drop("id"))
    whole = read_rows(path, schema)
    assert whole.X.equals(frame.drop("id"))
    assert whole.ids.tolist() == [str(at) for at in range(1500)]


def test_batches_come_before_a_late_fault_which_has_its_true_line(saved, small_blocks):
    schema = read(saved("x,z,y\n1.5,1,a\n2.5,1,b\n")).schema
    batches = read_batches(saved("x,z\n" + "1.5,2\n\n" * 2000 + "oops,2\n"), schema)
    assert len(next(batches)) < 2000
    with pytest.raises(NearkinError, match="line 4002"):
        list(batches)


LOADERS = {
    "pandas": pd.read_csv,
    "pandas with dates": lambda path: pd.read_csv(path, parse_dates=["joined"]),
    "nullable pandas": lambda path: pd.read_csv(path).convert_dtypes(),
    "categorical pandas": lambda path: pd.read_csv(path, dtype="category"),
    "polars": pl.read_csv,
    "polars with dates": lambda path: pl.read_csv(path, try_parse_dates=True),
    "lazy polars": pl.scan_csv,
    "objects": lambda path: pd.read_csv(path, parse_dates=["joined"]).to_numpy(),
    "lists": lambda path: [line.split(",")[1:-1] for line in path.read_text().split()[1:]],
    "X": lambda path: read(path, categorical="zone").X,
}


@pytest.mark.parametrize("loader", LOADERS)
def test_a_model_from_a_file_takes_that_file_loaded_by_another_library(path, data, loader):
    new = from_frame(LOADERS[loader](path), data.schema)
    assert new.schema == data.schema
    np.testing.assert_array_equal(new.rows, data.rows)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_model_from_a_frame_reads_the_csv_that_the_frame_writes(saved, library):
    columns = {
        "n": [1, None, 3],
        "word": ["NA", "b, c", None],
        "digits": ["01", "1", "2"],
        "flag": [True, None, False],
        "day": [date(2024, 1, 2), None, date(1960, 5, 6)],
    }
    frame = pd.DataFrame(columns) if library == "pandas" else pl.DataFrame(columns)
    data = from_frame(frame)
    kinds = [column.kind.name for column in data.schema.columns]
    assert kinds == ["number", "category", "number", "category", "date"]
    path = saved(frame.to_csv() if library == "pandas" else frame.write_csv())
    np.testing.assert_array_equal(read_rows(path, data.schema).rows, data.rows)


def test_a_float_array_is_not_copied():
    X = np.arange(6.0).reshape(2, 3)
    data = from_frame(X)
    assert data.rows is X and from_frame(X, data.schema).rows is X
    assert (data.schema.features, data.schema.named) == (["1", "2", "3"], False)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_numeric_frames_are_matched_by_name(make):
    schema = from_frame(make({"a": [1.5], "b": [2]})).schema
    assert from_frame(make({"c": ["x"], "b": [3.0], "a": [4.0]}), schema).rows.tolist() == [[4, 3]]
    assert from_frame([[5, 6]], schema).rows.tolist() == [[5, 6]]


def test_mixed_rows_are_typed_by_their_values():
    for X in ([[1, "a"], [None, "B"]], np.array([["1", "a"], ["nan", "B"]])):
        data = from_frame(X)
        assert data.schema.columns[1].categories == ("a", "B")
        np.testing.assert_array_equal(data.rows, [[1, 0], [np.nan, 1]])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([1, 2], "Reshape"),
        ([[1, 2], [3]], "differ in length"),
        ([[1, 2, 3]], "3 columns, but the model needs 2"),
        (np.array([[1, 2], [3, -np.inf]]), 'row 1.*"b".*infinity'),
        (pl.DataFrame({"a": [1], "b": [np.inf]}), "infinity"),
        ([[1, "x"]], '"b" holds numbers'),
        ([[1, {}]], '"b" holds a dict'),
        (pd.DataFrame({"a": [1], "c": [2]}), 'lacks the column "b"'),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "several columns"),
    ],
)
def test_a_frame_that_does_not_fit_is_explained(X, message):
    with pytest.raises(NearkinError, match=message):
        from_frame(X, from_frame(pl.DataFrame({"a": [1], "b": [2]})).schema)


def test_records_take_json_values_or_typed_text(schema):
    typed = {
        "Miles": " 2,5",
        "city": "York",
        "zone": "01",
        "member": "TRUE",
        "joined": "2 Jan 2024",
    }
    gaps = dict.fromkeys(RECORD) | {"miles": "", "city": "Hull"}
    new = from_records([RECORD, typed, gaps], schema)
    np.testing.assert_array_equal(new.rows, [YORK, YORK, [np.nan, 2, np.nan, np.nan, np.nan]])
    assert new.schema.columns[1].categories[2] == "Hull"


@pytest.mark.parametrize("value", ["far", np.inf, np.nan, 10**400, [1], "1e999"])
def test_a_bad_record_is_named_by_row_and_field(schema, value):
    with pytest.raises(NearkinError, match=r'Row 2.*"miles"'):
        from_records([RECORD, RECORD | {"miles": value}], schema)


@pytest.mark.parametrize("value", [np.inf, np.nan, 10**400])
def test_a_model_of_plain_numbers_refuses_the_same_records(value):
    schema = from_frame([[1.5, 2]]).schema
    assert from_records([{"1": 3, "2": 0.5}], schema).rows.tolist() == [[3, 0.5]]
    with pytest.raises(NearkinError, match=r'Row 1.*"2"'):
        from_records([{"1": 3, "2": value}], schema)


def test_an_absent_field_is_not_a_missing_value(schema):
    with pytest.raises(NearkinError, match='Row 1 lacks "city"'):
        from_records([{"miles": 1}], schema)


def test_a_typed_cell_is_checked(schema):
    miles, city, *_ = schema.columns
    assert (parse_cell(miles, "１,２００.５"), parse_cell(city, " york")) == (1200.5, 1)
    for column in (miles, city):
        with pytest.raises(NearkinError, match='"Hull"'):
            parse_cell(column, "Hull")


def test_arrays_and_records_do_not_import_polars():
    code = (
        "import sys; from nearkin.tables import frames, records;"
        "records.from_records([{'1': 1, '2': 'a'}], frames.from_frame([[1, 'a']]).schema);"
        "print('polars' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_a_decimal_point_stays_one_in_a_workbook_or_a_comma_separated_file(saved, tmp_path):
    schema = read(saved("x;z;y\n1,5;1;a\n2,5;1;b\n")).schema
    pl.DataFrame({"x": [1.234], "z": [1]}).write_excel(tmp_path / "new.xlsx")
    for path in (tmp_path / "new.xlsx", saved("x,z\n1.234,1\n")):
        assert read_rows(path, schema).rows.tolist() == [[1.234, 1]]


def test_a_doubtful_comma_that_nothing_settles_names_the_option(saved):
    schema = read(saved("x,z,y\n1.5,1,a\n2.5,1,b\n")).schema
    with pytest.raises(NearkinError, match="`decimal="):
        read_rows(saved("x;z\n1,234;1\n"), schema)


def test_a_late_date_in_the_other_order_stops_the_run(saved):
    schema = read(saved("when,z,y\n13/02/2024,1,a\n14/02/2024,1,b\n")).schema
    with pytest.raises(NearkinError, match=r"line 302.*the other way round"):
        read_rows(saved("when,z\n" + "02/01/2024,1\n" * 300 + "02/13/2024,1\n"), schema)

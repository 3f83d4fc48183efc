"""What a file declares beats any guess, and what cannot be read is refused with its cause."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from nearkin import NearkinError, read
from nearkin.io.options import ReadOptions
from nearkin.reading import read_rows
from nearkin.tables.pieces import cut, read_first

PARCELS = """@relation parcels
@attribute sent date "yy-MM-dd" % a remark
@attribute postcode string
@attribute kg numeric
@attribute late {no,yes} % another
@data
24-01-31,'01234',2.5,no
24-02-15,'01234',7.0,yes,{5}
24-03-02 '9%' 1.5 no%second attempt
{0 24-03-20, 1 '9%', 3 yes}, {0.5}
"""
FRAME = pd.DataFrame({"x": [1.5, 2.5, 3.5, 4.5], "kind": list("abab")})


def test_arff_dates_strings_comments_and_weights_are_as_declared(saved):
    data = read(path := saved(PARCELS))
    sent, postcode, _ = data.schema.columns
    assert [sent.value(cell) for cell in data.rows[:2, 0]] == ["2024-01-31", "2024-02-15"]
    assert postcode.categories == ("01234", "9%")
    assert data.y.tolist() == ["no", "yes", "no", "yes"]
    for rows in (data, read_rows(path, data.schema, labelled=True)):
        assert rows.weights.tolist() == [1, 5, 1, 0.5]
        assert rows.rows[:, 2].tolist() == [2.5, 7, 1.5, 0]


def test_a_numeric_arff_class_is_a_quantity_unless_the_caller_says_otherwise(saved):
    path = saved("@relation r\n@attribute x real\n@attribute class integer\n@data\n1,8\n2,9\n3,8\n")
    assert read(path).schema.task == "regression"
    assert read(path, task="classification").y.tolist() == [8, 9, 8]


@pytest.mark.parametrize(
    "header",
    [
        "kind\tzone\tname\tnote\tw\tx\nd\td\tstring\tc\tc\tc\nclass\t\tmeta\ti\tweight\t\n",
        "kind\tzone\tname\tnote\tw\tx\n7 8\tdiscrete\ts\tc\tc\tcontinuous\nc\t\tm\ti\tw\n",
        "cD#kind\tD#zone\tmS#name\ti#note\twC#w\tC#x\n",
    ],
)
def test_orange_headers_give_types_and_roles(saved, header):
    data = read(saved(header + "7\t01\tAnn\t3\t2\t0.5\n8\t02\tBob\t4\t1\t1.5\n"))
    assert (data.schema.label, data.y.tolist(), data.ids.tolist()) == (
        "kind",
        [7, 8],
        ["Ann", "Bob"],
    )
    assert (data.schema.features, data.schema.columns[0].categories) == (
        ["zone", "x"],
        ("01", "02"),
    )
    assert (data.weights.tolist(), data.numbers) == ([2, 1], None)


@pytest.mark.parametrize("roles", ["\tclass", "\t"])
def test_orange_rows_above_words_are_no_data(saved, roles):
    data = read(saved(f"sky\tsail\nd\td\n{roles}\nclear\tyes\ngrey\tno\n"))
    assert (data.y.tolist(), data.numbers) == (["yes", "no"], None)


def test_letters_that_look_like_orange_types_stay_data(saved):
    assert read(saved("cap,class\nc,d\nm,c\nc,d\nm,c\n")).y.tolist() == list("dcdc")


def test_the_index_of_pandas_is_an_id(tmp_path):
    FRAME.set_axis([7, 3, 3, 9]).to_parquet(tmp_path / "0.parquet")
    in_pieces = read_first(tmp_path, cut(tmp_path, 100), 100, ReadOptions())
    for data in (read(tmp_path / "0.parquet"), in_pieces):
        assert (data.schema.features, data.schema.label) == (["x"], "kind")
        assert data.ids.tolist() == ["7", "3", "3", "9"]


def test_a_partition_key_is_a_feature_and_not_the_label(tmp_path):
    FRAME.assign(year=[2023, 2023, 2024, 2024]).to_parquet(tmp_path, partition_cols=["year"])
    schema = read(tmp_path).schema
    assert (schema.features, schema.label) == (["x", "year"], "kind")


def test_a_categorical_parquet_column_holds_categories(tmp_path):
    FRAME.assign(x=pd.Categorical(["01", "02", "01", "02"])).to_parquet(tmp_path / "t.parquet")
    assert read(tmp_path / "t.parquet").schema.columns[0].categories == ("01", "02")


def test_a_zone_of_half_an_hour_is_read_quietly(tmp_path, capfd):
    FRAME.assign(x=pd.Timestamp("1970-01-02 05:30+05:30")).to_parquet(tmp_path / "t.parquet")
    assert read(tmp_path / "t.parquet").rows[:, 0].tolist() == [1, 1, 1, 1]
    assert capfd.readouterr().err == ""


def test_a_delta_table_is_refused(tmp_path):
    (tmp_path / "_delta_log").mkdir()
    pl.from_pandas(FRAME).write_parquet(tmp_path / "part-0.parquet")
    with pytest.raises(NearkinError, match=r"Delta.*deleted rows"):
        read(tmp_path)


@pytest.mark.parametrize(
    "content",
    [
        FRAME.to_json(),
        FRAME.to_json(indent=2),
        json.dumps(FRAME.to_dict("list")),
        "'x','kind'\n'1.5','a'\n'2.5','b'\n'3.5','a'\n'4.5','b'\n",
        "x;kind\n1.5;'a'\n2.5;'b'\n3.5;'a'\n4.5;'b'\n",
    ],
)
def test_json_columns_and_single_quotes_read_as_the_table(saved, content):
    data = read(saved(content))
    np.testing.assert_array_equal(data.rows, FRAME[["x"]])
    assert data.y.tolist() == list("abab")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1 1:0.5\n0,2 1:0.1 3:2\n", "line 2: this row has several labels"),
        ("0,2 1:0.1 3:2\n1 1:0.5\n", "line 1: this row has several labels"),
        ('[1.5,"a"]\n[2.5,"b"]\n', "line 1: this is not a JSON object"),
        (FRAME.to_json(orient="values"), "row 1: this is not a JSON object"),
        *((FRAME.to_json(orient=o), "not a list of rows") for o in ("split", "index", "table")),
        (PARCELS.replace("24-02-15", "15.02.24"), 'line 8: cannot read "15.02.24" as a date'),
        (PARCELS.replace("{5}", "{-5}"), "line 8: this row's weight"),
        (PARCELS.replace("string", "relational"), 'line 3: .* "relational"'),
        (PARCELS.replace("2.5", "heavy"), 'line 7: column "kg" holds numbers'),
        ("a\tb\tx\nd\td\tc\nclass\tclass\t\nu\tv\t1\n", 'declares the labels "a", "b"'),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(saved, content, cause):
    with pytest.raises(NearkinError, match=cause):
        read(saved(content))

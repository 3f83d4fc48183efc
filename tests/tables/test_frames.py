"""A table gives the same columns as a file, a frame or a list of dicts."""

import csv
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

from nearkin import KNNClassifier, NearkinError, read
from nearkin.tables.frames import from_frame


def orders(count):
    return "order_id,code,remark,day,price,weight,town,region,class\n" + "".join(
        f"{7 * n + 100},K{n}x,note number {n},{date(2024, 1, 1) + timedelta(n % 90):%d/%m/%Y},"
        f'"${n * 37 % 5000:,}",{n % 13 / 4 if n % 9 else "NA"},'
        f"{('York', 'york', 'Bath', 'NA')[n % 4]},{('EU', 'AS')[n % 2]},{'ab'[n % 3 > 0]}\n"
        for n in range(count)
    )


def dicts(path):
    rows = csv.DictReader(path.read_text().splitlines())
    return [{name: cell for name, cell in row.items() if name != "class"} for row in rows]


LOADERS = {
    "pandas": lambda path: pd.read_csv(path).drop(columns="class"),
    "pandas objects": lambda path: pd.read_csv(path).drop(columns="class").astype(object),
    "polars": lambda path: pl.read_csv(path).drop("class"),
    "polars text": lambda path: pl.read_csv(path, infer_schema=False).drop("class"),
    "dicts of text": dicts,
    "dicts of values": lambda path: pd.read_csv(path).drop(columns="class").to_dict("records"),
}


@pytest.mark.parametrize("count", [40, 2500])
@pytest.mark.parametrize("loader", LOADERS)
def test_a_loaded_table_gives_the_columns_of_its_file(saved, loader, count):
    path = saved(orders(count))
    file, X = read(path), LOADERS[loader](path)
    data = from_frame(X)
    assert data.schema.features == ["day", "price", "weight", "town", "region"]
    assert data.schema.ignored == file.schema.ignored == ("order_id", "code", "remark")
    assert data.schema.layout == file.schema.layout[:-1]
    for ours, theirs in zip(data.schema.columns, file.schema.columns, strict=True):
        assert (ours.kind, ours.categories) == (theirs.kind, theirs.categories)
    np.testing.assert_array_equal(data.rows, file.rows)
    np.testing.assert_array_equal(from_frame(X, data.schema).rows, file.rows)


def test_a_frame_and_its_file_give_the_same_answers(saved):
    path = saved(orders(60))
    file, X = read(path), LOADERS["pandas"](path)
    np.testing.assert_array_equal(
        KNNClassifier(3).fit(X, file.y).predict_proba(X),
        KNNClassifier(3).fit(file).predict_proba(X),
    )


def test_a_dtype_beats_any_guess():
    codes = pd.Categorical([f"{n:03}" for n in range(30)])
    data = from_frame(pd.DataFrame({"id": np.arange(30.0), "zone": codes}))
    assert [(c.name, c.kind.name) for c in data.schema.columns] == [
        ("id", "number"),
        ("zone", "category"),
    ]


def test_an_integer_id_is_set_aside_among_numbers():
    X = pd.DataFrame({"x": np.arange(30) / 7, "user_id": 3 * np.arange(30)})
    data = from_frame(X)
    assert (data.schema.features, data.schema.layout) == (["x"], ("x", "user_id"))
    np.testing.assert_array_equal(from_frame(X.to_numpy(), data.schema).rows, data.rows)


def test_columns_without_names_are_never_set_aside():
    for second in (1, "a"):
        assert from_frame([[n, second] for n in range(60)]).schema.features == ["1", "2"]


def test_the_frame_of_a_dataset_keeps_the_choices_made_in_reading(saved):
    data = read(saved(orders(40)), categorical=["code", "weight"], numeric="order_id")
    again = from_frame(data.X)
    assert [c.kind for c in again.schema.columns] == [c.kind for c in data.schema.columns]
    np.testing.assert_array_equal(again.rows, data.rows)


def test_messages_about_a_frame_name_no_option_for_files():
    with pytest.raises(NearkinError, match=r"(?s)X, row 2.*categorical dtype") as caught:
        from_frame(pl.DataFrame({"x": ["1.5", "2.5", "12k"]}))
    assert not caught.value.options
    data = from_frame(pl.DataFrame({"x": ["1,234", "2,345"], "id": ["a", "b"]}))
    assert data.rows.tolist() == [[1234], [2345]]
    assert len(data.notes) == 2
    assert not any(getattr(note, "options", ()) for note in data.notes)

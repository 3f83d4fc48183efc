"""Which column orders the rows in time, and that each row keeps its time."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import nearkin
from nearkin import KNNClassifier
from nearkin.model import edit
from nearkin.reading import read_rows

ROWS = 400
COUNT = np.arange(ROWS)
DAYS = np.datetime64("2023-01-01") + COUNT
RANDOM = np.random.default_rng(0)
X, NOISE = RANDOM.normal(size=(2, ROWS))
STEADY = np.where(X > 0, "a", "b")
# The rule turns round half way, while the classes keep their shares.
TURNING = np.where((X > 0) == (COUNT < ROWS / 2), "a", "b")
BIRTHS = np.datetime64("1950-01-01") + RANDOM.integers(0, 18_000, ROWS)


def frame(y=STEADY, **columns):
    return pd.DataFrame({**columns, "x": X, "class": y})


def fitted(table, **parameters):
    estimator = KNNClassifier(3, metric="euclidean", weights="uniform", scale="minmax")
    return estimator.set_params(**parameters).fit(table.drop(columns="class"), table["class"])


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (frame(sold=DAYS), "sold"),
        (frame(sold=DAYS).sample(frac=1, random_state=0), "sold"),
        (frame(joined=DAYS - 900, sold=DAYS, dob=BIRTHS), "sold"),
        (frame(date=np.datetime64("1980-01-01") + COUNT**2 // 10), "date"),
        (frame(dateOfBirth=DAYS), None),
        (frame(出生日期=DAYS), None),
        (frame(nacido=np.sort(BIRTHS)), None),
        (frame(cancelled=pd.Series(DAYS).where(COUNT % 2 == 0)), None),
        (frame(week=COUNT // 7), "week"),
        (frame(week=RANDOM.permutation(COUNT // 7)), None),
        (frame(seen=1_700_000_000 + COUNT * 3600), "seen"),
        (frame(age=COUNT // 7), None),
        (frame(level=np.sort(NOISE)), None),
        (frame(id=COUNT + 1), None),
        (frame(TURNING, id=COUNT + 1), "id"),
        (frame(TURNING, id=COUNT + 1).sample(frac=1, random_state=0), "id"),
        (frame(TURNING, id=COUNT + 1, level=np.sort(NOISE)), None),
        (frame(np.sort(STEADY), id=COUNT + 1), None),
        (frame(np.sort(STEADY), t=COUNT + 1), None),
    ],
)
def test_an_order_is_found_alike_in_a_file_and_a_frame(saved, table, expected):
    data = nearkin.read(saved(table.to_csv(index=False)))
    assert any("orders the rows" in note for note in data.notes) == bool(expected)
    for schema in (data.schema, fitted(table).model_.schema):
        assert (schema.time and schema.time.name) == expected


def test_the_caller_settles_the_order(saved):
    table = frame(sold=DAYS, level=NOISE, kind=STEADY)
    path = saved(table.to_csv(index=False))
    assert nearkin.read(path, time=False).schema.time is None
    assert fitted(table, time=False).model_.training.times is None
    assert KNNClassifier(3, time=False).fit(nearkin.read(path)).model_.training.times is None
    np.testing.assert_array_equal(fitted(table, time="level").model_.training.times, NOISE)
    np.testing.assert_allclose(nearkin.read(path, time=2, ignore="level").times, NOISE)
    for column, problem in (("kind", "neither dates"), ("class", "the label"), ("z", "no column")):
        with pytest.raises(nearkin.NearkinError, match=problem):
            nearkin.read(path, time=column)


@pytest.mark.parametrize("column", ["id", "day"])
def test_each_row_keeps_its_time_through_edits_and_the_file(tmp_path, column):
    table = frame(TURNING, **{column: COUNT + 1 if column == "id" else COUNT * 1.0 + 1})
    model = fitted(table[:300]).add(table[:299:-1].drop(columns="class"), TURNING[:299:-1])
    model.remove([1, 2]).save(tmp_path / "m.nearkin")
    training = nearkin.load(tmp_path / "m.nearkin").model_.training
    assert (column in training.schema.features) == (column == "day")
    assert training.times.tolist() == [*range(3, 301), *range(400, 300, -1)]
    assert training.take(np.array([5, 0])).times.tolist() == [8, 3]


@pytest.mark.parametrize(
    ("row", "time"), [({}, ROWS + 1), ({"id": "new"}, ROWS + 1), ({"id": 7}, 7)]
)
def test_added_rows_bring_their_time_or_else_are_the_latest(saved, row, time):
    estimator, rows = fitted(frame(TURNING, id=COUNT + 1)), pd.DataFrame([row | {"x": 0.5}])
    path = saved(rows.assign(**{"class": "a"}).to_csv(index=False))
    from_file = edit.add(estimator.model_, read_rows(path, estimator.model_.schema, labelled=True))
    for model in (from_file, estimator.add(rows, ["a"]).model_):
        assert model.training.times[-2:].tolist() == [ROWS, time]


def test_the_hotel_is_dated_even_when_shuffled_and_other_tables_have_no_order(data_dir, saved):
    hotel = pl.read_csv(data_dir / "time/hotel.csv.gz").sample(fraction=1, shuffle=True, seed=0)
    assert nearkin.read(saved(hotel.write_csv())).schema.time.name == "arrival_date"
    for path in (*(data_dir / "tables").glob("*.csv"), data_dir / "wild/glass.data"):
        assert nearkin.read(path).schema.time is None

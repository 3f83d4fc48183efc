"""A row's number finds it in its file, and a column that numbers the rows is no feature."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from nearkin import read
from nearkin.io.options import ReadOptions
from nearkin.reading import read_batches, read_rows
from nearkin.tables.frames import from_frame
from nearkin.tables.pieces import cut

RANDOM = np.random.default_rng(0)
RISING = 1000 + RANDOM.integers(1, 9, 300).cumsum()


def test_rows_are_counted_as_a_spreadsheet_shows_them(saved):
    path = saved('Survey\nx,note,class\n1,"two\nlines",a\n\n3,b,\n,,\n5,c,b\n')
    data = read(path, ignore="note")
    assert data.numbers.tolist() == [1, 5]
    assert read_rows(path, data.schema).numbers.tolist() == [1, 3, 5]
    assert read_rows(path, data.schema, labelled=True).numbers.tolist() == [1, 5]


def test_numbers_run_on_through_blocks_and_batches(saved, small_blocks):
    lines = ("\n" if n in (700, 701, 1500) else f"{n}.5,{'ab'[n % 2]}\n" for n in range(1, 2000))
    data = read(path := saved("x,class\n" + "".join(lines)))
    for rows in (
        data,
        read_rows(path, data.schema),
        *read_batches(path, data.schema, batch_rows=99),
    ):
        np.testing.assert_array_equal(rows.row_numbers, rows.rows[:, 0] - 0.5)


def test_numbers_run_on_through_parquet_pieces(tmp_path):
    for part in range(2):
        frame = pl.DataFrame({"x": np.arange(10) + 10 * part + 1.5, "class": list("ab") * 5})
        frame.write_parquet(tmp_path / f"{part}.parquet")
    schema = read(tmp_path).schema
    for piece in cut(tmp_path, 8):
        rows = piece.read(schema, ReadOptions())
        np.testing.assert_array_equal(rows.row_numbers, rows.rows[:, 0] - 0.5)


@pytest.mark.parametrize(
    ("name", "values", "aside"),
    [
        ("rec", RISING, True),
        ("rec", RANDOM.permutation(RISING), True),
        ("rec", RANDOM.integers(1, 80, 100).cumsum(), True),
        ("price", RISING, False),
        ("x", np.sort(RANDOM.integers(18, 80, 300)), False),
        ("x", np.unique(RANDOM.lognormal(12, 0.5, 300).astype(int)), False),
        ("x", np.unique(RANDOM.normal(5000, 900, 60).astype(int)), False),
        ("x", 1700 + RANDOM.integers(1, 6, 80).cumsum(), False),
        ("x", np.arange(400, 1000, 5), False),
    ],
)
def test_a_record_number_with_gaps_is_set_aside_and_a_sorted_measurement_is_not(
    saved, name, values, aside
):
    frame = pd.DataFrame({name: values, "noise": np.arange(len(values)) % 7})
    file = read(saved(frame.assign(label=np.arange(len(values)) % 2).to_csv(index=False)))
    for data in (file, from_frame(frame)):
        assert (name in data.schema.ignored) == aside

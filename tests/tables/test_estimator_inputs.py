"""What a caller passes to an estimator keeps its names, its gaps and its weights."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from nearkin import read
from nearkin.estimators.inputs import features

TABLE = "id,day,x,class\n" + "".join(f"r{n},2024-01-{n + 1:02},{n}.5,{n % 2}\n" for n in range(30))


def test_a_frame_from_a_file_is_taken_as_the_file(saved):
    file = read(path := saved(TABLE))
    frame = features(pd.read_csv(path).drop(columns="class"), None, "")
    assert frame.schema.columns == file.schema.columns
    np.testing.assert_array_equal(frame.rows, file.rows)


def test_a_list_of_pandas_rows_is_matched_by_name():
    frame = pd.DataFrame({"a": [1.5, 2.5], "b": [7.0, 8.0]})
    rows = [row for _, row in frame[["b", "a"]].iterrows()]
    np.testing.assert_array_equal(features(rows, features(frame, None, "").schema, "").rows, frame)


@pytest.mark.parametrize("form", [np.ma.asarray, list])
def test_masked_cells_are_gaps(form):
    X = form(np.ma.masked_equal([[1, -9], [3, 4]], -9))
    np.testing.assert_array_equal(features(X, None, "").rows, [[1, np.nan], [3, 4]])


def test_a_dataset_keeps_its_weights_and_numbers_under_a_schema(saved):
    data = replace(read(saved(TABLE)), weights=np.arange(30.0), numbers=np.arange(5, 35))
    taken = features(data, data.schema, "")
    assert (taken.weights[7], taken.numbers[7]) == (7, 12)

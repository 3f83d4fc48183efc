"""A frame is read alike however long it is, and whichever library holds it."""

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pytest

from nearkin import NearkinError
from nearkin.tables.frames import from_frame

COLUMNS = {
    "float": pd.Series([0.1, np.nan, 3.0]),
    "single": pd.Series([0.1, 2.5, 3.0], dtype="float32"),
    "large": pd.Series([2**63 + 1, 5, 7], dtype="uint64"),
    "nullable": pd.Series([1, None, 3], dtype="Int64"),
    "boolean": pd.Series([True, False, True]),
    "words": pd.Series(["a b", "c", "NA"], dtype=object),
    "gaps": pd.Series(["red", np.nan, None], dtype=object),
    "strings": pd.Series(["1.5", "2", None], dtype="string"),
    "digits": pd.Series(["1", "2", "3"], dtype=object),
    "codes": pd.Series(["1", "2", "3"], dtype="category"),
    "date": pd.to_datetime(pd.Series(["2020-01-01", None, "2021-03-04"])),
}


@pytest.mark.parametrize(
    "convert", [lambda X: X, nw.from_native, pl.from_pandas, lambda X: pl.from_pandas(X).lazy()]
)
def test_a_few_rows_are_read_as_they_are_among_many(convert):
    long = pd.concat([pd.DataFrame(COLUMNS)] * 700, ignore_index=True)
    whole = from_frame(long)
    for frame in (long, long[:9]):
        kinds = [column.kind for column in from_frame(convert(frame)).schema.columns]
        assert kinds == [column.kind for column in whole.schema.columns]
    for part in (slice(0, 1), slice(1, 2), slice(0, 3), slice(None)):
        read = from_frame(convert(long[part]), whole.schema)
        assert read.schema == whole.schema
        np.testing.assert_array_equal(read.rows, whole.rows[part])


@pytest.mark.parametrize("convert", [lambda X: X, pl.from_pandas, lambda X: X.to_dict("records")])
def test_a_few_plain_rows_keep_their_order_their_new_categories_and_their_errors(convert):
    schema = from_frame(pd.DataFrame({"a": [0.5, 2], "town": ["York", "Bath"], "b": [4, 4]})).schema
    new = pd.DataFrame({"b": [7, 2**60], "town": ["Hull", "york"], "a": [np.nan, 1.5]})
    read = from_frame(convert(new), schema)
    assert read.schema.columns[1].categories == ("Bath", "York", "Hull")
    np.testing.assert_array_equal(read.rows, [[np.nan, 2, 7], [1.5, 1, 2**60]])
    with pytest.raises(NearkinError, match=r'row 1 .*column "a".*infinity'):
        from_frame(convert(new.assign(a=[1, np.inf])), schema)


LARGE = 2**53 + 1


@pytest.mark.parametrize(
    ("training", "new"),
    [
        (
            pd.DataFrame({"c": pd.Categorical([LARGE, LARGE + 2] * 30)}),
            pd.DataFrame({"c": pd.Categorical([LARGE, None] * 30)}),
        ),
        (
            pl.DataFrame({"c": pl.Series([1, 9] * 30).cast(pl.Date)}),
            pl.DataFrame({"c": pl.Series([3_000_000] * 60).cast(pl.Date)}),
        ),
        (pl.DataFrame({"c": [0.5, 2] * 30}), pl.DataFrame({"c": [3] * 60}, {"c": pl.Int128})),
        (pl.DataFrame({"c": [0.5, 2] * 30}), pl.DataFrame({"c": [0.1] * 60}, {"c": pl.Float32})),
    ],
    ids=["large categories", "a far date", "Int128", "Float32"],
)
def test_cells_that_python_would_change_are_read_alike_in_a_short_frame(training, new):
    schema = from_frame(training).schema
    whole = from_frame(new, schema).rows
    np.testing.assert_array_equal(from_frame(new.head(2), schema).rows, whole[:2])

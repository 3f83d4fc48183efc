import numpy as np
import polars as pl
import pytest
from made_up_tables import textbook

from nearkin import NearkinError
from nearkin.tables.transformer import TableTransformer


def distances(columns, query, **settings):
    """From the query to each training row, in the rows' order."""
    X = pl.DataFrame(columns)
    found, rows = textbook(1, **settings).fit(X, [0] * len(X)).kneighbors([query], len(X))
    return found[0][np.argsort(rows[0])]


@pytest.mark.parametrize(
    ("scale", "expected"),
    [
        ("none", [0, 1, 2, 9]),
        ("minmax", [0, 1 / 9, 2 / 9, 1]),
        ("standard", np.array([0, 1, 2, 9]) / np.std([0, 1, 2, 9])),
        ("rank", [0, 0.25, 0.5, 0.75]),
    ],
)
def test_each_scale_gives_its_distances(scale, expected):
    np.testing.assert_allclose(distances({"x": [5, 6, 7, 14]}, {"x": 5}, scale=scale), expected)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "hamming"])
@pytest.mark.parametrize("towns", [["a", "b"], ["a", "b", "c"], ["a", "b", None]])
def test_different_categories_are_one_apart_and_an_unseen_one_is_equally_far(metric, towns):
    found = distances({"town": towns}, {"town": "a"}, metric=metric)
    np.testing.assert_allclose(found, [0] + [1] * (len(towns) - 1))
    assert np.ptp(distances({"town": towns}, {"town": "z"}, metric=metric)) == 0


def test_constant_and_empty_columns_add_no_distance():
    columns = {"x": [0, 4], "same": [7, 7], "word": ["a", "a"], "empty": [np.nan, np.nan]}
    assert distances(columns, {"x": 1, "same": 99, "word": "b", "empty": 5}).tolist() == [1, 3]


def test_a_training_rows_missing_number_is_near_the_median_but_not_at_it():
    assert distances({"x": [0, 2, 9, None]}, {"x": 2}).tolist() == [2, 0, 7, 0.5]


def test_a_new_rows_missing_number_adds_no_distance():
    assert distances({"x": [0, 2, 9], "y": [1, 5, 3]}, {"x": None, "y": 0}).tolist() == [1, 5, 3]


def test_a_value_too_large_to_square_names_its_column():
    with pytest.raises(NearkinError, match='Row 2: column "x"'):
        distances({"x": [0.0, 1e200]}, {"x": 0})


def test_an_unscaled_constant_column_stays_where_the_metric_is_not_shift_invariant():
    X = np.array([[1.0, 1], [1, 2], [1, 10], [1, 20]])
    data = textbook().fit(X, [0, 0, 1, 1]).model_.training.dataset()
    fitted = TableTransformer.fit(data, "none", 2.0, shift_invariant=False)
    restored = TableTransformer.from_state(fitted.state(), data.schema)
    for transformer in fitted, restored.refit(data, 1), restored.forget(data, {}, 1):
        assert transformer.transform(X).tolist() == X.tolist()

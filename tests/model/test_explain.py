import json

import numpy as np
import polars as pl
import pytest
from made_up_tables import people, textbook

from nearkin import KNNClassifier, KNNRegressor


@pytest.mark.parametrize("estimator", [KNNClassifier(), textbook(4, class_weight="balanced")])
def test_the_shares_add_up_to_the_vote_that_was_cast(estimator):
    X, y = people()
    fitted = estimator.fit(X, y)
    chances = fitted.predict_proba(X[:40])
    for row, why in enumerate(fitted.explain(X[:40])):
        assert why.prediction == fitted.predict(X[row])[0]
        assert list(why.probabilities.values()) == chances[row].tolist()
        for label, vote in why.votes.items():
            cast = sum(one.share for one in why.neighbours if one.label == label)
            assert cast == pytest.approx(vote, abs=1e-8)


def test_the_shares_give_the_prediction_in_regression():
    X, _ = people()
    (why,) = KNNRegressor().fit(X, np.arange(len(X)) / 7).explain(X[0])
    assert sum(one.share * one.label for one in why.neighbours) == pytest.approx(why.prediction)


def test_neighbours_carry_their_ids_values_and_the_columns_that_differ():
    X = pl.DataFrame({"size": [10, 13, 90], "town": ["Oslo", "Oslo", "Rome"]})
    fitted = textbook(2).fit(X, ["a", "b", "b"], ids=["007", "008", "009"])
    (why,) = fitted.explain([{"town": "Oslo", "size": 11}])
    assert [(one.id, one.label, one.distance) for one in why.neighbours] == [
        ("007", "a", 1),
        ("008", "b", 2),
    ]
    assert why.neighbours[0].values == {"size": 10, "town": "Oslo"}
    assert why.neighbours[0].gaps == {"size": 1, "town": 0}
    assert (why.near_in, why.far_in) == (["size"], [])
    assert json.loads(json.dumps(why.to_dict()))["neighbours"][1]["share"] == 0.5


def test_no_column_is_both_near_and_far_and_no_empty_cell_is_named():
    X, y = people(300)
    for why in KNNClassifier().fit(X, y).explain(X):
        assert not set(why.near_in) & set(why.far_in)
        assert all(why.values[name] is not None for name in why.near_in + why.far_in)


def test_a_crowd_of_tied_rows_is_counted_beyond_the_list():
    (why,) = textbook(1).fit(np.zeros((1500, 1)), [0] * 1500).explain([[0]])
    assert (len(why.neighbours), why.unlisted) == (1000, 500)
    assert why.unlisted_share == pytest.approx(1 / 3)
    assert "and 1,490 more" in str(why)


def test_printing_shows_control_characters_as_text():
    (why,) = textbook(1).fit([[0], [1]], ["\x1b[2Jgone", "b"]).explain([[0]])
    assert "\x1b" not in str(why)
    assert "\\x1b[2Jgone" in str(why)

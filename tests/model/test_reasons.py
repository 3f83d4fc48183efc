"""A reason names values that point toward the answer, and counts the vote as it was cast."""

import json
import re
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from made_up_tables import people, textbook
from showcase import SCRIPT, digits, mixed

from nearkin import KNNClassifier, KNNRegressor
from nearkin.model.explain import explain
from nearkin.model.model import Model


def reason(estimator, X, y, row, **given):
    return estimator.fit(X, y, **given).explain([row])[0].reason


def customers():
    """Those who call often leave. The shoe size tells nothing."""
    calls = np.array([1] * 120 + [0, 2, 4, 5, 6] * 16)
    shoe = np.random.default_rng(0).integers(36, 46, len(calls))
    return pl.DataFrame({"shoe": shoe, "calls": calls}), pl.Series("churn", calls > 3)


def test_a_reason_names_the_value_that_tells_and_not_one_that_is_only_unusual():
    text = reason(textbook(9, scale="standard"), *customers(), {"shoe": 45, "calls": 5})
    assert re.fullmatch(
        r"calls is 5, where most rows have 1\. All of its \d+ nearest rows have .*True\.", text
    )


def test_a_value_that_points_away_from_the_answer_is_not_named():
    X = pl.DataFrame({"x": [0.0] * 40 + [9.0] * 20, "town": ["a"] * 37 + ["b"] * 23})
    text = reason(textbook(3), X, ["no"] * 40 + ["yes"] * 20, {"x": 0, "town": "b"})
    assert text == "x is 0, as in most rows. All of its 3 nearest rows have the label no."


@pytest.mark.parametrize(
    ("cells", "own", "words"),
    [
        ([n // 2 for n in range(60)], 28, "is 28, well above the median of 14"),
        ([30 - n // 2 for n in range(60)], 6, "is 6, below the median of 15"),
        (["a", "b"] * 20 + ["c"] * 20, "c", "is c, as in 33% of rows"),
        ([*range(40), *[None] * 20], None, "is missing, as in 33% of rows"),
        (
            [date(2020, 1, 1) + timedelta(day) for day in range(60)],
            date(2020, 2, 20),
            "is 2020-02-20, after the median of 2020-01-30",
        ),
    ],
)
def test_each_kind_of_cell_is_compared_with_the_training_rows(cells, own, words):
    X = pl.DataFrame({"it": cells, "same": [1] * 60})
    text = reason(textbook(3, scale="minmax"), X, [0] * 40 + [1] * 20, {"it": own, "same": 1})
    assert text.startswith(f"it {words}. ")


@pytest.mark.parametrize("estimator", [KNNClassifier(), textbook(4, class_weight="balanced")])
def test_the_counts_are_those_of_the_listed_neighbours_in_any_batch(estimator):
    X, y = people()
    together = estimator.fit(X, y).explain(X[:40])
    for row, why in enumerate(together):
        own, count = re.search(r"(\w+) of its (\d+) nearest", why.reason).groups()
        agreeing = sum(one.label == why.prediction for one in why.neighbours)
        assert int(count) == len(why.neighbours)
        assert agreeing == (int(own) if own.isdecimal() else int(count))
        assert why.reason == estimator.explain(X[row])[0].reason
        assert why.reason in str(why) and json.dumps(why.to_dict()["reason"])


@pytest.mark.parametrize(
    ("changes", "ending"),
    [
        ({"weights": "distance"}, "but nearness gives it 95% of the vote."),
        ({"class_weight": {"a": 6, "b": 1}}, "but weights give it 75% of the vote."),
    ],
)
def test_a_minority_that_wins_is_said_to(changes, ending):
    text = reason(textbook(3, **changes), [[0.1], [4], [-4], [50]], list("abbb"), [0])
    assert text.endswith(f"Only 1 of its 3 nearest rows has the label a, {ending}")


def test_an_answer_that_costs_decide_is_said_to():
    costly = textbook(3, costs={("a", "b"): 10})
    assert reason(costly, [[1], [4], [-4], [50]], list("abbb"), [0]).endswith(
        "Only 1 of its 3 nearest rows has the label a, but that answer has the least expected cost."
    )


def test_a_tied_vote_is_said_to_be_one():
    text = reason(textbook(2), [[1], [-2], [50]], list("abb"), [0])
    assert text.endswith("has the label a, and the tied vote goes to that class.")


def test_a_quantity_gets_the_range_and_the_mean_of_its_neighbours():
    X = pl.DataFrame({"area": np.arange(100)})
    text = reason(textbook(3, KNNRegressor), X, np.arange(100) * 100.0, {"area": 95})
    assert text == (
        "area is 95, well above the median of 49. "
        "Its 3 nearest rows have label from 9,400 to 9,600, with a weighted mean of 9,500."
    )


def test_unknown_cells_are_not_named():
    fitted = textbook(3, scale="standard").fit(*customers())
    some, none = fitted.explain([{"shoe": 40, "calls": None}, {"shoe": None, "calls": None}])
    assert "calls" not in some.reason and "By the values that are known, " in some.reason
    assert none.reason.startswith("No value is known, and 152 of the 200 training rows have")


def test_pictures_and_blanks_have_reasons():
    data = digits()
    rows = np.stack([data.rows[3], np.zeros_like(data.rows[3])])
    digit, blank = explain(Model.fit(data), replace(data.take([3, 4]), rows=rows))
    assert "nearest picture" in digit.reason and f"the label {digit.prediction}" in digit.reason
    assert blank.reason == "No writing was found."


def test_a_notebook_shows_a_short_table_in_which_text_stays_text():
    (why,) = explain(Model.fit(mixed()), mixed().take([0]))
    html = why._repr_html_()
    assert SCRIPT not in html and "&lt;script&gt;" in html
    assert html.count("<tr>") == 2 + min(5, len(why.neighbours))

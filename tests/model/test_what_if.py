"""What-if gives few changes, from one real row, that truly give the other answer."""

import json
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from showcase import BOOK, FIXED, MATH, SCRIPT, digits, mixed, numbers

from nearkin import NearkinError
from nearkin.data import Dataset
from nearkin.model.model import Model
from nearkin.model.what_if import CAVEAT, what_if
from nearkin.tables.records import from_records


@pytest.fixture(scope="module")
def model():
    return Model.fit(mixed(), FIXED)


def values(data, row):
    return {c.name: c.value(x) for c, x in zip(data.schema.columns, data.rows[row], strict=True)}


def summed(rows, columns):
    """The class is the sign of the sum, so a row far from the border needs many changes."""
    data = numbers(rows, columns)
    cells = np.random.default_rng(1).choice([-1.0, 1.0], data.rows.shape)
    return replace(data, rows=cells, y=(cells.sum(axis=1) > 0).astype(int))


@pytest.mark.parametrize("target", [None, "_under"])
def test_the_changes_are_a_real_rows_and_give_the_answer_when_typed_in(model, target):
    data = mixed()
    results = what_if(model, data.take(range(24)), target)
    assert [bool(one.changes) for one in results] == [one.original != target for one in results]
    for row, one in enumerate(results):
        changed = from_records([values(data, row) | one.changes], model.schema)
        assert model.predict(changed).values[0] == one.prediction == (target or one.prediction)
        if one.changes:
            example = data.ids.tolist().index(one.example)
            assert one.changes.items() <= values(data, example).items()
            assert data.y[example] == one.prediction != one.original
            assert str(one).endswith(CAVEAT) and json.dumps(one.to_dict())
        else:
            assert str(one) == "The answer is _under already."


def test_no_fewer_changes_would_do():
    data = summed(900, 9)
    model, sizes = Model.fit(data, FIXED), set()
    asked = Dataset(data.schema, 2 * np.tri(9) - 1)
    for row, one in zip(asked.rows, what_if(model, asked), strict=True):
        sizes.add(len(one.changes))
        for size in range(1, len(one.changes)):
            for columns in combinations(range(9), size):
                rows = np.where(np.isin(range(9), columns), data.rows[data.y != one.original], row)
                assert (model.predict(Dataset(data.schema, rows)).values == one.original).all()
    assert sizes >= {1, 2, 3}


def test_a_row_that_needs_many_changes_gets_them():
    data = numbers(60, 30)
    data.rows[:] = data.rows / 20 + data.y[:, None]
    (one,) = what_if(Model.fit(data, FIXED), data.take([0]))
    assert one.prediction == 1 and 12 <= len(one.changes) <= 16


def test_fixed_columns_are_held_and_finding_nothing_is_said_plainly(model):
    asked = mixed().take(range(12))
    results = what_if(model, asked, fixed=[SCRIPT])
    assert any(one.changes for one in results)
    assert not any(SCRIPT in one.changes for one in results)
    one = what_if(model, asked, MATH, model.schema.features)[0]
    assert (one.changes, one.prediction, one.example) == ({}, None, None)
    assert str(one).startswith(f"No change was found that gives {MATH}, with ")


def test_the_batch_and_the_order_of_rows_and_columns_change_nothing(model):
    data = mixed()
    schema = replace(data.schema, columns=data.schema.columns[::-1])
    turned = replace(data, schema=schema, rows=data.rows[:, ::-1].copy())
    other = Model.fit(turned.take(np.random.default_rng(0).permutation(len(data))), FIXED)
    for row, one in enumerate(what_if(model, data.take(range(20)))):
        assert what_if(other, turned.take([row])) == [one]


def test_a_question_that_cannot_be_answered_is_refused(model):
    for asked, data, given, words in [
        (model, mixed(), {"target": "maybe"}, "not a class"),
        (model, mixed(), {"fixed": "height"}, 'no column "height"'),
        (Model.fit(mixed("regression"), FIXED), mixed(), {}, "a quantity"),
        (Model.fit(digits(50), BOOK), digits(1), {}, "reads pictures"),
    ]:
        with pytest.raises(NearkinError, match=words):
            what_if(asked, data, **given)


def test_a_model_of_one_class_and_no_rows_are_no_errors():
    data = numbers(10, classes=1)
    model = Model.fit(data, FIXED)
    assert str(what_if(model, data)[0]) == "No change was found that gives another answer."
    assert what_if(model, data.take([])) == []

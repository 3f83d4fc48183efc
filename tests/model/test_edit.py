import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from made_up_tables import noisy, people, textbook

import nearkin
from nearkin import KNNClassifier, NearkinError


def test_adding_rows_equals_fitting_on_all_with_the_same_fixed_settings():
    X, y = people()
    grown = textbook(scale="standard").fit(X[:5], y[:5]).add(X[5:], y[5:])
    np.testing.assert_allclose(
        grown.predict_proba(X), textbook(scale="standard").fit(X, y).predict_proba(X)
    )


def test_add_then_remove_keeps_the_settings_and_restores_the_answers():
    X, y = people()
    fitted = KNNClassifier().fit(X, y)
    settings, chances = fitted.settings_, fitted.predict_proba(X)
    new = pl.DataFrame({"age": [500] * 80, "town": "Lima", "member": True})
    fitted.add(new, ["maybe"] * 80)
    assert fitted.settings_ == settings
    assert fitted.predict(new[0]) == ["maybe"]
    fitted.remove(range(201, 281))
    assert fitted.classes_.tolist() == ["no", "yes"]
    np.testing.assert_allclose(fitted.predict_proba(X), chances)


def test_ids_are_stable_and_never_reused():
    fitted = textbook(1).fit([[0], [1], [2]], [0, 1, 0]).remove([1, 3]).add([[5]], [1])
    assert fitted.ids_.tolist() == [2, 4]
    assert fitted.explain([[5]])[0].neighbours[0].id == 4


def test_a_new_row_cannot_take_an_id_that_is_in_use():
    fitted = textbook(1).fit([[0], [1]], [0, 1], ids=["a", "b"]).add([[5]], [1], ids=["a"])
    assert fitted.ids_.tolist() == ["a", "b", "a#3"]


@pytest.mark.parametrize(
    ("old", "new", "classes"),
    [
        ([1, 2], "2", [1, 2]),
        ([1, 2], 10, [1, 2, 10]),
        ([1, 2], "x", ["1", "2", "x"]),
        (["a", "b"], "B ", ["a", "b"]),
    ],
)
def test_a_new_label_joins_the_class_that_it_spells(old, new, classes):
    assert textbook(1).fit([[0], [1]], old).add([[2]], [new]).classes_.tolist() == classes


@pytest.mark.parametrize(
    ("ids", "message"),
    [([1, 99], 'no row with the id "99"'), ([1, 2, 3], "every row"), ([1], "k is 3")],
)
def test_a_refused_removal_removes_nothing(ids, message):
    fitted = textbook().fit([[0], [1], [2]], [0, 1, 0])
    with pytest.raises(NearkinError, match=message):
        fitted.remove(ids)
    assert fitted.ids_.tolist() == [1, 2, 3]


WRITER = """
import sys, numpy as np
from nearkin.data import Dataset
from nearkin.model import edit
from nearkin.model.file import storage
def grow(model):
    return edit.add(model, Dataset(model.schema, np.ones((1, 6)), np.array([1])))
for _ in range(15):
    storage.update(sys.argv[1], grow)
"""


def test_two_writers_lose_no_rows(tmp_path):
    path = tmp_path / "model.nearkin"
    textbook().fit(*noisy(20)).save(path)
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, path]) for _ in range(2)]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert nearkin.load(path).ids_.tolist() == list(range(1, 51))

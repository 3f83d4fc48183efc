import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from made_up_tables import noisy, people, textbook

import nearkin
from nearkin import KNNClassifier, NearkinError
from nearkin.tables.frames import from_frame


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
        (["a", "b"], "b", ["a", "b"]),
        (["a", "b"], "A", ["A", "a", "b"]),
        (["a", "b"], "b ", ["a", "b", "b "]),
    ],
)
def test_a_new_label_joins_only_the_class_that_it_is(old, new, classes):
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


def test_ids_are_the_numbers_in_the_file_and_positions_count_fitted_rows(tmp_path):
    data = textbook(1).fit([[0], [1], [2]], [0, 1, 0]).model_.training.dataset()
    textbook(1).fit(replace(data, numbers=np.array([1, 4, 6]))).remove(6).save(tmp_path / "m")
    fitted = nearkin.load(tmp_path / "m").add([[5], [9]], [1, 1])
    assert fitted.ids_.tolist() == [1, 4, 7, 8]
    assert fitted.kneighbors([[1], [9]], 1, return_distance=False).tolist() == [[1], [4]]


def test_added_rows_keep_their_weights():
    fitted = textbook(1).fit([[0], [1]], [0, 1])
    new = replace(fitted.model_.training.dataset(), weights=np.array([0.0, 5.0]))
    assert fitted.add(new).model_.training.weights.tolist() == [1, 1, 5]


def test_a_class_weight_finds_its_class_as_typed_unless_two_could_be_meant():
    training = textbook(1).fit([[0], [1], [2]], ["Aa", "aa", "Yes"]).model_.training
    assert [training.find_class(name) for name in ("aa", "Aa", "AA", "yes")] == [2, 0, None, 1]
    assert textbook(1).fit([[0], [1]], [3, 5]).model_.training.find_class("5") == 1


def staff(towns, rows, seed=0):
    """A table in which salary and town both tell the label."""
    random = np.random.default_rng(seed)
    town, salary = np.arange(rows) % towns, random.normal(50_000, 9000, rows)
    X = pl.DataFrame({"salary": salary, "town": [f"town{n:03}" for n in town]})
    X = X.with_columns(pl.col("town").cast(pl.Categorical), noise=random.normal(size=rows))
    return X, np.where(salary + 9000 * (town % 2) > 54_000, "yes", "no")


def points(fitted, X):
    return fitted.model_.transformer.transform(from_frame(X, fitted.model_.schema).rows)


@pytest.mark.parametrize("scale", ["minmax", "standard", "rank", "auto"])
@pytest.mark.parametrize(("towns", "rows"), [(1, 40), (5, 40), (300, 900)])
@pytest.mark.parametrize("place", [0, 0.5, 1])
def test_the_file_keeps_nothing_that_only_a_removed_row_had(scale, towns, rows, place, tmp_path):
    X, y = staff(towns, rows)
    salary = np.quantile(X["salary"], place) + (place - 0.5) * 1000
    hers = pl.DataFrame({"salary": salary, "town": "town000Zermatt", "noise": 0.123}, X.schema)
    fitted = KNNClassifier(3, scale=scale, class_weight={"ceo": 2}).fit(
        pl.concat([X, hers]),
        [*y, "ceo"],
        groups=[*map(str, range(rows)), "board"],
        ids=[*map(str, range(rows)), "alice"],
    )
    assert (fitted.settings_["learned"] == "weights") == (scale == "auto")
    fitted.save(tmp_path / "before")
    before = points(fitted, X)
    fitted.remove("alice").save(tmp_path / "after")
    for trace in b"alice", b"Zermatt", b"ceo", b"board", *np.array([salary, 0.123]).view("V8"):
        assert bytes(trace) in (tmp_path / "before").read_bytes()
        assert bytes(trace) not in (tmp_path / "after").read_bytes()
    if scale == "auto":
        after = points(nearkin.load(tmp_path / "after"), X)
        gaps = [np.abs(p[1:] - p[:-1]).sum(axis=1) for p in (before, after)]
        np.testing.assert_allclose(*gaps)


def test_clip_bounds_do_not_give_a_removed_extreme_away():
    X, y = staff(2, 40)
    fitted = KNNClassifier(3).fit(X, y).remove(int(X["salary"].arg_max()) + 1)
    line = next(d for d in fitted.model_.transformer.encoding.dimensions() if d.column == 0)
    assert np.dot(line.knots, [0.25, 0.75]) == pytest.approx(X["salary"].sort()[-2])


def test_removing_a_category_from_a_wide_column_moves_no_other_row():
    X, y = staff(300, 600)
    fitted = textbook().fit(X, y)
    before = points(fitted, X[1:300])
    after = points(fitted.remove([1, 301]), X[1:300])
    gaps = [np.abs(p[1:] - p[:-1]).sum(axis=1) for p in (before, after)]
    np.testing.assert_allclose(*gaps)


def test_a_row_that_came_in_under_a_removed_id_is_named_and_loses_that_id():
    fitted = textbook(1).fit([[0], [1]], [0, 1], ids=["alice", "3"]).add([[5]], [1], ids=["alice"])
    with pytest.warns(UserWarning, match=r"3#3 \(was alice#3\)"):
        assert fitted.remove("alice").ids_.tolist() == ["3", "3#3"]


@pytest.mark.parametrize("scale", ["minmax", "auto"])
def test_categories_added_to_a_wide_column_differ_from_each_other_and_the_rest(scale):
    X, y = staff(300, 900)
    fitted = KNNClassifier(3, scale=scale).fit(X, y)
    assert (fitted.settings_["learned"] == "weights") == (scale == "auto")
    towns = X["town"].unique().to_list()

    def rows(names):
        return pl.DataFrame({"salary": 5e4, "town": names, "noise": 0.0})

    for step, count in enumerate([2, 1, 60]):
        new = [f"new{step}-{n}" for n in range(count)]
        fitted.add(rows(new), ["yes"] * count).remove([step + 1, step + 301, step + 601])
        towns = [town for town in towns + new if town != f"town{step:03}"]
        assert len(np.unique(points(fitted, rows([*towns, "unseen"])), axis=0)) == len(towns) + 1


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

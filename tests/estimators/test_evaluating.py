import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import nearkin
from nearkin import NearkinError, samples
from nearkin.cli import run


@pytest.fixture(scope="module")
def frame():
    data = samples.dating(150)
    return data.X.with_columns(liked=pl.Series(data.y).replace("largeDoses", "<b>much</b>"))


@pytest.fixture
def path(frame, tmp_path):
    frame.write_csv(tmp_path / "people.csv")
    return str(tmp_path / "people.csv")


def test_it_prints_as_the_command_does(path, capfd):
    run(["evaluate", path, "--preset", "book", "--folds", "3", "--cost", "didntLike:smallDoses=4"])
    costs = {("didntLike", "smallDoses"): 4}
    scores = nearkin.evaluate(nearkin.read(path), preset="book", folds=3, costs=costs)
    assert f"{scores}\n" == f"{scores!r}\n" == capfd.readouterr().out
    assert scores.cost == scores["cost"] == scores.to_dict()["cost"] > 0
    assert str(pickle.loads(pickle.dumps(scores))) == str(scores)


def test_a_path_a_frame_and_a_pair_give_the_same_scores(path, frame):
    pandas = pd.DataFrame(frame.to_dict(as_series=False)).assign(note=np.arange(150) % 7)
    ways = [
        nearkin.evaluate(path, preset="book"),
        nearkin.evaluate(frame, label="liked", preset="book"),
        nearkin.evaluate(pandas, label="liked", ignore="note", preset="book"),
        nearkin.evaluate(frame.drop("liked"), frame["liked"], preset="book"),
    ]
    assert len(set(map(str, ways))) == 1


def test_test_rows_may_come_in_any_form(frame, tmp_path):
    later = frame[100:]
    later.write_csv(path := tmp_path / "later.csv")
    tests = [path, later, nearkin.read(path), (later.drop("liked"), later["liked"])]
    found = [nearkin.evaluate(frame[:100], label="liked", test=t, preset="book") for t in tests]
    assert len(set(map(str, found))) == 1 and found[0].tested == 50


def test_the_task_follows_the_labels_unless_it_is_given(frame):
    X, few = frame.select("miles", "games").to_numpy(), np.arange(150) % 3
    assert nearkin.evaluate(X, X[:, 1] / 3, preset="book").r2 > 0.9
    assert nearkin.evaluate(X, np.arange(150) * 7, preset="book").rmse > 0
    assert len(nearkin.evaluate(X, few, preset="book").by_class) == 3
    assert nearkin.evaluate(X, few, preset="book", task="regression").rmse > 0


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "no labels"),
        ({"label": "nope"}, "not a column"),
        ({"label": "liked", "neighbours": 3}, 'no option "neighbours"'),
        ({"label": "liked", "encoding": "gbk"}, "for reading a file"),
    ],
)
def test_a_wrong_call_is_told_what_to_do(frame, keywords, message):
    with pytest.raises(NearkinError, match=message):
        nearkin.evaluate(frame, **keywords)


def test_a_notebook_gets_tables_in_which_text_stays_text(path):
    data = nearkin.read(path)
    data = data.take(np.argsort(data.y))
    for html in (data._repr_html_(), nearkin.evaluate(data, preset="book")._repr_html_()):
        assert "<table>" in html and "&lt;b&gt;much" in html and "<b>" not in html


def test_a_data_set_displays_as_a_short_table(path):
    lines = repr(nearkin.read(path)).split("\n")
    assert lines[0] == '150 rows, 3 features; the label "liked" holds 3 classes.'
    assert lines[1].split() == ["row", "miles", "games", "ice_cream", "liked"]
    assert len(lines) == 8 and lines[-1] == "  and 145 more"
    assert "pictures of" in repr(samples.digits(drawn=0))

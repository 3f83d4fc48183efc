"""A stacked distance finds what a sum over columns misses, and keeps every promise of a model."""

import copy
import io
import sys

import numpy as np
import pandas as pd
import pytest
from made_up_tables import noisy
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

import nearkin
from nearkin import KNNClassifier, KNNRegressor
from nearkin._util import progress
from nearkin.learn.stacking import backpropagation, select, trees
from nearkin.model.file import layout


def board(rows, seed=0):
    """A 4 × 4 checkerboard in x and y, with a tenth of the labels swapped, among noise."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.random((rows, 4)).round(4), columns=["x", "y", "noise", "din"])
    X["town"] = random.choice(["Leeds", "Oslo", "Turin", "西安"], rows)
    black = (X[["x", "y"]] * 4).astype(int).sum(axis=1) % 2 == 1
    return X, np.where(black ^ (random.random(rows) < 0.1), "black", "white")


X, Y = board(2600)
NEW, TRUTH = board(1500, 1)
ODD_ONE = 7
X.loc[ODD_ONE - 1, ["x", "town"]] = 1.234567, "Atlantis"


@pytest.fixture(scope="module")
def fitted():
    return KNNClassifier().fit(X, Y)


def test_an_interaction_is_found_that_quick_effort_misses(fitted):
    quick = KNNClassifier(effort="quick").fit(X, Y)
    assert (fitted.settings_["learned"], quick.settings_["learned"]) != ("stacking", "stacking")
    assert fitted.settings_["learned"] == "stacking"
    assert fitted.score(NEW, TRUTH) > max(0.86, quick.score(NEW, TRUTH))
    assert "scored alike by boosted trees" in fitted.describe()


def test_the_answer_is_the_vote_of_the_listed_rows(fitted):
    for one in fitted.explain(NEW[:10]):
        votes = sum(near.share for near in one.neighbours if near.label == one.prediction)
        assert votes == pytest.approx(one.votes[one.prediction])
        assert votes >= 0.5


def test_neighbours_still_look_alike(fitted):
    model = fitted.model_
    base, rows = model.transformer.base, fitted._rows(NEW[:100]).rows
    metric = {"manhattan": "cityblock"}.get(model.distance.metric, "euclidean")
    distances = cdist(base.transform(rows), base.transform(model.training.rows), metric)
    nearest = np.take_along_axis(distances, fitted.kneighbors(NEW[:100], 5)[1], axis=1)
    assert (distances[:, None] < nearest[:, :, None]).mean() < 0.01


def test_columns_add_up_to_the_distance_and_those_that_tell_count_most(fitted):
    model = fitted.model_
    distances, positions = fitted.kneighbors(NEW[:1], 20)
    parts = model.complete.column_distances(
        fitted._rows(NEW[:1]), model.training.rows[positions[0]]
    )
    assert parts.sum(axis=1) == pytest.approx(distances[0] ** model.distance.power)
    shares = dict(zip(X, fitted.feature_importances_, strict=True))
    assert min(shares["x"], shares["y"]) > 2 * max(shares["noise"], shares["din"], shares["town"])
    leading = [one.near_in[0] for one in fitted.explain(NEW[:40]) if one.near_in]
    assert np.isin(leading, ["x", "y"]).mean() > 0.9


def test_order_threads_and_batches_change_no_bit(fitted, capfd):
    order = np.random.default_rng(0).permutation(len(X))
    other = KNNClassifier(n_jobs=3).fit(X.iloc[order, ::-1], Y[order])
    expected = fitted.predict_proba(NEW[:200])
    assert np.array_equal(other.predict_proba(NEW[:200]), expected)
    assert np.array_equal([other.predict_proba(NEW[i : i + 1])[0] for i in range(5)], expected[:5])
    assert capfd.readouterr() == ("", "")


def test_a_training_row_is_at_distance_0_from_itself_and_is_not_flattered(fitted):
    distances, positions = fitted.kneighbors(X[:300], 1)
    assert not distances.any() and positions[:, 0].tolist() == list(range(300))
    scores = fitted.model_.transformer.scores
    own = np.mean(fitted.classes_[scores(fitted.model_.training.rows).argmax(axis=1)] == Y)
    new = np.mean(fitted.classes_[scores(fitted._rows(NEW).rows).argmax(axis=1)] == TRUTH)
    assert own < new + 0.01


def test_sets_cover_without_training_the_predictors_again(fitted, monkeypatch):
    monkeypatch.setattr(select, "fit_scores", None)
    sets = fitted.predict_set(NEW, 0.95)
    assert 0.93 < sets[fitted.classes_ == TRUTH[:, None]].mean() < 0.975
    scores, rows = fitted.model_.transformer.scores, fitted.model_.training.rows
    for fold in fitted.model_.complete.folds:
        assert not scores.chose(rows[fold.held.rows]).any()


def test_a_gap_that_training_never_had_is_not_taken_for_a_value(fitted):
    assert fitted.predict_proba(NEW[:300].assign(x=np.nan)).max(axis=1).mean() < 0.6


def test_a_saved_model_answers_alike_without_lightgbm(fitted, tmp_path, monkeypatch):
    fitted.save(tmp_path / "m.nearkin")
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    loaded = nearkin.load(tmp_path / "m.nearkin")
    assert np.array_equal(loaded.predict_proba(NEW), fitted.predict_proba(NEW))
    assert np.array_equal(loaded.predict_set(NEW[:200]), fitted.predict_set(NEW[:200]))


@pytest.mark.parametrize(
    "name", ["trees.children", "trees.features", "trees.roots", "inputs.starts"]
)
def test_an_index_that_points_outside_is_refused(fitted, name):
    header, arrays = copy.deepcopy(layout.to_state(fitted.model_))
    arrays[f"transformer.scores.{name}"].flat[-1] = 10**9
    with pytest.raises(ValueError, match="do not fit"):
        layout.from_state(header, arrays, 1)


def test_added_rows_vote_with_new_classes_and_categories(fitted):
    extra = NEW[:150].assign(town="Lima", noise=0.5, din=0.5, x=0.1, y=NEW["y"][:150] / 100)
    grown = copy.deepcopy(fitted).add(extra, ["green"] * len(extra))
    assert grown.predict(extra[:5]).tolist() == ["green"] * 5
    far = NEW["x"] > 0.5
    assert np.mean(grown.predict(NEW[far]) == fitted.predict(NEW[far])) > 0.99
    assert not grown.kneighbors(X[:50], 1)[0].any()
    back = grown.remove(range(len(X) + 1, len(X) + 151))
    assert np.mean(back.predict(NEW) == fitted.predict(NEW)) > 0.99


def test_a_removed_row_leaves_no_value_and_the_others_keep_their_scores(fitted, tmp_path):
    smaller = copy.deepcopy(fitted).remove([ODD_ONE])
    smaller.save(tmp_path / "m.nearkin")
    content = (tmp_path / "m.nearkin").read_bytes()
    assert b"Atlantis" not in content and np.float64(1.234567).tobytes() not in content
    before, after = (
        one.model_.transformer.scores(one.model_.training.rows) for one in (fitted, smaller)
    )
    assert np.array_equal(np.delete(before, ODD_ONE - 1, axis=0), after)
    assert len(smaller.model_.transformer.scores.hashes) == len(X) - 1
    assert np.mean(smaller.predict(NEW) == fitted.predict(NEW)) > 0.99


def test_a_quantity_gains_and_its_intervals_cover():
    random = np.random.default_rng(0)
    rows = random.normal(size=(3600, 6))
    y = 3 * rows[:, 0] * rows[:, 1] * rows[:, 2] + random.normal(0, 1, len(rows))
    auto, quick = (KNNRegressor(effort=e).fit(rows[:2400], y[:2400]) for e in ("auto", "quick"))
    assert auto.score(rows[2400:], y[2400:]) > quick.score(rows[2400:], y[2400:]) + 0.02
    low, high = auto.predict_interval(rows[2400:]).T
    assert 0.87 < np.mean((low <= y[2400:]) & (y[2400:] <= high)) < 0.95


def test_a_code_of_many_values_is_learned():
    random = np.random.default_rng(0)
    code, effects = random.integers(0, 400, 6000), random.normal(0, 2, 400)
    y = random.logistic(size=len(code)) < effects[code]
    frame = pd.DataFrame({"code": [f"c{one}" for one in code], "x": random.normal(size=len(code))})
    found = KNNClassifier().fit(frame[:4500], y[:4500]).predict_proba(frame[4500:])[:, 1]
    assert roc_auc_score(y[4500:], found) > roc_auc_score(y[4500:], effects[code[4500:]]) - 0.04


def test_a_rare_class_gets_enough_neighbours_to_be_ranked():
    random = np.random.default_rng(0)
    rows = random.normal(size=(30_000, 3))
    y = random.logistic(size=len(rows)) < 1.2 * rows[:, 0] - 5.7
    rare = KNNClassifier(effort="quick").fit(rows[:10_000], y[:10_000])
    some = 10_000 + np.flatnonzero(y[10_000:] | (np.arange(20_000) < 1000))
    assert rare.settings_["k"] >= 500
    few = KNNClassifier(65, effort="quick").fit(rows[:10_000], y[:10_000])
    found = [roc_auc_score(y[some], one.predict_proba(rows[some])[:, 1]) for one in (rare, few)]
    assert found[0] > found[1] + 0.05


@pytest.mark.parametrize("count", [8, 40])
def test_a_rare_class_that_lies_close_together_is_not_outvoted(count):
    random = np.random.default_rng(1)
    rows, y = random.normal(size=(20_000, 5)), np.arange(20_000) < count
    rows[y] += 3
    found = KNNClassifier(effort="quick").fit(rows, y).predict(random.normal(3, 1, (200, 5)))
    assert found.mean() > 0.7


def test_rows_of_one_group_do_not_score_each_other():
    """Each group's label is random, and its rows are alike, so only a leak could predict it."""
    random = np.random.default_rng(0)
    groups = np.arange(2400) // 8
    rows = random.normal(size=(300, 4))[groups] + random.normal(0, 0.01, (2400, 4))
    leaky = KNNClassifier().fit(rows, random.integers(0, 2, 300)[groups], groups=groups)
    assert leaky.predict_proba(random.normal(size=(300, 4))).max(axis=1).mean() < 0.62


@pytest.mark.parametrize(
    ("rows", "parameters"),
    [
        (1900, {}),
        (2100, {"effort": "quick"}),
        (2100, {"scale": "rank"}),
        (2100, {"metric": "cosine"}),
    ],
)
def test_no_predictor_is_trained_where_it_could_not_be_used(monkeypatch, rows, parameters):
    monkeypatch.setattr(select, "fit_scores", None)
    assert KNNClassifier(**parameters).fit(*noisy(rows)).settings_["learned"] != "stacking"


def test_scores_that_make_left_out_rows_worse_are_not_kept(fitted, monkeypatch):
    scores = fitted.model_.transformer.scores
    monkeypatch.setattr(select, "fit_scores", lambda *_: scores)
    other = np.where(X["noise"] > X["din"], "black", "white")
    assert KNNClassifier().fit(X, other).settings_["learned"] != "stacking"


def test_an_unknown_effort_is_refused():
    with pytest.raises(
        nearkin.NearkinError, match=r"Unknown effort 'max'\. Choose from: auto, quick"
    ):
        KNNClassifier(effort="max").fit(X, Y)


def test_a_long_fit_shows_its_progress_and_stops_at_ctrl_c(monkeypatch):
    screen, rounds, advance = io.StringIO(), [], trees._Booster.advance

    def interrupted(self):
        rounds.append(self)
        if len(rounds) == 6:
            raise KeyboardInterrupt
        return advance(self)

    monkeypatch.setattr(screen, "isatty", lambda: True)
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "BAR_AFTER_SECONDS", -1)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(trees._Booster, "advance", interrupted)
    monkeypatch.setattr(backpropagation, "_Trainer", None)
    with pytest.raises(KeyboardInterrupt):
        KNNClassifier(n_jobs=1).fit(X, Y)
    assert len(rounds) == 6 and "Fitting: Growing boosted trees" in screen.getvalue()

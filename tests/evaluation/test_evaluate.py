from dataclasses import replace

import numpy as np
import pytest
from made_up_tables import noisy
from sklearn import metrics

import nearkin
from nearkin import NearkinError
from nearkin.evaluation.diagnose import error_by_k, suspects
from nearkin.evaluation.evaluate import evaluate
from nearkin.evaluation.scores import wilson_interval
from nearkin.learn.settings import Options
from nearkin.model.model import Model
from nearkin.tables.frames import from_frame

BOOK = Options(preset="book")
NEAREST = Options(preset="book", k=1)


def table(X, y, **more):
    return replace(from_frame(X), y=np.asarray(y), **more)


def test_the_scores_agree_with_scikit_learn():
    X, y = noisy()
    y = y + (X[:, 2] > 1)
    found = evaluate(table(X, y), Options())
    answers, chances, scores = (
        found.predictions.values,
        found.predictions.probabilities,
        found.scores,
    )
    assert scores["errors"] == (answers != y).sum() == len(found.mistakes())
    assert scores["confusion"]["counts"] == metrics.confusion_matrix(y, answers).tolist()
    assert scores["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(y, answers))
    assert scores["log_loss"] == pytest.approx(metrics.log_loss(y, chances))
    assert scores["auc"] == pytest.approx(metrics.roc_auc_score(y, chances, multi_class="ovr"))
    assert scores["baseline_error_rate"] == pytest.approx(1 - np.bincount(y).max() / len(y))
    precisions = [entry["precision"] for entry in scores["by_class"]]
    assert precisions == pytest.approx(metrics.precision_score(y, answers, average=None))


def test_the_regression_scores_agree_with_scikit_learn():
    X, _ = noisy()
    data = table(X, X[:, 0])
    found = evaluate(replace(data, schema=replace(data.schema, task="regression")), BOOK)
    answers = found.predictions.values
    assert found.scores["rmse"] == pytest.approx(metrics.root_mean_squared_error(data.y, answers))
    assert found.scores["mae"] == pytest.approx(metrics.mean_absolute_error(data.y, answers))
    assert found.scores["r2"] == pytest.approx(metrics.r2_score(data.y, answers))


def test_the_interval_is_wilsons():
    assert wilson_interval(5, 100) == pytest.approx([0.02154, 0.11175], abs=1e-5)


def test_random_labels_are_no_better_than_the_baseline():
    X, _ = noisy(200, noise=40)
    found = evaluate(table(X, np.random.default_rng(5).integers(0, 2, 200)), Options())
    assert found.scores["error_rate"] > 0.4
    assert "no better than the baseline" in found.warnings[0]


def test_copies_are_not_tested_against_their_originals():
    X, y = noisy()
    once = evaluate(table(X, y), NEAREST).scores["error_rate"]
    for extra in (300, 200):
        copied = evaluate(table(np.vstack([X, X[:extra]]), np.append(y, y[:extra])), NEAREST)
        assert copied.scores["error_rate"] == pytest.approx(once, abs=0.05)
        assert f"{extra} rows look like copies" in copied.notes[0]


def test_true_repeats_are_evidence(data_dir):
    data = nearkin.read(data_dir / "tables/mushroom.csv")
    assert evaluate(table(data.X[["odor"]], data.y), Options()).scores["errors"] == 120


@pytest.mark.parametrize("split", [{}, {"holdout": 0.3}, {"holdout": 0.3, "shuffle": False}])
def test_a_group_is_never_on_both_sides(split):
    groups = np.random.default_rng(0).integers(0, 300, 300) // 3
    found = evaluate(table(*noisy(), groups=groups), BOOK, **split)
    for number, model in enumerate(found.models):
        tested = found.tested.groups[found.rounds == number].astype(str)
        assert len(tested) > 0
        assert not np.isin(tested, model.training.groups).any()


def test_a_holdout_is_stratified_seeded_and_free_of_row_order():
    X, _ = noisy(200)
    y = np.arange(200) < 40
    first = evaluate(table(X, y), BOOK, holdout=0.25)
    assert (len(first.tested), first.tested.y.sum()) == (50, 10)
    backwards = evaluate(table(X[::-1], y[::-1]), BOOK, holdout=0.25)
    assert sorted(199 - backwards.positions) == first.positions.tolist()
    other = evaluate(table(X, y), replace(BOOK, seed=1), holdout=0.25)
    assert other.positions.tolist() != first.positions.tolist()


def test_the_first_rows_of_a_sorted_file_get_a_warning():
    X, y = noisy()
    assert "sorted by their label" in evaluate(table(X, np.sort(y)), BOOK, shuffle=False).notes[0]
    assert evaluate(table(X, y), BOOK, shuffle=False).notes == []


def test_a_class_that_only_the_test_rows_have_counts_as_errors():
    data = table([[0], [1], [2]], ["a", "a", "b"])
    scores = evaluate(data, NEAREST, test=table([[0.1], [0.2]], ["a", "z"])).scores
    assert scores["confusion"] == {
        "labels": ["a", "b", "z"],
        "counts": [[1, 0, 0], [0, 0, 0], [1, 0, 0]],
    }


def test_a_missed_rare_class_names_the_option_that_helps():
    X, _ = noisy(600)
    data = table(X, X[:, 0] + np.random.default_rng(3).normal(size=600) > 2)
    plain, balanced = (evaluate(data, Options(class_weight=w)) for w in (None, "balanced"))
    assert plain.warnings[-1].options == [("class_weight", "balanced")]
    assert balanced.scores["balanced_accuracy"] > plain.scores["balanced_accuracy"] + 0.1


@pytest.mark.parametrize(
    "split",
    [
        {"folds": 1},
        {"folds": 99},
        {"holdout": 1.0},
        {"holdout": 0.001},
        {"folds": 3, "holdout": 0.1},
    ],
)
def test_an_impossible_split_is_refused(split):
    with pytest.raises(NearkinError, match=r"folds|holdout"):
        evaluate(table(*noisy(20)), BOOK, **split)


def test_a_flipped_label_is_the_first_suspect_and_hurts_k_of_1():
    X, y = noisy(noise=0)
    X = X + 20 * y[:, None]
    y[17] = 1 - y[17]
    model = Model.fit(table(X, y), BOOK)
    assert [(one.id, one.suggested) for one in suspects(model)] == [(18, 1 - y[17])]
    curve = error_by_k(model)
    assert curve[1] >= curve[9] == 1 / 300


def test_the_baseline_is_true_of_the_class_that_it_names():
    scores = evaluate(table(noisy(6)[0], list("ababab")), NEAREST).scores
    assert (scores["baseline_class"], scores["baseline_error_rate"]) == ("a", 0.5)


def test_no_doubt_is_cast_on_columns_that_rank_a_rare_class_well():
    y = np.arange(1000) < 50
    found = evaluate(table(noisy(1000)[0][:, :1] + 1.6 * y[:, None], y), Options())
    assert found.scores["auc"] > 0.8
    assert [warning.figure for warning in found.warnings] == ["by_class"]


def test_a_label_of_one_class_stops_the_run():
    with pytest.raises(NearkinError, match='Every row has the label "a"'):
        evaluate(table(noisy(20)[0], ["a"] * 20), BOOK)


def test_a_weight_counts_in_the_scores_as_that_many_rows():
    data, (X, y), weights = table(*noisy()), noisy(seed=1), np.arange(300) % 4
    weighted = evaluate(data, BOOK, test=table(X, y, weights=weights * 1.0)).scores
    copied = evaluate(data, BOOK, test=table(X.repeat(weights, 0), y.repeat(weights))).scores
    for key in ("error_rate", "baseline_error_rate", "balanced_accuracy", "log_loss", "auc"):
        assert weighted[key] == pytest.approx(copied[key])


def test_test_rows_that_are_near_copies_are_counted_and_scored_apart():
    (X, y), (new, truth) = noisy(2000), noisy(60, seed=1)
    fresh = evaluate(table(X, y), NEAREST, test=table(new, truth))
    mixed = table(np.vstack([new, X[:30].round(2)]), np.append(truth, y[:30]))
    found = evaluate(table(X, y), NEAREST, test=mixed)
    assert (fresh.scores["copies"], found.scores["copies"]) == (0, 30)
    assert found.scores["without_copies"] == fresh.scores["error_rate"]
    assert "30 of the 90" in found.warnings[0] and found.warnings[0].figure == "error_rate"

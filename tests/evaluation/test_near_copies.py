from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from made_up_tables import noisy

import nearkin
from nearkin.evaluation.evaluate import evaluate
from nearkin.learn.settings import Options
from nearkin.model.training import Training
from nearkin.tables.frames import from_frame

NEAREST = Options(preset="book", k=1)
CHANGES = {
    "export date": lambda X, random: np.column_stack([X, random.integers(0, 365, len(X))]),
    "rounding": lambda X, random: np.vstack([X[:300], X[300:].round(1)]),
    "jitter": lambda X, random: X + random.normal(0, 0.01, X.shape),
}


def table(X, y, task="classification"):
    data = from_frame(X)
    return replace(data, schema=replace(data.schema, task=task), y=y)


def cv_groups(data):
    samples, sample_of_row = Training.of(data).unique_samples(0)
    return samples.cv_groups[sample_of_row]


def with_copies(change, rows, task="classification"):
    (X, y), original = noisy(), np.arange(rows) % 300
    y = y if task == "classification" else X[:, 0] + noisy(seed=1)[0][:, 0]
    return table(CHANGES[change](X[original], np.random.default_rng(1)), y[original], task)


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("rows", [360, 600, 1500])
@pytest.mark.parametrize("change", CHANGES)
def test_each_record_is_one_group(change, rows, task):
    groups = cv_groups(with_copies(change, rows, task))
    assert (groups == groups[np.arange(rows) % 300]).all()
    assert len(set(groups)) >= 297


@pytest.mark.parametrize("change", CHANGES)
def test_near_copies_are_counted_and_do_not_flatter_the_error(change):
    found = evaluate(with_copies(change, 600), Options())
    assert found.scores["error_rate"] > 0.12
    assert "300 rows look like copies" in found.notes[0]


def test_a_table_that_is_searched_in_blocks_keeps_its_copies_together(monkeypatch):
    monkeypatch.setattr("nearkin.learn.near_copies.BLOCK_ROWS", 200)
    groups = cv_groups(with_copies("jitter", 600))
    assert (groups[:300] == groups[300:]).all()


def test_the_order_of_rows_and_columns_does_not_matter():
    data, order = with_copies("export date", 400), np.random.default_rng(0).permutation(400)
    frame = pd.DataFrame(data.rows).add_prefix("x")
    shuffled = cv_groups(table(frame.iloc[order, ::-1], data.y[order]))
    np.testing.assert_array_equal(shuffled, cv_groups(table(frame, data.y))[order])


@pytest.mark.parametrize("columns", [1, 2, 3, 10])
def test_independent_rows_are_not_merged(columns):
    X, y = noisy(1000, noise=8)
    assert (cv_groups(table(X[:, :columns], y)) < 0).all()


def test_small_tight_classes_are_not_copies():
    y = np.arange(200) // 5
    X = noisy(40)[0][y] + 0.01 * noisy(200, seed=1)[0]
    assert evaluate(table(X, y), NEAREST).scores["errors"] == 0


@pytest.mark.parametrize("name", ["tables/car.csv", "tables/mushroom.csv", "large/letter.csv.gz"])
def test_dense_tables_are_not_merged(data_dir, name):
    data = nearkin.read(data_dir / name)
    assert len(set(cv_groups(data))) == len(np.unique(np.nan_to_num(data.rows, nan=-1), axis=0))


@pytest.mark.parametrize("seed", range(3))
def test_a_minority_that_was_oversampled_on_few_values_is_not_learned(seed):
    random = np.random.default_rng(seed)
    X, at = random.integers(0, 3, (1000, 7)), np.r_[random.integers(0, 50, 950), 50:1000]
    assert evaluate(table(X[at], at < 50), Options()).scores["error_rate"] > 0.4

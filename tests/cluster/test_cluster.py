import os

import numpy as np
import polars as pl
import pytest
from made_up_contents import mixed
from made_up_tables import noisy, people, textbook
from sklearn.base import clone

from nearkin import KNNClassifier, KNNRegressor, NearkinError
from nearkin.cluster import Spread, fit_sharded
from nearkin.cluster.client import task_batches
from nearkin.model.batches import ANSWER_CELLS
from nearkin.tables.frames import from_frame


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr("nearkin.cluster.client.BATCH_ROWS", 250)


def kill_a_worker(client):
    with pytest.raises(OSError):
        client.run(os._exit, 1, workers=list(client.nthreads())[:1])


def test_many_queries_get_the_single_machine_answers(client, table):
    import dask.dataframe

    X, y = table
    fitted = KNNClassifier().fit(X, y)
    lazy = dask.dataframe.from_pandas(X.to_pandas(), npartitions=3)
    with Spread(fitted, client) as spread:
        np.testing.assert_array_equal(spread.predict_proba(X), fitted.predict_proba(X))
        assert client.compute(spread.predict(lazy)).result().tolist() == fitted.predict(X).tolist()
        chances = client.compute(spread.predict_proba(lazy)).result()
    np.testing.assert_array_equal(chances, fitted.predict_proba(X))
    assert not any(
        client.run(lambda dask_worker: any("nearkin" in n for n in dask_worker.plugins)).values()
    )


def test_a_dask_array_is_scored_block_by_block(client):
    import dask.array

    X, y = noisy()
    fitted, lazy = textbook().fit(X, y), dask.array.from_array(X, chunks=(70, 2))
    with Spread(fitted, client) as spread:
        labels, chances = client.gather(
            client.compute([spread.predict(lazy), spread.predict_proba(lazy)])
        )
    np.testing.assert_array_equal(labels, fitted.predict(X))
    np.testing.assert_array_equal(chances, fitted.predict_proba(X))


@pytest.mark.parametrize(
    ("files", "estimator"),
    [
        (1, textbook(scale="minmax")),
        (2, textbook(4, scale="standard", weights="distance", class_weight="balanced")),
        (3, textbook(7, scale="rank", metric="manhattan", weights="linear")),
        (11, textbook(100, metric="hamming")),
    ],
)
def test_any_number_of_shards_gives_the_single_machine_answers(
    files, estimator, client, table, folder_of, monkeypatch
):
    X, y = table
    monkeypatch.setattr("nearkin.cluster.stats.SAMPLE_ROWS", 120)
    monkeypatch.setattr("nearkin.cluster.stats.EDGES", 80)
    queries = X.with_columns(score=X["score"].scatter(range(50), None))
    queries = queries.drop_nulls("age")  # The sample decides whether a missing age tells anything.
    sharded = fit_sharded(estimator, folder_of(X, y, files), client)
    expected = clone(estimator).fit(X, y).predict_proba(queries)
    np.testing.assert_array_equal(sharded.predict_proba(queries), expected)
    assert sharded.classes_.tolist() == ["maybe", "no", "yes"]


def test_automatic_regression_on_shards_equals_the_single_machine(client, table, folder_of):
    X, _ = table
    y = X["score"].to_numpy() + np.random.default_rng(0).random(len(X))
    sharded = fit_sharded(KNNRegressor(), folder_of(X, y, 4), client)
    rows = X.with_columns(score=X["score"].scatter(range(50), None))
    expected = KNNRegressor().fit(X, y).predict(rows)
    np.testing.assert_allclose(sharded.predict(rows), expected, rtol=1e-13)


def test_a_stacked_distance_on_shards_equals_the_single_machine(client, folder_of):
    random = np.random.default_rng(0)
    X = pl.DataFrame(random.normal(size=(2300, 4)), schema=list("abcd"))
    X = X.with_columns(town=pl.Series(random.choice(["Oslo", "Leeds", "Accra"], len(X))))
    y = np.where((X["a"] * X["b"] * X["c"] > 0) ^ (X["town"] == "Oslo"), "yes", "no")
    sharded = fit_sharded(KNNClassifier(), folder_of(X[:2200], y[:2200], 3), client)
    single = KNNClassifier().fit(X[:2200], y[:2200])
    assert sharded.model.distance.learned == "stacking"
    np.testing.assert_allclose(sharded.predict_proba(X[2150:]), single.predict_proba(X[2150:]))


def test_a_worker_killed_mid_run_changes_no_answer(client, table, folder_of):
    X, y = table
    fitted = textbook(scale="minmax").fit(X, y)
    sharded = fit_sharded(fitted, folder_of(X, y, 4), client)
    with Spread(fitted, client) as spread:
        parts = list(task_batches(from_frame(X, fitted.model_.schema), 2)) * 5
        futures = [spread.submit(type(fitted.model_).predict, part) for part in parts]
        stream = sharded.stream(parts)
        from_shards = [next(stream)]
        kill_a_worker(client)
        from_shards += stream
        client.wait_for_workers(2)
        from_copies = client.gather(futures)
        afterwards = spread.predict_proba(X)
    expected = np.tile(fitted.predict_proba(X), (5, 1))
    np.testing.assert_array_equal(np.vstack([p.probabilities for _, p in from_shards]), expected)
    np.testing.assert_array_equal(np.vstack([p.probabilities for p in from_copies]), expected)
    np.testing.assert_array_equal(afterwards, expected[: len(X)])


def test_a_bad_cell_in_a_late_shard_is_named(client, table, folder_of, monkeypatch):
    X, y = table
    monkeypatch.setattr("nearkin.cluster.stats.SAMPLE_ROWS", 120)
    folder = folder_of(X.with_columns(score=X["score"].scatter(899, np.inf)), y, 3)
    with pytest.raises(NearkinError, match=r'part-2.parquet, row 300.*"score"'):
        fit_sharded(textbook(), folder, client)


@pytest.mark.parametrize("option", [{"pictures": True}, {"group": "town"}])
def test_an_option_that_shards_cannot_obey_is_refused(client, table, folder_of, option):
    with pytest.raises(NearkinError, match=r"cannot be .*shard"):
        fit_sharded(textbook(), folder_of(*table, 2), client, **option)


def test_a_shard_with_no_labels_is_left_out(client, table, folder_of):
    X, y = table
    folder = folder_of(X, [*y[:600], *[None] * 300], 3)
    expected = textbook().fit(X[:600], y[:600]).predict_proba(X)
    np.testing.assert_array_equal(
        fit_sharded(textbook(), folder, client).predict_proba(X), expected
    )


def test_a_task_gets_fewer_rows_for_more_classes():
    X, y = people(10)
    data = textbook().fit(X, y).model_.training.dataset()
    assert [len(part) for part in task_batches(data, ANSWER_CELLS // 4)] == [4, 4, 2]


@pytest.mark.parametrize("estimator", [textbook(scale="minmax"), KNNClassifier(effort="quick")])
def test_shards_of_dates_and_times_give_the_single_machine_answers(estimator, client, folder_of):
    minutes = pl.Series(np.random.default_rng(0).integers(0, 500_000, (300, 3)).T.tolist())
    when, at, took = (minutes[j] * 60_000 for j in range(3))
    X = pl.DataFrame(
        {
            "when": when.cast(pl.Datetime("ms")),
            "at": at.cast(pl.Datetime("ms")).dt.time(),
            "took": took.cast(pl.Duration("ms")),
        }
    )
    y = np.where((X["when"].dt.weekday() > 5) | (X["at"].dt.hour() < 6), "off", "on")
    sharded = fit_sharded(estimator, folder_of(X[:250], y[:250], 3), client)
    single = clone(estimator).fit(X[:250], y[:250])
    np.testing.assert_array_equal(sharded.predict(X[250:]), single.predict(X[250:]))


def test_queries_with_texts_and_vectors_are_spread(client):
    train, new = mixed(100), mixed(300, seed=1)
    fitted = KNNClassifier().fit(train.drop("label"), train["label"])
    with Spread(fitted, client) as spread:
        np.testing.assert_array_equal(spread.predict_proba(new), fitted.predict_proba(new))
    first = next(task_batches(from_frame(new, fitted.model_.schema), 4))
    assert len(first.schema.contents[2].cells) == len(first) < len(new)


def test_vectors_are_not_sharded_and_found_text_is_set_aside(client, folder_of):
    frame = mixed(60)
    with pytest.raises(NearkinError, match="cannot be sharded"):
        fit_sharded(textbook(), folder_of(frame.drop("label"), frame["label"], 1), client)
    sharded = fit_sharded(textbook(), folder_of(frame[:, :2], frame["label"], 2), client)
    expected = textbook().fit(frame[["size"]], frame["label"]).predict_proba(frame)
    np.testing.assert_array_equal(sharded.predict_proba(frame), expected)

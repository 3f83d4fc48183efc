"""A date gives its time of day, weekday and season, each weighted by what it tells."""

import numpy as np
import pandas as pd
import pytest

import nearkin
from nearkin import KNNRegressor
from nearkin.tables.dimensions import VALUE, WAVES
from nearkin.tables.frames import from_frame
from nearkin.tables.transformer import TableTransformer

DAY, WEEK, YEAR = 86_400, 7, 365.2425
SIGNALS = {
    DAY: lambda when: when.hour.between(9, 17),
    WEEK: lambda when: when.day_of_week >= 5,
    YEAR: lambda when: when.month.isin([6, 7, 8]),
}


def rows(start, days, count, seed=0):
    random = np.random.default_rng(seed)
    when = pd.Timestamp(start) + pd.to_timedelta(random.integers(0, days * 1440, count), "m")
    return pd.DataFrame({"when": when, "x": random.normal(size=count)})


PAST, FUTURE = rows("2020-01-01", 730, 800), rows("2024-01-01", 365, 300, 1)
JITTER = pd.Series(np.random.default_rng(3).normal(0, 0.1, len(PAST)))


def fitted(period, **parameters):
    y = SIGNALS[period](PAST["when"].dt) + JITTER
    return KNNRegressor(effort="quick", **parameters).fit(PAST, y)


@pytest.mark.parametrize(
    ("step", "count", "expected"),
    [
        ("h", 10, set()),
        ("h", 100, {DAY}),
        ("D", 30, {WEEK}),
        ("7h", 500, {DAY, WEEK, YEAR}),
        ("W", 100, {YEAR}),
        ("MS", 40, {YEAR}),
        ("YS", 40, set()),
    ],
)
def test_a_cycle_is_there_only_where_the_dates_can_show_it(step, count, expected):
    data = from_frame(pd.DataFrame({"when": pd.date_range("2020-01-01", periods=count, freq=step)}))
    dimensions = TableTransformer.fit(data, "fine curve", 1.0).encoding.dimensions()
    assert {d.span for d in dimensions if d.role in WAVES} == expected


@pytest.mark.parametrize("period", SIGNALS)
def test_the_cycle_that_tells_counts_most_and_holds_in_later_years(period):
    model = fitted(period)
    assert model.score(FUTURE, SIGNALS[period](FUTURE["when"].dt) * 1.0) > 0.8
    transformer = model.model_.transformer
    weights = transformer.feature_weights + np.abs(transformer.components).sum(axis=1)
    by_cycle = {p: weights[transformer.encoding.spans == p].mean() for p in SIGNALS}
    assert by_cycle.pop(period) > 2 * max(by_cycle.values())


def test_a_trend_that_tells_nothing_is_left_out():
    encoding = fitted(WEEK).model_.transformer.encoding
    assert VALUE not in encoding.roles[encoding.columns == 0]


def test_a_trend_that_tells_is_kept():
    def target(table):
        return (table["when"] - pd.Timestamp("2020")).dt.days

    others = rows("2020-01-01", 730, 200, 2)
    assert KNNRegressor(effort="quick").fit(PAST, target(PAST)).score(others, target(others)) > 0.99


def test_a_given_scale_keeps_a_date_as_one_value():
    assert fitted(WEEK, scale="minmax").model_.transformer.width == 2


def test_edits_saving_and_missing_cells_keep_the_cycles(tmp_path):
    model, truth = fitted(WEEK), SIGNALS[WEEK](FUTURE["when"].dt) * 1.0
    width = model.model_.transformer.width
    model.add(FUTURE[:20], truth[:20]).remove(range(1, 30)).save(tmp_path / "m.nearkin")
    loaded = nearkin.load(tmp_path / "m.nearkin")
    assert loaded.model_.transformer.width == width
    np.testing.assert_array_equal(loaded.predict(FUTURE), model.predict(FUTURE))
    assert loaded.score(FUTURE.assign(x=np.nan), truth) > 0.8
    assert loaded.predict([{"when": None, "x": 0.0}])[0] == pytest.approx(2 / 7, abs=0.2)
    assert loaded.feature_importances_[0] > 0.8


def test_shuffling_dated_rows_keeps_every_prediction():
    shuffled = PAST.sample(frac=1, random_state=0)
    other = KNNRegressor(effort="quick").fit(
        shuffled, (SIGNALS[YEAR](PAST["when"].dt) + JITTER)[shuffled.index]
    )
    np.testing.assert_array_equal(other.predict(FUTURE), fitted(YEAR).predict(FUTURE))


@pytest.mark.parametrize("scale", ["auto", "minmax"])
def test_a_row_is_not_unfamiliar_for_being_later(scale):
    model = fitted(WEEK, scale=scale)
    assert model.unfamiliar(FUTURE).mean() < 0.1
    assert model.model_.predict(from_frame(FUTURE, model.model_.schema)).novel_cells.notes() == []
    assert model.explain(FUTURE[:1].assign(x=0.0))[0].notes == []
    assert model.unfamiliar(FUTURE.assign(x=50.0)).all()
    assert model.unfamiliar(rows("1990-01-01", 365, 20)).all()

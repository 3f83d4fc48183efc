"""Where the latest rows are harder, they choose the settings and calibrate the intervals."""

import numpy as np
import pandas as pd

from nearkin import KNNRegressor


def daily(days, level, seed=0):
    """Three rows a day, whose label is a column plus the `level` of their day."""
    random = np.random.default_rng(seed)
    day = np.repeat(np.arange(days), 3)
    when = pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D")
    X = pd.DataFrame({"date": when, "x": random.normal(size=len(day))})
    return X, X["x"].to_numpy() + level(random)[day] + random.normal(0, 0.2, len(day))


def covered(fitted, X, y):
    low, high = fitted.predict_interval(X).T
    return np.mean((low <= y) & (y <= high))


def test_a_level_that_holds_only_for_its_week_does_not_narrow_the_intervals():
    X, y = daily(700, lambda random: random.normal(size=100).repeat(7))
    forward, blind = (KNNRegressor(time=time).fit(X[:1500], y[:1500]) for time in (None, False))
    assert covered(forward, X[1500:], y[1500:]) > 0.85
    assert covered(blind, X[1500:], y[1500:]) < covered(forward, X[1500:], y[1500:]) - 0.1
    assert forward.score(X[1500:], y[1500:]) > blind.score(X[1500:], y[1500:])


def test_less_than_a_year_of_rows_still_gives_the_season_of_the_next():
    X, y = daily(450, lambda _: 4 * np.cos(np.arange(450) / 365.25 * 2 * np.pi) ** 3)
    for seed in range(3):
        fitted = KNNRegressor(random_state=seed).fit(X[:930], y[:930])
        assert fitted.score(X[1100:], y[1100:]) > 0.8


def test_steady_rows_all_take_part_in_calibration():
    X, y = daily(300, lambda _: np.zeros(300))
    folds = KNNRegressor().fit(X, y).model_.complete.folds
    assert sum(len(fold.held.rows) for fold in folds) == len(X)

"""Rows that run over time are also tested on the latest, and a large table takes few fits."""

import numpy as np
import pandas as pd
import pytest

import nearkin
from nearkin.evaluation import splits
from nearkin.learn.forward import forward_round
from nearkin.learn.settings import Options
from nearkin.model.model import Model
from nearkin.model.training import Training
from nearkin.report import write_report

FIXED = {"k": 5, "metric": "euclidean", "vote": "uniform", "scale": "minmax"}
ROWS = 600
X, NOISE = np.random.default_rng(0).normal(size=(2, ROWS))
DAYS = np.datetime64("2023-01-01") + np.arange(ROWS) // 2
LATE = np.arange(ROWS) >= 0.8 * ROWS
STEADY = pd.DataFrame({"sold": DAYS, "x": X, "y": X + NOISE > 0})
TURNING = STEADY.assign(y=(X > 0) != LATE)


@pytest.mark.parametrize(
    ("table", "figure"), [(TURNING, "error_rate"), (STEADY.assign(y=X + 5 * LATE), "rmse")]
)
def test_a_clearly_worse_forward_test_is_the_headline(table, figure):
    scores = nearkin.evaluate(table.sample(frac=1, random_state=0), label="y", **FIXED)
    assert (scores.time, scores.headline, scores.tested) == ("sold", "forward_test", LATE.sum())
    assert scores[figure] == scores.forward_test[figure] > 3 * scores.random_split[figure]
    (model,), tested = scores.evaluation.models, scores.evaluation.tested
    assert model.training.times.max() < tested.rows[:, 0].min()
    first = "\n".join(str(scores).splitlines()[:4])
    assert "in a random split" in first and "`time=False`" in first
    plain = nearkin.evaluate(table, label="y", time=False, **FIXED)
    assert plain[figure] == pytest.approx(scores.random_split[figure])
    assert "forward_test" not in plain.to_dict()


def test_one_line_says_that_the_forward_test_agrees():
    scores = nearkin.evaluate(STEADY, label="y", effort="quick")
    assert (scores.headline, scores.tested) == ("random_split", ROWS)
    assert str(scores).splitlines()[2].startswith("The forward test agrees: ")


def test_an_ignored_column_can_order_the_rows():
    scores = nearkin.evaluate(TURNING, label="y", ignore="sold", time="sold", **FIXED)
    assert scores.data.schema.features == ["x"] and scores.forward_test["error_rate"] > 0.9


@pytest.mark.parametrize("units", [np.arange(ROWS), np.arange(ROWS) // 50, np.arange(ROWS) % 20])
def test_no_time_or_group_is_on_both_sides(units):
    times = np.append(np.nan, np.arange(1, ROWS) // 7)
    learn, test = forward_round(times, units, 0)
    assert times[learn].max() < times[test].min() and not {*units[learn]} & {*units[test]}
    assert len(learn) > ROWS / 2 and len(test) > 20


def test_too_few_late_rows_are_noted():
    scores = nearkin.evaluate(STEADY[:30], label="y", **FIXED)
    assert "too few earlier or later rows" in scores.notes[-1]


def test_the_report_leads_with_both_figures_and_fits_no_more_than_it_needs(
    saved, tmp_path, monkeypatch
):
    sizes, fit = [], Model.of
    monkeypatch.setattr(splits, "HOLD_OUT_FROM", ROWS)
    monkeypatch.setattr(
        Model, "of", lambda rows, *rest: sizes.append(len(rows)) or fit(rows, *rest)
    )
    data = nearkin.read(saved(TURNING.to_csv(index=False)))
    write_report(data, tmp_path / "r.html", options=Options(**FIXED))
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert page.index("The latest rows are harder") < page.index("The model’s error")
    assert sizes == [480, 480, 600]


@pytest.mark.parametrize(("given", "rounds"), [({}, 1), ({"effort": "quick"}, 5), (FIXED, 5)])
def test_a_table_that_is_slow_to_fit_is_split_once(saved, monkeypatch, given, rounds):
    monkeypatch.setattr(splits, "SLOW_HOLD_OUT_FROM", ROWS)
    training = Training.of(nearkin.read(saved(STEADY.to_csv(index=False))))
    assert len(splits.plan(training, None, None, True, Options(**given)).rounds) == rounds

import numpy as np
import polars as pl
import pytest
from made_up_tables import noisy, people, textbook

from nearkin import KNNClassifier, KNNRegressor, NearkinError
from nearkin.tables.frames import from_frame


def coverage(fitted, X, y, level=0.9):
    return fitted.predict_set(X, level)[
        np.arange(len(y)), np.searchsorted(fitted.classes_, y)
    ].mean()


def test_sets_cover_where_the_learned_distance_could_flatter_itself():
    test = noisy(1000, noise=60, seed=99)
    found = [coverage(KNNClassifier().fit(*noisy(120, 60, seed)), *test) for seed in range(4)]
    assert 0.88 < np.mean(found) < 0.95


@pytest.mark.parametrize("level", [0.9, 0.95])
def test_sets_cover_on_a_table_larger_than_the_tuning_sample(level, monkeypatch):
    monkeypatch.setattr("nearkin.model.fit.TUNING_SAMPLES", 300)
    fitted = KNNClassifier().fit(*noisy(2500))
    assert coverage(fitted, *noisy(3000, seed=1), level) == pytest.approx(level, abs=0.025)


def test_sets_still_cover_after_add_and_remove():
    fitted = KNNClassifier().fit(*noisy(100))
    fitted.predict_set(noisy(1)[0])
    fitted.add(*noisy(900, seed=1)).remove(range(1, 51))
    assert coverage(fitted, *noisy(3000, seed=2)) == pytest.approx(0.9, abs=0.03)


def test_intervals_cover_in_regression():
    X, _ = noisy(2500)
    y = X[:, 0] ** 2 + X[:, 5] * 0.3 + np.random.default_rng(1).normal(0, 0.3, 2500)
    low, high = KNNRegressor().fit(X[:500], y[:500]).predict_interval(X[500:]).T
    assert np.mean((low <= y[500:]) & (y[500:] <= high)) == pytest.approx(0.9, abs=0.035)


def test_sets_cover_a_rare_class_too():
    def draw(rows, seed):
        random = np.random.default_rng(seed)
        y = (random.random(rows) < 0.05).astype(int)
        return random.normal(size=(rows, 4)) + y[:, None] * 0.6, y

    X, y = draw(6000, 1)
    sets = KNNClassifier(effort="quick").fit(*draw(3000, 0)).predict_set(X)
    assert sets[y == 1, 1].mean() == pytest.approx(0.9, abs=0.05)
    assert sets[y == 0, 0].mean() > 0.88 and sets.sum(axis=1).mean() < 1.8
    # With scores, half of the 150 rare rows calibrate, so one fit may be 7 points off by chance.
    fits = (KNNClassifier().fit(*draw(3000, seed)) for seed in range(3))
    covered = [one.predict_set(X[y == 1])[:, 1].mean() for one in fits]
    assert np.mean(covered) == pytest.approx(0.9, abs=0.05)


def test_no_set_is_empty_or_lacks_the_answer():
    (X, _), (new, _) = noisy(1000, noise=0), noisy(1000, noise=0, seed=1)
    fitted = KNNClassifier().fit(X, X.sum(axis=1) > 0)
    assert fitted.predict_set(new, 0.5)[np.arange(1000), fitted.predict(new) * 1].all()


def test_coverage_on_small_wide_tables_varies_as_sampling_explains():
    test = noisy(500, noise=298, seed=99)
    found = [coverage(KNNClassifier().fit(*noisy(80, 298, seed)), *test) for seed in range(6)]
    assert np.mean(found) == pytest.approx(0.9, abs=0.04) and np.std(found) < 0.06


def test_intervals_widen_with_the_noise_and_stay_at_or_above_zero():
    random = np.random.default_rng(0)
    X = random.uniform(0, 3, (23_000, 2))  # So many are tested that chance adds little to a fifth.
    y = np.exp(X[:, 0]) * random.gamma(2, 0.5, len(X))
    fitted = KNNRegressor().fit(X[:3000], y[:3000])
    X, y = X[3000:], y[3000:]
    low, high = fitted.predict_interval(X).T
    fifths = np.array_split(np.argsort(fitted.predict(X)), 5)
    covered = (low <= y) & (y <= high)
    assert [covered[at].mean() for at in fifths] == pytest.approx([0.9] * 5, abs=0.05)
    assert low.min() == 0 and (high - low)[fifths[-1]].mean() > 5 * (high - low)[fifths[0]].mean()


def test_a_sign_that_a_column_never_had_is_unfamiliar_and_is_named():
    X, y = noisy(500)
    X[:, 5] = np.abs(X[:, 5])
    fitted, rows = KNNClassifier().fit(X, y), np.zeros((3, 6))
    rows[:, 5] = 0.5, -0.01, X[:, 5].max() + 0.01
    assert fitted.unfamiliar(rows[:2]).tolist() == [False, True]
    notes = [why.notes for why in fitted.explain(rows)]
    assert notes[0] == [] and all("outside the training range" in one for (one,) in notes[1:])


def test_too_few_rows_for_the_coverage_give_every_class():
    assert textbook(1).fit([[0], [1], [8], [9]], [0, 0, 1, 1]).predict_set([[0]], 0.99).all()


@pytest.mark.parametrize("level", [0, 1, 90, float("nan")])
def test_a_coverage_outside_0_to_1_is_refused(level):
    with pytest.raises(NearkinError, match="between 0 and 1"):
        textbook().fit(*noisy()).predict_set(noisy(1)[0], level)


def test_ordinary_rows_are_familiar_and_a_wild_value_in_any_column_is_not():
    fitted = KNNClassifier().fit(*noisy(800))
    assert fitted.unfamiliar(noisy(1000, seed=1)[0]).mean() < 0.03
    assert fitted.unfamiliar(np.eye(6) * 50).all()


def test_a_row_between_clusters_is_unfamiliar_until_such_rows_are_added():
    X, y = noisy(noise=0)
    fitted = textbook().fit(X + 40 * y[:, None], y)
    assert fitted.unfamiliar([[20, 20]])[0]
    assert not fitted.add(X[:30] + 20, y[:30]).unfamiliar([[20, 20]])[0]


def test_unseen_categories_and_far_values_are_counted():
    model = textbook(scale="minmax").fit(*people()).model_
    rows = pl.DataFrame({"age": [30, 900, None], "town": ["Lima", "Lima", None], "member": True})
    assert model.predict(from_frame(rows, model.schema)).novel_cells.notes() == [
        'Column "town": 2 rows have a category that the training rows do not have.',
        'Column "age": 1 row has a value far outside the training range.',
    ]


def levels(rows, seed):
    """A table of few values, on which rows repeat by chance."""
    X, y = noisy(rows, noise=3, seed=seed)
    return np.digitize(X, [-0.7, 0, 0.7]), y


@pytest.mark.parametrize("table", [levels, lambda rows, seed: noisy(rows, seed=seed)])
@pytest.mark.parametrize(
    "weigh",
    [
        lambda random: np.append(np.full(599, 2), 1),
        lambda random: random.integers(2, 5, 600),
        lambda random: random.uniform(500, 1500, 600),
        lambda random: np.where(random.random(600) < 0.4, 100, 1),
    ],
    ids=["doubled but for one", "2 to 4", "a survey's", "100 or 1"],
)
def test_weights_neither_flatter_the_sets_nor_fill_them(table, weigh):
    fitted = KNNClassifier().fit(*table(600, 0), sample_weight=weigh(np.random.default_rng(0)))
    X, y = table(2000, 1)
    assert 0.85 < coverage(fitted, X, y) < 0.96
    assert fitted.unfamiliar(X).mean() < 0.05

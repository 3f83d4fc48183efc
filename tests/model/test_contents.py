import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from made_up_contents import chinese_sentences, mixed, sentences, vectors

import nearkin
from nearkin import KNNClassifier, KNNRegressor, NearkinError
from nearkin.model.file import container
from nearkin.tables.contents.words import term_hashes

SETTINGS = [{}, {"effort": "quick"}, {"n_neighbors": 5, "metric": "manhattan", "scale": "minmax"}]


def fit(frame, **settings):
    return KNNClassifier(**settings).fit(frame.drop("label"), frame["label"])


@pytest.fixture(scope="module")
def train():
    return mixed(200)


@pytest.fixture(scope="module")
def new():
    frame = mixed(60, seed=1)
    return frame.with_columns(
        frame["review"].scatter([0, 1], None), frame["emb"].gather([0, None, None, *range(3, 60)])
    )


@pytest.fixture(scope="module")
def fitted(train):
    return fit(train)


@pytest.mark.parametrize("settings", SETTINGS)
def test_text_and_vectors_both_count(train, new, settings):
    fitted = fit(train, **settings)
    # Either column alone gets half of them right. A fixed scale also counts the useless number.
    assert fitted.score(new[3:], new["label"][3:]) > (0.7 if "scale" in settings else 0.85)
    assert fitted.feature_importances_.shape == (3,)


@pytest.mark.parametrize("make", [sentences, chinese_sentences])
@pytest.mark.parametrize("form", [list, np.array, pd.Series, pl.Series])
def test_a_list_of_sentences_is_learned(make, form):
    (texts, labels), (others, truth) = make(120), make(40, seed=1)
    assert KNNClassifier().fit(form(texts), labels).score(form(others), truth) > 0.9


def test_a_handful_of_sentences_is_learned():
    fitted = KNNClassifier().fit(["good food", "bad food", "so good", "too bad"], [1, 0, 1, 0])
    assert fitted.predict(["good", "very bad"]).tolist() == [1, 0]
    np.testing.assert_allclose(fitted.predict_proba(["", None]), 0.5, atol=1e-6)
    with pytest.raises(NearkinError, match=r"Pass \[text\]"):
        fitted.predict("good")


def test_a_quantity_is_learned_from_text():
    texts, labels = sentences(300)
    y = (labels == "good") * 40.0 + np.random.default_rng(0).normal(size=300)
    assert KNNRegressor().fit(texts[:250], y[:250]).score(texts[250:], y[250:]) > 0.9


def test_a_plain_matrix_of_embeddings_is_one_vector_column():
    (rows, labels), (others, _) = vectors(150, noise=4), vectors(40, seed=1, noise=4)
    plain = KNNClassifier().fit(rows, labels)
    column = KNNClassifier().fit(pl.DataFrame({"emb": rows}), labels)
    expected = column.predict_proba(pl.DataFrame({"emb": others}))
    for form in (others, others.astype(float), others.tolist(), list(others), pd.DataFrame(others)):
        np.testing.assert_array_equal(plain.predict_proba(form), expected)
    assert plain.n_features_in_ == len(plain.feature_importances_) == 64
    with pytest.raises(NearkinError, match="vectors of 64 numbers"):
        plain.predict(others[:, :60])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_unscaled_vectors_are_at_their_own_distances(metric):
    rows, labels = vectors(30)
    frame = pl.DataFrame({"emb": rows * np.float32(3)})
    fitted = KNNClassifier(3, metric=metric, scale="none").fit(frame[1:], labels[1:])
    exact = np.linalg.norm(rows[1:] - rows[0], axis=1) * 3
    exact = exact if metric == "euclidean" else 1 - rows[1:] @ rows[0]
    np.testing.assert_allclose(fitted.kneighbors(frame[:1])[0][0], np.sort(exact)[:3], rtol=1e-5)


def test_order_batches_threads_and_saving_change_no_answer(train, new, fitted, tmp_path):
    expected = fitted.predict_proba(new)
    shuffled = train.sample(fraction=1, shuffle=True, seed=0)[["emb", "label", "review", "size"]]
    fitted.save(tmp_path / "m.nearkin")
    others = [fit(shuffled, n_jobs=1), nearkin.load(tmp_path / "m.nearkin")]
    for other in [*others, pickle.loads(pickle.dumps(fitted))]:
        np.testing.assert_array_equal(other.predict_proba(new), expected)
    alone = [fitted.predict_proba([row])[0] for row in new[:12].to_dicts()]
    np.testing.assert_array_equal(alone, expected[:12])


def test_scores_of_a_large_mixed_table_blend_the_linear_model(new, tmp_path):
    train = mixed(2100)
    noisy = train["label"].scatter(range(0, 2100, 5), "good-0")
    fitted = fit(train.with_columns(noisy))
    assert fitted.score(new[3:], new["label"][3:]) > 0.9
    fitted.remove([1, 2]).add(new[:9], new["label"][:9]).save(tmp_path / "m.nearkin")
    loaded = nearkin.load(tmp_path / "m.nearkin")
    np.testing.assert_array_equal(loaded.predict_proba(new), fitted.predict_proba(new))


def test_text_that_does_not_help_is_as_if_ignored(tmp_path):
    size = np.random.default_rng(5).normal(size=300)
    labels = np.where(size + np.random.default_rng(6).normal(size=300) / 2 > 0, "a", "b")
    frame = pl.DataFrame({"notes": sentences(300)[0], "size": size, "label": labels})
    fitted, without = fit(frame), fit(frame.drop("notes"))
    assert 'Set aside "notes", as its text did not help' in fitted.describe()
    np.testing.assert_array_equal(
        fitted.predict_proba(frame[["size"]]), without.predict_proba(frame)
    )
    fitted.save(tmp_path / "m.nearkin")
    assert b"kitchen" not in (tmp_path / "m.nearkin").read_bytes()
    assert 'The text of "notes" is used' in fit(frame, text="notes").describe()
    assert "did not help" in " ".join(nearkin.evaluate(frame, label="label", test=frame).notes)


def test_labels_that_text_cannot_tell_are_not_flattered():
    texts, _ = sentences(300)
    labels = np.random.default_rng(1).integers(2, size=300)
    assert nearkin.evaluate(texts * 2, np.tile(labels, 2)).error_rate > 0.4


def test_near_copies_of_vectors_stay_on_one_side():
    rows, random = vectors(200)[0], np.random.default_rng(1)
    jittered = np.vstack([rows, rows + random.normal(0, 1e-3, rows.shape)])
    labels = np.tile(random.integers(2, size=200), 2)
    assert nearkin.evaluate(pl.DataFrame({"emb": jittered}), labels).error_rate > 0.4


@pytest.mark.parametrize("blank", [None, "", "  "])
def test_an_empty_text_is_not_known(new, fitted, blank):
    (explanation,) = fitted.explain([new.row(5, named=True) | {"review": blank}])
    assert explanation.notes == ["Not known, so not compared: review."]
    assert max(explanation.probabilities.values()) < 0.8
    assert explanation.prediction[-1] == new["label"][5][-1]


def test_empty_training_texts_are_near_to_nothing():
    texts, labels = sentences(100)
    fitted = KNNClassifier(5, scale="minmax").fit(texts + [""] * 50, [*labels, *["none"] * 50])
    assert "none" not in fitted.predict(sentences(40, seed=1)[0])


def test_an_explanation_shows_texts_and_shared_words(new, fitted):
    row = new.row(7, named=True) | {"review": "So STALE and mouldy, I want a refund"}
    (explanation,) = fitted.explain([row])
    assert explanation.values["review"] == row["review"]
    for one in explanation.neighbours:
        assert {*one.words} == {"stale", "mouldy", "refund"} & {*one.values["review"].split()}
        assert list(one.gaps) == ["size", "review", "emb"]
    assert explanation.reason.startswith("review shares") and "shared words" in str(explanation)


def test_a_training_row_is_its_own_nearest(train, fitted):
    distances, rows = fitted.kneighbors(train[:5], 1)
    assert rows.ravel().tolist() == [0, 1, 2, 3, 4] and not distances.any()


def test_text_in_unknown_words_is_unfamiliar():
    fitted = KNNClassifier().fit(*sentences(200))
    assert fitted.unfamiliar(["zxqv wwyj kkpq"]).all()
    assert fitted.unfamiliar(sentences(40, seed=1)[0]).mean() < 0.2


def test_what_if_gives_whole_values_that_work(new, fitted):
    row = new.row(9, named=True)
    target = next(
        c for c in fitted.classes_ if c[0] != row["label"][0] and c[-1] != row["label"][-1]
    )
    (found,) = fitted.what_if([row], target)
    assert list(found.changes) == ["review", "emb"] and len(str(found)) < 400
    assert fitted.predict([row | found.changes]).tolist() == [target]


def test_sets_hold_the_truth(new, fitted):
    truth = np.searchsorted(fitted.classes_, new["label"])
    assert fitted.predict_set(new, 0.9)[np.arange(len(new)), truth].mean() > 0.8


@pytest.mark.parametrize("settings", SETTINGS)
def test_remove_leaves_no_text_word_or_vector_of_the_row(train, new, settings, tmp_path):
    secret = train.with_columns(train["review"].scatter(0, "zanzibar the stale box"))
    fitted, path = fit(secret, **settings), tmp_path / "m.nearkin"
    traces = [b"zanzibar", train["emb"][0].to_numpy().tobytes()]
    (word,) = term_hashes(["zanzibar"])

    def held():
        fitted.save(path)
        terms = [a for name, a in container.read(path)[2].items() if name.endswith(".terms")]
        return [*(one in path.read_bytes() for one in traces), any(word in a for a in terms)]

    assert all(held())
    fitted.remove(1)
    assert not any(held()) and nearkin.load(path).score(new[3:], new["label"][3:]) > 0.7


def test_a_model_holds_no_text_of_rows_that_it_left_out(tmp_path):
    texts, labels = sentences(40)
    fitted = KNNClassifier().fit(["zanzibar", *texts[1:]], labels, np.arange(40) > 0)
    assert b"zanzibar" not in pickle.dumps(fitted)


def test_added_rows_are_found(train, new):
    fitted = fit(train).add(new[3:9], ["fresh"] * 6)
    distances, rows = fitted.kneighbors(new[3:9], 1)
    assert rows.ravel().tolist() == list(range(200, 206)) and not distances.any()


def test_a_model_with_no_usable_row_is_not_saved(tmp_path):
    for fitted, problem in (
        (KNNClassifier().fit(np.zeros((20, 32, 32), np.uint8), [0, 1] * 10), "picture is blank"),
        (KNNClassifier().fit(np.full((20, 2), np.nan), [0, 1] * 10), "is empty"),
        (KNNClassifier(1).fit([[1.0], [np.nan], [np.nan]], [0, 1, 0]).remove(1), "is empty"),
    ):
        with pytest.raises(NearkinError, match=problem):
            fitted.save(tmp_path / "m.nearkin")
    assert not list(tmp_path.iterdir())


def test_only_text_imports_the_vectorizers(tmp_path):
    mixed(40).drop("review").write_parquet(tmp_path / "t.parquet")
    code = (
        "import sys, nearkin.cli; nearkin.cli.run('fit t.parquet -o m.nearkin'.split());"
        "assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "m.nearkin").exists()

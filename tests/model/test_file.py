import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from made_up_tables import noisy, people, textbook

import nearkin
from nearkin import KNNClassifier, KNNRegressor, NearkinError
from nearkin.model.file import container, storage
from nearkin.reading import read_rows
from nearkin.tables.dimensions import WAVES


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "model.nearkin"
    textbook().fit(*people(30)).save(path)
    return path


@pytest.mark.parametrize(
    "labels",
    [
        [3, 5],
        ["007", "西安"],
        [False, True],
        [1.0, 2.0],
        np.array(["a", "b"], object),
        np.array(["2020", "2021"], "M8[D]"),
    ],
)
def test_labels_keep_their_type(labels, tmp_path):
    labels = np.asarray(labels)
    textbook(1).fit([[0], [1]], labels).save(tmp_path / "m")
    answers = nearkin.load(tmp_path / "m").predict([[0], [1]])
    assert answers.dtype == labels.dtype
    assert answers.tolist() == labels.tolist()


def test_the_kind_and_parameters_of_the_estimator_come_back(tmp_path):
    X, y = noisy(60)
    for fitted in KNNRegressor(np.int64(4)).fit(X, y), KNNClassifier(class_weight={1: 3}).fit(X, y):
        fitted.save(tmp_path / "m")
        loaded = nearkin.load(tmp_path / "m")
        assert type(loaded) is type(fitted)
        assert loaded.get_params() == fitted.get_params()
        assert loaded.explain(X[:3]) == fitted.explain(X[:3])


def test_a_large_loaded_model_answers_alike_whatever_happens_to_its_file(tmp_path):
    X, y = noisy(150_000, noise=30)
    fitted, path = textbook().fit(X, y), tmp_path / "m"
    fitted.save(path)
    assert path.stat().st_size > 32 << 20
    loaded = nearkin.load(path)
    path.write_bytes(bytes(path.stat().st_size))
    np.testing.assert_array_equal(loaded.predict_proba(X[:20]), fitted.predict_proba(X[:20]))


@pytest.mark.parametrize("scale", ["rank", "auto"])
def test_points_that_the_file_leaves_out_come_back_bit_for_bit(scale, tmp_path):
    X, y = people()
    X = X.with_columns(street=pl.Series([f"s{n % 20}" for n in range(len(X))]))
    fitted = KNNClassifier(scale=scale).fit(X, y)
    fitted.save(tmp_path / "m")
    assert "points" not in container.read(tmp_path / "m")[2]
    points = nearkin.load(tmp_path / "m").model_.indexed.points
    assert points.tobytes() == fitted.model_.indexed.points.tobytes()


@pytest.mark.parametrize("role", ["ids", "groups", "y"])
def test_one_long_text_does_not_widen_every_row(role, tmp_path):
    X, y = noisy(2000, noise=0)
    texts = np.array(["x" * 2000] + [f"t{n % 500}" for n in range(1999)])
    textbook().fit(X, **{"y": y} | {role: texts}).save(tmp_path / "m")
    assert (tmp_path / "m").stat().st_size < 100 * len(X)
    training = nearkin.load(tmp_path / "m").model_.training
    held = training.labels() if role == "y" else getattr(training, role)
    assert (held.tolist(), held.dtype) == (texts.tolist(), object)


def test_a_column_of_50_000_categories_keeps_the_file_and_the_points_small(tmp_path):
    n = np.arange(100_000)
    X = pl.DataFrame({"shop": [f"s{i // 2}" for i in n], "x": n % 97})
    fitted = textbook().fit(X.cast({"shop": pl.Categorical}), n % 2)
    fitted.save(tmp_path / "m")
    assert (tmp_path / "m").stat().st_size < 25 * len(X.write_csv())
    assert fitted.model_.transformer.width == 4 * 15 + 1


def test_a_changed_byte_anywhere_is_noticed(saved):
    whole = saved.read_bytes()
    for place in [*range(40), *range(40, len(whole), 23), len(whole) - 1]:
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        with pytest.raises(NearkinError, match=r"model\.nearkin"):
            nearkin.load(saved)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda whole: whole[:-1], "truncated"),
        (lambda whole: whole[:12], "truncated"),
        (lambda whole: b"", "empty"),
        (lambda whole: pickle.dumps(print), "not a nearkin model"),
        (lambda whole: whole[:8] + b"\x63" + whole[9:], "format version 99"),
    ],
)
def test_a_truncated_foreign_or_newer_file_gets_a_clear_error(saved, change, message):
    saved.write_bytes(change(saved.read_bytes()))
    with pytest.raises(NearkinError, match=message):
        nearkin.load(saved)


@pytest.mark.parametrize(
    "name",
    [
        "point_of_row",
        "targets",
        "transformer.columns",
        "transformer.outputs",
        "transformer.knot_starts",
        "transformer.codebook_starts",
    ],
)
def test_a_file_with_a_right_checksum_and_a_wrong_index_is_refused(saved, name):
    _, header, arrays = container.read(saved)
    arrays[name] = arrays[name] + 10**6
    container.write(saved, header, arrays)
    with pytest.raises(NearkinError, match="damaged"):
        nearkin.load(saved)


def test_a_killed_write_leaves_the_old_model_whole_and_the_next_clears_up(saved):
    before = saved.read_bytes()
    program = (
        "import os, sys; from nearkin.model import edit; "
        "from nearkin.model.file import storage; "
        "os.fsync = lambda _: os._exit(9); "
        "storage.update(sys.argv[1], lambda model: edit.remove(model, [1]))"
    )
    assert subprocess.run([sys.executable, "-c", program, saved]).returncode == 9
    assert saved.read_bytes() == before
    assert len(list(saved.parent.glob(".*.tmp"))) == 1
    (anothers := saved.with_name(f".{saved.name}.2.0123456789ab.tmp")).touch()
    nearkin.load(saved).save(saved)
    assert set(saved.parent.iterdir()) == {saved, anothers}


def test_a_save_during_a_change_waits_and_is_not_lost(saved):
    new = textbook().fit(*people(40))
    saving = threading.Thread(target=new.save, args=[saved])

    def change(model):
        saving.start()
        saving.join(0.5)
        return model

    storage.update(saved, change)
    saving.join()
    assert len(nearkin.load(saved).ids_) == 40


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="only root gives files away")
def test_every_writer_keeps_the_owner_and_the_mode(saved):
    os.chown(saved, 1234, 5678)
    saved.chmod(0o640)
    storage.save(storage.update(saved, lambda model: model), saved)
    found = saved.stat()
    assert (found.st_uid, found.st_gid, found.st_mode & 0o777) == (1234, 5678, 0o640)


def test_a_table_model_of_format_version_1_opens_whole():
    fitted = nearkin.load(Path(__file__).parent / "formats" / "table-1.nearkin")
    rows = [{"age": 70, "town": "Oslo", "member": False}, {"age": 20, "town": None, "member": True}]
    assert fitted.predict(rows).tolist() == ["yes", "no"]
    assert fitted.settings_["learned"] == "weights"
    assert fitted.ids_.tolist() == list(range(1, 61))


def test_models_of_format_version_2_open_whole():
    folder = Path(__file__).parent / "formats"
    fitted = nearkin.load(folder / "table-2.nearkin")
    rows = [{"age": 70, "town": "Oslo", "member": False}, {"age": 20, "town": None, "member": True}]
    assert fitted.predict(rows).tolist() == ["yes", "no"]
    assert fitted.settings_["learned"] == "weights"
    assert fitted.ids_.tolist() == [f"p{n}" for n in range(60)]
    pictures = nearkin.load(folder / "pictures-2.nearkin")
    training = pictures.model_.training
    assert pictures.predict(training.rows).tolist() == training.labels().tolist()


def test_a_model_of_format_version_1_keeps_its_dates_and_a_workbooks_times():
    folder = Path(__file__).parent / "formats"
    fitted, data = nearkin.load(folder / "dated-1.nearkin"), folder / "dated.xlsx"
    rows = read_rows(data, fitted.model_.schema)
    assert fitted.model_.training.times is None
    np.testing.assert_array_equal(rows.rows, fitted.model_.training.rows)
    for fold in fitted.model_.complete.folds:
        assert not np.isin(fold.fitted.transformer.encoding.roles, WAVES).any()


def test_a_stacked_model_of_format_version_3_opens_whole():
    fitted = nearkin.load(Path(__file__).parent / "formats" / "stacked-3.nearkin")
    rows = [{"day": "2024-02-05", "a": 18, "b": 3}, {"day": "2024-02-06", "a": 2, "b": 1}]
    np.testing.assert_allclose(fitted.predict(rows), [-63.7416, 58.5633], rtol=1e-5)
    assert list(fitted.model_.transformer.scores.predictors) == ["trees", "network"]
    assert fitted.model_.schema.time.name == "day" and fitted.effort == "auto"


def test_texts_and_vectors_of_format_version_3_open_whole():
    fitted = nearkin.load(Path(__file__).parent / "formats" / "contents-3.nearkin")
    rows = [{"review": "fresh tea", "emb": [0.5] * 4}, {"review": None, "emb": [1, 0, 0, 0]}]
    chances = fitted.predict_proba(rows)
    np.testing.assert_allclose(chances[0], [0.01, 0.01, 0.9035, 0.0765], atol=1e-4)
    assert chances[1].argsort()[2:].tolist() == [2, 0]
    assert fitted.explain(rows)[0].neighbours[0].words[0] == "fresh"


def test_a_wide_column_of_format_version_1_keeps_its_digits():
    fitted = nearkin.load(Path(__file__).parent / "formats" / "wide-1.nearkin")
    distances, rows = fitted.kneighbors([{"shop": "s020"}], 257)
    # In base 17, a code shares its high digit with 17 to 33, and its low one with 3, 37 and so on.
    halfway = {*range(17, 34), *range(3, 257, 17)} - {20}
    assert (rows[0, 0], distances[0, 0]) == (20, 0)
    assert set(rows[distances == 0.5].tolist()) == halfway

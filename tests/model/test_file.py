import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from made_up_tables import noisy, people, textbook

import nearkin
from nearkin import KNNClassifier, KNNRegressor, NearkinError
from nearkin.model.file import container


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


def test_a_mapped_model_answers_alike_and_can_be_saved_over(saved, monkeypatch):
    expected = nearkin.load(saved).predict_proba(people()[0])
    monkeypatch.setattr(container, "MAP_FROM_BYTES", 0)
    mapped = nearkin.load(saved)
    mapped.save(saved)
    np.testing.assert_array_equal(mapped.predict_proba(people()[0]), expected)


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
    ],
)
def test_a_file_with_a_right_checksum_and_a_wrong_index_is_refused(saved, name):
    with container.opened(saved, mapped=False) as (_, header, arrays):
        arrays[name] = arrays[name] + 10**6
    container.write(saved, header, arrays)
    with pytest.raises(NearkinError, match="damaged"):
        nearkin.load(saved)


def test_a_killed_write_leaves_the_old_model_whole(saved):
    before = saved.read_bytes()
    program = (
        "import os, sys; from nearkin.model import edit; "
        "from nearkin.model.file import storage; "
        "os.fsync = lambda _: os._exit(9); "
        "storage.update(sys.argv[1], lambda model: edit.remove(model, [1]))"
    )
    assert subprocess.run([sys.executable, "-c", program, saved]).returncode == 9
    assert saved.read_bytes() == before


def test_a_table_model_of_format_version_1_opens_whole():
    fitted = nearkin.load(Path(__file__).parent / "formats" / "table-1.nearkin")
    rows = [{"age": 70, "town": "Oslo", "member": False}, {"age": 20, "town": None, "member": True}]
    assert fitted.predict(rows).tolist() == ["yes", "no"]
    assert fitted.settings_["learned"] == "weights"
    assert fitted.ids_.tolist() == list(range(1, 61))

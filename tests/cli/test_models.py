import json
from pathlib import Path

import numpy as np
import pytest

from nearkin.cli import answers
from nearkin.data import Dataset, Schema
from nearkin.model import batches


def held(nearkin, path):
    return json.loads(nearkin(f"inspect {path} --json").out)


def test_fit_says_what_it_chose(nearkin, people):
    assert "chosen from the data" in nearkin("fit people.csv -o m").out
    assert held(nearkin, "m")["rows"] == 60


def test_added_rows_may_bring_a_class_and_can_be_removed_by_the_ids_given(nearkin, model):
    printed = nearkin("add m.nearkin new.csv --as maybe").out
    assert "ids Ann, Bob" in printed and "New classes: maybe" in printed
    assert held(nearkin, "m.nearkin")["classes"] == ["maybe", "no", "yes"]
    assert "Removed 2 rows" in nearkin("remove m.nearkin Ann Bob").out
    after = held(nearkin, "m.nearkin")
    assert (after["rows"], after["classes"], after["settings"]["k"]) == (60, ["no", "yes"], 3)


def test_each_added_file_keeps_its_own_categories(nearkin, model, write):
    write("n1.csv", "name,height,team,liked\nx,170,green,no\n")
    write("n2.csv", "name,height,team,liked\ny,171,pink,yes\n")
    nearkin("add m.nearkin n?.csv")
    rows = nearkin("predict m.nearkin n1.csv n2.csv --explain").rows
    assert [row["neighbour_values"].split("|")[0] for row in rows] == [
        "height=170; team=green",
        "height=171; team=pink",
    ]


def test_rows_without_ids_are_numbered_and_a_quantity_must_be_a_number(nearkin, houses, write):
    write("new.csv", "area,floor\n10,1\n")
    nearkin("fit houses.csv --preset book -o h")
    assert "no number" in nearkin("add h new.csv --as cheap", status=2).err
    assert "the id 81." in nearkin("add h new.csv --as -2.5").out


@pytest.mark.parametrize(
    "line",
    ["add m.nearkin people.csv new.csv", "remove m.nearkin p1 nobody", "add m.nearkin m.nearkin"],
)
def test_a_change_that_fails_leaves_the_model_as_it_was(nearkin, model, line):
    before = Path("m.nearkin").read_bytes()
    assert nearkin(line, status=2).out == ""
    assert Path("m.nearkin").read_bytes() == before


def test_pictures_teach_the_model_and_its_labels_stay_numbers(nearkin, digit_model):
    assert "Added 2 pictures" in nearkin("add d.nearkin a b/one.png --as 10").out
    assert held(nearkin, "d.nearkin")["classes"] == list(range(11))
    nearkin("remove d.nearkin", str(Path("a/one.png")), "b/one.png")
    assert held(nearkin, "d.nearkin")["rows"] == 200


def test_a_model_never_takes_the_place_of_a_table(nearkin, people):
    before = Path("new.csv").read_bytes()
    for command in ("fit people.csv -o", "demo --save"):
        assert ".nearkin" in nearkin(f"{command} new.csv", status=2).err
    assert Path("new.csv").read_bytes() == before


def test_remove_names_rows_added_under_the_id_and_a_learned_distance(nearkin, model):
    for _ in range(2):
        nearkin("add m.nearkin new.csv --as yes")
    printed = nearkin("remove m.nearkin Ann").out
    assert "63 (was Ann#63)" in printed and "learned" not in printed
    assert b"Ann" not in Path("m.nearkin").read_bytes()
    nearkin("demo --save d")
    assert "until the next fit" in nearkin("remove d 1").out


def test_predict_answers_fewer_rows_at_once_for_more_classes(nearkin, model, monkeypatch):
    whole, sizes, answer = nearkin("predict m.nearkin people.csv").out, [], answers.answer
    monkeypatch.setattr(batches, "ANSWER_CELLS", 50)
    monkeypatch.setattr(
        answers, "answer", lambda m, data, *rest: sizes.append(len(data)) or answer(m, data, *rest)
    )
    assert nearkin("predict m.nearkin people.csv").out == whole
    assert sizes == [25, 25, 10]


def test_rows_keep_their_numbers_when_they_are_cut_into_batches():
    parts = batches.batches(Dataset(Schema(), np.zeros((5, 1))), 2)
    assert [part.row_numbers.tolist() for part in parts] == [[1, 2], [3, 4], [5]]

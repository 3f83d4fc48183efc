"""Slips are merged and codes are not, alike in files and frames, in one fit or with `add`."""

from itertools import product

import pandas as pd
import pytest

from nearkin import read
from nearkin.reading import read_rows
from nearkin.tables.frames import from_frame
from nearkin.tables.labels import match_labels

COLUMNS = [
    ("AA Aa aa AA", "AA Aa aa AA"),
    ("AaBb aabb AABB", "AaBb aabb AABB"),
    ("a b A", "a b A"),
    ("male female male Male", "male female male male"),
    ("No yes No no NO", "No yes No No No"),
    ("Y N Y y", "Y N Y Y"),
    ("A B A A.", "A B A A"),
]


def table(saved, words):
    return saved("x,class\n" + "".join(f"{word},{word}\n" for word in words))


def shown(data):
    return [data.schema.columns[0].value(cell) for cell in data.rows[:, 0]]


@pytest.mark.parametrize(("written", "meant"), COLUMNS)
def test_only_slips_are_merged_and_a_note_says_so(saved, written, meant):
    words = written.split() * 2
    file, frame = read(table(saved, words)), from_frame(pd.DataFrame({"x": words}))
    assert shown(file) == shown(frame) == file.y.tolist() == meant.split() * 2
    said = "stay apart" if written == meant else "count as one"
    assert all(any(said in note for note in data.notes) for data in (file, frame))


@pytest.mark.parametrize(("column", "copies"), list(product(COLUMNS, [1, 30])))
def test_added_rows_fall_into_the_classes_and_categories_of_one_fit(saved, column, copies):
    words, meant = (text.split() for text in column)
    first, rest = read(table(saved, words[:2] * 2)), words[2:] * copies
    added = read_rows(table(saved, rest), first.schema, labelled=True, classes=sorted({*first.y}))
    frame = from_frame(pd.DataFrame({"x": rest}), first.schema, learning=True)
    assert shown(added) == shown(frame) == added.y.tolist() == meant[2:] * copies


def test_a_code_in_another_case_is_answered_as_the_only_one_that_it_can_be(saved):
    schema = read(table(saved, ["S", "Q", "AA", "aa"] * 2)).schema
    assert shown(read_rows(saved("x\ns\nAa\naa\n"), schema)) == ["S", "Aa", "aa"]


def test_classes_that_a_model_holds_apart_stay_apart():
    labels = ["male", "Male", "FEMALE"]
    assert match_labels(labels, ["Male", "female", "male"]).tolist() == ["male", "Male", "female"]

"""A kind of column is one class and an entry in `KINDS`."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

import nearkin
from nearkin.reading import read_rows
from nearkin.tables.frames import from_frame
from nearkin.tables.kinds import KINDS, ColumnKind
from nearkin.tables.records import from_records, parse_cell


class Height(ColumnKind):
    """A cell is a number of inches."""

    name = "height"

    def parse(self, column, text):
        match = re.fullmatch(r"(\d+)ft (\d+)in", text.strip())
        return 12 * int(match[1]) + int(match[2]) if match else None

    def value(self, column, cell):
        return f"{cell // 12:.0f}ft {cell % 12:.0f}in"


HEIGHT = Height()


@pytest.fixture(autouse=True)
def registered():
    before = dict(KINDS)
    KINDS.clear()
    KINDS.update({HEIGHT.name: HEIGHT} | before)
    yield
    del KINDS[HEIGHT.name]


def plants(count):
    rows = (f"{n // 12}ft {n % 12}in,{'short' if n < 90 else 'tall'}\n" for n in range(count))
    return "size,class\n" + "".join(rows) + "NA,tall\n"


@pytest.mark.parametrize("count", [200, 3000])
def test_a_new_kind_is_detected_in_files_and_frames(saved, count):
    path = saved(plants(count))
    file = nearkin.read(path)
    assert 'Read as heights: "size".' in file.notes
    frames = (pd.read_csv(path)[["size"]], pl.read_csv(path)[["size"]], file.X)
    for data in (file, *map(from_frame, frames)):
        assert data.schema.columns[0].kind == HEIGHT
        np.testing.assert_array_equal(data.rows[:, 0], [*range(count), np.nan])


def test_a_new_kind_is_parsed_in_new_rows_from_every_source(saved):
    schema = nearkin.read(saved(plants(200))).schema
    rows = [{"size": "7ft 6in"}]
    for data in (
        read_rows(saved("7ft 6in,tall\n"), schema),
        from_frame(rows, schema),
        from_records(rows, schema),
    ):
        assert data.rows.tolist() == [[90]]
    assert parse_cell(schema.columns[0], "10ft 0in") == 120
    with pytest.raises(nearkin.NearkinError, match='Row 1: column "size" holds heights'):
        from_records([{"size": "huge"}], schema)


def test_a_new_kind_is_fitted_explained_saved_and_loaded(saved, tmp_path):
    nearkin.KNNClassifier(3).fit(nearkin.read(saved(plants(200)))).save(tmp_path / "m.nearkin")
    loaded = nearkin.load(tmp_path / "m.nearkin")
    rows = [{"size": "1ft 8in"}, {"size": "13ft 9in"}]
    assert loaded.predict(rows).tolist() == ["short", "tall"]
    assert "13ft 8in" in str(loaded.explain(rows)[1])

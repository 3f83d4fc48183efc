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


class Duration(ColumnKind):
    """A cell is a number of minutes."""

    name = "duration"

    def parse(self, column, text):
        match = re.fullmatch(r"(\d+)h (\d+)m", text.strip())
        return 60 * int(match[1]) + int(match[2]) if match else None

    def value(self, column, cell):
        return f"{cell // 60:.0f}h {cell % 60:.0f}m"


DURATION = Duration()


@pytest.fixture(autouse=True)
def registered():
    before = dict(KINDS)
    KINDS.clear()
    KINDS.update({DURATION.name: DURATION} | before)
    yield
    del KINDS[DURATION.name]


def trips(count):
    rows = (f"{n // 60}h {n % 60}m,{'short' if n < 90 else 'long'}\n" for n in range(count))
    return "took,class\n" + "".join(rows) + "NA,long\n"


@pytest.mark.parametrize("count", [200, 3000])
def test_a_new_kind_is_detected_in_files_and_frames(saved, count):
    path = saved(trips(count))
    file = nearkin.read(path)
    assert 'Read as durations: "took".' in file.notes
    frames = (pd.read_csv(path)[["took"]], pl.read_csv(path)[["took"]], file.X)
    for data in (file, *map(from_frame, frames)):
        assert data.schema.columns[0].kind == DURATION
        np.testing.assert_array_equal(data.rows[:, 0], [*range(count), np.nan])


def test_a_new_kind_is_parsed_in_new_rows_from_every_source(saved):
    schema = nearkin.read(saved(trips(200))).schema
    rows = [{"took": "1h 30m"}]
    for data in (
        read_rows(saved("1h 30m,long\n"), schema),
        from_frame(rows, schema),
        from_records(rows, schema),
    ):
        assert data.rows.tolist() == [[90]]
    assert parse_cell(schema.columns[0], "2h 0m") == 120
    with pytest.raises(nearkin.NearkinError, match='Row 1: column "took" holds durations'):
        from_records([{"took": "soon"}], schema)


def test_a_new_kind_is_fitted_explained_saved_and_loaded(saved, tmp_path):
    nearkin.KNNClassifier(3).fit(nearkin.read(saved(trips(200)))).save(tmp_path / "m.nearkin")
    loaded = nearkin.load(tmp_path / "m.nearkin")
    rows = [{"took": "0h 20m"}, {"took": "2h 45m"}]
    assert loaded.predict(rows).tolist() == ["short", "long"]
    assert "2h 44m" in str(loaded.explain(rows)[1])

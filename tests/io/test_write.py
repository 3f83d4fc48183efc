"""Results are written whole or not at all, and users' text stays text."""

import gzip
import io
import os

import openpyxl
import polars as pl
import pytest

from nearkin import NearkinError
from nearkin.io import write
from nearkin.io.atomic import atomic_path, refuse_overwrite
from nearkin.io.write import table_writer

FRAME = pl.DataFrame(
    {"id": ["007", "a,b", None], "类": ["x", 'y"', "喜欢"], "p": [0.5, -1.0, 0.25]}
)
READERS = {
    "csv": pl.read_csv,
    "CSV": pl.read_csv,
    "csv.gz": pl.read_csv,
    "tsv": lambda path: pl.read_csv(path, separator="\t"),
    "parquet": pl.read_parquet,
    "jsonl": pl.read_ndjson,
    "xlsx": pl.read_excel,
}


def written(path, *frames):
    with table_writer(path) as writer:
        for frame in frames:
            writer.write(frame)
    return path


@pytest.mark.parametrize("extension", READERS)
def test_batches_come_back_in_order(tmp_path, extension):
    path = written(tmp_path / f"out.{extension}", FRAME[:1], FRAME[:0], FRAME[1:])
    assert READERS[extension](path).equals(FRAME)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("extension", READERS)
def test_an_error_part_way_leaves_the_older_file_whole(tmp_path, extension):
    (path := tmp_path / f"out.{extension}").write_text("old")
    for target in (path, tmp_path / f"new.{extension}"):
        with pytest.raises(KeyboardInterrupt), table_writer(target) as writer:
            writer.write(FRAME)
            raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz"])
def test_only_text_beyond_ascii_gets_the_mark_that_excel_needs(tmp_path, name):
    def content(*words):
        data = written(tmp_path / name, *(pl.DataFrame({"a": [w]}) for w in words)).read_bytes()
        return (gzip.decompress(data) if name.endswith("gz") else data).decode()

    assert content("x", "y") == "a\nx\ny\n"
    assert content("喜", "y") == "\ufeffa\n喜\ny\n"
    assert content("x", "喜") == "\ufeffa\nx\n喜\n"


def test_formulas_become_text_and_signed_labels_do_not_change(tmp_path):
    harmless = ["-1", "+1", "+", "-", "-1.5e-3", "a=b", "<=50K"]
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1"]
    frame = pl.DataFrame({"=name": harmless + formulas})
    back = pl.read_csv(written(tmp_path / "out.csv", frame))
    assert back["'=name"].to_list() == harmless + ["'" + text for text in formulas]
    cells = openpyxl.load_workbook(written(tmp_path / "out.xlsx", frame)).active["A"]
    assert {cell.data_type for cell in cells} == {"s"}
    assert [cell.value for cell in cells] == ["=name", *harmless, *formulas]


def test_control_characters_never_reach_standard_output(capsys):
    written(None, pl.DataFrame({"\x07": ["\x1b[31mred", "\x9b1m"]}), pl.DataFrame({"\x07": ["ok"]}))
    assert capsys.readouterr().out == "\\x07\n\\x1b[31mred\n\\x9b1m\nok\n"


def test_the_row_limit_of_excel_is_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setattr(write, "EXCEL_ROWS", 5)
    with pytest.raises(NearkinError, match="Excel holds at most 5 rows"):
        written(tmp_path / "out.xlsx", FRAME, FRAME)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "message"), [("out.docx", "End the name"), ("absent/out.csv", "does not exist")]
)
def test_a_place_that_cannot_be_written_is_refused_on_entry(tmp_path, name, message):
    with pytest.raises(NearkinError, match=message):
        written(tmp_path / name)


@pytest.mark.skipif(os.name == "nt", reason="POSIX permissions and links")
def test_a_replaced_file_keeps_its_permissions_and_its_links(tmp_path):
    (path := tmp_path / "private").write_text("old")
    path.chmod(0o600)
    (link := tmp_path / "link").symlink_to(path)
    with atomic_path(link) as temporary:
        temporary.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777, link.is_symlink()) == (
        "new",
        0o600,
        True,
    )


def test_input_is_never_overwritten(tmp_path):
    for name in ("a.csv", "b.csv", "d.zip", "part.parquet"):
        (tmp_path / name).touch()
    refuse_overwrite(tmp_path / "b.csv", [tmp_path / "a.csv", "-", None, tmp_path])
    for output, source in [("a.csv", "./a.csv"), ("d.zip", "d.zip/inner"), ("part.parquet", ".")]:
        with pytest.raises(NearkinError, match="would overwrite"):
            refuse_overwrite(tmp_path / output, [f"{tmp_path}/{source}"])


def test_standard_output_gets_every_byte_from_short_writes(monkeypatch):
    class Narrow(io.BytesIO):
        def write(self, data):
            return super().write(data[:3])

    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(narrow := Narrow()))
    with table_writer(None) as writer:
        writer.write(FRAME)
    assert pl.read_csv(narrow.getvalue()).equals(FRAME)

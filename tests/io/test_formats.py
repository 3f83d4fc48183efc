"""However a table was saved, it reads as the clean file does."""

import csv
import gzip
import io
import json
import re
import sys
import zipfile
from datetime import date

import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nearkin import NearkinError, read

NAMES = ["miles", "games", "city", "liked"]
ROWS = [
    [40920, 8.5, "York", "much"],
    [1488, 7.25, "Leeds", "little"],
    [260, None, "York", "never"],
    [75136, -13.0, "Bath", "much"],
    [3834, 0.125, None, "little"],
]
CELLS = [[40920, 8.5, 2], [1488, 7.25, 1], [260, np.nan, 2], [75136, -13, 0], [3834, 0.125, np.nan]]
LABELS = ["much", "little", "never", "much", "little"]


def text(separator=",", gap="", end="\n", cell=str, rows=(NAMES, *ROWS)):
    return "".join(separator.join(gap if c is None else cell(c) for c in r) + end for r in rows)


def german(value, thousands="."):
    if isinstance(value, str):
        return value
    return f"{value:,}".translate(str.maketrans({",": thousands, ".": ","}))


def assert_clean(data, names=NAMES):
    assert [*data.schema.features, data.schema.label] == names
    assert data.schema.columns[2].categories == ("Bath", "Leeds", "York")
    np.testing.assert_array_equal(data.rows, CELLS)
    assert data.y.tolist() == LABELS
    assert data.rows.flags.c_contiguous


FORMS = {
    "clean": text(),
    "tabs": text("\t"),
    "semicolons": text(";"),
    "pipes": text("|"),
    "full-width commas": text("，"),
    "space after comma": text(", "),
    "aligned": text(" ", "?", cell=lambda c: f"{c:>9}"),
    "aligned with tabs": text("\t", "?").replace("260\t", "260\t\t"),
    "quoted": text(cell=lambda c: f'"{c}"', gap='""'),
    "quoted after a space": text(", ", cell=lambda c: f'"{c}"'),
    "crlf": text(end="\r\n"),
    "cr": text(end="\r"),
    "cr cr lf": text(end="\r\r\n"),
    "no last line end": text().rstrip(),
    "blank rows": "\n" + text(end="\n\n") + "  \n,,,\n",
    "title": "Survey of 2024\n\n" + text(),
    "padded title": "Survey,,,\nExported,2024-01-05,,\n,,,\n" + text(),
    "comments": "# made by, among others, us\n" + text(),
    "separator line": "sep=;\n" + text(";"),
    "code fence": "```csv\n" + text() + "```\n",
    "separator after each row": text(end=",\n"),
    "separator after the header": text().replace("liked", "liked,"),
    "separator after rows only": text(end=",\n").replace("liked,", "liked"),
    "dashes below the header": text().replace("liked\n", "liked\n---,---,---,---\n"),
    "totals": text() + "Total,2.875,,\n",
    "question marks": text(gap="?"),
    "NA": text(gap="NA"),
    "decimal commas": text(";", cell=lambda c: german(c, "")),
    "thousands points": text(";", cell=german),
    "thousands spaces": text(";", cell=lambda c: german(c, "\xa0")),
    "thousands commas": text(cell=lambda c: c if isinstance(c, str) else f'"{c:,}"'),
    "quoted decimal commas": text(cell=lambda c: f'"{german(c, "")}"'),
    "units": text(
        cell=lambda c: f"${c}" if type(c) is int else f"{c} %" if type(c) is float else c
    ),
    "byte-order mark": text().encode("utf-8-sig"),
    "utf-16": text("\t", end="\r\n").encode("utf-16"),
    "utf-16 without a mark": text().encode("utf-16-le"),
    "gzip": gzip.compress(text().encode()),
    "json lines": "".join(json.dumps(dict(zip(NAMES, r, strict=True))) + "\n" for r in ROWS),
    "json array": json.dumps([dict(zip(NAMES, r, strict=True)) for r in ROWS], indent=1),
    "arff": "% a remark\n@RELATION x\n@attribute miles numeric\n@attribute 'games' real\n"
    "@attribute city {York,Leeds,Bath}\n@attribute liked {much,little,never}\n@data\n"
    + text(", ", "?", rows=ROWS).replace("Leeds", "'Leeds'"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_file(saved, form):
    assert_clean(read(saved(FORMS[form])))


@pytest.mark.parametrize("form", ["clean", "gzip", "utf-16", "json lines"])
def test_standard_input_reads_as_a_file(saved, monkeypatch, form):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(saved(FORMS[form]).read_bytes())))
    assert_clean(read("-"))


@pytest.mark.parametrize("start", ["", "Survey\n"])
@pytest.mark.parametrize("end", ["\n", ",\n"])
def test_columns_without_a_header_are_numbered_or_named_by_option(saved, start, end):
    path = saved(start + text(rows=ROWS, end=end))
    assert_clean(read(path), ["1", "2", "3", "4"])
    assert not read(path).schema.named
    assert_clean(read(path, names="a,b,c,d"), ["a", "b", "c", "d"])


def test_given_names_replace_a_header_and_must_fit(saved):
    assert_clean(read(saved(text()), names=list("abcd")), list("abcd"))
    with pytest.raises(NearkinError, match="`names` gives 2 names"):
        read(saved(text()), names="a,b")


@pytest.mark.parametrize(
    ("content", "features", "rows"),
    [
        ("0,1,target\n1.5,2.5,0\n3.5,4.5,1\n", ["0", "1"], 2),
        ("400,402,404,class\n1,2,3,a\n4,5,6,b\n", ["400", "402", "404"], 2),
        ("0,1,2\n" + "1.5,2.5,0\n3.5,4.5,1\n" * 3, ["0", "1"], 6),
        ("1,2,a\n3,4,b\n5,6,a\n", ["1", "2"], 3),
        ("colour,size,eat\nred,big,yes\nred,small,no\n", ["colour", "size"], 2),
        ("red,big,yes\nred,small,no\nblue,big,yes\n", ["1", "2"], 3),
        ('"x","y"\n"1",1.5,"a"\n"2",2.5,"b"\n"3",2.5,"a"\n', ["x"], 3),
        (",x,y\n0,1.5,a\n1,2.5,b\n2,2.5,a\n", ["x"], 3),
        ("Size,,\nx,x,y\n1,2,a\n3,4,b\n", ["x", "x.1"], 2),
        ("100m,400m,won\n11,50,a\n12,55,b\n", ["100m", "400m"], 2),
        ("2019,2020,2021,region\n" + "5,3,4,a\n1,2,2,b\n" * 4, ["2019", "2020", "2021"], 8),
        ("*,^a$,y\n1,2,a\n3,4,b\n", ["[*]", "[^a$]"], 2),
    ],
)
def test_the_header_is_told_from_the_rows(saved, content, features, rows):
    data = read(saved(content))
    assert (data.schema.features, len(data)) == (features, rows)


def test_a_first_row_that_may_be_either_names_the_option(saved):
    path = saved("name,2019,2020,2021\n1,5,6,1\n2,7,8,2\n")
    with pytest.raises(NearkinError, match=r"(?s)line 1.*`header=True`"):
        read(path)
    assert read(path, header=True).schema.features == ["name", "2019", "2020"]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("gbk", ["里程", "喜欢程度", "非常喜欢", "不喜欢"]),
        ("cp1252", ["größe", "qualité", "très bon", "café"]),
        ("utf-8", ["里程", "qualité", "хорошо", "😀"]),
    ],
)
def test_the_encoding_is_detected(saved, encoding, words):
    content = f"{words[0]},{words[1]}\n1.5,{words[2]}\n2.5,{words[3]}\n"
    data = read(saved(content.encode(encoding)))
    assert [*data.schema.features, data.schema.label, *data.y] == words


def test_text_beyond_ascii_late_in_a_long_file_is_never_misread(saved, small_blocks):
    content = "x,y\n" + "1.5,a\n" * 2000 + "2.5,café\n"
    assert read(saved(content)).y[-1] == "café"
    path = saved(content.encode("cp1252"))
    with pytest.raises(NearkinError, match=r"(?s)line 2002.*`encoding`"):
        read(path)
    assert read(path, encoding="cp1252").y[-1] == "café"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("a,b,c\n", "no rows"),
        (",,\n,,\n", "no rows"),
        ("1\n2\n3\n", "1 column"),
        (bytes(range(256)), "is not text"),
        (gzip.compress(text().encode())[:-12], "damaged"),
        (b"PAR1\x15 and no more", "Parquet"),
        (b"\xd0\xcf\x11\xe0 and no more", "not a workbook"),
        (text().replace("York,never", "never"), "line 4: this row has 3 cells"),
        (text().replace(",never", ""), "line 4: this row has 3 cells"),
        (text().replace("never", "never,1"), "line 4: this row has 5 cells"),
        ("1,2\n3,4,a\n5,6,b\n7,8,a\n", "line 1: this row has 2 cells"),
        ("a,b,c\n1,2\n", "line 2: this row has 2 cells"),
        (text(end="\n\n").replace("260", "12k"), 'line 7: column "miles" holds numbers.*"12k"'),
        (text().replace("7.25", "inf"), "line 3.*infinity"),
        (text().replace("7.25", "1e999"), "line 3"),
        (text().replace("Leeds", '"Leeds'), "line 3: a quotation mark"),
        (text().replace("York", '"York'), "line 2: a quotation mark"),
        (text(";").replace("7.25", "7,25"), "line 3.*one decimal mark"),
        ("x;y\n1.234;a\n2.345;b\n", "line 2.*`decimal="),
        ("x\ty\n1,234\ta\n2,345\tb\n", "line 2.*`decimal="),
        ('{"a": 1, "b": 2}\n{"a": \n', "line 2.*JSON"),
        ('{"a": 1, "b": 2}\n[1, 2]\n', "line 2.*JSON object"),
        (FORMS["arff"].replace(", never", ""), "line 10: this row has 3 cells"),
        ("1 1:0.5 2:1\n-1 1:x\n", "line 2.*LIBSVM"),
        ("1 1:0.5 999999999:1\n", "limit"),
    ],
)
def test_a_malformed_file_gets_a_message_with_its_name_and_line(saved, content, message):
    with pytest.raises(NearkinError, match=f"(?s)table.csv.*{message}"):
        read(saved(content))


def test_a_missing_file_or_an_empty_folder_is_named(tmp_path):
    with pytest.raises(NearkinError, match=r"absent\.csv does not exist"):
        read(tmp_path / "absent.csv")
    with pytest.raises(NearkinError, match=re.escape(tmp_path.name)):
        read(tmp_path)


def test_the_decimal_option_settles_a_doubt(saved):
    path = saved("x;y\n1.234;a\n2.345;b\n")
    assert read(path, decimal=".").rows[:, 0].tolist() == [1.234, 2.345]
    assert read(path, decimal=",").rows[:, 0].tolist() == [1234, 2345]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("fault", "message"), [("7,a", "2 cells"), ("oops,x,a", '"oops"')])
def test_lines_are_counted_across_blocks_and_quoted_line_ends(
    saved, small_blocks, end, fault, message
):
    rows = ['1.5,"two' + end + 'lines",a' if at % 7 else "2.5,plain,b" for at in range(700)]
    rows = ["x,note,y", *["3.5,plain,a"] * 900, "", *rows]
    assert len(read(saved(end.join(rows)))) == 1600
    with pytest.raises(NearkinError, match=f"line {902 + 700 + 600 + 1}:.*{message}"):
        read(saved(end.join([*rows, fault])))


@given(st.lists(st.text('ab ,"\n;é', min_size=1), min_size=2, max_size=9), st.booleans())
def test_any_text_that_a_csv_writer_quotes_comes_back(tmp_path_factory, notes, quote_all):
    path = tmp_path_factory.mktemp("quotes") / "table.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL)
        writer.writerows(
            [["x", "note", "class"], *([0.5, n, "ab"[at % 2]] for at, n in enumerate(notes))]
        )
    data = read(path, id="note", delimiter=",", encoding="utf-8")
    assert data.ids.tolist() == [note.strip() for note in notes]


def test_a_quotation_mark_inside_a_cell_is_text(saved):
    data = read(saved('x,size,y\n1,5" disk,a\n2,3" disk,b\n3,5" disk,a\n'), categorical="size")
    assert data.schema.columns[1].categories == ('3" disk', '5" disk')


def test_parquet_reads_from_a_file_and_from_a_folder_in_natural_order(tmp_path):
    frame = pl.DataFrame(ROWS, NAMES, orient="row")
    frame.write_parquet(tmp_path / "one [1].parquet")
    assert_clean(read(tmp_path / "one [1].parquet"))
    (folder := tmp_path / "parts").mkdir()
    (folder / "_SUCCESS").touch()
    frame[:2].write_parquet(folder / "part.2.parquet")
    frame[2:].select(reversed(NAMES)).write_parquet(folder / "part.10.parquet")
    assert_clean(read(folder))
    frame.drop("city").write_parquet(folder / "part.11.parquet")
    with pytest.raises(NearkinError, match='differ in the columns "city"'):
        read(folder)


def test_a_partitioned_folder_gives_its_columns_back(tmp_path):
    for label in "ab":
        (tmp_path / f"class={label}").mkdir()
        pl.DataFrame({"x": [0.5]}).write_parquet(tmp_path / f"class={label}" / "0.parquet")
    assert read(tmp_path).y.tolist() == ["a", "b"]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_gives_its_first_table_or_the_chosen_sheet(tmp_path):
    other = [["x", "when", "id", "y"], [1e-12, date(2024, 1, 2), "007", 1], [1 / 3, None, "08", 2]]
    path = workbook(
        tmp_path / "a.xlsx", About=[["Hi"]], Data=[["Title"], [], NAMES, *ROWS], More=other
    )
    assert_clean(read(path))
    for sheet in ("more", 3):
        data = read(path, sheet=sheet)
        np.testing.assert_array_equal(data.rows, [[1e-12, 19724], [1 / 3, np.nan]])
        assert (data.ids.tolist(), data.y.tolist()) == (["007", "08"], [1, 2])
    with pytest.raises(NearkinError, match='no sheet "Nope"'):
        read(path, sheet="Nope")


def test_a_stray_word_in_a_workbook_is_reported_with_its_row(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Data=[[], NAMES, *ROWS, ["lots", 1, "York", "much"]])
    with pytest.raises(NearkinError, match=r'row 8.*"lots"'):
        read(path)


def test_sparse_formats_fill_with_zeros(saved):
    data = read(saved("+1 1:0.5 3:2 # a remark\n-1 2:1\n"))
    assert data.rows.tolist() == [[0.5, 0, 2], [0, 1, 0]]
    assert data.y.tolist() == ["+1", "-1"]
    head = "@relation r\n@attribute a real\n@attribute b {1,2}\n@attribute c {x,'y, z'}\n@data\n"
    data = read(saved(head + "{0 1.5, 2 'y, z'}\n{1 2}\n"))
    assert data.rows.tolist() == [[1.5, 0], [0, 1]]
    assert data.y.tolist() == ["y, z", "x"]


def test_a_gzip_bomb_is_refused(saved, monkeypatch):
    monkeypatch.setattr("nearkin.io.archive.ALWAYS_ALLOWED_BYTES", 2**20)
    with pytest.raises(NearkinError, match="expands"):
        read(saved(gzip.compress(b"0,0,0\n" * 2**20)))


def test_a_sheet_with_one_far_cell_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = 1, 2
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(NearkinError, match="spans over"):
        read(tmp_path / "far.xlsx")


def test_a_workbook_bomb_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("nearkin.io.archive.ALWAYS_ALLOWED_BYTES", 2**20)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(2**23))
    with pytest.raises(NearkinError, match="expands"):
        read(tmp_path / "a.xlsx")


def test_a_parquet_file_past_the_cell_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("nearkin.io.table.MAX_CELLS", 10)
    pl.DataFrame(ROWS, NAMES, orient="row").write_parquet(tmp_path / "a.parquet")
    with pytest.raises(NearkinError, match="limit"):
        read(tmp_path / "a.parquet")


@pytest.mark.parametrize("encoding", ["gbk", "utf-8", "utf-16"])
@pytest.mark.parametrize("padding", ["", "0", "00"])
def test_a_character_may_straddle_two_blocks(saved, small_blocks, encoding, padding):
    content = f"里程{padding},标签\n" + "1,非常喜欢这个人\n2,不喜欢这个人\n" * 300
    assert set(read(saved(content.encode(encoding))).y) == {"非常喜欢这个人", "不喜欢这个人"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_short_file_with_terminal_codes_is_text(saved, encoding):
    content = "x,colour,class\n1,\x1b[31mred\x1b[0m,a\n2,bl\aue,b\n"
    column = read(saved(content.encode(encoding))).schema.columns[1]
    assert column.categories == ("\x1b[31mred\x1b[0m", "bl\aue")


def test_damage_inside_a_parquet_page_is_explained_and_standard_error_is_left_alone(
    saved, monkeypatch
):
    file = io.BytesIO()
    pl.DataFrame({"x": np.arange(300.0), "class": [0, 1] * 150}).write_parquet(
        file, compression="uncompressed"
    )
    messages, redirected = [], []
    for at in range(40, 70):
        content = bytearray(file.getvalue())
        content[at] ^= 0xFF
        try:
            with monkeypatch.context() as patch:
                patch.setattr("os.dup2", lambda *files: redirected.append(files))
                read(saved(content))
        except NearkinError as error:
            messages.append(str(error))
    assert any("its content is inconsistent" in message for message in messages)
    assert not redirected

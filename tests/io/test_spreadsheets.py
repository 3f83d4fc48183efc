"""What spreadsheets store, and what their owners type, keeps its value."""

from pathlib import Path

import openpyxl
import pytest

from nearkin import NearkinError, read
from nearkin.io.options import ReadOptions
from nearkin.reading import read_batches, read_rows
from nearkin.tables.records import from_records, parse_cell

PRICES = "size,price,rent\n" + "".join(
    f"{('Small', 'Large')[n % 2]},${n * 13}.50,{n * 3.25}\n" for n in range(30)
)
GERMAN = "miles;games;class\n41.250;3,5;a\n1.200;0,25;b\n900;1,75;a\n"


@pytest.fixture
def workbook(tmp_path):
    def save(*rows):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


@pytest.mark.parametrize("name", ["people.xls", "people.ods"])
def test_older_and_open_workbooks_are_read(name):
    data = read(Path(__file__).with_name("workbooks") / name)
    assert data.rows.tolist() == [[1.5 + n / 7, 19723 + n, n % 2] for n in range(4)]
    assert data.schema.columns[2].categories == ("Köln", "北京")
    assert (data.ids[3], data.y[3]) == ("003", "no")


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_stored_number_keeps_its_value_beside_typed_decimal_commas(workbook, decimal):
    path = workbook(
        ["stored", "gaps", "typed", "thousands", "class"],
        [1.125, 4.375, "3,5", "1.250", "a"],
        [2.625, "n/a", "4,5", "2.500,5", "b"],
    )
    data = read(path, decimal=decimal)
    new = read_rows(path, data.schema, ReadOptions(decimal=decimal))
    for rows in (data.rows, new.rows):
        assert rows[0].tolist() == [1.125, 4.375, 3.5, 1250]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["(1,200.50)", "3.25", "(0.5)"], [-1200.5, 3.25, -0.5]),
        (["($12)", "$(7.5)", "$3"], [-12, -7.5, 3]),
        (["(12%)", "3%", "4%"], [-12, 3, 4]),
    ],
)
def test_an_amount_in_brackets_is_negative(saved, cells, values):
    rows = (f'"{cell}",{"ab"[at % 2]}\n' for at, cell in enumerate(cells))
    data = read(saved("profit,class\n" + "".join(rows)))
    assert data.rows[:, 0].tolist() == values


@pytest.mark.parametrize("end", ["\n", ""])
def test_closing_totals_are_no_rows_in_training_or_in_new_rows(saved, small_blocks, end):
    clean = read(saved(PRICES))
    path = saved(PRICES + "Total,$5670.00,1413.75\nAverage,$189.00,-" + end)
    batches = list(read_batches(path, clean.schema))
    assert [row for batch in batches for row in batch.rows.tolist()] == clean.rows.tolist()
    for data in (read(path), read_rows(path, clean.schema, labelled=True)):
        assert data.y.tolist() == clean.y.tolist()
        assert 'Left out line 32, which is headed "Total".' in data.notes


def test_a_category_called_average_is_a_row_like_any_other(saved):
    schema = read(saved(PRICES.replace("Large", "Average"))).schema
    new = read_rows(saved("size,price\nSmall,1\nSmall,2\nAverage,3\n"), schema)
    assert new.rows.tolist() == [[1, 1], [1, 2], [0, 3]]


def test_percentages_that_come_as_fractions_are_refused(saved, workbook):
    schema = read(saved("rate,x,class\n12%,1,a\n55%,2,b\n7.5%,4,a\n")).schema
    with pytest.raises(NearkinError, match="% sign"):
        read_rows(workbook(["rate", "x"], [0.125, 1]), schema)
    for cell, value in (("0.5%", 0.5), ("12.5", 12.5), ("0", 0)):
        assert read_rows(saved(f"rate,x\n{cell},1\n"), schema).rows[0, 0] == value


def test_a_point_between_semicolons_in_new_rows_is_never_guessed(saved):
    plain = read(saved("miles,games,class\n41250,3.5,a\n1200,0.25,b\n")).schema
    path = saved("miles;games\n41.250;3\n")
    with pytest.raises(NearkinError, match="`decimal="):
        read_rows(path, plain)
    assert read_rows(path, read(saved(GERMAN)).schema).rows.tolist() == [[41250, 3]]
    assert read_rows(saved("miles;games\n41.250;3.5\n"), plain).rows.tolist() == [[41.25, 3.5]]
    new = read_rows(saved("miles;games\n41.250;3,5\n"), plain)
    assert new.rows.tolist() == [[41250, 3.5]]
    assert 'Read with a decimal comma: "miles", "games".' in new.notes


def test_a_typed_point_is_never_guessed_and_a_json_number_is_itself(saved):
    schema = read(saved(GERMAN)).schema
    mixed = [{"miles": "900", "games": games} for games in (3.125, "3,125", "3.5")]
    assert from_records(mixed, schema).rows[:, 1].tolist() == [3.125, 3.125, 3.5]
    with pytest.raises(NearkinError, match=r'(?s)Row 4.*"3,125" or "3125"'):
        from_records([*mixed, {"miles": "900", "games": "3.125"}], schema)
    assert parse_cell(schema.columns[1], "3,125") == 3.125
    with pytest.raises(NearkinError, match='"3,125" or "3125"'):
        parse_cell(schema.columns[1], "3.125")


def test_ditto_marks_swallow_no_rows(saved):
    content = 'x,note,class\n1.5,new,a\n2.5,",b\n3.5,old,a\n4.5,",b\n5.5,new,a\n'
    with pytest.raises(NearkinError, match="line 3: a quotation mark"):
        read(saved(content))


def test_columns_may_be_listed_with_commas(saved):
    path = saved('a,b,"a,b",c,class\n1,2,3,4,x\n5,6,7,8,y\n')
    assert read(path, ignore="b, c").schema.features == ["a", "a,b"]
    assert read(path, ignore="a,b").schema.features == ["a", "b", "c"]


@pytest.mark.parametrize(("separator", "cell"), [(";", "1.200"), ("\t", "1,200")])
def test_a_doubtful_number_far_down_new_rows_is_never_guessed(saved, separator, cell):
    schema = read(saved("miles,games,class\n41250,3.5,a\n1200,0.25,b\n")).schema
    path = saved(("miles|games\n" + "900|3\n" * 300 + f"{cell}|3\n").replace("|", separator))
    with pytest.raises(NearkinError, match=r"(?s)line 302.*`decimal="):
        read_rows(path, schema)
    assert (
        read_rows(path, schema, ReadOptions(decimal="." if "," in cell else ",")).rows[-1, 0]
        == 1200
    )


SIZES = [[1.5, 2, 7, "a"], [2.5, 3, 8, "b"], [3.5, 5, 6, "a"]]
TOP = ["Leaf length", "Leaf width", "age", "kind"]


@pytest.mark.parametrize(
    ("rows", "numbers"),
    [
        ([TOP, ["cm", "(mm)", "years", None], *SIZES], [2, 3, 4]),
        ([TOP, *SIZES, [], ["Source: our survey"], ["* rounded down"]], [1, 2, 3]),
        ([["Leaf", None, "age", "kind"], ["length", "width", None, None], *SIZES], [1, 2, 3]),
        ([["Survey"], [], TOP, SIZES[0], [], *SIZES[1:]], [1, 3, 4]),
    ],
)
def test_units_footnotes_and_merged_headers_are_no_rows(workbook, saved, rows, numbers):
    padded = ([*row, None, None, None, None][:4] for row in rows)
    text = "".join(",".join(str(cell or "") for cell in row) + "\n" for row in padded)
    for path in (workbook(*rows), saved(text)):
        data = read(path)
        assert [*data.schema.features, data.schema.label] == TOP
        for found in (data, read_rows(path, data.schema)):
            assert found.rows.tolist() == [row[:3] for row in SIZES]
            assert found.row_numbers.tolist() == numbers


def test_a_second_row_of_words_is_named_as_the_cause(workbook):
    with pytest.raises(NearkinError, match="a row of units or a second row of names"):
        read(workbook(TOP, ["Länge", "Breite", "Alter", "Art"], *SIZES))


def test_new_rows_come_from_the_sheet_that_has_the_columns(workbook):
    path = workbook(TOP, *SIZES)
    schema = read(path).schema
    book = openpyxl.load_workbook(path)
    notes = book.create_sheet("Notes", 0)
    notes.append(["note", "by"])
    notes.append(["Exported on Monday", "sales"])
    book.save(path)
    assert read_rows(path, schema).rows.tolist() == [row[:3] for row in SIZES]


def test_words_in_the_first_row_of_declared_categories_are_data(saved):
    path = saved("doors,seats,class\n5more,more,a\n" + "2,4,b\n3,2,a\n" * 3)
    data = read(path, categorical="doors,seats")
    assert len(data) == len(read_rows(path, data.schema)) == 7

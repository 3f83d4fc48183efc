import io
import sys
from pathlib import Path

import polars as pl
import pytest

from nearkin._util import progress


def test_each_row_gets_its_id_its_answer_and_its_probabilities(nearkin, model):
    rows = nearkin("predict m.nearkin new.csv --keep team").rows
    assert list(rows[0])[:5] == ["name", "team", "prediction", "p_no", "p_yes"]
    assert [(row["name"], row["prediction"]) for row in rows] == [("Ann", "yes"), ("Bob", "no")]
    assert float(rows[0]["p_yes"]) == 1


def test_several_files_share_one_layout_in_their_order(nearkin, model, write):
    write("n1.csv", "height,team,age\n151,red,007\n")
    pl.DataFrame({"age": [30], "name": [7], "team": ["red"], "height": [208]}).write_parquet(
        "n2.parquet"
    )
    rows = nearkin("predict m.nearkin n?.csv --keep age n2.parquet").rows
    assert [(row["name"], row["age"], row["prediction"]) for row in rows] == [
        ("", "007", "no"),
        ("7", "30", "yes"),
    ]


def test_a_bracket_in_a_wildcard_path_is_a_bracket(nearkin, model):
    Path("rows [1]").mkdir()
    Path("new.csv").rename("rows [1]/new.csv")
    assert len(nearkin("predict m.nearkin", "rows [1]/*.csv").rows) == 2


def test_odd_cells_are_counted_once_over_all_files(nearkin, model, write):
    write("odd.csv", "height,team\n900,green\n170,pink\n")
    err = nearkin("predict m.nearkin odd.csv odd.csv").err
    assert '"team": 4 rows have a category' in err and '"height": 2 rows have a value' in err


def test_standard_input_is_read(nearkin, model):
    (row,) = nearkin("predict m.nearkin -", typed="height,team\n200,red\n").rows
    assert row["prediction"] == "yes"


def test_an_error_part_way_leaves_the_old_output(nearkin, model, write):
    write("bad.csv", "height,team\n170,red\ntall,red\n")
    write("out.csv", "old")
    assert (
        "bad.csv, line 3" in nearkin("predict m.nearkin new.csv bad.csv -o out.csv", status=2).err
    )
    assert Path("out.csv").read_text() == "old" and not list(Path().glob(".*.tmp"))


def test_explain_adds_columns_whose_shares_make_the_vote(nearkin, model):
    for row in nearkin("predict m.nearkin people.csv --explain").rows:
        ids, labels, distances, shares, values = (
            row[name].split("|")
            for name in (
                "neighbours",
                "neighbour_labels",
                "distances",
                "shares",
                "neighbour_values",
            )
        )
        assert (ids[0], distances[0]) == (row["name"], "0") and len(values) == len(ids)
        yes = sum(float(s) for s, label in zip(shares, labels, strict=True) if label == "yes")
        assert yes == pytest.approx(float(row["p_yes"]), abs=1e-4)
        assert "height" in row["near_in"]


def test_any_number_of_tied_neighbours_fit_in_a_cell(nearkin, write):
    write("t.csv", "x,label\n" + "1,a\n" * 1200 + "2,b\n" * 5)
    write("new.csv", "x\n1\n")
    nearkin("fit t.csv --preset book -o m")
    (row,) = nearkin("predict m new.csv --explain").rows
    assert row["neighbours"].endswith("|1100 more")
    assert sum(map(float, row["shares"].split("|"))) == pytest.approx(1, abs=1e-4)


def test_coverage_adds_a_set_or_an_interval(nearkin, model, houses):
    assert nearkin("predict m.nearkin new.csv --coverage 0.9").rows[0]["set"] == "yes"
    nearkin("fit houses.csv --preset book -o h")
    row = nearkin("predict h houses.csv --coverage 0.9").rows[0]
    assert float(row["low"]) < float(row["prediction"]) < float(row["high"])


def test_pictures_of_different_arguments_can_be_told_apart(nearkin, digit_model):
    for arguments in ("a b", "a/one.png b/one.png", "*/one.png"):
        rows = nearkin(f"predict d.nearkin {arguments}").rows
        answers = [(Path(row["file"]), row["prediction"]) for row in rows]
        assert answers == [(Path("a/one.png"), "0"), (Path("b/one.png"), "6")]


def test_a_blank_picture_is_reported_and_the_rest_are_read(nearkin, digit_model):
    result = nearkin("predict d.nearkin a blank.png b --explain -o out.parquet")
    assert "blank.png" in result.err
    frame = pl.read_parquet("out.parquet")
    assert frame["prediction"].to_list() == ["0", "blank", "6"]
    assert frame["neighbours"][0].startswith("train.npz") and frame["neighbours"][1] is None


@pytest.mark.parametrize("is_terminal", [True, False])
def test_the_progress_bar_is_drawn_only_on_a_terminal(monkeypatch, is_terminal):
    screen = io.StringIO()
    monkeypatch.setattr(screen, "isatty", lambda: is_terminal)
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "BAR_AFTER_SECONDS", -1)
    monkeypatch.setenv("TERM", "xterm")
    with progress.progress() as show:
        show(0.5, "1,234 rows")
    assert ("1,234 rows" in screen.getvalue()) == is_terminal


def test_standard_input_twice_is_refused_before_any_answer(nearkin, model):
    result = nearkin("predict m.nearkin - -", typed="height,team\n180,red\n", status=2)
    assert (result.out, "only once" in result.err) == ("", True)


def test_answers_after_a_skipped_row_carry_their_row_numbers(nearkin, model, write):
    write("clean.csv", "height,team\n205,red\n152,blue\n")
    write("gap.csv", "height,team\n205,red\n,\n\n152,blue\n")
    assert "row" not in nearkin("predict m.nearkin clean.csv").rows[0]
    rows = nearkin("predict m.nearkin gap.csv").rows
    assert [(row["row"], row["prediction"]) for row in rows] == [("1", "yes"), ("4", "no")]


def test_a_row_that_is_skipped_once_output_has_begun_keeps_its_place(
    nearkin, model, write, small_blocks
):
    write("late.csv", "height,team\n" + "205,red\n" * 600 + ",\n152,blue\n")
    rows = nearkin("predict m.nearkin late.csv").rows
    assert [row["prediction"] for row in rows] == ["yes"] * 600 + ["", "no"]

"""Costs, rankings and what-ifs, from the command line."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from nearkin.cli.ranking import Shortlist
from nearkin.model import batches

FIXED = "-k 5 --vote uniform --metric euclidean --scale standard"


@pytest.fixture
def churn(nearkin):
    """churn.csv, its model m.nearkin, and new.csv, which has gaps. Gives who left among those."""
    rng = np.random.default_rng(0)
    calls, bill = rng.normal(size=(2, 3000))
    left = 1.6 * calls + 0.6 * bill + rng.logistic(size=3000) > 2.6
    frame = pl.DataFrame({"calls": calls, "bill": bill, "left": np.where(left, "yes", "no")})
    frame[:600].write_csv("churn.csv")
    gaps = pl.when(pl.int_range(pl.len()) % 9 > 0).then("bill")
    frame[600:].select("calls", gaps).write_csv("new.csv")
    nearkin(f"fit churn.csv {FIXED} -o m.nearkin")
    return left[600:]


def test_evaluate_gives_the_cost_beside_that_of_the_best_constant_answer(nearkin, churn):
    line = f"evaluate churn.csv {FIXED} --cost yes:no=10"
    scores = json.loads(nearkin(f"{line} --json --predictions p.csv").out)
    truth, said = pl.read_csv("p.csv")["actual", "prediction"]
    paid = (
        10 * ((truth == "yes") & (said == "no")).sum() + ((truth == "no") & (said == "yes")).sum()
    )
    assert scores["cost"] == pytest.approx(paid / 600)
    assert scores["baseline_cost"] == pytest.approx((truth == "no").mean())
    assert scores["baseline_cost_class"] == "yes"
    assert scores["error_rate"] > scores["baseline_error_rate"] and scores["warnings"] == []
    assert f"Cost for each row: {scores['cost']:.4g}, against" in nearkin(line).out


def test_a_model_that_costs_more_than_a_constant_answer_is_warned_of(nearkin, churn):
    out = nearkin(f"evaluate churn.csv {FIXED} --cost yes:no=1000").out
    assert 'no better than always answering "yes" at these costs' in out


def test_a_class_with_a_cost_may_be_missing_from_a_fold(nearkin, churn):
    Path("more.csv").write_text(Path("churn.csv").read_text() + "9,9,sued\n")
    assert "Cost for each row" in nearkin(f"evaluate more.csv {FIXED} --cost sued:no=50").out


def test_class_names_in_a_cost_may_hold_colons_and_equals_signs(nearkin, write):
    write("t.csv", "x,kind\n" + "".join(f"{n}.5,{('a:b', '<=5')[n % 2]}\n" for n in range(20)))
    nearkin("fit t.csv -k 3 -o m.nearkin --cost a:b:<=5=9 --cost <=5:a:b=2")
    out = nearkin("inspect m.nearkin").out
    assert '"a:b" taken for "<=5" costs 9' in out and '"<=5" taken for "a:b" costs 2' in out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate people.csv --cost yes=3", "takes TRUE:ANSWER=AMOUNT"),
        ("evaluate people.csv --cost yes:no=3 --cost yes:no=4", "takes one amount"),
        ("evaluate people.csv --cost yes:maybe=3", '--cost names "maybe", which is not a class'),
        ("fit houses.csv --cost 1:2=3 -o h.nearkin", "--cost needs classes"),
        ("predict m.nearkin new.csv --cost yes:no=3", "a saved model keeps its own"),
        ("predict m.nearkin new.csv --rank maybe", '--rank names "maybe", which is not a class'),
        ("predict m.nearkin new.csv --top 3", "with --rank"),
        ("plot people.csv -o p.png --folds 3", "--folds has no effect"),
        ("plot people.csv -o p.png --kind scatter -k 3", "-k has no effect"),
        ("plot people.csv -o p.png --kind weights --holdout 0.2", "--holdout has no effect"),
        ("plot people.csv -o p.png --kind lift --cost yes:no=2", "--cost has no effect"),
        ("plot houses.csv -o p.png --kind lift", "needs classes"),
    ],
)
def test_an_option_that_cannot_be_obeyed_is_refused(nearkin, model, houses, line, message):
    assert message in nearkin(line, status=2).err


def test_a_ranking_has_every_answer_once_with_its_row_and_in_order(nearkin, churn):
    plain = nearkin("predict m.nearkin new.csv").rows
    ranked = nearkin("predict m.nearkin new.csv --rank yes").rows
    assert [int(row["rank"]) for row in ranked] == list(range(1, 2401))
    by_row = sorted(ranked, key=lambda row: int(row["row"]))
    assert [{name: row[name] for name in plain[0]} for row in by_row] == plain
    keys = [(-float(r["p_yes"]), -float(r["closeness"]), int(r["row"])) for r in ranked]
    assert keys == sorted(keys)


def test_rows_with_no_vote_are_ordered_better_than_by_chance(nearkin, churn):
    nearkin("predict m.nearkin new.csv --rank yes -o r.csv")
    rest = pl.read_csv("r.csv").filter(pl.col("p_yes") == 0)
    assert len(rest) > 1000 and rest["closeness"].n_unique() == len(rest)
    assert roc_auc_score(churn[rest["row"].to_numpy() - 1], -rest["rank"]) > 0.62


def test_the_top_rows_do_not_depend_on_batches_and_few_are_held(nearkin, churn, monkeypatch):
    whole, held, add = nearkin("predict m.nearkin new.csv --rank yes").rows, [], Shortlist.add

    def counting(shortlist, *batch):
        add(shortlist, *batch)
        held.append(sum(map(len, shortlist.frames)))

    monkeypatch.setattr(Shortlist, "add", counting)
    monkeypatch.setattr(batches, "ANSWER_CELLS", 250)
    assert nearkin("predict m.nearkin new.csv --rank yes --top 40").rows == whole[:40]
    assert len(held) > 10 and max(held) <= 80


def test_ranked_rows_of_several_files_name_their_file_and_keep_their_reasons(nearkin, churn):
    new = pl.read_csv("new.csv")
    new[:20].write_csv("a.csv")
    new[20:50].write_csv("b.csv")
    plain = {n: nearkin(f"predict m.nearkin {n} --explain").rows for n in ("a.csv", "b.csv")}
    ranked = nearkin("predict m.nearkin a.csv b.csv --rank yes --top 12 --explain").rows
    assert len(ranked) == 12 and {row["source"] for row in ranked} == set(plain)
    for row in ranked:
        assert plain[row["source"]][int(row["row"]) - 1].items() <= row.items()


def test_a_blank_picture_is_ranked_last(nearkin, digit_model, digits):
    rows = nearkin(f"predict d.nearkin blank.png a b --rank {digits.y[6]}").rows
    assert [Path(row["file"]).parts[0] for row in rows] == ["b", "a", "blank.png"]


def test_evaluate_says_how_well_a_rare_class_is_ranked(nearkin, churn):
    line = f"evaluate churn.csv {FIXED}"
    (entry,) = json.loads(nearkin(f"{line} --json --predictions p.csv").out)["ranking"]
    tested = pl.read_csv("p.csv")
    left, p = (tested["actual"] == "yes").to_numpy(), tested["p_yes"].to_numpy()
    assert entry["average_precision"] == pytest.approx(average_precision_score(left, p))
    cut = np.sort(p)[-60]
    found = left[p > cut].sum() + left[p == cut].mean() * (60 - (p > cut).sum())
    assert entry["recall_in_top_tenth"] == pytest.approx(found / left.sum())
    assert f"the top 10% hold {found / left.sum():.0%} of them" in nearkin(line).out


def test_a_quantity_gets_its_median_relative_error(nearkin, houses):
    scores = json.loads(nearkin("evaluate houses.csv -k 3 --json --predictions p.csv").out)
    truth, said = pl.read_csv("p.csv")["actual", "prediction"]
    assert scores["relative_error"] == pytest.approx(((said - truth) / truth).abs().sort()[39])


def test_the_report_has_the_cost_the_ranking_and_its_three_plots(nearkin, churn):
    nearkin(f"report churn.csv {FIXED} --cost yes:no=10 -o r.html")
    page = Path("r.html").read_text(encoding="utf-8")
    for text in ("best constant answer", "the top 10% hold", "Lift over", "Calibration of"):
        assert text in page
    assert "Precision against recall" in page and 'class="notice"' not in page


def test_the_report_warns_of_a_missed_class_beside_its_recall(nearkin, churn):
    nearkin("report churn.csv -k 60 --scale standard -o r.html")
    page = Path("r.html").read_text(encoding="utf-8")
    assert page.index('id="error"') < page.index("misses most") < page.index("Results by class")


def test_fit_counts_copies_as_evaluate_does(nearkin, churn):
    frame = pl.read_csv("churn.csv")
    pl.concat([frame, frame[:200].with_columns(pl.col("bill") + 1e-5)]).write_csv("twice.csv")
    for line in (f"fit twice.csv {FIXED} -o t.nearkin", f"evaluate twice.csv {FIXED}"):
        assert "200 rows look like copies of others" in nearkin(line).err
    assert "copies" not in nearkin(f"fit churn.csv {FIXED} -o t.nearkin").err


def test_what_if_gives_changes_for_each_row_and_obeys_fix(nearkin, model):
    tall, short = nearkin("predict m.nearkin new.csv --what-if").rows
    assert (tall["what_if_prediction"], short["what_if_prediction"]) == ("no", "yes")
    assert "If height were" in tall["what_if"] and "not causes" in tall["what_if"]
    tall, short = nearkin("predict m.nearkin new.csv --what-if no --fix height").rows
    assert "No change was found" in tall["what_if"] and "already" in short["what_if"]
    assert "not a class" in nearkin("predict m.nearkin new.csv --what-if maybe", status=2).err


@pytest.mark.parametrize("ranking", ["", "--rank no"])
def test_a_workbook_has_each_answers_neighbours_on_a_second_sheet(nearkin, model, ranking):
    nearkin(f"predict m.nearkin new.csv --explain --what-if {ranking} -o a.xlsx")
    first, second = pl.read_excel("a.xlsx", sheet_id=0).values()
    assert {"reason", "what_if"} <= set(first.columns) and "neighbours" not in first.columns
    assert first["name"].to_list() == (["Bob", "Ann"] if ranking else ["Ann", "Bob"])
    assert second["label"].to_list() == first["prediction"][second["sheet_row"] - 2].to_list()

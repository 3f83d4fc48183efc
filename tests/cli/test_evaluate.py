import csv
import json
from pathlib import Path

from nearkin.evaluation.layout import MATRIX_CLASSES


def test_inspect_shows_how_a_file_was_read(nearkin, people):
    printed = nearkin("inspect people.csv").out
    assert "liked" in printed.splitlines()[0] and "--label" in printed.splitlines()[0]
    assert "150 to 209" in printed and "Not features: name" in printed


def test_inspect_gives_the_same_facts_for_a_file_and_its_model(nearkin, model):
    facts = {"rows": 60, "features": ["height", "team"], "label": "liked", "classes": ["no", "yes"]}
    for source in ("people.csv", "m.nearkin"):
        result = json.loads(nearkin(f"inspect {source} --json").out)
        assert result.items() >= (facts | {"task": "classification"}).items()
        assert isinstance(result["ignored"], list)
    assert result["settings"]["k"] == 3
    assert "k = 3" in nearkin("inspect m.nearkin").out


def test_reading_options_reach_the_reader(nearkin):
    typed = "1;5;2,5;x\n2;6;3,5;y\n1;7;4,5;x\n"
    line = "inspect - --json --no-header --delimiter ; --names a,b,c,d --label a --ignore b"
    result = json.loads(nearkin(line, typed=typed).out)
    assert (result["label"], result["features"], result["rows"]) == ("a", ["c", "d"], 3)


def test_evaluate_prints_the_error_beside_the_baseline(nearkin, people):
    result = nearkin("evaluate people.csv --preset book --holdout 25%")
    assert "liked" in result.err.splitlines()[0]
    parts = ("of 15:", "95% interval", "Baseline", "Balanced accuracy", "log loss", "AUC")
    assert all(p in result.out for p in (*parts, "Confusion", "recall", "precision", "k = 3"))


def test_json_is_all_that_stdout_holds_and_settings_reach_the_model(nearkin, people):
    options = "-k 5 --p 3 --vote linear --scale rank --class-weight yes=2,no=1 --seed 4 --folds 3"
    result = json.loads(nearkin(f"evaluate people.csv --json {options}").out)
    assert (result["rows"], result["tested"], result["label"]) == (60, 60, "liked")
    assert result["error_rate"] == result["errors"] / 60
    wanted = {"k": 5, "metric": "minkowski", "p": 3, "vote": "linear", "scale": "rank", "seed": 4}
    assert result["settings"].items() >= (wanted | {"class_weight": {"yes": 2, "no": 1}}).items()


def test_predictions_give_each_row_its_true_label_and_answer(nearkin, people, write):
    write("test.csv", "name,liked,height,team\nAnn,YES,205,red\nBob,yes,152,blue\n")
    line = "evaluate people.csv --id name --test test.csv --preset book --predictions out.csv"
    assert "1 error of 2" in nearkin(line).out
    rows = list(csv.reader(Path("out.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [row[:4] for row in rows] == [
        ["row", "name", "actual", "prediction"],
        ["1", "Ann", "yes", "yes"],
        ["2", "Bob", "yes", "no"],
    ]


def test_a_quantity_is_scored_beside_the_mean(nearkin, houses):
    printed = nearkin("evaluate houses.csv --preset book").out
    assert all(word in printed for word in ("RMSE", "MAE", "R²", "baseline"))
    result = json.loads(nearkin("evaluate houses.csv --preset book --json").out)
    assert result["task"] == "regression" and result["rmse"] < result["baseline_rmse"] / 2


def test_a_model_that_learned_nothing_is_called_so(nearkin, people):
    line = "evaluate people.csv --preset book --ignore height"
    assert "no better than the baseline" in nearkin(line).out


def test_holding_out_the_top_of_a_sorted_file_is_warned_of(nearkin, write):
    write("t.csv", "x,label\n" + "".join(f"{n * 7 % 11},{'ab'[n // 30]}\n" for n in range(60)))
    assert "sorted" in nearkin("evaluate t.csv --preset book --holdout 0.2 --no-shuffle").err


def test_the_confusion_of_many_or_long_classes_fits_the_screen(nearkin, write):
    for classes, sign in ((8, "(8)"), (MATRIX_CLASSES + 5, "mix-ups")):
        rows = (f"{n * 7 % 13}.5,a_rather_long_name_{n % classes}\n" for n in range(classes * 6))
        write("t.csv", "x,label\n" + "".join(rows))
        printed = nearkin("evaluate t.csv --preset book").out
        assert sign in printed
        assert all(len(line) <= 100 for line in printed.splitlines() if line.startswith(" "))

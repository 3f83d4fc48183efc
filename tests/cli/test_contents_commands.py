import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from made_up_contents import chinese_sentences, mixed, sentences, vectors


@pytest.fixture
def reviews(nearkin):
    mixed(120).write_parquet("t.parquet")
    mixed(6, seed=1).write_ndjson("new.jsonl")
    return nearkin("fit t.parquet -o m.nearkin")


def test_inspect_and_fit_name_the_kinds(nearkin, reviews):
    assert 'The text of "review" is used.' in reviews.out
    for source in ("t.parquet", "m.nearkin"):
        assert "16 numbers each" in nearkin(f"inspect {source}").out
        facts = json.loads(nearkin(f"inspect {source} --json").out)
        assert facts["kinds"] == ["number", "text", "vector"]
    assert json.loads(nearkin("evaluate t.parquet --test new.jsonl --json").out)["errors"] <= 1


def test_predict_explains_ranks_and_asks_what_if(nearkin, reviews):
    rows = nearkin("predict m.nearkin new.jsonl --explain --what-if --rank good-1").rows
    assert len(rows) == 6 and all("review=" in row["neighbour_values"] for row in rows)
    for row in rows:
        assert row["shared_words"].count("|") == row["neighbours"].count("|")
        assert row["what_if"].startswith("If ")
    nearkin("predict m.nearkin new.jsonl --explain -o out.xlsx")
    sheet = pl.read_excel("out.xlsx", sheet_id=2)
    assert {*sheet["review"]} <= {*mixed(120)["review"]} and sheet[
        "shared_words"
    ].drop_nulls().len()


def test_ask_takes_a_sentence_and_a_vector(nearkin, reviews):
    row = mixed(1, seed=1).row(0, named=True)
    result = nearkin("ask m.nearkin", typed=f"0\n{row['review']}\n1, 2\n{row['emb']}\n\nquit\n")
    assert f"Prediction: {row['label']}" in result.out and "shared words" in result.out
    assert "vectors of 16 numbers, but this cell has 2" in result.err


def test_add_and_remove(nearkin, reviews):
    text = mixed(6, seed=1)["review"][0].encode()
    nearkin("add m.nearkin new.jsonl")
    assert text in Path("m.nearkin").read_bytes()
    nearkin("remove m.nearkin 121")
    assert text not in Path("m.nearkin").read_bytes()


@pytest.mark.parametrize("make", [sentences, chinese_sentences])
def test_a_file_of_nothing_but_sentences(nearkin, write, make):
    (texts, labels), (others, truth) = make(100), make(20, seed=1)
    pl.DataFrame({"review": texts, "mood": labels}).write_csv("t.csv")
    nearkin("fit t.csv -o m.nearkin")
    write("headed.csv", "\n".join(["review", *others, ""]))
    write("bare.txt", "\n".join([*others, ""]))
    write("commas.txt", "".join(f"#{n} {t}{', ok' * (n % 3)}\n" for n, t in enumerate(others)))
    pl.DataFrame({"review": [f'{text},\n"ok"' for text in others]}).write_csv("quoted.csv")
    pl.DataFrame({"review": [f"#{text}" for text in others], "id": range(20)}).write_csv("ids.csv")
    for name in ("headed.csv", "bare.txt", "commas.txt", "quoted.csv", "ids.csv"):
        answers = [row["prediction"] for row in nearkin(f"predict m.nearkin {name}").rows]
        assert np.mean(answers == truth) >= 0.9


def test_text_stays_text_in_a_terminal(nearkin):
    texts, labels = sentences(40)
    pl.DataFrame({"note": [f"=1+1 \x1b[2J {t}" for t in texts], "y": labels}).write_csv("t.csv")
    nearkin("fit t.csv --text note -o m.nearkin")
    out = nearkin("ask m.nearkin", typed="a stale box\n").out
    assert "\x1b" not in out and "\\x1b[2J" in out


def test_matrices_are_fitted_and_answered(nearkin):
    (rows, labels), (others, truth) = vectors(90, width=1024), vectors(9, seed=1, width=1024)
    np.savez("v.npz", X=rows, y=labels)
    np.save("new.npy", others)
    nearkin("fit v.npz -o m.nearkin")
    assert Path("m.nearkin").stat().st_size < 2 * rows.nbytes
    assert [int(r["prediction"]) for r in nearkin("predict m.nearkin new.npy").rows] == list(truth)
    assert "is blank" in nearkin("fit v.npz --pictures -o p.nearkin", status=2).err
    assert not Path("p.nearkin").exists()


@pytest.mark.parametrize("plot", ["", "--x review --y emb", "--kind mistakes", "--kind weights"])
def test_plots(nearkin, plot):
    mixed(60).write_parquet("t.parquet")
    nearkin(f"plot t.parquet {plot} -o p.png")
    assert Path("p.png").stat().st_size > 10_000


def test_the_report_shows_texts_as_text(nearkin):
    texts, labels = sentences(80)
    labels[:6] = labels[6:12]
    frame = pl.DataFrame({"note": [f"<script>{t}</script>" for t in texts], "y": labels})
    frame.write_csv("t.csv")
    nearkin("report t.csv -o r.html")
    page = Path("r.html").read_text(encoding="utf-8")
    assert "<script>" not in page and "&lt;script&gt;" in page and "Shared words" in page

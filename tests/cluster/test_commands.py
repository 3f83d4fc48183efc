import json

import polars as pl
import pytest

from nearkin.cli import run


@pytest.fixture
def nearkin(capfd, tmp_path, monkeypatch, table, folder_of):
    """Runs a command beside the folder in_3 and the files all.parquet and new.csv."""
    monkeypatch.chdir(tmp_path)
    X, y = table
    pl.read_parquet(folder_of(X, y, 3)).write_parquet("all.parquet")
    X.with_columns(label=y)[::3].write_csv("new.csv")

    def call(line, status=0):
        found, (out, err) = run(line.split()), capfd.readouterr()
        assert found == status, err
        return err if status else out

    return call


@pytest.fixture
def there(client):
    return f"--scheduler {client.scheduler.address}"


def test_predict_writes_what_one_machine_writes(nearkin, there):
    nearkin("fit all.parquet -o m.nearkin")
    for line in ("m.nearkin new.csv --explain --keep town", "m.nearkin in_3 --coverage 0.9"):
        assert nearkin(f"predict {line} {there}") == nearkin(f"predict {line}")


def test_a_folder_of_training_rows_stands_in_for_a_model(nearkin, there):
    nearkin("fit all.parquet --preset book -k 5 -o m.nearkin")
    expected = [
        line.rpartition(",")[0] for line in nearkin("predict m.nearkin new.csv").splitlines()
    ]
    assert nearkin(f"predict in_3 new.csv --preset book -k 5 {there}").splitlines() == expected


@pytest.mark.parametrize(
    "line", ["all.parquet --folds 2", "in_3 --holdout 0.2", "in_3 --test new.csv"]
)
def test_evaluate_gives_the_scores_of_one_machine(nearkin, there, line):
    here, spread = (json.loads(nearkin(f"evaluate {line} --json {more}")) for more in ("", there))
    assert spread | {"notes": []} == here | {"notes": []}


def test_a_large_folder_holds_out_rows_where_they_lie(nearkin, there, monkeypatch):
    monkeypatch.setattr("nearkin.cli.cluster.SHARD_CELLS", 1000)
    found = json.loads(nearkin(f"evaluate in_3 --preset book --json --predictions p.csv {there}"))
    assert found["rows"] + found["tested"] == 900
    assert found["error_rate"] < found["baseline_error_rate"]
    written = pl.read_csv("p.csv")
    assert (
        written["actual"].to_list()
        == pl.read_parquet("all.parquet")["label"][written["row"] - 1].to_list()
    )
    assert "one of --test and --holdout" in nearkin(f"evaluate in_3 --folds 3 {there}", status=2)


def test_mistakes_are_named(nearkin):
    nearkin("fit all.parquet --preset book -o m.nearkin")
    assert "keeps its own settings" in nearkin("predict m.nearkin new.csv -k 3", status=2)
    assert "pass --scheduler" in nearkin("predict in_3 new.csv", status=2)
    assert "No Dask scheduler" in nearkin("predict m.nearkin new.csv --scheduler x://y", status=2)


def test_costs_and_rankings_are_those_of_one_machine(nearkin, there, table):
    first, second = sorted(set(table[1].tolist()))[:2]
    settings = f"--preset book -k 5 --cost {first}:{second}=9"
    nearkin(f"fit all.parquet {settings} -o m.nearkin")
    for line in (f"new.csv --rank {first}", f"in_3 --rank {first} --top 5 --explain --what-if"):
        assert nearkin(f"predict m.nearkin {line} {there}") == nearkin(f"predict m.nearkin {line}")
    here, sharded = (
        pl.read_csv(nearkin(f"predict {line} new.csv --rank {first}").encode()).sort("row")
        for line in ("m.nearkin", f"{settings} {there} in_3")
    )
    assert here["prediction"].equals(sharded["prediction"])
    line = f"evaluate in_3 --test new.csv {settings} --json"
    here, sharded = (json.loads(nearkin(f"{line} {more}")) for more in ("", there))
    assert (here["cost"], here["baseline_cost"]) == (sharded["cost"], sharded["baseline_cost"])

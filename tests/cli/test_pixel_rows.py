from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image
from sklearn.datasets import load_digits


@pytest.fixture
def table():
    digits = load_digits()
    pixels = pl.DataFrame(digits.data[:60].astype(int), [f"pixel{at}" for at in range(64)])
    table = pixels.with_columns(label=digits.target[:60])
    table.write_csv("train.csv")
    pixels.head(3).write_csv("test.csv")
    Image.fromarray((digits.images[3] * 15).astype(np.uint8)).save("three.png")
    return table


def test_picture_files_and_a_table_of_pixels_are_answered_in_one_output(nearkin, table):
    assert "--no-pictures" in nearkin("fit train.csv -o m.nearkin").err
    rows = nearkin("predict m.nearkin test.csv three.png").rows
    assert [row["file"] for row in rows] == ["test.csv#1", "test.csv#2", "test.csv#3", "three.png"]
    assert [row["prediction"] for row in rows] == ["0", "1", "2", "3"]
    assert "ids 61 to 120" in nearkin("add m.nearkin train.csv").out


def test_the_ids_of_a_table_of_pixels_stay_as_written(nearkin, table):
    table.with_row_index("id").write_csv("ids.csv")
    nearkin("fit ids.csv -o m.nearkin")
    assert nearkin("predict m.nearkin ids.csv ids.csv").rows[61]["id"] == "1"


def test_no_pictures_keeps_the_table(nearkin, table):
    assert "64 features" in nearkin("fit train.csv -o m.nearkin --no-pictures").out
    assert len(nearkin("predict m.nearkin test.csv").rows) == 3


def test_commands_name_colour_as_the_feature_and_the_report_is_written(nearkin):
    for at in range(20):
        label, colour = [("red", (200, 60, 60)), ("green", (40, 142, 60))][at % 2]
        picture = Image.new("RGB", (40, 40), "white")
        picture.paste(colour, (at, 5, at + 20, 25))
        Path("tiles", label).mkdir(parents=True, exist_ok=True)
        picture.save(f"tiles/{label}/tile{at}.png")
    for line in ("fit tiles -o m.nearkin", "evaluate tiles", "inspect m.nearkin"):
        assert "the shares of the colours" in nearkin(line).out
    nearkin("report tiles -o report.html")
    assert "the shares of the colours" in Path("report.html").read_text(encoding="utf-8")

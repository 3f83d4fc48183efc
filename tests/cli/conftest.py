import csv
import io
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image

from nearkin import samples
from nearkin.cli import run


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")


@pytest.fixture
def nearkin(capfd, monkeypatch):
    """Runs a command in this process, and checks its exit status."""

    def call(line, *more, typed="", status=0):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(typed.encode()), "utf-8"))
        result = Result(run([*line.split(), *more]), *capfd.readouterr())
        assert result.status == status, result.err
        return result

    return call


@pytest.fixture
def process():
    """Starts a command as a process of its own."""

    def start(line, env=None):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        words = [sys.executable, "-m", "nearkin", *line.split()]
        return subprocess.Popen(words, env=os.environ | (env or {}), **pipes)

    return start


@pytest.fixture
def write():
    def write(name, text):
        Path(name).write_text(text, encoding="utf-8")

    return write


@pytest.fixture
def people(write):
    """people.csv, where tall people say yes, and new.csv with two more people."""
    rows = [
        f"p{n},{150 + n * 7 % 60},{('red', 'blue')[n % 2]},{'yes' if n * 7 % 60 >= 30 else 'no'}"
        for n in range(60)
    ]
    write("people.csv", "\n".join(["name,height,team,liked", *rows, ""]))
    write("new.csv", "team,name,height\nred,Ann,205\nblue,Bob,152\n")


@pytest.fixture
def model(people, nearkin):
    nearkin("fit people.csv --id name --preset book -o m.nearkin")


@pytest.fixture
def houses(write):
    """houses.csv, whose price is a quantity."""
    rows = [f"{n * 7 % 80 + 0.5},{n % 3},{n * 7 % 80 * 10.25}" for n in range(80)]
    write("houses.csv", "\n".join(["area,floor,price", *rows, ""]))


@pytest.fixture(scope="session")
def digits():
    return samples.digits(drawn=0)


@pytest.fixture
def digit_model(digits, nearkin):
    """d.nearkin; the folders a and b, each with a one.png of its own digit; and blank.png."""
    np.savez("train.npz", X=digits.rows[:200], y=digits.y[:200])
    nearkin("fit train.npz -k 3 -o d.nearkin")
    for folder, place in (("a", 0), ("b", 6)):
        Path(folder).mkdir()
        Image.fromarray(digits.rows[place]).save(f"{folder}/one.png")
    Image.new("L", (60, 60), 255).save("blank.png")

"""Small data sets for the figures, the report and the server, with every kind of awkwardness."""

import numpy as np

from nearkin import samples
from nearkin.data import Column, Dataset, Schema
from nearkin.learn.settings import Options
from nearkin.tables.kinds import CATEGORY, DATE, NUMBER

FIXED = Options(k=3, metric="euclidean", vote="uniform", scale="minmax")
BOOK = Options(preset="book")
SCRIPT = "<script>alert(1)</script>"
IMAGE = '"><img src=x onerror=alert(1)>'
MATH = r"$x$ and $\oops{$"
LONG_NAMES = [
    *(
        f"Darjeeling Finest Tippy {flush} Flush Golden Orange Pekoe"
        for flush in ("First", "Second")
    ),
    *(f"云南省西双版纳傣族自治州古树普洱{kind}茶（春季头采特级）" for kind in "生熟"),
]


def numbers(rows, columns=2, classes=2, seed=0):
    """Classes that lie apart in the last column alone."""
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    cells = rng.normal(size=(rows, columns))
    cells[:, -1] += 4 * y
    return Dataset(
        Schema(tuple(Column(f"c{j}", NUMBER) for j in range(columns)), "class"), cells, y
    )


def mixed(task="classification", rows=90):
    """Numbers, categories, dates and gaps, under names and labels that look like markup."""
    rng = np.random.default_rng(0)
    kind = np.arange(rows) % 3
    cells = np.column_stack(
        [
            (rng.normal(size=rows) + 2 * kind).round(2),
            (kind + (rng.random(rows) < 0.3)) % 3,
            19_000 + rng.integers(900, size=rows),
            rng.normal(50_000, 9_000, rows).round(),
        ]
    )
    cells[5::17, 0] = cells[7::19, 1] = cells[9::23, 2] = np.nan
    columns = (
        Column(MATH, NUMBER),
        Column(SCRIPT, CATEGORY, (IMAGE, "$y$", "plain")),
        Column("joined", DATE),
        Column("__proto__", NUMBER),
    )
    names = [column.name for column in columns]
    schema = Schema(columns, "$label$", task, id="who", layout=("who", *names, "$label$"))
    y = np.array([SCRIPT, MATH, "_under"])[kind]
    if task == "regression":
        y = 10.0 * kind + rng.normal(size=rows)
    ids = np.array([f"<b>person {row}</b>" for row in range(rows)])
    return Dataset(schema, cells, y, ids, notes=(f"A note on {SCRIPT}.",))


def digits(rows=200):
    return samples.digits(drawn=0).take(np.arange(rows))


def shapes():
    """Tables at the edges of what can be shown, by name."""
    empty = numbers(30, 3)
    empty.rows[:, 0], empty.rows[:, 1] = np.nan, 7.0
    return {
        "mixed": mixed(),
        "quantity": mixed("regression"),
        "tiny": numbers(6),
        "empty and constant columns": empty,
        "many classes and columns": numbers(280, 210, classes=70),
    }

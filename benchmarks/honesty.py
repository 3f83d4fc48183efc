"""What nearkin reports of itself, beside what happens on fresh rows from the same source.

python dev.py bench honesty [SITUATION ...]

A situation is a function from a random generator to a `Case`. All the data is synthetic.
"""

import json
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import nearkin
from nearkin.cli import run

SEEDS, ROWS, FRESH_ROWS, COVERAGE = 5, 500, 2000, 0.9


class Case(NamedTuple):
    """The table that a user has, and the rows that come later. The label is the last column."""

    table: pd.DataFrame
    fresh: pd.DataFrame


def frame(X, y):
    return pd.DataFrame(X).add_prefix("x").assign(label=np.where(y, "yes", "no"))


def draw(random, rows, columns=8, threshold=0.0):
    """Two columns and noise decide the label. The least possible error is about 25%."""
    X = random.normal(size=(rows, columns))
    return frame(X, X[:, 0] + X[:, 1] + random.normal(0, 1.4, rows) > threshold)


def clean(random):
    return Case(draw(random, ROWS), draw(random, FRESH_ROWS))


def doubled(random, change):
    table, fresh = clean(random)
    again = change(table.iloc[:, :-1]).assign(label=table.label)
    return Case(pd.concat([table, again], ignore_index=True), fresh)


def exact_copies(random):
    return doubled(random, lambda X: X)


def export_date(random):
    table, fresh = exact_copies(random)
    days = ["2024-01-31", "2024-06-30"]
    table.insert(0, "exported", np.repeat(days, ROWS))
    fresh.insert(0, "exported", random.choice(days, FRESH_ROWS))
    return Case(table, fresh)


def rounding(random):
    return doubled(random, lambda X: X.round(1))


def jitter(random):
    return doubled(random, lambda X: X + random.normal(0, 0.001, X.shape))


def oversampling(random):
    """Noise in seven columns of three values, with 5% of the rows resampled up to a half."""
    X, rare = random.integers(0, 3, (1000, 7)), np.arange(1000) < 50
    at = np.append(random.integers(0, 50, 950), np.arange(50, 1000))
    fresh = frame(random.integers(0, 3, (FRESH_ROWS, 7)), np.arange(FRESH_ROWS) % 2)
    return Case(frame(X[at], rare[at]), fresh)


def record_number(random):
    """Noise, sorted by its label, with a rising number that has gaps."""
    table, fresh = (
        frame(random.normal(size=(rows, 8)), random.random(rows) < 0.5)
        for rows in (ROWS, FRESH_ROWS)
    )
    numbers = np.cumsum(random.integers(1, 9, ROWS + FRESH_ROWS))
    table = table.sort_values("label", kind="stable")
    table.insert(0, "record", numbers[:ROWS])
    fresh.insert(0, "record", numbers[ROWS:])
    return Case(table, fresh)


def rare_class(random):
    return Case(*(draw(random, rows, threshold=3.3) for rows in (2 * ROWS, FRESH_ROWS)))


def small_and_wide(random):
    return Case(draw(random, 80, 300), draw(random, FRESH_ROWS, 300))


def missing_cells(random):
    """Half the cells are missing, by chance, both in the table and in the rows that come later."""
    return Case(*(half_blank(random, table) for table in clean(random)))


def half_blank(random, table):
    X = table.iloc[:, :-1]
    return X.mask(random.random(X.shape) < 0.5).assign(label=table.label)


SITUATIONS = [
    clean,
    exact_copies,
    export_date,
    rounding,
    jitter,
    oversampling,
    record_number,
    rare_class,
    small_and_wide,
    missing_cells,
]


def reported_error(path):
    with redirect_stdout(StringIO()) as out, redirect_stderr(StringIO()):
        run(["evaluate", str(path), "--json"])
    return json.loads(out.getvalue())["error_rate"]


def measure(case, path):
    """Each figure of one case, by the heading of its column."""
    case.table.to_csv(path, index=False)
    fitted = nearkin.KNNClassifier().fit(nearkin.read(path))
    X, y = case.fresh.iloc[:, :-1], case.fresh.label.to_numpy(str)
    right, sets = fitted.predict(X) == y, fitted.predict_set(X, COVERAGE)
    covered = (sets & (fitted.classes_ == y[:, None])).any(axis=1)
    return {
        "Reported error": reported_error(path),
        "Fresh error": 1 - right.mean(),
        "Mean confidence": fitted.predict_proba(X).max(axis=1).mean(),
        "Fresh accuracy": right.mean(),
        f"{COVERAGE:.0%} sets cover": covered.mean(),
        "Of the worst class": min(covered[y == label].mean() for label in set(y)),
    }


def show(situations, path):
    for situation in situations:
        cases = (situation(np.random.default_rng(seed)) for seed in range(SEEDS))
        means = pd.DataFrame(measure(case, path) for case in cases).mean()
        if situation is situations[0]:
            print(f"| Situation | {' | '.join(means.index)} |\n|---|" + "--:|" * len(means))
        cells = [situation.__name__.replace("_", " "), *(f"{mean:.1%}" for mean in means)]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    by_name = {situation.__name__: situation for situation in SITUATIONS}
    with tempfile.TemporaryDirectory() as folder:
        show([by_name[name] for name in sys.argv[1:] or by_name], Path(folder, "table.csv"))

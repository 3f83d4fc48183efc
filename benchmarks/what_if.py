"""How often what-if finds the fewest changes, against a search of every choice.

For each table, a model learns from three quarters of the rows and is asked about 40 of the rest.
The full search tries every smaller set of columns with every training row of another class.
"""

import os
import sys
import time
from itertools import combinations
from pathlib import Path

import numpy as np

import nearkin
from nearkin.data import Dataset
from nearkin.model.model import Model
from nearkin.model.what_if import what_if

TABLES = ("iris", "penguins", "titanic", "car", "pima", "glass", "heart", "wine", "vote")
QUESTIONS = 40


def works_with(model, row, answer, size):
    """Whether some `size` cells of a training row of another class give the row that class."""
    others = np.flatnonzero(model.training.labels() != answer)
    examples, labels = model.training.rows[others], model.training.labels(others)
    for columns in combinations(range(len(row)), size):
        taken = np.isin(np.arange(len(row)), columns) & ~np.isnan(examples)
        changed = Dataset(model.schema, np.where(taken, examples, row))
        if (model.predict(changed, flag=False).values == labels).any():
            return True
    return False


def main():
    folder = Path(os.environ["NEARKIN_DATA"]) / "tables"
    print("table      found  fewest  mean changes  ms a row")
    for name in sys.argv[1:] or TABLES:
        data = nearkin.read(folder / f"{name}.csv")
        order = np.random.default_rng(0).permutation(len(data))
        model = Model.fit(data.take(order[len(data) // 4 :]), threads=1)
        asked = data.take(order[: len(data) // 4][:QUESTIONS])
        what_if(model, asked)
        start = time.process_time()
        results = what_if(model, asked)
        each = 1000 * (time.process_time() - start) / len(asked)
        sizes = [len(result.changes) for result in results if result.changes]
        fewest = sum(
            not any(
                works_with(model, row, result.original, size)
                for size in range(1, len(result.changes) or len(row) + 1)
            )
            for row, result in zip(asked.rows, results, strict=True)
        )
        counts = f"{len(sizes):3}/{len(asked)} {fewest:4}/{len(asked)}"
        print(f"{name:9} {counts} {np.mean(sizes):13.2f} {each:9.0f}", flush=True)


if __name__ == "__main__":
    main()

"""Confidence with missing cells, and the size and coverage of sets and intervals, on public tables.

python dev.py bench uncertainty [missing|sets|intervals ...]

Each table is shuffled with a seed. A third of it, up to 2,000 rows, is tested, and up to 10,000 of
the other rows train. NEARKIN_DATA names the folder of data sets.
"""

import os
import sys
from pathlib import Path

import numpy as np
import polars as pl

import nearkin

DATA = Path(os.environ.get("NEARKIN_DATA", "data"))
COVERAGE, SHARES = 0.9, (0.1, 0.3, 0.5, 0.7, 0.9)
# The handling of missing cells was designed on none of these.
MISSING_TABLES = "spambase", "phoneme", "magic", "telco_churn", "grid_stability", "chess_endgame"
SET_TABLES = "car", "credit_g", "hypothyroid", "yeast", "letter", "telco_churn"
INTERVAL_TABLES = "abalone", "concrete", "ames", "diamonds", "protein", "robot_arm"


def split(name):
    """The training X and y, then the test X and y."""
    data = nearkin.read(min(DATA.rglob(f"{name}.*")))
    order = np.random.default_rng(0).permutation(len(data))
    test, train = np.split(order, [min(2000, len(data) // 3)])
    return data.X[train[:10_000]], data.y[train[:10_000]], data.X[test], data.y[test]


def blanked(X, blank):
    pairs = zip(X.columns, np.broadcast_to(blank, X.shape).T, strict=True)
    return X.select(pl.when(pl.Series(~gone)).then(name).alias(name) for name, gone in pairs)


def heading(*names):
    print(f"\n| {' | '.join(names)} |\n|---|" + "--:|" * (len(names) - 1))


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def missing():
    """Mean confidence less accuracy with random cells blanked; then the same with random columns
    blanked, and the accuracy less that of a model of the other columns. The worst share is shown.
    """
    heading("Table", "Cells: confidence", "Columns: confidence", "Columns: accuracy")
    for name in MISSING_TABLES:
        X, y, new, truth = split(name)
        fitted, random = nearkin.KNNClassifier().fit(X, y), np.random.default_rng(0)
        found = []
        for share in SHARES:
            gone = random.permutation(X.width) < np.clip(round(share * X.width), 1, X.width - 1)
            known = [name for name, blank in zip(X.columns, gone, strict=True) if not blank]
            alone = nearkin.KNNClassifier().fit(X[known], y).score(new[known], truth)
            excess = []
            for blank in (random.random(new.shape) < share, gone):
                chances = fitted.predict_proba(blanked(new, blank))
                accuracy = np.mean(fitted.classes_[chances.argmax(axis=1)] == truth)
                excess.append(chances.max(axis=1).mean() - accuracy)
            found.append([*excess, accuracy - alone])
        row(name, *(f"{100 * max(points, key=abs):+.1f}" for points in np.transpose(found)))


def sets():
    heading("Table", "Covered", "Worst class of 50 rows or more", "Empty", "Mean size")
    for name in SET_TABLES:
        X, y, new, truth = split(name)
        fitted = nearkin.KNNClassifier().fit(X, y)
        found = fitted.predict_set(new, COVERAGE)
        covered, sizes = (
            (found & (fitted.classes_ == truth[:, None])).any(axis=1),
            found.sum(axis=1),
        )
        worst = min(covered[truth == c].mean() for c in set(truth) if (truth == c).sum() >= 50)
        shares = covered.mean(), worst, (sizes == 0).mean()
        row(name, *(f"{share:.1%}" for share in shares), f"{sizes.mean():.2f}")


def intervals():
    heading("Table", "Covered", "In each fifth of the predictions", "Below 0", "Mean width")
    for name in INTERVAL_TABLES:
        X, y, new, truth = split(name)
        fitted = nearkin.KNNRegressor().fit(X, y)
        low, high = fitted.predict_interval(new, COVERAGE).T
        covered = (low <= truth) & (truth <= high)
        fifths = [covered[at].mean() for at in np.array_split(np.argsort(fitted.predict(new)), 5)]
        spread, width = f"{min(fifths):.0%} to {max(fifths):.0%}", (high - low).mean()
        row(name, f"{covered.mean():.1%}", spread, f"{(low < 0).mean():.0%}", f"{width:,.5g}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["missing", "sets", "intervals"]:
        {"missing": missing, "sets": sets, "intervals": intervals}[part]()

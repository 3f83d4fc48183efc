"""Made-up tables that a weighted sum over columns gets wrong, each beside the peer that suits it.

python dev.py bench hard_tables [checkerboard] [rare] [codes] [million]
"""

import resource
import sys
import time

import numpy as np
import pandas as pd
from accuracy import show, timed_fit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder

from nearkin import KNNClassifier

SEED = 0
TESTED = 20_000


def auc(estimator, X, y):
    estimator.fit(X[:-TESTED], y[:-TESTED])
    return f"{roc_auc_score(y[-TESTED:], estimator.predict_proba(X[-TESTED:])[:, 1]):.3f}"


def drawn(logits, random):
    return (random.logistic(size=len(logits)) < logits).astype(int)


def checkerboard():
    def row(rows, noise):
        X = np.random.default_rng(SEED).random((rows + TESTED, 2 + noise))
        y = (X[:, :2] * 8).astype(int).sum(axis=1) % 2
        estimators = KNNClassifier(), RandomForestClassifier(200, random_state=0, n_jobs=-1)
        errors = (1 - one.fit(X[:rows], y[:rows]).score(X[rows:], y[rows:]) for one in estimators)
        return [f"{rows:,} rows, {noise} noise columns", *(f"{error:.1%}" for error in errors)]

    sizes = (3000, 2), (5000, 4), (10_000, 4), (20_000, 8)
    show(["8 × 8 checkerboard, error", "nearkin", "forest"], (row(*size) for size in sizes))


def rare():
    random = np.random.default_rng(SEED)
    X = random.normal(size=(20_000 + TESTED, 12))
    y = drawn(X[:, :4] @ [0.9, -0.7, 0.5, 0.4] - 6.35, random)
    figures = auc(KNNClassifier(), X, y), auc(LogisticRegression(), X, y)
    show(["AUC", "nearkin", "logistic regression"], [[f"A class of {y.mean():.1%}", *figures]])


def codes():
    random = np.random.default_rng(SEED)
    X = pd.DataFrame(random.normal(size=(18_000 + TESTED, 5))).add_prefix("x")
    code = random.integers(0, 1000, len(X))
    y = drawn(random.normal(0, 1.5, 1000)[code] + X.x0 - 0.5 * X.x1, random)
    X["code"] = [f"c{one}" for one in code]
    encoder = make_column_transformer((TargetEncoder(), ["code"]), remainder="passthrough")
    boosting = make_pipeline(encoder, HistGradientBoostingClassifier(random_state=0))
    figures = auc(KNNClassifier(), X, y), auc(boosting, X, y)
    show(["AUC", "nearkin", "boosting, target encoding"], [["A code of 1,000 values", *figures]])


def million():
    """nearkin goes first, so that the peak memory of the process is its own."""
    from catboost import CatBoostClassifier

    random = np.random.default_rng(SEED)
    X = random.normal(size=(1_000_000 + TESTED, 20))
    y = drawn(2 * X[:, 0] * X[:, 1] + 2 * np.sin(2 * X[:, 2]) + X[:, 3:8].sum(axis=1), random)
    KNNClassifier().fit(X[:5000], y[:5000])  # Compile.

    def row(name, estimator):
        seconds, start = timed_fit(estimator, X[:-TESTED], y[:-TESTED]), time.perf_counter()
        error = np.mean(estimator.predict(X[-TESTED:]) != y[-TESTED:])
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        memory = f"{peak:.1f}" * (name == "nearkin")
        return [
            name,
            f"{error:.2%}",
            f"{seconds:.0f}",
            f"{time.perf_counter() - start:.2f}",
            memory,
        ]

    peer = CatBoostClassifier(verbose=0, allow_writing_files=False)
    rows = (row(*pair) for pair in (("nearkin", KNNClassifier()), ("CatBoost", peer)))
    show(["1,000,000 × 20", "Error", "Fit, s", f"{TESTED:,} answers, s", "Peak, GB"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (checkerboard, rare, codes, million)}
    for part in sys.argv[1:] or parts:
        parts[part]()

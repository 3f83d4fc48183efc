"""Automatic settings beside a random forest and scikit-learn's kNN, with all tuning in each fold.

python dev.py bench accuracy [tables] [regression] [adult] [row] [wide]
"""

import os
import sys
import time
import timeit
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from nearkin import KNNClassifier, KNNRegressor

GRID = {
    "n_neighbors": [1, 3, 5, 7, 11, 15, 21, 31],
    "weights": ["uniform", "distance"],
    "metric": ["euclidean", "manhattan"],
}


def table(name):
    frame = pd.read_csv(
        Path(os.environ["NEARKIN_DATA"], name), keep_default_na=False, na_values=[""]
    )
    return frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy()


def names(folder):
    return sorted(path.stem for path in Path(os.environ["NEARKIN_DATA"], folder).glob("*.csv"))


def prepared(learn, test):
    """The rows as the peers need them. Their times leave this step out; nearkin's include it."""
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    words = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")), remainder=words
    )
    return steps.fit_transform(learn), steps.transform(test)


def timed_fit(estimator, X, y):
    start = time.perf_counter()
    estimator.fit(X, y)
    return time.perf_counter() - start


def contest(X, y, splits, estimators):
    """Each estimator's answer for each row, its mean time to fit, and nearkin's 90% coverage."""
    answers = {name: np.empty(len(y), y.dtype) for name in estimators}
    seconds, covered = dict.fromkeys(estimators, 0.0), []
    for learn, test in splits:
        raw = X.iloc[learn], X.iloc[test]
        ready = prepared(*raw)
        for name, estimator in estimators.items():
            rows, queries = raw if name == "nearkin" else ready
            seconds[name] += timed_fit(estimator, rows, y[learn]) / len(splits)
            answers[name][test] = estimator.predict(queries)
        ours = estimators["nearkin"]
        if hasattr(ours, "predict_set"):
            covered += list(
                (ours.predict_set(raw[1]) & (ours.classes_ == y[test, None])).any(axis=1)
            )
    return answers, seconds, covered


def show(header, rows):
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header), flush=True)
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)


def tables():
    estimators = {
        "nearkin": KNNClassifier(),
        "forest": RandomForestClassifier(200, random_state=0, n_jobs=-1),
        "grid kNN": GridSearchCV(KNeighborsClassifier(), GRID, cv=5, n_jobs=-1),
    }
    X, y = table("tables/iris.csv")
    for estimator in estimators.values():  # Compile, and start the peers' worker processes.
        estimator.fit(X, y)
    results = []

    def cells(name, figures):
        return [name, *(f"{f:.1%}" for f in figures[:4]), *(f"{f:.2f}" for f in figures[4:])]

    def rows():
        for name in names("tables"):
            X, y = table(f"tables/{name}.csv")
            splits = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))
            answers, seconds, covered = contest(X, y, splits, estimators)
            errors = [np.mean(found != y) for found in answers.values()]
            results.append([*errors, np.mean(covered), *seconds.values()])
            yield cells(name, results[-1])
        yield cells(
            "**mean error, summed time**", [*np.mean(results, 0)[:4], *np.sum(results, 0)[4:]]
        )

    show(
        ["Table", *estimators, "90% sets cover", *(f"{name} fit, s" for name in estimators)], rows()
    )
    print(f"\nMean errors: {', '.join(f'{e:.2%}' for e in np.mean(results, 0)[:3])}")


def regression():
    folds = KFold(5, shuffle=True, random_state=0)
    estimators = {
        "nearkin": KNNRegressor(),
        "forest": RandomForestRegressor(200, random_state=0, n_jobs=-1),
        "grid kNN": GridSearchCV(
            KNeighborsRegressor(), GRID, cv=folds, n_jobs=-1, scoring="neg_mean_squared_error"
        ),
    }

    def row(name):
        X, y = table(f"regression/{name}.csv")
        answers, _, _ = contest(X, y.astype(float), list(folds.split(X)), estimators)
        return [name, *(f"{np.sqrt(np.mean((found - y) ** 2)):.2f}" for found in answers.values())]

    show(["Table, RMSE", *estimators], map(row, names("regression")))


def against_forest(title, X, y, learn):
    estimators = {
        "nearkin": KNNClassifier(),
        "forest": RandomForestClassifier(200, random_state=0, n_jobs=-1),
    }
    estimators["nearkin"].fit(X[:learn], y[:learn])  # Compile.
    answers, seconds, _ = contest(X, y, [(np.arange(learn), np.arange(learn, len(y)))], estimators)
    rows = [
        [n, f"{np.mean(answers[n][learn:] != y[learn:]):.1%}", f"{seconds[n]:.2f}"]
        for n in estimators
    ]
    show([title, "Error", "Fit, s"], rows)


def adult():
    against_forest("adult, 32,561 rows", *table("large/adult.csv.gz"), 32_561)


def wide():
    """Synthetic embeddings: 20 classes of 5 clusters each, in 40 dimensions spread over 768."""
    random = np.random.default_rng(0)
    cluster = random.integers(0, 100, 7000)
    hidden = random.normal(size=(100, 40))[cluster] + random.normal(0, 1.5, (7000, 40))
    X = hidden @ random.normal(size=(40, 768)) + random.normal(0, 3, (7000, 768))
    X = pd.DataFrame(X / np.linalg.norm(X, axis=1, keepdims=True)).add_prefix("x")
    against_forest("Synthetic embeddings, 5,000 × 768", X, cluster % 20, 5000)


def row():
    X = np.random.default_rng(0).random((1001, 3))
    y = (X.sum(axis=1) * 2).astype(int)
    estimators = {
        "nearkin, fixed settings": KNNClassifier(
            3, metric="euclidean", weights="uniform", scale="minmax"
        ),
        "nearkin, automatic": KNNClassifier(),
        "scikit-learn": KNeighborsClassifier(3),
    }

    def microseconds(estimator):
        estimator.fit(X[1:], y[1:])
        return (
            min(timeit.repeat(lambda: estimator.predict(X[:1]), number=500, repeat=7)) / 500 * 1e6
        )

    show(
        ["One row, 1,000 × 3", "µs"], ([n, f"{microseconds(e):.0f}"] for n, e in estimators.items())
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)  # Classes smaller than the folds, empty columns.
    parts = {part.__name__: part for part in (tables, regression, adult, wide, row)}
    for part in sys.argv[1:] or parts:
        parts[part]()

"""Text, vectors and dates, with automatic settings, beside what scikit-learn offers for each.

python dev.py bench columns [text] [speed] [vectors] [time]

Times are by the clock, and both sides may use every core.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
from accuracy import show
from glosses import has_wordnet, load_embeddings, read_glosses
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import nearkin

DATA = Path(os.environ.get("NEARKIN_DATA", "data"))
SHORT_TEXTS, QUERIES = 100_000, 10_000


def measure(estimator, X, y, queries, truth):
    """The error rate, and the seconds to fit and to predict."""
    start = time.perf_counter()
    estimator.fit(X, y)
    fitted = time.perf_counter()
    error = np.mean(estimator.predict(queries) != truth)
    return [f"{error:.1%}", f"{fitted - start:.1f} s", f"{time.perf_counter() - fitted:.1f} s"]


def tf_idf_knn():
    return make_pipeline(TfidfVectorizer(), KNeighborsClassifier(25, metric="cosine", n_jobs=-1))


def text():
    train, test = (pl.read_csv(DATA / f"text/foods_{part}.csv.gz") for part in ("train", "test"))
    y, truth = train["score"].to_numpy(), test["score"].to_numpy()
    whole = train.drop("score"), y, test, truth
    reviews = train["review"].to_list(), y, test["review"].to_list(), truth
    nearkin.KNNClassifier().fit(*whole[:2]).predict(test)  # Compile.
    logistic = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10))
    rows = [
        ["nearkin", *measure(nearkin.KNNClassifier(), *whole)],
        ['nearkin, `effort="quick"`', *measure(nearkin.KNNClassifier(effort="quick"), *whole)],
        ["TF-IDF and kNN", *measure(tf_idf_knn(), *reviews)],
        ["TF-IDF and logistic regression", *measure(logistic, *reviews)],
    ]
    show(["4,000 food reviews", "Errors", "Fit", "Predict"], rows)


def speed():
    glosses, topics = read_glosses()
    order = np.random.default_rng(0).permutation(len(glosses))
    X, y = [glosses[row] for row in order], topics[order]
    table = X[:SHORT_TEXTS], y[:SHORT_TEXTS], X[-QUERIES:], y[-QUERIES:]
    nearkin.KNNClassifier().fit(X[:20_000], y[:20_000]).predict(table[2])  # Compile.
    contestants = {"nearkin": nearkin.KNNClassifier(), "TF-IDF and kNN": tf_idf_knn()}
    rows = ([name, *measure(estimator, *table)] for name, estimator in contestants.items())
    show([f"{SHORT_TEXTS:,} glosses", "Errors", "Fit", f"Predict {QUERIES:,}"], rows)


def vectors():
    X, topics = load_embeddings()
    halves = np.isin(topics, range(3, 29, 2)).astype(int)  # Every other topic of nouns.

    def rows():
        for count, y in ((n, y) for n in (200, 2000, 30_000) for y in (topics, halves)):
            table = X[:count], y[:count], X[-QUERIES:], y[-QUERIES:]
            peers = (LogisticRegression(C=C, max_iter=500) for C in (1, 10))
            ours = measure(nearkin.KNNClassifier(), *table)
            yield [f"{count:,}", str(len(set(y))), *ours, *(measure(p, *table)[0] for p in peers)]

    header = ["Embeddings", "Classes", "Errors", "Fit", f"Predict {QUERIES:,}"]
    show([*header, "Logistic regression", "With C = 10"], rows())


def forward():
    data = nearkin.read(DATA / "time/hotel.csv.gz")
    cut = len(data) * 4 // 5
    latest = data.take(range(cut, len(data)))
    r2 = nearkin.KNNRegressor().fit(data.take(range(cut))).score(latest, latest.y)
    rows = [["The last fifth, from the rest", f"{r2:.2f}"]]
    rows.append(["The headline of `evaluate`", f"{nearkin.evaluate(data).r2:.2f}"])
    show(["Hotel prices", "R²"], rows)


PARTS = {"text": text, "speed": speed, "vectors": vectors, "time": forward}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        if part in ("speed", "vectors") and not has_wordnet():
            print(f"\nSkipped {part}: it needs WordNet, from Debian's wordnet-base.")
        else:
            PARTS[part]()

"""Small seeded tables for tests."""

import numpy as np
import polars as pl

from nearkin import KNNClassifier


def textbook(k=3, kind=KNNClassifier, **changes):
    """An estimator with nothing left to choose."""
    fixed = {"metric": "euclidean", "weights": "uniform", "scale": "none"}
    return kind(k, **fixed | changes)


def noisy(rows=300, noise=4, seed=0):
    """Two columns decide the class, with some overlap, and the others are noise."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 2 + noise))
    return X, (X[:, 0] + X[:, 1] + random.normal(0, 0.7, rows) > 0).astype(int)


def people(rows=200, seed=0):
    """Numbers with gaps, categories and booleans, rich in ties."""
    random = np.random.default_rng(seed)
    age = random.integers(2, 8, rows) * 10.0
    town = random.choice(["Leeds", "Oslo", "西安"], rows)
    member = random.random(rows) < 0.5
    liked = age / 20 + (town == "Oslo") - member + random.normal(0, 0.5, rows) > 2
    age[random.random(rows) < 0.1] = np.nan
    X = pl.DataFrame({"age": age, "town": town, "member": member}).fill_nan(None)
    return X, np.where(liked, "yes", "no")

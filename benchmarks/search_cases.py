"""The data that the search benchmark runs on. Synthetic cases are seeded."""

import gzip
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from glosses import EMBEDDINGS, has_wordnet, load_embeddings


class Case(NamedTuple):
    group: str
    data: str
    make: Callable  # Returns the rows and the queries.
    k: int = 10
    metric: str = "euclidean"

    @property
    def name(self):
        return f"{self.group} {self.data} k={self.k} {self.metric}"

    @property
    def every_row(self):
        """Whether the queries are the rows themselves, each left out of its own answer."""
        return self.group == "every-row"

    @property
    def asked(self):
        """How many neighbours a peer is asked for: a row that is its own query is one of them."""
        return self.k + self.every_row


def gaussian(rng, rows, width):
    return rng.standard_normal((rows, width), np.float32)


def clustered(rng, rows, width):
    centres = rng.uniform(-10, 10, (50, width)).astype(np.float32)
    return centres[rng.integers(50, size=rows)] + gaussian(rng, rows, width)


def heavy(rng, rows, width):
    return rng.standard_t(2, (rows, width)).astype(np.float32)


def outlier(rng, rows, width):
    X = rng.standard_normal((rows, width))
    X[rows // 3] = 1e12
    return X


def offset(rng, rows, width):
    return rng.standard_normal((rows, width)) + 1e9


def tight(rng, rows, width):
    centres = rng.standard_normal((8, width)) * 1e6
    return centres[rng.integers(8, size=rows)] + rng.standard_normal((rows, width)) * 1e-3


def identical(rng, rows, width):
    return np.repeat(rng.standard_normal((1, width)), rows, axis=0)


def synthetic(draw, rows, queries, width, change=None):
    both = draw(np.random.default_rng(0), rows + queries, width)
    X, Q = both[:rows], both[rows:]
    if change == "sorted":
        X = X[np.argsort(X[:, 0])]
    return X, Q + 1000 if change == "far" else Q


def drawn(group, draw, rows, queries, width, k=10, metric="euclidean", change=None):
    data = f"{change or draw.__name__} {rows}x{queries}x{width}"
    return Case(group, data, partial(synthetic, draw, rows, queries, width, change), k, metric)


def own_queries(make, *arguments):
    X = make(*arguments)[0]
    return X, X


def every_row(draw, rows, width):
    make = partial(own_queries, synthetic, draw, rows, 0, width)
    return Case("every-row", f"{draw.__name__} {rows}x{rows}x{width}", make)


def embeddings(rows, queries):
    X = load_embeddings()[0]
    return X[:rows], X[rows : rows + queries]


def table(folder, name):
    """A table, standardised, with its categories one-hot. A random fifth of it is the queries."""
    import pandas as pd

    frame = pd.read_csv(folder / "large" / f"{name}.csv.gz").iloc[:, :-1]
    numbers = frame.select_dtypes("number").columns
    frame[numbers] = (frame[numbers] - frame[numbers].mean()) / frame[numbers].std()
    rows = np.random.default_rng(0).permutation(pd.get_dummies(frame).to_numpy(np.float64))
    return rows[len(rows) // 5 :], rows[: len(rows) // 5]


def mnist(folder):
    files = (folder / "mnist" / f"{part}-images-idx3-ubyte.gz" for part in ("train", "t10k"))
    pixels = (
        np.frombuffer(gzip.decompress(file.read_bytes()), np.uint8, offset=16) for file in files
    )
    return tuple(images.reshape(-1, 784).astype(np.float32) for images in pixels)


# Rows, queries and columns.
SHAPES = [
    (1_000, 50_000, 2),
    (1_000_000, 100_000, 3),
    (100_000, 20_000, 8),
    (100_000, 5_000, 16),
    (1_000, 20_000, 32),
    (1_000_000, 1_000, 32),
    (50_000, 4_000, 128),
    (10_000, 3_000, 1_024),
]


def all_cases():
    cases = [
        drawn("shape", draw, *shape) for draw in (gaussian, clustered, heavy) for shape in SHAPES
    ]
    for k in (1, 100):
        for shape in [(100_000, 50_000, 3), (50_000, 5_000, 16), (20_000, 3_000, 256)]:
            cases += [drawn("k", draw, *shape, k=k) for draw in (gaussian, clustered)]
    cases.append(drawn("k", gaussian, 10_000, 2_000, 1_024, k=100))
    cases.append(drawn("k", gaussian, 1_000, 5_000, 1_024, k=100))
    cases.append(drawn("k", gaussian, 10_000, 500_000, 2, k=1))
    cases += [drawn(group, gaussian, 1_000_000, 100, 128) for group in ("shape", "copy=False")]
    for metric in ("manhattan", "cosine"):
        for shape in [(100_000, 10_000, 3), (50_000, 3_000, 16), (20_000, 2_000, 128)]:
            cases += [drawn("metric", draw, *shape, metric=metric) for draw in (gaussian, heavy)]
    if os.environ.get("NEARKIN_DATA"):
        folder = Path(os.environ["NEARKIN_DATA"])
        for name in ("letter", "adult", "shuttle", "magic", "skin"):
            cases.append(Case("real", name, partial(table, folder, name)))
        cases.append(Case("real", "mnist", partial(mnist, folder)))
    cases += [every_row(gaussian, 200_000, 3), every_row(clustered, 50_000, 8)]
    cases.append(every_row(gaussian, 20_000, 64))
    if EMBEDDINGS.exists() or has_wordnet():
        make = partial(own_queries, embeddings, 20_000, 0)
        cases.append(Case("every-row", "glosses 20000x20000x384", make, metric="cosine"))
        make = partial(embeddings, 36_000, 4_000)
        cases.append(Case("embeddings", "glosses 36000x4000x384", make, metric="cosine"))
    for shape in [(100_000, 10_000, 3), (30_000, 2_000, 32)]:
        cases += [drawn("hard", draw, *shape) for draw in (outlier, offset, tight)]
        cases.append(drawn("hard", identical, shape[0], 2_000, shape[2]))
        cases += [drawn("hard", gaussian, *shape, change=change) for change in ("sorted", "far")]
        cases.append(drawn("hard", gaussian, *shape, k=200))
    return cases


MEMORY_CASES = [
    drawn("memory", gaussian, 1_000, 2_000_000, 3),
    drawn("memory", offset, 2_000_000, 100_000, 8),
    drawn("memory", offset, 200_000, 5_000, 128, k=100, metric="cosine"),
    drawn("memory", tight, 200_000, 5_000, 128),
]
THREAD_CASES = [
    drawn("threads", gaussian, 1_000_000, 1_000_000, 3),
    drawn("threads", gaussian, 200_000, 20_000, 32),
    drawn("threads", gaussian, 30_000, 10_000, 512),
]

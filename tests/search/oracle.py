"""A naive float64 search that shares no code with nearkin, and the data that it is compared on."""

import numpy as np

RELATIVE = 1e-12
# 1 - cos cancels, so the oracle itself is only this good. Places are rounded on the sphere.
NOISE = {"cosine": 2e-15, "haversine": 1e-15}


def distances(X, query, metric, p=2.0):
    X, query = np.asarray(X, np.float64), np.asarray(query, np.float64)
    if metric == "hamming":
        return (query != X).mean(axis=1)
    if metric == "jaccard":
        here, there = query != 0, X != 0
        return (here ^ there).sum(axis=1) / np.maximum((here | there).sum(axis=1), 1)
    if metric == "haversine":
        across, along = np.sin((X - query) / 2).T ** 2
        return 2 * np.arcsin(np.sqrt(across + np.cos(X[:, 0]) * np.cos(query[0]) * along))
    if metric == "cosine":
        rows = np.vstack([query, X])
        peaks = np.abs(rows).max(axis=1, keepdims=True)
        rows = rows / np.where(peaks, peaks, 1)
        lengths = np.linalg.norm(rows, axis=1)
        cosines = rows[1:] @ rows[0] / np.maximum(lengths[1:] * lengths[0], 1)
        return np.where((lengths[1:] == 0) & (lengths[0] == 0), 0, 1 - cosines)
    gaps = np.abs(X - query)
    peaks = gaps.max(axis=1)
    if metric == "chebyshev":
        return peaks
    p = {"euclidean": 2, "manhattan": 1}.get(metric, p)
    return peaks * ((gaps / np.where(peaks, peaks, 1)[:, None]) ** p).sum(axis=1) ** (1 / p)


def assert_nearest(X, Q, found, metric="euclidean", p=2.0):
    """The rows are the k nearest, their distances are right, and equal ones are in row order."""
    close = {"rtol": RELATIVE, "atol": NOISE.get(metric, 0)}
    for query, reported, rows in zip(Q, *found, strict=True):
        true = distances(X, query, metric, p)
        assert np.allclose(reported, true[rows], **close)
        assert np.allclose(reported, np.sort(true)[: len(rows)], **close)
        pairs = list(zip(reported.tolist(), rows.tolist(), strict=True))
        assert pairs == sorted(set(pairs))


def assert_within(X, Q, radius, found, metric="euclidean", p=2.0):
    """The rows are all those within the radius, by the oracle wherever rounding cannot matter."""
    noise = NOISE.get(metric, 0)
    for query, reported, rows in zip(Q, *found, strict=True):
        true = distances(X, query, metric, p)
        assert np.allclose(reported, true[rows], rtol=RELATIVE, atol=noise)
        assert (reported <= radius).all()
        assert set(np.flatnonzero(true < radius * (1 - RELATIVE) - noise)) <= set(rows)
        pairs = list(zip(reported.tolist(), rows.tolist(), strict=True))
        assert pairs == sorted(set(pairs))


def _clusters(rng, shape, apart, spread):
    centres = rng.normal(size=(5, shape[1])) * apart
    return centres[rng.integers(5, size=shape[0])] + rng.normal(size=shape) * spread


def _outliers(rng, shape):
    X = rng.normal(size=shape)
    X[rng.integers(shape[0], size=3), rng.integers(shape[1], size=3)] = 1e12, -1e40, 1e149
    return X


def _few_axes(rng, shape):
    hidden = rng.normal(size=(shape[0], 12)) @ rng.normal(size=(12, shape[1]))
    return hidden + rng.normal(size=shape) / 4


def _one_hot(rng, shape):
    """A few columns of numbers, then rare levels of unequal weight, some of them negative."""
    X = (rng.random(shape) < 4 / (4 + shape[1])) * rng.uniform(-0.1, 1, shape[1])
    X[:, :2] = rng.normal(size=X[:, :2].shape) * 3
    return X


KINDS = {
    "few axes": _few_axes,
    "gaussian": lambda rng, shape: rng.normal(size=shape),
    "heavy tails": lambda rng, shape: rng.standard_cauchy(size=shape),
    "clusters": lambda rng, shape: _clusters(rng, shape, 10, 1),
    "tight clusters": lambda rng, shape: _clusters(rng, shape, 1e6, 1e-4),
    "outliers": _outliers,
    "offset": lambda rng, shape: rng.normal(size=shape) + 1e9,
    "sorted": lambda rng, shape: np.sort(rng.normal(size=shape), axis=0),
    "bits": lambda rng, shape: (rng.random(shape) < 0.2).astype(float),
    "one-hot": _one_hot,
    "tenths": lambda rng, shape: rng.integers(4, size=shape) / 10,
    "identical": lambda rng, shape: np.tile(rng.normal(size=shape[1]), (shape[0], 1)),
    "mixed units": lambda rng, shape: rng.normal(size=shape) * 10 ** rng.uniform(-6, 6, shape[1]),
    "mixed sizes": lambda rng, shape: (
        rng.normal(size=shape) * 10 ** rng.uniform(-40, 40, (shape[0], 1))
    ),
    "tiny": lambda rng, shape: rng.normal(size=shape) * 1e-170,
    "huge": lambda rng, shape: rng.normal(size=shape) * 1e140,
}


def draw(kind, size, width, seed=0, queries=12):
    """Rows and queries of a kind. Two queries are rows themselves, and two are far away."""
    rng = np.random.default_rng(seed)
    both = KINDS[kind](rng, (size + queries, width))
    X, Q = both[:size], both[size:]
    Q[:2] = X[rng.integers(size, size=2)]
    Q[2:4] = np.clip(Q[2:4] + np.median(np.abs(X)) * np.array([[30], [1e5]]), -1e150, 1e150)
    return X, Q

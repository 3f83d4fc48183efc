"""Dask beside one machine: throughput for many queries, and shards beyond a worker's memory.

python dev.py bench cluster [throughput] [memory]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from distributed import Client, LocalCluster

from nearkin import KNNClassifier
from nearkin.cluster import Spread, fit_sharded

COLUMNS = 32
WORKER_LIMIT = 1_000_000_000


def estimator():
    return KNNClassifier(10, metric="euclidean", weights="uniform", scale="standard", n_jobs=2)


def rows(count, seed):
    X = np.random.default_rng(seed).normal(size=(count, COLUMNS))
    return X, (X[:, :3].sum(axis=1) > 0).astype(int)


def cluster(**options):
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 40}
    return LocalCluster(n_workers=2, threads_per_worker=1, **local, **options)


def timed(job):
    start = time.perf_counter()
    return job(), time.perf_counter() - start


def throughput():
    fitted, (queries, _) = estimator().fit(*rows(200_000, 0)), rows(400_000, 1)
    fitted.predict(queries[:50_000])
    expected, local = timed(lambda: fitted.predict(queries))
    with cluster() as workers, Client(workers) as client:

        def job():  # Includes sending the model, and each worker's imports and index.
            with Spread(fitted, client) as spread:
                return spread.predict(queries)

        found, seconds = timed(job)
    print(f"\n| 200,000 × {COLUMNS}, 400,000 queries | Seconds | Throughput |\n|---|---|---|")
    print(f"| One process, two threads | {local:.1f} | 100% |")
    print(f"| Two one-thread workers | {seconds:.1f} | {local / seconds:.0%} |")
    print(f"\nThe same answers: {np.array_equal(found, expected)}")


def memory():
    parts, (queries, _) = [rows(250_000, seed) for seed in range(20)], rows(2_000, 99)
    with tempfile.TemporaryDirectory() as folder:
        for number, (X, y) in enumerate(parts):
            pl.DataFrame(X).with_columns(label=y).write_parquet(Path(folder, f"{number}.parquet"))
        with cluster(memory_limit=WORKER_LIMIT) as workers, Client(workers) as client:
            before = set(client.nthreads())
            sharded, fitting = timed(lambda: fit_sharded(estimator(), folder, client))
            found, asking = timed(lambda: sharded.predict_proba(queries))
            survived = before == set(client.nthreads())
    X, y = map(np.concatenate, zip(*parts, strict=True))
    print(f"\n{len(X):,} × {COLUMNS} is {X.nbytes / 1e9:.2f} GB; each worker may use 1 GB.")
    print(f"{len(sharded.shards)} shards: fit {fitting:.1f} s, 2,000 queries {asking:.1f} s.")
    print(f"No worker restarted: {survived}")
    same = np.array_equal(found, estimator().fit(X, y).predict_proba(queries))
    print(f"The same answers as one machine: {same}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (throughput, memory)}
    for part in sys.argv[1:] or parts:
        parts[part]()

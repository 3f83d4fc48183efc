"""Automatic settings beside the defaults of CatBoost and LightGBM, on tables of real size.

python dev.py bench boosting [TABLE ...]

Each fits on one thread, and its time is processor time. CatBoost takes about half an hour in all,
so the peers' results are kept in the cache folder.
"""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import show
from cache import CACHE
from scipy.spatial.distance import cdist
from scipy.stats import gmean
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

import nearkin

LIKENESS = []


def texts(X):
    return list(X.select_dtypes(exclude=["number", "bool"]))


def ours(X, regression):
    return X, (nearkin.KNNRegressor if regression else nearkin.KNNClassifier)(n_jobs=1)


def catboost(X, regression):
    from catboost import CatBoostClassifier, CatBoostRegressor

    kind = CatBoostRegressor if regression else CatBoostClassifier
    X = X.assign(**{name: X[name].astype(object).fillna("").astype(str) for name in texts(X)})
    return X, kind(cat_features=texts(X), thread_count=1, verbose=0, allow_writing_files=False)


def lightgbm(X, regression):
    from lightgbm import LGBMClassifier, LGBMRegressor

    X = X.astype(dict.fromkeys(texts(X), "category")).set_axis(range(X.shape[1]), axis=1)
    return X, (LGBMRegressor if regression else LGBMClassifier)(n_jobs=1, verbose=-1)


def likeness(estimator, queries):
    """The mean rank of a row's five nearest by the distance less its scores, as a share."""
    model = estimator.model_
    ends = estimator._rows(queries).rows, model.training.rows
    metric = {"manhattan": "cityblock"}.get(model.distance.metric, model.distance.metric)
    distances = cdist(*map(model.transformer.base.transform, ends), metric)
    nearest = np.take_along_axis(distances, estimator.kneighbors(queries, 5)[1], axis=1)
    return (distances[:, None] < nearest[:, :, None]).mean()


def measure(contestant, X, y, regression, seed=0):
    """The error rate or RMSE on a quarter of the rows, the log loss, and the time to fit."""
    X, estimator = contestant(X, regression)
    X, queries, y, truth = train_test_split(
        X, y, test_size=0.25, random_state=seed, stratify=None if regression else y
    )
    with threadpool_limits(1):
        start = time.process_time()
        estimator.fit(X, y)
        seconds = time.process_time() - start
    answers = estimator.predict(queries).ravel()
    if contestant is ours:
        LIKENESS.append(
            likeness(estimator, queries.dropna()[:100]) if len(queries.dropna()) else np.nan
        )
    if regression:
        return float(np.sqrt(np.mean((answers - truth) ** 2))), np.nan, seconds
    loss = log_loss(truth, estimator.predict_proba(queries), labels=estimator.classes_)
    return float(np.mean(answers != truth)), loss, seconds


def remembered(contestant, name, *table):
    path = CACHE / f"{contestant.__name__}-{name}.json"
    if not path.exists():
        path.write_text(json.dumps(measure(contestant, *table)))
    return json.loads(path.read_text())


def tables(wanted):
    for path in sorted(Path(os.environ["NEARKIN_DATA"], "medium").glob("*/*.parquet")):
        if path.stem in wanted or not wanted:
            frame = pd.read_parquet(path)
            X, y = frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy()
            yield path.stem, X, y, path.parent.name == "numbers"


def main(wanted):
    results = []

    def rows():
        for name, X, y, regression in tables(wanted):
            if not results:  # Compile.
                measure(ours, X, y, regression)
            peers = [remembered(peer, name, X, y, regression) for peer in (catboost, lightgbm)]
            results.append([measure(ours, X, y, regression), *peers])
            errors, losses, seconds = zip(*results[-1], strict=True)
            yield [
                f"{name}, {len(X):,} × {X.shape[1]}",
                *(f"{e:.4g}" if regression else f"{e:.2%}" for e in errors),
                "" if regression else f"{losses[0] / losses[1]:.2f}",
                *(f"{s:.1f}" for s in seconds),
            ]

    names = "nearkin", "CatBoost", "LightGBM"
    show(["Table", *names, "Log loss to CatBoost's", *(f"{n}, s" for n in names)], rows())
    ratios = np.array(results) / np.array(results)[:, 1:2]
    show(
        ["Ratio to CatBoost", "Error", "Tables won", "Worst table", "Log loss", "Time"],
        (
            [
                names[i],
                f"{gmean(ratios[:, i, 0]):.3f}",
                f"{(ratios[:, i, 0] < 1).sum()} of {len(ratios)}",
                f"{ratios[:, i, 0].max():.2f}",
                *(f"{gmean(ratios[:, i, j], nan_policy='omit'):.3f}" for j in (1, 2)),
            ]
            for i in (0, 2)
        ),
    )
    print(
        f"\nThe five nearest are on average within the nearest {np.nanmax(LIKENESS):.2%} at worst."
    )


if __name__ == "__main__":
    main(sys.argv[1:])

"""Runs every engine that should serve a metric, and makes sure that it was the one that ran."""

import numpy as np

from nearkin.search import DistinctIndex, NeighborIndex
from nearkin.search.engines.scan.targets import TARGET

TREES = ["tree", "tree64"]
FLOATS = [*TREES, "float32", "cells"]
ANY_SUM = [*FLOATS, *["int8"] * bool(TARGET.levels), *["int16"] * TARGET.is_x86]
ALL = [*ANY_SUM, "pca"]


def engines_for(metric):
    """The engines other than brute force, written out so that losing one fails a test."""
    fewer = {"chebyshev": FLOATS, "hamming": ["float32"], "minkowski": TREES}
    return fewer.get(metric, ANY_SUM if metric == "manhattan" else ALL)


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_array_equal(one, other)


def agreed_answer(X, Q, k, metric, p=3.0):
    """The answer of brute force, once every other engine has given the same bits and ties."""
    direct = NeighborIndex(X, metric, p=p, engine="direct").query(Q, k)
    tied = DistinctIndex(X, metric, p, engine="direct").query_tied(Q, k)
    for engine in [*engines_for(metric), "auto"]:
        index = NeighborIndex(X, metric, p=p, engine=engine)
        assert_same(index.query(Q, k), direct)
        assert_same(DistinctIndex(X, metric, p, engine=engine).query_tied(Q, k), tied)
        assert engine == "auto" or built(index) == [engine]
    return direct


def built(index):
    return [choice.name for choice in index._searcher.pool.built]

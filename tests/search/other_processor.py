"""Checks the engines against the oracle, in a process where Numba compiles for a given target."""

import sys

from search.oracle import KINDS, assert_nearest, draw

from nearkin.search import NeighborIndex
from nearkin.search.engines.scan.tiles import TARGET

ENGINES = {
    "euclidean": ("tree", "int8", "float32"),
    "manhattan": ("tree", "int8", "float32"),
    "chebyshev": ("float32",),
    "hamming": ("float32",),
}

if __name__ == "__main__":
    assert TARGET.name == sys.argv[1]
    for kind in KINDS:
        for width, k in (3, 5), (70, 20):
            X, Q = draw(kind, 700, width, queries=7)
            for metric, engines in ENGINES.items():
                for engine in set(engines) - (set() if TARGET.levels else {"int8"}):
                    found = NeighborIndex(X, metric, engine=engine).query(Q, k)
                    assert_nearest(X, Q, found, metric)

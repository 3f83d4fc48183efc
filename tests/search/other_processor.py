"""Checks the engines against the oracle, in a process where Numba compiles for a given target."""

import sys

from search.engines import engines_for
from search.oracle import KINDS, assert_nearest, draw

from nearkin.search import NeighborIndex
from nearkin.search.engines.scan.targets import TARGET

if __name__ == "__main__":
    assert TARGET.name == sys.argv[1]
    for kind in KINDS:
        for width, k in (3, 5), (150, 20):
            X, Q = draw(kind, 700, width, queries=7)
            for metric in "euclidean", "manhattan", "chebyshev", "hamming":
                for engine in set(engines_for(metric)) - {"tree64"}:
                    found = NeighborIndex(X, metric, engine=engine).query(Q, k)
                    assert_nearest(X, Q, found, metric)

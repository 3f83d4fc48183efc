"""Checks the engines against the oracle, in a process where Numba compiles for a given target.

With "emulated" after the target's name, its tile is built from code that any processor runs.
"""

import sys

from llvmlite import ir

from nearkin._util import numba_internals


def plain_call(builder, name, result, *arguments):
    """A product of small integers as its maker's manual defines it, in code for any processor."""
    from nearkin.search.simd.vector import I8, I32, call, emit_max, emit_min, shuffle

    if not name.startswith(("llvm.x86", "llvm.aarch64")):
        return call(builder, name, result, *arguments)
    *sums, a, b = arguments
    if "vpdpbusd" in name:
        a, b = (builder.bitcast(v, ir.VectorType(I8, 4 * result.count)) for v in (a, b))
    wide = ir.VectorType(I32, a.type.count)
    extend = builder.zext if "ub" in name or "busd" in name else builder.sext
    products = builder.mul(extend(a, wide), builder.sext(b, wide))
    terms = wide.count // result.count
    parts = [shuffle(builder, products, range(at, wide.count, terms)) for at in range(terms)]
    total, *rest = parts + sums
    for part in rest:
        total = builder.add(total, part)
    if result.element is I32:
        return total
    low, high = (total.type([limit] * result.count) for limit in (-(2**15), 2**15 - 1))
    return builder.trunc(emit_min(builder, emit_max(builder, total, low), high), result)


def emulate(name):
    """Have the scan choose that target, while the rest of the search sees the real processor."""
    real = numba_internals.features
    claimed = {"avx512-vnni": {"avx512bw", "avx512vnni"}, "arm-dotprod": {"dotprod"}}[name]
    numba_internals.features = lambda: claimed
    numba_internals.require_features = lambda *_: None
    from nearkin.search.engines.scan import tiles
    from nearkin.search.simd import memory, networks

    numba_internals.features = memory.features = networks.features = real
    tiles.call = plain_call


def check(name, only):
    from search.engines import engines_for
    from search.oracle import KINDS, assert_nearest, draw

    from nearkin.search import NeighborIndex
    from nearkin.search.engines.scan.targets import TARGET

    assert TARGET.name == name
    for kind in KINDS:
        for width, k in (3, 5), (150, 20):
            X, Q = draw(kind, 700, width, queries=7)
            for metric in "euclidean", "manhattan", "chebyshev", "hamming":
                for engine in only.intersection(engines_for(metric)):
                    index = NeighborIndex(X, metric, engine=engine)
                    if kind == "gaussian" and engine == "int8":
                        index._searcher.pool.brute_force.shortlist = None  # It must not be needed.
                        assert_nearest(X, Q[4:], index.query(Q[4:], k), metric)
                    else:
                        assert_nearest(X, Q, index.query(Q, k), metric)


if __name__ == "__main__":
    scans = {"int8", "int16", "float32"}
    if "emulated" in sys.argv:
        emulate(sys.argv[1])
    check(sys.argv[1], scans if "emulated" in sys.argv else scans | {"tree", "cells", "pca"})

"""The libraries that the search benchmark runs. Each builds on X and returns a query function."""

import os
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import threadpoolctl
from llvmlite import binding

from nearkin import NeighborIndex

WIDEST_TREE = 32  # Beyond this every peer's tree loses to a scan by a wide margin.
NARROWEST_PANORAMA = 32  # With fewer columns it has next to none to skip.
# Panorama's columns to a level and rows to a batch: the fastest of seven settings tried on MNIST.
PANORAMA_LEVEL, PANORAMA_BATCH = 32, 512
PCA_ROWS = 4000  # A sample finds the axes nearly as well as all the rows, and far sooner.


class Contender(NamedTuple):
    name: str
    dtype: type | None  # None takes the data as it comes.
    build: Callable
    metrics: tuple[str, ...] = ("euclidean", "manhattan", "cosine")
    tree: bool = False


def use_threads(threads):
    """Give every peer this many threads, and FAISS the BLAS kernel that suits this processor.

    FAISS ships an old OpenBLAS, which takes newer processors for a 2004 Pentium 4.
    """
    for library in threadpoolctl.threadpool_info():
        if library.get("architecture") in ("SkylakeX", "Cooperlake", "SapphireRapids"):
            os.environ.setdefault("OPENBLAS_CORETYPE", "SkylakeX")
        elif library.get("architecture") in ("Haswell", "Zen"):
            os.environ.setdefault("OPENBLAS_CORETYPE", "Haswell")
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(threads)
    threadpoolctl.threadpool_limits(threads)


def avx2_settings():
    """Environment variables that keep nearkin and the peers from AVX-512 and 8-bit dot products."""
    features = binding.get_host_cpu_features()
    newer = "avx512", "avx10", "avxvnni", "evex", "amx"
    features.update({name: False for name in features if name.startswith(newer)})
    return {
        "NUMBA_CPU_FEATURES": features.flatten(),
        "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
        "OPENBLAS_CORETYPE": "Haswell",
        "FAISS_SIMD_LEVEL": "AVX2",
        "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    }


def unit(rows, metric):
    """Peers without a fast cosine get rows of length 1, whose Euclidean order is the same."""
    return rows / np.linalg.norm(rows, axis=1, keepdims=True) if metric == "cosine" else rows


def nearkin(X, metric, threads, copy=True):
    index = NeighborIndex(X, metric, n_jobs=threads, copy=copy)
    return lambda Q, k: index.query(Q, k)[1]


def nearkin_every_row(X, metric, threads):
    """Its answers leave out the row itself, which the peers count among their k."""
    index = NeighborIndex(X, metric, n_jobs=threads)
    return lambda Q, k: index.query(None, k - 1)[1]


def scikit_learn(X, metric, threads, algorithm, intel=False):
    if intel:
        from sklearnex.neighbors import NearestNeighbors
    else:
        from sklearn.neighbors import NearestNeighbors
    name = "euclidean" if metric == "cosine" else metric
    index = NearestNeighbors(algorithm=algorithm, metric=name, n_jobs=threads).fit(unit(X, metric))
    return lambda Q, k: index.kneighbors(unit(Q, metric), k)[1]


def faiss_flat(X, metric, threads):
    import faiss

    faiss.cvar.distance_compute_blas_threshold = 20  # Else small batches take a far slower path.
    kinds = {"euclidean": faiss.METRIC_L2, "manhattan": faiss.METRIC_L1}
    index = faiss.IndexFlat(X.shape[1], kinds.get(metric, faiss.METRIC_INNER_PRODUCT))
    index.add(unit(X, metric))
    return lambda Q, k: index.search(unit(Q, metric), k)[1]


def faiss_panorama(X, metric, threads):
    """It prunes by the leading columns, so the rows are first turned to their principal axes."""
    import faiss

    X, width = unit(X, metric), X.shape[1]
    axes = faiss.PCAMatrix(width, width)
    axes.train(X[:: max(1, len(X) // PCA_ROWS)])
    index = faiss.IndexFlatL2Panorama(width, max(4, width // PANORAMA_LEVEL), PANORAMA_BATCH)
    index.add(axes.apply(X))
    return lambda Q, k: index.search(axes.apply(unit(Q, metric)), k)[1]


def scipy_tree(X, metric, threads):
    from scipy.spatial import cKDTree

    tree = cKDTree(unit(X, metric), balanced_tree=False)
    p = 1 if metric == "manhattan" else 2
    return lambda Q, k: tree.query(unit(Q, metric), k, p=p, workers=threads)[1]


def pykdtree(X, metric, threads):
    from pykdtree.kdtree import KDTree

    tree = KDTree(unit(X, metric))
    return lambda Q, k: tree.query(unit(Q, metric), k)[1]


def contenders(case, shape):
    """nearkin, then the installed peers that suit the case.

    Peers run on float32, their fastest type. In a hard case, where that is often wrong, they also
    run on float64.
    """
    rows, width = shape
    ours = partial(nearkin, copy=case.group != "copy=False")
    found = [Contender("nearkin", None, nearkin_every_row if case.every_row else ours)]
    for dtype in (np.float32, np.float64) if case.group == "hard" else (np.float32,):
        mark = " f64" if dtype is np.float64 else ""
        brute = partial(scikit_learn, algorithm="brute")
        found.append(Contender(f"scikit-learn{mark}", dtype, brute))
        if find_spec("sklearnex"):
            found.append(Contender(f"intelex{mark}", dtype, partial(brute, intel=True)))
        if find_spec("pykdtree"):
            found.append(
                Contender(f"pykdtree{mark}", dtype, pykdtree, ("euclidean", "cosine"), True)
            )
    if find_spec("faiss"):
        found.append(Contender("FAISS", np.float32, faiss_flat))
        if NARROWEST_PANORAMA <= width <= rows:  # With fewer rows, its PCA cannot be a rotation.
            found.append(Contender("Panorama", np.float32, faiss_panorama, ("euclidean", "cosine")))
    found.append(Contender("cKDTree", np.float64, scipy_tree, tree=True))
    return [
        one
        for one in found
        if case.metric in one.metrics and (width <= WIDEST_TREE or not one.tree)
    ]

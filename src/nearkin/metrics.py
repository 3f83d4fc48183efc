"""The names of the metrics, apart from their kernels so that the help text need not load Numba."""

METRICS = ("euclidean", "manhattan", "cosine", "hamming", "chebyshev", "minkowski")
ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}

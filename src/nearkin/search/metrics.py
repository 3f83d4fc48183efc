"""The definition of distance."""

import numpy as np

from nearkin.errors import NearkinError
from nearkin.jit import kernel

TIE_TOLERANCE = 1e-9
METRICS = ("euclidean", "manhattan", "cosine", "hamming", "chebyshev", "minkowski")
ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}


def metric_code(metric):
    name = ALIASES.get(metric, metric)
    if name not in METRICS:
        raise NearkinError(f"Unknown metric {metric!r}. Choose one of: {', '.join(METRICS)}.")
    return METRICS.index(name)


def check_rows(X, metric="euclidean"):
    """Refuse NaN, infinity and values whose squares would overflow."""
    if X.size and not np.abs(X).max() <= 1e150:
        raise NearkinError("The rows hold NaN, infinity or values too large to square.")


@kernel
def distances_to(points, query, code, p, out):
    for row in range(len(points)):
        total = 0.0
        for column in range(len(query)):
            gap = abs(points[row, column] - query[column])
            if code == 0 or code == 2:
                total += gap * gap
            elif code == 1:
                total += gap
            elif code == 3:
                total += gap != 0
            elif code == 4:
                total = max(total, gap)
            else:
                total += gap**p
        if code == 0:
            total = np.sqrt(total)
        elif code == 2:
            total /= 2
        elif code == 3:
            total /= len(query)
        elif code == 5:
            total **= 1 / p
        out[row] = total

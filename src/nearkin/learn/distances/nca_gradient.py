"""The gradient of the NCA loss, in which every point votes with a strength of exp(-distance)."""

import numpy as np

from nearkin._util.jit import fastmath_kernel
from nearkin.data import Ints, Singles

# Added to the right class's share inside the logarithm, so that a wrong label cannot dominate.
SHARE_FLOOR = 0.05
# Added under the Euclidean root, which has no gradient at zero.
ROOT_FLOOR = 0.01


@fastmath_kernel
def nca_gradient(
    queries: Singles,
    points: Singles,
    targets: Singles,
    weights: Singles,
    own_weights: Singles,
    cv_groups: Ints,
    euclidean: bool,
    regression: bool,
    scratch: Singles,
    query_gradient: Singles,
    point_gradient: Singles,
) -> None:
    """The gradient of the weighted loss with respect to the queries and the points.

    `points` has shape (dimensions, n), and `queries` (dimensions, m) stands for its first m. Point
    i votes on query i with `own_weights[i]`, and the others of its CV group not at all. The loss is
    minus the log of the right class's share, or the squared error. `scratch` has shape (2, n), and
    `point_gradient` must start at zero.
    """
    zero, one = np.float32(0), np.float32(1)
    dimensions, count = points.shape
    distances, votes = scratch[0], scratch[1]
    for i in range(queries.shape[1]):
        for j in range(count):
            distances[j] = zero
        for d in range(dimensions):
            at = queries[d, i]
            for j in range(count):
                difference = at - points[d, j]
                distances[j] += difference * difference if euclidean else abs(difference)
        for j in range(count):
            votes[j] = zero if cv_groups[j] == cv_groups[i] else weights[j]
            if euclidean:
                distances[j] = np.sqrt(distances[j] + np.float32(ROOT_FLOOR))
        votes[i] = own_weights[i]
        nearest = np.float32(1e30)
        for j in range(count):
            if distances[j] < nearest and votes[j] > 0:
                nearest = distances[j]

        total, mean, own = zero, zero, targets[i]
        for j in range(count):
            # (1 - x / 32) ** 32 is close to exp(-x), and needs only multiplications. It is cut off
            # before it could become a denormal number, which would be slow.
            decay = min(one, one - (distances[j] - nearest) * np.float32(1 / 32))
            decay = decay if decay > np.float32(0.4) else zero
            for _ in range(5):
                decay *= decay
            votes[j] *= decay
            total += votes[j]
            mean += votes[j] * (targets[j] if regression else np.float32(targets[j] == own))
        total = max(total, np.float32(1e-20))
        mean /= total
        slope = 2 * (own - mean) if regression else 1 / (mean + SHARE_FLOOR)
        scale = np.float32(slope * weights[i] / total)
        for j in range(count):
            value = targets[j] if regression else np.float32(targets[j] == own)
            votes[j] *= scale * (value - mean) / (distances[j] if euclidean else one)

        for d in range(dimensions):
            at, total = queries[d, i], zero
            for j in range(count):
                difference = at - points[d, j]
                sign = one if difference > 0 else -one if difference < 0 else zero
                slope_part = votes[j] * (difference if euclidean else sign)
                total += slope_part
                point_gradient[d, j] -= slope_part
            query_gradient[d, i] = total


@fastmath_kernel
def scatter(values: Singles, scales: Singles, outputs: Ints, points: Singles) -> None:
    """Add `values`, shape (n, dimensions), times `scales` into `points`, shape (outputs, n)."""
    for d in range(len(outputs)):
        output, scale = outputs[d], scales[d]
        for j in range(len(values)):
            points[output, j] += values[j, d] * scale

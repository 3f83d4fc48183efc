"""Exactly k training rows for each query, with no vote."""

import numpy as np

from nearkin.data import Dataset, Floats, Ints
from nearkin.errors import NearkinError
from nearkin.model.model import Model


def nearest_rows(model: Model, data: Dataset | None, k: int) -> tuple[Floats, Ints]:
    """Distances and positions, shape (rows, k). With no `data`, each training row's others."""
    most = len(model.training) - (data is None)
    if not isinstance(k, int | np.integer) or not 1 <= k <= most:
        raise NearkinError(f"n_neighbors must be a whole number from 1 to {most:,}, not {k!r}.")
    if data is not None:
        points = model.transformer.transform(model.whole_queries(data), model.indexed.threads)
        return model.row_index.query(points, k)
    distances, found = model.row_index.query(
        model.indexed.points[model.indexed.point_of_row], k + 1
    )
    itself = found == np.arange(len(found))[:, None]
    # Where more than k earlier rows are identical to a row, the row itself is not among them.
    itself[~itself.any(axis=1), -1] = True
    return distances[~itself].reshape(-1, k), found[~itself].reshape(-1, k)

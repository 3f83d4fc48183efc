"""Exactly k training rows for each query, with no vote."""

from itertools import pairwise

import numpy as np

from nearkin.data import Array, Dataset, Floats, Ints
from nearkin.errors import NearkinError
from nearkin.model.model import Model
from nearkin.model.routes import Route


def nearest_rows(model: Model, data: Dataset | None, k: int) -> tuple[Floats, Ints]:
    """Distances and positions, shape (rows, k). With no `data`, each training row's others."""
    most = len(model.training) - (data is None)
    if not isinstance(k, int | np.integer) or not 1 <= k <= most:
        raise NearkinError(f"n_neighbors must be a whole number from 1 to {most:,}, not {k!r}.")
    if data is not None:
        routes, places = model.routes(model.whole_queries(data))
        parts = [_nearest(model, route, rows, k) for route, rows in routes]
        if places is None:
            return parts[0]
        distances, found = map(np.concatenate, zip(*parts, strict=True))
        return distances[places], found[places]
    distances, found = model.row_index.query(
        model.indexed.points[model.indexed.point_of_row], k + 1
    )
    itself = found == np.arange(len(found))[:, None]
    # Where more than k earlier rows are identical to a row, the row itself is not among them.
    itself[~itself.any(axis=1), -1] = True
    return distances[~itself].reshape(-1, k), found[~itself].reshape(-1, k)


def _nearest(model: Model, route: Route, rows: Array, k: int) -> tuple[Floats, Ints]:
    if route is model.complete:
        return model.row_index.query(route.queries(rows), k)
    distances, found = np.empty((len(rows), k)), np.empty((len(rows), k), np.int64)
    spans = (
        (near, slice(*ends)) for near in route.search(rows, k) for ends in pairwise(near.starts)
    )
    for q, (near, span) in enumerate(spans):
        own, apart = model.indexed.rows_at(near.points[span], near.distances[span])
        distances[q], found[q] = apart[:k], own[:k]
    return distances, found

"""Exactly k training rows for each query, with no vote."""

from itertools import pairwise

import numpy as np

from nearkin.data import Dataset, Floats, Ints
from nearkin.errors import NearkinError
from nearkin.model.model import Model
from nearkin.model.routes import Route


def nearest_rows(model: Model, data: Dataset | None, k: int) -> tuple[Floats, Ints]:
    """Distances and positions, shape (rows, k). With no `data`, each training row's others."""
    most = len(model.training) - (data is None)
    if not isinstance(k, int | np.integer) or not 1 <= k <= most:
        raise NearkinError(f"n_neighbors must be a whole number from 1 to {most:,}, not {k!r}.")
    if data is None:
        return model.row_index.query(None, k)
    routes, places = model.routes(model.whole_queries(data), data.schema)
    parts = [_nearest(model, route, rows, k) for route, rows in routes]
    if places is None:
        return parts[0]
    distances, found = map(np.concatenate, zip(*parts, strict=True))
    return distances[places], found[places]


def _nearest(model: Model, route: Route, rows: Dataset, k: int) -> tuple[Floats, Ints]:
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

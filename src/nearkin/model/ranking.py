"""Orders new rows by how likely they are to be of one class."""

import numpy as np

from nearkin.data import Dataset, Floats, Ints
from nearkin.model.model import Model


def closeness(model: Model, data: Dataset, place: int) -> Floats:
    """How near each row is to the class at this position, beside the other classes, from 0 to 1.

    With a and b the distances to the nearest training row of the class and of any other, it is
    b / (a + b), or a half where both are 0. It sets apart rows that the vote leaves tied.
    """
    rows, glyphs = model.queries(data)
    routes, places = model.routes(rows, data.schema)
    own, other = np.hstack([route.class_distances(some, place) for route, some in routes])
    near: Floats = np.divide(other, own + other, out=np.full(len(own), 0.5), where=own + other > 0)
    if glyphs is None:
        return near if places is None else near[places]
    return np.where(glyphs.single, np.bincount(glyphs.picture, near, len(data)), np.nan)


def best_first(probabilities: Floats, near: Floats, top: int | None) -> Ints:
    """The positions of the `top` rows: by probability, then closeness, then as they came.

    Rows with no probability, such as blank pictures, come last.
    """
    return np.lexsort((-near, -probabilities))[:top]

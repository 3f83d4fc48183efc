"""Checks that the parts of a loaded model fit together, as kernels do not check bounds."""

import numpy as np

from nearkin._util.checks import require, require_indices, require_shape
from nearkin.learn.settings import VOTES
from nearkin.model.model import Model


def validate(model: Model) -> None:
    """Raise ValueError unless every array has the type, shape and range that the kernels expect."""
    training, indexed, vote = model.training, model.indexed, model.vote_params
    count, columns, points = len(training), len(model.schema.columns), len(indexed.points)
    require(count > 0 and vote.k >= 1 and vote.vote in VOTES and vote.unit > 0)
    require_shape(np.float64, (count,), training.targets, training.weights)
    require_shape(np.int64, (count,), training.numbers, indexed.point_of_row)
    require_shape(np.bool_, (count,), model.used_in_tuning)
    require(all(a is None or a.shape == (count,) for a in (training.ids, training.groups)))
    require(training.weights.min() > 0 and training.regression == (len(model.classes) == 0))
    require_indices(indexed.point_of_row, points)
    require(np.bincount(indexed.point_of_row, minlength=points).all())
    if not training.regression:
        require_indices(training.targets, len(model.classes))
    require_shape(np.float64, (columns,), model.novelty.lows, model.novelty.highs)
    require_shape(np.float64, (points, model.transformer.width), indexed.points)
    if model.schema.pictures:
        require(training.rows.ndim == 3)
        require_shape(np.uint8, (count, *training.rows.shape[1:]), training.rows)
    else:
        require_shape(np.float64, (count, columns), training.rows)

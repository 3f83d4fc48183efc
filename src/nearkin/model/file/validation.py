"""Checks that the parts of a loaded model fit together, as kernels do not check bounds."""

import numpy as np

from nearkin._util.checks import require, require_indices, require_shape
from nearkin.data import Ints
from nearkin.learn.settings import VOTES
from nearkin.model.class_options import cost_table
from nearkin.model.model import Model
from nearkin.model.training import Training


def validate_rows(training: Training, point_of_row: Ints) -> None:
    """Raise ValueError unless each array of the rows has the right type, shape and range."""
    count = len(training)
    require_shape(np.float64, (count,), training.targets, training.weights)
    require_shape(np.int64, (count,), training.numbers, point_of_row)
    require(all(a is None or a.shape == (count,) for a in (training.ids, training.groups)))
    require(training.weights.min() > 0 and training.regression == (len(training.classes) == 0))
    if training.times is not None:
        require(training.schema.time is not None)
        require_shape(np.float64, (count,), training.times)
    require_indices(point_of_row, count)
    require(np.bincount(point_of_row).all())
    if not training.regression:
        require_indices(training.targets, len(training.classes))
    if training.schema.pictures:
        require(training.rows.ndim >= 3 and training.rows.shape[3:] in ((), (3,)))
        require_shape(np.uint8, (count, *training.rows.shape[1:]), training.rows)
    else:
        width = training.schema.sparse_columns or len(training.schema.columns)
        require_shape(np.float64, (count, width), training.rows)
    for j, contents in training.schema.contents.items():
        cells = training.rows[:, j]
        require_shape(np.float64, (len(contents.values),), contents.cells)
        require((contents.find(cells)[0] != np.isnan(cells)).all())


def validate(model: Model) -> None:
    """The same for the rest of a model whose rows have passed."""
    indexed, vote = model.indexed, model.vote_params
    require(vote.k >= 1 and vote.vote in VOTES and vote.unit > 0)
    require_shape(np.bool_, (len(model.training),), model.used_in_tuning)
    require_shape(np.float64, (len(model.schema.columns),), model.novelty.lows, model.novelty.highs)
    cost_table(model.training, model.options)
    points = int(indexed.point_of_row.max()) + 1
    require_shape(np.float64, (points, model.transformer.width), indexed.points)

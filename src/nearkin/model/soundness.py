"""Checks that the parts of a loaded model fit together, as kernels do not check bounds."""

import numpy as np

from nearkin.data import Array
from nearkin.features.table import TableRecipe
from nearkin.learn.settings import VOTES
from nearkin.model.core import Model


def check_sound(model: Model) -> None:
    """Raise ValueError unless every array has the type, shape and range that the kernels expect."""
    training, recipe, space = model.training, model.recipe, model.space
    count, columns = len(training), len(model.schema.columns)
    _require(count > 0 and model.rule.k >= 1 and model.rule.vote in VOTES and model.rule.unit > 0)
    _shaped(np.float64, (count,), training.targets, training.weights)
    _shaped(np.int64, (count,), training.numbers, space.point_of_row)
    _shaped(np.bool_, (count,), model.chose)
    _require(all(a is None or a.shape == (count,) for a in (training.ids, training.groups)))
    _require(training.weights.min() > 0 and training.regression == (len(model.classes) == 0))
    _within(space.point_of_row, len(space.points))
    _require(np.bincount(space.point_of_row, minlength=len(space.points)).all())
    if not training.regression:
        _within(training.targets, len(model.classes))
    _shaped(np.float64, (columns,), model.familiarity.lows, model.familiarity.highs)
    _require(space.points.dtype == np.float64 and space.points.ndim == 2)
    if not isinstance(recipe, TableRecipe):
        _shaped(np.uint8, (count, recipe.height, recipe.width), training.rows)
        return
    encoding, width = recipe.encoding, len(recipe.gains)
    _shaped(np.float64, (count, columns), training.rows)
    _shaped(np.float64, (len(space.points), recipe.width), space.points)
    _shaped(np.float64, (width, recipe.mix.shape[1]), recipe.mix)
    _shaped(np.float64, (width,), recipe.gains, *encoding[2:6])
    _shaped(
        np.int64, (width,), recipe.slots, encoding.columns, encoding.roles, encoding.knot_starts[1:]
    )
    _shaped(np.float64, (encoding.knot_starts[-1],), encoding.knots, encoding.ranks)
    _within(encoding.columns, columns)
    _require(recipe.slots.min() >= -1)
    knots = np.diff(encoding.knot_starts)
    _require(encoding.knot_starts[0] == 0 and ((knots == 0) | (knots >= 2)).all())


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("the parts of the model do not fit together")


def _shaped(dtype: type, shape: tuple[int, ...], *arrays: Array) -> None:
    _require(all(array.dtype == dtype and array.shape == shape for array in arrays))


def _within(positions: Array, count: int) -> None:
    _require(positions.min() >= 0 and positions.max() < count)

"""Checks that the parts of a loaded model fit together, as kernels do not check bounds."""

import numpy as np

from nearkin.data import Array
from nearkin.learn.settings import VOTES
from nearkin.model.model import Model
from nearkin.tables.transformer import TableTransformer


def check_sound(model: Model) -> None:
    """Raise ValueError unless every array has the type, shape and range that the kernels expect."""
    training, transformer, indexed = model.training, model.transformer, model.indexed
    count, columns = len(training), len(model.schema.columns)
    _require(
        count > 0
        and model.vote_params.k >= 1
        and model.vote_params.vote in VOTES
        and model.vote_params.unit > 0
    )
    _shaped(np.float64, (count,), training.targets, training.weights)
    _shaped(np.int64, (count,), training.numbers, indexed.point_of_row)
    _shaped(np.bool_, (count,), model.used_in_tuning)
    _require(all(a is None or a.shape == (count,) for a in (training.ids, training.groups)))
    _require(training.weights.min() > 0 and training.regression == (len(model.classes) == 0))
    _within(indexed.point_of_row, len(indexed.points))
    _require(np.bincount(indexed.point_of_row, minlength=len(indexed.points)).all())
    if not training.regression:
        _within(training.targets, len(model.classes))
    _shaped(np.float64, (columns,), model.novelty.lows, model.novelty.highs)
    _require(indexed.points.dtype == np.float64 and indexed.points.ndim == 2)
    if not isinstance(transformer, TableTransformer):
        _shaped(np.uint8, (count, transformer.height, transformer.width), training.rows)
        return
    encoding, width = transformer.encoding, len(transformer.gains)
    _shaped(np.float64, (count, columns), training.rows)
    _shaped(np.float64, (len(indexed.points), transformer.width), indexed.points)
    _shaped(np.float64, (width, transformer.mix.shape[1]), transformer.mix)
    _shaped(np.float64, (width,), transformer.gains, *encoding[2:6])
    _shaped(
        np.int64,
        (width,),
        transformer.slots,
        encoding.columns,
        encoding.roles,
        encoding.knot_starts[1:],
    )
    _shaped(np.float64, (encoding.knot_starts[-1],), encoding.knots, encoding.ranks)
    _within(encoding.columns, columns)
    _require(transformer.slots.min() >= -1)
    knots = np.diff(encoding.knot_starts)
    _require(encoding.knot_starts[0] == 0 and ((knots == 0) | (knots >= 2)).all())


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("the parts of the model do not fit together")


def _shaped(dtype: type, shape: tuple[int, ...], *arrays: Array) -> None:
    _require(all(array.dtype == dtype and array.shape == shape for array in arrays))


def _within(positions: Array, count: int) -> None:
    _require(positions.min() >= 0 and positions.max() < count)

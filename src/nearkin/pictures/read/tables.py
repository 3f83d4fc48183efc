"""Tables in which each row is a square picture, a pixel to a column, as in Kaggle's MNIST CSV."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nearkin._util.text import format_list, pluralize, quote
from nearkin.data import Array, Dataset, Floats, Ints, Schema
from nearkin.errors import Message, NearkinError, Option
from nearkin.io.archive import natural_order
from nearkin.pictures.pixels import as_pictures
from nearkin.tables.kinds import NUMBER

if TYPE_CHECKING:
    import polars as pl

MIN_SIDE = 8
BLOCK = 4096
# Adjacent pixels correlate by at least this, and by this much more than pixels half a side apart.
# The 8 × 8 digits of scikit-learn give 0.27 and 0.22; MNIST, USPS and optdigits over 0.5 for both.
MIN_CORRELATION, MIN_DECAY = 0.2, 0.15
MIN_ROWS = 10  # The correlations of fewer rows are too likely to be chance.
_PIXEL_NAME = re.compile(r"(pixel|pix|px)[ _.-]?\d+([ _.x-]\d+)?|\d+x\d+", re.I)


@dataclass(frozen=True, eq=False, kw_only=True)
class PixelTable(Dataset):
    """Pictures that came as a table. `X` is still that table, for estimators that need one."""

    names: list[str]
    cells: Array = field(repr=False)

    @property
    def X(self) -> pl.DataFrame:
        import polars as pl

        return pl.DataFrame(self.cells, self.names, orient="row").cast(pl.Float64)

    def take(self, positions: Ints | Sequence[int]) -> Self:
        taken: dict[str, Any] = {"cells": self.cells[np.asarray(positions, np.int64)]}
        return type(self)(**vars(super().take(positions)) | taken)


def is_square(count: int, least_side: int = MIN_SIDE) -> bool:
    """Whether so many pixels make a square picture."""
    return count >= least_side**2 and math.isqrt(count) ** 2 == count


def named_pixels(names: Sequence[str]) -> list[str]:
    """The names like pixel0 or 1x1, in the order of their numbers."""
    return sorted(filter(_PIXEL_NAME.fullmatch, names), key=natural_order)


def pixel_columns(schema: Schema) -> list[str]:
    """The columns that held the pixels of a model's pictures, if these came as a table."""
    others = {schema.label, *schema.ignored}
    return _in_picture_order([name for name in schema.layout if name not in others])


def training_pictures(data: Dataset, asked: bool | None, where: str) -> Dataset:
    """A training table as pictures if that is asked for or plain, and otherwise as it is."""
    schema = data.schema
    others = [column.name for column in schema.columns if column.kind != NUMBER]
    if asked and others:
        raise NearkinError(
            f"{where}: pixels are numbers, and these columns are not: {format_list(others)}.\n"
            "Leave them out with ",
            Option("ignore"),
            ".",
        )
    if asked and not is_square(len(schema.columns), 2):
        raise NearkinError(
            f"{where} has {pluralize(len(schema.columns), 'column')} of features, which make no "
            "square picture.\nLeave out those that are not pixels with ",
            Option("ignore"),
            ".",
        )
    if asked is False or others or not (asked or is_square(len(schema.columns))):
        return data
    eight_bit = _is_eight_bit(data.rows)
    reason = "" if asked or not eight_bit else _why_pictures(data)
    if not (asked or reason):
        return data
    names = _in_picture_order(schema.features)
    places = {name: at for at, name in enumerate(schema.features)}
    cells = data.rows.astype(np.uint8) if eight_bit else data.rows
    cells = cells.take([places[name] for name in names], axis=1)
    note: str = f"{size_note(len(names))}."
    if reason:
        start = f"{size_note(len(names))}, as the cells are whole numbers from 0 to 255 {reason}."
        note = Message(start, " To read a table, pass ", Option("pictures", False), ".")
    pictures = rows_as_pictures(replace(data, rows=cells, notes=(*data.notes, note)), names, where)
    return PixelTable(**vars(pictures), names=names, cells=cells)


def size_note(pixels: int) -> str:
    return "Each row is read as a picture of {0} × {0} pixels".format(math.isqrt(pixels))


def rows_as_pictures(data: Dataset, names: Sequence[str], where: str) -> Dataset:
    """Rows whose cells are the pixels called `names`, from the top left and line by line."""
    if (gaps := np.isnan(data.rows)).any():
        row, column = divmod(int(gaps.argmax()), len(names))
        raise NearkinError(
            f"{where}, row {data.row_numbers[row]}: the pixel in column {quote(names[column])} is "
            "missing.\nGive every pixel a number, or remove the row."
        )
    blocks = [as_pictures(data.rows[at : at + BLOCK]) for at in range(0, len(data), BLOCK)]
    schema = replace(data.schema, columns=(), pictures=True)
    return replace(data, schema=schema, rows=np.concatenate(blocks))


def _in_picture_order(names: list[str]) -> list[str]:
    return named if len(named := named_pixels(names)) == len(names) else names


def _is_eight_bit(rows: Floats) -> bool:
    return bool(rows.min() >= 0 and rows.max() <= 255 and (rows == rows.astype(np.uint8)).all())


def _why_pictures(data: Dataset) -> str:
    """What makes it plain that a square number of 8-bit columns are pixels, or "" if nothing."""
    if len(named_pixels(data.schema.features)) == len(data.schema.columns):
        return "in columns that are named as pixels"
    if len(data) >= MIN_ROWS and _neighbours_correlate(data.rows):
        return "that resemble their neighbours both across and down"
    return ""


def holds_vectors(array: Array) -> bool:
    """Whether an array is a matrix of numbers whose rows are no square pictures."""
    if array.ndim != 2 or array.dtype.kind not in "fiub" or not array.size:
        return False
    if not is_square(array.shape[1]) or not np.isfinite(array).all():
        return True
    if _is_eight_bit(array):
        return False
    return array.min() < 0 if len(array) < MIN_ROWS else not _neighbours_correlate(array)


def _neighbours_correlate(rows: Array) -> bool:
    side = math.isqrt(rows.shape[1])
    stack = rows.reshape(-1, side, side).astype(np.float64, copy=False)
    near, far = _correlations(stack, 1), _correlations(stack, side // 2)
    # A spectrum or a time series correlates along the row only, and a survey at any distance.
    return min(near) >= max(MIN_CORRELATION, max(far) + MIN_DECAY)


def _correlations(stack: Floats, step: int) -> list[float]:
    """The pooled correlations of cells that lie `step` apart, down and across.

    Sums of whole numbers are exact, whatever the order of the rows.
    """
    count, means = len(stack), stack.sum(axis=0) / len(stack)
    variances = np.einsum("nij,nij->ij", stack, stack) / count - means**2
    found = []
    for first, second in (
        (np.s_[..., :-step, :], np.s_[..., step:, :]),
        (np.s_[..., :-step], np.s_[..., step:]),
    ):
        products = np.einsum("nij,nij->ij", stack[first], stack[second]) / count
        covariance = (products - means[first] * means[second]).sum()
        scale = math.sqrt(max(variances[first].sum() * variances[second].sum(), 0.0))
        found.append(float(covariance / scale) if scale else 0.0)
    return found

"""The rows that a model holds, checked and with their labels numbered."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from nearkin._util.text import format_list
from nearkin.data import Array, Dataset, Floats, Ints, Schema, compact, fold
from nearkin.errors import NearkinError
from nearkin.learn.samples import UniqueSamples, unique_samples
from nearkin.learn.vote import ClassWeights
from nearkin.search import row_hashes

# The square of a difference of such values, summed over any number of columns, is still finite.
LARGEST_VALUE = 1e145
TYPICAL_ROWS = 256
# How NumPy and pandas write a missing value.
_MISSING = ("nan", "<NA>", "NaT")


@dataclass(frozen=True, eq=False)
class Training:
    """Labelled rows. A target is a position in `classes`, or in regression the value itself.

    `numbers` counts from 1 in the order in which the rows came. `ids` holds text or, where the data
    had no ids, each row's number in its file; it is None where that would equal `numbers`. Added
    rows count on from `next_number` and `next_id`, so neither kind of number is ever reused.

    `times` has each row's cell in the column that orders the rows, NaN where that is missing. It is
    None if their order does not matter.
    """

    schema: Schema
    rows: Array
    classes: Array
    targets: Floats
    weights: Floats
    groups: Array | None
    ids: Array | None
    numbers: Ints
    next_number: int
    next_id: int
    times: Floats | None = None
    _samples: dict[tuple[int, float], tuple[UniqueSamples, Ints]] = field(
        default_factory=dict, init=False, repr=False
    )

    @classmethod
    def of(cls, data: Dataset) -> "Training":
        """Check a data set and copy its rows, less those of zero weight."""
        count, y = len(data), data.labels
        if count == 0:
            raise NearkinError("There are no rows to learn from.")
        if data.schema.table:
            _check_cells(data)
        weights = _checked_weights(data.weights, count)
        for name, values in (("labels", y), ("groups", data.groups), ("ids", data.ids)):
            if values is not None and len(values) != count:
                raise NearkinError(f"There are {count:,} rows but {len(values):,} {name}.")
        at = np.flatnonzero(weights)
        ids = None if data.ids is None else as_text(data.ids[at])
        if ids is None and data.numbers is not None and (data.numbers[at] != at + 1).any():
            ids = data.numbers[at]
        classes, targets = _numbered(y[at], data.schema)
        j = data.schema.time_feature
        times = data.times if j is None else data.rows[:, j]
        rows = data.rows.copy() if len(at) == count else data.rows[at]
        return cls(
            data.schema.limited_to(rows),
            rows,
            classes,
            targets,
            weights[at],
            None if data.groups is None else _group_names(data.groups[at]),
            ids,
            at + 1,
            count + 1,
            1 + (count if data.numbers is None else max(count, int(data.numbers.max()))),
            None if times is None or not data.schema.table else times[at],
        )

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def regression(self) -> bool:
        return self.schema.task == "regression"

    def labels(self, at: Ints | slice = slice(None)) -> Array:
        return self.targets[at] if self.regression else self.classes[self.targets[at].astype(int)]

    def ids_of(self, at: Ints | slice = slice(None)) -> Array:
        return self.numbers[at] if self.ids is None else self.ids[at]

    @property
    def has_ids(self) -> bool:
        """Whether the ids are the data's own, and not numbers of rows."""
        return self.ids is not None and self.ids.dtype == object

    def dataset(self) -> Dataset:
        data = Dataset(self.schema, self.rows, self.labels(), None, self.groups, self.weights)
        if self.schema.time_feature is None:
            data = replace(data, times=self.times)
        return replace(data, ids=self.ids) if self.has_ids else replace(data, numbers=self.ids_of())

    def with_rows(self, rows: Array) -> "Training":
        return self if rows is self.rows else replace(self, rows=rows)

    def require_usable(self) -> None:
        """Refuse rows of which none could tell one answer from another."""
        if self.schema.pictures and not any(np.ptp(picture) for picture in self.rows):
            raise NearkinError(
                "Every training picture is blank, so the model was not saved.\n"
                "Check that these are pictures, and that each shows something."
            )
        if self.schema.table and np.isnan(self.rows[0]).all() and np.isnan(self.rows).all():
            raise NearkinError(
                "Every cell of the training rows is empty, so the model was not saved.\n"
                "Fill in their features."
            )

    def blank_notes(self) -> list[str]:
        """A note that names the pictures in which nothing was found, if there are any."""
        if not self.schema.pictures:
            return []
        blank = as_text(
            self.ids_of(np.flatnonzero(~self.rows.reshape(len(self), -1).any(axis=1)))
        ).tolist()
        return [f"Blank training pictures, best removed: {format_list(blank)}."] if blank else []

    def take(self, at: Ints) -> "Training":
        """The rows at these positions, with the classes that are left."""
        classes, targets = self.classes, self.targets[at]
        if not self.regression:
            left = np.bincount(targets.astype(np.int64), minlength=len(classes)) > 0
            places = np.cumsum(left, dtype=np.float64) - 1
            classes, targets = classes[left], places[targets.astype(np.int64)]
        per_row: dict[str, Any] = {
            name: getattr(self, name)
            for name in ("rows", "weights", "groups", "ids", "numbers", "times")
        }
        taken = {name: values[at] for name, values in per_row.items() if values is not None}
        return replace(self, classes=classes, targets=targets, **taken)

    def unique_samples(self, seed: int, unit: float = 1.0) -> tuple[UniqueSamples, Ints]:
        """The samples in their seeded order, and the sample of each row. `unit` weighs one row."""
        if (seed, unit) not in self._samples:
            self._samples[seed, unit] = unique_samples(self.dataset(), self.targets, seed, unit)
        return self._samples[seed, unit]

    @cached_property
    def typical_rows(self) -> Floats:
        """Rows of a table that stand for all of them, whatever their order."""
        _, first = np.unique(row_hashes(self.schema.in_name_order(self.rows), 0), return_index=True)
        return self.rows[first[:TYPICAL_ROWS]]

    @cached_property
    def unweighted_classes(self) -> ClassWeights:
        return ClassWeights.of(self.targets, self.weights, len(self.classes))

    def weighted_classes(
        self, class_weight: str | Mapping[Any, float] | None, sizes: Floats | None = None
    ) -> ClassWeights:
        """The classes with the weight of their votes. A class that is not named weighs 1.

        `sizes` are those of a larger table, of which these rows are a sample.
        """
        sizes = self.unweighted_classes.sizes if sizes is None else sizes
        if class_weight is None:
            return ClassWeights(sizes, np.ones(len(sizes)))
        if self.regression:
            raise NearkinError("Class weights need classes, and this label is a quantity.")
        if isinstance(class_weight, str):
            return ClassWeights(sizes, sizes.sum() / (len(sizes) * np.where(sizes > 0, sizes, 1.0)))
        vote_weights = np.ones(len(sizes))
        for label, weight in class_weight.items():
            if (place := self.find_class(label)) is not None:
                vote_weights[place] = weight
        return ClassWeights(sizes, vote_weights)

    def find_class(self, label: object) -> int | None:
        """The position of the class that a weight names: as itself, as text, or in another case.

        The last two serve the command line, and count only where they leave no doubt.
        """
        classes = self.classes.tolist()
        if label in classes:
            return int(classes.index(label))
        found = [at for at, known in enumerate(classes) if fold(str(known)) == fold(str(label))]
        return found[0] if len(found) == 1 else None


def as_text(values: Array) -> Array:
    """The values as Python strings. At a fixed width, each would cost as much as the longest."""
    if values.dtype.kind == "U":
        return values.astype(object)
    texts = ("" if value is None else str(value) for value in values.tolist())
    return np.fromiter(texts, object, len(values))


def _group_names(groups: Array) -> Array:
    """The groups as text, which is empty for a row that has none."""
    names = as_text(groups)
    return names if groups.dtype.kind == "U" else np.where(np.isin(names, _MISSING), "", names)


def _check_cells(data: Dataset) -> None:
    if not data.schema.columns:
        raise NearkinError("There are no feature columns to measure distance with.")
    if (
        max(np.fmax.reduce(data.rows, axis=None), -np.fmin.reduce(data.rows, axis=None))
        > LARGEST_VALUE
    ):
        row, j = np.argwhere(np.abs(data.rows) > LARGEST_VALUE)[0]
        raise NearkinError(
            f'Row {row + 1}: column "{data.schema.columns[j].name}" holds {data.rows[row, j]:g}, '
            f"and the largest value that can be measured is {LARGEST_VALUE:g}.\n"
            "Correct the cell, or divide the column by a constant."
        )


def _checked_weights(weights: Floats | None, count: int) -> Floats:
    if weights is None:
        return np.ones(count)
    if weights.shape != (count,):
        raise NearkinError(
            f"There are {count:,} rows, but sample_weight has shape {weights.shape}."
        )
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise NearkinError("Each sample weight must be a finite number of 0 or more.")
    if not weights.any():
        raise NearkinError("Every sample weight is zero. At least one must be above zero.")
    return weights


def _numbered(y: Array, schema: Schema) -> tuple[Array, Floats]:
    """The sorted classes, and each row's target."""
    if schema.task == "regression":
        targets = y.astype(np.float64)
        if not (np.abs(targets) <= LARGEST_VALUE).all():
            raise NearkinError(f"Each target must be a number no larger than {LARGEST_VALUE:g}.")
        return np.empty(0), targets
    try:
        classes = np.unique(y) if y.dtype != object else np.fromiter(sorted(set(y)), object)
    except TypeError as error:
        raise NearkinError(
            "The labels cannot be sorted: some are missing, or they mix text and numbers."
        ) from error
    if y.dtype != object:
        places = np.searchsorted(classes, y).astype(np.float64)
        return compact(classes) if y.dtype.kind == "U" else classes, places
    place = {label: number for number, label in enumerate(classes)}
    return classes, np.fromiter(map(place.__getitem__, y), np.float64, len(y))

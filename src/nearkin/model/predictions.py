"""A model's answers for some rows, and the table that shows them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from nearkin.data import Array, Bools, Dataset, Floats, Ints
from nearkin.model.novelty import NovelCells

if TYPE_CHECKING:
    import polars as pl

BLANK = "blank"
_BY_ROW = ("values", "nearest", "unfamiliar", "sets", "intervals", "confidence", "notes")


@dataclass(frozen=True, eq=False)
class Predictions:
    """An answer for each row: a class, or in regression a number.

    A picture with no writing gets "blank", and one with several digits gets them as text, such as
    "-4.2 17", with a space between lines. Such rows have NaN for their probabilities, and make
    `values` an array of objects.
    """

    values: Array
    classes: Array
    # Shape (rows, classes); no columns in regression.
    probabilities: Floats
    # The distance to the nearest training row.
    nearest: Floats
    unfamiliar: Bools | None = None
    novel_cells: NovelCells | None = None
    # Where a coverage was asked for: shape (rows, classes), or in regression (rows, 2).
    sets: Bools | None = None
    intervals: Floats | None = None
    # For pictures: the probability that the whole answer is right, which is NaN for a blank one,
    confidence: Floats | None = None
    # and a sentence on any writing that was not read, or else None.
    notes: Array | None = None

    def __len__(self) -> int:
        return len(self.values)

    @staticmethod
    def concatenate(
        parts: list[Predictions], classes: Array, order: Ints | slice = slice(None)
    ) -> Predictions:
        """The rows of all parts, put in `order`, with a probability for each of `classes`."""
        chances = [np.zeros((len(part), len(classes))) for part in parts]
        for wide, part in zip(chances, parts, strict=True):
            wide[:, np.searchsorted(classes, part.classes)] = part.probabilities
        fields: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts])[order]
            for name in _BY_ROW
            if getattr(parts[0], name) is not None
        }
        counts = [part.novel_cells for part in parts if part.novel_cells]
        novel_cells = reduce(NovelCells.plus, counts) if counts else None
        probabilities = np.concatenate(chances)[order]
        return Predictions(
            classes=classes, probabilities=probabilities, novel_cells=novel_cells, **fields
        )

    def to_frame(self, data: Dataset) -> pl.DataFrame:
        """The ids and kept columns of `data`, `prediction`, `p_<class>` and the flags, by row."""
        import polars as pl

        ours = [label_series("prediction", self.values)]
        names = [str(label) for label in self.classes.tolist()]
        for name, chances in zip(names, self.probabilities.T, strict=True):
            ours.append(pl.Series(f"p_{name}", chances, nan_to_null=True))
        if self.sets is not None:
            held = [
                pl.when(pl.Series(f)).then(pl.lit(n))
                for n, f in zip(names, self.sets.T, strict=True)
            ]
            ours.append(pl.select(set=pl.concat_str(held, separator="|", ignore_nulls=True))["set"])
        if self.intervals is not None:
            ours += [
                pl.Series("low", self.intervals[:, 0]),
                pl.Series("high", self.intervals[:, 1]),
            ]
        if self.unfamiliar is not None:
            ours.append(pl.Series("unfamiliar", self.unfamiliar))
        if self.confidence is not None:
            ours.append(pl.Series("confidence", self.confidence, nan_to_null=True))
        if self.notes is not None:
            ours.append(label_series("note", self.notes))

        theirs = [] if data.kept is None else data.kept.get_columns()
        id_name = data.schema.id or ("file" if data.schema.pictures else "id")
        if data.ids is not None and all(column.name != id_name for column in theirs):
            theirs.insert(0, label_series(id_name, data.ids))
        return beside(pl.DataFrame(theirs), pl.DataFrame(ours)) if theirs else pl.DataFrame(ours)


def beside(frame: pl.DataFrame, ours: pl.DataFrame) -> pl.DataFrame:
    """The two side by side. A user's column gives way to ours where they have one name."""
    names = set(frame.columns) | set(ours.columns)
    for name in sorted(set(frame.columns) & set(ours.columns)):
        other = name
        while other in names:
            other += "_input"
        names.add(other)
        frame = frame.rename({name: other})
    return frame.hstack(ours)


def label_series(name: str, values: Array) -> pl.Series:
    """A column of labels or ids, which is text unless all are plain numbers or booleans."""
    import polars as pl

    if values.dtype.kind in "biuf":
        return pl.Series(name, values)
    if values.dtype.kind in "UT":
        return pl.Series(name, values.tolist(), dtype=pl.String)
    return pl.Series(
        name, [None if v is None else str(v) for v in values.tolist()], dtype=pl.String
    )

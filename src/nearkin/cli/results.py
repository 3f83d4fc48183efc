"""Writes the answers of `predict`, a batch at a time, and sums them up at the end."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from nearkin._util.progress import progress
from nearkin._util.text import format_list
from nearkin.cli.answers import Answering
from nearkin.cli.explain import split_sheets
from nearkin.cli.ranking import Shortlist, leading
from nearkin.cli.terminal import has_room_for_a_bar
from nearkin.data import Dataset
from nearkin.errors import NearkinError
from nearkin.io.table import as_strings
from nearkin.io.write import TableWriter
from nearkin.model.novelty import NovelCells
from nearkin.model.predictions import BLANK, Predictions, beside

LISTED_PICTURES = 20


def write_answers(
    answers: Answering, writer: TableWriter, top: int | None, *, several: bool, printing: bool
) -> "Tally":
    """`several` is for rows from many sources, and `printing` for results on stdout."""
    tally, columns, places, shortlist = Tally(), OutputColumns(several), RowPlaces(), Shortlist(top)
    with progress(wanted=has_room_for_a_bar(printing)) as show:
        for answered in answers(lambda done: show(done, f"{tally.rows:,} rows")):
            data, predictions, reasons, picked = answered
            frame = columns.frame(data, predictions)
            frame = frame if picked is None else frame[picked[0]]
            frame = frame if reasons is None else beside(frame, reasons)
            if picked is None:
                writer.write(*split_sheets(places.kept(data, frame)))
            else:
                shortlist.add(answered, frame)
            tally.count(data, predictions)
    if shortlist.frames:
        writer.write(*split_sheets(shortlist.ranked()))
    return tally


@dataclass
class OutputColumns:
    """Gives every batch the columns and the types of the first, whichever file it is from."""

    several: bool
    id: str | None = None
    kept: list[str] = field(default_factory=list)

    def frame(self, data: Dataset, predictions: Predictions) -> pl.DataFrame:
        if self.several:
            data = self._as_text(data)
        if data.schema.pictures and len(predictions.classes):
            # A later picture may be blank, or show a number of several digits.
            predictions = replace(predictions, values=predictions.values.astype(object))
        return predictions.to_frame(data)

    def _as_text(self, data: Dataset) -> Dataset:
        """Files may spell a column's name in other ways, type it otherwise, or lack the id."""
        kept = [] if data.kept is None else data.kept.get_columns()
        self.kept = self.kept or [series.name for series in kept]
        if len(kept) != len(self.kept):
            raise NearkinError("--keep names other columns in each file.\nName each column once.")
        columns = {name: as_strings(series) for name, series in zip(self.kept, kept, strict=True)}
        self.id = self.id or data.schema.id
        ids = data.ids if data.ids is not None or not self.id else np.full(len(data), None)
        return replace(
            data,
            schema=replace(data.schema, id=self.id),
            ids=None if ids is None else ids.astype(object),
            kept=pl.DataFrame(columns) if columns else None,
        )


@dataclass
class RowPlaces:
    """Keeps answers matchable to input rows that have no id, when some rows were skipped.

    If the first batch shows that, the output gets a column of row numbers. Later, when the columns
    are already written, each skipped row gets an empty row.
    """

    numbered: bool | None = None
    last: int = 0

    def kept(self, data: Dataset, frame: pl.DataFrame) -> pl.DataFrame:
        numbers = data.row_numbers
        # Numbers that fall back are those of the next file.
        places = numbers - (self.last if numbers[0] > self.last else 0) - 1
        self.last = int(numbers[-1])
        skipped = data.ids is None and bool(places[-1] >= len(data))
        if self.numbered is None:
            self.numbered = skipped
        if self.numbered:
            return leading(frame, "row", numbers)
        if not skipped:
            return frame
        answer_at = np.full(places[-1] + 1, len(frame))
        answer_at[places] = np.arange(len(frame))
        return pl.concat([frame, frame.clear(1)])[answer_at]


@dataclass
class Tally:
    """What is said once, at the end, about all the rows."""

    rows: int = 0
    unfamiliar: int = 0
    blanks: list[str] = field(default_factory=list)
    partly_read: list[str] = field(default_factory=list)
    novel_cells: NovelCells = field(default_factory=lambda: NovelCells(Counter(), Counter()))

    def count(self, data: Dataset, predictions: Predictions) -> None:
        self.rows += len(data)
        if predictions.unfamiliar is not None:
            self.unfamiliar += int(predictions.unfamiliar.sum())
        if predictions.novel_cells is not None:
            self.novel_cells = self.novel_cells.plus(predictions.novel_cells)
        if predictions.notes is not None and data.ids is not None:
            self.partly_read += data.ids[predictions.notes.astype(bool)].tolist()
        if predictions.values.dtype == object and data.schema.pictures and data.ids is not None:
            blank = (predictions.values == BLANK) & np.isnan(predictions.nearest)
            self.blanks += data.ids[blank].tolist()
            self.unfamiliar -= int(blank.sum())

    def notes(self) -> list[str]:
        lines = self.novel_cells.notes()
        if self.blanks:
            names = format_list(self.blanks, LISTED_PICTURES, show=str)
            lines.append(f"Blank, with nothing to read: {names}.")
        if self.partly_read:
            names = format_list(self.partly_read, LISTED_PICTURES, show=str)
            lines.append(f'Some ink was not read in {names}. The column "note" says where.')
        if self.unfamiliar:
            lines.append(
                f"Marked as unfamiliar, being unlike the training rows: {self.unfamiliar:,} of "
                f"{self.rows:,}."
            )
        return lines

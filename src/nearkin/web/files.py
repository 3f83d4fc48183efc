"""Predicts the rows of uploaded files, as the command line would."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nearkin._util.text import format_list
from nearkin.data import Dataset
from nearkin.errors import Message, NearkinError
from nearkin.io.opening import open_table
from nearkin.io.options import ReadOptions
from nearkin.io.write import table_writer
from nearkin.model.model import Model
from nearkin.model.novelty import NovelCells
from nearkin.model.predictions import beside
from nearkin.pictures.read.sources import is_pictures
from nearkin.reading import expected_header, read_batches
from nearkin.web import schemas
from nearkin.web.answers import batch_rows
from nearkin.web.uploads import Upload

PREVIEW_ROWS, PREVIEW_COLUMNS = 10, 12
# With more classes than this, reading a table costs little beside writing its answers, so its
# rows are counted first, and too many are refused before any is answered.
FEW_CLASSES = 20


def predict_files(
    model: Model, uploads: list[Upload], query: schemas.FileQuery, output: Path
) -> dict[str, Any]:
    """Write the answers for stored uploads as one CSV, and return a summary with the first rows."""
    job = _Job(model, query, several=len(uploads) > 1)
    if model.schema.pictures:
        uploads = job.pictures_among(uploads)
    elif len(model.classes) > FEW_CLASSES:
        for upload in uploads:
            job.count_rows(upload)
    with table_writer(output) as writer:
        for upload in uploads:
            for frame in job.answers(upload):
                writer.write(frame)
    return job.summary(uploads[0]) if query.summary else {}


class _Job:
    """Answers the files of one request, and tallies what its summary says."""

    def __init__(self, model: Model, query: schemas.FileQuery, several: bool) -> None:
        self.model, self.query, self.several = model, query, several
        given = query.model_dump(include=set(schemas.READ_OPTIONS), exclude_none=True)
        self.options = ReadOptions(**given)
        self.counted = self.rows = self.unfamiliar = 0
        self.notes: dict[str, None] = {}
        self.novel_cells = NovelCells(Counter(), Counter())
        self.columns: list[str] = []
        self.preview: list[dict[str, Any]] = []

    def pictures_among(self, uploads: list[Upload]) -> list[Upload]:
        """Leave out other files, as in a folder. If there are only such, the reader says so."""
        others = dict.fromkeys(upload for upload in uploads if not is_pictures(upload.path))
        if len(others) in (0, len(uploads)):
            return uploads
        names = format_list((upload.name for upload in others), 3, str)
        self.notes[f"Skipped, as not pictures: {names}."] = None
        return [upload for upload in uploads if upload not in others]

    def count_rows(self, upload: Upload) -> None:
        with _named_errors(upload):
            for data in read_batches(upload.path, self.model.schema, self.options):
                self.counted += len(data)
                self._check_size(self.counted)

    def answers(self, upload: Upload) -> Iterator[pl.DataFrame]:
        model, before = self.model, self.rows
        with _named_errors(upload):
            for data in self._batches(upload):
                self._check_size(self.rows + len(data))
                if data.ids is not None and data.schema.picture_files:
                    data = replace(data, ids=np.array([upload.named(i) for i in data.ids.tolist()]))
                found = model.predict(data)
                frame = self._traceable(found.to_frame(data), data, upload, self.rows - before)
                self._check_columns(frame, upload)
                self.preview += frame[: PREVIEW_ROWS - len(self.preview)].to_dicts()
                self.rows += len(data)
                self.unfamiliar += int(frame["unfamiliar"].sum())
                lead = f"{upload.name}: " * self.several
                self.notes |= {Message(lead, upload.named(note)): None for note in data.notes}
                if found.novel_cells:
                    self.novel_cells = self.novel_cells.plus(found.novel_cells)
                yield frame

    def summary(self, first: Upload) -> dict[str, Any]:
        names, notes = self.columns, [*self.notes, *self.novel_cells.notes()]
        if len(names) > PREVIEW_COLUMNS:
            names = [*names[: names.index("prediction") + 1], "unfamiliar"]
        return {
            "rows": self.rows,
            "unfamiliar": self.unfamiliar,
            "notes": notes,
            "options": schemas.read_options_in(*notes),
            "columns": names,
            "preview": [[row[name] for name in names] for row in self.preview],
            "input_columns": self._input_columns(first),
        }

    def _batches(self, upload: Upload) -> Iterator[Dataset]:
        schema, step, keep = self.model.schema, batch_rows(self.model), self.query.keep
        for data in read_batches(upload.path, schema, self.options, keep=keep, batch_rows=step):
            if len(data) <= step:
                yield data
            else:  # Pictures are read all at once.
                self._check_size(self.rows + len(data))
                yield from map(
                    data.take, np.split(np.arange(len(data)), range(step, len(data), step))
                )

    def _input_columns(self, upload: Upload) -> list[str]:
        schema, options = self.model.schema, self.options
        if schema.pictures:
            return []
        with open_table(
            upload.path, options, expected_header(options, schema), streamed=True
        ) as table:
            return list(table.names)

    def _traceable(
        self, frame: pl.DataFrame, data: Dataset, upload: Upload, before: int
    ) -> pl.DataFrame:
        """The answers, led by what it takes to find their rows. `before` rows came earlier."""
        lead = {}
        if self.several and not data.schema.picture_files:
            lead["file"] = pl.Series([upload.name] * len(data), dtype=pl.String)
        if self.query.row_numbers and data.ids is None:
            counted = before + 1 + np.arange(len(data))
            lead["row"] = pl.Series(counted if data.numbers is None else data.numbers)
        if not lead:
            return frame
        return beside(frame, pl.DataFrame(lead)).select(*lead, pl.exclude(*lead))

    def _check_size(self, rows: int) -> None:
        most = schemas.MOST_PROBABILITIES if self.query.summary else schemas.MOST_CSV_PROBABILITIES
        schemas.check_reply_size(rows, len(self.model.classes), most)

    def _check_columns(self, frame: pl.DataFrame, upload: Upload) -> None:
        self.columns = self.columns or frame.columns
        if odd := sorted({*self.columns} ^ {*frame.columns}):
            raise NearkinError(
                f"{upload.name}: its answers differ from those of the files before it in the "
                f"columns {format_list(odd)}.\nGive every file the id column, or send them apart."
            )


@contextmanager
def _named_errors(upload: Upload) -> Iterator[None]:
    try:
        yield
    except NearkinError as error:
        raise NearkinError(upload.named(error.message)) from None

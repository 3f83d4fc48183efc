"""Answers for new rows, a batch at a time."""

from argparse import Namespace
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from nearkin.cli.options import SHARDED_TRAINING
from nearkin.cli.paths import STDIN, check_output, expand, one
from nearkin.cli.reasons import beside
from nearkin.cli.terminal import note, progress, some
from nearkin.data import Dataset
from nearkin.errors import NearkinError
from nearkin.io.cells import counted
from nearkin.io.series import as_strings
from nearkin.io.write import table_writer
from nearkin.model.familiar import Oddities
from nearkin.model.predictions import BLANK, Predictions

LISTED_BLANKS = 20


def predict(args: Namespace) -> None:
    path, sources = one(args.model), expand(args.data)
    output = None if args.output == STDIN else args.output
    check_output(output, [path, *sources])
    tally, layout = Tally(), Layout(several=len(sources) > 1)
    _check_model(args, path)
    if args.scheduler:
        from nearkin.cli.cluster import answering
    else:
        from nearkin.cli.answers import answering
    with (
        table_writer(output) as writer,
        answering(args, path, sources) as answers,
        progress(output is None) as show,
    ):
        for data, predictions, reasons in answers(lambda done: show(tally.rows, done)):
            frame = layout.frame(data, predictions)
            writer.write(frame if reasons is None else beside(frame, reasons))
            tally.count(data, predictions)
    note(*tally.notes())
    if output:
        note(f"Wrote {counted(tally.rows, 'row')} to {output}.")


def _check_model(args: Namespace, path: str) -> None:
    """Settings are for a folder of training rows, and such a folder is for a cluster."""
    if Path(path).is_dir():
        if not args.scheduler:
            raise NearkinError(
                f"{path} is a folder, and a model is wanted here.\n"
                "Make one with fit or, for a folder of Parquet files, pass --scheduler."
            )
        return
    for option in SHARDED_TRAINING.options:
        if getattr(args, option.flags[0].lstrip("-").replace("-", "_")):
            raise NearkinError(
                f"{option.flags[0]} is for a folder of training rows: a saved model keeps its own "
                "settings.\nLeave it out, or fit the model again with it."
            )


@dataclass
class Layout:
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
class Tally:
    """What is said once, at the end, about all the rows."""

    rows: int = 0
    unfamiliar: int = 0
    blanks: list[str] = field(default_factory=list)
    oddities: Oddities = field(default_factory=lambda: Oddities(Counter(), Counter()))

    def count(self, data: Dataset, predictions: Predictions) -> None:
        self.rows += len(data)
        if predictions.unfamiliar is not None:
            self.unfamiliar += int(predictions.unfamiliar.sum())
        if predictions.oddities is not None:
            self.oddities = self.oddities.plus(predictions.oddities)
        if predictions.values.dtype == object and data.schema.pictures and data.ids is not None:
            blank = (predictions.values == BLANK) & np.isnan(predictions.nearest)
            self.blanks += data.ids[blank].tolist()
            self.unfamiliar -= int(blank.sum())

    def notes(self) -> list[str]:
        lines = self.oddities.notes()
        if self.blanks:
            lines.append(f"Blank, with nothing to read: {some(self.blanks, LISTED_BLANKS)}.")
        if self.unfamiliar:
            lines.append(
                f"Marked as unfamiliar, being unlike the training rows: {self.unfamiliar:,} of "
                f"{self.rows:,}."
            )
        return lines

"""Answers for new rows, a batch at a time."""

from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from nearkin.cli.given import read_options, refuse_model
from nearkin.cli.paths import STDIN, check_output, expand, named_by_path, one
from nearkin.cli.reasons import beside, reasons
from nearkin.cli.terminal import note, progress, some
from nearkin.data import Dataset
from nearkin.errors import NearkinError
from nearkin.io import read_batches
from nearkin.io.cells import counted
from nearkin.io.series import as_strings
from nearkin.io.write import table_writer
from nearkin.model import storage
from nearkin.model.core import Model
from nearkin.model.familiar import Oddities
from nearkin.model.predictions import BLANK, Predictions

LISTED_BLANKS = 20


def predict(args: Namespace) -> None:
    path, sources = one(args.model), expand(args.data)
    output = None if args.output == STDIN else args.output
    check_output(output, [path, *sources])
    tally, layout = Tally(), Layout(several=len(sources) > 1)
    with table_writer(output) as writer:
        model = storage.load(path, args.threads)
        with progress(output is None) as show:
            for data in batches(args, model, sources, lambda done: show(tally.rows, done)):
                predictions = model.predict(data, args.coverage)
                frame = layout.frame(data, predictions)
                if args.explain:
                    frame = beside(frame, reasons(model, data))
                writer.write(frame)
                tally.count(data, predictions)
    note(*tally.notes())
    if output:
        note(f"Wrote {counted(tally.rows, 'row')} to {output}.")


def batches(
    args: Namespace, model: Model, sources: list[str], report: Callable[[float | None], None]
) -> Iterator[Dataset]:
    """The rows of every source in order. `report` gets the share done after each batch."""
    options, several = read_options(args), len(sources) > 1
    for place, source in enumerate(sources):
        refuse_model(source)

        def advance(share: float, place: int = place) -> None:
            report((place + share) / len(sources))

        for data in read_batches(source, model.schema, options, keep=args.keep, progress=advance):
            note(*(f"{source}: " * several + line for line in data.notes))
            yield named_by_path(data, source, several)
            report(None)
        advance(1.0)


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

"""Turns a table into rows for a model that already has its schema."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Any

import numpy as np
import polars as pl

from nearkin._util.text import format_list, pluralize, quote
from nearkin.data import Array, Bools, Column, Dataset, Schema
from nearkin.errors import NearkinError
from nearkin.io import cells
from nearkin.io.cells import BLANKS, MARKERS, as_text, key
from nearkin.io.options import (
    Col,
    ReadOptions,
    find_column,
    find_columns,
    match_names,
    require_features,
    several,
)
from nearkin.io.table import Chunk, Table
from nearkin.tables.columns import located
from nearkin.tables.kinds import NUMBER
from nearkin.tables.labels import named_label, read_classes
from nearkin.tables.notation import (
    either_way,
    head_texts,
    marks_shown,
    notation_notes,
    only,
    orders_shown,
    plainly_numeric,
)
from nearkin.tables.placing import match_by_position
from nearkin.tables.series import encode_series, side_by_side, texts_of, written
from nearkin.tables.totals import without_totals
from nearkin.tables.training import unlabelled_note

_ADVICE = "Correct the cell, or leave it empty if the value is not known."


@dataclass
class NewRows:
    """A table whose columns have been matched with those of a model."""

    table: Table
    schema: Schema
    options: ReadOptions
    keep: Sequence[Col]
    labelled: bool
    classes: Sequence[Any] | Array

    def __post_init__(self) -> None:
        self.table = table = match_by_position(self.table, self.schema, self.options, self.labelled)
        schema, options = self.schema, self.options
        others = [name for name in (schema.label, schema.id, schema.group) if name is not None]
        self.found = match_names([*schema.features, *others], table.names)
        hint = "" if len(self.found) else f" Its columns are {format_list(table.names)}."
        require_features(schema, self.found, table.where, hint)
        self.kept = find_columns(several(self.keep), table.names, table.where, "--keep")
        self.id = self._role(options.id, "--id", schema.id)
        self.group = self._role(options.group, "--group", schema.group)
        if options.id is not None and schema.id is None:
            self.schema = replace(schema, id=self.id)
        self.label = self._label() if self.labelled else None
        self.columns = self._with_notation()
        # Columns of numbers whose decimal mark neither the first rows nor the model show.
        self.unsettled = [c.name for c in self.columns if c.kind == NUMBER and not c.notation]

    def _role(self, given: Col | None, option: str, name: str | None) -> str | None:
        """The column that an option names, or else the one that had that role in training."""
        # One set of options may serve the training file and this one, whose columns differ.
        known = self.schema.layout
        if given is not None and name is not None and known:
            try:
                if find_column(given, known, "", option) == name and (
                    name in self.found or option != "--label"
                ):
                    given = None
            except NearkinError:
                pass
        if given is None:
            return self.found.get(name or "")
        return find_column(given, self.table.names, self.table.where, option)

    def _label(self) -> str:
        table, schema = self.table, self.schema
        label = self._role(self.options.label, "--label", schema.label)
        if label is None and schema.label is None:
            spare = [name for name in table.names if name not in (*self.found.values(), self.id)]
            label = spare[0] if len(spare) == 1 else named_label(spare)
            if label is not None:
                table.notes.append(f"The label is {quote(label)}. To choose another, pass --label.")
        if label is None:
            called = "" if schema.label is None else f" {quote(schema.label)}"
            raise NearkinError(
                f"{table.where} lacks the label column{called}, and each row needs a label.\n"
                "Add the column, or name it with --label."
            )
        return label

    def _with_notation(self) -> list[Column]:
        """The features, then any numeric label, each in the notation that this table shows."""
        table = self.table
        columns = [replace(c, name=self.found[c.name]) for c in self.schema.columns]
        if self.label is not None and self.schema.task == "regression":
            columns.append(Column(self.label, NUMBER))
        numbers = [c.name for c in columns if c.kind == NUMBER]
        texts = {name: head_texts(table, name) for name in numbers}
        # Points alone tell something only where decimal commas are to be expected.
        doubt = (
            table.separator == ";"
            or any(c.notation[:1] == "," for c in columns)
            or any("," in "".join(t) for t in texts.values())
        )
        marks = {name: marks_shown(texts[name]) if doubt else {} for name in numbers}
        given = self.options.decimal or table.decimal
        shared = only(mark for found in marks.values() for mark in found)
        for at, column in enumerate(columns):
            if column.kind.temporal:
                order = only(orders_shown(head_texts(table, column.name)))
                columns[at] = replace(column, notation=order or column.notation)
            elif column.kind == NUMBER and column.notation != cells.NEVER_FILLED:
                mark = given or only(marks[column.name]) or shared
                mark = mark or self._usual_mark(column, texts[column.name])
                columns[at] = replace(column, notation=mark + column.notation[1:])
                if column.notation[1:] == "%":
                    self._refuse_fractions(columns[at])
        trained = {self.found[c.name]: c.notation for c in self.schema.columns}
        table.notes += notation_notes([c for c in columns if c.notation != trained.get(c.name)])
        return columns

    def _refuse_fractions(self, column: Column) -> None:
        """Stop where a percentage may come as a fraction of one, as a workbook stores it."""
        texts = [t for t in head_texts(self.table, column.name) if not cells.is_missing(t)]
        values = [cells.read_number(text, column.notation[:1]) for text in texts]
        if all(v is not None and abs(v) <= 1 for v in values) and any(v and v % 1 for v in values):
            raise NearkinError(
                f"{self.table.where}: column {quote(column.name)} held percentages in training. "
                f"Here it has no % sign and no value above 1, so 0.5 may be 50% or 0.5%.\n"
                "Write its cells with the % sign. A workbook does so when it is saved as CSV."
            )

    def _usual_mark(self, column: Column, texts: list[str]) -> str:
        """The decimal mark of a column whose first cells do not show it, or "" if none is usual."""
        separator, trained = self.table.separator, column.notation[:1]
        if separator in (",", "") and not any("," in text for text in texts):
            return "."
        return trained or ("." if separator == "," else "")

    def datasets(self, batch_rows: int | None) -> Iterator[tuple[Dataset, float | None]]:
        """Batches of at most `batch_rows` rows, each with the share of the source that is done."""
        table = self.table
        spelled = {*self.kept, self.id, self.group}
        if table.separator == ";":
            spelled.update(self.unsettled)
        numeric = [c.name for c in self.columns if c.kind == NUMBER and c.notation[:1] != ","]
        notes, count, before = list(table.notes), 0, 0.0
        chunks = table.chunks(plainly_numeric(table, (n for n in numeric if n not in spelled)))
        for whole, following in pairwise(chain(chunks, [None])):
            assert whole is not None
            # A row of gaps in a file with rows, not lines, is a row like any other.
            chunk = whole.without_blank_rows() if table.separator else whole
            if chunk.blank_rows:
                notes.append(f"Skipped {pluralize(chunk.blank_rows, 'row')} with every cell empty.")
            if following is None:
                chunk = without_totals(chunk, table, notes, self.columns, count)
            size = batch_rows or max(1, len(chunk))
            for start in range(0, len(chunk), size):
                part = chunk.slice(start, size)
                data = self.dataset(part, notes)
                if len(data):
                    share = (start + len(part)) / len(chunk)
                    done = None if chunk.done is None else before + (chunk.done - before) * share
                    yield replace(data, notes=tuple(notes)), done
                    count, notes = count + len(data), []
            before = chunk.done or 0.0
        if not count:
            if self.label is not None and len(table.head):
                raise NearkinError(
                    f"{table.where}: the label column {quote(self.label)} is empty.\n"
                    "Give each row its label."
                )
            raise table.no_rows()

    def _refuse_doubts(self, chunk: Chunk) -> None:
        """Stop at a cell such as 1,234 whose decimal mark nothing has settled."""
        for name in self.unsettled:
            if (series := chunk.frame[name]).dtype == pl.String:
                doubtful = series.str.contains(cells.EITHER_WAY)
                if self.table.separator != ";":
                    doubtful &= series.str.contains(",", literal=True)
                if doubtful.any():
                    row = doubtful.arg_true()[0]
                    raise either_way(self.table.place(chunk.lines[row]), name, series[row])

    def dataset(self, chunk: Chunk, notes: list[str]) -> Dataset:
        self._refuse_doubts(chunk)
        frame, schema = chunk.frame, self.schema
        with located(self.table, chunk.lines, _ADVICE):
            coded = [encode_series(column, frame[column.name]) for column in self.columns]
        features = coded[: len(schema.columns)]
        columns = tuple(
            replace(old, categories=new.categories) if new.categories != old.categories else old
            for old, (new, _) in zip(schema.columns, features, strict=True)
        )
        data = Dataset(
            replace(schema, columns=columns),
            side_by_side([values for _, values in features]),
            ids=None if self.id is None else written(frame[self.id]),
            groups=None if self.group is None else written(frame[self.group]),
            kept=pl.DataFrame([frame[name] for name in self.kept]) if self.kept else None,
        )
        if self.label is None:
            return data
        if schema.task == "regression":
            y = coded[-1][1].to_numpy()
            labelled: Bools = ~np.isnan(y)
            y = y[labelled]
        else:
            missing = BLANKS | (
                MARKERS - {key(as_text(c)) for c in np.asarray(self.classes).tolist()}
            )
            y, labelled, _ = read_classes(texts_of(frame[self.label]), missing, self.classes)
        if not labelled.all():
            notes.append(unlabelled_note(self.table, chunk.lines[~labelled]))
            data = data.take(np.flatnonzero(labelled))
        return replace(data, y=y)

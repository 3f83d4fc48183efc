"""Turns the table of a file into rows for a model that already has its schema."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Any

import numpy as np
import polars as pl

from nearkin._util.text import format_list, pluralize, quote
from nearkin.data import Array, Bools, Column, Dataset, Schema
from nearkin.errors import NearkinError, Option
from nearkin.io.cells import BLANKS, MARKERS, as_text, key
from nearkin.io.options import Col, ReadOptions, find_column, find_columns, match_names, several
from nearkin.io.table import Chunk, Table
from nearkin.io.totals import without_totals
from nearkin.tables.coding import find_categories
from nearkin.tables.infer import infer_column, notation_notes, parse_columns, with_parsed
from nearkin.tables.kinds import DURATION, NUMBER, TEXT
from nearkin.tables.labels import read_classes
from nearkin.tables.matching import match_by_position, require_features
from nearkin.tables.roles import named_label
from nearkin.tables.series import SeriesColumn, column_stack, written
from nearkin.tables.stats import ColumnStats
from nearkin.tables.training import (
    file_context,
    label_note,
    plainly_numbered,
    row_weights,
    unlabelled_note,
)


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
        time = schema.time if self.labelled and schema.time_feature is None else None
        self.found = match_names(
            [*schema.features, *others, *([time.name] if time else [])], table.names
        )
        self.time = time if time and self._holds(time) else None
        hint = "" if len(self.found) else f" Its columns are {format_list(table.names)}."
        require_features(schema, self.found, table.where, hint)
        self.kept = find_columns(several(self.keep), table.names, table.where, Option("keep"))
        self.id = self._role(options.id, Option("id"), schema.id)
        self.group = self._role(options.group, Option("group"), schema.group)
        if options.id is not None and schema.id is None:
            self.schema = replace(schema, id=self.id)
        self.label = self._label() if self.labelled else None
        self.columns = self._with_notation()

    def _role(self, given: Col | None, option: Option, name: str | None) -> str | None:
        """The column that an option names, or else the one that had that role in training."""
        # One set of options may serve the training file and this one, whose columns differ.
        known = self.schema.layout
        if given is not None and name is not None and known:
            try:
                if find_column(given, known, "", option) == name and (
                    name in self.found or option != Option("label")
                ):
                    given = None
            except NearkinError:
                pass
        if given is None:
            return self.found.get(name or "")
        return find_column(given, self.table.names, self.table.where, option)

    def _label(self) -> str:
        table, schema = self.table, self.schema
        label = self._role(self.options.label, Option("label"), schema.label)
        if label is None and schema.label is None:
            spare = [name for name in table.names if name not in (*self.found.values(), self.id)]
            label = spare[0] if len(spare) == 1 else named_label(spare)
            if label is not None:
                table.notes.append(label_note(quote(label)))
        if label is None:
            called = "" if schema.label is None else f" {quote(schema.label)}"
            raise NearkinError(
                f"{table.where} lacks the label column{called}, and each row needs a label.\n"
                "Add the column, or name it with ",
                Option("label"),
                ".",
            )
        return label

    def _with_notation(self) -> list[Column]:
        """The features, any other time, and any numeric label, in this table's notation."""
        table = self.table
        known = [*self.schema.columns, *filter(None, [self.time])]
        columns = [replace(c, name=self.found[c.name]) for c in known]
        if self.label is not None and self.schema.task == "regression":
            columns.append(self._quantity(self.label))
        heads = [
            ColumnStats(
                SeriesColumn(table.head[c.name]), 0, "," if c.notation[:1] == "," else ".", c.kind
            ).count_words()
            for c in columns
        ]
        context = file_context(table, self.options, np.empty(0, np.int64), heads)
        with context.located():
            columns = [c.kind.adapt(c, h, context) for c, h in zip(columns, heads, strict=True)]
        self.floats = [c.name for c in columns if c.kind.takes_floats(c, context)]
        trained = {self.found[c.name]: c.notation for c in known}
        table.notes += notation_notes([c for c in columns if c.notation != trained.get(c.name)])
        return columns

    def _holds(self, column: Column) -> bool:
        """Whether the table has the column, and of the same kind: new ids may well be text."""
        name = self.found.get(column.name)
        return (
            name is not None
            and infer_column(SeriesColumn(self.table.head[name]), 0).kind == column.kind
        )

    def _quantity(self, label: str) -> Column:
        head = infer_column(SeriesColumn(self.table.head[label]), 0)
        context = file_context(self.table, self.options, np.empty(0, np.int64))
        return DURATION.fit(head, context) if head.kind == DURATION else Column(label, NUMBER)

    def _is_category(self, word: str) -> bool:
        """Or a text, which may be anything."""
        if any(c.kind == TEXT and c.name == self.table.names[0] for c in self.columns):
            return True
        return any(find_categories(c.categories, [word]) != [None] for c in self.columns)

    def datasets(self, batch_rows: int | None) -> Iterator[tuple[Dataset, float | None]]:
        """Batches of at most `batch_rows` rows, each with the share of the source that is done."""
        table = self.table
        spelled = {*self.kept, self.id, self.group}
        notes, count, before = list(table.notes), 0, 0.0
        chunks = table.chunks(table.plainly_numeric(n for n in self.floats if n not in spelled))
        for whole, following in pairwise(chain(chunks, [None])):
            assert whole is not None
            # An empty row in a file with rows, not lines, is a row like any other.
            chunk = whole.without_blank_rows() if table.separator else whole
            if chunk.blank_rows:
                notes.append(f"Skipped {pluralize(chunk.blank_rows, 'row')} with every cell empty.")
            if following is None:
                chunk = without_totals(chunk, table, notes, self._is_category, count)
            size = batch_rows or max(1, len(chunk))
            for start in range(0, len(chunk), size):
                part = chunk.slice(start, size)
                data = self.dataset(part, notes)
                if len(data):
                    share = (start + len(part)) / len(chunk)
                    done = None if chunk.done is None else before + (chunk.done - before) * share
                    yield plainly_numbered(replace(data, notes=tuple(notes))), done
                    count, notes = count + len(data), []
            before = chunk.done or 0.0
        if not count:
            if self.label is not None and len(table.head):
                raise NearkinError(
                    f"{table.where}: the label column {quote(self.label)} is empty.\n"
                    "Give each row its label."
                )
            raise table.no_rows()

    def dataset(self, chunk: Chunk, notes: list[str]) -> Dataset:
        frame, schema = chunk.frame, self.schema
        raws = (SeriesColumn(frame[column.name]) for column in self.columns)
        context = file_context(self.table, self.options, chunk.lines)
        context.learning = self.labelled
        columns, values = parse_columns(self.columns, raws, context)
        data = Dataset(
            with_parsed(schema, columns),
            column_stack(values[: len(schema.columns)]),
            ids=None if self.id is None else written(frame[self.id]),
            groups=None if self.group is None else written(frame[self.group]),
            kept=pl.DataFrame([frame[name] for name in self.kept]) if self.kept else None,
            weights=row_weights(self.table, chunk) if self.labelled else None,
            numbers=chunk.numbers,
            times=np.asarray(values[len(schema.columns)], np.float64) if self.time else None,
        )
        if self.label is None:
            return data
        if schema.task == "regression":
            y = np.asarray(values[-1])
            labelled: Bools = ~np.isnan(y)
            y = y[labelled]
        else:
            missing = BLANKS | (
                MARKERS - {key(as_text(c)) for c in np.asarray(self.classes).tolist()}
            )
            y, labelled, _ = read_classes(
                SeriesColumn(frame[self.label]).texts, missing, self.classes
            )
        if not labelled.all():
            notes.append(unlabelled_note(self.table, chunk.lines[~labelled]))
            data = data.take(np.flatnonzero(labelled))
        return replace(data, y=y)

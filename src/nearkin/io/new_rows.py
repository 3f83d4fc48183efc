"""Turns a table into rows for a model that already has its schema."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from nearkin.data import Array, Bools, Column, Dataset, Schema
from nearkin.errors import NearkinError
from nearkin.io import cells
from nearkin.io.cells import BLANKS, MARKERS, as_text, counted, key, listed, shown
from nearkin.io.coding import find_categories, read_value
from nearkin.io.columns import located
from nearkin.io.labels import named_label, read_classes
from nearkin.io.notation import (
    EITHER_WAY,
    either_way,
    head_texts,
    marks_shown,
    only,
    orders_shown,
    plainly_numeric,
)
from nearkin.io.options import (
    Col,
    ReadOptions,
    find_column,
    layouts,
    match_names,
    require_features,
    several,
)
from nearkin.io.series import encode_series, side_by_side, texts_of, written
from nearkin.io.table import Chunk, Table
from nearkin.io.training import unlabelled_note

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
        self.table = table = _placed(self.table, self.schema, self.options, self.labelled)
        schema, options = self.schema, self.options
        others = [name for name in (schema.label, schema.id, schema.group) if name is not None]
        self.found = match_names([*schema.features, *others], table.names)
        hint = "" if len(self.found) else f" Its columns are {listed(table.names)}."
        require_features(schema, self.found, table.where, hint)
        self.kept = list(dict.fromkeys(self._find(c, "--keep") for c in several(self.keep)))
        self.id = self._role(options.id, "--id", schema.id)
        self.group = self._role(options.group, "--group", schema.group)
        if options.id is not None and schema.id is None:
            self.schema = replace(schema, id=self.id)
        self.label = self._label() if self.labelled else None
        self.columns = self._with_notation()

    def _find(self, column: Col, option: str) -> str:
        return find_column(column, self.table.names, self.table.where, option)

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
        return self.found.get(name or "") if given is None else self._find(given, option)

    def _label(self) -> str:
        table, schema = self.table, self.schema
        label = self._role(self.options.label, "--label", schema.label)
        if label is None and schema.label is None:
            spare = [name for name in table.names if name not in (*self.found.values(), self.id)]
            label = spare[0] if len(spare) == 1 else named_label(spare)
            if label is not None:
                table.notes.append(f"The label is {shown(label)}. To choose another, pass --label.")
        if label is None:
            called = "" if schema.label is None else f" {shown(schema.label)}"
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
            columns.append(Column(self.label))
        numbers = [c.name for c in columns if c.kind == "number"]
        texts = {name: head_texts(table, name) for name in numbers}
        # Points alone tell something only to a model that was trained on decimal commas.
        doubt = any(c.notation[:1] == "," for c in columns) or any(
            "," in "".join(t) for t in texts.values()
        )
        marks = {name: marks_shown(texts[name]) if doubt else {} for name in numbers}
        given = self.options.decimal or table.decimal
        shared = only(mark for found in marks.values() for mark in found)
        for at, column in enumerate(columns):
            if column.kind == "date":
                order = only(orders_shown(head_texts(table, column.name)))
                columns[at] = replace(column, notation=order or column.notation)
            elif column.kind == "number" and column.notation != cells.NEVER_FILLED:
                mark = given or only(marks[column.name]) or shared
                mark = mark or self._usual_mark(column, texts[column.name])
                columns[at] = replace(column, notation=mark + column.notation[1:])
        return columns

    def _usual_mark(self, column: Column, texts: list[str]) -> str:
        """The decimal mark of a column whose first cells could be read with either."""
        separator = self.table.separator
        commas = [text for text in texts if "," in text and re.match(EITHER_WAY, text)]
        if not commas and separator in (",", ""):
            return "."
        if commas and not column.notation and separator != ",":
            raise either_way(self.table.where, column.name, commas[0])
        return column.notation[:1]

    def datasets(self, batch_rows: int | None) -> Iterator[tuple[Dataset, float | None]]:
        """Batches of at most `batch_rows` rows, each with the share of the source that is done."""
        table = self.table
        spelled = {*self.kept, self.id, self.group}
        numeric = [c.name for c in self.columns if c.kind == "number" and c.notation[:1] != ","]
        notes, count, before = list(table.notes), 0, 0.0
        for whole in table.chunks(plainly_numeric(table, (n for n in numeric if n not in spelled))):
            # A row of gaps in a file with rows, not lines, is a row like any other.
            chunk = whole.without_blank_rows() if table.separator else whole
            if chunk.blank_rows:
                notes.append(f"Skipped {counted(chunk.blank_rows, 'row')} with every cell empty.")
            size = batch_rows or max(1, len(chunk))
            for start in range(0, len(chunk), size):
                part = Chunk(chunk.frame.slice(start, size), chunk.lines[start : start + size])
                data = self._dataset(part, notes)
                if len(data):
                    share = (start + len(part)) / len(chunk)
                    done = None if chunk.done is None else before + (chunk.done - before) * share
                    yield replace(data, notes=tuple(notes)), done
                    count, notes = count + len(data), []
            before = chunk.done or 0.0
        if not count:
            if self.label is not None and len(table.head):
                raise NearkinError(
                    f"{table.where}: the label column {shown(self.label)} is empty.\n"
                    "Give each row its label."
                )
            raise table.no_rows()

    def _dataset(self, chunk: Chunk, notes: list[str]) -> Dataset:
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


def _placed(table: Table, schema: Schema, options: ReadOptions, labelled: bool) -> Table:
    """The table under the model's names, where one of the two has no names to match by."""
    if table.named and (schema.named or {*schema.features} <= {*table.names}):
        return table
    orders = layouts(schema)
    if schema.label is None:
        # A model that was fitted on arrays knows of no label column. It would come last.
        orders.append([*schema.features, "label" if "label" not in schema.features else "label.1"])
    if labelled and options.label is None:
        orders = [o for o in orders if schema.label in o or len(o) > len(schema.columns)] or orders
    width = len(table.names)
    while (
        width and all(len(o) != width for o in orders) and table.head[:, width - 1].is_null().all()
    ):
        width -= 1  # A separator at the end of each line.
    fitting = [order for order in orders if len(order) == width]
    if not fitting:
        widths = " or ".join(map(str, sorted({len(order) for order in orders})))
        raise NearkinError(
            f"{table.where} has {counted(len(table.names), 'column')} and "
            f"{'the model has no names to match them by' if table.named else 'no header'}, "
            f"but {widths} were expected.\nGive the columns {listed(orders[0], 30)} in that order, "
            "or name each with --names."
        )
    order = min(fitting, key=lambda order: _misfits(table, schema, order))
    if schema.named or table.named or order != list(schema.layout):
        table.notes.append(f"Took the columns by position, as {listed(order)}.")
    return table.renamed(order + [f"empty {at + 1}" for at in range(width, len(table.names))])


def _misfits(table: Table, schema: Schema, order: list[str]) -> int:
    """How many of the first cells would be out of place if the columns came in this order."""
    texts = {
        name: head_texts(table, given) for name, given in zip(order, table.names, strict=False)
    }
    count = 0
    for column in schema.columns:
        if column.kind == "category":
            count += find_categories(column.categories, texts[column.name]).count(None)
        else:
            count += sum(read_value(column, text) is None for text in texts[column.name])
    ids = texts.get(schema.id or "", [])
    fractions = sum((cells.number(text, ".") or 0) % 1 != 0 for text in ids)
    return count + fractions + (len(ids) if 2 * len(set(ids)) <= len(ids) else 0)

"""The ways into a file: as training rows, as new rows, and as new rows in batches."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nearkin.data import Array, Dataset, Schema
from nearkin.errors import Message, NearkinError, Option
from nearkin.io.cells import key
from nearkin.io.header import Expected
from nearkin.io.opening import open_table
from nearkin.io.options import Col, ReadOptions, Source
from nearkin.io.table import Table
from nearkin.pictures.read.arrays import Stack, is_array_file, read_arrays
from nearkin.pictures.read.new_rows import table_of_pixels, training_table
from nearkin.pictures.read.sources import is_pictures, read_pictures, stacked_pictures
from nearkin.pictures.read.tables import (
    holds_vectors,
    is_square,
    rows_as_pictures,
    size_note,
    training_pictures,
)
from nearkin.tables.coding import code_categories
from nearkin.tables.kinds import TEXT, VECTOR
from nearkin.tables.labels import match_labels
from nearkin.tables.matching import fits_columns
from nearkin.tables.new_rows import NewRows
from nearkin.tables.order import with_order
from nearkin.tables.roles import LABEL_NAMES
from nearkin.tables.training import plainly_numbered, training_rows

BATCH_ROWS = 65_536
_DEFAULTS = ReadOptions()


def read(source: Source, **options: Any) -> Dataset:
    """Read a table or pictures, with labels. Every decision made is in the result's `notes`.

    `source` is a file, a folder, a folder inside a zip, or "-" for standard input. The options
    are the fields of `ReadOptions`: label, id, group, ignore, categorical, numeric, text, names,
    task, delimiter, encoding, header, sheet, decimal, pictures and time.
    """
    chosen = ReadOptions(**options)
    if is_array_file(source):
        stack = read_arrays(source, labelled=True)
        if chosen.pictures or (chosen.pictures is None and not holds_vectors(stack.rows)):
            return with_order(stacked_pictures(stack), chosen.time, os.fspath(source))
        return training_rows(_vector_table(stack, Schema(), chosen), chosen)
    if _holds_pictures(source, chosen):
        pictures = read_pictures(source, labelled=True, encoding=chosen.encoding)
        return with_order(pictures, chosen.time, os.fspath(source))
    with open_table(source, chosen, expected_header(chosen)) as table:
        return training_pictures(training_rows(table, chosen), chosen.pictures, table.where)


def read_rows(
    source: Source,
    schema: Schema,
    options: ReadOptions = _DEFAULTS,
    *,
    keep: Sequence[Col] = (),
    labelled: bool = False,
    classes: Sequence[Any] | Array = (),
) -> Dataset:
    """Read new rows for a model with this schema.

    `keep` names columns to pass through as written. With `labelled`, each row's label is read,
    and takes the spelling and type of the one in `classes` that it matches.
    """
    parts = _new_rows(source, schema, options, keep, labelled, classes, None)
    return concatenate([data for data, _ in parts])


def read_batches(
    source: Source,
    schema: Schema,
    options: ReadOptions = _DEFAULTS,
    *,
    keep: Sequence[Col] = (),
    labelled: bool = False,
    classes: Sequence[Any] | Array = (),
    batch_rows: int = BATCH_ROWS,
    progress: Callable[[float], None] | None = None,
) -> Iterator[Dataset]:
    """As `read_rows`, in batches of at most `batch_rows`. CSV and Parquet take constant memory.

    Each batch has its own notes and its own unseen categories. When the caller has finished with
    one, `progress` gets the share of the source that is done, unless its size is unknown.
    """
    with closing(_new_rows(source, schema, options, keep, labelled, classes, batch_rows)) as parts:
        for data, done in parts:
            yield data
            if progress is not None and done is not None:
                progress(done)


def _new_rows(
    source: Source,
    schema: Schema,
    options: ReadOptions,
    keep: Sequence[Col],
    labelled: bool,
    classes: Sequence[Any] | Array,
    batch_rows: int | None,
) -> Generator[tuple[Dataset, float | None], None, None]:
    """Batches, each with the share of the source that is done. With `batch_rows`, they stream."""
    schema.require_dense("Answering a file")
    if schema.table and is_array_file(source):
        table = _vector_table(read_arrays(source, labelled), schema, options)
        yield from NewRows(table, schema, options, keep, labelled, classes).datasets(batch_rows)
        return
    if _picture_files_wanted(source, schema, options):
        yield _new_pictures(source, options, keep, labelled, classes), None
        return
    expected = expected_header(options, schema)
    with open_table(source, options, expected, streamed=batch_rows is not None) as table:
        columns = schema
        if schema.pictures:
            columns = table_of_pixels(table, schema, options, keep, labelled)
            table.notes.append(f"{size_note(len(columns.columns))}.")
        rows = NewRows(table, columns, options, keep, labelled, classes)
        for data, done in rows.datasets(batch_rows):
            if schema.pictures:
                yield rows_as_pictures(data, columns.features, table.where), done
            else:
                yield data, done


def _vector_table(stack: Stack, schema: Schema, options: ReadOptions) -> Table:
    """A matrix and its labels as two columns, which take the names of a model's, if it has such."""
    rows = stack.rows
    if rows.ndim != 2 or rows.dtype.kind not in "fiub" or not rows.size:
        raise NearkinError(
            f"{stack.where} has the shape {rows.shape} and the type {rows.dtype}, so it holds no "
            "vectors.\nGive a matrix of numbers, with a row for each vector."
        )
    names = [column.name for column in schema.columns if column.kind == VECTOR]
    single = rows.dtype.kind == "f" and rows.itemsize <= 4
    vectors = np.ascontiguousarray(rows, np.float32 if single else np.float64)
    columns = [pl.Series(names[0] if len(names) == 1 else VECTOR.name, vectors)]
    if stack.labels is not None:
        columns.append(pl.Series(schema.label or "label", stack.labels))
    table = Table.whole(stack.where, pl.DataFrame(columns), np.arange(1, len(rows) + 1), "row")
    table.notes.append(stack.note)
    if not schema.columns and options.pictures is None and is_square(rows.shape[1]):
        start = "Each row is a vector, as it looks like no picture. If it is one, pass "
        table.notes.append(Message(start, Option("pictures", True), "."))
    return table.with_given_names(options)


def expected_header(options: ReadOptions, schema: Schema | None = None) -> Expected:
    """What the options and a model's schema say that the table's first rows may hold."""
    given = options.names or [str(column) for column in (options.label, options.id) if column]
    words = {*LABEL_NAMES, "id", *map(key, given)}
    if schema is not None and schema.pictures:
        schema = training_table(schema)
    if schema is None:
        return Expected(words)
    return Expected(
        words,
        schema.features,
        schema.named,
        optional=schema.label,
        cell_words={key(text) for column in schema.columns for text in column.categories},
        is_row=lambda row: fits_columns(row, schema),
        one_text=[column.kind for column in schema.columns] == [TEXT],
    )


def _holds_pictures(source: Source, options: ReadOptions) -> bool:
    pictures = os.fspath(source) not in ("-", "") and is_pictures(source)
    if pictures and options.pictures is False:
        raise NearkinError(
            f"{os.fspath(source)} holds pictures, which cannot be read as a table.\nLeave out ",
            Option("pictures", False),
            ".",
        )
    return pictures


def _picture_files_wanted(source: Source, schema: Schema, options: ReadOptions) -> bool:
    """Whether the source is for the reader of pictures, and not for that of tables."""
    where, pictures = os.fspath(source), _holds_pictures(source, options)
    if pictures and not schema.pictures:
        raise NearkinError(
            f"{where} holds pictures, but the model learned from a table.\n"
            "Give it a table with the same columns."
        )
    if options.pictures not in (None, schema.pictures):
        raise NearkinError(
            f"The model learned from {'pictures' if schema.pictures else 'a table'}, and reads "
            "new rows in the same way.\nLeave out ",
            Option("pictures", options.pictures),
            ".",
        )
    if pictures or not schema.pictures:
        return pictures
    path = Path(where)
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on an impossible name)
        return not any(path.rglob("*.parquet"))
    return where != "-" and (path.suffix.lower() == ".zip" or not os.path.exists(path))  # noqa: PTH110


def _new_pictures(
    source: Source,
    options: ReadOptions,
    keep: Sequence[Col],
    labelled: bool,
    classes: Sequence[Any] | Array,
) -> Dataset:
    if keep:
        raise NearkinError("Pictures have no columns to keep.\nLeave out ", Option("keep"), ".")
    data = read_pictures(source, labelled=labelled, encoding=options.encoding)
    if data.y is None or not len(classes):
        return data
    return replace(data, y=match_labels(data.y.tolist(), classes))


def concatenate(parts: list[Dataset]) -> Dataset:
    """Batches as one data set, with one list of unseen categories for each column."""
    if len(parts) == 1:
        return parts[0]
    columns, others = list(parts[0].schema.columns), [part.schema for part in parts[1:]]
    for part in parts[1:]:
        for at, own in enumerate(part.schema.columns):
            if own.categories != columns[at].categories[: len(own.categories)]:
                columns[at], codes = code_categories(columns[at], own.categories)
                cells = part.rows[:, at]
                present = ~np.isnan(cells)
                cells[present] = np.array(codes)[cells[present].astype(np.int64)]

    def stacked(field: str) -> Any:
        arrays = [getattr(part, field) for part in parts]
        return None if arrays[0] is None else np.concatenate(arrays)

    kept = [part.kept for part in parts if part.kept is not None]
    whole = Dataset(
        replace(parts[0].schema, columns=tuple(columns)).with_contents_of(others),
        stacked("rows"),
        stacked("y"),
        stacked("ids"),
        stacked("groups"),
        stacked("weights"),
        kept=pl.concat(kept, how="vertical_relaxed") if kept else None,
        notes=tuple(note for part in parts for note in part.notes),
        numbers=stacked("row_numbers"),
        times=stacked("times"),
    )
    return plainly_numbered(whole)

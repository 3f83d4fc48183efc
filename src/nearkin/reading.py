"""The ways into a file: as training rows, as new rows, and as new rows in batches."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from nearkin.data import Array, Dataset, Schema
from nearkin.errors import NearkinError, Option
from nearkin.io.cells import key
from nearkin.io.header import Expected
from nearkin.io.opening import open_table
from nearkin.io.options import Col, ReadOptions, Source
from nearkin.pictures.read.sources import is_pictures, read_pictures
from nearkin.tables.coding import code_categories
from nearkin.tables.labels import match_labels
from nearkin.tables.matching import fits_columns
from nearkin.tables.new_rows import NewRows
from nearkin.tables.roles import LABEL_NAMES
from nearkin.tables.training import plainly_numbered, training_rows

BATCH_ROWS = 65_536
_DEFAULTS = ReadOptions()


def read(source: Source, **options: Any) -> Dataset:
    """Read a table or pictures, with labels. Every decision made is in the result's `notes`.

    `source` is a file, a folder, a folder inside a zip, or "-" for standard input. The options
    are the fields of `ReadOptions`: label, id, group, ignore, categorical, numeric, names, task,
    delimiter, encoding, header, sheet and decimal.
    """
    chosen = ReadOptions(**options)
    if _holds_pictures(source):
        return read_pictures(source, labelled=True, encoding=chosen.encoding)
    with open_table(source, chosen, expected_header(chosen)) as table:
        return training_rows(table, chosen)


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
    if _pictures_wanted(source, schema):
        return _new_pictures(source, options, keep, labelled, classes)
    with open_table(source, options, expected_header(options, schema)) as table:
        rows = NewRows(table, schema, options, keep, labelled, classes)
        return concatenate([data for data, _ in rows.datasets(None)])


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
    if _pictures_wanted(source, schema):
        yield _new_pictures(source, options, keep, labelled, classes)
        return
    with open_table(source, options, expected_header(options, schema), streamed=True) as table:
        for data, done in NewRows(table, schema, options, keep, labelled, classes).datasets(
            batch_rows
        ):
            yield data
            if progress is not None and done is not None:
                progress(done)


def expected_header(options: ReadOptions, schema: Schema | None = None) -> Expected:
    """What the options and a model's schema say that the table's first rows may hold."""
    given = options.names or [str(column) for column in (options.label, options.id) if column]
    words = {*LABEL_NAMES, "id", *map(key, given)}
    if schema is None:
        return Expected(words)
    return Expected(
        words,
        schema.features,
        schema.named,
        optional=schema.label,
        cell_words={key(text) for column in schema.columns for text in column.categories},
        is_row=lambda row: fits_columns(row, schema),
    )


def _holds_pictures(source: Source) -> bool:
    return os.fspath(source) not in ("-", "") and is_pictures(source)


def _pictures_wanted(source: Source, schema: Schema) -> bool:
    pictures = _holds_pictures(source)
    if pictures and not schema.pictures:
        raise NearkinError(
            f"{os.fspath(source)} holds pictures, but the model learned from a table.\n"
            "Give it a table with the same columns."
        )
    lone_file = os.path.isfile(source) and not os.fspath(source).lower().endswith(".zip")  # noqa: PTH113
    if schema.pictures and not pictures and lone_file:
        raise NearkinError(
            f"{os.fspath(source)} is not a picture, but the model learned from pictures.\n"
            "Give it a picture, or a folder or zip of them."
        )
    return schema.pictures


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
    columns = list(parts[0].schema.columns)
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
        replace(parts[0].schema, columns=tuple(columns)),
        stacked("rows"),
        stacked("y"),
        stacked("ids"),
        stacked("groups"),
        stacked("weights"),
        kept=pl.concat(kept, how="vertical_relaxed") if kept else None,
        notes=tuple(note for part in parts for note in part.notes),
        numbers=stacked("row_numbers"),
    )
    return plainly_numbered(whole)

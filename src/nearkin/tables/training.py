"""Turns the table of a file into training rows."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from nearkin._util.text import format_list, pluralize, quote
from nearkin._util.threads import map_chunks
from nearkin.data import Column, Dataset, Floats, Ints, Schema
from nearkin.errors import Message, NearkinError, Option
from nearkin.io.declared import Declared
from nearkin.io.options import ReadOptions
from nearkin.io.table import HEAD_ROWS, Chunk, Table
from nearkin.io.totals import without_totals
from nearkin.tables.decimal_mark import marks_shown
from nearkin.tables.infer import fit_column, infer_column, kind_notes, ordered_column, set_aside
from nearkin.tables.kinds import NUMBER, TEXT
from nearkin.tables.kinds.category import FREE_TEXT
from nearkin.tables.labels import training_labels
from nearkin.tables.order import with_order
from nearkin.tables.raw import BadCell
from nearkin.tables.roles import (
    Roles,
    choose_label,
    choose_task,
    declared_task,
    named_label,
    one_class_error,
)
from nearkin.tables.series import SeriesColumn, column_stack, written
from nearkin.tables.stats import ColumnStats, Context, has_id_name

# Below this, starting threads costs more than inferring the columns.
_MANY_ROWS = 50_000


def training_rows(table: Table, options: ReadOptions, *, partial: bool = False) -> Dataset:
    """`partial` is for the first rows of a longer table, which may all be of one class."""
    roles = Roles.of(table, options)
    free = [name for name in table.names if name not in (roles.id, roles.group, *roles.ignore)]
    decimal = options.decimal or table.decimal
    notes: list[str] = []
    chunk = without_totals(table.collect(_as_floats(table, roles, free, decimal)), table, notes)
    mark = decimal or ("," if table.separator != "," and _has_commas(table, free) else ".")
    stats = _infer_columns(chunk.frame, free, mark, roles, table.declared)
    layout = _layout(table, chunk.frame, stats, roles)
    context = file_context(table, options, chunk.lines, stats.values())
    context.notes = notes

    label, why = choose_label(table, roles, stats)
    target = stats.pop(label)
    task = options.task or declared_task(label, roles, table) or choose_task(target)
    y, labelled, what = training_labels(target, task, context)
    if not len(y):
        start = f"{table.where}: the label column {quote(label)} is empty.\n"
        raise NearkinError(start, "Choose another with ", Option("label"), ".")
    if task == "classification" and not partial and (y == y[0]).all():
        raise one_class_error(label, str(y[0]), list(stats.values()), table.where)
    opening = [label_note(f"{quote(label)}{why}: {what}")]
    told = options.task or label in (*roles.numeric, *roles.categorical)
    if not told and target.kind == NUMBER and target.n_distinct > 2:
        other = "regression" if task == "classification" else "classification"
        start = f"The task is {task}. For {other}, pass "
        opening.append(Message(start, Option("task", other), "."))

    listed = (name for name, declared in table.declared.types.items() if declared == "category")
    categorical = {*roles.categorical, *listed} - {*roles.numeric}
    categorical -= {*roles.text}
    for name in stats.keys() & roles.text:
        stats[name].kind = TEXT
    wanted = {*categorical, *roles.numeric, *roles.text}
    aside = set_aside(list(stats.values()), wanted, table.where, context)
    fitted = [
        fit_column(column, context, categorical=name in categorical)
        for name, column in stats.items()
        if name not in aside
    ]
    features = tuple(column for column, _ in fitted)
    ids = [name for name, what in aside.items() if what != FREE_TEXT]
    ids = list(roles.declared_ids[:1]) or ids
    if unused := [name for name in roles.ignore if name in table.declared.roles]:
        notes.append(f"The file declares that these are no features: {format_list(unused)}.")
    id_name = roles.id or min(ids, key=lambda name: not has_id_name(name), default=None)
    used = {label, *(column.name for column in features)}
    schema = Schema(
        features,
        label,
        task,
        id_name,
        roles.group,
        tuple(name for name in layout if name not in used),
        tuple(layout),
        table.named,
    )
    data = Dataset(
        schema,
        column_stack([values for _, values in fitted]),
        ids=None if id_name is None else written(chunk.frame[id_name]),
        groups=None if roles.group is None else written(chunk.frame[roles.group]),
        weights=row_weights(table, chunk),
        numbers=chunk.numbers,
    )
    if data.weights is not None:
        notes.append("Each row counts by the weight that the file gives it.")
    if not labelled.all():
        data = data.take(np.flatnonzero(labelled))
        notes.append(unlabelled_note(table, chunk.lines[~labelled]))
    notes += kind_notes(features, stats.values())
    data = plainly_numbered(replace(data, y=y, notes=(*opening, *table.notes, *notes)))

    def read_column(name: str) -> tuple[Column, Floats]:
        known = stats.get(name) or infer_column(SeriesColumn(chunk.frame[name]), 0, mark)
        column, values = ordered_column(known, context)
        return column, values[labelled]

    spare = {*ids, *filter(None, [id_name])}
    return with_order(data, options.time, table.where, spare, read_column)


def plainly_numbered(data: Dataset) -> Dataset:
    """The rows without their `numbers`, if those are just 1, 2, 3 and so on."""
    plain = data.numbers is not None and np.array_equal(data.numbers, np.arange(1, len(data) + 1))
    return replace(data, numbers=None) if plain else data


def row_weights(table: Table, chunk: Chunk) -> Floats | None:
    """The weights that the file gives these rows, if it gives any."""
    if table.declared.weights is not None:
        return table.declared.weights[chunk.numbers - 1]
    if not (names := table.declared.having("weight")):
        return None
    with Context(lambda row: table.place(chunk.lines[row])).located("Correct the cell."):
        raw = SeriesColumn(chunk.frame[names[0]])
        weights = np.asarray(NUMBER.parse_column(Column(raw.name, NUMBER), raw)[1], np.float64)
        if not (valid := weights >= 0).all():
            raise BadCell(int(valid.argmin()), "this row's weight is not a number of 0 or more")
    return weights


def file_context(
    table: Table, options: ReadOptions, lines: Ints, columns: Iterable[ColumnStats] = ()
) -> Context:
    """The context of the rows of a file that start on these lines."""
    return Context(
        lambda row: table.place(lines[row]) if len(lines) else table.where,
        list(columns),
        from_file=True,
        separator=table.separator,
        decimal=options.decimal or table.decimal,
    )


def label_note(label: str) -> str:
    return Message(f"The label is {label}. To choose another, pass ", Option("label"), ".")


def unlabelled_note(table: Table, lines: Ints) -> str:
    rows = pluralize(len(lines), "row")
    return f"Left out {rows} with no label, the first on {table.unit} {lines[0]}."


def _infer_columns(
    frame: pl.DataFrame, names: list[str], mark: str, roles: Roles, declared: Declared
) -> dict[str, ColumnStats]:
    def infer(at: int, _: int) -> ColumnStats:
        name = names[at]
        raw, position = SeriesColumn(frame[name]), frame.get_column_index(name)
        own = None if name in roles.categorical else declared.types.get(name)
        numeric = name in roles.numeric or own == "number"
        if own and not numeric and (own != "text" or not _holds_sentences(raw)):
            raw.dtype = "category"
        return infer_column(raw, position, mark, numeric=numeric)

    threads = pl.thread_pool_size() if frame.height > _MANY_ROWS else 1
    return dict(zip(names, map_chunks(infer, len(names), 1, threads), strict=True))


def _holds_sentences(raw: SeriesColumn) -> bool:
    return TEXT.detect(ColumnStats(raw))


def _layout(
    table: Table, frame: pl.DataFrame, stats: dict[str, ColumnStats], roles: Roles
) -> list[str]:
    """The columns in order. Those with neither a name nor a cell are taken out of `stats`."""
    layout = list(table.names)
    nameless = [name for at, name in enumerate(layout, 1) if name == str(at) != roles.label]
    if table.named and len(nameless) < len(layout) - 1:
        for name in nameless:
            if _is_null(frame[name]):
                stats.pop(name, None)
        if "1" in stats and "1" in nameless:
            stats["1"].nameless = True
    # A separator at each line's end makes a last column with no name and no cells.
    while layout[-1] in nameless and _is_null(frame[layout[-1]]):
        stats.pop(layout.pop(), None)
    return layout


def _is_null(series: pl.Series) -> bool:
    return series.null_count() == len(series)


def _has_commas(table: Table, names: Iterable[str]) -> bool:
    """Whether the first cells of these columns have a comma between digits."""
    return bool(table.matching(names, ",(?<=[0-9],)[0-9]"))  # A leading literal is found fastest.


def _as_floats(table: Table, roles: Roles, free: list[str], decimal: str | None) -> list[str]:
    """Columns of a long table that surely hold numbers, and whose spelling will not matter.

    The reader parses these as it goes, which saves time and changes no value.
    """
    head = table.head
    if head.height < HEAD_ROWS // 2 or decimal == "," or (not decimal and _has_commas(table, free)):
        return []
    proof = None
    if not decimal and table.separator == ";":
        # Points may separate thousands here, unless a column shows otherwise. That one stays text.
        proof = next((name for name in free if "." in marks_shown(head[name].drop_nulls())), None)
        if proof is None:
            return []
    labels = {roles.label or named_label(free), *[n for n in free if not _is_null(head[n])][-1:]}
    spelled = {
        proof,
        *labels,
        *roles.categorical,
        *roles.text,
        *table.declared.types,
        *filter(has_id_name, free),
    }
    numeric = table.plainly_numeric(name for name in free if name not in spelled)
    codes = set(table.matching(numeric, r"\n\s*(?:\+|0[0-9])"))
    return [name for name in numeric if name not in codes]

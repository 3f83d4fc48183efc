"""Turns a table into training rows: chooses the label, sets columns aside and types the rest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from nearkin._util.text import format_list, pluralize, quote
from nearkin._util.threads import map_chunks
from nearkin.data import Column, Dataset, Ints, Schema, Task
from nearkin.errors import NearkinError
from nearkin.io.options import Col, ReadOptions, find_column, find_columns
from nearkin.io.table import HEAD_ROWS, Chunk, Table, check_size
from nearkin.tables.columns import Columns, as_argument
from nearkin.tables.infer import FEW_VALUES, Survey, has_id_name, survey
from nearkin.tables.kinds import NUMBER
from nearkin.tables.labels import check_last_column, choose_task, named_label, training_labels
from nearkin.tables.notation import (
    has_commas,
    head_texts,
    marks_shown,
    notation_notes,
    plainly_numeric,
)
from nearkin.tables.series import as_strings, side_by_side, written
from nearkin.tables.totals import without_totals

# Below this, starting threads costs more than surveying the columns.
_MANY_ROWS = 50_000


@dataclass(frozen=True)
class _Roles:
    """The columns that the options name."""

    label: str | None
    id: str | None
    group: str | None
    ignore: list[str]
    categorical: list[str]
    numeric: list[str]

    @classmethod
    def of(cls, table: Table, options: ReadOptions) -> _Roles:
        given: dict[str, list[str]] = {}

        def noted(option: str, name: str) -> str:
            given.setdefault(name, []).append(option)
            return name

        def one(option: str, column: Col | None) -> str | None:
            if column is None:
                return None
            return noted(option, find_column(column, table.names, table.where, option))

        def many(option: str, columns: Sequence[Col]) -> list[str]:
            found = find_columns(columns, table.names, table.where, option)
            return [noted(option, name) for name in found]

        roles = cls(
            one("--label", options.label),
            one("--id", options.id),
            one("--group", options.group),
            many("--ignore", options.ignore),
            many("--categorical", options.categorical),
            many("--numeric", options.numeric),
        )
        for name, used in given.items():
            for pair in (
                *(("--label", o) for o in ("--id", "--group", "--ignore")),
                ("--categorical", "--numeric"),
            ):
                if set(pair) <= set(used):
                    raise NearkinError(
                        f"Column {quote(name)} is given to both {pair[0]} and {pair[1]}.\n"
                        "Give it to one of them."
                    )
        return roles


def training_rows(table: Table, options: ReadOptions) -> Dataset:
    roles = _Roles.of(table, options)
    free = [name for name in table.names if name not in (roles.id, roles.group, *roles.ignore)]
    decimal = options.decimal or table.decimal
    mark = decimal or ("," if table.separator != "," and has_commas(table, free) else ".")
    notes: list[str] = []
    chunk = _gather(table, _parsed_at_once(table, roles, free, decimal))
    chunk = without_totals(chunk, table, notes)
    surveys = _surveys(chunk.frame, free, mark, roles)
    layout = _layout(table, chunk.frame, surveys, roles)
    label, why = _choose_label(table, roles, surveys)
    columns = Columns(table, chunk.lines, surveys, decimal, notes)
    told = _told_task(label, roles, options, table)
    task = told or choose_task(surveys[label])
    y, labelled, what = training_labels(surveys[label], task, columns)
    if not len(y):
        raise NearkinError(
            f"{table.where}: the label column {quote(label)} is empty.\n"
            "Choose another with --label."
        )
    opening = [f"The label is {quote(label)}{why}: {what}. To choose another, pass --label."]
    if not told and surveys[label].kind == "number" and surveys[label].distinct > 2:
        other = "regression" if task == "classification" else "classification"
        opening.append(f"The task is {task}. For {other}, pass --task {other}.")

    others = [found for name, found in surveys.items() if name != label]
    aside = _set_aside(others, roles, table, notes)
    chosen = {*roles.categorical, *table.categorical} - {*roles.numeric}
    coded = [
        columns.feature(s, as_category=s.name in chosen) for s in others if s.name not in aside
    ]
    features = tuple(column for column, _ in coded)
    ids = [name for name, what in aside.items() if what != "free text"]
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
        side_by_side([values for _, values in coded]),
        ids=None if id_name is None else written(chunk.frame[id_name]),
        groups=None if roles.group is None else written(chunk.frame[roles.group]),
    )
    if not labelled.all():
        data = data.take(np.flatnonzero(labelled))
        notes.append(unlabelled_note(table, chunk.lines[~labelled]))
    notes += _type_notes(features, [s.name for s in others if s.kind == "empty"])
    return replace(data, y=y, notes=(*opening, *table.notes, *notes))


def unlabelled_note(table: Table, lines: Ints) -> str:
    rows = pluralize(len(lines), "row")
    return f"Left out {rows} with no label, the first on {table.unit} {lines[0]}."


def _surveys(frame: pl.DataFrame, names: list[str], mark: str, roles: _Roles) -> dict[str, Survey]:
    def look(at: int, _: int) -> Survey:
        name = names[at]
        position = frame.get_column_index(name)
        return survey(frame[name], position, mark, as_numbers=name in roles.numeric)

    threads = pl.thread_pool_size() if frame.height > _MANY_ROWS else 1
    return dict(zip(names, map_chunks(look, len(names), 1, threads), strict=True))


def _layout(
    table: Table, frame: pl.DataFrame, surveys: dict[str, Survey], roles: _Roles
) -> list[str]:
    """The columns in order. Those with neither a name nor a cell are taken out of `surveys`."""
    layout = list(table.names)
    nameless = [name for at, name in enumerate(layout, 1) if name == str(at) != roles.label]
    if table.named and len(nameless) < len(layout) - 1:
        for name in nameless:
            if _is_void(frame[name]):
                surveys.pop(name, None)
        if "1" in surveys and "1" in nameless:
            surveys["1"].nameless = True
    # A separator at each line's end makes a last column with no name and no cells.
    while layout[-1] in nameless and _is_void(frame[layout[-1]]):
        surveys.pop(layout.pop(), None)
    return layout


def _is_void(series: pl.Series) -> bool:
    return series.null_count() == len(series)


def _parsed_at_once(table: Table, roles: _Roles, free: list[str], decimal: str | None) -> list[str]:
    """Columns of a long table that surely hold numbers, and whose spelling will not matter."""
    if table.head.height < HEAD_ROWS // 2 or decimal == ",":
        return []
    if not decimal and has_commas(table, free):
        return []
    if not decimal and table.separator == ";":
        # Points may separate thousands here, unless a column shows otherwise. That one stays text.
        proof = next((name for name in free if "." in marks_shown(head_texts(table, name))), None)
        if proof is None:
            return []
    else:
        proof = None
    labels = {
        roles.label or named_label(free),
        *[n for n in free if not _is_void(table.head[n])][-1:],
    }
    spelled = {proof, *labels, *roles.categorical, *filter(has_id_name, free)}
    return [
        name
        for name in plainly_numeric(table, (name for name in free if name not in spelled))
        if not table.head[name].str.contains(r"^\s*(?:\+|0[0-9])").any()
    ]


def _gather(table: Table, numeric: list[str]) -> Chunk:
    """Every row that is not blank, in one chunk."""
    chunks, count = [], 0
    for chunk in table.chunks(numeric):
        if len(chunk := chunk.without_blank_rows()):
            chunks.append(chunk)
            check_size(table.where, count := count + len(chunk), len(table.names))
    if not chunks:
        raise table.no_rows()
    frames = [chunk.frame for chunk in chunks]
    schemas = [frame.schema for frame in frames]
    for name in table.names if len(frames) > 1 else ():
        types = {schema[name] for schema in schemas}
        if len(types) > 1:
            numbers = all(dtype.is_numeric() or dtype == pl.Null for dtype in types)
            for at, frame in enumerate(frames):
                series = frame[name].cast(pl.Float64) if numbers else as_strings(frame[name])
                frames[at] = frame.with_columns(series)
    return Chunk(pl.concat(frames, rechunk=False), np.concatenate([c.lines for c in chunks]))


def _choose_label(table: Table, roles: _Roles, surveys: dict[str, Survey]) -> tuple[str, str]:
    """The label column, and the reason for it as a part of a sentence."""
    if len(surveys) < 2:
        advice = "pass --delimiter" if len(table.names) == 1 else "leave out fewer columns"
        raise NearkinError(
            f"{table.where} has {pluralize(len(surveys), 'column')} to use, but it needs a label "
            f"and at least one feature.\nCheck that it is a table, or {advice}."
        )
    if roles.label is not None:
        return roles.label, ""
    if name := named_label(list(surveys)):
        return name, ", going by its name"
    *others, last = surveys.values()
    check_last_column(last, others, table.where)
    return last.name, ", the last column"


def _told_task(label: str, roles: _Roles, options: ReadOptions, table: Table) -> Task | None:
    if options.task is None and label in roles.numeric:
        return "regression"
    if options.task is None and label in (*roles.categorical, *table.categorical):
        return "classification"
    return options.task


def _set_aside(
    others: list[Survey], roles: _Roles, table: Table, notes: list[str]
) -> dict[str, str]:
    """The columns that are no features, each with what it is."""
    wanted = {*roles.categorical, *roles.numeric, *table.categorical}
    aside = {s.name: what for s in others if s.name not in wanted and (what := s.aside())}
    if (
        len(aside) == len(others)
        and (only := others[0]).kind == "number"
        and len(others) == 1
        and not has_id_name(only.name)
    ):
        return {}  # With nothing else to learn from, 1, 2, 3 is the measurement.
    hints = []
    for found in others:
        name = as_argument(found.name)
        option = "--numeric" if found.kind == "number" else "--categorical"
        if found.name in aside:
            hints.append(
                f"Set aside {quote(found.name)} as {aside[found.name]}. "
                f"To use it, pass {option} {name}."
            )
        elif found.name not in wanted and has_id_name(found.name) and found.distinct > FEW_VALUES:
            hints.append(
                f"{quote(found.name)} is a feature, but has the name of an id. If it is one, "
                f"pass --group {name} or --ignore {name}."
            )
    if len(aside) == len(others):
        raise NearkinError(f"{table.where} has no column to learn from.\n" + "\n".join(hints))
    notes += hints
    return aside


def _type_notes(features: tuple[Column, ...], empty: list[str]) -> list[str]:
    groups = {
        "Read as categories": [c.name for c in features if c.kind.categorical],
        "Read as dates": [c.name for c in features if c.kind.temporal and not c.notation],
        "Read as numbers with a unit": [
            c.name for c in features if c.kind == NUMBER and c.notation[1:]
        ],
        "These columns have no values, and so no effect": empty,
    }
    notes = [f"{what}: {format_list(names)}." for what, names in groups.items() if names]
    return notes + notation_notes(features)

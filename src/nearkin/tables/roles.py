"""Gives the columns of a training file their roles, and chooses the label and the task."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from nearkin._util.text import format_list, pluralize, quote
from nearkin.data import Task
from nearkin.errors import Message, NearkinError, Option
from nearkin.io import cells
from nearkin.io.cells import key
from nearkin.io.options import ReadOptions, find_column, find_columns
from nearkin.io.table import Table
from nearkin.tables.kinds import CATEGORY, CLOCK, DURATION, NUMBER, VECTOR
from nearkin.tables.stats import FEW_VALUES, ColumnStats, has_measure_name

LABEL_NAMES = ("label", "class", "target")
_CODED = re.compile(r"\+\d+|0\d+")
_CONFLICTS = (
    ("label", "id"),
    ("label", "group"),
    ("label", "ignore"),
    ("label", "text"),
    ("ignore", "text"),
    *combinations(("categorical", "numeric", "text"), 2),
)


@dataclass(frozen=True)
class Roles:
    """The columns that the options name or, where they are silent, that the file declares."""

    label: str | None
    id: str | None
    group: str | None
    ignore: list[str]
    categorical: list[str]
    numeric: list[str]
    text: list[str]
    # Columns that the file declares to be ids, and so no features.
    declared_ids: Sequence[str] = ()

    @classmethod
    def of(cls, table: Table, options: ReadOptions) -> Roles:
        one = {
            role: None
            if column is None
            else find_column(column, table.names, table.where, Option(role))
            for role, column in (
                ("label", options.label),
                ("id", options.id),
                ("group", options.group),
            )
        }
        many = {
            role: find_columns(getattr(options, role), table.names, table.where, Option(role))
            for role in ("ignore", "categorical", "numeric", "text")
        }
        given = {role: [] if name is None else [name] for role, name in one.items()} | many
        for first, second in _CONFLICTS:
            if both := [name for name in given[first] if name in given[second]]:
                pair = Message(Option(first), " and ", Option(second))
                raise NearkinError(
                    f"Column {quote(both[0])} is given to both ", pair, ".\nGive it to one of them."
                )
        roles = cls(
            one["label"],
            one["id"],
            one["group"],
            many["ignore"],
            many["categorical"],
            many["numeric"],
            many["text"],
        )
        return roles._with_declared(table, {name for names in given.values() for name in names})

    def _with_declared(self, table: Table, named: set[str]) -> Roles:
        declared = table.declared
        labels = [
            n for n in declared.having("label") if n not in (self.id, self.group, *self.ignore)
        ]
        if len(labels) > 1 and self.label is None:
            raise NearkinError(
                f"{table.where} declares the labels {format_list(labels)}, and a model predicts "
                "one.\nChoose it with ",
                Option("label", labels[0]),
                ".",
            )
        label = self.label or next(iter(labels), None)
        ids = [name for name in declared.having("id") if name not in named]
        aside = [*ids, *declared.having("ignore"), *declared.having("weight")]
        aside += labels if label in labels else []
        ignore = self.ignore + [name for name in aside if name not in (label, *named)]
        return replace(self, label=label, ignore=ignore, declared_ids=ids)


def named_label(names: Sequence[str]) -> str | None:
    """The one column called label, class or target."""
    named = [name for name in names if key(name) in LABEL_NAMES]
    return named[0] if len(named) == 1 else None


def choose_label(table: Table, roles: Roles, columns: dict[str, ColumnStats]) -> tuple[str, str]:
    """The label column, and the reason for it as a part of a sentence."""
    if len(columns) < 2:
        lone = len(table.names) == 1
        raise NearkinError(
            f"{table.where} has {pluralize(len(columns), 'column')} to use, but it needs a label "
            "and at least one feature.\nCheck that it is a table, or ",
            Message("pass ", Option("delimiter"), ".") if lone else "leave out fewer columns.",
        )
    if roles.label is not None:
        return roles.label, ""
    if name := named_label(list(columns)):
        return name, ", going by its name"
    never = {*table.declared.having("partition"), *roles.text}
    stored = [name for name in columns if name not in never and columns[name].kind != VECTOR]
    last = columns[(stored or list(columns))[-1]]
    others = [stats for stats in columns.values() if stats is not last]
    _check_last_column(last, others, table.where)
    behind = list(columns)[list(columns).index(last.name) + 1 :]
    but = "" if {*behind} <= {*table.declared.having("partition")} else " that can be one"
    return last.name, f", the last column{but}"


def _n_missing(stats: ColumnStats) -> int:
    if stats.kind == NUMBER and stats.markers:
        return sum(n for text, n in stats.raw.texts.counts() if cells.is_missing(text))
    return len(stats.raw) - stats.n_present


def _check_last_column(last: ColumnStats, others: list[ColumnStats], where: str) -> None:
    """Stop and list the candidates if the last column makes a poor label."""
    fault = last.kind.set_aside(last) if last.kind else ""
    if last.kind == CATEGORY and last.n_distinct <= FEW_VALUES and "id" not in key(last.name):
        fault = ""  # A short list may well have one row for each class.
    if last.kind == CLOCK and last.n_distinct > FEW_VALUES:
        fault = "a time of day"
    missing = _n_missing(last)
    if not fault and not missing:
        return
    candidates = _likely_labels(others)
    if not fault and not candidates:
        return
    reason = f"is {fault}" if fault else f"has {pluralize(missing, 'empty cell')}"
    advice = _label_advice(candidates)
    if not fault:
        advice += [". With ", Option("label", last.name), ", rows with no label are left out"]
    start = f"{where}: the last column, {quote(last.name)}, makes a poor label"
    raise NearkinError(f"{start}, because it {reason}.\n", *advice, ".")


def one_class_error(label: str, only: str, others: list[ColumnStats], where: str) -> NearkinError:
    """The stop for a label from which there is nothing to learn."""
    return NearkinError(
        f"{where}: the label column {quote(label)} holds only {quote(only)}, so there are no "
        "classes to tell apart.\n",
        *_label_advice(_likely_labels(others)),
        ". If the label is right, add rows of another class.",
    )


def _likely_labels(columns: list[ColumnStats]) -> list[ColumnStats]:
    return [
        s
        for s in columns
        if s.kind and s.kind in (CATEGORY, NUMBER) and not s.kind.set_aside(s) and not _n_missing(s)
        if 2 <= s.n_distinct <= min(FEW_VALUES, len(s.raw) // 2)
    ]


def _label_advice(candidates: list[ColumnStats]) -> list[str | Option]:
    choices = ", ".join(f"{quote(c.name)} ({c.n_distinct} values)" for c in candidates[:12])
    advice: list[str | Option] = ["Pass ", Option("label"), " with the column to predict"]
    if candidates:
        advice += [", such as ", Option("label", candidates[0].name), f". Candidates: {choices}"]
    return advice


def declared_task(label: str, roles: Roles, table: Table) -> Task | None:
    """The task that follows from what the caller or the format says that the label holds."""
    if label in roles.numeric:
        return "regression"
    if label in roles.categorical:
        return "classification"
    declared = table.declared.types.get(label)
    return declared and ("regression" if declared == "number" else "classification")


def choose_task(stats: ColumnStats) -> Task:
    """Regression for numbers that look measured, and classification for all else."""
    if stats.kind != NUMBER:
        measured = stats.kind == DURATION and stats.n_distinct > FEW_VALUES / 2
        return "regression" if measured else "classification"
    rows, distinct = len(stats.raw), stats.n_distinct
    if distinct <= FEW_VALUES and (distinct <= 5 or 2 * distinct <= rows):
        whole = all(
            key(t).lstrip("+-").isdecimal() or cells.is_missing(t) for t in stats.raw.texts.distinct
        )
        varied = distinct > FEW_VALUES / 2 or (distinct > 2 and 2 * distinct > rows)
        fractional = not whole and any(
            re.search(r"[.,]\d*[1-9]", t) for t in stats.raw.texts.distinct
        )
        return "regression" if (fractional and varied) or _is_amount(stats) else "classification"
    if 2 * distinct > rows and rows > 1000:
        return "regression"
    counts = {key(t): n for t, n in stats.raw.texts.counts()}
    counts = {form: n for form, n in counts.items() if not cells.is_missing(form)}
    if not all(form.lstrip("+-").isdecimal() for form in counts):
        return "regression"
    if key(stats.name) in ("label", "class") or any(map(_CODED.fullmatch, counts)):
        return "classification"
    # Class codes run from 0 or 1 without a gap, and none is far rarer than the rest.
    codes = sorted(map(int, counts))
    coded = codes[0] in (0, 1) and codes[-1] - codes[0] + 1 == len(codes)
    even = min(counts.values()) >= max(3, max(counts.values()) / 5)
    return "classification" if coded and even else "regression"


def _is_amount(stats: ColumnStats) -> bool:
    """Whether 11 to 20 whole numbers are amounts: by their name, or by a long, thin tail."""
    if stats.n_distinct <= FEW_VALUES / 2 or key(stats.name) in ("label", "class"):
        return False
    values = stats.numbers()[~np.isnan(stats.numbers())]
    distinct = np.unique(values)
    if len(distinct) <= FEW_VALUES / 2 or any(map(_CODED.fullmatch, stats.raw.texts.distinct)):
        return False
    if np.ptp(distinct) < len(distinct):
        return False  # Without a gap, they may be months or grades.
    # The third largest, because class codes may end in a 98 and a 99 for "other" and "unknown".
    tail = distinct[-3] > max(2 * len(distinct), 5 * float(np.median(values)))
    return bool(tail) or has_measure_name(stats.name)

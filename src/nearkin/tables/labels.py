"""Chooses the label column and the task, and reads labels."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from nearkin._util.text import format_list, pluralize, quote
from nearkin.data import Array, Bools, Task
from nearkin.errors import NearkinError
from nearkin.io import cells
from nearkin.io.cells import as_text, key
from nearkin.io.header import LABEL_NAMES
from nearkin.tables.coding import Texts, find_categories, spellings
from nearkin.tables.columns import Columns, as_argument, merged_note
from nearkin.tables.infer import FEW_VALUES, Survey

_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_CODED = re.compile(r"\+\d+|0\d+")


def named_label(names: Sequence[str]) -> str | None:
    """The one column called label, class or target."""
    named = [name for name in names if key(name) in LABEL_NAMES]
    return named[0] if len(named) == 1 else None


def _gaps(found: Survey) -> int:
    if found.series.dtype.is_float():
        return int(np.isnan(found.series.to_numpy()).sum())
    if found.kind == "number" and found.markers:
        texts = found.texts
        return sum(
            n for t, n in zip(texts.distinct, texts.counts(), strict=True) if cells.is_missing(t)
        )
    return len(found.series) - found.present


def check_last_column(last: Survey, others: list[Survey], where: str) -> None:
    """Stop and list the candidates if the last column makes a poor label."""
    fault = last.aside()
    if last.kind == "text" and last.distinct <= FEW_VALUES and "id" not in key(last.name):
        fault = ""  # A short list may well have one row for each class.
    gaps = _gaps(last)
    if not fault and not gaps:
        return
    candidates = [
        found
        for found in others
        if found.kind in ("text", "number") and not found.aside() and not _gaps(found)
        if 2 <= found.distinct <= min(FEW_VALUES, len(found.series) // 2)
    ]
    if not fault and not candidates:
        return
    reason = f"is {fault}" if fault else f"has {pluralize(gaps, 'empty cell')}"
    choices = ", ".join(f"{quote(c.name)} ({c.distinct} values)" for c in candidates[:12])
    advice = "Pass --label with the column to predict"
    if candidates:
        advice += f", such as --label {as_argument(candidates[0].name)}. Candidates: {choices}"
    if not fault:
        advice += f". With --label {as_argument(last.name)}, rows with no label are left out"
    raise NearkinError(
        f"{where}: the last column, {quote(last.name)}, makes a poor label, because it {reason}.\n"
        f"{advice}."
    )


def choose_task(found: Survey) -> Task:
    """Regression for numbers that look measured, and classification for all else."""
    if found.kind != "number":
        return "classification"
    rows, distinct = len(found.series), found.distinct
    if distinct <= FEW_VALUES and (distinct <= 5 or 2 * distinct <= rows):
        whole = all(
            key(t).lstrip("+-").isdecimal() or cells.is_missing(t) for t in found.texts.distinct
        )
        varied = distinct > FEW_VALUES / 2 or (distinct > 2 and 2 * distinct > rows)
        fractional = not whole and any(re.search(r"[.,]\d*[1-9]", t) for t in found.texts.distinct)
        return "regression" if fractional and varied else "classification"
    if 2 * distinct > rows and rows > 1000:
        return "regression"
    counts = {key(t): n for t, n in zip(found.texts.distinct, found.texts.counts(), strict=True)}
    counts = {form: n for form, n in counts.items() if not cells.is_missing(form)}
    if not all(form.lstrip("+-").isdecimal() for form in counts):
        return "regression"
    if key(found.name) in ("label", "class") or any(map(_CODED.fullmatch, counts)):
        return "classification"
    # Class codes run from 0 or 1 without a gap, and none is far rarer than the rest.
    codes = sorted(map(int, counts))
    coded = codes[0] in (0, 1) and codes[-1] - codes[0] + 1 == len(codes)
    even = min(counts.values()) >= max(3, max(counts.values()) / 5)
    return "classification" if coded and even else "regression"


def read_classes(
    texts: Texts, missing: Collection[str], known: Sequence[Any] | Array = ()
) -> tuple[Array, Bools, dict[str, list[str]]]:
    """The label of each row that has one, which rows those are, and each label's spellings.

    A label that matches one of `known` takes its spelling and, if all can, its type.
    """
    spelled = spellings(texts, missing)
    values = np.asarray(known).tolist()
    names = tuple(as_text(value) for value in values)
    matches = find_categories(names, spelled)
    if all(at is not None for at in matches) and values:
        classes = np.asarray(known)[np.array(matches, dtype=np.int64)]
    else:
        pairs = zip(spelled.values(), matches, strict=True)
        labels = [group[0] if at is None else names[at] for group, at in pairs]
        classes = _typed(labels, values)
    at_form = {form: at for at, form in enumerate(spelled)}
    codes = np.array([at_form.get(key(text), -1) for text in texts.distinct])[texts.codes]
    labelled = codes >= 0
    return classes.take(codes if labelled.all() else codes[labelled]), labelled, spelled


def _typed(labels: list[str], known: list[Any]) -> Array:
    if any(isinstance(value, float) for value in known):
        numbers = [cells.number(label, ".") for label in labels]
        if None not in numbers:
            return np.array(numbers, dtype=np.float64)
    textual = any(isinstance(value, str) for value in known)
    if not textual and all(map(_PLAIN_INTEGER.fullmatch, labels)):
        return np.array([int(label) for label in labels], dtype=np.int64)
    return np.array(labels, dtype=np.str_)


def training_labels(found: Survey, task: Task, columns: Columns) -> tuple[Array, Bools, str]:
    """The labels, which rows have one, and a few words on what they are."""
    if task == "regression":
        advice = "Correct the cell, or pass --task classification."
        values = columns.numbers(found, advice)[1].to_numpy()
        labelled = ~np.isnan(values)
        return values[labelled], labelled, "a number to predict"
    missing = columns.missing_words(found, label=True)
    y, labelled, spelled = read_classes(found.texts, missing)
    columns.notes += merged_note(found.name, spelled)
    words = sorted(group[0] for group in spelled.values() if not cells.is_value(group[0]))
    if found.kind == "number" and words:
        columns.notes.append(f"The labels are numbers, except for {format_list(words)}.")
    return y, labelled, pluralize(len(spelled), "class")


def match_labels(labels: Sequence[Any], known: Sequence[Any] | Array) -> Array:
    """Labels from elsewhere, in the spelling and type of the model's classes that they match."""
    return read_classes(Texts.of(map(as_text, labels)), (), known)[0]

"""Reads labels: as classes in one spelling and type, or as numbers to predict."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from nearkin._util.text import format_list, pluralize
from nearkin.data import Array, Bools, Task, compact
from nearkin.errors import Option
from nearkin.io import cells
from nearkin.io.cells import as_text
from nearkin.io.values import is_value
from nearkin.tables.coding import find_categories, spelling_key, spelling_notes, spellings
from nearkin.tables.kinds import DURATION, NUMBER
from nearkin.tables.kinds.category import missing_words
from nearkin.tables.raw import Texts
from nearkin.tables.stats import ColumnStats, Context

_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def read_classes(
    texts: Texts, missing: Collection[str], known: Sequence[Any] | Array = ()
) -> tuple[Array, Bools, dict[str, list[str]]]:
    """The label of each row that has one, which rows those are, and each label's spellings.

    A label that matches one of `known` takes its spelling and, if all can, its type.
    """
    values = np.asarray(known).tolist()
    names = tuple(as_text(value) for value in values)
    shared_form = spelling_key(names, texts.distinct)
    times = Counter(map(shared_form, names))

    def form_of(text: str) -> str:
        # Labels from Python are exact, so a model may have both "Male" and "male".
        form = shared_form(text)
        return cells.tidy(text) if times[form] > 1 else form

    spelled = spellings(texts, missing, form_of)
    matches = find_categories(names, spelled)
    if all(at is not None for at in matches) and values:
        classes = np.asarray(known)[np.array(matches, dtype=np.int64)]
    else:
        pairs = zip(spelled.values(), matches, strict=True)
        labels = [group[0] if at is None else names[at] for group, at in pairs]
        classes = _typed(labels, values)
    at_form = {form: at for at, form in enumerate(spelled)}
    codes = texts.for_each_row([at_form.get(form_of(t), -1) for t in texts.distinct], np.int64)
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
    return compact(np.array(labels, dtype=object))


def training_labels(stats: ColumnStats, task: Task, context: Context) -> tuple[Array, Bools, str]:
    """The labels, which rows have one, and a few words on what they are."""
    if task == "regression":
        with context.located("Correct the cell, or pass ", Option("task", "classification"), "."):
            kind = DURATION if stats.kind == DURATION else NUMBER
            values = np.asarray(kind.parse_column(kind.fit(stats, context), stats.raw)[1])
        labelled = ~np.isnan(values)
        return (
            values[labelled],
            labelled,
            f"a {kind.name} to predict" + ", in seconds" * kind.in_seconds,
        )
    y, labelled, spelled = read_classes(stats.raw.texts, missing_words(stats, context, label=True))
    context.notes += spelling_notes(stats.name, spelled)
    words = sorted(group[0] for group in spelled.values() if not is_value(group[0]))
    if stats.kind == NUMBER and words:
        context.notes.append(f"The labels are numbers, except for {format_list(words)}.")
    return y, labelled, pluralize(len(spelled), "class")


def match_labels(labels: Sequence[Any], known: Sequence[Any] | Array) -> Array:
    """Labels from elsewhere, in the spelling and type of the model's classes that they match."""
    return read_classes(Texts.of(map(as_text, labels)), (), known)[0]
